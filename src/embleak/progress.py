"""Long steps announce their progress here. It is shown only inside `with showing():`."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from rich.console import Console
from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeRemainingColumn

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


@contextmanager
def step(description: str, total: float) -> Iterator[Callable[[float], None]]:
    """Yield a function to call with each amount of work done, out of `total`."""
    display = _display.get()
    if display is None:
        yield lambda _: None
        return
    if not display.live.is_started:
        display.console.print(f"{description}...", markup=False, highlight=False)
    task = display.add_task(description, total=total)
    yield lambda done: display.advance(task, done)
    display.update(task, completed=total)


@contextmanager
def timed(seconds: dict[str, float], name: str) -> Iterator[None]:
    start = time.perf_counter()
    yield
    seconds[name] = round(time.perf_counter() - start, 3)
