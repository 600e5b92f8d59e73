"""What a token audit found: figures that can be passed on, and evidence that cannot."""

from dataclasses import dataclass
from typing import ClassVar

from embleak.report import audit
from embleak.stats import Estimate, Risk
from embleak.tokens.clear_text import ClearText
from embleak.tokens.totals import Scores


@dataclass(frozen=True)
class Method:
    versions: dict[str, str]
    encoder: str
    revision: str
    layer: int
    layers: str  # such as "layer 12" or "the sum of layers 9 to 12"
    identified: bool  # whether the attacker had to find the encoder from the vectors
    pooling: str
    special_tokens: bool
    attacker: str  # of those that were run, the one that recovered most
    queries: int  # tokens that a gray box may have encoded
    pairs: int  # sentences whose vectors a black box has
    device: str
    lower_cases: bool
    attack: str
    defence: str
    known_sentences: int  # whose defended vectors the attacker has, to work out secret axes
    public_text: str  # "wikipedia" or "supplied"
    public_words: int
    setup: str
    setup_tokens: int
    seed: int
    release: str  # "simulated" or "supplied"
    number_type: str
    split: str | None  # None for a supplied release, which its owner split


@dataclass(frozen=True)
class Coverage:
    documents: int
    sequences: int  # in the release
    attacked: int
    tokens_attacked: int
    verified: int
    not_in_text: int  # verified, but with no original in the text: left out of the scores
    unmatched: int  # neither verified nor like anything in the text: scored as wrong
    also_public: int  # also in the attacker's text


@dataclass(frozen=True)
class PositiveControl:
    """The attack on undefended text: public sentences that it had not practised on or, in the
    audit of a defence, the owner's own."""

    sequences: int
    exact_sequences: Estimate
    token_accuracy: Estimate
    passed: bool


@dataclass(frozen=True)
class Outcome:
    """What one kind of attacker recovered."""

    risk: Risk | None
    inconclusive: str | None
    measures: dict[str, Estimate]


@dataclass(frozen=True)
class Findings:
    """Numbers only. The report is made from these, so it cannot hold private text."""

    kind: ClassVar[str] = "tokens"
    risk: Risk | None  # None if the audit is inconclusive
    inconclusive: str | None  # the cause
    scores: Scores
    positive_control: PositiveControl
    coverage: Coverage
    method: Method
    seconds: dict[str, float]
    attackers: dict[str, Outcome]
    in_the_clear: list[ClearText]

    @property
    def signature(self) -> str:
        method, coverage = self.method, self.coverage
        fields = {
            **method.versions,
            "encoder": f"{method.encoder}@{method.revision}",
            "layer": method.layers.removeprefix("layer ").replace(" ", "-"),
            "pooling": method.pooling,
            "attacker": method.attacker
            + {"gray": f"/{method.queries}t", "black": f"/{method.pairs}"}.get(method.attacker, ""),
            "attack": method.attack,
            "defence": method.defence,
            "public": f"{method.public_text}/{method.public_words}w",
            "setup": f"{method.setup}/{method.setup_tokens}t",
            "release": f"{method.split or method.release}/{method.number_type}",
            "sample": f"{coverage.attacked}/{coverage.sequences}",
            "device": method.device,
            "seed": method.seed,
        }
        return "|".join(f"{name}:{value}" for name, value in fields.items())


Marked = list[tuple[str, bool]]  # stretches of text, each with whether it differs


@dataclass(frozen=True)
class Comparison:
    index: int
    document: int | None
    original: Marked
    recovered: Marked
    exact: bool
    verified: bool


@dataclass(frozen=True, repr=False)
class Evidence:
    """Private: the text, and the names behind the report's document numbers."""

    document_names: list[str]
    comparisons: list[Comparison]  # of very many, the first that are exact and that are not
    exact: int
    differing: int


class Audit(audit.Audit[Findings, Evidence]):
    """The result of `tokens.audit`."""
