"""Sequences that are made or read a part at a time, so that a collection need not fit memory."""

import operator
from collections.abc import Callable, Iterator, Sequence, Sized
from dataclasses import dataclass
from itertools import pairwise
from typing import overload

import numpy as np
import psutil
from torch import Tensor

from embleak.errors import InputError
from embleak.tokens.tokenizer import Ids

# Larger parts batch a little better. They take more memory, and more is lost when a run stops.
PART_TOKENS = 20_000
# Vectors that must be held at once may take this share of the memory. They are copied once.
_MEMORY_SHARE = 0.4


def parts_of(lengths: Ids, pools: Ids | None = None) -> list[slice]:
    """Runs of sequences with about as many tokens in each. None cuts through a pool, and those
    are numbered in order."""
    starts, total = lengths.cumsum() - lengths, max(int(lengths.sum()), 1)
    starts = starts if pools is None else starts[pools.searchsorted(pools)]
    firsts = np.flatnonzero(np.diff(starts * -(-total // PART_TOKENS) // total, prepend=-1))
    return [slice(*ends) for ends in pairwise([*firsts.tolist(), len(lengths)])]


def refuse_too_many(tokens: int | np.integer, dim: int, advice: str) -> None:
    size, room = 4 * tokens * dim, _MEMORY_SHARE * psutil.virtual_memory().total
    if size > room:
        raise InputError(
            f"{tokens:,} tokens make {size / 1e9:.1f} GB of vectors, and this machine's memory "
            f"has room for {room / 1e9:.1f} GB. {advice}"
        )


@dataclass(frozen=True, eq=False, repr=False)
class Lazy[Item](Sequence[Item]):
    """An item for each sequence, which is fetched when it is wanted. A slice is a list."""

    take: Callable[[Ids], list[Item]]  # the items at some places
    lengths: Ids  # in tokens

    def __len__(self) -> int:
        return len(self.lengths)

    @overload
    def __getitem__(self, at: int) -> Item: ...
    @overload
    def __getitem__(self, at: slice) -> list[Item]: ...
    def __getitem__(self, at: int | slice) -> Item | list[Item]:
        found = range(len(self))[at]
        if isinstance(found, range):
            return self.take(np.array(found, dtype=np.int64))
        return self.take(np.array([found]))[0]

    def __iter__(self) -> Iterator[Item]:
        for part in parts_of(self.lengths):
            yield from self[part]

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Sequence) or len(other) != len(self):
            return False
        return all(map(operator.eq, self, other, strict=True))


def in_shards[Item](load: Callable[[int], Sequence[Item]], lengths: Sequence[Ids]) -> Lazy[Item]:
    """`lengths` has an array for each shard. Only the last that was loaded is kept."""
    starts, last = np.cumsum([0, *map(len, lengths)]), dict[int, Sequence[Item]]()

    def take(places: Ids) -> list[Item]:
        owners, found = starts.searchsorted(places, "right") - 1, dict[int, Item]()
        for owner in np.unique(owners).tolist():
            if owner not in last:
                last.clear()
                last[owner] = load(owner)
            own = np.flatnonzero(owners == owner)
            # Copies, since a view would keep its whole shard in memory.
            items = map(_copy, picked(last[owner], places[own] - starts[owner]))
            found.update(zip(own.tolist(), items, strict=True))
        return [found[at] for at in range(len(places))]

    return Lazy(take, np.concatenate(lengths))


def _copy[Item](item: Item) -> Item:
    return item.clone() if isinstance(item, Tensor) else item  # type: ignore[return-value]


def lengths_of(items: Sequence[Sized]) -> Ids:
    return items.lengths if isinstance(items, Lazy) else np.fromiter(map(len, items), np.int64)


def picked[Item](items: Sequence[Item], places: Ids) -> list[Item]:
    return items.take(places) if isinstance(items, Lazy) else [items[at] for at in places.tolist()]


def among[Item](items: Sequence[Item], places: Ids, lengths: Ids) -> Lazy[Item]:
    """Like `picked`, but lazy. `lengths` are those of all the items."""
    return Lazy(lambda chosen: picked(items, places[chosen]), lengths[places])


def changed[Item, Result](
    items: Sequence[Item], change: Callable[[Item], Result], lengths: Ids
) -> Lazy[Result]:
    return Lazy(lambda places: list(map(change, picked(items, places))), lengths)


def evenly(count: int, most: int) -> Ids:
    """Places that stand for the whole."""
    return np.arange(0, count, -(-count // most))
