"""Attack one training's vectors, with or without a defence, and judge the outcome."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from importlib.metadata import version

from embleak import __version__
from embleak.progress import timed
from embleak.secret import Secret
from embleak.stats import LOW_RISK
from embleak.text.corpus import Corpus
from embleak.words import validity
from embleak.words.attacker import (
    Knowledge,
    Practice,
    practise,
    read_defended,
    read_movement,
    refuse_too_many,
    run_attack,
)
from embleak.words.attacks import WordList, find_attack
from embleak.words.counting import Text
from embleak.words.defences import Chain
from embleak.words.formats import read_vectors
from embleak.words.judging import judge
from embleak.words.movement import Movement
from embleak.words.preprocess import Preprocess
from embleak.words.recipe import WORKED_OUT
from embleak.words.results import Audit, Coverage, Findings, Method
from embleak.words.training import fit_with_progress
from embleak.words.vectors import WordVectors


def train_for_audit(words: Text, known: Knowledge) -> tuple[Movement, bool]:
    """What moved, and whether the vectors were normalised."""
    recipe = known.recipe.completed(known.pretrained)
    trained = len(words.vocabulary(recipe.min_count or 1))
    refuse_too_many(trained, "of the text would be trained", "Raise --min-count.")
    if known.trainer is None:
        table = fit_with_progress(words, known.pretrained, recipe, known.seed)
    else:
        table = read_vectors(known.trainer(words.lists(), known.seed))
    return read_movement(replace(table, name="`release`"), known.pretrained)


@dataclass(frozen=True)
class Examination:
    """Holds the private text. The attacker is given only `known` and what a release shows."""

    corpus: Corpus
    words: Text
    cut: Preprocess
    non_members: Text | None
    moved: Movement  # before any defence
    normalised: bool
    source: str | None  # the name of the owner's own release
    known: Knowledge
    attack: str
    seconds: dict[str, float]

    def __call__(self, chain: Chain) -> Audit:
        if not chain:
            return self._undefended
        known = replace(self.known, defence=chain)
        released = read_defended(self.release(chain), known)
        hidden = [word for word in self.moved.words if word not in released.index]
        audit = self._examine(released, False, known, hidden)
        findings, risk = audit.findings, audit.findings.scores.risk
        if risk is not None and risk.value >= LOW_RISK:
            return audit
        # A low risk is the defence's doing only if this very text leaks without it.
        plain = self._undefended.findings
        cause = plain.inconclusive and f"even without the defence, {plain.inconclusive}"
        cause = cause or (None if risk else "there was nothing to measure")
        findings = replace(
            findings,
            risk=None if cause else risk,
            inconclusive=cause,
            positive_control=plain.positive_control,
        )
        return Audit(findings, audit.evidence)

    def release(self, chain: Chain) -> WordVectors:
        return chain.apply(
            self.moved, self.known.pretrained, self.words, Secret.seeded(self.known.seed)
        )

    @cached_property
    def _undefended(self) -> Audit:
        return self._examine(self.moved, self.normalised, self.known, ())

    def _examine(
        self, released: Movement, normalised: bool, known: Knowledge, hidden: Sequence[str]
    ) -> Audit:
        seconds, words = dict(self.seconds), self.words
        with timed(seconds, "shadows"):
            practice = practise(released, normalised, known, self.source)
        with timed(seconds, "attack"):
            outcome = run_attack(find_attack(self.attack), practice)
            word_list = run_attack(WordList.fit, practice)
        with timed(seconds, "scoring"):
            scores, evidence = judge(
                outcome, word_list, self.corpus, words, self.non_members, known.targets, hidden
            )
        control = validity.judge_positive_control(outcome, word_list)
        coverage = Coverage(
            documents=words.size,
            tokens=len(words.ids),
            words_moved=len(self.moved),
            new_words=int(released.new.sum()),
            pairs_claimed=len(outcome.claims),
            phrases=len(outcome.phrases),
        )
        method = self._method(known, practice)
        cause = validity.why_inconclusive(scores, control, method.shadow_tokens / coverage.tokens)
        risk = None if cause else scores.risk
        return Audit(Findings(risk, cause, scores, control, coverage, method, seconds), evidence)

    def _method(self, known: Knowledge, practice: Practice) -> Method:
        attacker, start, supplied = practice.attacker, known.pretrained, self.source is not None
        open_fields = attacker.recipe.stated().keys() - known.recipe.stated().keys()
        return Method(
            versions={"embleak": __version__} | {p: version(p) for p in ("gensim", "scikit-learn")},
            recipe=attacker.recipe,
            worked_out=[
                f for f in WORKED_OUT if f in open_fields and supplied and not known.trainer
            ],
            own_trainer=known.trainer is not None,
            preprocess=self.cut if isinstance(self.cut, str) else "own",
            split=self.corpus.split,
            pretrained="none" if start is None else "vectors" if start.outputs is None else "model",
            pretrained_words=len(start or ()),
            attack=self.attack,
            defence=str(known.defence),
            public_text="wikipedia" if known.public.is_default else "supplied",
            public_words=sum(len(text.split()) for text in known.public.texts),
            pretraining_text=known.public.pretraining is not None,
            shadows=len(attacker.shadows),
            shadow_tokens=sum(len(s.members.ids) for s in attacker.shadows)
            // len(attacker.shadows),
            seed=known.seed,
            release="supplied" if supplied else "simulated",
            normalised=practice.normalised,
        )
