"""Rates, risks and their 95% intervals. Pure functions of counts."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray

_Z = 1.959963984540054
RESAMPLES = 2000
# With fewer documents than this, resampling them says little, and their parts are resampled.
ENOUGH_DOCUMENTS = 20
# A risk under this could reassure someone, so it is reported only if the attack is shown to work.
LOW_RISK = 0.5


@dataclass(frozen=True)
class Estimate:
    value: float
    low: float
    high: float

    @property
    def numbers(self) -> list[float]:
        return [self.value, self.low, self.high]


@dataclass(frozen=True)
class Measure:
    """One rate for the attack and for the control, and the risk that follows from the two."""

    attack: Estimate
    control: Estimate
    risk: Estimate
    trials: int


@dataclass(frozen=True)
class Risk(Estimate):
    measure: str


@dataclass(frozen=True)
class Compared:
    """A figure that is not a rate, for the attack and for the control."""

    attack: int
    control: int


def wilson(rate: float, trials: int) -> Estimate:
    pull = _Z**2 / trials
    centre = (rate + pull / 2) / (1 + pull)
    spread = float(np.sqrt(pull * rate * (1 - rate) + pull**2 / 4)) / (1 + pull)
    return Estimate(
        rate, min(rate, max(centre - spread, 0.0)), max(rate, min(centre + spread, 1.0))
    )


def risk(attack: ArrayLike, control: ArrayLike) -> NDArray[np.float64]:
    """(attack - control) / (1 - control), and 0 where the attack is no better than the control."""
    gain = np.maximum(np.subtract(attack, control), 0.0)
    return np.divide(gain, np.subtract(1.0, control), out=np.zeros_like(gain), where=gain > 0)


def resampled_totals(
    counts: NDArray[np.number], units: ArrayLike, seed: int
) -> NDArray[np.float64]:
    """The column totals, then a row of totals for each draw of whole units with replacement.

    counts: (rows, columns). units: (rows,), the unit, such as a document, that each row is in.
    """
    _, places = np.unique(units, return_inverse=True)
    per_unit = np.zeros((places.max() + 1, counts.shape[1]))
    np.add.at(per_unit, places, counts)
    rng, size = np.random.default_rng(seed), len(per_unit)
    draws = (np.bincount(rng.integers(size, size=size), minlength=size) for _ in range(RESAMPLES))
    return np.array([per_unit.sum(axis=0), *(times @ per_unit for times in draws)])


def mean(values: ArrayLike, seed: int) -> Estimate:
    """The mean of some independent figures, with an interval from resampling them."""
    column = np.asarray(values, dtype=np.float64)[:, None]
    means = resampled_totals(column, np.arange(len(column)), seed)[:, 0] / len(column)
    return _covering(Estimate(*[float(means[0])] * 3), means)


def measure(counts: NDArray[np.int64], units: ArrayLike, seed: int) -> Measure | None:
    """counts: (rows, 4), the attack's hits and trials, then the control's. None without trials."""
    return measure_of(resampled_totals(counts, units, seed))


def measure_of(totals: NDArray[np.float64]) -> Measure | None:
    """From such counts' `resampled_totals`."""
    trials, control_trials = int(totals[0, 1]), max(int(totals[0, 3]), 1)
    if not trials:
        return None
    totals = totals[totals[:, 1] > 0]
    attacks, controls = totals[:, 0] / totals[:, 1], totals[:, 2] / np.maximum(totals[:, 3], 1)
    return compare(attacks, controls, trials, control_trials)


def compare(
    attacks: NDArray[np.float64], controls: NDArray[np.float64], trials: int, control_trials: int
) -> Measure:
    """A measure from two rates, each given as its observed value and then its resampled ones.

    Resampling gives no width to a rate of 0 or 1, so each interval also covers Wilson's.
    """
    attack, control = wilson(float(attacks[0]), trials), wilson(float(controls[0]), control_trials)
    bounds = risk([attack.value, attack.low, attack.high], control.value).tolist()
    return Measure(
        attack=_covering(attack, attacks),
        control=_covering(control, controls),
        risk=_covering(Estimate(*bounds), risk(attacks, controls)),
        trials=trials,
    )


def _covering(base: Estimate, resampled: NDArray[np.float64]) -> Estimate:
    low, high = np.quantile(resampled, [0.025, 0.975])
    return Estimate(base.value, min(base.low, float(low)), max(base.high, float(high)))


def worst(measures: Mapping[str, Measure]) -> Risk:
    """The highest risk, by name. Its bounds are the highest too, as any measure may be worst."""
    risks = {name: measure.risk for name, measure in measures.items()}
    name = max(risks, key=lambda name: risks[name].value)
    low, high = max(r.low for r in risks.values()), max(r.high for r in risks.values())
    return Risk(risks[name].value, low, high, name)
