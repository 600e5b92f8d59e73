"""Defences on the whole table: fewer bits, or secret axes."""

from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np
from scipy.linalg import orthogonal_procrustes

from embleak.defence import BITS, grid_step, on_grid
from embleak.secret import Secret
from embleak.words.defences.base import Defence, Draft
from embleak.words.vectors import Matrix, lengths

_ALIGNED_WORDS, _ALIGNMENTS = 20_000, 8


@dataclass(frozen=True)
class Quantise(Defence):
    """The grid follows from the pretrained vectors, so it says nothing of the text."""

    step: float = 0

    name, takes = "quantise", BITS

    def apply(self, draft: Draft, secret: Secret) -> Draft:
        known = draft.vectors if draft.new.all() else draft.before[~draft.new]
        fitted = self.worked_out(known, known)
        return replace(
            draft.with_vectors(fitted.expected(draft.vectors)),
            before=fitted.expected(draft.before) * ~draft.new[:, None],
        )

    def worked_out(self, before: Matrix, released: Matrix) -> Self:
        rms = float(np.mean(lengths(before) ** 2, dtype=np.float64) / before.shape[1]) ** 0.5
        # To three figures, so that rounding errors do not change it.
        return replace(self, step=grid_step(float(f"{rms:.3g}"), self.value))

    def expected(self, vectors: Matrix) -> Matrix:
        return on_grid(vectors, self.value, self.step)


@dataclass(frozen=True)
class Rotate(Defence):
    axes: Matrix | None = field(default=None, compare=False, repr=False)  # an attacker's estimate

    name, blurs = "rotate", True

    def apply(self, draft: Draft, secret: Secret) -> Draft:
        axes = secret.axes(draft.vectors.shape[1], draft.vectors.shape[1])
        return replace(draft, vectors=draft.vectors @ axes, before=draft.before @ axes)

    def worked_out(self, before: Matrix, released: Matrix) -> Self:
        """Procrustes alignment, again and again, with the most weight on the words that fit."""
        stride = len(before) // _ALIGNED_WORDS + 1
        before, released = before[::stride], released[::stride]
        weights = np.ones((len(before), 1))
        for _ in range(_ALIGNMENTS):
            axes = orthogonal_procrustes(before * weights, released)[0]
            errors = lengths(before @ axes - released)[:, None] ** 2
            weights = 1 / (errors + np.quantile(errors, 0.2) + 1e-30)
        return replace(self, axes=axes.astype(np.float32))

    def expected(self, vectors: Matrix) -> Matrix:
        assert self.axes is not None
        return vectors @ self.axes

    def undone(self, vectors: Matrix) -> Matrix:
        assert self.axes is not None
        return vectors @ self.axes.T
