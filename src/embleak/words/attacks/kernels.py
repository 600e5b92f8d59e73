"""The compiled loops over pairs of words. Pairs come grouped by their first word."""

from typing import NamedTuple

import numba
import numpy as np

from embleak.words.vectors import Indices, Matrix

_compiled = numba.njit(cache=True, nogil=True, fastmath=True, error_model="numpy")

_NOISE_PASSES = 4


class Neighbours(NamedTuple):
    """A list of other words for each word: `words[starts[word] : starts[word + 1]]`."""

    starts: Indices
    words: Indices


@_compiled
def dots(left: Matrix, right: Matrix, first: Indices, second: Indices) -> Matrix:
    """left[first[k]] · right[second[k]], for each k."""
    found = np.empty(len(first), np.float32)
    for pair in range(len(first)):
        a, b, total = left[first[pair]], right[second[pair]], np.float32(0)
        for axis in range(len(a)):
            total += a[axis] * b[axis]
        found[pair] = total
    return found


@_compiled
def paths(
    graph: Neighbours, values: Matrix, hubs: Matrix, first: Indices, second: Indices
) -> Matrix:
    """For each pair, sums over the words that are neighbours of both: (pairs, 3 × 3 + 1).

    values: (edges, 3), of three kinds. An entry adds up one kind on the edge from `first` times one
    kind on the edge from `second`, weighted by the word between. The last is the first, unweighted.
    It is quickest with `first` sorted.
    """
    found = np.zeros((len(first), 10), np.float32)
    # The edges from `current`, and zero for other words, so that the inner loop has no branch.
    near = np.zeros((len(hubs), 4), np.float32)
    current = -1
    for pair in range(len(first)):
        if first[pair] != current:
            if current >= 0:
                near[graph.words[graph.starts[current] : graph.starts[current + 1]]] = 0
            current = first[pair]
            for edge in range(graph.starts[current], graph.starts[current + 1]):
                middle = graph.words[edge]
                for kind in range(3):
                    near[middle, kind] = values[edge, kind] * hubs[middle]
                near[middle, 3] = values[edge, 0]
        ax = ay = az = bx = by = bz = cx = cy = cz = plain = np.float32(0)
        for edge in range(graph.starts[second[pair]], graph.starts[second[pair] + 1]):
            middle = graph.words[edge]
            a, b, c = near[middle, 0], near[middle, 1], near[middle, 2]
            x, y, z = values[edge, 0], values[edge, 1], values[edge, 2]
            ax, ay, az = ax + a * x, ay + a * y, az + a * z
            bx, by, bz = bx + b * x, by + b * y, bz + b * z
            cx, cy, cz = cx + c * x, cy + c * y, cz + c * z
            plain += near[middle, 3] * x
        found[pair] = ax, ay, az, bx, by, bz, cx, cy, cz, plain
    return found


@_compiled
def explain(
    targets: Matrix,
    atoms: Matrix,
    extras: Matrix,
    asked: Neighbours,
    means: Matrix,
    variances: Matrix,
    most: int,
) -> tuple[Matrix, Matrix, Matrix]:
    """Fit each word's target as a sum of other words' atoms, and weigh the evidence for each.

    The model is target = Σ coefficient × atom + noise, with a Gaussian prior (`means`, `variances`)
    on the coefficient of each word `asked` about. Only the `most` largest are fitted; the others
    keep their means. `extras`, (words, count, dim), are further atoms of each word's own.

    Returns, for each pair, its coefficient's z-score and precision with its own prior left out; for
    each word, the noise's variance; and what remains of each target.
    """
    words, dim = targets.shape
    found = np.zeros((len(asked.words), 2), np.float32)
    noises = np.zeros(words, np.float32)
    rests, all_squares = np.zeros_like(targets), (atoms * atoms).sum(axis=1)
    for word in range(words):
        start, stop = asked.starts[word], asked.starts[word + 1]
        if stop == start:
            continue
        rows, squares = atoms[asked.words[start:stop]], all_squares[asked.words[start:stop]]
        mean, variance = means[start:stop], variances[start:stop]
        residual = targets[word] - mean @ rows
        energy = variance * squares
        chosen = np.argsort(-energy)[:most]
        count = len(chosen) + extras.shape[1]
        basis = np.empty((count, dim))
        kept = np.zeros(len(rows))
        for place, at in enumerate(chosen):
            basis[place] = np.sqrt(variance[at]) * rows[at]
            kept[at] = variance[at]
        basis[len(chosen) :] = extras[word]
        values, vectors = np.linalg.eigh(basis @ basis.T)
        values = np.maximum(values, 1e-12)
        axes = ((vectors / np.sqrt(values)).T @ basis).astype(np.float32)
        along = axes @ residual
        total = residual @ residual
        floor = 1e-4 * (targets[word] @ targets[word]) / dim + 1e-20
        noise = total / dim + floor  # then re-estimated by MacKay's rule
        for _ in range(_NOISE_PASSES):
            left = noise / (noise + values)
            noise = (total - ((1 - left * left) * along * along).sum()) / max(
                dim - (1 - left).sum(), 0.5
            )
            noise = max(noise, 0.0) + floor
        taken = (values / (noise + values)).astype(np.float32)
        projected = rows @ axes.T
        s = np.maximum(squares - (projected * projected) @ taken, 1e-6 * squares + 1e-20) / noise
        rests[word] = residual - (taken * along) @ axes
        q = rows @ rests[word] / noise
        left_out = np.maximum(1 - kept * s, 1e-4)
        found[start:stop, 0] = (q + mean * s) / np.sqrt(s * left_out)
        found[start:stop, 1] = s / left_out
        noises[word] = noise
    return found, noises, rests
