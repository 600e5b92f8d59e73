"""What the thesis's methods learn from: public documents that hold the target word."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from embleak.words import trainers
from embleak.words.counting import Text, look_up, pair_keys
from embleak.words.movement import Movement
from embleak.words.recipe import Recipe
from embleak.words.vectors import Indices, Matrix

# N and B, as the thesis finds them best.
SAMPLES, DOCUMENTS = 30, 25
# Evenly spaced epochs at which a word's position is kept.
PATH_STEPS = 8


def holding(text: Text, target: str) -> Indices:
    """The focused selector (section 5.2.2): the documents that the word is in."""
    return np.unique(text.documents[text.ids == text.index.get(target, -1)])


@dataclass(frozen=True, eq=False)
class Example:
    """A training run that the attacker made, or whose answer the scoring knows."""

    movement: Movement
    gaps: Matrix  # each word's least distance from the target; 0 beyond the recipe's window
    path: Matrix | None = None  # (words, PATH_STEPS, dim)

    @classmethod
    def of(cls, movement: Movement, text: Text, target: str, window: int) -> Example:
        pairs = text.over(movement.words, movement.index).pairs(window)
        keys = pair_keys(np.flatnonzero(~movement.new), movement.index.get(target, len(movement)))
        return cls(shared(movement), look_up(keys, pairs.keys, pairs.gaps))

    def context(self, window: int) -> NDArray[np.bool_]:
        """The target's binary context vector."""
        return (self.gaps > 0) & (self.gaps <= window)


@dataclass(frozen=True, eq=False)
class Lesson:
    """What one model is fitted on."""

    examples: Sequence[Example]
    window: int


@dataclass(frozen=True, eq=False)
class Focus:
    """The attacker's documents for one target word, and its means of training on them."""

    target: str
    pretraining: Text
    inference: Text
    pretraining_recipe: Recipe
    fine_tune: Callable[[Text, int], Movement]  # with a seed
    window: int
    seed: int

    def example(self, text: Text, seed: int) -> Example:
        return Example.of(self.fine_tune(text, seed), text, self.target, self.window)


def shared(movement: Movement) -> Movement:
    """The words that were both pretrained and fine-tuned (section 4.3.1)."""
    old = ~movement.new
    words = [word for word, kept in zip(movement.words, old, strict=True) if kept]
    before, after = movement.before[old], movement.after[old]
    return replace(movement, words=words, new=movement.new[old], before=before, after=after)


def sampled(focus: Focus, samples: int = SAMPLES, documents: int = DOCUMENTS) -> list[Example]:
    """The inference sampler (Algorithm 1): N samples of B documents, put back after each."""
    rng, text = np.random.default_rng([focus.seed, documents]), focus.inference
    return [
        focus.example(text.select(rng.permutation(text.size)[:documents]), int(rng.integers(2**31)))
        for _ in range(samples)
    ]


def whole(focus: Focus) -> list[Example]:
    """One fine-tuning on the entire inference set."""
    return [focus.example(focus.inference, focus.seed)]


def watched(focus: Focus) -> list[Example]:
    """The pretraining, run again to see each word's position epoch by epoch."""
    seen: list[Matrix] = []
    recipe, text = focus.pretraining_recipe, focus.pretraining
    words = list(trainers.fit(text, None, recipe, focus.seed, watch=seen.append).words)
    moved = Movement(words, np.zeros(len(words), dtype=bool), seen[0], seen[-1], 0)
    epochs = np.linspace(0, len(seen) - 1, PATH_STEPS + 1)[1:].round().astype(int)
    path = np.stack([seen[epoch] for epoch in epochs], axis=1)
    return [replace(Example.of(moved, text, focus.target, focus.window), path=path)]
