"""Static word vectors: train or fine-tune them, invert a release, or audit the two."""

from typing import TYPE_CHECKING

from embleak.exports import on_first_use

if TYPE_CHECKING:
    from embleak.report.comparison import Comparison
    from embleak.words.auditing import audit
    from embleak.words.comparing import compare
    from embleak.words.formats import read_vectors
    from embleak.words.inversion import Inversion, invert
    from embleak.words.recipe import Recipe
    from embleak.words.results import Audit
    from embleak.words.training import train
    from embleak.words.vectors import WordVectors

__all__ = [
    "Audit",
    "Comparison",
    "Inversion",
    "Recipe",
    "WordVectors",
    "audit",
    "compare",
    "invert",
    "read_vectors",
    "train",
]
__getattr__ = on_first_use(
    __name__,
    {
        "Audit": ".results",
        "Comparison": "embleak.report.comparison",
        "Inversion": ".inversion",
        "Recipe": ".recipe",
        "WordVectors": ".vectors",
        "audit": ".auditing",
        "compare": ".comparing",
        "invert": ".inversion",
        "read_vectors": ".formats",
        "train": ".training",
    },
)
