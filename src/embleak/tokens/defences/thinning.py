"""Publish less: drop vectors, average them, or blank those of the words that stand out."""

from dataclasses import replace

import numpy as np
import torch

from embleak.defence import Values
from embleak.errors import InputError
from embleak.secret import Secret
from embleak.tokens.defences.base import Defence, Rows, positions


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
    rearranges = True

    def apply(self, rows: Rows, secret: Secret) -> Rows:
        if rows.classes is None:
            raise InputError("The defence 'rare' has to know the words. Give the release's text.")
        vectors, classes = rows.vectors.clone(), rows.classes[rows.places]
        for number in np.unique(classes[classes > 0]):
            # A class of one would keep its vector, so it joins the mean of everything.
            members = classes == number
            vectors[members] = rows.vectors[members if members.sum() > 1 else slice(None)].mean(0)
        return replace(rows, vectors=vectors)
