"""Choices and defaults that the command line and Python share. Quick to import."""

from collections.abc import Sequence
from typing import Literal

from embleak.errors import InputError

Split = Literal["sentences", "lines", "documents"]
Setup = Literal["full", "quick"]
Pooling = Literal["none", "first", "mean", "sum"]
POOLINGS: tuple[Pooling, ...] = ("none", "first", "mean", "sum")
Method = Literal["cbow", "skipgram", "glove"]

# Sequences in an audit's sample: enough to know a rate to within about two points.
SAMPLE = 2000
# Tokens that a gray box may have encoded: as many as InvBERT's 27,240 lines hold.
QUERIES = 490_000

# Sequences that each defence is attacked on in a comparison, and the risk that it may leave.
COMPARED, MAX_RISK = 150, 0.1

# Documents in a report, and sequences in a table of evidence. More are slow to open.
LISTED = 5000

COMPARISON_FILES = ("report.html", "report.json")
AUDIT_FILES = (*COMPARISON_FILES, "evidence.html")


def check_seed(seed: int) -> None:
    if not 0 <= seed < 2**63:
        raise InputError(f"The seed is {seed}. Give a whole number from 0 to 2^63 - 1.")


def check_choices[Name: str](
    kind: str, chosen: Sequence[Name], known: Sequence[Name]
) -> list[Name]:
    """Each once, or all that are known if none is chosen."""
    for name in (chosen := [chosen] if isinstance(chosen, str) else chosen):  # type: ignore[list-item]
        if name not in known:
            raise InputError(f"Unknown {kind} '{name}'. Choose from: {', '.join(known)}.")
    return list(dict.fromkeys(chosen or known))
