"""The one shape of a word defence."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import ClassVar, Self

import numpy as np
from numpy.typing import NDArray

from embleak.defence import Step
from embleak.secret import Secret
from embleak.words.vectors import Indices, Matrix, lengths


@dataclass(frozen=True, eq=False)
class Draft:
    """Every pretrained word, and then the new ones. Only `words` and `vectors` are published."""

    words: Sequence[str]
    vectors: Matrix
    before: Matrix  # zeros for a new word
    new: NDArray[np.bool_]
    trained: NDArray[np.bool_]  # the words that training moved, or added
    counts: Indices | None  # in the text

    def only(self, kept: NDArray[np.bool_]) -> Draft:
        words = [word for word, keep in zip(self.words, kept, strict=True) if keep]
        counts = None if self.counts is None else self.counts[kept]
        return Draft(
            words, self.vectors[kept], self.before[kept], self.new[kept], self.trained[kept], counts
        )

    def with_vectors(self, vectors: Matrix) -> Draft:
        return replace(self, vectors=vectors.astype(np.float32, copy=False))

    @property
    def distances(self) -> Matrix:
        """How far each trained word has moved."""
        return lengths(self.vectors[self.trained] - self.before[self.trained])


@dataclass(frozen=True)
class Defence(Step):
    # Whether it moves words that training did not, which an attacker must then tell apart.
    blurs: ClassVar[bool] = False

    def apply(self, draft: Draft, secret: Secret) -> Draft:
        raise NotImplementedError

    def worked_out(self, before: Matrix, released: Matrix) -> Self:
        """With whatever `expected` needs, from the pretrained words' rows at both ends."""
        return self

    def expected(self, vectors: Matrix) -> Matrix:
        """What an attacker expects it to make of words that did not move, leaving chance aside."""
        return vectors

    def undone(self, vectors: Matrix) -> Matrix:
        """Back in the axes of the pretrained vectors."""
        return vectors
