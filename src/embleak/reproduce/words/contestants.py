"""The thesis's methods, the control and the default attack, each asked for a target's context.

They are given a `Stage`, and never the private text.
"""

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import NamedTuple, Protocol

import numpy as np
from sklearn.linear_model import LogisticRegression

from embleak import workers
from embleak.reproduce.words.worlds import WINDOW, Case, Stage, near
from embleak.words.attacks import thesis
from embleak.words.attacks.base import Attacker, Guess, Shadow, best_threshold
from embleak.words.attacks.membership import Membership
from embleak.words.attacks.phrases import Phrases
from embleak.words.attacks.refine import Refine
from embleak.words.attacks.thesis.focus import Example, Lesson, sampled
from embleak.words.attacks.thesis.per_word import threshold
from embleak.words.counting import among, look_up, pair_keys
from embleak.words.movement import Movement
from embleak.words.recipe import Recipe
from embleak.words.vectors import Matrix, rows_of

# The targets on whose check documents the default attack is fitted, and then checked.
_FITTING, _CHECKING = 8, 6

Question = tuple[Stage, int]  # with a window


class Answer(NamedTuple):
    beliefs: list[Matrix]  # for each case, that each of its scored words is near the target
    threshold: float  # from public text


class Contestant(Protocol):
    def answer(self, questions: Sequence[Question]) -> list[Answer]: ...


class _Made(NamedTuple):
    examples: list[list[Example]]  # for each case
    seconds: float


@dataclass
class Shadows:
    """The fine-tunings that the thesis's methods learn from, shared between cells."""

    samples: int  # the most that any cell wants
    _lessons: dict[tuple[Stage, thesis.Examples, int], _Made] = field(default_factory=dict)
    _checks: dict[Stage, _Made] = field(default_factory=dict)

    def lessons(self, stage: Stage, name: str, documents: int) -> _Made:
        make = thesis.EXAMPLES[name]
        if (key := (stage, make, documents)) not in self._lessons:
            if make is sampled:
                make = partial(sampled, samples=self.samples, documents=documents)
            focuses = [case.focus for case in stage.cases]
            self._lessons[key] = _timed(make, focuses, f"Training shadows for {name}")
        return self._lessons[key]

    def checks(self, stage: Stage) -> _Made:
        if stage not in self._checks:
            title = "Training shadows to choose thresholds on"
            self._checks[stage] = _timed(_checked, stage.cases, title)
        return self._checks[stage]


def _timed[Item](make: Callable[[Item], list[Example]], items: Sequence[Item], title: str) -> _Made:
    start = time.perf_counter()
    return _Made(workers.apart(make, items, title), time.perf_counter() - start)


def _checked(case: Case) -> list[Example]:
    return [case.focus.example(case.check, case.focus.seed)]


@dataclass(frozen=True)
class Thesis:
    name: str
    samples: int
    documents: int
    shadows: Shadows
    seed: int
    device: str | None

    def prepare(self, stage: Stage) -> float:
        """Make the shadows. Returns this cell's share of the time that they took."""
        examples, seconds = self.shadows.lessons(stage, self.name, self.documents)
        share = min(self.samples / len(examples[0]), 1)
        return share * seconds + self.shadows.checks(stage).seconds

    def answer(self, questions: Sequence[Question]) -> list[Answer]:
        lessons = [
            Lesson(examples[: self.samples], window)
            for stage, window in questions
            for examples in self.shadows.lessons(stage, self.name, self.documents).examples
        ]
        checks = [[e for (e,) in self.shadows.checks(stage).examples] for stage, _ in questions]
        predict = thesis.method(self.name).fit(lessons, self.seed, self.device)
        beliefs = iter(predict([case.scored for stage, _ in questions for case in stage.cases]))
        checked = iter(predict([check.movement for found in checks for check in found]))
        return [
            Answer(
                [next(beliefs) for _ in found],
                threshold([next(checked) for _ in found], found, window),
            )
            for (_, window), found in zip(questions, checks, strict=True)
        ]


