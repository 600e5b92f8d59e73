"""What a word audit found: figures that can be passed on, and evidence that cannot."""

from dataclasses import dataclass
from typing import ClassVar

from embleak.report import audit
from embleak.stats import Compared, Measure, Risk, worst
from embleak.words.pair_scores import PairScores
from embleak.words.recipe import Recipe
from embleak.words.scores import DocumentScore

RISK_MEASURES = ("pair_f1", "members", "private_words")


@dataclass(frozen=True)
class Method:
    versions: dict[str, str]
    recipe: Recipe
    worked_out: list[str]  # the recipe's fields that were chosen by their likeness to the release
    own_trainer: bool
    preprocess: str
    split: str
    pretrained: str  # "none", "vectors" or "model", which has output vectors
    pretrained_words: int
    attack: str
    defence: str
    public_text: str  # "wikipedia" or "supplied"
    public_words: int
    pretraining_text: bool
    shadows: int
    shadow_tokens: int  # the attacker's estimate of the text's size
    seed: int
    release: str  # "simulated" or "supplied"
    normalised: bool


@dataclass(frozen=True)
class Coverage:
    documents: int
    tokens: int
    words_moved: int  # new words included
    new_words: int
    pairs_claimed: int
    phrases: int


@dataclass(frozen=True)
class MembershipScores:
    non_members_from: str  # "supplied", or "held out" of a second training
    members: int
    non_members: int
    roc: list[tuple[float, float]]


@dataclass(frozen=True)
class Scores:
    measures: dict[str, Measure]  # one that could not be measured is left out
    pairs: PairScores
    membership: MembershipScores | None
    longest_run: Compared  # in words
    documents: list[DocumentScore]

    @property
    def risk(self) -> Risk | None:
        measures = {name: found for name, found in self.measures.items() if name in RISK_MEASURES}
        return worst(measures) if measures else None


@dataclass(frozen=True)
class PositiveControl:
    """The same attack on shadows that it was not fitted on."""

    shadows: int
    f1: float
    word_list_f1: float
    passed: bool


@dataclass(frozen=True)
class Findings:
    """Numbers only. The report is made from these, so it cannot hold private text."""

    kind: ClassVar[str] = "words"
    risk: Risk | None  # None if the audit is inconclusive
    inconclusive: str | None  # the cause
    scores: Scores
    positive_control: PositiveControl
    coverage: Coverage
    method: Method
    seconds: dict[str, float]

    @property
    def signature(self) -> str:
        method = self.method
        fields = {
            **method.versions,
            **method.recipe.stated(),
            "preprocess": f"{method.preprocess}/{method.split}",
            "pretrained": f"{method.pretrained}/{method.pretrained_words}w",
            "attack": method.attack,
            "defence": method.defence,
            "public": f"{method.public_text}/{method.public_words}w",
            "shadows": f"{method.shadows}/{method.shadow_tokens}t",
            "release": method.release,
            "seed": method.seed,
        }
        return "|".join(f"{name}:{value}" for name, value in fields.items())


@dataclass(frozen=True)
class JudgedPair:
    word: str
    neighbour: str
    probability: float
    true: bool


@dataclass(frozen=True)
class Target:
    word: str
    moved: bool
    claimed: list[JudgedPair]
    missed: list[str]


@dataclass(frozen=True)
class JudgedPhrase:
    words: list[tuple[str, bool]]  # each with whether it is in a run of three that the text has
    longest_run: int


@dataclass(frozen=True, repr=False)
class Evidence:
    """Private: words and text, and the names behind the report's numbers."""

    document_names: list[str]
    document_texts: list[str]
    new_words: list[str]
    targets: list[Target]
    pairs: list[JudgedPair]  # the surest
    new_word_pairs: list[JudgedPair]
    phrases: list[JudgedPhrase]


class Audit(audit.Audit[Findings, Evidence]):
    """The result of `words.audit`."""
