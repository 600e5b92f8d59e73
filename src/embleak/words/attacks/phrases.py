"""Phrases: grow the believed pairs into runs of words, and join the runs that overlap.

A run of n words is a candidate if its first n - 1 and its last n - 1 were kept. A model for each
length, fitted on shadows, judges it by those two, by the pair of its outer words, and by public
text, which alone can tell which way it runs: windows are symmetric.
"""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import expit

from embleak.words.attacks import graph
from embleak.words.attacks.base import Attacker, Guess, Shadow
from embleak.words.attacks.trees import Trees
from embleak.words.counting import Text, among, look_up, merged, pair_keys, pair_words, run_keys
from embleak.words.movement import Movement
from embleak.words.vectors import Indices, Matrix

_SHORTEST, _LONGEST_RUN = 3, 7
# Runs of each length that are kept, and that one run may be continued by. They bound the time.
_KEPT_PER_WORD, _MOST_KEPT, _MOST_CONTINUATIONS = 12, 60_000, 200
_LEAST_KEPT = 0.004
_EXAMPLES = 50_000
# A run starts a phrase, or lengthens one, above this. Lower gives more phrases, and more wrong.
_START, _GO_ON = 0.4, 0.3

Words = tuple[int, ...]


@dataclass(frozen=True)
class Chain:
    words: Words
    score: float  # the mean probability of its runs


class _Runs:
    """The candidate runs of one length in one movement. They begin as single words."""

    def __init__(self, movement: Movement, guess: Guess, reference: Text) -> None:
        self._keys, self._public = guess.keys, reference.over(movement.words, movement.index)
        self._within = guess.probabilities[:, None] if guess.within is None else guess.within
        self._degrees = graph.degrees(guess.keys, guess.probabilities, len(movement))
        self.words = np.arange(len(movement))[:, None]
        self.probabilities: Matrix = np.ones(len(movement), dtype=np.float32)
        # How much more often public text has each two neighbours this way round, in logs.
        self._leaning: Matrix = np.zeros_like(self.probabilities)
        # The runs one word shorter, and which of them each run begins and ends with.
        self._shorter, self._shorter_leaning = self.probabilities, self._leaning
        self._heads = self._tails = np.zeros(len(movement), dtype=np.int64)

    def lengthen(self) -> Matrix:
        """Make the candidates that are one word longer. Returns their clues."""
        length = self.words.shape[1] + 1
        heads, tails = self._beside() if length == 2 else self._overlapping()
        words = np.column_stack([self.words[heads], self.words[tails, -1]])
        outer = look_up(pair_keys(words[:, 0], words[:, -1]), self._keys, self._within)
        kept = (outer[:, -1] > _LEAST_KEPT) | (words[:, 0] == words[:, -1])
        kept |= length > self._within.shape[1] + 1
        heads, tails, words, outer = heads[kept], tails[kept], words[kept], outer[kept]

        known, counts = np.unique(self._public.ngrams(length)[1], return_counts=True)
        forward, back = (look_up(run_keys(w), known, counts) for w in (words, words[:, ::-1]))
        if length == 2:
            leaning = np.log((forward + 0.3) / (back + 0.3))
        else:
            leaning = self._leaning[heads] + self._leaning[tails]
            leaning -= self._shorter_leaning[self._tails[heads]]
        middle = self._shorter[self._tails[heads]]
        head, tail = self.probabilities[heads], self.probabilities[tails]
        degrees, public = self._degrees[words], self._public.counts[words[:, [0, -1]]]
        self._shorter, self._shorter_leaning = self.probabilities, self._leaning
        self.words, self._heads, self._tails, self._leaning = words, heads, tails, leaning
        gap = min(length, outer.shape[1] + 1) - 2
        exactly = np.diff(outer, axis=1, prepend=0)[:, gap]
        ordered = np.sort(words, axis=1)
        return np.column_stack(
            [
                *(head * tail / middle, np.minimum(head, tail), np.maximum(head, tail), middle),
                *(exactly, outer[:, gap], outer[:, 0], outer[:, -1]),
                *(forward, back, leaning, public, forward / np.sqrt(public.prod(axis=1) + 1)),
                *(degrees[:, [0, -1]], degrees.min(axis=1), np.log(degrees + 1).mean(axis=1)),
                degrees[:, 1:-1].min(axis=1, initial=1e6),
                (np.diff(ordered, axis=1) == 0).sum(axis=1),
            ]
        ).astype(np.float32)

    def keep(self, probabilities: Matrix) -> None:
        """The likeliest, surest first."""
        count = min(_KEPT_PER_WORD * len(self._degrees), _MOST_KEPT)
        kept = np.argsort(-probabilities, kind="stable")[:count]
        kept = kept[probabilities[kept] > _LEAST_KEPT]
        self.words, self.probabilities = self.words[kept], probabilities[kept]
        self._heads, self._tails = self._heads[kept], self._tails[kept]
        self._leaning = self._leaning[kept]

    def _beside(self) -> tuple[Indices, Indices]:
        first, second = pair_words(self._keys[self._within[:, 0] > _LEAST_KEPT])
        return np.append(first, second), np.append(second, first)

    def _overlapping(self) -> tuple[Indices, Indices]:
        """Each two runs of which the second begins with all of the first but its first word."""
        order = np.argsort(self._heads, kind="stable")
        starts, stops = (self._heads[order].searchsorted(self._tails, s) for s in ("left", "right"))
        sizes = np.minimum(stops - starts, _MOST_CONTINUATIONS)
        heads = np.repeat(np.arange(len(sizes)), sizes)
        return heads, order[np.arange(len(heads)) + (starts - sizes.cumsum() + sizes)[heads]]


