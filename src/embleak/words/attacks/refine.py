"""Refine: the attacker has the pretrained vectors, the recipe and public text.

One model serves all pairs of words. A linear screen picks the likely pairs. Then, in each round,
a small network judges each pair by how well it fits the movements and the graph that the round
before believed, and pairs that would explain what is left join the candidates. Every round's
network is fitted on the shadows.
"""

import copy
import itertools
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
from sklearn.neural_network import MLPClassifier

from embleak import progress, workers
from embleak.words.attacks.base import Attacker, Guess, tuned
from embleak.words.attacks.clues import Clues
from embleak.words.attacks.graph import (
    Graph,
    first_beliefs,
    neighbours_of_neighbours,
    pairs_of_hubs,
    true_beliefs,
    within,
)
from embleak.words.attacks.screen import Screen
from embleak.words.counting import Pairs, among, look_up, merged, some_pairs
from embleak.words.movement import Movement
from embleak.words.vectors import Indices, Matrix

# Pairs kept from round to round: so many for each word, or for each true pair, up to a limit.
_PER_WORD, _PER_TRUE_PAIR, _MOST_PAIRS = 40, 2.5, 1_500_000
# New pairs that each round tries, as a share of those kept, from each of two searches.
_NEW_SHARE = 0.35
_MOST_ROUNDS = 9
# The rounds end when one adds less than this to the shadows' F1.
_LEAST_GAIN = 0.006
_HIDDEN = (128, 64)
_EXAMPLES = 160_000
_EPOCHS = 3
_LEARNING_RATE = 3e-3


class _Search:
    """The candidates for one movement, and what is believed of them."""

    def __init__(self, clues: Clues, screen: Screen, count: int) -> None:
        assert clues.recipe.window
        self.clues, self._count = clues, count
        self.keys, found = screen.likeliest(clues, count)
        self.beliefs = first_beliefs(found, clues.recipe.window)
        self._unexplained: Callable[[int], Indices] | None = None

    @property
    def probabilities(self) -> Matrix:
        return within(self.beliefs)[:, -1]

    def prepare(self) -> None:
        """Bring in new candidates, and work out the clues to all."""
        if self._unexplained is not None:
            kept, new = (
                np.argsort(-self.probabilities)[: self._count],
                int(_NEW_SHARE * self._count),
            )
            near = neighbours_of_neighbours(self.keys, self.probabilities, self.clues.size, new)
            hubs = pairs_of_hubs(self.keys, self.probabilities, self.clues.size)
            keys = merged(self.keys[kept], near, hubs, self._unexplained(new))
            self.keys, self.beliefs = keys, look_up(keys, self.keys, self.beliefs)
        if len(self.keys):
            graph = Graph(self.clues, self.keys, self.beliefs)
            self.inputs = graph.inputs()
            self._unexplained = graph.unexplained()

    def judge(self, network: _Network) -> None:
        if len(self.keys):
            self.beliefs = network(self.inputs)
            del self.inputs

    def examples(self, truth: Pairs, count: int, seed: int) -> tuple[Matrix, Matrix, Matrix]:
        """Inputs, answers and weights. Few of the easy pairs are taken, and they weigh more."""
        answers = true_beliefs(truth, self.keys, within(self.beliefs).shape[1])
        chances = np.maximum(np.clip(10 * self.probabilities, 0.12, 1), within(answers)[:, -1])
        share = min(count / chances.sum(), 1)
        taken = np.random.default_rng(seed).random(len(chances)) < share * chances
        return self.inputs[taken], answers[taken], np.reciprocal(chances[taken])


