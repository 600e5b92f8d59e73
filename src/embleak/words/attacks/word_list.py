"""Word list: the attacker knows which words moved, and has public text, but reads no vector."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from sklearn.ensemble import HistGradientBoostingClassifier

from embleak.words.attacks.base import Attacker, Guess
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
    def fit(cls, attacker: Attacker) -> "WordList":
        rng, count = np.random.default_rng(attacker.seed), _EXAMPLES // len(attacker.shadows)
        inputs, answers, weights = [np.zeros((20, 3))], [np.arange(20) % 2], [np.full(20, 1e-3)]
        for shadow in attacker.shadows:
            counts, true = _Counts(shadow.movement, attacker), shadow.pairs.keys
            size = len(shadow.movement)
            false = some_pairs(size, count, rng)
            for keys, answer, weight in (
                (np.sort(rng.permutation(true)[:count]), 1, max(len(true) / count, 1)),
                (false[~among(false, true)], 0, size * (size - 1) / 2 / len(false)),
            ):
                inputs.append(np.stack(counts.levels(keys), axis=1))
                answers.append(np.full(len(keys), answer))
                weights.append(np.full(len(keys), weight))
        model = HistGradientBoostingClassifier(
            max_iter=40, learning_rate=0.2, max_depth=4, l2_regularization=50, early_stopping=False
        )
        model.fit(np.vstack(inputs), np.concatenate(answers), np.concatenate(weights))
        grid = np.indices((_LEVELS,) * 3).reshape(3, -1).T
        return cls(attacker, model.predict_proba(grid)[:, 1].reshape((_LEVELS,) * 3).astype("f4"))

    def __call__(self, movements: Sequence[Movement]) -> list[Guess]:
        return [self._guess(_Counts(movement, self.attacker)) for movement in movements]

    def _guess(self, counts: "_Counts") -> Guess:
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
