"""The private text as the encoder's sequences. Only `encode` and the scoring ever hold these."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from embleak import progress
from embleak.errors import InputError
from embleak.text.corpus import Corpus
from embleak.tokens.tokenizer import Ids, Passage, Tokenizer


@dataclass(frozen=True)
class Original:
    document: int
    passage: Passage


def framed_lengths(originals: Sequence[Original], tokenizer: Tokenizer) -> Ids:
    return np.array([len(o.passage.ids) + len(tokenizer.frame_tokens) for o in originals])


def cut_into_sequences(corpus: Corpus, tokenizer: Tokenizer) -> list[Original]:
    segments = []
    with progress.step("Splitting the text", len(corpus.documents)) as advance:
        for number, document in enumerate(corpus.documents):
            segments += [(number, text) for text in corpus.segments(document)]
            advance(1)
    originals = []
    with progress.step("Tokenizing", len(segments)) as advance:
        passages = tokenizer.tokenize([text for _, text in segments])
        for (number, _), passage in zip(segments, passages, strict=True):
            originals += [Original(number, piece) for piece in tokenizer.within_limit(passage)]
            advance(1)
    if not originals:
        raise InputError("The text has nothing that the encoder reads. Give a file with words.")
    return originals