@dataclass(frozen=True)
class _Network:
    model: MLPClassifier
    mean: Matrix
    spread: Matrix

    def __call__(self, inputs: Matrix) -> Matrix:
        parts = np.array_split(inputs, 1 + len(inputs) // 8192)
        return np.vstack([self.model.predict_proba(self._scaled(part)) for part in parts])

    def _scaled(self, inputs: Matrix) -> Matrix:
        # A release's text is not the shadows', and the network must not extrapolate far.
        return np.clip((inputs.astype(np.float32) - self.mean) / self.spread, -6, 6)

    @classmethod
    def fit(
        cls, last: _Network | None, inputs: Matrix, answers: Matrix, weights: Matrix, seed: int
    ) -> _Network:
        """Each round's network starts from the last one's."""
        if last is None:
            state = np.random.RandomState(seed % 2**32)
            model = MLPClassifier(_HIDDEN, alpha=1e-3, random_state=state)
            wide = inputs.astype(np.float32)
            last = cls(model, wide.mean(axis=0), wide.std(axis=0) + 1e-2)
        network = copy.deepcopy(last)
        model, scaled = network.model, network._scaled(inputs)
        model.batch_size = min(512, len(inputs))
        for epoch in range(_EPOCHS):
            model.learning_rate_init = _LEARNING_RATE / (5 if epoch == _EPOCHS - 1 else 1)
            model.__dict__.pop("_optimizer", None)  # It keeps the rate that it was made with.
            with workers.one_core():
                model.partial_fit(scaled, answers, weights, np.arange(answers.shape[1]))
        return network


@dataclass(frozen=True)
class Refine:
    attacker: Attacker
    screen: Screen
    networks: Sequence[_Network]
    per_word: float
    missed: float  # scales the screen's probability for a pair that was left out

    @classmethod
    def fit(cls, attacker: Attacker) -> Refine:
        shadows, seed = attacker.shadows, attacker.seed
        truths = [shadow.pairs for shadow in shadows]
        density = sum(len(t.keys) for t in truths) / sum(len(s.movement) for s in shadows)
        per_word = max(_PER_WORD, _PER_TRUE_PAIR * density)
        networks: list[_Network] = []
        with progress.step("Fitting the attack on the shadows", _MOST_ROUNDS + 1) as advance:
            clues = workers.each(lambda shadow: Clues(shadow.movement, attacker), shadows)
            screen = Screen.fit(clues, truths, seed)
            searches = workers.each(partial(_start, screen, per_word), clues)
            f1 = 0.0
            for number in range(_MOST_ROUNDS):
                advance(1)
                workers.each(_Search.prepare, searches)
                seeds = itertools.count(seed + number * len(shadows))
                parts = [
                    search.examples(truth, _EXAMPLES // len(shadows), next(seeds))
                    for search, truth in zip(searches, truths, strict=True)
                ]
                inputs, answers, weights = map(np.concatenate, zip(*parts, strict=True))
                last = networks[-1] if networks else None
                networks.append(_Network.fit(last, inputs, answers, weights, seed))
                workers.each(lambda search: search.judge(networks[-1]), searches)
                earlier, (_, f1) = f1, tuned([_guess(s, screen, 1) for s in searches], shadows)
                if f1 - earlier < _LEAST_GAIN:
                    break
        return cls(attacker, screen, networks, per_word, _missed(searches[0], screen, truths[0]))

    def __call__(self, movements: Sequence[Movement]) -> list[Guess]:
        steps = len(movements) * (len(self.networks) + 1)
        with progress.step("Recovering the pairs", steps) as advance:

            def recover(movement: Movement) -> Guess:
                search = _start(self.screen, self.per_word, Clues(movement, self.attacker))
                for network in self.networks:
                    advance(1)
                    search.prepare()
                    search.judge(network)
                advance(1)
                return _guess(search, self.screen, self.missed)

            return workers.each(recover, movements)


def _start(screen: Screen, per_word: float, clues: Clues) -> _Search:
    return _Search(clues, screen, min(int(per_word * clues.size), _MOST_PAIRS))


def _guess(search: _Search, screen: Screen, missed: float) -> Guess:
    clues = search.clues
    return Guess(
        search.keys,
        search.probabilities,
        lambda keys: missed * screen.probabilities(clues, keys),
        within(search.beliefs),
        lambda keys: clues.of_pairs(*clues.ordered(keys)),
    )


def _missed(search: _Search, screen: Screen, truth: Pairs) -> float:
    """The true pairs that a shadow's search left out, over the number that the screen expects."""
    size = search.clues.size
    sample = some_pairs(size, _EXAMPLES, np.random.default_rng(0))
    found = screen.probabilities(search.clues, sample[~among(sample, search.keys)])
    expected = float(found.sum()) * size * (size - 1) / 2 / len(sample)
    return min((int((~among(truth.keys, search.keys)).sum()) + 1) / (expected + 1), 1)
