"""The naive baseline: logistic regression on one fine-tuning of the whole inference set.

Hayet (2022), section 5.3.1. A word's inputs are its vectors before and after.
"""

from collections.abc import Sequence

import numpy as np
from scipy.special import expit
from sklearn.linear_model import LogisticRegression

from embleak import workers
from embleak.words.attacks.thesis import Predictor, focus
from embleak.words.movement import Movement
from embleak.words.vectors import Matrix


def _inputs(movement: Movement) -> Matrix:
    return np.hstack([movement.before, movement.after])


def _fit(lesson: focus.Lesson) -> LogisticRegression:
    (example,) = lesson.examples
    # Two blank words, so that both classes are there however few the others.
    rows = np.pad(_inputs(example.movement), ((0, 2), (0, 0))).astype(np.float64)
    answers = np.append(example.context(lesson.window), [False, True])
    return LogisticRegression(solver="newton-cholesky").fit(rows, answers)


def fit(lessons: Sequence[focus.Lesson], seed: int, device: str | None) -> Predictor:
    with workers.one_core():
        models = list(map(_fit, lessons))
    return lambda movements: [
        expit(_inputs(movement) @ model.coef_[0] + model.intercept_).astype(np.float32)
        for model, movement in zip(models, movements, strict=True)
    ]