@dataclass(frozen=True)
class Phrases:
    reference: Text
    models: Sequence[Trees]  # for runs of 2, 3, ... words

    @classmethod
    def fit(
        cls, attacker: Attacker, shadows: Sequence[Shadow], guesses: Sequence[Guess]
    ) -> Phrases:
        """The guesses must be at shadows that their attack was not fitted on."""
        pairs = list(zip(shadows, guesses, strict=True))
        runs = [_Runs(shadow.movement, guess, attacker.reference) for shadow, guess in pairs]
        texts = [s.members.over(s.movement.words, s.movement.index) for s in shadows]
        rng, models = np.random.default_rng(attacker.seed), []
        for length in range(2, _LONGEST_RUN + 1):
            clues = [found.lengthen() for found in runs]
            true = np.concatenate(
                [
                    among(run_keys(found.words), merged(text.ngrams(length)[1]))
                    for found, text in zip(runs, texts, strict=True)
                ]
            )
            if min(true.sum(), (~true).sum()) < 2:
                break
            model = Trees.fit(np.vstack(clues), true, _EXAMPLES, rng, max_leaf_nodes=16)
            models.append(model)
            for found, own in zip(runs, clues, strict=True):
                found.keep(expit(model(own)))
        return cls(attacker.reference, models)

    def __call__(self, movement: Movement, guess: Guess) -> list[Chain]:
        """Surest first."""
        runs, levels = _Runs(movement, guess, self.reference), []
        for model in self.models:
            runs.keep(expit(model(runs.lengthen())))
            sure = runs.probabilities > _GO_ON
            words = map(tuple, runs.words[sure].tolist())
            levels.append(dict(zip(words, runs.probabilities[sure].tolist(), strict=True)))
        used: set[Words] = set()
        found = [chain for level in levels[_SHORTEST - 2 :][::-1] for chain in _join(level, used)]
        return sorted(found, key=lambda chain: -chain.score)


def _join(runs: dict[Words, float], used: set[Words]) -> list[Chain]:
    """`runs` have one length, and come surest first. No three words in a row are `used` twice."""
    after, before = defaultdict(list), defaultdict(list)
    for run in runs:
        after[run[:-1]].append(run)
        before[run[1:]].append(run)

    def claim(words: Words) -> bool:
        threes = {words[at : at + _SHORTEST] for at in range(len(words) - _SHORTEST + 1)}
        if fresh := used.isdisjoint(threes):
            used.update(threes, (three[::-1] for three in threes))
        return fresh

    found = []
    for start, probability in runs.items():
        if probability > _START and claim(start):
            words, scores, overlap = start, [probability], len(start) - 1
            while run := next((r for r in after[words[-overlap:]] if claim(r[-_SHORTEST:])), ()):
                words, scores = words + run[-1:], [*scores, runs[run]]
            while run := next((r for r in before[words[:overlap]] if claim(r[:_SHORTEST])), ()):
                words, scores = run[:1] + words, [*scores, runs[run]]
            found.append(Chain(words, sum(scores) / len(scores)))
    return found
