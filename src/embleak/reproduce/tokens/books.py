"""Books as lines: one sample to test on, and the rest to train on, by genre."""

import random
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from embleak import progress
from embleak.cache import digest
from embleak.errors import InputError
from embleak.files import PathLike
from embleak.text.corpus import files_in, read_corpus
from embleak.text.tables import read_delimited

ALL = "all"
_CATALOGUE = "books.csv"
_MOST_TESTED_SHARE = 0.2


class Line(NamedTuple):
    book: int
    genre: str
    text: str


@dataclass(frozen=True)
class Books:
    test: list[Line]
    rest: list[Line]  # shuffled, and none equal to a line of the test
    genres: list[str]
    files: list[Path]

    @property
    def fingerprint(self) -> str:
        return digest([self.test, self.rest])

    def training(self, domain: str, count: int) -> list[str]:
        if domain not in (ALL, *self.genres):
            known = ", ".join([ALL, *self.genres])
            raise InputError(f"There is no genre '{domain}'. Choose from: {known}.")
        lines = [line.text for line in self.rest if domain in (ALL, line.genre)]
        if len(lines) < count:
            raise InputError(
                f"{count:,} training lines were asked for, and '{domain}' has {len(lines):,}. "
                "Give more books, or fewer --lines."
            )
        return lines[:count]


def read_books(
    data: Sequence[PathLike], column: str | None, encoding: str | None, tested: int, seed: int
) -> Books:
    """A books.csv among the files, or beside them, gives each file's genre."""
    files = [file for path in data for file in files_in(Path(path)) if file.name != _CATALOGUE]
    if not files:
        raise InputError("The data has no books. Give text files, or a folder of them.")
    catalogues = {file.with_name(_CATALOGUE) for file in files}
    genres = {
        path.with_name(name.strip()): genre.strip()
        for path in filter(Path.is_file, catalogues)
        for (_, name), (_, genre) in zip(
            *(read_delimited(path, heading, encoding) for heading in ("file", "genre")), strict=True
        )
        if name.strip()
    }
    lines = []
    with progress.step("Splitting the books", len(files)) as advance:
        for number, file in enumerate(files):
            corpus = read_corpus(file, column=column, encoding=encoding)
            texts = (text for document in corpus.documents for text in corpus.segments(document))
            lines += [Line(number, genres.get(file) or ALL, text) for text in texts]
            advance(1)
    random.Random(seed).shuffle(lines)
    test = lines[: min(tested, int(_MOST_TESTED_SHARE * len(lines)))]
    secret = {line.text for line in test}
    rest = [line for line in lines if line.text not in secret]
    return Books(test, rest, sorted({line.genre for line in test} - {ALL}), files)
