"""Fitted attacks, kept between runs. Nothing made from private text or a release comes here."""

import hashlib
import logging
import os
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import platformdirs
from numpy.typing import NDArray
from safetensors import SafetensorError
from safetensors.numpy import load_file, save_file

from embleak.files import whole_file

Arrays = dict[str, NDArray[Any]]

log = logging.getLogger(__name__)


def folder() -> Path:
    return Path(os.environ.get("EMBLEAK_CACHE") or platformdirs.user_cache_dir("embleak"))


def cached(kind: str, key: Sequence[object], fit: Callable[[], Arrays]) -> Arrays:
    """What `fit` returns, from an earlier run if there was one. `key` is all that affects it."""
    path = folder() / f"{kind}-{hashlib.sha256(repr(key).encode()).hexdigest()[:24]}.safetensors"
    try:
        return load_file(path)
    except (OSError, SafetensorError):
        arrays = fit()
    try:
        with whole_file(path, private=True) as draft:
            save_file(arrays, draft)
    except (OSError, SafetensorError) as error:
        log.warning("The set-up could not be cached, and will run again next time: %s", error)
    return arrays
