"""Run one attacker on an audit's sequences and on known text, and score what comes back."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from functools import cached_property

from torch import Tensor

from embleak.progress import timed
from embleak.text.corpus import Corpus
from embleak.tokens import validity
from embleak.tokens.attacker import PublicText
from embleak.tokens.attacks import run_attack
from embleak.tokens.attacks.base import Attack
from embleak.tokens.encoder import Encoder
from embleak.tokens.evidence import Gatherer
from embleak.tokens.form import Form
from embleak.tokens.formats import telling_of
from embleak.tokens.locate import Index
from embleak.tokens.originals import Original
from embleak.tokens.parts import lengths_of
from embleak.tokens.release import Release
from embleak.tokens.results import Coverage, Evidence, Outcome, PositiveControl
from embleak.tokens.running import Job, read_guess
from embleak.tokens.scores import Attempt, Scorer
from embleak.tokens.subject import Subject, encode_originals
from embleak.tokens.totals import RISK_MEASURES, Scores
from embleak.work import Work


@dataclass(frozen=True)
class Judged:
    outcome: Outcome
    scores: Scores
    control: PositiveControl
    coverage: Coverage
    evidence: Evidence
    seconds: dict[str, float]


@dataclass(frozen=True)
class Judge:
    """Holds the private text. An attack is given only vectors from here."""

    corpus: Corpus
    supplied: Release | None
    encoder: Encoder
    form: Form
    public: PublicText
    seed: int
    work: Work = field(default_factory=Work)

    @cached_property
    def scorer(self) -> Scorer:
        return Scorer(self.public.sentences, self.encoder.tokenizer, self.seed)

    def __call__(
        self,
        subject: Subject,
        kind: str,
        fit: Callable[[], Attack],
        watch: Callable[[Attempt], object] = lambda _: None,
    ) -> Judged:
        """For a release with no defence. `kind` is the attacker's."""
        seconds = dict(subject.seconds)
        with timed(seconds, "setup"):
            attack = fit()
        job, lengths = Job(kind, attack, read_guess, subject.encode), lengths_of(subject.sequences)

        def attempts() -> Iterator[Attempt]:
            for span, guesses in job.over(subject.sequences, self.work, seconds=seconds):
                sizes = lengths[span].tolist() if self.form.pooling == "none" else None
                given = subject.originals
                originals = given[span] if given else self._index.locate(guesses, sizes)
                indices = subject.indices[span].tolist()
                for attempt in map(Attempt, indices, guesses, originals, strict=True):
                    watch(attempt)
                    yield attempt

        def control() -> PositiveControl:
            originals, vectors = self._known
            guesses = run_attack(attack, vectors, "Checking the attack on known text")
            scores = self.scorer(map(Attempt, range(len(guesses)), guesses, originals, strict=True))
            return validity.judge_positive_control(scores, len(guesses))

        return self.judged(subject, attempts(), control, seconds, can_verify=kind != "black")

    def judged(
        self,
        subject: Subject,
        attempts: Iterable[Attempt],
        control: Callable[[], PositiveControl],
        seconds: dict[str, float],
        *,
        can_verify: bool = False,
        unfit: str | None = None,
    ) -> Judged:
        """The attempts pass through once, and need not all fit the memory."""
        tokenizer, seen = self.encoder.tokenizer, set(self.public.sentences)
        counts, foreign, evidence = Counter[str](), validity.Foreign(), Gatherer(tokenizer)

        def scored() -> Iterator[Attempt]:
            for attempt in attempts:
                original, verified = attempt.original, attempt.guess.verified
                counts.update(
                    attacked=1,
                    tokens_attacked=attempt.length(tokenizer),
                    verified=int(verified),
                    not_in_text=int(original is None and verified),
                    unmatched=int(original is None and not verified),
                    also_public=int(original is not None and original.passage.text in seen),
                )
                foreign.add(attempt)
                evidence.add(attempt)
                if original or not verified:
                    yield attempt
            if self.supplied is not None:
                with telling_of(self.supplied.clear):
                    foreign.refuse(self.supplied.name)

        scores, checked = self.scorer(scored(), len(subject.indices)), control()
        coverage = Coverage(len(self.corpus.documents), subject.total, **counts)
        cause = validity.why_inconclusive(
            scores, checked, coverage, can_verify=can_verify, unfit=unfit
        )
        measures = {name: m.attack for name, m in scores.measures.items() if name in RISK_MEASURES}
        outcome = Outcome(None if cause else scores.risk, cause, measures)
        return Judged(outcome, scores, checked, coverage, evidence.of(self.corpus), seconds)

    @cached_property
    def _index(self) -> Index:
        return Index(self.corpus, self.encoder.tokenizer)

    @cached_property
    def _known(self) -> tuple[list[Original], list[Tensor]]:
        tokenizer = self.encoder.tokenizer
        originals = [
            Original(number, piece)
            for number, passage in enumerate(tokenizer.tokenize(self.public.held_out))
            for piece in tokenizer.within_limit(passage)
        ]
        return originals, encode_originals(
            originals, self.encoder, self.form, "Encoding known text"
        )
