"""Defences side by side, and the rule for choosing one. All of it is numbers, and can be shared."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from embleak.errors import InputError
from embleak.progress import step, timed
from embleak.stats import Estimate, Risk
from embleak.work import Work


@dataclass(frozen=True)
class Tested:
    """What the adapted attack recovered behind one defence."""

    risk: Risk | None  # None if it is not established
    inconclusive: str | None
    measures: dict[str, Estimate]

    def is_under(self, limit: float) -> bool:
        return self.risk is not None and self.risk.high <= limit


@dataclass(frozen=True)
class Setting:
    defence: str
    tested: Tested
    usefulness: Estimate
    token_neighbours: Estimate | None
    seconds: float

    @classmethod
    def from_json(cls, found: dict[str, Any]) -> Setting:
        tested, neighbours = found["tested"], found["token_neighbours"]
        risk = tested["risk"] and Risk(**tested["risk"])
        measures = {name: Estimate(**rate) for name, rate in tested["measures"].items()}
        return cls(
            found["defence"],
            Tested(risk, tested["inconclusive"], measures),
            Estimate(**found["usefulness"]),
            neighbours and Estimate(**neighbours),
            found["seconds"],
        )


@dataclass(frozen=True)
class Choice:
    setting: Setting
    confirmations: dict[str, Tested]  # by the text that each was made on
    confirmed: bool


@dataclass(frozen=True)
class Findings:
    kind: str  # "tokens" or "words"
    max_risk: float
    settings: list[Setting]
    choice: Choice | None  # the most useful setting that seemed to be under the limit
    task: str  # "labels" or "neighbours"
    examples: int
    commonest_label: float | None  # its share of the examples
    alternative: str  # what could be published instead
    alternative_usefulness: Estimate
    command: list[str]  # that writes a release, short of its defence and output
    signature: str

    @property
    def chosen(self) -> Setting | None:
        return self.choice.setting if self.choice and self.choice.confirmed else None


def check_max_risk(limit: float) -> None:
    if not 0 <= limit <= 1:
        raise InputError(f"--max-risk is {limit}. Give a risk from 0 to 1, such as 0.1.")


def sweep[Chain](
    chains: Sequence[Chain],
    measure: Callable[[Chain], tuple[Tested, Estimate, Estimate | None]],
    work: Work,
) -> list[Setting]:
    """Each defence is a job of its own, which a run that was stopped does not repeat."""

    def setting(chain: Chain) -> Setting:
        with timed(seconds := dict[str, float](), "all"):
            found = measure(chain)
        return Setting(str(chain), *found, round(seconds["all"], 1))

    settings = []
    with step("Testing the defences", len(chains)) as advance:
        for found in work.spread(setting, chains, str, Setting.from_json):
            settings.append(found)
            advance(1)
    return settings


def halves(count: int, seed: int) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
    """Places at random: those to choose on, and those to confirm on."""
    order = np.random.default_rng(seed).permutation(count)
    return np.sort(order[: count // 2]), np.sort(order[count // 2 :])


def choose(
    settings: Sequence[Setting], limit: float, confirm: Callable[[str], dict[str, Tested]]
) -> Choice | None:
    """Only one is put to the fresh text. Trying another after it would spend that text too."""

    def merit(setting: Setting) -> tuple[float, float]:
        return setting.usefulness.value, (setting.token_neighbours or setting.usefulness).value

    best = max((s for s in settings if s.tested.is_under(limit)), key=merit, default=None)
    if best is None:
        return None
    found = confirm(best.defence)
    return Choice(best, found, all(tested.is_under(limit) for tested in found.values()))
