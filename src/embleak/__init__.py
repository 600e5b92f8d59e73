"""Find out how much text your embeddings give away, before you publish them."""

from typing import TYPE_CHECKING

from embleak.errors import InputError, MismatchError
from embleak.exports import on_first_use

if TYPE_CHECKING:
    from embleak import progress, reproduce, tokens, words
    from embleak.inspection import inspect

__version__ = "0.1.0"
__all__ = ["InputError", "MismatchError", "inspect", "progress", "reproduce", "tokens", "words"]
__getattr__ = on_first_use(
    __name__,
    {
        "inspect": ".inspection",
        "progress": ".progress",
        "reproduce": ".reproduce",
        "tokens": ".tokens",
        "words": ".words",
    },
)
