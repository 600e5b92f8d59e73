"""Score guessed pairs against the text, beside the word list alone and the control."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from embleak import stats
from embleak.words.attacks.base import Guess, Shadow, best_threshold
from embleak.words.counting import Pairs, Text, among, merged, pair_keys, pair_words, some_pairs
from embleak.words.vectors import Indices, rows_of

# Up to this many pairs are all ranked. With more, this many stand for those that no one proposed.
_RANKED = 1_500_000
# Groups of pairs, by how often the rarer word occurs in the text: the least count of each.
FREQUENCIES = {"1": 1, "2 to 4": 2, "5 to 19": 5, "20 or more": 20}


@dataclass(frozen=True)
class Claims:
    """A guess, and the least probability that it claims."""

    guess: Guess
    threshold: float
    strays: Indices | None = None  # for each claim on a word that did not move, a number for it

    @property
    def keys(self) -> Indices:
        return self.guess.keys[self.guess.probabilities >= self.threshold]


@dataclass(frozen=True)
class Ranking:
    f1: float
    average_precision: float
    auc: float | None  # None if every pair co-occurs


@dataclass(frozen=True)
class PairGroup:
    pairs: int  # that co-occur
    attack: Ranking
    word_list: Ranking
    control: Ranking


@dataclass(frozen=True)
class PairScores:
    overall: PairGroup | None  # None, like any group, if no pair of it co-occurs
    by_frequency: dict[str, PairGroup | None]
    targets: list[PairGroup | None]


def control_claims(index: Mapping[str, int], reference: Text, shadows: Sequence[Shadow]) -> Claims:
    """The commonest pairs of public text, as many as do best on the shadows. It knows no word
    of the release, whose numbers `index` gives."""
    public = reference.pairs(shadows[0].window)

    def renumbered(numbers: Mapping[str, int]) -> tuple[Indices, NDArray[np.bool_]]:
        first, second = rows_of(reference.words, numbers)[np.stack(pair_words(public.keys))]
        return pair_keys(first, second), (first >= 0) & (second >= 0)

    right = []
    for shadow in shadows:
        keys, inside = renumbered(
            {word: n for n, word in enumerate([*shadow.movement.words, *shadow.hidden])}
        )
        inside[inside] = among(keys[inside], shadow.all_pairs.keys)
        right.append(inside)
    counts = public.counts.astype(np.float32)
    true_pairs = sum(len(shadow.all_pairs.keys) for shadow in shadows) / len(shadows)
    threshold, _ = best_threshold(counts, np.mean(right, axis=0), true_pairs)
    keys, inside = renumbered(index)
    order = np.argsort(keys[inside])
    guess = Guess(keys[inside][order], counts[inside][order], lambda k: np.zeros(len(k), "f4"))
    return Claims(guess, threshold, pair_words(public.keys[~inside & (counts >= threshold)])[1])


def f1_measure(
    attack: Claims, control: Claims, text: Text, truth: Pairs, seed: int
) -> stats.Measure | None:
    """F1 is a rate: twice the pairs found, over those claimed and true. Each counts to its rarer
    word, and words are resampled."""
    size = len(text.words)
    strays = np.zeros(0, np.int64) if control.strays is None else control.strays
    units = size + np.unique(strays, return_inverse=True)[1]

    def by_word(keys: Indices) -> Indices:
        return np.bincount(_rarer(keys, text.counts), minlength=units.max(initial=size - 1) + 1)

    columns = []
    for keys in (attack.keys, control.keys):
        columns += [2 * by_word(keys[among(keys, truth.keys)]), by_word(keys) + by_word(truth.keys)]
    np.add.at(columns[3], units, 1)
    counts = np.stack(columns, axis=1)
    return stats.measure(counts, np.arange(len(counts)), seed) if len(truth.keys) else None


def score_pairs(
    claims: Mapping[str, Claims], text: Text, truth: Pairs, targets: Indices, seed: int
) -> PairScores:
    """`claims` has the attack, word_list and control. A target of -1 did not move."""
    size = len(text.words)
    rows = [pair_keys(np.delete(np.arange(size), word), word) for word in targets[targets >= 0]]
    certain = merged(truth.keys, *rows, *(found.guess.keys for found in claims.values()))
    keys = merged(certain, some_pairs(size, _RANKED, np.random.default_rng(seed)))
    drawn = (size * (size - 1) // 2 - len(certain)) / max(len(keys) - len(certain), 1)
    weights, true = np.where(among(keys, certain), 1, drawn), among(keys, truth.keys)

    first, second = pair_words(keys)
    level = np.searchsorted(
        list(FREQUENCIES.values()), text.counts[_rarer(keys, text.counts)], "right"
    )
    masks = [np.ones(len(keys), dtype=bool), *(level == n + 1 for n in range(len(FREQUENCIES)))]
    masks += [(first == word) | (second == word) for word in targets]
    rankings: list[dict[str, Ranking]] = [{} for _ in masks]
    for name, found in claims.items():
        scores = found.guess.of(keys)
        order = np.argsort(-scores)
        for number, mask in enumerate(masks):
            if (true & mask).any():
                at = order[mask[order]]
                claimed = int((scores[at] >= found.threshold).sum())
                strays = 0 if number or found.strays is None else len(found.strays)
                f1 = 2 * true[at[:claimed]].sum() / (claimed + strays + true[at].sum())
                rankings[number][name] = Ranking(
                    float(f1), *ranking(scores[at], true[at], weights[at])
                )
    overall, *groups = (
        PairGroup(int((true & mask).sum()), **found) if found else None
        for mask, found in zip(masks, rankings, strict=True)
    )
    count = len(FREQUENCIES)
    return PairScores(overall, dict(zip(FREQUENCIES, groups[:count], strict=True)), groups[count:])


def ranking(
    scores: NDArray[np.floating], true: NDArray[np.bool_], weights: NDArray[np.floating]
) -> tuple[float, float | None]:
    """Average precision and AUC, for scores in descending order."""
    ends = np.append(np.flatnonzero(np.diff(scores)), len(scores) - 1)
    found, false = (np.append(0, (weights * kind).cumsum()[ends]) for kind in (true, ~true))
    precision = float(np.diff(found) @ (found[1:] / (found + false)[1:]) / found[-1])
    auc = float(np.trapezoid(found, false) / (found[-1] * false[-1])) if false[-1] else None
    return min(precision, 1.0), auc


def _rarer(keys: Indices, counts: Indices) -> Indices:
    first, second = pair_words(keys)
    return np.where(counts[first] <= counts[second], first, second)
