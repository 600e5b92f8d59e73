"""A release of token vectors, and the checks that every one passes."""

from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

from embleak.errors import InputError


@dataclass(frozen=True)
class Origin:
    """What a release says about how it was made."""

    encoder: str
    revision: str
    layer: int


@dataclass(frozen=True)
class Release:
    """What would be published. It holds no text and no token ids."""

    vectors: Sequence[Tensor]  # one (tokens, dim) tensor for each sequence
    documents: Sequence[int] | None = None  # each sequence's document, numbered from 0
    origin: Origin | None = None
    name: str = "`release`"  # for error messages; never written

    def __post_init__(self) -> None:
        if not len(self.vectors):
            raise InputError(f"{self.name} holds no sequences.")
        for index, rows in enumerate(self.vectors):
            where = f"{self.name}: sequence {index}"
            if rows.ndim != 2 or not rows.numel() or not rows.is_floating_point():
                raise InputError(
                    f"{where} has shape {tuple(rows.shape)} and type {type_name(rows.dtype)}. "
                    "Expected one floating-point (tokens, dimensions) array for each sequence."
                )
            if rows.shape[1] != self.dim:
                raise InputError(
                    f"{where} has {rows.shape[1]} dimensions, but the first has {self.dim}. "
                    "Keep each encoder's vectors in a file of their own."
                )
            lengths = torch.linalg.vector_norm(rows.float(), dim=1)
            if not lengths.isfinite().all():
                raise InputError(f"{where} holds NaN or infinite values. Encode the text again.")
            if not lengths.all():
                raise InputError(f"{where} has vectors that are all zero. Remove the padding.")

    @property
    def dim(self) -> int:
        return self.vectors[0].shape[1]

    @property
    def tokens(self) -> int:
        return sum(map(len, self.vectors))

    def __len__(self) -> int:
        return len(self.vectors)

    def __repr__(self) -> str:
        return f"<Release: {len(self):,} sequences, {self.tokens:,} vectors of {self.dim} numbers>"


def type_name(dtype: torch.dtype) -> str:
    return str(dtype).removeprefix("torch.")
