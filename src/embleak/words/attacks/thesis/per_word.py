"""One of the thesis's methods as an ordinary attack. It guesses only the pairs of its targets."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from embleak import progress
from embleak.errors import InputError
from embleak.words.attacks import thesis
from embleak.words.attacks.base import Attacker, Guess, best_threshold
from embleak.words.attacks.thesis.focus import Example, Focus, Lesson, holding, shared
from embleak.words.counting import pair_keys
from embleak.words.movement import Movement
from embleak.words.vectors import Indices, Matrix

_FEWEST_DOCUMENTS, _MOST_DOCUMENTS = 5, 500
# One of a target's documents in this many is kept from its model, to choose the threshold.
_HELD_OUT = 5


def threshold(beliefs: Sequence[Matrix], checks: Sequence[Example], window: int) -> float:
    """The one that gives the best F1 on some examples that no model was fitted on."""
    right = np.concatenate([check.context(window) for check in checks])
    return best_threshold(np.concatenate(beliefs), right, right.sum())[0]


@dataclass(frozen=True)
class PerWord:
    targets: Sequence[str]
    predict: thesis.Predictor
    threshold: float

    @classmethod
    def fit(cls, name: str, attacker: Attacker) -> PerWord:
        laboratory, window = attacker.laboratory, attacker.recipe.window
        assert laboratory and window
        if attacker.pretrained is None:
            raise InputError(
                f"The attack '{name}' compares the release with the vectors that it began from. "
                "Give --pretrained, or leave --attack out."
            )
        if not laboratory.targets:
            raise InputError(
                f"The attack '{name}' has no target word that moved. Name one with --target."
            )
        method, lessons, checks = thesis.method(name), [], []
        documents = [_documents(attacker, target) for target in laboratory.targets]
        scratch = replace(attacker.recipe, resume=False, min_count=1)
        with progress.step("Fine-tuning on each target's documents", len(documents)) as advance:
            for target, found in zip(laboratory.targets, documents, strict=True):
                held, kept = map(laboratory.pool.select, np.split(found, [len(found) // _HELD_OUT]))
                focus = Focus(target, kept, kept, scratch, laboratory.train, window, attacker.seed)
                lessons.append(Lesson(thesis.EXAMPLES[name](focus), window))
                checks.append(focus.example(held, attacker.seed))
                advance(1)
        predict = method.fit(lessons, attacker.seed, None)
        beliefs = predict([check.movement for check in checks])
        return cls(laboratory.targets, predict, threshold(beliefs, checks, window))

    def __call__(self, movements: Sequence[Movement]) -> list[Guess]:
        return list(map(self._guess, movements))

    def _guess(self, movement: Movement) -> Guess:
        words = np.flatnonzero(~movement.new)
        rows = np.array([[movement.index.get(target, -1)] for target in self.targets])
        valid = (rows >= 0) & (rows != words)
        beliefs = np.stack(self.predict([shared(movement)] * len(rows)))[valid]
        # Two targets have a pair in common. It gets the higher of their probabilities.
        order = np.argsort(-beliefs)
        keys, first = np.unique(pair_keys(rows, words)[valid][order], return_index=True)
        return Guess(
            keys,
            beliefs[order][first],
            lambda others: np.zeros(len(others), dtype=np.float32),
            threshold=self.threshold,
        )


def _documents(attacker: Attacker, target: str) -> Indices:
    assert attacker.laboratory
    found = holding(attacker.laboratory.pool, target)
    if len(found) < _FEWEST_DOCUMENTS:
        raise InputError(
            f"This attack learns from {_FEWEST_DOCUMENTS} or more public documents with the target "
            f"word, and '{target}' is in {len(found)}. Give --public text that has it, or leave "
            "--attack out."
        )
    return np.random.default_rng(attacker.seed).permutation(found)[:_MOST_DOCUMENTS]
