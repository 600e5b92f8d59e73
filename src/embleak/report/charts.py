"""Charts as SVG. Most have a panel for every entry that it is given."""

import base64
import io
import warnings
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from embleak.report.paper import Chart
from embleak.stats import Estimate

Series = Mapping[str, Mapping[int, float] | Mapping[float, float]]  # y by x, for each name
Point = tuple[str, int, float, float]  # a word, its group, x and y

_STYLE: Any = {
    "svg.fonttype": "none",
    "svg.hashsalt": "embleak",
    "text.parse_math": False,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "font.size": 9,
    "axes.titlesize": 10,
}
_WIDTH, _PANEL_HEIGHT = 10, 3.4
_MARKERS = "os^Dv<>p"
_GROUP_COLOURS = ("#1d2430", "#1a4f9c", "#b3261e")


def curves(
    panels: Mapping[str, Series], x: str, y: str, caption: str, *, logarithmic: bool = False
) -> Chart:
    def draw(axes: Axes, series: Series) -> None:
        for number, (name, points) in enumerate(series.items()):
            marker = _MARKERS[number % len(_MARKERS)]
            axes.plot(list(points), list(points.values()), marker=marker, ms=4, label=name)
        axes.set(xlabel=x, ylabel=y, ylim=(-0.02, 1.02), xscale="log" if logarithmic else "linear")
        if logarithmic:
            axes.xaxis.set_major_formatter("{x:,.0f}")
        axes.grid(color="#d9dde4")
        axes.legend(loc="lower right", fontsize=8)

    return _chart(panels, draw, caption, columns=2)


def heat_maps(
    panels: Mapping[str, Sequence[Sequence[float | None]]], x: str, y: str, caption: str
) -> Chart:
    def draw(axes: Axes, rows: Sequence[Sequence[float | None]]) -> None:
        image = axes.imshow(
            np.array(rows, float), "RdYlGn", vmin=0, vmax=1, aspect="auto", interpolation="none"
        )
        axes.set(xlabel=x, ylabel=y, xticks=[], yticks=[])
        axes.figure.colorbar(image)

    return _chart(panels, draw, caption, columns=3)


def word_maps(panels: Mapping[str, Sequence[Point]], caption: str) -> Chart:
    def draw(axes: Axes, points: Sequence[Point]) -> None:
        for word, group, x, y in points:
            colour, weight = _GROUP_COLOURS[group], "normal" if group else "bold"
            axes.scatter(x, y, 12 if group else 70, colour, marker=_MARKERS[group])
            axes.annotate(
                word, (x, y), (3, 3), textcoords="offset points", color=colour, weight=weight
            )
        axes.set(xticks=[], yticks=[])
        axes.margins(0.15)

    return _chart(panels, draw, caption, columns=3)


def trade_off(
    points: Mapping[str, tuple[Estimate, Estimate]],
    alternative: tuple[str, Estimate],
    limit: float,
    task: str,
) -> Chart:
    """points: by name, the usefulness and the risk."""

    def draw(axes: Axes, _: None) -> None:
        for number, (name, (x, y)) in enumerate(points.items()):
            across, up = ([[e.value - e.low], [e.high - e.value]] for e in (x, y))
            marker = _MARKERS[number % len(_MARKERS)]
            axes.errorbar(x.value, y.value, up, across, marker=marker, lw=1, label=name)
        axes.axhspan(0, limit, color="#eaf1fb", label="risk allowed")
        axes.axvline(alternative[1].value, color="#566072", linestyle="--", label=alternative[0])
        axes.set(xlabel=f"Usefulness: {task.lower()}", ylabel="Risk", ylim=(-0.03, 1.03))
        for axis in (axes.xaxis, axes.yaxis):
            axis.set_major_formatter("{x:.0%}")
        axes.legend(loc="upper left", bbox_to_anchor=(1, 1), frameon=False)

    caption = "Risk against usefulness, with 95% intervals. Lower and further right is better."
    return _chart({"": None}, draw, caption, columns=1)


def _chart[Panel](
    panels: Mapping[str, Panel], draw: Callable[[Axes, Panel], None], caption: str, columns: int
) -> Chart:
    rows, svg = -(-len(panels) // columns), io.BytesIO()
    with matplotlib.rc_context(_STYLE), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph")  # The browser draws the text, in its own fonts.
        figure = Figure((_WIDTH, _PANEL_HEIGHT * rows), layout="constrained")
        for number, (title, panel) in enumerate(panels.items(), 1):
            draw(figure.add_subplot(rows, columns, number, title=title), panel)
        figure.savefig(svg, format="svg", metadata={"Date": None})
    return Chart(base64.b64encode(svg.getvalue()).decode(), caption)
