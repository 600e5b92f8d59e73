"""The sequences that an audit attacks: a sample of the owner's release, or of one made here."""

import random
from collections.abc import Sequence
from dataclasses import dataclass

from torch import Tensor

from embleak.progress import timed
from embleak.text.corpus import Corpus
from embleak.tokens.encoder import Encoder
from embleak.tokens.encoding import encode_originals
from embleak.tokens.form import Form
from embleak.tokens.matching import Match
from embleak.tokens.originals import Original, cut_into_sequences


@dataclass(frozen=True)
class Subject:
    vectors: Sequence[Tensor]
    indices: Sequence[int]  # their places in the whole
    total: int
    originals: Sequence[Original] | None  # None if they have yet to be found in the text
    seconds: dict[str, float]


def simulated(corpus: Corpus, encoder: Encoder, form: Form, size: int | None, seed: int) -> Subject:
    everything = cut_into_sequences(corpus, encoder.tokenizer)
    chosen, seconds = _draw(range(len(everything)), size, seed), dict[str, float]()
    originals = [everything[index] for index in chosen]
    with timed(seconds, "encode"):
        vectors = encode_in_form(originals, encoder, form, "Encoding the text")
    return Subject(vectors, chosen, len(everything), originals, seconds)


def sampled(found: Match, size: int | None, seed: int) -> Subject:
    # A blank line leaves a sequence of special tokens alone, with nothing to recover.
    blank = len(found.encoder.tokenizer.frame_tokens)
    with_text = [index for index, rows in enumerate(found.vectors) if len(rows) > blank]
    chosen = _draw(with_text, size, seed)
    return Subject([found.vectors[index] for index in chosen], chosen, len(with_text), None, {})


def encode_in_form(
    originals: Sequence[Original], encoder: Encoder, form: Form, step: str
) -> list[Tensor]:
    tokenizer, vectors = encoder.tokenizer, encode_originals(originals, encoder, step).vectors
    pairs = zip(originals, vectors, strict=True)
    return [form.imitate(tokenizer.frame(o.passage.ids), rows, tokenizer) for o, rows in pairs]


def _draw(indices: Sequence[int], size: int | None, seed: int) -> list[int]:
    return sorted(random.Random(seed).sample(indices, min(size or len(indices), len(indices))))
