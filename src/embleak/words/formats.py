"""Read word vectors from any of the usual files, recognised by content, and write them."""

import codecs
import gzip
import io
import os
import re
import shutil
import struct
import tempfile
import zlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from embleak import progress
from embleak.errors import InputError, first_line
from embleak.files import whole_file
from embleak.words import word2vec
from embleak.words.flat_files import read_flat, truncated
from embleak.words.vectors import WordVectors

# Also a gensim model or its KeyedVectors, which have no types.
VectorSource = str | os.PathLike[str] | WordVectors | Mapping[str, Any] | Any

_FASTTEXT_MAGIC = 793712314
_SIGNATURES = {
    b"version https://git-lfs": "is a Git LFS pointer, not the vectors. Run `git lfs pull` first",
    b"PK\x03\x04": "is a zip file. Unpack it first",
    b"BZh9": "is compressed with bzip2. Unpack it first",
    b"\x93NUMPY": "is a NumPy array, which has no words. Give the model that it belongs to",
    codecs.BOM_UTF16_LE: "is in UTF-16. Save it as UTF-8",
    codecs.BOM_UTF16_BE: "is in UTF-16. Save it as UTF-8",
}


def read_vectors(
    source: VectorSource,
    *,
    encoding: str | None = None,
    trust_pickle: bool = False,
    name: str = "vectors",
) -> WordVectors:
    """Word vectors from a file, a gensim model, or a mapping from each word to its vector.

    `encoding` is for a file whose words are not UTF-8. gensim's own model files are pickles, which
    can run any code: they are read only with `trust_pickle`. Errors call vectors that come from no
    file by `name`.
    """
    if isinstance(source, WordVectors):
        return replace(source, name=f"`{name}`") if source.name.startswith("`") else source
    if not isinstance(source, str | os.PathLike):
        return _from_memory(source, f"`{name}`")
    path = Path(source)
    try:
        with path.open("rb") as raw:
            file = gzip.GzipFile(fileobj=raw) if raw.peek(2)[:2] == b"\x1f\x8b" else raw
            head = file.peek(64)[:64]
            if not head.strip():
                raise InputError(f"{path} is empty. Give a file of word vectors.")
            for signature, reason in _SIGNATURES.items():
                if head.startswith(signature):
                    raise InputError(f"{path} {reason}.")
            if re.match(rb"\x80[\x02-\x05][^\0]", head):
                return _read_pickle(file, path, trust_pickle)
            if _is_fasttext(head):
                return _read_fasttext(file, path, encoding)
            return _read_flat(file, raw, path, encoding)
    except (EOFError, zlib.error, gzip.BadGzipFile) as error:
        raise truncated(path, first_line(error)) from error
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror or error}.") from error


def write_vectors(table: WordVectors, path: Path) -> None:
    """By the name: .bin is word2vec binary, .model a gensim model, and others word2vec text."""
    compressed = path.suffix.lower() == ".gz"
    suffix = Path(path.stem if compressed else path.name).suffix.lower()
    if suffix == ".bin" and any(" " in word for word in table.words):
        raise InputError(f"{path}: the binary format cannot hold words with spaces. Write .txt.")
    with (
        whole_file(path) as draft,
        draft.open("wb") as raw,
        # With no name and no time in it, the same vectors give the same file.
        gzip.GzipFile("", "wb", 1, raw, mtime=0) if compressed else raw as file,
    ):
        if suffix == ".model":
            word2vec.to_gensim(table).save(file)
            return
        file.write(b"%d %d\n" % table.vectors.shape)
        numbers = b" ".join([b"%.9g"] * table.dim)
        for word, vector in zip(table.words, table.vectors.astype("<f4"), strict=True):
            row = vector.tobytes() if suffix == ".bin" else numbers % tuple(vector.tolist())
            file.write(b"%s %s\n" % (word.encode(), row))


