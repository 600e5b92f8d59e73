"""What the pages and the terminal say of a token audit."""

from embleak.report.wording import MOST, counted, despite, lead, percent
from embleak.stats import Risk
from embleak.tokens.results import Findings
from embleak.tokens.totals import RISK_MEASURES, DocumentScore

MEASURES = {
    "exact_sequences": "Exact sequences",
    "token_accuracy": "Token accuracy",
    "rare_words": "Rare words",
    "names": "Names",
    "numbers": "Numbers",
    "bleu": "BLEU",
    "precision_3gram": "3-gram precision",
    "precision_4gram": "4-gram precision",
    "in_the_clear": "Text in the clear",
}
ATTACKERS = {"white": "White box", "gray": "Gray box", "black": "Black box"}
POOLINGS = {
    "none": "token",
    "first": "word, from its first piece",
    "mean": "word, the mean of its pieces",
    "sum": "word, the sum of its pieces",
}
IN_TERMINAL = (*RISK_MEASURES, "names", "numbers", "bleu")


def unit(findings: Findings) -> str:
    """What this audit's sequences are, to a reader who does not know the term."""
    return {"sentences": "sentences", "lines": "lines"}.get(findings.method.split or "", "passages")


def knowledge(findings: Findings, kind: str) -> str:
    """What an attacker has, beside the vectors."""
    method = findings.method
    white = "the same encoder" + ", which it identified from the vectors," * method.identified
    if method.known_sentences:
        white += f" and the vectors of {method.known_sentences:,} known sentences"
    return {
        "white": white,
        "gray": f"the tokenizer and {method.queries:,} tokens' worth of calls to the encoder",
        "black": f"the vectors of {method.pairs:,} known sentences",
    }[kind]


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
    start += despite(findings.method.defence, risk)
    attack = (
        f"an attacker with {knowledge(findings, findings.method.attacker)} recovered {recovered}"
    )
    if kinds := " and ".join(dict.fromkeys(c.kind for c in findings.in_the_clear if c.whole)):
        start = f"This file holds the {kinds} in the clear, which gives the text away"
        attack = f"from the vectors alone, {attack}"
        return f"{start}; {attack}."
    return f"{start}: {attack}."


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
