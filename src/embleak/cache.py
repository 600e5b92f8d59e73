"""Fitted attacks, kept between runs. Nothing made from private text or a release comes here."""

import hashlib
import logging
import os
import re
import zlib
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import Any

import numpy as np
import platformdirs
from numpy.typing import NDArray
from safetensors import SafetensorError
from safetensors.numpy import load_file, save_file

from embleak.files import whole_file

Arrays = dict[str, NDArray[Any]]

_CHECKSUM = "checksum"
# An entry, or the draft of one whose run was killed. The folder may hold the user's files too.
_OWN = re.compile(r"(?P<kind>[\w-]+)-[0-9a-f]{24}\.safetensors|\.[0-9a-f]{16}\.part")

log = logging.getLogger(__name__)
_elsewhere: ContextVar[Path | None] = ContextVar("elsewhere", default=None)


def folder() -> Path:
    usual = os.environ.get("EMBLEAK_CACHE") or platformdirs.user_cache_dir("embleak")
    return _elsewhere.get() or Path(usual)


@contextmanager
def kept_in(other: Path) -> Iterator[None]:
    """Use another folder, for attacks whose text must not reach the user's cache."""
    token = _elsewhere.set(other)
    try:
        yield
    finally:
        _elsewhere.reset(token)


def digest(key: Sequence[object]) -> str:
    return hashlib.sha256(repr(key).encode()).hexdigest()[:24]


def cached(kind: str, key: Sequence[object], fit: Callable[[], Arrays]) -> Arrays:
    """What `fit` returns, from an earlier run if there was one. `key` is all that affects it."""
    if (arrays := load(kind, key)) is None:
        save(kind, key, arrays := fit())
    return arrays


def load(kind: str, key: Sequence[object]) -> Arrays | None:
    """None if there is no such entry, or it is damaged."""
    try:
        arrays = load_file(_path(kind, key))
        stated = arrays.pop(_CHECKSUM)
    except OSError, SafetensorError, KeyError, TypeError:
        return None
    return arrays if np.array_equal(stated, _checksum(arrays)) else None


def save(kind: str, key: Sequence[object], arrays: Arrays) -> None:
    try:
        with whole_file(_path(kind, key), private=True) as draft:
            save_file(arrays | {_CHECKSUM: _checksum(arrays)}, draft)
    except (OSError, SafetensorError) as error:
        log.warning("The set-up could not be cached, and will run again next time: %s", error)


@dataclass(frozen=True)
class Entry:
    path: Path
    kind: str
    size: int  # in bytes
    made: datetime


def entries() -> list[Entry]:
    """The oldest first."""
    found = []
    for path in folder().glob("*"):
        if (own := _OWN.fullmatch(path.name)) and path.is_file():
            status = path.stat()
            made = datetime.fromtimestamp(status.st_mtime)
            found.append(Entry(path, own["kind"] or "unfinished", status.st_size, made))
    return sorted(found, key=lambda entry: entry.made)


def clear() -> list[Entry]:
    """Delete the entries, and return what they were."""
    for entry in (found := entries()):
        entry.path.unlink(missing_ok=True)
    return found


def _checksum(arrays: Arrays) -> NDArray[np.int64]:
    total = 0
    for name, array in sorted(arrays.items()):
        total = zlib.crc32(repr([name, array.dtype.str, array.shape]).encode(), total)
        total = zlib.crc32(np.ascontiguousarray(array), total)
    return np.array([total])


def _path(kind: str, key: Sequence[object]) -> Path:
    return folder() / f"{kind}-{digest(key)}.safetensors"
