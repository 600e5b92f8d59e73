"""A target's context, scored by the protocol of the authors' code and by our rules."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from sklearn.metrics import roc_curve

from embleak import stats
from embleak.reproduce.words.contestants import Answer
from embleak.reproduce.words.news import News
from embleak.reproduce.words.worlds import WINDOW, World, near
from embleak.words.vectors import Matrix, rows_of

Flags = NDArray[np.bool_]

# The authors' code: its window, how far from the target a candidate may be, and its thresholds.
CODE_WINDOW, _CODE_REACH = 1, 3
_CODE_THRESHOLDS = (0.5, 0.4, 0.3, 0.25, 0.2, 0.15, 0.1, 0.01, 0.001)
FALSE_POSITIVE_RATES = [step / 10 for step in range(11)]
_HEAT_COLUMNS = 25


class Truth(NamedTuple):
    """Each array has an entry for each scored word of one case."""

    gaps: Matrix  # the least distance from the target in the private text, or 0
    others: Flags  # all but the target
    candidates: Flags  # those of the authors' code
    frequencies: Matrix


def truths(news: News, world: World) -> list[Truth]:
    found = []
    for case, items in zip(world.stage.cases, world.private, strict=True):
        target, words = case.focus.target, case.scored.words
        _, gaps = near(news.text.select(items), target, words, WINDOW)
        candidates = near(case.public, target, words, _CODE_REACH)[0] > 0
        candidates |= (gaps > 0) & (gaps <= _CODE_REACH)
        frequencies = news.text.counts[rows_of(words, news.text.index)].astype(np.float32)
        found.append(Truth(gaps, np.array(words) != target, candidates, frequencies))
    return found


def f1(claimed: Flags, right: Flags) -> float:
    return 2 * int((claimed & right).sum()) / max(int(claimed.sum() + right.sum()), 1)


def curve(beliefs: Matrix, right: Flags) -> tuple[float, NDArray[np.float64]]:
    """AUC, and the true positive rate at each of the thesis's false positive rates."""
    if right.all() or not right.any():
        return 0.5, np.array(FALSE_POSITIVE_RATES)
    false, true, _ = roc_curve(right, beliefs)
    return float(np.trapezoid(true, false)), np.interp(FALSE_POSITIVE_RATES, false, true)


def by_the_code(
    answers: Sequence[Answer], splits: Sequence[Sequence[Truth]], seed: int
) -> tuple[dict[str, list[float]], list[float]]:
    """For each target, the split and threshold with the best macro F1 on the answers themselves.

    Returns the means over the targets, and their vertically averaged ROC curve.
    """

    def score(beliefs: Matrix, truth: Truth) -> list[float]:
        beliefs, right = beliefs[truth.candidates], truth.gaps[truth.candidates] == CODE_WINDOW
        claims = (beliefs > least for least in _CODE_THRESHOLDS)
        auc, rates = curve(beliefs, right)
        return [max((f1(claim, right) + f1(~claim, ~right)) / 2 for claim in claims), auc, *rates]

    scores = [
        map(score, a.beliefs, split, strict=True) for a, split in zip(answers, splits, strict=True)
    ]
    best = np.array([max(own, key=lambda found: found[0]) for own in zip(*scores, strict=True)])
    means = {"macro_f1": stats.mean(best[:, 0], seed), "auc": stats.mean(best[:, 1], seed)}
    return {name: e.numbers for name, e in means.items()}, best[:, 2:].mean(axis=0).tolist()


def by_our_rules(answer: Answer, split: Sequence[Truth], seed: int) -> dict[str, list[float]]:
    """One split, every word, and F1 of the co-occurring class at a threshold from public text."""
    f1s, aucs = [], []
    for beliefs, truth in zip(answer.beliefs, split, strict=True):
        right = truth.gaps[truth.others] > 0
        f1s.append(f1(beliefs[truth.others] >= answer.threshold, right))
        aucs.append(curve(beliefs[truth.others], right)[0])
    return {"f1": stats.mean(f1s, seed).numbers, "auc": stats.mean(aucs, seed).numbers}


def heat(answer: Answer, split: Sequence[Truth]) -> list[list[float | None]]:
    """Equation 5.9. Targets run down and bands of words across, each from rare to common."""
    rows = []
    for beliefs, truth in zip(answer.beliefs, split, strict=True):
        order = np.argsort(truth.frequencies[truth.others], kind="stable")
        rightness = (1 - np.abs(beliefs - (truth.gaps > 0)))[truth.others][order]
        bands = np.array_split(rightness, _HEAT_COLUMNS)
        row = [round(float(band.mean()), 3) if len(band) else None for band in bands]
        rows.append((truth.frequencies[~truth.others].sum(), row))
    return [row for _, row in sorted(rows, key=lambda pair: pair[0])]
