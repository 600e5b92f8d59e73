"""What the commands print, and how they end."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

import typer
from rich.console import Console
from rich.table import Table

from embleak import progress
from embleak.errors import InputError
from embleak.report.wording import percent, with_interval

if TYPE_CHECKING:
    from embleak.report.audit import Audit
    from embleak.report.comparison import Comparison
    from embleak.report.paper import Reproduction

_BAD_INPUT = 2
_RISK_TOO_HIGH = 3
_INCONCLUSIVE = 4


def say(message: str, *, style: str | None = None, stderr: bool = False) -> None:
    """Print as plain text: a file's name or a column's can hold markup or terminal codes."""
    plain = "".join(c if c.isprintable() else ascii(c)[1:-1] for c in message)
    Console(stderr=stderr).out(plain, style=style, highlight=False)


@contextmanager
def job() -> Iterator[None]:
    """Show progress, and turn what the user can put right into one message and status 2."""
    try:
        with progress.showing():
            yield
    except (InputError, OSError) as error:
        say(f"Error: {error}", style="red", stderr=True)
        raise typer.Exit(_BAD_INPUT) from None


def check_limit(fail_above: float | None) -> None:
    if fail_above is not None and not 0 <= fail_above <= 1:
        raise InputError(f"--fail-above is {fail_above}. Give a risk from 0 to 1, such as 0.1.")


def print_audit(audit: Audit[Any, Any], folder: Path, fail_above: float | None = None) -> None:
    """Summarise the audit, and end with an error status if it is inconclusive or over the limit."""
    findings, risk, labels = audit.findings, audit.risk, audit.wording.MEASURES
    say(audit.verdict, style="bold")
    say(audit.wording.scope(findings))
    if risk is not None:
        table = Table("", "attack", "95% interval", "control", box=None, padding=(0, 2))
        for name in audit.wording.IN_TERMINAL:
            if measure := findings.scores.measures.get(name):
                attack = measure.attack
                interval = f"{percent(attack.low)} to {percent(attack.high)}"
                table.add_row(
                    labels[name], percent(attack.value), interval, percent(measure.control.value)
                )
        Console().print("", table, "")
        outcomes = getattr(findings, "attackers", {})
        for kind, outcome in outcomes.items() if len(outcomes) > 1 else ():
            figures = (
                f"{labels[n].lower()} {percent(m.value)}" for n, m in outcome.measures.items()
            )
            say(f"{audit.wording.ATTACKERS[kind]}: {', '.join(figures)}.")
        label = labels[risk.measure]
        say(
            f"Risk: {with_interval(risk)}, by "
            f"{label[0].lower()}{label[1:]}. A better attack could recover more."
        )
    say(f"Report, to pass on: {folder / 'report.html'}")
    say(f"Evidence, private:  {folder / 'evidence.html'}")
    if risk is None:
        raise typer.Exit(_INCONCLUSIVE)
    if fail_above is not None and risk.high > fail_above:
        say(f"The risk's upper bound, {risk.high:.4f}, is above {fail_above}.")
        raise typer.Exit(_RISK_TOO_HIGH)


def print_comparison(result: Comparison, folder: Path) -> None:
    findings = result.findings
    say(result.verdict, style="bold")
    table = Table("defence", "risk", result.task.lower(), box=None, padding=(0, 2))
    for setting in findings.settings:
        risk = setting.tested.risk
        table.add_row(
            setting.defence,
            with_interval(risk) if risk else "not established",
            with_interval(setting.usefulness),
        )
    table.add_row(findings.alternative, "", with_interval(findings.alternative_usefulness))
    Console().print("", table, "")
    if result.command:
        say(f"To write it: {result.command}")
    say(f"Report, to pass on: {folder / 'report.html'}")


def print_reproduction(result: Reproduction, folder: Path) -> None:
    """The main tables, without their intervals and hardware."""
    for main in result.tables:
        if main.is_main:
            say(main.caption, style="bold")
            table = Table(*main.header[:-1], box=None, collapse_padding=True, pad_edge=False)
            for row in main.rows:
                table.add_row(*(str(value).split(" (")[0] for value in row[: len(table.columns)]))
            Console().print(table, "")
    say(f"Tables and figures: {folder / result.paper}.html")
