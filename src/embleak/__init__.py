"""Find out how much text your embeddings give away, before you publish them."""

import importlib
from typing import TYPE_CHECKING

from embleak.errors import InputError, MismatchError

if TYPE_CHECKING:
    from embleak import progress, reproduce, tokens, words
    from embleak.inspection import inspect

__version__ = "0.1.0"
__all__ = ["InputError", "MismatchError", "inspect", "progress", "reproduce", "tokens", "words"]


def __getattr__(name: str) -> object:
    """Import on first use: PyTorch takes seconds to load."""
    if name == "inspect":
        return importlib.import_module("embleak.inspection").inspect
    if name in __all__:
        return importlib.import_module(f"embleak.{name}")
    raise AttributeError(f"module 'embleak' has no attribute '{name}'")
