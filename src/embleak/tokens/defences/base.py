"""The one shape of a token defence."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import ClassVar, Self

import numpy as np
import torch
from torch import Tensor

from embleak.defence import Step
from embleak.secret import Secret
from embleak.tokens.tokenizer import Ids


@dataclass(frozen=True)
class Rows:
    """Sequences end to end. Only `vectors`, `lengths` and `documents` are ever published."""

    vectors: Tensor  # (rows, dim)
    lengths: Ids
    documents: Ids  # for each sequence
    places: Ids  # for each row, the first of the tokens that it came from
    classes: Ids | None  # for each of those tokens: 0, or the class of a word that stands out

    @classmethod
    def of(
        cls,
        vectors: Sequence[Tensor],
        documents: Sequence[int] | Ids | None = None,
        classes: Ids | None = None,
    ) -> Rows:
        """Without `documents`, each sequence is one."""
        lengths = np.array(list(map(len, vectors)))
        owners = np.arange(len(lengths)) if documents is None else np.array(documents)
        flat = torch.cat([rows.float() for rows in vectors])
        return cls(flat, lengths, owners, np.arange(len(flat)), classes)

    @property
    def sequences(self) -> Ids:
        """The one that each row is in."""
        return np.repeat(np.arange(len(self.lengths)), self.lengths)

    def split(self) -> list[Tensor]:
        return list(self.vectors.split(self.lengths.tolist()))

    def taking(self, rows: Ids) -> Rows:
        return replace(self, vectors=self.vectors[rows], places=self.places[rows])


def positions(lengths: Ids) -> Ids:
    """Each row's place in its sequence."""
    return np.arange(lengths.sum()) - np.repeat(lengths.cumsum() - lengths, lengths)


def rms(vectors: Tensor) -> float:
    total, count = _squares(vectors).tolist()
    return math.sqrt(total / count)


def _squares(vectors: Tensor) -> Tensor:
    """Their sum, and their number."""
    total = torch.linalg.vector_norm(vectors, dim=1).double().square().sum()
    return torch.tensor([total, vectors.numel()], dtype=torch.float64)


@dataclass(frozen=True)
class Clues:
    """What an attacker can go by, to work out a defence's settings. All are (rows, dim)."""

    public: Tensor  # vectors of public text, as they would reach this defence
    released: Tensor
    known: tuple[Tensor, Tensor] | None  # vectors as they reach this defence, and as released


@dataclass(frozen=True)
class Defence(Step):
    """One that changes each vector on its own needs only `apply`: the attack adapts by itself."""

    # Whether it moves, joins or removes vectors, which takes an attack that knows how.
    rearranges: ClassVar[bool] = False
    # Whether it goes by the whole release, which it then learns of through `tally`.
    tallies: ClassVar[bool] = False
    # Whether each part of a release has chance of its own.
    draws_afresh: ClassVar[bool] = True

    whole: Tensor | None = field(default=None, compare=False, repr=False, kw_only=True)

    def tally(self, rows: Rows) -> Tensor:
        """Sums over some rows, which add up over a release's parts."""
        raise NotImplementedError

    def totals(self, rows: Rows) -> Tensor:
        """The whole release's tally, if these rows are only a part of it, or else their own."""
        return self.tally(rows) if self.whole is None else self.whole

    def apply(self, rows: Rows, secret: Secret) -> Rows:
        raise NotImplementedError

    def worked_out(self, clues: Clues) -> Self:
        """With whatever `expected` needs to know."""
        return self

    def expected(self, vectors: Tensor) -> Tensor:
        """What an attacker expects it to make of each vector, leaving chance aside."""
        return vectors


class Scaled(Defence):
    """One whose strength is a multiple of the RMS of the release's entries."""

    tallies = True

    def tally(self, rows: Rows) -> Tensor:
        return _squares(rows.vectors)

    def rms(self, rows: Rows) -> float:
        total, count = self.totals(rows).tolist()
        return math.sqrt(total / count)
