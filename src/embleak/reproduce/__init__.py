"""Each paper's experiments, beside its own figures, the control and the default attack."""

import importlib
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from embleak.reproduce.tokens.protocol import invbert
    from embleak.reproduce.words.protocol import invernet

__all__ = ["invbert", "invernet"]
_PACKAGES = {"invbert": "tokens", "invernet": "words"}


def __getattr__(name: str) -> object:
    """Import on first use: the processes that train shadows have no need of PyTorch."""
    if name in _PACKAGES:
        return getattr(importlib.import_module(f"{__name__}.{_PACKAGES[name]}.protocol"), name)
    raise AttributeError(f"module '{__name__}' has no attribute '{name}'")
