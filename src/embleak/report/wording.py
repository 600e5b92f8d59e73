"""The words that every kind of audit uses for its findings."""

import math
from typing import TYPE_CHECKING

from embleak.defence import NONE

if TYPE_CHECKING:
    from embleak.stats import Estimate, Risk

MOST = 0.5


def percent(rate: float) -> str:
    """Never 0% or 100% unless it is."""
    if 0 < rate < 0.001:
        return f"{math.ceil(10_000 * rate) / 100}%"
    if 0.999 < rate < 1:
        return f"{math.floor(10_000 * rate) / 100}%"
    return f"{100 * rate:.1f}".removesuffix(".0") + "%"


def with_interval(rate: Estimate) -> str:
    return f"{percent(rate.value)} ({percent(rate.low)} to {percent(rate.high)})"


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'s' * (number != 1)}"


def despite(defence: str, risk: Risk) -> str:
    """What follows the lead."""
    return f", despite the defence {defence}" * (defence != NONE and risk.low > 0)


def lead(risk: Risk, *, high: str, some: str) -> str:
    """How a verdict begins."""
    if risk.value >= MOST:
        return high
    if risk.low > 0:
        return some
    return "This attack did little better than guessing, though a stronger one may"
