"""The attacker's text: a pool to draw shadows from, and a reference for counting pairs."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from embleak.errors import InputError
from embleak.options import Split
from embleak.text import split as splitting
from embleak.text.corpus import Corpus, TextSource, read_corpus, read_documents
from embleak.text.public import wikipedia_articles
from embleak.words.counting import Text
from embleak.words.preprocess import Preprocess, cut_into_words, cutter

# Longer public documents are cut into several, so that a shadow can be given any size.
_LONGEST_DOCUMENT = 200
_FEWEST_DOCUMENTS, _FEWEST_WORDS = 20, 500
# The public text's share in the pool, where there is too little pretraining text for a reference.
_POOL_SHARE = 0.6


@dataclass(frozen=True)
class PublicText:
    public: Corpus
    pretraining: Corpus | None
    is_default: bool

    @property
    def files(self) -> list[Path]:
        return self.public.files + (self.pretraining.files if self.pretraining else [])

    @property
    def texts(self) -> list[str]:
        documents = self.public.documents + (self.pretraining.documents if self.pretraining else [])
        return [document.text for document in documents]

    def sentences(self) -> set[str]:
        return {sentence for text in self.texts for sentence in splitting.sentences(text)}

    def pool_and_reference(self, preprocess: Preprocess) -> tuple[Text, Text]:
        """They share no text, or the shadows would teach that public pairs are always private."""
        cut, texts = cutter(preprocess), dict.fromkeys(d.text for d in self.public.documents)
        pieces = list(_pieces(cut_into_words(self.public, cut)))
        if len(pieces) < _FEWEST_DOCUMENTS or sum(map(len, pieces)) < _FEWEST_WORDS:
            raise InputError(
                f"The attack needs public text of {_FEWEST_DOCUMENTS} documents and "
                f"{_FEWEST_WORDS} words or more. Give more, or leave --public out to use Wikipedia."
            )
        reference = [cut(text) for text in self.texts if text not in texts]
        if sum(map(len, reference)) < sum(map(len, pieces)) * (1 - _POOL_SHARE):
            kept = round(len(pieces) * _POOL_SHARE)
            pieces, reference = pieces[:kept], reference + pieces[kept:]
        return Text.of([piece] for piece in pieces), Text.of([reference])


def _pieces(text: Text) -> Iterator[list[str]]:
    """Each once, and in the text's order, which keeps the parts of an article together."""
    pieces = (
        tuple(sequence[start : start + _LONGEST_DOCUMENT])
        for sequence in text.lists()
        for start in range(0, len(sequence), _LONGEST_DOCUMENT)
    )
    return map(list, dict.fromkeys(pieces))


def read_public(
    public: TextSource | None,
    pretraining: TextSource | None,
    split: Split | None,
    column: str | None,
    encoding: str | None,
) -> PublicText:
    def read(source: TextSource) -> Corpus:
        return read_documents(source, split=split, column=column, encoding=encoding)

    if public is None:
        own = read_corpus(wikipedia_articles(), split="lines")
    return PublicText(
        own if public is None else read(public),
        None if pretraining is None else read(pretraining),
        is_default=public is None,
    )
