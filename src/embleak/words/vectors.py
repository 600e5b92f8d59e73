"""A table of word vectors, and the checks that every one passes."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from embleak.errors import InputError

Matrix = NDArray[np.float32]
Indices = NDArray[np.int64]


@dataclass(frozen=True, eq=False)
class WordVectors:
    """One vector for each word. A full model also has what is needed to resume its training."""

    words: Sequence[str]
    vectors: Matrix  # (words, dim)
    outputs: Matrix | None = None  # word2vec's output vectors: (words, dim)
    counts: Indices | None = None  # in the text that it was trained on
    settings: Mapping[str, Any] = field(default_factory=dict)  # fields of a `Recipe`
    name: str = "`vectors`"  # for error messages; never written

    def __post_init__(self) -> None:
        shape = self.vectors.shape
        if not len(self.words):
            raise InputError(f"{self.name} holds no words.")
        if len(shape) != 2 or shape[0] != len(self.words) or not shape[1]:
            raise InputError(
                f"{self.name} has {len(self.words):,} words, but vectors of shape {shape}. "
                "Expected one row of numbers for each word."
            )
        for table in (self.vectors, self.outputs):
            if table is not None and len(bad := np.flatnonzero(~np.isfinite(table.sum(axis=1)))):
                raise InputError(
                    f"{self.name}: vector {bad[0] + 1:,} holds NaN or infinite values. Train it "
                    "again, perhaps with a lower learning rate."
                )

    @property
    def dim(self) -> int:
        return int(self.vectors.shape[1])

    @cached_property
    def index(self) -> dict[str, int]:
        return {word: row for row, word in enumerate(self.words)}

    def rows(self, words: Sequence[str]) -> Indices:
        return rows_of(words, self.index)

    def subset(self, rows: Indices) -> WordVectors:
        return replace(
            self,
            words=[self.words[row] for row in rows.tolist()],
            vectors=self.vectors[rows],
            outputs=None if self.outputs is None else self.outputs[rows],
            counts=None if self.counts is None else self.counts[rows],
        )

    def __getitem__(self, word: str) -> Matrix:
        return self.vectors[self.index[word]]  # type: ignore[no-any-return]

    def __contains__(self, word: object) -> bool:
        return word in self.index

    def __len__(self) -> int:
        return len(self.words)

    def __repr__(self) -> str:
        return f"<WordVectors: {len(self):,} words, {self.dim} dimensions>"


def rows_of(words: Sequence[str], index: Mapping[str, int]) -> Indices:
    """Each word's row, or -1."""
    return np.fromiter((index.get(word, -1) for word in words), np.int64, len(words))


def lengths(vectors: Matrix) -> Matrix:
    return np.asarray(np.sqrt(np.einsum("ij,ij->i", vectors, vectors)))


def unit(vectors: Matrix) -> Matrix:
    return np.asarray(vectors / np.maximum(lengths(vectors), 1e-20)[:, None])


def whitening(rows: Matrix, power: float = 0.5) -> Matrix:
    """A matrix that scales each axis of the rows by its mean square to minus this power."""
    squares, axes = np.linalg.eigh((rows.T @ rows).astype(np.float64) / len(rows))
    squares = np.maximum(squares, 0)
    floor = 0.01 * np.median(squares[-len(rows) :]) + 1e-7 * squares[-1] + 1e-12
    return np.asarray(axes * (squares + floor) ** -power, dtype=np.float32)
