"""The sequences that an audit attacks: a sample of the owner's release, or of one made here."""

import random
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import partial

import numpy as np
import torch
from torch import Tensor

from embleak import progress
from embleak.errors import InputError, MismatchError
from embleak.text.corpus import Corpus
from embleak.tokens.attacks.adapted.order import LARGEST_POOL
from embleak.tokens.defences import Chain, Drop
from embleak.tokens.encoder import Encoder
from embleak.tokens.form import Form
from embleak.tokens.matching import Match
from embleak.tokens.originals import Original, cut_into_sequences
from embleak.tokens.parts import among, changed, lengths_of, picked
from embleak.tokens.release import Release, type_name
from embleak.tokens.source import documents_of
from embleak.tokens.tokenizer import Ids

# A sample of up to this many tokens is held in memory, and serves every attacker and defence.
_HELD_TOKENS = 64_000


@dataclass(frozen=True)
class Subject:
    sequences: Sequence[Tensor]  # vectors, or the token ids to `encode`
    indices: Ids  # their places in the whole
    total: int
    originals: Sequence[Original] | None  # None if they have yet to be found in the text
    pools: Ids  # a number for the sequences that a defence may mix
    encode: Callable[[Sequence[Tensor]], list[Tensor]] | None = None
    is_defended: bool = False
    seconds: dict[str, float] = field(default_factory=dict)

    def vectors(self, places: Ids) -> list[Tensor]:
        chosen = picked(self.sequences, places)
        return self.encode(chosen) if self.encode else chosen

    @property
    def number_type(self) -> str:
        return type_name(torch.float32 if self.encode else self.sequences[0].dtype)


class Sequences:
    """All of a text's sequences. Each is encoded when it is first wanted."""

    def __init__(self, corpus: Corpus, encoder: Encoder, form: Form) -> None:
        self.encoder, self._form = encoder, form
        self.originals = cut_into_sequences(corpus, encoder.tokenizer)
        self.lengths, self.documents = self.originals.lengths, self.originals.documents
        self._vectors: dict[int, Tensor] = {}

    def vectors(self, indices: Sequence[int]) -> list[Tensor]:
        if new := [index for index in indices if index not in self._vectors]:
            originals = self.originals.take(np.array(new))
            encoded = encode_originals(originals, self.encoder, self._form, "Encoding the text")
            self._vectors.update(zip(new, encoded, strict=True))
        return [self._vectors[index] for index in indices]

    def sample(self, chain: Chain, size: int | None, seed: int, some: Ids | None = None) -> Subject:
        """Not yet defended, but in whole pools."""
        some = np.arange(len(self.originals)) if some is None else some
        chosen, pools = _sample(chain, self.lengths[some], self.documents[some], size, seed)
        indices, seconds = some[chosen], dict[str, float]()
        originals = among(self.originals, indices, self.lengths)
        if originals.lengths.sum() > _HELD_TOKENS:
            frame, encode = self.encoder.tokenizer.frame, partial(_encode, self.encoder, self._form)
            ids = changed(
                originals, lambda o: torch.tensor(frame(o.passage.ids)), originals.lengths
            )
            return Subject(ids, indices, len(some), originals, pools, encode)
        with progress.timed(seconds, "encode"):
            vectors = self.vectors(indices.tolist())
        return Subject(vectors, indices, len(some), originals[:], pools, seconds=seconds)

    def in_defended(self, release: Release, chain: Chain, size: int | None, seed: int) -> Subject:
        """A sample of a defended release that embleak made from this very text."""
        lengths, most = lengths_of(release.vectors), -(-self.lengths // chain.width)
        if (
            len(lengths) != len(most)
            or (lengths > most if chain.has(Drop) else lengths != most).any()
        ):
            raise MismatchError(
                f"{release.name} was not made from this text: the lengths of its sequences differ. "
                "Give the text, in the same order and with the same --split, that it was made from."
            )
        pools = chain.pools(lengths, self.documents)
        chosen = _draw(pools, size, seed)
        vectors = among(release.vectors, chosen, lengths)
        originals = among(self.originals, chosen, self.lengths)
        return Subject(vectors, chosen, len(lengths), originals, pools[chosen], is_defended=True)


def check_sample(size: int | None) -> None:
    if size is not None and size < 1:
        raise InputError(f"The sample is {size} sequences. Ask for 1 or more.")


def sampled(found: Match, release: Release, chain: Chain, size: int | None, seed: int) -> Subject:
    # A blank line leaves a sequence of special tokens alone, with nothing to recover.
    lengths = lengths_of(found.vectors)
    with_text = np.flatnonzero(lengths > len(found.encoder.tokenizer.frame_tokens))
    documents = np.array(documents_of(release, chain))
    chosen, pools = _sample(chain, lengths[with_text], documents[with_text], size, seed)
    indices = with_text[chosen]
    return Subject(among(found.vectors, indices, lengths), indices, len(with_text), None, pools)


def encode_originals(
    originals: Sequence[Original], encoder: Encoder, form: Form, step: str
) -> list[Tensor]:
    sequences = [torch.tensor(encoder.tokenizer.frame(o.passage.ids)) for o in originals]
    with progress.step(step, sum(map(len, sequences))) as advance:
        return _encode(encoder, form, sequences, advance)


def _encode(
    encoder: Encoder,
    form: Form,
    sequences: Sequence[Tensor],
    advance: Callable[[float], None] = lambda _: None,
) -> list[Tensor]:
    framed = [ids.numpy() for ids in sequences]
    pairs = zip(framed, encoder.encode(framed, advance=advance), strict=True)
    return [form.imitate(ids, rows, encoder.tokenizer) for ids, rows in pairs]


def _sample(
    chain: Chain, lengths: Ids, documents: Ids, size: int | None, seed: int
) -> tuple[Ids, Ids]:
    """Places, and their pools. Of a pool that is too large to put in order, just enough is taken
    to keep it so."""
    pools, starts = chain.pools(lengths, documents), lengths.cumsum() - lengths
    kept = np.flatnonzero(
        (starts - starts[pools.searchsorted(pools)] <= LARGEST_POOL) | (size is None)
    )
    chosen = kept[_draw(pools[kept], size, seed)]
    return chosen, pools[chosen]


def _draw(pools: Ids, size: int | None, seed: int) -> Ids:
    """The places of whole pools, drawn at random until they hold so many sequences."""
    if size is None:
        return np.arange(len(pools))
    sizes = np.bincount(pools)
    order = np.array(random.Random(seed).sample(range(len(sizes)), min(size, len(sizes))))
    taken = order[sizes[order].cumsum() - sizes[order] < size]
    return np.flatnonzero(np.isin(pools, taken))
