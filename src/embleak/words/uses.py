"""What a table of word vectors is good for on the owner's text."""

from collections.abc import Sequence

import numpy as np
from scipy import sparse

from embleak.stats import Estimate
from embleak.usefulness import PASSAGE, Task, bag_of_words
from embleak.words.counting import Text
from embleak.words.vectors import Matrix, WordVectors

_MOST_EXAMPLES = 3000


class Uses:
    """With labels, the examples are passages. Without, they are the text's words."""

    def __init__(
        self, text: Text, trained: WordVectors, labels: Sequence[int] | None, seed: int
    ) -> None:
        rng, self._text = np.random.default_rng(seed), text
        places = np.arange(len(text.ids)) - text.documents.searchsorted(text.documents)
        passages = np.cumsum(places % PASSAGE == 0) - 1
        self._counts = sparse.csr_array(
            (np.ones(len(places), np.float32), (passages, text.ids)),
            (passages[-1] + 1, len(text.words)),
        )
        if labels is None:
            self._chosen = rng.permutation(np.flatnonzero(trained.rows(text.words) >= 0))[
                :_MOST_EXAMPLES
            ]
            self.task = Task(self._of_words(trained)[self._chosen], self._chosen, None, seed)
        else:
            documents = text.documents[places % PASSAGE == 0]
            classes = np.array(labels)[documents]
            self._chosen = rng.permutation(np.flatnonzero(classes >= 0))[:_MOST_EXAMPLES]
            self.task = Task(None, documents[self._chosen], classes[self._chosen], seed)

    def __call__(self, table: WordVectors) -> Estimate:
        vectors = self._of_words(table)
        if self.task.labels is None:
            return self.task(vectors[self._chosen])
        counts = self._counts[self._chosen]
        return self.task(counts @ vectors / counts.sum(axis=1)[:, None])

    def of_a_bag(self) -> Estimate:
        """A passage by its words, or a word by its passages."""
        counts = self._counts.T.tocsr() if self.task.labels is None else self._counts
        return self.task(bag_of_words(counts[self._chosen]))

    def _of_words(self, table: WordVectors) -> Matrix:
        """Zeros for a word that it lacks."""
        rows = table.rows(self._text.words)
        return np.asarray(table.vectors[rows] * (rows >= 0)[:, None])
