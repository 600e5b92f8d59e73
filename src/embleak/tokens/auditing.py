"""`tokens audit`: make or take a release, attack it, and score the result against the text."""

import random
from collections.abc import Sequence
from importlib.metadata import version
from pathlib import Path
from typing import NamedTuple

from torch import Tensor

from embleak import __version__
from embleak.errors import InputError
from embleak.files import PathLike, check_output
from embleak.options import AUDIT_FILES, QUERIES, SAMPLE, Pooling, Setup, Split
from embleak.progress import timed
from embleak.stats import Risk
from embleak.text.corpus import TextSource, read_corpus
from embleak.text.overlap import refuse_shared_text
from embleak.tokens import evidence, threats, validity
from embleak.tokens.attacker import PublicText, make_attacker, read_public
from embleak.tokens.attacks import find_attack, run_attack
from embleak.tokens.attacks.base import Attack
from embleak.tokens.encoder import Encoder
from embleak.tokens.encoding import encode_originals
from embleak.tokens.form import Form
from embleak.tokens.formats import ReleaseSource, read_release, release_files, telling_of
from embleak.tokens.gray_box import GrayBox, check_queries
from embleak.tokens.loading import EncoderSource, load_encoder
from embleak.tokens.locate import locate
from embleak.tokens.originals import Original, cut_into_sequences
from embleak.tokens.release import type_name
from embleak.tokens.results import (
    Audit,
    Coverage,
    Evidence,
    Findings,
    Method,
    Outcome,
    PositiveControl,
)
from embleak.tokens.scores import RISK_MEASURES, Attempt, Scorer, Scores
from embleak.tokens.source import Named, settle


