"""A label for each document: from a column of its table, a CSV of file names, or a list."""

import os
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from unicodedata import normalize

from embleak.errors import InputError
from embleak.text import tables
from embleak.text.corpus import Corpus, TextSource, files_in

LabelSource = str | os.PathLike[str] | Sequence[object]

_FILE_COLUMN, _LABEL_COLUMN = "file", "label"


@dataclass(frozen=True)
class Labels:
    source: LabelSource
    encoding: str | None

    @property
    def _listing(self) -> tuple[Path, str] | None:
        """The table and its column, if the source is FILE or FILE:COLUMN."""
        if not isinstance(self.source, str | os.PathLike):
            return None
        whole = os.fspath(self.source)
        for name, column in ((whole, _LABEL_COLUMN), whole.rpartition(":")[::2]):
            if Path(name).suffix.lower() in tables.READERS:
                return Path(name), column
        return None

    @property
    def files(self) -> list[Path]:
        return files_in(self._listing[0]) if self._listing else []

    def left_out_of(self, text: TextSource) -> TextSource:
        """A list of labels often lies in the folder of the text, and is no part of it."""
        items = [Path(text)] if isinstance(text, str | os.PathLike) else list(text)
        kept: list[str | os.PathLike[str]] = []
        for item in items:
            if self.files and isinstance(item, os.PathLike) and Path(item).is_dir():
                kept += [file for file in files_in(Path(item)) if not file.samefile(self.files[0])]
            else:
                kept.append(item)
        return kept

    def of(self, corpus: Corpus) -> list[int]:
        """A number for each document's label, or -1 where no other document has that label."""
        if self._listing:
            names = self._listed(corpus, *self._listing)
        elif isinstance(self.source, str | os.PathLike):
            names = self._in_column(corpus, os.fspath(self.source))
        else:
            names = self._given(corpus, self.source)
        names = [" ".join(normalize("NFKC", name).casefold().split()) for name in names]
        for document, name in zip(corpus.documents, names, strict=True):
            if not name:
                raise InputError(f"{document.name} has no label. Give every document one.")
        counts = Counter(
            {d.number: n for d, n in zip(corpus.documents, names, strict=True)}.values()
        )
        shared = {name: n for n, name in enumerate(name for name in counts if counts[name] > 1)}
        if len(shared) < 2:
            raise InputError(
                "A classifier is tested on documents that it has not seen, so it needs two labels "
                "with two documents each. Give other labels, or leave --labels out."
            )
        return [shared.get(name, -1) for name in names]

    def _column(self, path: Path, column: str) -> dict[int, str]:
        rows = tables.READERS[path.suffix.lower()](path, column, self.encoding)
        return {number: str(value).strip() for number, value in rows}

    def _in_column(self, corpus: Corpus, column: str) -> list[str]:
        for document in corpus.documents:
            if document.file is None or document.row is None:
                raise InputError(
                    f"{document.name} is no row of a table, so it has no column '{column}'. Give "
                    f"--labels a CSV with the columns {_FILE_COLUMN} and {_LABEL_COLUMN}."
                )
        try:
            columns = {file: self._column(file, column) for file in corpus.files}
        except tables.NoColumnError as error:
            raise InputError(f"{error.lack} Name the one with the labels with --labels.") from error
        return [columns[d.file][d.row] for d in corpus.documents if d.file and d.row]

    def _listed(self, corpus: Corpus, path: Path, column: str) -> list[str]:
        try:
            files, labels = (self._column(path, name) for name in (_FILE_COLUMN, column))
        except tables.NoColumnError as error:
            raise InputError(
                f"{error.lack} It needs '{_FILE_COLUMN}' and '{_LABEL_COLUMN}', or name the "
                f"labels' column as in --labels {path.name}:author."
            ) from error
        # A file goes by its name, with as many of its folders as tell it from the others.
        endings: dict[tuple[str, ...], set[Path]] = {}
        for file in corpus.files:
            parts = _parts(str(file.parent.resolve() / file.name))
            for start in range(len(parts)):
                endings.setdefault(parts[start:], set()).add(file)
        found: dict[Path | None, str] = {}
        for row, name in files.items():
            if not name and not labels[row]:
                continue
            where, matches = (
                f"{path}, row {row}",
                endings.get(_parts(name), ()),
            )
            if len(matches) != 1:
                count = "more than one" if matches else "none"
                raise InputError(f"{where}: '{name}' names {count} of the text's files.")
            if found.setdefault(next(iter(matches)), labels[row]) != labels[row]:
                raise InputError(f"{where}: '{name}' has another label further up.")
        return [found.get(document.file, "") for document in corpus.documents]

    def _given(self, corpus: Corpus, labels: Sequence[object]) -> list[str]:
        names = ["" if label is None else str(label) for label in labels]
        numbers = [document.number for document in corpus.documents]
        if len(names) <= max(numbers):
            first = corpus.documents[next(at for at, n in enumerate(numbers) if n >= len(names))]
            raise InputError(f"There are {len(names):,} labels, so {first.name} has none.")
        if len(names) > corpus.given:
            raise InputError(
                f"Label {corpus.given + 1:,} has no document: the text has {corpus.given:,}."
            )
        return [names[number] for number in numbers]


def _parts(name: str) -> tuple[str, ...]:
    """Alike however a system writes accents and separates folders."""
    return Path(normalize("NFC", name).replace("\\", "/")).parts
