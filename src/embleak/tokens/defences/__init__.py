"""Defences for token vectors. To add one, write a `Defence` in a file and name it in `DEFENCES`."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from functools import reduce

import numpy as np
import torch
from torch import Tensor

from embleak.defence import Steps
from embleak.errors import InputError
from embleak.secret import Secret
from embleak.tokens.defences.base import Clues, Defence, Rows
from embleak.tokens.defences.noise import MetricPrivacy, Noise
from embleak.tokens.defences.quantise import Quantise
from embleak.tokens.defences.secret_axes import Project, Rotate
from embleak.tokens.defences.shuffle import Shuffle
from embleak.tokens.defences.thinning import Average, Drop, Rare
from embleak.tokens.tokenizer import Ids

__all__ = ["Average", "Chain", "Clues", "Drop", "Quantise", "Rare", "Rotate", "Rows", "Shuffle"]

DEFENCES: list[type[Defence]] = [
    *(Noise, MetricPrivacy, Quantise, Project, Rotate),
    *(Shuffle, Drop, Rare, Average),
]


@dataclass(frozen=True)
class Chain(Steps[Defence]):
    @classmethod
    def of(cls, written: str | None) -> Chain:
        chain = cls.parse(written, DEFENCES)
        if sum(isinstance(step, Rotate) for step in chain) > 1:
            raise InputError("A projection has secret axes already. Leave rotate out.")
        names = [step.name for step in chain]
        if {"rare", "average"} <= {*names} and names.index("average") < names.index("rare"):
            raise InputError("A mean belongs to no one word. Put rare before average.")
        return chain

    def apply(self, rows: Rows, secret: Secret, part: int = 0) -> Rows:
        """Each `part` of a release needs a number of its own."""
        for step in self:
            rows = step.apply(rows, secret.part(step.name, *[part] * step.draws_afresh))
        return rows

    def for_whole(self, parts: Callable[[], Iterable[tuple[int, Rows]]], secret: Secret) -> Chain:
        """Ready for a release in numbered parts, which are read once for each step with a tally."""
        ready = Chain()
        for step in self:
            if step.tallies:
                tallies = (step.tally(ready.apply(rows, secret, n)) for n, rows in parts())
                step = replace(step, whole=reduce(torch.add, tallies))
            ready = Chain((*ready, step))
        return ready

    def inseparable(self, lengths: Ids, documents: Ids) -> Ids:
        """Like `pools`, but by the lengths from before any step changes them."""
        shuffle = self.find(Shuffle)
        if shuffle and shuffle.value and self.has(Drop, Average):
            return Shuffle(word="document").pools(lengths, documents)
        return self.pools(lengths, documents)

    def dim(self, given: int) -> int:
        return axes.dim(given) if (axes := self.find(Rotate)) else given

    def pools(self, lengths: Ids, documents: Ids) -> Ids:
        shuffle = self.find(Shuffle)
        return shuffle.pools(lengths, documents) if shuffle else np.arange(len(lengths))

    @property
    def width(self) -> int:
        """Tokens behind one vector."""
        return int(average.value) if (average := self.find(Average)) else 1

    @property
    def in_place(self) -> Chain:
        """The steps that change each vector on its own."""
        return Chain(tuple(step for step in self if not step.rearranges))

    def worked_out(self, clues: Clues) -> Chain:
        steps = []
        for step in self:
            steps.append(step := step.worked_out(clues))
            known = clues.known and (step.expected(clues.known[0]), clues.known[1])
            clues = replace(clues, public=step.expected(clues.public), known=known)
        return Chain(tuple(steps))

    def expected(self, vectors: Tensor) -> Tensor:
        for step in self:
            vectors = step.expected(vectors)
        return vectors