def audit(
    text: TextSource,
    *,
    encoder: EncoderSource | None = None,
    release: ReleaseSource | None = None,
    output: PathLike | None = None,
    layer: int | None = None,
    pooling: Pooling | None = None,
    candidates: Sequence[EncoderSource] = (),
    download: bool = False,
    attacker: str = "white",
    queries: int = QUERIES,
    split: Split = "sentences",
    column: str | None = None,
    encoding: str | None = None,
    attack: str = "repair",
    public: TextSource | None = None,
    setup: Setup = "full",
    sample: int | None = SAMPLE,
    seed: int = 0,
    device: str | None = None,
) -> Audit:
    """Measure how much of `text` comes back from its token vectors.

    `text` is a path, or a list of `Path` objects and of strings that are documents. The vectors are
    the owner's `release`, or else made here by `encoder`. At most `sample` sequences, drawn at
    random, are attacked; None takes them all. The report goes to the folder `output`, if given.
    `attacker` is white, gray, black or all, and a gray box may have `queries` tokens encoded.
    """
    find_attack(attack)
    named = Named(encoder, layer, pooling, candidates, download, device)
    if sample is not None and sample < 1:
        raise InputError(f"The sample is {sample} sequences. Ask for 1 or more.")
    corpus = read_corpus(text, split=split, column=column, encoding=encoding)
    supplied = None if release is None else read_release(release)
    public_text = read_public(public, column, encoding)
    if output is not None:
        for name in AUDIT_FILES:
            check_output(
                Path(output, name), inputs=corpus.files + public_text.files + release_files(release)
            )
    refuse_shared_text(corpus, public_text.files, {*public_text.sentences, *public_text.held_out})
    if supplied is not None:
        found = settle(supplied, named, public_text.sentences)
        model, form = found.encoder, found.form
    elif encoder is not None:
        model, form = load_encoder(encoder, layer=layer, device=device), Form(pooling or "none")
    else:
        raise InputError("Name the model that makes the vectors with --encoder.")
    kinds, tokenizer = threats.chosen_kinds(attacker, model), model.tokenizer
    queries = encoder.queries if isinstance(encoder, GrayBox) else queries
    knowledge = make_attacker(model, public_text, setup, seed, form.pooling)
    if "gray" in kinds:
        check_queries(queries, tokenizer)

    seconds: dict[str, float] = {}
    known: list[Original] | None = None
    if supplied is None:
        everything = cut_into_sequences(corpus, tokenizer)
        total, chosen = len(everything), _draw(range(len(everything)), sample, seed)
        known = [everything[index] for index in chosen]
        with timed(seconds, "encode"):
            vectors = _encode(known, model, form, "Encoding the text")
    else:
        # A blank line leaves a sequence of special tokens alone, with nothing to recover.
        blank = len(tokenizer.frame_tokens)
        with_text = [index for index, rows in enumerate(found.vectors) if len(rows) > blank]
        total, chosen = len(with_text), _draw(with_text, sample, seed)
        vectors = [found.vectors[index] for index in chosen]
    scorer, seen = Scorer(knowledge.public, tokenizer, seed), set(knowledge.public)

    def play(kind: str) -> _Played:
        own = dict(seconds)
        with timed(own, "setup"):
            fitted = threats.fit_kind(kind, attack, knowledge, form, setup, queries)
        with timed(own, "attack"):
            guesses = run_attack(fitted, vectors, "Recovering the text")
        lengths = [len(rows) for rows in vectors] if form.pooling == "none" else None
        originals = known or locate(guesses, lengths, corpus, tokenizer)
        attempts = list(map(Attempt, chosen, guesses, originals, strict=False))
        if supplied is not None:
            with telling_of(supplied.clear):
                validity.refuse_foreign_text(attempts, supplied.name)
        scored = [a for a in attempts if a.original is not None or not a.guess.verified]
        scores = scorer(scored)
        control = _positive_control(fitted, model, form, public_text, scorer)
        coverage = Coverage(
            documents=len(corpus.documents),
            sequences=total,
            attacked=len(attempts),
            tokens_attacked=sum(attempt.length(tokenizer) for attempt in attempts),
            verified=sum(guess.verified for guess in guesses),
            not_in_text=len(attempts) - len(scored),
            unmatched=sum(attempt.original is None for attempt in scored),
            also_public=sum(o is not None and o.passage.text in seen for o in originals),
        )
        cause = validity.why_inconclusive(scores, control, coverage, can_verify=kind != "black")
        measures = {name: m.attack for name, m in scores.measures.items() if name in RISK_MEASURES}
        outcome = Outcome(None if cause else scores.risk, cause, measures)
        return _Played(outcome, scores, control, coverage, attempts, own)

    played = {kind: play(kind) for kind in kinds}
    strongest = max(played, key=lambda kind: played[kind].scores.risk.value)
    method = Method(
        versions={"embleak": __version__} | {p: version(p) for p in ("torch", "transformers")},
        encoder=model.name,
        revision=model.revision,
        layer=model.layer,
        layers=model.layers,
        identified=encoder is None and supplied is not None and supplied.origin is None,
        pooling=form.pooling,
        special_tokens=not any(form.dropped),
        attacker=strongest,
        queries=queries,
        pairs=min(threats.PAIRS[setup], len(knowledge.public)),
        device=model.device.type,
        lower_cases=tokenizer.lower_cases,
        attack=attack,
        defence="none",
        public_text="wikipedia" if public_text.is_default else "supplied",
        public_words=public_text.words,
        setup=setup,
        setup_tokens=knowledge.setup_tokens,
        seed=seed,
        release="simulated" if supplied is None else "supplied",
        number_type=type_name(vectors[0].dtype),
        split=split if supplied is None else None,
    )
    outcome, scores, control, coverage, attempts, seconds = played[strongest]
    clear = list(supplied.clear.values()) if supplied else []
    if any(part.whole for part in clear):
        outcome = Outcome(Risk(1.0, 1.0, 1.0, "in_the_clear"), None, outcome.measures)
    outcomes = {kind: run.outcome for kind, run in played.items()}
    result = Audit(
        Findings(
            outcome.risk,
            outcome.inconclusive,
            scores,
            control,
            coverage,
            method,
            seconds,
            outcomes,
            clear,
        ),
        Evidence([doc.name for doc in corpus.documents], evidence.compare(attempts, tokenizer)),
    )
    if output is not None:
        result.save(output)
    return result


class _Played(NamedTuple):
    outcome: Outcome
    scores: Scores
    control: PositiveControl
    coverage: Coverage
    attempts: list[Attempt]
    seconds: dict[str, float]


def _encode(originals: Sequence[Original], encoder: Encoder, form: Form, step: str) -> list[Tensor]:
    tokenizer, vectors = encoder.tokenizer, encode_originals(originals, encoder, step).vectors
    pairs = zip(originals, vectors, strict=True)
    return [form.imitate(tokenizer.frame(o.passage.ids), rows, tokenizer) for o, rows in pairs]


def _draw(indices: Sequence[int], sample: int | None, seed: int) -> list[int]:
    return sorted(random.Random(seed).sample(indices, min(sample or len(indices), len(indices))))


def _positive_control(
    attack: Attack, encoder: Encoder, form: Form, public: PublicText, scorer: Scorer
) -> PositiveControl:
    originals = [
        Original(number, piece)
        for number, passage in enumerate(encoder.tokenizer.tokenize(public.held_out))
        for piece in encoder.tokenizer.within_limit(passage)
    ]
    vectors = _encode(originals, encoder, form, "Encoding known text")
    guesses = run_attack(attack, vectors, "Checking the attack on known text")
    scores = scorer(list(map(Attempt, range(len(guesses)), guesses, originals, strict=False)))
    return validity.judge_positive_control(scores, len(guesses))
