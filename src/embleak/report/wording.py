"""The words that the pages and the terminal use for an audit's findings."""

import math

from embleak.tokens.results import Findings

MEASURES = {
    "exact_sequences": "Exact sequences",
    "token_accuracy": "Token accuracy",
    "rare_words": "Rare words",
    "names": "Names",
    "numbers": "Numbers",
    "bleu": "BLEU",
    "precision_3gram": "3-gram precision",
    "precision_4gram": "4-gram precision",
}

_MOST = 0.5


def percent(rate: float) -> str:
    """Never 0% or 100% unless it is."""
    if 0 < rate < 0.001:
        return f"{math.ceil(10_000 * rate) / 100}%"
    if 0.999 < rate < 1:
        return f"{math.floor(10_000 * rate) / 100}%"
    return f"{100 * rate:.1f}".removesuffix(".0") + "%"


def unit(findings: Findings) -> str:
    """What this audit's sequences are, to a reader who does not know the term."""
    return {"sentences": "sentences", "lines": "lines"}.get(findings.method.split or "", "passages")


def verdict(findings: Findings) -> str:
    """One sentence: what was recovered, and by what kind of attacker."""
    risk, measures = findings.risk, findings.scores.measures
    if risk is None:
        return f"This audit is inconclusive: {findings.inconclusive}."
    exact = measures["exact_sequences"].attack.value
    recovered = f"{percent(exact)} of the {unit(findings)} word for word"
    if exact < _MOST:
        other = "rare_words" if risk.measure == "rare_words" else "token_accuracy"
        what = "rare words" if other == "rare_words" else "words and word pieces"
        recovered = f"{percent(measures[other].attack.value)} of the {what}, and {recovered}"
    if risk.value >= _MOST:
        lead = "These vectors give the text away"
    elif risk.low > 0:
        lead = "These vectors give part of the text away"
    else:
        lead = "This attack did little better than guessing, though a stronger one may"
    return f"{lead}: an attacker with the same encoder recovered {recovered}."


def scope(findings: Findings) -> str:
    coverage = findings.coverage
    whole = f"{coverage.sequences:,} {unit(findings)}"
    part = f"a random sample of {coverage.attacked:,} of the"
    return (
        f"Measured on {'all' if coverage.attacked == coverage.sequences else part} {whole}, "
        f"from {coverage.documents:,} document{'s' * (coverage.documents != 1)}."
    )
