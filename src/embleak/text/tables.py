"""One column of a CSV, TSV, JSON Lines or Parquet file. Each row is a document."""

import csv
import io
import json
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from embleak.errors import InputError, first_line
from embleak.text.decode import read_text

Rows = list[tuple[int, Any]]  # a row's number, as its owner would count it, and its value

_DEFAULT_COLUMN = "text"
# How far down a header is looked for, since spreadsheets often have a title above it.
_HEADER_ROWS = 20
_LONGEST_CELL = 2**31 - 1
_ADVICE = "Name the one with the text with --column."


class NoColumnError(InputError):
    """A table lacks the column that was asked for."""

    def __init__(self, lack: str) -> None:
        super().__init__(f"{lack} {_ADVICE}")
        self.lack = lack


def read_delimited(path: Path, column: str | None, encoding: str | None) -> Rows:
    text = read_text(path, encoding)
    csv.field_size_limit(_LONGEST_CELL)
    delimiters = "\t" if path.suffix.lower() == ".tsv" else ",;\t|"
    delimiter, header_row, header = _find_header(text, delimiters, column or _DEFAULT_COLUMN)
    place = _choose_column(path, header, column)
    try:
        rows = (
            _tab_rows(text, len(header))
            if delimiter == "\t"
            else list(_rows(text, delimiter, strict=True))
        )
    except csv.Error as error:
        raise InputError(
            f"{path} has a quotation mark that does not pair up ({error}). "
            'Inside a quoted cell, write " as "".'
        ) from error
    found = []
    for number, cells in enumerate(rows[header_row + 1 :], header_row + 2):
        if any(cell.strip() for cell in cells[len(header) :]):
            raise InputError(
                f"{path}, row {number}: found {len(cells)} cells, but the header has "
                f"{len(header)}. Put quotes around text that contains {delimiter!r}."
            )
        found.append((number, cells[place] if place < len(cells) else ""))
    return found


def _rows(text: str, delimiter: str, *, strict: bool = False) -> Iterator[list[str]]:
    return csv.reader(
        io.StringIO(text), delimiter=delimiter, strict=strict, skipinitialspace=delimiter != "\t"
    )


def _tab_rows(text: str, columns: int) -> list[list[str]]:
    """Spreadsheets quote a TSV's cells. Scripts mostly do not, and their quotes are then text."""
    unquoted = [line.split("\t") for line in text.split("\n")]
    try:
        quoted = list(_rows(text, "\t", strict=True))
    except csv.Error:
        return unquoted
    swallowed_rows = any("\t" in cell and "\n" in cell for cells in quoted for cell in cells)
    regular = all(len(cells) == columns for cells in unquoted if any(cells))
    return unquoted if swallowed_rows and regular else quoted


def _find_header(text: str, delimiters: str, column: str) -> tuple[str, int, list[str]]:
    """The first row that names the column, else the first row, with the delimiter that fits."""
    options = [
        (not _matching(cells, column), row, -len(cells), order, cells)
        for order, delimiter in enumerate(delimiters)
        for row, cells in zip(range(_HEADER_ROWS), _rows(text, delimiter), strict=False)
        if any(cell.strip() for cell in cells)
    ]
    _, row, _, order, cells = min(options, default=(True, 0, 0, 0, []))
    return delimiters[order], row, cells


def read_json_lines(path: Path, column: str | None, encoding: str | None) -> Rows:
    records = []
    for number, line in enumerate(read_text(path, encoding).split("\n"), 1):
        if not line.strip():
            continue
        try:
            record = json.loads(line)
        except ValueError, RecursionError:
            record = None
        if not isinstance(record, dict):
            raise InputError(f"{path}, line {number}: expected one JSON object on each line.")
        records.append((number, record))
    names = list(dict.fromkeys(name for _, record in records for name in record))
    name = names[_choose_column(path, names, column)]
    return [(number, _present(record.get(name))) for number, record in records]


def read_parquet(path: Path, column: str | None, encoding: str | None) -> Rows:
    import pyarrow.parquet  # slow to import

    try:
        file = pyarrow.parquet.ParquetFile(path)
        names = file.schema_arrow.names
        values = file.read([names[_choose_column(path, names, column)]]).column(0).to_pylist()
    except pyarrow.ArrowException as error:
        raise InputError(f"{path} is not a whole Parquet file: {first_line(error)}.") from error
    return list(enumerate(map(_present, values), 1))


def _present(value: object) -> object:
    return "" if value is None or value != value else value  # pandas writes a missing cell as NaN


def as_text(path: Path, number: int, value: object) -> str:
    if not isinstance(value, str):
        raise InputError(
            f"{path}, row {number}: expected text, found {type(value).__name__}. "
            "Name the text column with --column."
        )
    return value


def _matching(names: Sequence[str], wanted: str) -> list[int]:
    exact = [place for place, name in enumerate(names) if name == wanted]
    loose = [place for place, name in enumerate(names) if name.strip().lower() == wanted.lower()]
    return exact or loose


def _choose_column(path: Path, names: Sequence[str], column: str | None) -> int:
    if not names:
        raise InputError(f"{path} is empty. Give a file with text in it.")
    wanted = column or _DEFAULT_COLUMN
    places = _matching(names, wanted)
    if len(places) != 1:
        listed = ", ".join(repr(name[:40]) for name in names[:20])
        lack = f"column '{wanted}'. Its columns are {listed}."
        if places:
            raise InputError(f"{path} has more than one {lack} {_ADVICE}")
        raise NoColumnError(f"{path} has no {lack}")
    return places[0]


READERS = {
    ".csv": read_delimited,
    ".tsv": read_delimited,
    ".jsonl": read_json_lines,
    ".ndjson": read_json_lines,
    ".parquet": read_parquet,
}
