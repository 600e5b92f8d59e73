"""What vectors are still good for: telling labels apart, or finding the same neighbours."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from sklearn.feature_extraction.text import TfidfTransformer
from sklearn.linear_model import RidgeClassifierCV
from sklearn.preprocessing import StandardScaler, normalize

from embleak import stats
from embleak.errors import InputError

Numbers = NDArray[np.int64]
Features = Any  # (examples, features), dense or sparse

# An example is a document, or about this many tokens of a longer one.
PASSAGE = 128
_FEWEST_EXAMPLES = 10
_FOLDS = 5
_NEIGHBOURS = 10


@dataclass(frozen=True)
class Task:
    clean: Features  # without any defence
    documents: Numbers  # of each example
    labels: Numbers | None
    seed: int

    def __post_init__(self) -> None:
        if len(self.documents) < _FEWEST_EXAMPLES:
            raise InputError(
                f"The text is too short to measure usefulness on. Give {_FEWEST_EXAMPLES} or more "
                f"documents, or {_FEWEST_EXAMPLES * PASSAGE:,} words."
            )

    @property
    def name(self) -> str:
        return "neighbours" if self.labels is None else "labels"

    @property
    def commonest_label(self) -> float | None:
        return (
            None
            if self.labels is None
            else float(np.bincount(self.labels).max() / len(self.labels))
        )

    def __call__(self, features: Features) -> stats.Estimate:
        if self.labels is None:
            true = self._clean_neighbours
            hits = (true[:, :, None] == _nearest(features)[:, None]).sum(axis=(1, 2))
            trials = np.full(len(hits), true.shape[1])
        else:
            hits, trials = self._right(features, self.labels), np.ones_like(self.labels)
        many = len(set(self.documents.tolist())) >= stats.ENOUGH_DOCUMENTS
        units = self.documents if many else np.arange(len(hits))
        found = stats.measure(np.stack([hits, trials, 0 * hits, trials], axis=1), units, self.seed)
        assert found
        return found.attack

    @cached_property
    def _clean_neighbours(self) -> Numbers:
        return _nearest(self.clean)

    def _right(self, features: Features, labels: Numbers) -> Numbers:
        """Cross-validated. A document is in one fold, and a label's documents are dealt round."""
        _, first, owners = np.unique(self.documents, return_index=True, return_inverse=True)
        order = np.lexsort([np.random.default_rng(self.seed).random(len(first)), labels[first]])
        folds, guessed = order.argsort()[owners] % _FOLDS, np.empty_like(labels)
        if not sparse.issparse(features):
            features = StandardScaler().fit_transform(features) / features.shape[1] ** 0.5
        for fold in np.unique(folds):
            model = RidgeClassifierCV(np.logspace(-2, 2, 9))
            model.fit(features[folds != fold].astype(float), labels[folds != fold])
            guessed[folds == fold] = model.predict(features[folds == fold])
        return np.asarray(guessed == labels, dtype=np.int64)


def bag_of_words(counts: Features) -> Features:
    """counts: sparse, (examples, words)."""
    return TfidfTransformer(sublinear_tf=True).fit_transform(counts)


def _nearest(features: Features) -> Numbers:
    """By cosine: (examples, neighbours)."""
    is_sparse = sparse.issparse(features)
    rows = normalize(features if is_sparse else features - features.mean(axis=0))
    likeness = (rows @ rows.T).toarray() if is_sparse else rows @ rows.T
    np.fill_diagonal(likeness, -np.inf)
    count = min(_NEIGHBOURS, len(likeness) // 5)
    return np.asarray(np.argpartition(-likeness, count)[:, :count])
