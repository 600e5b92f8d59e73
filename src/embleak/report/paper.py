"""The result of reproducing a paper: one page of tables and charts, and its figures as JSON."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from embleak.files import PathLike, write_together
from embleak.report.pages import render

Value = str | list[tuple[str, bool]]  # plain, or in stretches that may be marked


@dataclass(frozen=True)
class Heading:
    heading: str


@dataclass(frozen=True)
class Table:
    header: Sequence[str]
    rows: Sequence[Sequence[Value]]  # a short row ends in blanks
    caption: str = ""
    labels: int = 1  # columns of words, before those of numbers
    is_main: bool = False  # shown in the terminal too


@dataclass(frozen=True)
class Chart:
    svg: str  # in base 64
    caption: str


Block = Heading | Table | Chart | str


def rate(value: float | None, *interval: float) -> str:
    if value is None:
        return ""
    return f"{value:.3f}" + (" ({:.3f} to {:.3f})".format(*interval) if interval else "")


def duration(seconds: float) -> str:
    return f"{seconds:.1f} s" if seconds < 10 else f"{seconds:,.0f} s"


@dataclass(frozen=True, repr=False)
class Reproduction:
    paper: str
    title: str
    settings: Mapping[str, object]
    blocks: Sequence[Block]
    figures: Mapping[str, object]  # the paper's, and every cell's

    @property
    def tables(self) -> list[Table]:
        return [block for block in self.blocks if isinstance(block, Table)]

    def save(self, folder: PathLike) -> None:
        """Write the page and the JSON. Both quote the data, so only their owner can read them."""
        everything = {"format_version": 1, "paper": self.paper, "settings": self.settings}
        contents = {
            Path(folder, f"{self.paper}.html"): render("reproduction.html", result=self),
            Path(folder, f"{self.paper}.json"): json.dumps({**everything, **self.figures}) + "\n",
        }
        write_together(contents, private=contents)

    def __repr__(self) -> str:
        return f"<Reproduction: {self.title}>"

    def _repr_html_(self) -> str:
        return render("blocks.html", blocks=self.blocks)
