"""Defences on what training did: blur it, limit it, or leave part of it out."""

import numpy as np

from embleak.defence import STRENGTH, Values
from embleak.errors import InputError
from embleak.secret import Secret
from embleak.words.defences.base import Defence, Draft


class Noise(Defence):
    """S times the RMS of the trained words' movement. Every word gets it, or the noise itself
    would list the words of the text."""

    name, takes, blurs = "noise", STRENGTH, True

    def apply(self, draft: Draft, secret: Secret) -> Draft:
        squares = draft.distances**2
        spread = self.value * (squares.sum() / max(len(squares), 1) / draft.vectors.shape[1]) ** 0.5
        return draft.with_vectors(draft.vectors + spread * secret.normal(*draft.vectors.shape))


class Clip(Defence):
    """No word moves more than C times as far as the median word did."""

    name, takes = "clip", Values("C", 0.001, 1000)

    def apply(self, draft: Draft, secret: Secret) -> Draft:
        distances, vectors, rows = draft.distances, draft.vectors.copy(), draft.trained
        if len(distances):
            excess = 1 - self.value * np.median(distances) / np.maximum(distances, 1e-20)
            vectors[rows] -= excess.clip(min=0)[:, None] * (vectors[rows] - draft.before[rows])
        return draft.with_vectors(vectors)


class Rare(Defence):
    """A word that the text uses fewer than N times keeps its pretrained vector, or gets none."""

    name, takes = "rare", Values("N", 2, 1_000_000, whole=True)

    def apply(self, draft: Draft, secret: Secret) -> Draft:
        if draft.counts is None:
            raise InputError("The defence 'rare' has to count the words. Give the release's text.")
        rare = draft.counts < self.value
        vectors = np.where(rare[:, None], draft.before, draft.vectors)
        kept = Draft(
            draft.words, vectors, draft.before, draft.new, draft.trained & ~rare, draft.counts
        )
        return kept.only(~(rare & draft.new))


class NoNewWords(Defence):
    name = "no-new-words"

    def apply(self, draft: Draft, secret: Secret) -> Draft:
        return draft.only(~draft.new)
