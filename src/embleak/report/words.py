"""What the pages and the terminal say of a word audit."""

import math

from embleak.report.wording import counted, despite, lead, percent
from embleak.stats import Risk
from embleak.words.results import RISK_MEASURES, Findings
from embleak.words.scores import DocumentScore

MEASURES = {
    "pair_f1": "Word pairs (F1)",
    "members": "Members found at 1% false positives",
    "private_words": "Words that only the text has",
    "precision_3gram": "3-gram precision of phrases",
    "precision_4gram": "4-gram precision of phrases",
}
IN_TERMINAL = (*RISK_MEASURES, "precision_4gram")

# The ROC's axes run from 10 to minus this power, up to 1.
DECADES = 3


def verdict(findings: Findings, risk: Risk) -> str:
    """One sentence: what was recovered, and by what kind of attacker."""
    rates = {name: percent(found.attack.value) for name, found in findings.scores.measures.items()}
    phrases = {
        "pair_f1": "rebuilt {} of its pairs of neighbouring words",
        "members": "recognised {} of its documents",
        "private_words": "read {} of the words that only it has",
    }
    second = "members" if risk.measure == "pair_f1" else "pair_f1"
    found = [phrases[name].format(rates[name]) for name in (risk.measure, second) if name in rates]
    start = lead(
        risk,
        high="These vectors give much away about the text",
        some="These vectors give something away about the text",
    )
    start += despite(findings.method.defence, risk)
    had = "them alone" if findings.method.pretrained == "none" else "the pretrained vectors"
    return f"{start}: an attacker with {had} {' and '.join(found)}."


def scope(findings: Findings) -> str:
    coverage = findings.coverage
    measured = f"Measured on {counted(coverage.documents, 'document')}"
    if findings.method.pretrained == "none":
        return f"{measured}. The release lists {counted(coverage.new_words, 'word')} of the text."
    return (
        f"{measured}. Training moved {counted(coverage.words_moved, 'word')}, of which "
        f"{coverage.new_words:,} are new, and can be read straight from the release."
    )


def most_exposed(findings: Findings) -> list[DocumentScore]:
    return sorted(findings.scores.documents, key=lambda document: -document.exposure)


def on_axis(rate: float) -> float:
    """A rate's place on a log axis of length 100."""
    return round(100 + 100 * math.log10(max(rate, 10**-DECADES)) / DECADES, 2)
