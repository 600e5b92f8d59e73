"""A data set of news items, preprocessed as in the thesis (section 5.2.1)."""

from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from unicodedata import normalize

import numpy as np
from scipy.sparse import csr_array

from embleak.cache import digest
from embleak.errors import InputError
from embleak.files import PathLike
from embleak.text.corpus import read_documents
from embleak.text.tables import NoColumnError
from embleak.words.counting import Text
from embleak.words.preprocess import PREPROCESSORS
from embleak.words.vectors import Indices

_TEXT_COLUMNS, _SECTION_COLUMN = ("title", "description", "text"), "label"


@dataclass(frozen=True, eq=False)
class News:
    name: str
    items: list[list[str]]  # no two alike
    sections: Indices  # each item's
    section_names: list[str]
    files: list[Path]

    @cached_property
    def text(self) -> Text:
        return Text.of([item] for item in self.items)

    @cached_property
    def holds(self) -> csr_array:
        """(items, words): 1 where the item has the word."""
        text = self.text
        counts = csr_array((np.ones(len(text.ids)), (text.documents, text.ids)))
        return (counts > 0).astype(np.int32)

    @cached_property
    def fingerprint(self) -> str:
        return digest([self.items, self.sections.tolist()])


def read_news(path: PathLike, columns: Sequence[str], encoding: str | None) -> News:
    """An item is a table's row, with its text columns joined. Plain text is all one section."""

    def read(column: str) -> dict[str, str]:
        corpus = read_documents(Path(path), split=None, column=column, encoding=encoding)
        files[:] = corpus.files
        return {document.name: normalize("NFC", document.text) for document in corpus.documents}

    files: list[Path] = []
    parts: dict[str, dict[str, None]] = defaultdict(dict)
    for column in columns or _TEXT_COLUMNS:
        with suppress(*([] if columns else [NoColumnError])):
            for name, text in read(column).items():
                parts[name][text] = None
    if not parts:
        usual = ", ".join(_TEXT_COLUMNS)
        raise InputError(f"{path} has none of the columns {usual}. Name its text with --column.")
    labels: dict[str, str] = {}
    with suppress(NoColumnError):
        labels = {
            n: s.strip().lower() for n, s in read(_SECTION_COLUMN).items() if s not in parts[n]
        }
    items = {
        tuple(words): labels.get(name, "")
        for name, texts in parts.items()
        if (words := PREPROCESSORS["thesis"](" ".join(texts)))
    }
    if not items:
        raise InputError(f"{path} has only stop words and punctuation. Give English text.")
    names, sections = np.unique(list(items.values()), return_inverse=True)
    return News(Path(path).stem, list(map(list, items)), sections, names.tolist(), files)
