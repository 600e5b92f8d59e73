"""Publish less: drop vectors, average them, or blank those of the words that stand out."""

from dataclasses import replace

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from embleak.defence import Values
from embleak.errors import InputError
from embleak.secret import Secret
from embleak.tokens.defences.base import Defence, Rows, positions
from embleak.tokens.words import KINDS


class Drop(Defence):
    """Each vector goes with this chance, and leaves no gap. A sequence keeps at least one."""

    name, takes = "drop", Values("SHARE", 0, 0.99)
    rearranges = True

    def apply(self, rows: Rows, secret: Secret) -> Rows:
        draws, starts = secret.uniform(len(rows.places)), rows.lengths.cumsum() - rows.lengths
        kept = draws >= np.minimum(np.maximum.reduceat(draws, starts), self.value)[rows.sequences]
        lengths = np.bincount(rows.sequences[kept])
        return replace(rows.taking(np.flatnonzero(kept)), lengths=lengths)


class Average(Defence):
    """One mean for every so many vectors of a sequence. The last may have fewer."""

    name, takes = "average", Values("TOKENS", 2, 1_000_000, whole=True)
    rearranges = True

    def apply(self, rows: Rows, secret: Secret) -> Rows:
        starts = np.flatnonzero(positions(rows.lengths) % self.value == 0)
        sizes = torch.from_numpy(np.diff(starts, append=len(rows.places)))
        return replace(
            rows.taking(starts),
            vectors=torch.segment_reduce(rows.vectors, "mean", lengths=sizes),
            lengths=-(-rows.lengths // int(self.value)),
        )


class Rare(Defence):
    """Rare words, names and numbers each get the mean vector of their class."""

    name = "rare"
    rearranges = tallies = True

    def tally(self, rows: Rows) -> Tensor:
        """For each class, the sum of its vectors and then their number."""
        members = functional.one_hot(_classes(rows), 1 + len(KINDS)).T.float()
        return torch.cat([members @ rows.vectors, members.sum(1, keepdim=True)], dim=1).double()

    def apply(self, rows: Rows, secret: Secret) -> Rows:
        totals, classes, vectors = self.totals(rows), _classes(rows), rows.vectors.clone()
        # A class of one would keep its vector, so it joins the mean of everything.
        totals = torch.where(totals[:, -1:] > 1, totals, totals.sum(0))
        vectors[classes > 0] = (totals[:, :-1] / totals[:, -1:]).float()[classes[classes > 0]]
        return replace(rows, vectors=vectors)


def _classes(rows: Rows) -> Tensor:
    if rows.classes is None:
        raise InputError("The defence 'rare' has to know the words. Give the release's text.")
    return torch.from_numpy(rows.classes[rows.places])
