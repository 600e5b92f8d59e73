"""Read documents from files, folders, tables or memory, and split them."""

import os
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path

from embleak.errors import InputError
from embleak.options import Split
from embleak.text import split as splitting
from embleak.text import tables
from embleak.text.decode import read_text, refuse_other_formats
from embleak.text.tei import read_tei

# A lone string is a path. In a list, a `Path` is a file or folder and a string is a document.
TextSource = str | os.PathLike[str] | Iterable[str | os.PathLike[str]]

_FOLDER_LITTER = {"thumbs.db", "desktop.ini", "__macosx"}


@dataclass(frozen=True)
class Document:
    name: str  # private, like the text: it may appear on the evidence page only
    text: str
    file: Path | None = None
    row: int | None = None  # in a table
    number: int = 0  # among the files, rows and strings that were given, blank ones included


@dataclass(frozen=True)
class Corpus:
    documents: list[Document]
    files: list[Path]
    split: Split
    given: int  # documents, before blank ones were left out or any were cut into lines

    def segments(self, document: Document) -> list[str]:
        """The stretches of a document that become sequences."""
        return splitting.sentences(document.text) if self.split == "sentences" else [document.text]


def read_documents(
    source: TextSource, *, split: Split | None, column: str | None, encoding: str | None
) -> Corpus:
    """Without `split`, a lone plain-text file has a document on each line, as in word2vec."""
    corpus = read_corpus(source, split=split or "documents", column=column, encoding=encoding)
    lone = [str(path) for path in corpus.files] == [corpus.documents[0].name]
    if split is None and lone and len(corpus.documents) == 1:
        return replace(corpus, documents=_lines(corpus.documents), split="lines")
    return corpus


def read_corpus(
    source: TextSource,
    *,
    split: Split = "sentences",
    column: str | None = None,
    encoding: str | None = None,
) -> Corpus:
    """Read everything or refuse: a file left out of an audit would look as if it leaked nothing."""
    if split not in ("sentences", "lines", "documents"):
        raise InputError(f"Unknown split '{split}'. Choose sentences, lines or documents.")
    documents: list[Document] = []
    files: list[Path] = []
    items = [Path(source)] if isinstance(source, str | os.PathLike) else source
    for number, item in enumerate(items, 1):
        if isinstance(item, str):
            _refuse_path_as_text(item)
            documents.append(Document(f"text {number}", item))
        elif isinstance(item, os.PathLike):
            found = files_in(Path(item))
            read = [document for path in found for document in _read(path, column, encoding)]
            if not any(document.text.strip() for document in read):
                raise InputError(f"{item} is empty. Give a file or folder with text in it.")
            documents += read
            files += found
        else:
            raise InputError(f"Text {number} is a {type(item).__name__}, not a string or a Path.")
    given = len(documents)
    documents = [_tidy(d, number) for number, d in enumerate(documents) if d.text.strip()]
    if not documents:
        raise InputError("The text is empty. Give at least one document with text in it.")
    return Corpus(_lines(documents) if split == "lines" else documents, files, split, given)


def _lines(documents: list[Document]) -> list[Document]:
    return [
        replace(document, name=f"{document.name}, line {number}", text=line)
        for document in documents
        for number, line in enumerate(document.text.split("\n"), 1)
        if line.strip()
    ]


def _refuse_path_as_text(item: str) -> None:
    if Path(item).suffix and os.path.isfile(item):  # noqa: PTH113 - Path.is_file raises on long text
        raise InputError(
            f"'{item}' names a file, but a string in a list is taken as the text itself. "
            "Pass pathlib.Path objects to read files."
        )


def _tidy(document: Document, number: int) -> Document:
    """Plain newlines, and no half of a surrogate pair, which JSON and file names can hold."""
    name, text = (part.encode(errors="replace").decode() for part in (document.name, document.text))
    text = text.replace("\r\n", "\n").replace("\r", "\n")
    return Document(name, text, document.file, document.row, number)


def files_in(path: Path) -> list[Path]:
    if not path.exists():
        raise InputError(f"There is no file or folder {path}.")
    if not path.is_dir():
        return [path]
    return [
        file
        for entry in sorted(path.iterdir())
        if not entry.name.startswith(".") and entry.name.lower() not in _FOLDER_LITTER
        for file in files_in(entry)
    ]


def _read(path: Path, column: str | None, encoding: str | None) -> Iterator[Document]:
    suffix = path.suffix.lower()
    try:
        if path.is_file():  # A pipe can be read only once.
            refuse_other_formats(path)
        if suffix in tables.READERS:
            for number, value in tables.READERS[suffix](path, column, encoding):
                yield Document(
                    f"{path}, row {number}", tables.as_text(path, number, value), path, number
                )
        elif suffix in (".xml", ".tei"):
            yield Document(str(path), read_tei(path, encoding), path)
        elif suffix == ".json":
            raise InputError(f"{path} is JSON. Save it as JSON Lines (.jsonl), one object a line.")
        else:
            yield Document(str(path), read_text(path, encoding), path)
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror or error}.") from error
