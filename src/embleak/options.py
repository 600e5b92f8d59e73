"""Choices and defaults that the command line and Python share. Quick to import."""

from typing import Literal

from embleak.errors import InputError

Split = Literal["sentences", "lines", "documents"]
Setup = Literal["full", "quick"]
Method = Literal["cbow", "skipgram", "glove"]

# Sequences in an audit's sample: enough to know a rate to within about two points.
SAMPLE = 2000

AUDIT_FILES = ("report.html", "report.json", "evidence.html")


def check_seed(seed: int) -> None:
    if not 0 <= seed < 2**63:
        raise InputError(f"The seed is {seed}. Give a whole number from 0 to 2^63 - 1.")
