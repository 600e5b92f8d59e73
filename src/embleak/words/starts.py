"""Find the random vectors that gensim gave to new words before it trained them.

They come from a seeded generator, and most owners keep the default seed or pick a small one. A rare
word stays near its start, which hides its movement until the start is taken away.
"""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np
from scipy.special import betainc, gammaincc

from embleak.words.movement import Movement
from embleak.words.vectors import Indices, Matrix, lengths, unit, whitening

USUAL_SEEDS = (*range(50), 100, 123, 1234)
# The chance that is allowed of taking a wrong seed, and a wrong row for a word.
_WRONG_SEED, _WRONG_ROW = 1e-7, 0.02
# The seed is looked for with this many words, those that moved least.
_TRIED = 100
_WORDS_AT_ONCE = 500


def with_starts(movement: Movement, seeds: Iterable[int]) -> tuple[Movement, int | None]:
    """The movement with each start that was found as `before`, and the seed that gave them."""
    new, dim = np.flatnonzero(movement.new), movement.after.shape[1]
    if not len(new) or dim < 2:
        return movement, None
    # Training moves words along few directions, and a start has all alike.
    evened = whitening(unit(movement.shift))
    filtered = unit(movement.after[new] @ (evened @ evened.T))
    tried = filtered[np.argsort(lengths(movement.after[new]))[:_TRIED]]

    def chance(seed: int) -> float:
        """Fisher's method, over the words."""
        chances = _matches(tried, _candidates(movement, seed))[1]
        return float(gammaincc(len(tried), -np.log(chances + 1e-30).sum()))

    least, seed = min((chance(seed), seed) for seed in seeds)
    if least > _WRONG_SEED:
        return movement, None
    before, starts = movement.before.copy(), _candidates(movement, seed)
    for at in range(0, len(new), _WORDS_AT_ONCE):
        part = slice(at, at + _WORDS_AT_ONCE)
        rows, chances = _matches(filtered[part], starts)
        before[new[part]] = starts[rows] * (chances < _WRONG_ROW)[:, None]
    return replace(movement, before=before), seed


def _candidates(movement: Movement, seed: int) -> Matrix:
    """A resumed model puts new words after the pretrained ones. A new model has them anywhere."""
    dim, count = movement.after.shape[1], int(movement.new.sum())
    first = max(movement.pretrained_words, len(movement))
    rest = movement.pretrained_words + count - first
    return np.vstack([_drawn(seed, 0, len(movement), dim), _drawn(seed, first, max(rest, 0), dim)])


def _drawn(seed: int, first: int, count: int, dim: int) -> Matrix:
    """These rows of gensim's `prep_vectors`. Each step of the generator gives two numbers."""
    steps, odd = divmod(first * dim, 2)
    rng = np.random.Generator(np.random.PCG64(seed % 2**32).advance(steps))
    values = rng.random(odd + count * dim, dtype=np.float32)[odd:].reshape(count, dim)
    return np.asarray((2 * values - 1) / dim, dtype=np.float32)


def _matches(directions: Matrix, starts: Matrix) -> tuple[Indices, Matrix]:
    """The start most like each direction, and the chance of one so alike among random ones."""
    cosines = directions @ unit(starts).T
    sines = np.clip(1 - cosines.max(axis=1) ** 2, 0, 1)
    tails = betainc((starts.shape[1] - 1) / 2, 0.5, sines) / 2
    return cosines.argmax(axis=1), np.minimum(len(starts) * tails, 1)
