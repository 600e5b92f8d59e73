"""The one shape of a word attack. Nothing in it has a place for the private text."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from embleak.words.counting import Pairs, Text, among, look_up, pair_words
from embleak.words.movement import Movement
from embleak.words.recipe import Recipe
from embleak.words.vectors import Indices, Matrix, WordVectors


@dataclass(frozen=True, eq=False)
class Shadow:
    """Public text, put through the owner's recipe: a release whose answer the attacker knows."""

    movement: Movement
    members: Text
    non_members: Text
    window: int
    hidden: Sequence[str] = ()  # words that moved, but that a defence keeps from showing

    @cached_property
    def all_pairs(self) -> Pairs:
        """The hidden words are numbered after the movement's."""
        return self.members.over([*self.movement.words, *self.hidden]).pairs(self.window)

    @cached_property
    def pairs(self) -> Pairs:
        """Those among the movement's words."""
        every = self.all_pairs
        shown = pair_words(every.keys)[1] < len(self.movement)
        return Pairs(
            every.keys[shown], every.counts[shown], every.gaps[shown], every.weights[shown]
        )


@dataclass(frozen=True, eq=False)
class Laboratory:
    """For an attack that makes shadows of its own, and fits a model for each target word."""

    pool: Text  # public documents
    train: Callable[[Text, int], Movement]  # the owner's recipe, with a seed
    targets: Sequence[str]  # words of the release


@dataclass(frozen=True, eq=False)
class Attacker:
    """What the attacker has, beside the release."""

    pretrained: WordVectors | None  # with output vectors only if the recipe starts from them
    recipe: Recipe
    reference: Text  # public text that is in no shadow
    shadows: Sequence[Shadow]
    seed: int
    laboratory: Laboratory | None = None


@dataclass(frozen=True, eq=False)
class Guess:
    """How likely each pair of a movement's words is to co-occur."""

    keys: Indices  # the likelier pairs, ascending
    probabilities: Matrix
    others: Callable[[Indices], Matrix]  # the probabilities of any pairs that are not among them
    within: Matrix | None = None  # (keys, window): of standing at most 1, 2, ... words apart
    # For any pairs, whatever else the attack reads from the vectors: an array for each clue.
    clues: Callable[[Indices], list[Matrix]] = lambda _: []
    threshold: float | None = None  # the least to claim, if the attack has chosen that itself

    def of(self, keys: Indices) -> Matrix:
        found, rest = look_up(keys, self.keys, self.probabilities), ~among(keys, self.keys)
        found[rest] = self.others(keys[rest])
        return found

    def among_more(self, words: int) -> Guess:
        """For a longer list, which begins with its own `words`. It claims nothing of the rest."""

        def others(keys: Indices) -> Matrix:
            found, own = np.zeros(len(keys), dtype=np.float32), pair_words(keys)[1] < words
            found[own] = self.others(keys[own])
            return found

        return replace(self, others=others)


# A fitted attack. It is given several movements at once, so that it can work on them side by side.
Attack = Callable[[Sequence[Movement]], list[Guess]]


def best_threshold(
    scores: NDArray[np.floating], right: NDArray[np.bool_ | np.floating], true_pairs: float
) -> tuple[float, float]:
    """The least score to claim for the best F1, and that F1."""
    if not len(scores):
        return np.inf, 0.0
    order = np.argsort(-scores)
    f1 = 2 * right[order].cumsum() / (np.arange(1, len(order) + 1) + true_pairs)
    f1[:-1][np.diff(scores[order]) == 0] = 0  # A threshold cannot part equal scores.
    return float(scores[order[f1.argmax()]]), float(f1.max())


def tuned(guesses: Sequence[Guess], shadows: Sequence[Shadow]) -> tuple[float, float]:
    """The threshold for the guesses at some shadows, and their F1 at it."""
    scores = np.concatenate([guess.probabilities for guess in guesses])
    right = np.concatenate(
        [among(g.keys, s.pairs.keys) for g, s in zip(guesses, shadows, strict=True)]
    )
    true_pairs = sum(len(shadow.all_pairs.keys) for shadow in shadows)
    if (own := guesses[0].threshold) is None:
        return best_threshold(scores, right, true_pairs)
    claimed = right[scores >= own]
    return own, float(2 * claimed.sum() / (len(claimed) + true_pairs))
