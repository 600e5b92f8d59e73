"""Membership: the attacker has candidate documents, and asks which of them were trained on.

A member's words all moved, unless they are too rare for the recipe, and its pairs are believed.
One model weighs each pair of a candidate, and a second adds up the weights.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray
from scipy.special import logit
from sklearn.linear_model import LogisticRegression

from embleak.words.attacks.base import Attacker, Guess, Shadow
from embleak.words.attacks.graph import degrees
from embleak.words.attacks.traces import traces
from embleak.words.attacks.trees import Trees
from embleak.words.counting import Text, look_up, pair_keys, pair_words
from embleak.words.movement import Movement
from embleak.words.vectors import Matrix, rows_of

FALSE_POSITIVES = 0.01
_MOST_DOCUMENTS, _MOST_PAIRS = 3000, 100_000
_TOKENS_AT_ONCE = 100_000
# An owner may have removed words as common as these, so their standing still says nothing.
_MAYBE_STOP_WORDS = 150
# A near copy of a member has many true pairs, and a word or two that do not fit. Soft minima over
# the words find those; these are their sharpnesses.
_SHARPNESSES = (0.15, 0.5)
# A word that stood still can settle the matter alone. Scaled up, it is not regularised away.
_WORD_SCALE = 10

Scores = NDArray[np.float64]


class _Evidence:
    """What a release says of each pair and each word of some documents."""

    def __init__(self, text: Text, movement: Movement, guess: Guess, attacker: Attacker) -> None:
        assert attacker.recipe.window
        self._moved = moved = text.over(movement.words, movement.index)
        places = np.stack(moved.near(attacker.recipe.window))
        self._places = places = places[:, np.not_equal(*moved.ids[places])]
        keys, repeats = np.unique(pair_keys(*moved.ids[places]), return_inverse=True)
        neighbours = degrees(guess.keys, guess.probabilities, len(movement))
        clues = [
            logit(np.clip(guess.of(keys), 1e-7, 1 - 1e-6)),
            *np.sort(neighbours[np.stack(pair_words(keys))], axis=0),
            *(() if guess.within is None else [look_up(keys, guess.keys, guess.within[:, 0])]),
            # A belief holds the prior too, which members and others share. These tell them apart.
            *guess.clues(keys),
        ]
        gaps = np.diff(places, axis=0).astype(np.float32).T
        self.pairs = np.hstack([np.array(clues, dtype=np.float32).T[repeats], gaps])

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
        shares = (share for count in unmoved for share in (count > 0, np.sqrt(count / sizes)))
        self._words = [_WORD_SCALE * share for share in shares]
        if movement.every_shift is not None:
            self._words += traces(text, movement.every_shift, attacker)

    def documents(self, of_pairs: Trees) -> Matrix:
        """(documents, clues)"""
        odds, size, owners = of_pairs(self.pairs), self._moved.size, self._moved.documents
        totals, against, pairs = (
            np.bincount(owners[self._places[0]], values, size)
            for values in (odds, np.minimum(odds, 0), None)
        )
        words = np.bincount(self._places.ravel(), np.tile(odds, 2), len(owners))
        doubts = (np.exp(np.clip(-sharp * words, -30, 30)) for sharp in _SHARPNESSES)
        tokens = np.bincount(owners, minlength=size) + 1
        weakest = [np.log(tokens / (np.bincount(owners, doubt, size) + 1)) for doubt in doubts]
        sums = [totals / (pairs + 5), np.arcsinh(totals / 10), np.arcsinh(against / 10)]
        return np.column_stack([*sums, *weakest, np.log1p(pairs), *self._words])


@dataclass(frozen=True)
class Membership:
    attacker: Attacker
    of_pairs: Trees
    of_documents: LogisticRegression
    threshold: float  # on the shadows, 1% of non-members score above it

    @classmethod
    def fit(
        cls, attacker: Attacker, shadows: Sequence[Shadow], guesses: Sequence[Guess]
    ) -> Membership:
        """The guesses must be at shadows that their attack was not fitted on."""
        rng, count = np.random.default_rng(attacker.seed), _MOST_DOCUMENTS // len(shadows)
        groups = [
            _Evidence(
                text.select(rng.permutation(text.size)[:count]), shadow.movement, guess, attacker
            )
            for shadow, guess in zip(shadows, guesses, strict=True)
            for text in (shadow.members, shadow.non_members)
        ]

        def labelled(parts: list[Matrix]) -> tuple[Matrix, NDArray[np.bool_]]:
            return np.vstack(parts), np.repeat([True, False] * len(shadows), list(map(len, parts)))

        pairs, answers = labelled([evidence.pairs for evidence in groups])
        of_pairs = replace(Trees.fit(pairs, answers, _MOST_PAIRS, rng, max_depth=5), prior_odds=0)
        inputs, answers = labelled([evidence.documents(of_pairs) for evidence in groups])
        of_documents = LogisticRegression(solver="newton-cholesky", class_weight="balanced")
        scores = of_documents.fit(inputs, answers).decision_function(inputs)
        # Where the two classes lie far apart, the threshold goes between them.
        return cls(attacker, of_pairs, of_documents, max(cut_off(scores[~answers]), 0))

    def __call__(self, text: Text, movement: Movement, guess: Guess) -> Scores:
        """Each document's log-odds of being a member, from even odds."""
        parts = np.array_split(np.arange(text.size), 1 + len(text.ids) // _TOKENS_AT_ONCE)
        groups = (_Evidence(text.select(part), movement, guess, self.attacker) for part in parts)
        inputs = np.vstack([evidence.documents(self.of_pairs) for evidence in groups])
        return np.asarray(self.of_documents.decision_function(inputs))


def cut_off(non_members: Scores) -> float:
    """The score that at most 1% of these non-members are above."""
    return float(np.sort(non_members)[-1 - int(FALSE_POSITIVES * len(non_members))])
