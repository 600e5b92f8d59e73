"""Long steps announce their progress here. It is shown only inside `with showing():`."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from typing import SupportsFloat

from rich.console import Console
from rich.progress import (
    BarColumn,
    Progress,
    TaskID,
    TaskProgressColumn,
    TextColumn,
    TimeRemainingColumn,
)

_display: ContextVar[Progress | None] = ContextVar("display", default=None)


@contextmanager
def showing(console: Console | None = None) -> Iterator[None]:
    """Draw a bar with the time remaining for each long step, on standard error by default."""
    display = Progress(
        TextColumn("{task.description}", markup=False),
        BarColumn(),
        TaskProgressColumn(),
        TimeRemainingColumn(elapsed_when_finished=True),
        console=console or Console(stderr=True),
        refresh_per_second=2,
        transient=True,
    )
    token = _display.set(display)
    try:
        # A log file cannot redraw a bar; `step` writes a line to it as each step begins.
        if display.console.is_terminal or display.console.is_jupyter:
            with display:
                yield
        else:
            yield
    finally:
        _display.reset(token)


@dataclass(frozen=True)
class Advance:
    """Call it with each amount of work done. In another process it does nothing."""

    task: tuple[Progress, TaskID] | None = None

    def __call__(self, done: float) -> None:
        if self.task:
            self.task[0].advance(self.task[1], done)

    def reach(self, done: float) -> None:
        if self.task:
            self.task[0].update(self.task[1], completed=done)

    def __reduce__(self) -> tuple[type, tuple[()]]:
        return Advance, ()


@contextmanager
def step(description: str, total: SupportsFloat) -> Iterator[Advance]:
    display = _display.get()
    if display and not display.live.is_started:
        display.console.print(f"{description}...", markup=False, highlight=False)
    advance = Advance(
        (display, display.add_task(description, total=float(total))) if display else None
    )
    yield advance
    advance.reach(float(total))


@contextmanager
def timed(seconds: dict[str, float], name: str) -> Iterator[None]:
    """Add the time that it takes to `seconds[name]`."""
    start = time.perf_counter()
    yield
    seconds[name] = round(seconds.get(name, 0) + time.perf_counter() - start, 3)
