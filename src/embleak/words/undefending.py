"""Read the movement from a defended table: undo what can be undone, and find who really moved."""

from collections.abc import Sequence

import numpy as np
from scipy.special import chdtri

from embleak.words.defences import Chain
from embleak.words.movement import Movement, movement
from embleak.words.vectors import Matrix, WordVectors, lengths

# The noise is measured at this quantile, where even a much-trained table has unmoved words.
_QUIET = 0.1
# Of the words that are taken to have moved, about this share may have had noise alone.
_FALSE_SHARE = 0.1
# With fewer words than this, the commonest are added: they are the likeliest to have been used.
_FEWEST_WORDS = 200


def undefended(
    release: WordVectors, pretrained: WordVectors | None, chain: Chain, common: Sequence[str]
) -> Movement:
    """`common` has public words, commonest first."""
    rows = np.full(len(release), -1) if pretrained is None else pretrained.rows(release.words)
    if pretrained is None or not (old := rows >= 0).any():
        return movement(release, None, normalised=False)
    before, released = pretrained.vectors[rows[old]], release.vectors[old]
    expected, steps = before, []
    for step in chain:
        steps.append(step := step.worked_out(expected, released))
        expected = step.expected(expected)
    shifts = release.vectors.copy()
    shifts[old] -= expected
    for step in reversed(steps):
        shifts = step.undone(shifts)

    distances, moved = lengths(shifts[old]), ~old
    moved[old] = distances > 1e-5 * lengths(before)
    if any(step.blurs for step in chain):
        moved[old] &= _stand_out(distances, release.dim)
    likely = release.rows(common[: 2 * _FEWEST_WORDS])
    likely = likely[(likely >= 0) & ~moved[likely]][: max(_FEWEST_WORDS - moved.sum(), 0)]
    moved[likely] = True

    chosen = np.array(sorted(np.flatnonzero(moved).tolist(), key=release.words.__getitem__), int)
    starts = pretrained.vectors[rows[chosen]] * old[chosen, None]
    words = [release.words[row] for row in chosen]
    every = WordVectors(release.words, shifts)
    return Movement(
        words, ~old[chosen], starts, starts + shifts[chosen], len(pretrained), every, len(likely)
    )


def _stand_out(distances: Matrix, dim: int) -> np.ndarray:
    """Benjamini and Hochberg's rule, against the lengths of Gaussian noise."""
    squares = distances.astype(np.float64) ** 2
    variance = np.quantile(squares, _QUIET) / chdtri(dim, 1 - _QUIET)
    falling, ranks = np.sort(squares)[::-1], np.arange(1, len(squares) + 1)
    passing = falling[falling > variance * chdtri(dim, _FALSE_SHARE * ranks / len(ranks))]
    return np.asarray(squares >= passing.min(initial=np.inf))
