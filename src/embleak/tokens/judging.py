"""Run one attacker on an audit's sequences and on known text, and score what comes back."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

from embleak.progress import timed
from embleak.text.corpus import Corpus
from embleak.tokens import validity
from embleak.tokens.attacker import PublicText
from embleak.tokens.attacks import run_attack
from embleak.tokens.attacks.base import Attack
from embleak.tokens.encoder import Encoder
from embleak.tokens.form import Form
from embleak.tokens.formats import telling_of
from embleak.tokens.locate import locate
from embleak.tokens.originals import Original
from embleak.tokens.release import Release
from embleak.tokens.results import Coverage, Outcome, PositiveControl
from embleak.tokens.scores import RISK_MEASURES, Attempt, Scorer, Scores
from embleak.tokens.subject import Subject, encode_in_form


@dataclass(frozen=True)
class Judged:
    outcome: Outcome
    scores: Scores
    control: PositiveControl
    coverage: Coverage
    attempts: list[Attempt]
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

    @cached_property
    def scorer(self) -> Scorer:
        return Scorer(self.public.sentences, self.encoder.tokenizer, self.seed)

    def __call__(self, subject: Subject, fit: Callable[[], Attack], *, can_verify: bool) -> Judged:
        """For a release with no defence."""
        seconds = dict(subject.seconds)
        with timed(seconds, "setup"):
            attack = fit()
        with timed(seconds, "attack"):
            guesses = run_attack(attack, subject.vectors, "Recovering the text")
        lengths = list(map(len, subject.vectors)) if self.form.pooling == "none" else None
        originals = subject.originals or locate(
            guesses, lengths, self.corpus, self.encoder.tokenizer
        )
        attempts = list(map(Attempt, subject.indices, guesses, originals, strict=True))
        if self.supplied is not None:
            with telling_of(self.supplied.clear):
                validity.refuse_foreign_text(attempts, self.supplied.name)
        control = self._positive_control(attack)
        return self.judged(subject, attempts, control, seconds, can_verify=can_verify)

    def judged(
        self,
        subject: Subject,
        attempts: list[Attempt],
        control: PositiveControl,
        seconds: dict[str, float],
        *,
        can_verify: bool = False,
        unfit: str | None = None,
    ) -> Judged:
        scored = [a for a in attempts if a.original is not None or not a.guess.verified]
        scores, seen = self.scorer(scored), set(self.public.sentences)
        coverage = Coverage(
            documents=len(self.corpus.documents),
            sequences=subject.total,
            attacked=len(attempts),
            tokens_attacked=sum(attempt.length(self.encoder.tokenizer) for attempt in attempts),
            verified=sum(attempt.guess.verified for attempt in attempts),
            not_in_text=len(attempts) - len(scored),
            unmatched=sum(attempt.original is None for attempt in scored),
            also_public=sum(
                a.original is not None and a.original.passage.text in seen for a in attempts
            ),
        )
        cause = validity.why_inconclusive(
            scores, control, coverage, can_verify=can_verify, unfit=unfit
        )
        measures = {name: m.attack for name, m in scores.measures.items() if name in RISK_MEASURES}
        outcome = Outcome(None if cause else scores.risk, cause, measures)
        return Judged(outcome, scores, control, coverage, attempts, seconds)

    def _positive_control(self, attack: Attack) -> PositiveControl:
        tokenizer = self.encoder.tokenizer
        originals = [
            Original(number, piece)
            for number, passage in enumerate(tokenizer.tokenize(self.public.held_out))
            for piece in tokenizer.within_limit(passage)
        ]
        vectors = encode_in_form(originals, self.encoder, self.form, "Encoding known text")
        guesses = run_attack(attack, vectors, "Checking the attack on known text")
        scores = self.scorer(
            list(map(Attempt, range(len(guesses)), guesses, originals, strict=True))
        )
        return validity.judge_positive_control(scores, len(guesses))
