"""Round every entry to one of a few levels."""

from dataclasses import dataclass, replace
from typing import Self

import torch
from torch import Tensor

from embleak.defence import BITS, grid_step, on_grid
from embleak.secret import Secret
from embleak.tokens.defences.base import Clues, Rows, Scaled, rms


@dataclass(frozen=True)
class Quantise(Scaled):
    step: float = 0

    name, takes = "quantise", BITS

    def apply(self, rows: Rows, secret: Secret) -> Rows:
        step = grid_step(self.rms(rows), self.value)
        return replace(rows, vectors=on_grid(rows.vectors, self.value, step))

    def worked_out(self, clues: Clues) -> Self:
        """Where nothing came after it, the release shows its own grid."""
        released = clues.released
        step = 2 * float(released.abs().min())
        if not (step and torch.allclose(on_grid(released, self.value, step), released, 1e-5, 0)):
            step = grid_step(rms(clues.public), self.value)
        return replace(self, step=step)

    def expected(self, vectors: Tensor) -> Tensor:
        return on_grid(vectors, self.value, self.step)