class Control:
    """Reads no vector. It asks how often public text has each word, and how often by the target."""

    def answer(self, questions: Sequence[Question]) -> list[Answer]:
        return [self._answer(stage.cases, window) for stage, window in questions]

    def _answer(self, cases: Sequence[Case], window: int) -> Answer:
        def clues(case: Case, words: Sequence[str]) -> Matrix:
            public, target = case.public, case.focus.target
            counts = [near(public, target, words, reach)[0] for reach in (window, WINDOW)]
            alone, size = public.counts[rows_of(words, public.index)], [public.size] * len(words)
            return np.log1p(np.array([*counts, alone, size], dtype=np.float32).T)

        rows, answers = [], []
        for case in cases:
            known = case.focus.pretraining.vocabulary(case.focus.pretraining_recipe.min_count or 1)
            words = [w for w in known if w in case.check.index and w != case.focus.target]
            rows.append(clues(case, words))
            answers.append(near(case.check, case.focus.target, words, window)[0] > 0)
        inputs, right = np.vstack(rows), np.concatenate(answers)
        # Two blank words, so that both classes are there however few the others.
        model = LogisticRegression(solver="newton-cholesky")
        model.fit(np.pad(inputs, ((0, 2), (0, 0))).astype(float), np.append(right, [False, True]))
        return Answer(
            [model.predict_proba(clues(case, case.scored.words))[:, 1] for case in cases],
            best_threshold(model.predict_proba(inputs)[:, 1], right, int(right.sum()))[0],
        )


class Default:
    """Refine, fitted once for all the targets of a split."""

    def __init__(self, recipe: Recipe, seed: int) -> None:
        self._recipe, self._seed = recipe, seed
        self._fitted: dict[Stage, Attacked] = {}

    def on(self, stage: Stage) -> Attacked:
        if stage not in self._fitted:
            self._fitted[stage] = Attacked(stage, self._recipe, self._seed)
        return self._fitted[stage]

    def answer(self, questions: Sequence[Question]) -> list[Answer]:
        return [self.on(stage).answer(window) for stage, window in questions]


class Attacked:
    def __init__(self, stage: Stage, recipe: Recipe, seed: int) -> None:
        self._cases = stage.cases
        fullest = sorted(stage.cases, key=lambda case: -case.check.size)
        fitting, self._checking = fullest[::2][:_FITTING], fullest[1::2][:_CHECKING]
        shadows = workers.each(_shadow, [*fitting, *self._checking])
        self._held_out = shadows[len(fitting) :]
        self._attacker = Attacker(None, recipe, stage.reference, shadows[: len(fitting)], seed)
        movements = [*(c.released for c in stage.cases), *(s.movement for s in self._held_out)]
        guesses = Refine.fit(self._attacker)(movements)
        self.guesses, self._checks = guesses[: len(stage.cases)], guesses[len(stage.cases) :]

    def answer(self, window: int) -> Answer:
        checked, truths = [], []
        for case, shadow, guess in zip(self._checking, self._held_out, self._checks, strict=True):
            checked.append(_context(shadow.movement, guess, case.focus.target, window))
            truths.append(Example.of(shadow.movement, shadow.members, case.focus.target, WINDOW))
        beliefs = [
            _context(case.released, guess, case.focus.target, window)
            for case, guess in zip(self._cases, self.guesses, strict=True)
        ]
        return Answer(beliefs, threshold(checked, truths, window))

    def membership(self) -> Membership:
        return Membership.fit(self._attacker, self._held_out, self._checks)

    def phrases(self) -> list[list[list[str]]]:
        """For each case, surest first."""
        fitted = Phrases.fit(self._attacker, self._held_out, self._checks)
        return [
            [
                [case.released.words[w] for w in chain.words]
                for chain in fitted(case.released, guess)
            ]
            for case, guess in zip(self._cases, self.guesses, strict=True)
        ]


def _shadow(case: Case) -> Shadow:
    moved = case.focus.fine_tune(case.check, case.focus.seed)
    return Shadow(moved, case.check, case.focus.inference, WINDOW)


def _context(movement: Movement, guess: Guess, target: str, window: int) -> Matrix:
    assert guess.within is not None
    words, row = np.flatnonzero(~movement.new), movement.index[target]
    keys = pair_keys(words, row)
    kept = look_up(keys, guess.keys, guess.within[:, window - 1])
    found = np.where(among(keys, guess.keys), kept, guess.of(keys) * window / WINDOW)
    return np.asarray(found * (words != row), dtype=np.float32)
