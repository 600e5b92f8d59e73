"""Give the vectors in secret axes: all of them, which is a rotation, or only some."""

from dataclasses import dataclass, field, replace
from typing import Self

import torch
from torch import Tensor

from embleak.defence import Values
from embleak.errors import InputError
from embleak.secret import Secret
from embleak.tokens.defences.base import Clues, Defence, Rows


@dataclass(frozen=True)
class Rotate(Defence):
    axes: Tensor | None = field(default=None, compare=False, repr=False)  # an attacker's estimate

    name = "rotate"
    draws_afresh = False

    def dim(self, given: int) -> int:
        return given

    def apply(self, rows: Rows, secret: Secret) -> Rows:
        dim, axes = rows.vectors.shape[1], self.axes
        if axes is None:
            axes = torch.from_numpy(secret.axes(dim, self.dim(dim)))
        return replace(rows, vectors=rows.vectors @ axes)

    def worked_out(self, clues: Clues) -> Self:
        """Least squares, and then the nearest axes at right angles."""
        assert clues.known
        before, after = (side.double() for side in clues.known)
        scatter = before.T @ before
        # Noise would swamp the axes along which the vectors hardly vary.
        plain = torch.linalg.lstsq(before, after, driver="gelsd").solution
        noise = (after - before @ plain).square().mean() * len(scatter)
        ridge = (noise + 1e-12 * scatter.trace()) * torch.eye(len(scatter))
        left, _, right = torch.linalg.svd(
            torch.linalg.solve(scatter + ridge, before.T @ after), False
        )
        return replace(self, axes=(left @ right).float())

    def expected(self, vectors: Tensor) -> Tensor:
        assert self.axes is not None
        return vectors @ self.axes


class Project(Rotate):
    name, takes = "project", Values("DIMENSIONS", 1, 65_536, whole=True)

    def dim(self, given: int) -> int:
        if self.value > given:
            raise InputError(f"The defence '{self}' has no valid value. Give from 1 to {given}.")
        return int(self.value)
