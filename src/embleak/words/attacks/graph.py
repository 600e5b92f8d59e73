"""The present guess as a graph of words, and the clues that it gives to each pair.

True pairs come in chains of overlapping windows, so they share neighbours. And a word's movement
is nearly a sum of its neighbours' vectors, so what the other neighbours leave unexplained tells of
the rest.
"""

from collections.abc import Callable, Iterator
from functools import partial
from typing import cast

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from scipy.special import expit

from embleak.words.attacks.clues import Clues, log
from embleak.words.attacks.kernels import Neighbours, dots, explain, paths
from embleak.words.attacks.screen import largest
from embleak.words.counting import Pairs, look_up, merged, pair_keys, pair_words
from embleak.words.vectors import Indices, Matrix, lengths, unit

# A belief about a pair is the probability that it stands within 1, 2, ... `window` words, and then
# that its weighted count is above each of these.
_REPEATS = (1.1, 2.5)
# Neighbours whose coefficients are fitted for each word. The cost is the cube of this.
_FITTED = 32
# Less likely edges are left out of paths, and out of the search for new pairs.
_ON_PATHS, _ON_SEARCH = 0.03, 0.15
# A word with more neighbours than this says little of whether two of them are neighbours.
_HUB = 40
_HUBS = 5


def true_beliefs(truth: Pairs, keys: Indices, window: int) -> Matrix:
    gaps, weights = look_up(keys, truth.keys, np.stack([truth.gaps, truth.weights], axis=1)).T
    within = [(gaps > 0) & (gaps <= gap) for gap in range(1, window + 1)]
    return np.stack([*within, *(weights > n for n in _REPEATS)], axis=1).astype(np.float32)


def first_beliefs(probabilities: Matrix, window: int) -> Matrix:
    shares = np.append(np.arange(1, window + 1) / window, [0.1, 0.02])
    return np.outer(probabilities, shares).astype(np.float32)


def within(beliefs: Matrix) -> Matrix:
    return beliefs[:, : -len(_REPEATS)]


def degrees(keys: Indices, probabilities: Matrix, size: int) -> NDArray[np.floating]:
    """How many neighbours each word is expected to have."""
    ends = np.concatenate(pair_words(keys))
    return np.bincount(ends, np.tile(probabilities, 2), size).astype(np.float64)


