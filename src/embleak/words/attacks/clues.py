"""What a movement and public text say of each word and pair, before any guess is made."""

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit

from embleak.words.attacks.base import Attacker
from embleak.words.attacks.kernels import dots
from embleak.words.counting import look_up, pair_keys, pair_words
from embleak.words.movement import Movement
from embleak.words.vectors import Indices, Matrix, lengths, unit, whitening

# Output vectors drawn to stand for word2vec's negative samples.
_NEGATIVES = 500


class Clues:
    def __init__(self, movement: Movement, attacker: Attacker) -> None:
        assert attacker.recipe.window
        self.movement, self.recipe, self.size = movement, attacker.recipe, len(movement)
        known = attacker.reference.over(movement.words, movement.index)
        self.public, self._counts = known.pairs(attacker.recipe.window), known.counts
        self._tokens = len(known.ids) + 1

        shift, after = movement.shift, movement.after
        centred, heading = after - after.mean(axis=0), unit(shift)
        self.whitening = whitening(heading)
        self.shifts, self.places = unit(shift @ self.whitening), _evened(centred, 0.5)
        # How much a word moved stands in for how often it occurs.
        self.amounts = lengths(shift @ self.whitening)
        alike = (self.shifts, self.places, _evened(shift, 0.25), _evened(centred, 0.2))
        # Each is two tables of unit vectors. A pair's clue is a row of one times one of the other.
        self.spaces = [(table, table) for table in (*alike, _evened(movement.before, 0.5))]
        self.spaces.append((self.shifts, unit(after @ self.whitening)))
        own = [
            *(log(amount) for amount in (lengths(shift), self.amounts, lengths(after))),
            lengths(movement.before),
            movement.new,
            np.log1p(known.counts),
            (heading * unit(after)).sum(axis=1),
            heading @ heading.mean(axis=0),
        ]

        self.outputs: Matrix | None = None
        pretrained = attacker.pretrained
        if pretrained and pretrained.outputs is not None and pretrained.counts is not None:
            self.outputs = pretrained.outputs[pretrained.rows(movement.words)]
            self.outputs[movement.new] = 0
            chances = pretrained.counts**0.75
            drawn = np.random.default_rng(0).choice(
                len(chances), _NEGATIVES, p=chances / chances.sum()
            )
            self.negatives = pretrained.outputs[drawn]
            self.spaces.append((self.shifts, unit(self.outputs @ self.whitening)))
            self.whitening = whitening(self.outputs)
            white = self.outputs @ self.whitening
            self.spaces.append((unit(shift @ self.whitening), unit(white)))
            own += [lengths(white), log(expit(after @ self.negatives.T).mean(axis=1))]
        self.own = np.stack(own, axis=1).astype(np.float32)

    def _in_public(self, keys: Indices) -> list[Matrix]:
        """How often each pair co-occurs in public text, how closely at best and on average, and
        how much against chance and against the count of its rarer word."""
        public, (first, second) = self.public, (self._counts[words] for words in pair_words(keys))
        values = np.stack([public.counts, 1 / public.gaps, public.weights], axis=1)
        counts, closest, weights = look_up(keys, public.keys, values).T
        chance = 10 * first * second / self._tokens
        return [
            np.log1p(counts),
            closest,
            (weights + 0.6) / (counts + 1),
            log((counts + 0.1) / (1 + chance)),
            log((weights + 0.02) / (np.minimum(first, second) + 2)),
        ]

    def ordered(self, keys: Indices) -> tuple[Indices, Indices]:
        """The words of each pair. The first is the one that moved less."""
        low, high = pair_words(keys)
        swap = self.amounts[low] > self.amounts[high]
        return np.where(swap, high, low), np.where(swap, low, high)

    def of_pairs(self, first: Indices, second: Indices) -> list[Matrix]:
        after = self.movement.after
        found = [np.arcsinh(dots(after, after, first, second))]
        for one, other in self.spaces:
            found.append(dots(one, other, first, second))
            if one is not other:
                found.append(dots(one, other, second, first))
        own = [clue[words] for words in (first, second) for clue in self.own.T]
        return found + self._in_public(pair_keys(first, second)) + own


def _evened(rows: Matrix, power: float) -> Matrix:
    return unit(rows @ whitening(unit(rows), power))


def log(values: NDArray[np.floating]) -> Matrix:
    return np.asarray(np.log(values + 1e-6, dtype=np.float32))
