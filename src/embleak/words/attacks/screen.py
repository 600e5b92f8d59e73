"""A first, linear score for every pair of words, cheap enough to find the likely ones."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import expit
from sklearn.linear_model import LogisticRegression

from embleak.words.attacks.clues import Clues
from embleak.words.attacks.kernels import dots
from embleak.words.counting import Pairs, among, look_up, merged, pair_keys, pair_words, some_pairs
from embleak.words.vectors import Indices, Matrix

# Pairs of each class that the weights are fitted on.
_EXAMPLES = 60_000
_SCORES_AT_ONCE = 2**23
# Pairs scored to find the cut-off that leaves as many as are wanted.
_SAMPLED = 300_000


@dataclass(frozen=True)
class Screen:
    """Logistic regression on cosines, on each word's own clues, and on public co-occurrence."""

    weights: Matrix
    bias: float

    @classmethod
    def fit(cls, clues: Sequence[Clues], truths: Sequence[Pairs], seed: int) -> Screen:
        rng, count = np.random.default_rng(seed), _EXAMPLES // len(clues)
        rows, labels, chances = [], [], []
        for clue, truth in zip(clues, truths, strict=True):
            true = np.sort(rng.permutation(truth.keys)[:count])
            false = some_pairs(clue.size, count, rng)
            false = false[~among(false, truth.keys)]
            rows += [_inputs(clue, true), _inputs(clue, false)]
            labels += [np.ones(len(true)), np.zeros(len(false))]
            all_false = clue.size * (clue.size - 1) // 2 - len(truth.keys)
            chances.append([len(true), len(truth.keys), len(false), all_false])
        # Two blank examples, so that both classes are there however few the words.
        inputs = np.vstack([*rows, np.zeros((2, rows[0].shape[1]))])
        model = LogisticRegression(solver="newton-cholesky")
        model.fit(inputs, np.concatenate([*labels, [0, 1]]))
        drawn_true, all_true, drawn_false, all_false = np.sum(chances, axis=0) + 1
        correction = np.log(all_true / drawn_true * drawn_false / all_false)
        return cls(model.coef_[0].astype(np.float32), float(model.intercept_[0] + correction))

    def probabilities(self, clues: Clues, keys: Indices) -> Matrix:
        parts = np.array_split(keys, 1 + len(keys) // 2**19)
        odds = np.concatenate([_inputs(clues, part) @ self.weights for part in parts])
        return np.asarray(expit(odds + self.bias), dtype=np.float32)

    def likeliest(self, clues: Clues, count: int) -> tuple[Indices, Matrix]:
        """Without the public counts, the score is one product of two long vectors."""
        weights = iter(self.weights)
        left, right = [], []
        for (one, other), weight in zip(clues.spaces, weights, strict=False):
            left += [2 * weight * one] if one is other else [weight * one, weight * other]
            right += [one] if one is other else [other, one]
        own = clues.own @ self.weights[-clues.own.shape[1] :, None]
        ones = np.ones_like(own)
        keys = largest(np.hstack([*left, own, ones]), np.hstack([*right, ones, own]), count)
        keys = merged(keys, clues.public.keys)
        found = self.probabilities(clues, keys)
        kept = np.sort(np.argsort(-found)[:count])
        return keys[kept], found[kept]


def _inputs(clues: Clues, keys: Indices) -> Matrix:
    first, second = pair_words(keys)
    cosines = [
        2 * dots(a, a, first, second)
        if a is b
        else dots(a, b, first, second) + dots(a, b, second, first)
        for a, b in clues.spaces
    ]
    public = np.log1p(look_up(keys, clues.public.keys, clues.public.counts))
    return np.column_stack([*cosines, public, clues.own[first] + clues.own[second]])


def largest(left: Matrix, right: Matrix, count: int, *, either_sign: bool = False) -> Indices:
    """About `count` pairs with the largest left[a] · right[b], which must not depend on the order.

    The products are made in blocks, so that memory does not grow with the square of the words.
    """
    size = len(left)
    sample = some_pairs(size, _SAMPLED, np.random.default_rng(0))
    if count >= size * (size - 1) // 2:
        return some_pairs(size, count, np.random.default_rng(0))
    scores = dots(left, right, *pair_words(sample))
    share = count / (size * (size - 1) / 2)
    least = np.quantile(np.abs(scores) if either_sign else scores, 1 - share)
    found, height = [], max(min(_SCORES_AT_ONCE // size, 256), 1)
    for start in range(0, size, height):
        block = left[start : start + height] @ right[start:].T
        first, second = np.nonzero((np.abs(block) if either_sign else block) > least)
        found.append(pair_keys(first + start, second + start)[first < second])
    return np.concatenate(found)