def _from_memory(source: Any, name: str) -> WordVectors:
    if hasattr(getattr(source, "wv", source), "index_to_key"):
        return word2vec.from_gensim(source, name)
    try:
        vectors = np.array(list(source.values()), dtype=np.float32)
    except (AttributeError, TypeError, ValueError) as error:
        raise InputError(
            f"{name} is a {type(source).__name__}. Expected a gensim model, or a mapping from "
            "words to vectors of one length."
        ) from error
    return WordVectors([str(word) for word in source], vectors, name=name)


def _read_flat(
    file: io.BufferedIOBase, raw: io.BufferedReader, path: Path, encoding: str | None
) -> WordVectors:
    with progress.step("Reading vectors", path.stat().st_size) as advance:
        done = 0

        def report() -> None:
            nonlocal done
            if raw.seekable():
                advance(raw.tell() - done)
                done = raw.tell()

        keys, vectors = read_flat(file, path, report)
    words = _decode(keys, path, encoding)
    rows = {word: row for row, word in reversed(list(enumerate(words)))}
    table = WordVectors(words, vectors, name=str(path))
    # Of a repeated word, the first vector counts, as in gensim.
    return table if len(rows) == len(words) else table.subset(np.sort(list(rows.values())))


def _decode(keys: list[bytes], path: Path, encoding: str | None) -> list[str]:
    """`encoding` is the text files' too, so it applies only to words that are not UTF-8."""
    try:
        # word2vec cuts long words short, even inside a character.
        decoded = [codecs.utf_8_decode(key, "strict", False) for key in keys]
        if encoding is None or sum(used for _, used in decoded) == sum(map(len, keys)):
            return [w + "\ufffd" * (n < len(k)) for (w, n), k in zip(decoded, keys, strict=True)]
    except UnicodeError:
        pass
    try:
        return [key.decode(encoding or "utf-8") for key in keys]
    except (UnicodeError, LookupError) as error:
        raise _wrong_encoding(path, encoding) from error


def _wrong_encoding(path: Path, encoding: str | None) -> InputError:
    return InputError(
        f"The words in {path} are not in {encoding or 'UTF-8'}. Name their encoding with "
        "--encoding, such as latin-1."
    )


def _is_fasttext(head: bytes) -> bool:
    """The oldest layout has no magic number, and begins with the training options."""
    first, *_, loss, model = struct.unpack("<8i", head[:32].ljust(32))
    return bool(first == _FASTTEXT_MAGIC or (1 <= loss <= 4 and 1 <= model <= 3))


def _read_fasttext(file: io.BufferedIOBase, path: Path, encoding: str | None) -> WordVectors:
    from gensim.models.fasttext import load_facebook_model  # slow to import

    with _for_gensim(file, path) as name:
        for attempt in dict.fromkeys(("utf-8", encoding or "utf-8")):
            model = load_facebook_model(name, attempt)
            # gensim writes a byte that it cannot decode as an escape.
            if not any(re.search(r"\\x[89a-f][0-9a-f]", word) for word in model.wv.index_to_key):
                return word2vec.from_gensim(model, str(path))
    raise _wrong_encoding(path, encoding)


def _read_pickle(file: io.BufferedIOBase, path: Path, trusted: bool) -> WordVectors:
    if not trusted:
        raise InputError(
            f"{path} is a pickle, such as gensim saves, and opening one can run any code. If you "
            "trust its source, add --trust-pickle."
        )
    from gensim.utils import SaveLoad  # slow to import

    with _for_gensim(file, path) as name:
        return _from_memory(SaveLoad.load(name), str(path))


@contextmanager
def _for_gensim(file: io.BufferedIOBase, path: Path) -> Iterator[str]:
    """A name that gensim will read rightly: it goes by the extension, and fetches addresses."""
    try:
        if isinstance(file, gzip.GzipFile) == (path.suffix == ".gz"):
            yield str(path.absolute())
        else:
            with tempfile.TemporaryDirectory() as folder:
                with Path(folder, "vectors").open("wb") as copy:
                    shutil.copyfileobj(file, copy)
                yield copy.name
    except InputError:
        raise
    except FileNotFoundError as error:
        raise InputError(f"{path} needs the file {error.filename} beside it.") from error
    except Exception as error:  # A damaged model fails in any number of ways.
        raise truncated(path, first_line(error)) from error
