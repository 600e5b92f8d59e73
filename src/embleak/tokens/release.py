"""A release of token vectors, and the checks that every one passes."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

import torch
from torch import Tensor

from embleak.defence import NONE
from embleak.errors import InputError
from embleak.tokens.clear_text import ClearText
from embleak.tokens.parts import Lazy, lengths_of

_MOST_DIMENSIONS = 65_536


@dataclass(frozen=True)
class Origin:
    """What a release says about how it was made."""

    encoder: str
    revision: str
    layer: int
    defence: str = NONE


@dataclass(frozen=True)
class Release:
    """What would be published. Of any text or token ids in its file, it keeps only the amounts."""

    vectors: Sequence[Tensor]  # one (tokens, dim) tensor for each sequence
    documents: Sequence[int] | None = None  # each sequence's document, numbered from 0
    origin: Origin | None = None
    name: str = "`release`"  # for error messages; never written
    other_layers: Sequence[Sequence[Tensor]] = ()  # where a file has several, each like `vectors`
    clear: Mapping[str, ClearText] = field(default_factory=dict)  # by its place in the file
    format: str = "memory"
    layout: str = "sequences end to end, with their lengths"

    def __post_init__(self) -> None:
        if not len(self.vectors):
            raise InputError(f"{self.name} holds no sequences.")
        if not isinstance(self.vectors, Lazy):  # Those are checked as they are read.
            check_vectors(self.vectors, range(len(self.vectors)), self.name)

    @cached_property
    def dim(self) -> int:
        return self.vectors[0].shape[1]

    @cached_property
    def tokens(self) -> int:
        return int(lengths_of(self.vectors).sum())

    def __len__(self) -> int:
        return len(self.vectors)

    def __repr__(self) -> str:
        return f"<Release: {len(self):,} sequences, {self.tokens:,} vectors of {self.dim} numbers>"


def check_vectors(vectors: Sequence[Tensor], indices: Sequence[int], name: str) -> None:
    for index, rows in zip(indices, vectors, strict=True):
        where = f"{name}: sequence {index}"
        if rows.ndim != 2 or not rows.numel() or not rows.is_floating_point():
            raise InputError(
                f"{where} has shape {tuple(rows.shape)} and type {type_name(rows.dtype)}. "
                "Expected one floating-point (tokens, dimensions) array for each sequence."
            )
        if (dim := vectors[0].shape[1]) > _MOST_DIMENSIONS:
            raise InputError(
                f"{where} has {dim:,} dimensions, and the limit is {_MOST_DIMENSIONS:,}. "
                "Save a row for each token."
            )
        if rows.shape[1] != dim:
            raise InputError(
                f"{where} has {rows.shape[1]} dimensions, but the first has {dim}. "
                "Keep each encoder's vectors in a file of their own."
            )
        lengths = torch.linalg.vector_norm(rows.float(), dim=1)
        if not lengths.isfinite().all():
            raise InputError(f"{where} holds NaN or infinite values. Encode the text again.")
        if not lengths.all():
            raise InputError(f"{where} has zero vectors amid the others. Put any padding last.")


def type_name(dtype: torch.dtype) -> str:
    return str(dtype).removeprefix("torch.")
