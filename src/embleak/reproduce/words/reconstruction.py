"""A fragment that starts at the target word, from windows that expand (section 5.6.2)."""

from collections.abc import Sequence

import numpy as np

from embleak.reproduce.words.contestants import Answer
from embleak.reproduce.words.worlds import WINDOW, Case, near

LENGTH = 4  # words after the target

Marked = list[tuple[str, bool]]  # each word, and whether it is wrong


def expand(case: Case, number: int, answers: Sequence[Answer]) -> list[str]:
    """`answers` are for windows 1, 2, ... A position's word is among those that its window adds.

    Of several, it is the one most often near the target in the pretraining text. Of none, it is "".
    """
    words, target = case.scored.words, case.focus.target
    together, _ = near(case.focus.pretraining, target, words, WINDOW)
    fragment, before = [], np.array(words) == target
    for answer in answers:
        context = answer.beliefs[number] >= answer.threshold
        added = np.flatnonzero(context & ~before)
        fragment.append(words[added[together[added].argmax()]] if len(added) else "")
        before |= context
    return fragment


def from_phrases(phrases: Sequence[Sequence[str]], target: str) -> list[str]:
    """The longest fragment that some phrases hold, and of those the first."""
    return max((run for phrase in phrases for run in _beside(phrase, target)), key=len, default=[])


def marked(fragment: Sequence[str], target: str, items: Sequence[Sequence[str]]) -> Marked:
    """Against the stretch of private text that it is most like, on either side of the target."""
    fragment = _filled(fragment, "")
    comparisons = (
        [(word, word != true) for word, true in zip(fragment, _filled(run, " "), strict=True)]
        for item in items
        for run in _beside(item, target)
    )
    return min(comparisons, key=lambda words: sum(wrong for _, wrong in words))


def _beside(words: Sequence[str], target: str) -> list[list[str]]:
    return [
        list(way[at + 1 : at + 1 + LENGTH])
        for way in (words, words[::-1])
        for at, word in enumerate(way)
        if word == target
    ]


def _filled(words: Sequence[str], filler: str) -> list[str]:
    return [*words, *[filler] * (LENGTH - len(words))]
