"""What training did to each word: all that the attacks read from a release."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from embleak.words.vectors import Matrix, WordVectors, lengths, unit

# Vectors that have all been scaled to this close to length 1 were normalised.
_UNIT_ERROR = 2e-3
# Entries looked at to find how a table was rounded.
_ENTRIES = 20_000
_ROWS_AT_ONCE = 20_000


@dataclass(frozen=True, eq=False, repr=False)
class Movement:
    """The words that moved or are new. Each array has a row for each of them."""

    words: list[str]
    new: NDArray[np.bool_]  # not among the pretrained words
    before: Matrix  # zeros for a new word, unless its random start has been found
    after: Matrix
    pretrained_words: int
    # Behind a defence: the movement of every word of the release, however little it stands out.
    every_shift: WordVectors | None = None
    assumed: int = 0  # words that are here only for being common

    @cached_property
    def index(self) -> dict[str, int]:
        return {word: row for row, word in enumerate(self.words)}

    @property
    def shift(self) -> Matrix:
        return self.after - self.before

    def __len__(self) -> int:
        return len(self.words)


def is_normalised(table: WordVectors) -> bool:
    found = lengths(table.vectors)
    return bool(np.abs(found[found > 0] - 1).max(initial=0) < _UNIT_ERROR)


def movement(release: WordVectors, pretrained: WordVectors | None, *, normalised: bool) -> Movement:
    """In the order of the alphabet, so that the order of the file does not matter.

    If the release was `normalised`, only directions tell, and each gets its old length back.
    """
    after = release.vectors
    rows = np.full(len(release), -1) if pretrained is None else pretrained.rows(release.words)
    moved = rows < 0
    if pretrained is not None:
        step, share = np.maximum(_rounding(after), _rounding(pretrained.vectors))
        for start in range(0, len(rows), _ROWS_AT_ONCE):
            part = slice(start, start + _ROWS_AT_ONCE)
            old, error = pretrained.vectors[rows[part]], np.float32(step)
            if normalised:
                old, error = unit(old), step * (1 + 1 / np.maximum(lengths(old), 1e-20))[:, None]
            new = unit(after[part]) if normalised else after[part]
            moved[part] |= (np.abs(new - old) > error + share * np.abs(old)).any(axis=1)
    chosen = np.array(sorted(np.flatnonzero(moved).tolist(), key=release.words.__getitem__), int)
    rows, after = rows[chosen], after[chosen]
    before = np.zeros_like(after)
    if pretrained is not None:
        before[rows >= 0] = pretrained.vectors[rows[rows >= 0]]
    if normalised:
        scales = lengths(before)
        scales[rows < 0] = np.median(scales[rows >= 0]) if (rows >= 0).any() else 1
        after = unit(after) * scales[:, None]
    words = [release.words[row] for row in chosen]
    return Movement(words, rows < 0, before, after, len(pretrained or ()))


def _rounding(vectors: Matrix) -> tuple[float, float]:
    """How far saving may have changed an entry: by a fixed amount, plus a share of its size."""
    values = vectors[:: max(vectors.size // _ENTRIES, 1)].ravel().astype(np.float64)
    values = values[values != 0]
    if (values.astype(np.float16) == values).all():
        return 1e-7, 1e-3
    if not (values.astype(np.float32).view(np.uint32) & 0xFFFF).any():  # bfloat16
        return 0, 8e-3

    def are_multiples(steps: float | NDArray[np.float64]) -> bool:
        return bool((np.abs(values - steps * np.round(values / steps)) < 1e-7 * abs(values)).all())

    magnitudes = 10 ** np.floor(np.log10(np.abs(values)))
    step = next((10.0**-n for n in range(1, 9) if are_multiples(10.0**-n)), 0)
    share = next((10.0**-n for n in range(1, 6) if are_multiples(10.0**-n * magnitudes)), 0)
    return 1.01 * step, max(1.01 * share, 1e-6)
