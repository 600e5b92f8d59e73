"""What the commands print, and how they end."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

import typer
from rich.console import Console
from rich.table import Table

from embleak import progress
from embleak.errors import InputError

if TYPE_CHECKING:
    from embleak.tokens import Audit

_BAD_INPUT = 2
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


def print_audit(audit: "Audit", folder: Path) -> None:
    """Summarise the audit, and end with status 4 if it is inconclusive."""
    from embleak.report.wording import MEASURES, percent, scope

    findings, risk = audit.findings, audit.risk
    say(audit.verdict, style="bold")
    say(scope(findings))
    if risk is not None:
        table = Table("", "attack", "95% interval", "control", box=None, padding=(0, 2))
        for name, measure in findings.scores.measures.items():
            if not name.startswith("precision"):
                attack = measure.attack
                interval = f"{percent(attack.low)} to {percent(attack.high)}"
                table.add_row(
                    MEASURES[name], percent(attack.value), interval, percent(measure.control.value)
                )
        Console().print("", table, "")
        say(
            f"Risk: {percent(risk.value)} ({percent(risk.low)} to {percent(risk.high)}), by "
            f"{MEASURES[risk.measure].lower()}. A better attack could recover more."
        )
    say(f"Report, to pass on: {folder / 'report.html'}")
    say(f"Evidence, private:  {folder / 'evidence.html'}")
    if risk is None:
        raise typer.Exit(_INCONCLUSIVE)
