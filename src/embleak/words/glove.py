"""GloVe (Pennington et al. 2014) and Mittens (Dingwall and Potts 2018), on sparse counts.

Mittens adds to GloVe's loss a penalty for each word's distance from its pretrained vector. As in
its authors' package, each step is full-batch AdaGrad, and a word's vector is W + C.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numba
import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from embleak.words.counting import Text
from embleak.words.vectors import Matrix

_X_MAX = 100
_ALPHA = 0.75
_FIRST_ACCUMULATOR = 0.1
# Without it, W and C would stay equal.
_START_NOISE = 0.01


@dataclass(frozen=True)
class Anchor:
    """The pretrained vectors that Mittens pulls towards."""

    vectors: Matrix  # (words, dim)
    strengths: Matrix  # (words,): 0 for a word that has none


def weighted_counts(text: Text, window: int) -> sparse.csr_array:
    """The symmetric co-occurrence matrix, in which a pair counts 1 / distance."""
    earlier, later = text.near(window)
    shape = (len(text.words),) * 2
    one_way = sparse.csr_array((1 / (later - earlier), (text.ids[earlier], text.ids[later])), shape)
    return one_way + one_way.T


def first_parameters(start: Matrix, known: NDArray[np.bool_], seed: int) -> Matrix:
    """W and C, each with its bias as a last column: (2, words, dim + 1)."""
    rng, (words, dim) = np.random.default_rng(seed), start.shape
    bounds = np.sqrt(6 / np.append(np.full(dim, words + dim), words + 1))
    parameters = rng.uniform(-bounds, bounds, (2, words, dim + 1)).astype(np.float32)
    parameters[:, known, :dim] = start[known] / 2 + rng.normal(
        0, _START_NOISE, (2, known.sum(), dim)
    )
    return parameters


def fit(
    counts: sparse.csr_array,
    parameters: Matrix,
    anchor: Anchor,
    *,
    steps: int,
    learning_rate: float,
    advance: Callable[[float], None] = lambda _: None,
    watch: Callable[[Matrix], None] | None = None,
) -> tuple[Matrix, float]:
    """Train `parameters` in place. Returns the word vectors, and the loss before the last step."""
    weights = (np.minimum(counts.data / _X_MAX, 1) ** _ALPHA).astype(np.float32)
    targets = np.log(counts.data).astype(np.float32)
    squares = np.full_like(parameters, _FIRST_ACCUMULATOR)
    gradients = np.empty_like(parameters)
    words, contexts = parameters[:, :, :-1]
    if watch:
        watch(words + contexts)
    for _ in range(steps):
        loss = _gradients(counts.indptr, counts.indices, weights, targets, parameters, gradients)
        loss += _step(
            parameters, gradients, squares, anchor.vectors, anchor.strengths, learning_rate
        )
        advance(1)
        if watch:
            watch(words + contexts)
    return words + contexts, loss


@numba.njit(cache=True, nogil=True, fastmath=True)
def _gradients(
    starts: NDArray[np.int32],
    columns: NDArray[np.int32],
    weights: Matrix,
    targets: Matrix,
    parameters: Matrix,
    gradients: Matrix,
) -> float:
    gradients[:] = 0
    dim, loss = parameters.shape[2] - 1, 0.0
    for row in range(len(starts) - 1):
        word, word_gradient = parameters[0, row], gradients[0, row]
        for entry in range(starts[row], starts[row + 1]):
            context, context_gradient = parameters[1, columns[entry]], gradients[1, columns[entry]]
            error = word[dim] + context[dim] - targets[entry]
            for axis in range(dim):
                error += word[axis] * context[axis]
            pull = weights[entry] * error
            loss += 0.5 * pull * error
            for axis in range(dim):
                word_gradient[axis] += pull * context[axis]
            for axis in range(dim):
                context_gradient[axis] += pull * word[axis]
            word_gradient[dim] += pull
            context_gradient[dim] += pull
    return loss


@numba.njit(cache=True, nogil=True, fastmath=True)
def _step(
    parameters: Matrix,
    gradients: Matrix,
    squares: Matrix,
    anchors: Matrix,
    strengths: Matrix,
    learning_rate: float,
) -> float:
    """Add the penalty's gradient and take one AdaGrad step. Returns the penalty."""
    penalty = 0.0
    for row in range(len(anchors)):
        for axis in range(anchors.shape[1]):
            distance = parameters[0, row, axis] + parameters[1, row, axis] - anchors[row, axis]
            penalty += strengths[row] * distance * distance
            gradients[0, row, axis] += 2 * strengths[row] * distance
            gradients[1, row, axis] += 2 * strengths[row] * distance
    values, slopes, sums = parameters.ravel(), gradients.ravel(), squares.ravel()
    rate = np.float32(learning_rate)
    for at in range(len(values)):
        sums[at] += slopes[at] * slopes[at]
        values[at] -= rate * slopes[at] / np.sqrt(sums[at])
    return penalty
