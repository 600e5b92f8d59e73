"""Membership: the attacker has candidate documents, and asks which of them were trained on.

A member's words all moved, unless they are too rare for the recipe, and its pairs are believed.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray
from scipy.special import logit
from sklearn.linear_model import LogisticRegression

from embleak.words.attacks.base import Attacker, Guess, Shadow
from embleak.words.attacks.trees import Trees
from embleak.words.counting import Text, look_up, merged, pair_keys, pair_words
from embleak.words.movement import Movement
from embleak.words.vectors import Indices, Matrix, rows_of

FALSE_POSITIVES = 0.01
_MOST_DOCUMENTS = 1500
_MOST_PAIRS = 100_000
# An owner may have removed words as common as these, so their standing still says nothing.
_MAYBE_STOP_WORDS = 150

Scores = NDArray[np.float64]


class _Evidence:
    """What a release says of each pair and each word of some documents."""

    def __init__(self, text: Text, movement: Movement, guess: Guess, attacker: Attacker) -> None:
        assert attacker.recipe.window
        moved = text.over(movement.words, movement.index)
        earlier, later = moved.near(attacker.recipe.window)
        differ = moved.ids[earlier] != moved.ids[later]
        earlier, later = earlier[differ], later[differ]
        keys = pair_keys(moved.ids[earlier], moved.ids[later])
        distinct = merged(keys)
        believed = guess.of(distinct)[distinct.searchsorted(keys)]
        ends = np.concatenate(pair_words(guess.keys))
        degrees = np.bincount(ends, np.tile(guess.probabilities, 2), len(movement))
        both = np.sort(degrees[np.stack(pair_words(keys))], axis=0)
        adjacent: Matrix = np.zeros(len(keys), dtype=np.float32)
        if guess.within is not None:
            adjacent = look_up(keys, guess.keys, guess.within[:, 0])
        odds = logit(np.clip(believed, 1e-7, 1 - 1e-6))
        self.pairs = np.column_stack([odds, adjacent, later - earlier, *both])
        self.owners: Indices = moved.documents[earlier]

        still = rows_of(text.words, movement.index) < 0
        common = rows_of(attacker.reference.vocabulary()[:_MAYBE_STOP_WORDS], text.index)
        still[common[common >= 0]] = False
        known = np.zeros_like(still)
        if attacker.pretrained is not None:
            known = attacker.pretrained.rows(text.words) >= 0
        sizes = np.bincount(text.documents, minlength=text.size) + 1
        unmoved = [
            np.bincount(text.documents, (still & kind)[text.ids], text.size)
            for kind in (known, ~known)
        ]
        self.words = [column for count in unmoved for column in (count > 0, np.sqrt(count / sizes))]


@dataclass(frozen=True)
class Membership:
    attacker: Attacker
    of_pairs: Trees
    of_documents: LogisticRegression
    threshold: float  # on the shadows, 1% of non-members score above it

    @classmethod
    def fit(
        cls, attacker: Attacker, shadows: Sequence[Shadow], guesses: Sequence[Guess]
    ) -> "Membership":
        """The guesses must be at shadows that their attack was not fitted on."""
        rng = np.random.default_rng(attacker.seed)
        groups = [
            (_Evidence(_some(text, rng), shadow.movement, guess, attacker), member)
            for shadow, guess in zip(shadows, guesses, strict=True)
            for text, member in ((shadow.members, True), (shadow.non_members, False))
        ]
        pairs = np.vstack([evidence.pairs for evidence, _ in groups])
        answers = np.repeat([member for _, member in groups], [len(e.pairs) for e, _ in groups])
        # Small trees that rise with the belief carry over best to other kinds of text.
        shape = {"max_depth": 4, "monotonic_cst": [1, 0, 0, 0, 0]}
        of_pairs = replace(Trees.fit(pairs, answers, _MOST_PAIRS, rng, **shape), prior_odds=0)
        inputs = [_inputs(evidence, of_pairs) for evidence, _ in groups]
        answers = np.repeat([member for _, member in groups], list(map(len, inputs)))
        of_documents = LogisticRegression(solver="newton-cholesky", class_weight="balanced")
        scores = of_documents.fit(np.vstack(inputs), answers).decision_function(np.vstack(inputs))
        # Where the two classes lie far apart, the threshold goes between them.
        return cls(attacker, of_pairs, of_documents, max(cut_off(scores[~answers]), 0))

    def __call__(self, text: Text, movement: Movement, guess: Guess) -> Scores:
        """Each document's log-odds of being a member, from even odds."""
        inputs = _inputs(_Evidence(text, movement, guess, self.attacker), self.of_pairs)
        return np.asarray(self.of_documents.decision_function(inputs))


def cut_off(non_members: Scores) -> float:
    """The score that at most 1% of these non-members are above."""
    return float(np.sort(non_members)[-1 - int(FALSE_POSITIVES * len(non_members))])


def _some(text: Text, rng: np.random.Generator) -> Text:
    return text.select(rng.permutation(text.size)[:_MOST_DOCUMENTS])


def _inputs(evidence: _Evidence, of_pairs: Trees) -> Matrix:
    size = len(evidence.words[0])
    odds = of_pairs(evidence.pairs)
    totals = np.bincount(evidence.owners, odds, size)
    counts = np.bincount(evidence.owners, minlength=size)
    return np.column_stack([totals / (counts + 5), np.arcsinh(totals / 10), *evidence.words])
