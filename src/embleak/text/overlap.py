"""Keep the private text out of the attacker's hands."""

from collections.abc import Collection, Iterable
from pathlib import Path

from embleak.errors import InputError
from embleak.text import split
from embleak.text.corpus import Corpus

# Shorter sentences recur by chance.
_DISTINCT_WORDS = 6
# A document with this many such sentences is judged on its own.
_LONG_DOCUMENT = 20


def refuse_shared_text(corpus: Corpus, files: Iterable[Path], sentences: Collection[str]) -> None:
    """An attacker who practised on the private text would prove nothing, and might cache it."""
    advice = "The attack must not see the private text. Give other text with --public."
    if both := {path.resolve() for path in corpus.files} & {path.resolve() for path in files}:
        raise InputError(f"{min(both)} is both private and public text. {advice}")
    shared = total = 0
    for document in corpus.documents:
        own = {s for s in split.sentences(document.text) if len(s.split()) >= _DISTINCT_WORDS}
        common = sum(sentence in sentences for sentence in own)
        if len(own) >= _LONG_DOCUMENT and common > len(own) / 2:
            raise InputError(f"Most of {document.name} is in the public text too. {advice}")
        shared, total = shared + common, total + len(own)
    if shared > total / 2:
        raise InputError(f"Most of the private text is in the public text too. {advice}")
