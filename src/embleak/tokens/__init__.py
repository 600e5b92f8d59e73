"""Per-token vectors from a transformer: encode a text, invert a release, or audit the two."""

from typing import TYPE_CHECKING

from embleak.exports import on_first_use

if TYPE_CHECKING:
    from embleak.report.comparison import Comparison
    from embleak.tokens.auditing import audit
    from embleak.tokens.comparing import compare
    from embleak.tokens.encoding import encode
    from embleak.tokens.fingerprint import Identification, identify
    from embleak.tokens.formats import read_release
    from embleak.tokens.gray_box import GrayBox
    from embleak.tokens.inversion import Inversion, invert
    from embleak.tokens.loading import load_encoder
    from embleak.tokens.release import Release
    from embleak.tokens.results import Audit

__all__ = [
    "Audit",
    "Comparison",
    "GrayBox",
    "Identification",
    "Inversion",
    "Release",
    "audit",
    "compare",
    "encode",
    "identify",
    "invert",
    "load_encoder",
    "read_release",
]
__getattr__ = on_first_use(
    __name__,
    {
        "Audit": ".results",
        "Comparison": "embleak.report.comparison",
        "GrayBox": ".gray_box",
        "Identification": ".fingerprint",
        "Inversion": ".inversion",
        "Release": ".release",
        "audit": ".auditing",
        "compare": ".comparing",
        "encode": ".encoding",
        "identify": ".fingerprint",
        "invert": ".inversion",
        "load_encoder": ".loading",
        "read_release": ".formats",
    },
)
