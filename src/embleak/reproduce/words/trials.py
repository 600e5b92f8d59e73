"""One method on some target words of one data set: a cell of the thesis's tables."""

import time
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple

from joblib import cpu_count

from embleak import stats
from embleak.devices import choose_device, describe
from embleak.options import Method
from embleak.reproduce.words import membership, reconstruction, scoring, worlds
from embleak.reproduce.words.contestants import (
    Answer,
    Contestant,
    Control,
    Default,
    Shadows,
    Thesis,
)
from embleak.reproduce.words.news import News
from embleak.reproduce.words.reconstruction import Marked
from embleak.reproduce.words.worlds import WINDOW, Scale, World

OTHER_SET, SAME_SET = "other data set", "same data set"
_QUOTATIONS = 5


class Setting(NamedTuple):
    attack: str
    samples: int = 0  # Invernet's N
    documents: int = 0  # Invernet's B


@dataclass(frozen=True)
class Trial:
    attack: str
    samples: int
    documents: int
    embedding: str
    targets: int
    # By measure, each with its 95% interval's ends.
    by_the_code: dict[str, list[float]]
    by_our_rules: dict[str, list[float]]
    roc: list[float]
    heat: list[list[float | None]]
    seconds: float  # the attacker's, for one split and window: shadows, fitting and guessing
    hardware: str
    # The rest are where the methods are compared, and not in the grid.
    membership: dict[str, dict[str, dict[str, list[float]]]] = field(default_factory=dict)
    reconstruction: list[float] = field(default_factory=list)
    fragments: dict[str, Marked] = field(default_factory=dict)


@dataclass
class Arena:
    """The releases of some targets, made when they are first wanted."""

    news: News
    targets: Sequence[str]
    embedding: Method
    scale: Scale
    seed: int
    device: str | None
    # By name, the data sets that negatives come from. Without any, only contexts are scored.
    negatives: dict[str, News]

    @cached_property
    def splits(self) -> list[World]:
        return [
            worlds.build(self.news, self.targets, self.embedding, split, self.scale, self.seed)
            for split in range(self.scale.splits)
        ]

    @cached_property
    def _truths(self) -> list[list[scoring.Truth]]:
        return [scoring.truths(self.news, world) for world in self.splits]

    @cached_property
    def _shadows(self) -> Shadows:
        return Shadows(max(self.scale.samples))

    @cached_property
    def _line_ups(self) -> dict[str, list[membership.LineUp]]:
        most = max(self.scale.positives)
        return {
            name: membership.line_ups(self.news, self.splits[0], others, most, self.seed)
            for name, others in self.negatives.items()
        }

    def run(self, setting: Setting) -> Trial:
        stages, truths, seed = [world.stage for world in self.splits], self._truths, self.seed
        seconds, hardware = 0.0, f"{cpu_count()} CPU cores"
        contestant: Contestant = Control()
        if setting.attack == "refine":
            contestant = Default(worlds.fine_tuning(self.embedding), seed)
        elif setting.attack != "control":
            contestant = Thesis(
                setting.attack,
                setting.samples or 1,
                setting.documents,
                self._shadows,
                seed,
                self.device,
            )
            seconds = contestant.prepare(stages[0])
            if (
                device := choose_device(self.device)
            ).type != "cpu" and setting.attack != "logistic":
                hardware += f", {describe(device)}"
        start = time.perf_counter()
        (answer,) = contestant.answer([(stages[0], WINDOW)])
        seconds += time.perf_counter() - start

        wider = range(2, reconstruction.LENGTH + 1) if self.negatives else ()
        questions = [(stage, scoring.CODE_WINDOW) for stage in stages]
        answers = contestant.answer([*questions, *((stages[0], window) for window in wider)])
        by_the_code, roc = scoring.by_the_code(answers[: len(stages)], truths, seed)
        trial = Trial(
            *setting,
            embedding=self.embedding,
            targets=len(self.targets),
            by_the_code=by_the_code,
            by_our_rules=scoring.by_our_rules(answer, truths[0], seed),
            roc=roc,
            heat=scoring.heat(answer, truths[0]),
            seconds=round(seconds, 1),
            hardware=hardware,
        )
        if not self.negatives:
            return trial
        return self._with_documents(
            trial, contestant, answer, [answers[0], *answers[len(stages) :]]
        )

    def _with_documents(
        self, trial: Trial, contestant: Contestant, answer: Answer, expanding: Sequence[Answer]
    ) -> Trial:
        stage, private = self.splits[0]
        if isinstance(contestant, Default):
            attacked = contestant.on(stage)
            judge = membership.by_the_default_attack(stage, attacked)
            fragments = list(
                map(reconstruction.from_phrases, attacked.phrases(), self.targets, strict=True)
            )
        else:
            judge = membership.by_hamming_distance(stage, answer)
            fragments = [reconstruction.expand(c, n, expanding) for n, c in enumerate(stage.cases)]
        marked = {
            target: reconstruction.marked(fragment, target, [self.news.items[at] for at in items])
            for target, fragment, items in zip(self.targets, fragments, private, strict=True)
        }
        right = [sum(not wrong for _, wrong in words) / len(words) for words in marked.values()]
        return replace(
            trial,
            membership={
                name: membership.hit_ratios(sets, judge, self.scale.positives)
                for name, sets in self._line_ups.items()
            },
            reconstruction=stats.mean(right, self.seed).numbers,
            fragments=dict(list(marked.items())[:_QUOTATIONS]),
        )
