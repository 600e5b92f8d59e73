"""Choices and defaults that the command line and Python share. Quick to import."""

from typing import Literal

Split = Literal["sentences", "lines", "documents"]
Setup = Literal["full", "quick"]

# Sequences in an audit's sample: enough to know a rate to within about two points.
SAMPLE = 2000

AUDIT_FILES = ("report.html", "report.json", "evidence.html")