class Graph:
    """Each pair is two edges, one from each of its words."""

    def __init__(self, clues: Clues, keys: Indices, beliefs: Matrix) -> None:
        self._clues, self._beliefs = clues, beliefs
        self._first, self._second = clues.ordered(keys)
        sources = np.append(self._first, self._second)
        ends = np.append(self._second, self._first)
        order = np.argsort(sources << 32 | ends)
        self._sources, self._ends, self._pair = sources[order], ends[order], order % len(keys)
        self._edges = np.empty_like(order)
        self._edges[order] = np.arange(len(order))
        self._starts = self._sources.searchsorted(np.arange(clues.size + 1))

        # The weight with which training draws each pair: its expected value, and expected square.
        near, (twice, often) = within(beliefs), beliefs[:, -len(_REPEATS) :].T
        window = near.shape[1]
        steps = (2 * np.arange(window, 0, -1, dtype=np.float32) - 1) / window**2
        weights = near.mean(axis=1) + twice + 2 * often
        squares = np.maximum(near @ steps + 3 * twice + 12 * often, 1.02 * weights**2)
        self._weights, self._squares = weights[self._pair], squares[self._pair]
        # The probability of standing within the window, within three words, and side by side.
        self._kinds = near[:, [-1, min(2, window - 1), 0]][self._pair]
        self._degrees = self._totals(self._kinds[:, 0])

    def inputs(self) -> Matrix:
        """(pairs, clues), in half precision: there can be millions of pairs."""
        groups = (
            self._clues.of_pairs(self._first, self._second),
            self._degree_clues(),
            self._path_clues(),
            self._context_clues(),
            self._residual_clues(),
        )
        columns = [np.clip(c, -1e4, 1e4).astype(np.float16) for group in groups for c in group]
        return cast(Matrix, np.array(columns).T)

    def unexplained(self) -> Callable[[int], Indices]:
        """A search for the pairs that best fit what `inputs` left of the movements."""
        rests, atoms = self._rests
        left, right = np.hstack([rests, atoms]), np.hstack([atoms, rests])
        return partial(largest, left, right, either_sign=self._clues.outputs is None)

    def _totals(self, values: Matrix) -> Matrix:
        return np.bincount(self._sources, values, self._clues.size).astype(np.float32)

    def _sums(self, values: Matrix, table: Matrix) -> Matrix:
        """For each word, the sum over its edges of the edge's value times the other word's row."""
        shape = (self._clues.size,) * 2
        return np.asarray(sparse.csr_array((values, self._ends, self._starts), shape) @ table)

    def _both(self, values: Matrix) -> list[Matrix]:
        """A value for each edge as two for each pair."""
        return np.split(values[self._edges], 2)

    def _degree_clues(self) -> Iterator[Matrix]:
        for values in (self._kinds[:, 0], self._weights, self._kinds[:, 2]):
            others = np.maximum(self._totals(values)[self._sources] - values, 0)
            yield from self._both(log(0.5 + others))

    def _path_clues(self) -> Iterator[Matrix]:
        kept = self._kinds[:, 0] > _ON_PATHS
        starts = self._sources[kept].searchsorted(np.arange(self._clues.size + 1))
        graph, order = Neighbours(starts, self._ends[kept]), np.argsort(self._second, kind="stable")
        first, second = self._first[order], self._second[order]
        found = paths(graph, self._kinds[kept], _rarity(self._degrees), second, first)
        found[order] = found.copy()
        yield from log(0.01 + found).T

    def _context_clues(self) -> Iterator[Matrix]:
        """How like each word is to the other word's other neighbours."""
        weights = self._weights
        for table in (self._clues.places, self._clues.shifts):
            contexts = self._sums(weights, table)
            with_own = dots(table, contexts, self._sources, self._ends)
            squares = lengths(contexts)[self._ends] ** 2 - 2 * weights * with_own + weights**2
            yield from self._both((with_own - weights) / np.sqrt(np.maximum(squares, 0) + 0.1))

    def _pulls(self) -> tuple[Matrix, Matrix, Matrix]:
        """The vector that each word pulls its neighbours along, how hard, and its own drift."""
        clues, movement = self._clues, self._clues.movement
        if clues.outputs is None:
            return movement.after, np.ones_like(self._weights), movement.before
        # word2vec's gradient: output vectors, each weighted by how badly it is predicted.
        inputs = (movement.before + movement.after) / 2
        if clues.recipe.method == "cbow":
            inputs = self._sums(self._weights, inputs) / (
                self._totals(self._weights)[:, None] + 1e-3
            )
            errors = expit(-(inputs * clues.outputs).sum(axis=1))[self._ends]
        else:
            errors = expit(-dots(inputs, clues.outputs, self._sources, self._ends))
        push = expit(inputs @ clues.negatives.T) @ clues.negatives
        push = self._sums(self._weights, push) if clues.recipe.method == "cbow" else push
        return clues.outputs, errors, push

    def _residual_clues(self) -> Iterator[Matrix]:
        clues, sources = self._clues, self._sources
        atoms, pulls, drift = self._pulls()
        targets, atoms, drift, after = (
            table @ clues.whitening
            for table in (clues.movement.shift, atoms, drift, clues.movement.after)
        )
        expected = self._sums(self._weights * pulls, atoms)
        # Each word's scale for its coefficients, and how far the expected sum has the right sign.
        drift = unit(drift)
        moved, predicted = (v - drift * (drift * v).sum(1)[:, None] for v in (targets, expected))
        spread = self._sums((self._squares - self._weights**2) * pulls**2, lengths(atoms) ** 2)
        scales = lengths(moved) / np.sqrt(spread + lengths(predicted) ** 2 + 1e-9) + 1e-9
        slopes = (moved * predicted).sum(axis=1) / (lengths(predicted) ** 2 + 1e-9) / scales
        trust = float(np.clip(np.median(slopes), -1, 1))

        sizes = lengths(targets)
        amounts = scales[sources] * pulls
        means = trust * amounts * self._weights
        found, noises, rests = explain(
            targets,
            atoms,
            np.stack([drift, unit(after), 0.3 * unit(expected)], axis=1) * sizes[:, None, None],
            Neighbours(self._starts, self._ends),
            means,
            np.maximum(amounts**2 * self._squares - means**2, 0),
            max(min(_FITTED, targets.shape[1] - 4), 0),
        )
        self._rests = unit(rests), unit(atoms)
        z, signal = found[:, 0], np.sqrt(found[:, 1]) * amounts
        odds = 0.6 * z * signal - 0.18 * signal**2  # for a coefficient of the usual size
        noises = log(noises * targets.shape[1] / (sizes**2 + 1e-20))[sources]
        for values in (np.arcsinh([z / 2, odds, z / (signal + 0.3)]), (log(signal + 1e-3), noises)):
            for column in values:
                yield from self._both(column)
        yield from self._both(log(0.3 + z * z))
        yield from self._both(pulls)


def neighbours_of_neighbours(
    keys: Indices, probabilities: Matrix, size: int, count: int
) -> Indices:
    kept = probabilities > _ON_SEARCH
    one_way = sparse.csr_array((probabilities[kept], pair_words(keys[kept])), (size, size))
    edges = one_way + one_way.T
    totals = edges.sum(axis=1)
    edges, totals = edges[totals < _HUB], totals[totals < _HUB]
    shared = sparse.triu(edges.T @ (edges * _rarity(totals)[:, None]), 1).tocoo()
    best = np.argsort(-shared.data)[:count]
    return merged(pair_keys(shared.row[best].astype(np.int64), shared.col[best].astype(np.int64)))


def pairs_of_hubs(keys: Indices, probabilities: Matrix, size: int) -> Indices:
    """Every pair of the few words with the most neighbours, each of which is likely in itself."""
    hubs, words = np.argsort(-degrees(keys, probabilities, size))[:_HUBS, None], np.arange(size)
    return np.asarray(pair_keys(hubs, words)[hubs != words])


def _rarity(degrees: Matrix) -> Matrix:
    return np.asarray((10 / (10 + degrees)) ** 2)
