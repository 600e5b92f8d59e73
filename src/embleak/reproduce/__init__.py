"""Each paper's experiments, beside its own figures, the control and the default attack."""

from typing import TYPE_CHECKING

from embleak.exports import on_first_use

if TYPE_CHECKING:
    from embleak.reproduce.tokens.protocol import invbert
    from embleak.reproduce.words.protocol import invernet

__all__ = ["invbert", "invernet"]
__getattr__ = on_first_use(__name__, {"invbert": ".tokens.protocol", "invernet": ".words.protocol"})
