"""What the pages and the terminal say of a token audit."""

from embleak.report.wording import MOST, counted, lead, percent
from embleak.stats import Risk
from embleak.tokens.results import Findings
from embleak.tokens.scores import RISK_MEASURES, DocumentScore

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
IN_TERMINAL = (*RISK_MEASURES, "names", "numbers", "bleu")


def unit(findings: Findings) -> str:
    """What this audit's sequences are, to a reader who does not know the term."""
    return {"sentences": "sentences", "lines": "lines"}.get(findings.method.split or "", "passages")


def verdict(findings: Findings, risk: Risk) -> str:
    """One sentence: what was recovered, and by what kind of attacker."""
    measures = findings.scores.measures
    exact = measures["exact_sequences"].attack.value
    recovered = f"{percent(exact)} of the {unit(findings)} word for word"
    if exact < MOST:
        other = "rare_words" if risk.measure == "rare_words" else "token_accuracy"
        what = "rare words" if other == "rare_words" else "words and word pieces"
        recovered = f"{percent(measures[other].attack.value)} of the {what}, and {recovered}"
    start = lead(
        risk,
        high="These vectors give the text away",
        some="These vectors give part of the text away",
    )
    return f"{start}: an attacker with the same encoder recovered {recovered}."


def scope(findings: Findings) -> str:
    coverage = findings.coverage
    whole = f"{coverage.sequences:,} {unit(findings)}"
    part = f"a random sample of {coverage.attacked:,} of the"
    return (
        f"Measured on {'all' if coverage.attacked == coverage.sequences else part} {whole}, "
        f"from {counted(coverage.documents, 'document')}."
    )


def most_exposed(findings: Findings) -> list[DocumentScore]:
    documents = findings.scores.documents
    return sorted(documents, key=lambda d: (-d.rates["token_accuracy"], -d.longest_run))
