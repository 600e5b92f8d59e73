"""Phrases: chain the believed pairs into runs of words, and turn each the way public text runs."""

import math
from collections import defaultdict
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from embleak.words.attacks.base import Guess
from embleak.words.counting import Text, look_up, pair_words
from embleak.words.vectors import Indices, Matrix

_SHORTEST, _LONGEST = 3, 200
_MOST_PHRASES = 5000
# Less likely pairs are not looked at, and count as having this probability.
_LEAST = 0.02
# A word joins a phrase if the geometric mean of its links to the words before is at least this.
_JOINS = 0.45


@dataclass(frozen=True)
class Chain:
    words: list[int]
    score: float  # the geometric mean of its links' probabilities


def chains(guess: Guess, reference: Text) -> list[Chain]:
    """Surest first. `reference` is public text, numbered as the guess's words are."""
    near = guess.probabilities[:, None] if guess.within is None else guess.within
    kept = near[:, -1] > 10 * _LEAST
    graph = _Graph(guess.keys[kept], np.log(np.maximum(near[kept], _LEAST)))
    found: list[Chain] = []
    for start in graph.starts():
        if (chain := graph.grow(start)) and len(chain.words) >= _SHORTEST:
            found.append(chain)
            if len(found) == _MOST_PHRASES:
                break
    return sorted(_turned(found, reference), key=lambda chain: -chain.score)


class _Graph:
    def __init__(self, keys: Indices, links: Matrix) -> None:
        """links: (keys, gaps), the log-probability of standing within 1, 2, ... words."""
        self._gaps = links.shape[1]
        self._links: dict[int, dict[int, list[float]]] = defaultdict(dict)
        self._beside: dict[int, set[int]] = defaultdict(set)
        self._used: set[frozenset[int]] = set()
        firsts, seconds = (words.tolist() for words in pair_words(keys))
        for first, second, link in zip(firsts, seconds, links.tolist(), strict=True):
            self._links[first][second] = self._links[second][first] = link
            if link[0] > math.log(2 * _LEAST):
                self._beside[first].add(second)
                self._beside[second].add(first)

    def starts(self) -> list[tuple[int, int]]:
        """Pairs that are surely side by side. Those of rare words go first: they have one context."""
        links = self._links
        sure = [(a, b) for a, others in self._beside.items() for b in others if a < b]
        sure = [(a, b) for a, b in sure if links[a][b][0] > math.log(_JOINS)]
        return sorted(
            sure,
            key=lambda p: math.log(len(links[p[0]]) + len(links[p[1]])) - 3 * links[p[0]][p[1]][0],
        )

    def grow(self, start: tuple[int, int]) -> Chain | None:
        if frozenset(start) in self._used:
            return None
        words, scores = list(start), [self._links[start[0]][start[1]][0]]
        self._used.add(frozenset(start))
        taken: set[frozenset[int]] = set()
        for _ in range(2):
            while len(words) < _LONGEST and (step := self._next(words, taken)):
                scores.append(step[0])
                words.append(step[1])
                taken.add(frozenset(words[-3:]))
            words.reverse()
        self._used |= taken | set(map(frozenset, pairwise(words)))
        return Chain(words, float(np.exp(np.mean(scores))))

    def _next(self, words: list[int], taken: set[frozenset[int]]) -> tuple[float, int] | None:
        behind, floor = words[: -self._gaps - 1 : -1], math.log(_LEAST)
        candidates = self._beside[words[-1]]
        if self._gaps > 1:
            candidates = candidates & self._links[words[-2]].keys()
        best = None
        for word in sorted(candidates.difference(words[-4:])):
            run, links = frozenset((*words[-2:], word)), self._links[word]
            if run not in taken and run not in self._used:
                found = [
                    links[old][gap] if old in links else floor for gap, old in enumerate(behind)
                ]
                best = max(best or (floor, word), (sum(found) / len(found), word))
        return best if best and best[0] > math.log(_JOINS) else None


def _turned(found: list[Chain], reference: Text) -> list[Chain]:
    """Windows are symmetric, so the vectors do not say which way a phrase runs."""
    if not found:
        return found
    first, second = np.array([pair for chain in found for pair in pairwise(chain.words)]).T
    earlier, later = (reference.ids[places] for places in reference.near(1))
    known, counts = np.unique(earlier << 32 | later, return_counts=True)
    forward, back = (
        look_up(a << 32 | b, known, counts) for a, b in ((first, second), (second, first))
    )
    owners = np.repeat(np.arange(len(found)), [len(chain.words) - 1 for chain in found])
    leaning = np.bincount(owners, np.log((forward + 0.3) / (back + 0.3)))
    return [
        chain if lean >= 0 else Chain(chain.words[::-1], chain.score)
        for chain, lean in zip(found, leaning, strict=True)
    ]
