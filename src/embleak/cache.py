"""Fitted attacks, kept between runs. Nothing made from private text or a release comes here."""

import hashlib
import logging
import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path
from typing import Any

import platformdirs
from numpy.typing import NDArray
from safetensors import SafetensorError
from safetensors.numpy import load_file, save_file

from embleak.files import whole_file

Arrays = dict[str, NDArray[Any]]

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
    try:
        return load_file(_path(kind, key))
    except OSError, SafetensorError:
        return None


def save(kind: str, key: Sequence[object], arrays: Arrays) -> None:
    try:
        with whole_file(_path(kind, key), private=True) as draft:
            save_file(arrays, draft)
    except (OSError, SafetensorError) as error:
        log.warning("The set-up could not be cached, and will run again next time: %s", error)


def _path(kind: str, key: Sequence[object]) -> Path:
    return folder() / f"{kind}-{digest(key)}.safetensors"
