"""Boosted trees that give log-odds, fitted on a sample of each class."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.ensemble import HistGradientBoostingClassifier

from embleak import workers
from embleak.words.vectors import Matrix


@dataclass(frozen=True)
class Trees:
    model: HistGradientBoostingClassifier
    sample_odds: float  # of a true example, in logs
    prior_odds: float

    @classmethod
    def fit(
        cls,
        inputs: Matrix,
        answers: NDArray[np.bool_],
        most: int,
        rng: np.random.Generator,
        **shape: Any,
    ) -> Trees:
        """Weights would undo the sampling too, but scikit-learn bins weighted data slowly."""
        classes = [np.flatnonzero(answers), np.flatnonzero(~answers)]
        true, false = (rng.permutation(rows)[:most] for rows in classes)
        model = HistGradientBoostingClassifier(
            max_iter=45,
            learning_rate=0.17,
            l2_regularization=15,
            early_stopping=False,
            random_state=0,
            **shape,
        )
        # Two blank examples, so that both classes are there however few the rows.
        rows = np.vstack([inputs[true], np.zeros((2, inputs.shape[1])), inputs[false]])
        with workers.one_core():
            model.fit(rows, np.arange(len(rows)) <= len(true))
        odds = (math.log((len(a) + 1) / (len(b) + 1)) for a, b in ((true, false), classes))
        return cls(model, *odds)

    def __call__(self, inputs: Matrix) -> Matrix:
        with workers.one_core():
            odds = self.model.decision_function(inputs) if len(inputs) else np.zeros(0)
        return np.asarray(odds - self.sample_odds + self.prior_odds, dtype=np.float32)
