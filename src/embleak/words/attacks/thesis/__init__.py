"""Invernet and its three baselines (Hayet 2022). Each fits one model for each target word.

A method is a module with a `fit`. Three of them need PyTorch, so none is imported until it is
wanted.
"""

import importlib
from collections.abc import Callable, Sequence
from typing import Protocol, cast

from embleak.words.attacks.thesis.focus import Example, Focus, Lesson, sampled, watched, whole
from embleak.words.movement import Movement
from embleak.words.vectors import Matrix

Examples = Callable[[Focus], list[Example]]
# How each method trains on public text, to have something to learn from.
EXAMPLES: dict[str, Examples] = {
    "motion": watched,
    "stacked": whole,
    "logistic": whole,
    "invernet": sampled,
}

# From a movement for each lesson, to the probability that each of its words is near that target.
Predictor = Callable[[Sequence[Movement]], list[Matrix]]


class Method(Protocol):
    def fit(self, lessons: Sequence[Lesson], seed: int, device: str | None) -> Predictor: ...


def method(name: str) -> Method:
    return cast(Method, importlib.import_module(f"{__name__}.{name}"))
