"""Shuffle the vectors within each sequence, window or document."""

import math

import numpy as np

from embleak.defence import Values
from embleak.secret import Secret
from embleak.tokens.defences.base import Defence, Rows, positions
from embleak.tokens.tokenizer import Ids


class Shuffle(Defence):
    """A window takes as many whole sequences of a document as fit it, or part of a longer one.
    The sequences keep their lengths."""

    name, takes = "shuffle", Values("TOKENS", 2, 1_000_000, whole=True, words=("", "document"))
    rearranges = True

    def pools(self, lengths: Ids, documents: Ids) -> Ids:
        """For each sequence, a number that it shares with those that it is mixed with."""
        room = math.inf if self.word else self.value
        begins, used, last = [], 0, None
        for length, document in zip(lengths.tolist(), documents.tolist(), strict=True):
            begins.append(document != last or used + length > room)
            used, last = length + used * (not begins[-1]), document
        return np.asarray(np.cumsum(begins) - 1)

    def windows(self, lengths: Ids, documents: Ids) -> Ids:
        """For each row."""
        place = positions(np.bincount(self.pools(lengths, documents), lengths).astype(np.int64))
        begins = (place % self.value if self.value else place) == 0
        return np.asarray(np.cumsum(begins) - 1)

    def apply(self, rows: Rows, secret: Secret) -> Rows:
        windows = self.windows(rows.lengths, rows.documents)
        return rows.taking(np.lexsort([secret.uniform(len(windows)), windows]))
