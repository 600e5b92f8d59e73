"""Text as numbered words, and the pairs of words that stand near each other in it."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from embleak.words.vectors import Indices, Matrix, rows_of

_GAP_BITS = 6
_MIXER = np.uint64(0x9E3779B97F4A7C15)


@dataclass(frozen=True, eq=False, repr=False)
class Text:
    """Each array has an entry for each token. No window reaches from one sequence to the next."""

    words: Sequence[str]
    ids: Indices
    sequences: Indices  # ascending
    documents: Indices  # ascending
    size: int  # the number of documents, of which some may have no tokens

    @classmethod
    def of(cls, documents: Iterable[Iterable[Sequence[str]]]) -> Text:
        """From documents, each a list of sequences, each a list of words."""
        index: dict[str, int] = {}
        ids: list[int] = []
        lengths, owners, size = [], [], 0
        for size, document in enumerate(documents, 1):
            for sequence in document:
                ids += [index.setdefault(word, len(index)) for word in sequence]
                lengths.append(len(sequence))
                owners.append(size - 1)
        sequences = np.repeat(np.arange(len(lengths)), lengths)
        owner = np.array(owners, dtype=np.int64)[sequences]
        return cls(list(index), np.array(ids, dtype=np.int64), sequences, owner, size)

    @cached_property
    def counts(self) -> Indices:
        return np.bincount(self.ids, minlength=len(self.words))

    @cached_property
    def index(self) -> dict[str, int]:
        return {word: number for number, word in enumerate(self.words)}

    def vocabulary(self, min_count: int = 1) -> list[str]:
        """The words used at least so often, commonest first."""
        order = np.argsort(-self.counts, kind="stable")
        return [self.words[word] for word in order[self.counts[order] >= min_count].tolist()]

    def where(self, kept: NDArray[np.bool_] | slice) -> Text:
        """Only some tokens. Words on either side of a gap become neighbours, as in gensim."""
        return replace(
            self, ids=self.ids[kept], sequences=self.sequences[kept], documents=self.documents[kept]
        )

    def over(self, words: Sequence[str], index: Mapping[str, int] | None = None) -> Text:
        """Only the tokens of these words, numbered as they are. `index` is their inverse."""
        index = index or {word: row for row, word in enumerate(words)}
        ids = rows_of(self.words, index)[self.ids]
        return replace(self, words=words, ids=ids).where(ids >= 0)

    def compact(self) -> Text:
        """Without the words that it does not use."""
        used, ids = np.unique(self.ids, return_inverse=True)
        return replace(self, words=[self.words[word] for word in used.tolist()], ids=ids)

    def select(self, documents: Indices) -> Text:
        """These documents, in this order, numbered from 0."""
        starts = self.documents.searchsorted(np.arange(self.size + 1))
        sizes = np.diff(starts)[documents]
        owners = np.repeat(np.arange(len(documents)), sizes)
        places = np.arange(len(owners)) + (starts[documents] - sizes.cumsum() + sizes)[owners]
        breaks = (np.diff(self.sequences[places], prepend=0) != 0) | (
            np.diff(owners, prepend=0) > 0
        )
        return Text(self.words, self.ids[places], breaks.cumsum(), owners, len(documents))

    def lists(self) -> list[list[str]]:
        tokens = np.array(self.words, dtype=object)[self.ids].tolist()
        cuts = [0, *(np.flatnonzero(np.diff(self.sequences)) + 1).tolist(), len(tokens)]
        return [tokens[start:stop] for start, stop in pairwise(cuts) if stop > start]

    def by_document(self) -> list[str]:
        """Each document's words as one string, by which to find copies."""
        tokens = np.array(self.words, dtype=object)[self.ids].tolist()
        cuts = self.documents.searchsorted(np.arange(self.size + 1)).tolist()
        return [" ".join(tokens[start:stop]) for start, stop in pairwise(cuts)]

    def near(self, window: int) -> tuple[Indices, Indices]:
        """The places of all two tokens within `window` of each other: the earlier, the later."""
        starts = [
            np.flatnonzero(self.sequences[gap:] == self.sequences[:-gap])
            for gap in range(1, window + 1)
        ]
        return np.concatenate(starts), np.concatenate([s + n for n, s in enumerate(starts, 1)])

    def pairs(self, window: int) -> Pairs:
        earlier, later = self.near(window)
        first, second = self.ids[earlier], self.ids[later]
        # Sorting values is several times quicker than sorting places, so the gap rides along.
        packed = np.sort((pair_keys(first, second) << _GAP_BITS | later - earlier)[first != second])
        keys, gaps = packed >> _GAP_BITS, packed & (2**_GAP_BITS - 1)
        fresh = np.diff(keys, prepend=-1) > 0
        places = fresh.cumsum() - 1
        weights = np.bincount(places, (window + 1 - gaps) / window).astype(np.float32)
        return Pairs(keys[fresh], np.bincount(places), gaps[fresh], weights)

    def ngrams(self, length: int) -> tuple[Indices, Indices]:
        """Where each run of so many words starts, and its key."""
        last = self.sequences[length - 1 :]
        starts = np.flatnonzero(last == self.sequences[: len(last)])
        return starts, run_keys(self.ids[starts + np.arange(length)[:, None]].T)


@dataclass(frozen=True, eq=False)
class Pairs:
    """The pairs of different words that co-occur, each once."""

    keys: Indices  # ascending
    counts: Indices
    gaps: Indices  # the least distance: 1 for words side by side
    weights: Matrix  # the count, with far pairs weighing less, as word2vec draws them


def pair_keys(first: Indices, second: Indices | int) -> Indices:
    """One number for each pair of word numbers, whichever way round."""
    return np.asarray(np.minimum(first, second) << 32 | np.maximum(first, second))


def run_keys(runs: Indices) -> Indices:
    """A 63-bit hash of each row of word numbers: (runs, length)."""
    hashes = np.zeros(len(runs), dtype=np.uint64)
    for words in runs.T:
        hashes = (hashes + words.astype(np.uint64) + np.uint64(1)) * _MIXER
        hashes ^= hashes >> np.uint64(29)
    return (hashes >> np.uint64(1)).astype(np.int64)


def pair_words(keys: Indices) -> tuple[Indices, Indices]:
    return keys >> 32, keys & 0xFFFFFFFF


def some_pairs(words: int, count: int, rng: np.random.Generator) -> Indices:
    """The keys of about `count` random pairs, or of all pairs if there are no more than that."""
    if words * (words - 1) // 2 <= count:
        return pair_keys(*np.triu_indices(words, 1))
    first, second = rng.integers(words, size=(2, count))
    return merged(pair_keys(first, second)[first != second])


def merged(*keys: Indices) -> Indices:
    """Ascending, each once. On millions of keys, sorting is many times quicker than np.unique."""
    ordered = np.sort(np.concatenate(keys))
    return np.asarray(ordered[np.diff(ordered, prepend=-1) > 0])


def among(keys: Indices, known: Indices) -> NDArray[np.bool_]:
    """Whether each key is one of the ascending `known`."""
    return look_up(keys, known, np.ones(len(known), dtype=bool)) > 0


def look_up(keys: Indices, known: Indices, values: NDArray[Any]) -> NDArray[np.float32]:
    """The value for each key, or 0 where it is not among the ascending `known`."""
    found = np.zeros((len(keys), *values.shape[1:]), dtype=np.float32)
    if len(known):
        places = np.minimum(known.searchsorted(keys), len(known) - 1)
        there = known[places] == keys
        found[there] = values[places[there]]
    return found
