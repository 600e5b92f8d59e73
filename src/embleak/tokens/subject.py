"""The sequences that an audit attacks: a sample of the owner's release, or of one made here."""

import random
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from torch import Tensor

from embleak.errors import MismatchError
from embleak.progress import timed
from embleak.text.corpus import Corpus
from embleak.tokens.attacks.adapted.order import LARGEST_POOL
from embleak.tokens.defences import Chain, Drop
from embleak.tokens.encoder import Encoder
from embleak.tokens.encoding import encode_originals
from embleak.tokens.form import Form
from embleak.tokens.matching import Match
from embleak.tokens.originals import Original, cut_into_sequences, framed_lengths
from embleak.tokens.release import Release
from embleak.tokens.source import documents_of
from embleak.tokens.tokenizer import Ids


@dataclass(frozen=True)
class Subject:
    vectors: Sequence[Tensor]
    indices: Sequence[int]  # their places in the whole
    total: int
    originals: Sequence[Original] | None  # None if they have yet to be found in the text
    seconds: dict[str, float]
    pools: Sequence[int]  # a number for the sequences that a defence may mix


class Sequences:
    """All of a text's sequences. Each is encoded when it is first wanted."""

    def __init__(self, corpus: Corpus, encoder: Encoder, form: Form) -> None:
        self.encoder, self._form = encoder, form
        self.originals = cut_into_sequences(corpus, encoder.tokenizer)
        self.lengths = framed_lengths(self.originals, encoder.tokenizer)
        self.documents = np.array([original.document for original in self.originals])
        self._vectors: dict[int, Tensor] = {}

    def vectors(self, indices: Sequence[int]) -> list[Tensor]:
        if new := [index for index in indices if index not in self._vectors]:
            originals = [self.originals[index] for index in new]
            encoded = encode_in_form(originals, self.encoder, self._form, "Encoding the text")
            self._vectors.update(zip(new, encoded, strict=True))
        return [self._vectors[index] for index in indices]

    def sample(
        self, chain: Chain, size: int | None, seed: int, among: Ids | None = None
    ) -> Subject:
        """Not yet defended, but in whole pools."""
        among = np.arange(len(self.originals)) if among is None else among
        chosen, pools = _sample(chain, self.lengths[among], self.documents[among], size, seed)
        indices, seconds = among[chosen].tolist(), dict[str, float]()
        with timed(seconds, "encode"):
            vectors = self.vectors(indices)
        originals = [self.originals[index] for index in indices]
        return Subject(vectors, indices, len(among), originals, seconds, pools)

    def in_defended(self, release: Release, chain: Chain, size: int | None, seed: int) -> Subject:
        """A sample of a defended release that embleak made from this very text."""
        lengths, most = np.array(list(map(len, release.vectors))), -(-self.lengths // chain.width)
        if (
            len(lengths) != len(most)
            or (lengths > most if chain.has(Drop) else lengths != most).any()
        ):
            raise MismatchError(
                f"{release.name} was not made from this text: the lengths of its sequences differ. "
                "Give the text, in the same order and with the same --split, that it was made from."
            )
        pools = chain.pools(lengths, self.documents)
        chosen = _draw(pools, size, seed).tolist()
        vectors, originals = (
            [side[at] for at in chosen] for side in (release.vectors, self.originals)
        )
        return Subject(vectors, chosen, len(lengths), originals, {}, pools[chosen].tolist())


def sampled(found: Match, release: Release, chain: Chain, size: int | None, seed: int) -> Subject:
    # A blank line leaves a sequence of special tokens alone, with nothing to recover.
    lengths = np.array(list(map(len, found.vectors)))
    with_text = np.flatnonzero(lengths > len(found.encoder.tokenizer.frame_tokens))
    documents = np.array(documents_of(release, chain))
    chosen, pools = _sample(chain, lengths[with_text], documents[with_text], size, seed)
    indices = with_text[chosen].tolist()
    vectors = [found.vectors[index] for index in indices]
    return Subject(vectors, indices, len(with_text), None, {}, pools)


def encode_in_form(
    originals: Sequence[Original], encoder: Encoder, form: Form, step: str
) -> list[Tensor]:
    tokenizer, vectors = encoder.tokenizer, encode_originals(originals, encoder, step).vectors
    pairs = zip(originals, vectors, strict=True)
    return [form.imitate(tokenizer.frame(o.passage.ids), rows, tokenizer) for o, rows in pairs]


def _sample(
    chain: Chain, lengths: Ids, documents: Ids, size: int | None, seed: int
) -> tuple[Ids, list[int]]:
    """Places, and their pools. Of a pool that is too large to put in order, just enough is taken
    to keep it so."""
    pools, starts = chain.pools(lengths, documents), lengths.cumsum() - lengths
    kept = np.flatnonzero(
        (starts - starts[pools.searchsorted(pools)] <= LARGEST_POOL) | (size is None)
    )
    chosen = kept[_draw(pools[kept], size, seed)]
    return chosen, pools[chosen].tolist()


def _draw(pools: Ids, size: int | None, seed: int) -> Ids:
    """The places of whole pools, drawn at random until they hold so many sequences."""
    sizes = np.bincount(pools)
    order = np.array(
        random.Random(seed).sample(range(len(sizes)), min(size or len(sizes), len(sizes)))
    )
    taken = order[sizes[order].cumsum() - sizes[order] < (size or len(pools))]
    return np.flatnonzero(np.isin(pools, taken))
