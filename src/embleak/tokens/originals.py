"""The private text as the encoder's sequences. Only `encode` and the scoring ever hold these."""

import hashlib
from array import array
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from embleak import progress
from embleak.errors import InputError
from embleak.text.corpus import Corpus
from embleak.tokens.parts import Lazy
from embleak.tokens.tokenizer import Ids, Passage, Tokenizer


@dataclass(frozen=True)
class Original:
    document: int
    passage: Passage


@dataclass(frozen=True, eq=False, repr=False)
class Originals(Lazy[Original]):
    """Their `lengths` count the special tokens too."""

    documents: Ids
    fingerprint: str  # of the tokens


def cut_into_sequences(corpus: Corpus, tokenizer: Tokenizer) -> Originals:
    """Tokens take several times the memory of their text, so most are made again when wanted."""
    kept: list[str | Passage] = []
    owners, documents, lengths, digest = array("q"), array("q"), array("q"), hashlib.sha256()

    def segments() -> Iterator[str]:
        for number, document in enumerate(corpus.documents):
            for text in corpus.segments(document):
                owners.append(number)
                yield text
            advance(1)

    with progress.step("Splitting the text", len(corpus.documents)) as advance:
        for number, passage in enumerate(tokenizer.tokenize(segments())):
            for piece in tokenizer.within_limit(passage):
                kept.append(piece.text if piece is passage else piece)
                documents.append(owners[number])
                lengths.append(len(piece.ids) + len(tokenizer.frame_tokens))
                digest.update(piece.ids)
    if not kept:
        raise InputError("The text has nothing that the encoder reads. Give a file with words.")

    def take(places: Ids) -> list[Original]:
        chosen = [kept[at] for at in places]
        passages = tokenizer.tokenize(text for text in chosen if isinstance(text, str))
        return [
            Original(documents[at], next(passages) if isinstance(one, str) else one)
            for at, one in zip(places, chosen, strict=True)
        ]

    digest.update(lengths)
    return Originals(take, np.array(lengths), np.array(documents), digest.hexdigest())
