"""Word list: the attacker knows which words moved, and has public text, but reads no vector."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy.special import expit

from embleak.words.attacks.base import Attacker, Guess
from embleak.words.attacks.trees import Trees
from embleak.words.counting import Text, among, look_up, merged, pair_keys, pair_words, some_pairs
from embleak.words.movement import Movement
from embleak.words.vectors import Indices, Matrix

_EXAMPLES = 60_000
# Counts are told apart by their logarithm, in steps this wide, so that a table holds every score.
_STEP, _LEVELS = 0.5, 28
# Words this high in the public text's order are candidates with every word above them.
_COMMONEST = 200


@dataclass(frozen=True)
class WordList:
    attacker: Attacker
    table: Matrix  # by the public counts of a pair, its rarer word and its commoner word

    @classmethod
    def fit(cls, attacker: Attacker) -> WordList:
        rng, count = np.random.default_rng(attacker.seed), _EXAMPLES // len(attacker.shadows)
        true, false, share = [], [], np.zeros(2)
        for shadow in attacker.shadows:
            counts, keys = _Counts(shadow.movement, attacker), shadow.pairs.keys
            size = len(shadow.movement)
            others = some_pairs(size, count, rng)
            true.append(np.stack(counts.levels(keys), axis=1))
            false.append(np.stack(counts.levels(others[~among(others, keys)]), axis=1))
            share += len(keys) + 1, size * (size - 1) / 2 - len(keys) + 1
        inputs = np.vstack([*true, *false]).astype(np.float32)
        answers = np.arange(len(inputs)) < sum(map(len, true))
        trees = Trees.fit(inputs, answers, _EXAMPLES, rng, max_depth=4)
        trees = replace(trees, prior_odds=math.log(share[0] / share[1]))
        grid = np.indices((_LEVELS,) * 3, dtype=np.float32).reshape(3, -1).T
        return cls(attacker, expit(trees(grid)).reshape((_LEVELS,) * 3))

    def __call__(self, movements: Sequence[Movement]) -> list[Guess]:
        return [self._guess(_Counts(movement, self.attacker)) for movement in movements]

    def _guess(self, counts: _Counts) -> Guess:
        order = np.argsort(-counts.text.counts)
        ranks = np.indices((min(_COMMONEST, len(order)), len(order))).reshape(2, -1)
        first, second = order[ranks[:, ranks[0] < ranks[1]]]
        keys = merged(counts.pairs.keys, pair_keys(first, second))
        return Guess(keys, self.table[counts.levels(keys)], lambda k: self.table[counts.levels(k)])


class _Counts:
    def __init__(self, movement: Movement, attacker: Attacker) -> None:
        assert attacker.recipe.window
        self.text: Text = attacker.reference.over(movement.words, movement.index)
        self.pairs = self.text.pairs(attacker.recipe.window)

    def levels(self, keys: Indices) -> tuple[Indices, ...]:
        words = np.sort(self.text.counts[np.stack(pair_words(keys))], axis=0)
        counts = (look_up(keys, self.pairs.keys, self.pairs.counts), *words)
        return tuple(np.minimum(np.log1p(c) / _STEP, _LEVELS - 1).astype(np.int64) for c in counts)
