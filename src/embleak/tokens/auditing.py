"""`tokens audit`: make or take a release, attack it, and score the result against the text."""

import random
from collections.abc import Sequence
from importlib.metadata import version
from pathlib import Path

from embleak import __version__
from embleak.errors import InputError
from embleak.files import PathLike, check_output
from embleak.options import AUDIT_FILES, SAMPLE, Setup, Split
from embleak.progress import timed
from embleak.text.corpus import TextSource, read_corpus
from embleak.text.overlap import refuse_shared_text
from embleak.tokens import evidence, validity
from embleak.tokens.attacker import PublicText, encoder_for, make_attacker, read_public
from embleak.tokens.attacks import find_attack, run_attack
from embleak.tokens.attacks.base import Attack
from embleak.tokens.encoder import Encoder
from embleak.tokens.encoding import encode_originals
from embleak.tokens.formats import ReleaseSource, read_release
from embleak.tokens.loading import EncoderSource
from embleak.tokens.locate import locate
from embleak.tokens.mismatch import check_release
from embleak.tokens.originals import Original, cut_into_sequences
from embleak.tokens.release import type_name
from embleak.tokens.results import Audit, Coverage, Evidence, Findings, Method, PositiveControl
from embleak.tokens.scores import Attempt, Scorer


def audit(
    text: TextSource,
    *,
    encoder: EncoderSource | None = None,
    release: ReleaseSource | None = None,
    output: PathLike | None = None,
    layer: int | None = None,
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
    """
    fit = find_attack(attack)
    if sample is not None and sample < 1:
        raise InputError(f"The sample is {sample} sequences. Ask for 1 or more.")
    corpus = read_corpus(text, split=split, column=column, encoding=encoding)
    supplied = None if release is None else read_release(release)
    public_text = read_public(public, column, encoding)
    if output is not None:
        for name in AUDIT_FILES:
            check_output(Path(output, name), inputs=corpus.files + public_text.files)
    refuse_shared_text(corpus, public_text.files, {*public_text.sentences, *public_text.held_out})
    model = encoder_for(supplied, encoder, layer, device)
    tokenizer = model.tokenizer
    attacker = make_attacker(model, public_text, setup, seed)

    seconds: dict[str, float] = {}
    originals: Sequence[Original | None]
    if supplied is None:
        everything = cut_into_sequences(corpus, tokenizer)
        total, chosen = len(everything), _draw(range(len(everything)), sample, seed)
        originals = known = [everything[index] for index in chosen]
        with timed(seconds, "encode"):
            vectors = encode_originals(known, model, "Encoding the text").vectors
    else:
        check_release(supplied, model, attacker.public)
        # A blank line leaves a sequence of special tokens alone, with nothing to recover.
        blank = len(tokenizer.frame_tokens)
        with_text = [index for index, rows in enumerate(supplied.vectors) if len(rows) > blank]
        total, chosen = len(with_text), _draw(with_text, sample, seed)
        vectors = [supplied.vectors[index] for index in chosen]

    with timed(seconds, "setup"):
        fitted = fit(attacker)
    with timed(seconds, "attack"):
        guesses = run_attack(fitted, vectors, "Recovering the text")
    if supplied is not None:
        originals = locate(guesses, [len(rows) for rows in vectors], corpus, tokenizer)
    attempts = list(map(Attempt, chosen, guesses, originals))
    if supplied is not None:
        validity.refuse_foreign_text(attempts, supplied.name)

    scorer = Scorer(attacker.public, tokenizer, seed)
    scored = [a for a in attempts if a.original is not None or not a.guess.verified]
    scores = scorer(scored)
    control = _positive_control(fitted, model, public_text, scorer)
    seen = set(attacker.public)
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
    method = Method(
        versions={"embleak": __version__} | {p: version(p) for p in ("torch", "transformers")},
        encoder=model.name,
        revision=model.revision,
        layer=model.layer,
        device=model.device.type,
        lower_cases=tokenizer.lower_cases,
        attack=attack,
        defence="none",
        public_text="wikipedia" if public_text.is_default else "supplied",
        public_words=public_text.words,
        setup=setup,
        setup_tokens=attacker.setup_tokens,
        seed=seed,
        release="simulated" if supplied is None else "supplied",
        number_type=type_name(vectors[0].dtype),
        split=split if supplied is None else None,
    )
    cause = validity.why_inconclusive(scores, control, coverage)
    result = Audit(
        Findings(None if cause else scores.risk, cause, scores, control, coverage, method, seconds),
        Evidence([doc.name for doc in corpus.documents], evidence.compare(attempts, tokenizer)),
    )
    if output is not None:
        result.save(output)
    return result


def _draw(indices: Sequence[int], sample: int | None, seed: int) -> list[int]:
    return sorted(random.Random(seed).sample(indices, min(sample or len(indices), len(indices))))


def _positive_control(
    attack: Attack, encoder: Encoder, public: PublicText, scorer: Scorer
) -> PositiveControl:
    originals = [
        Original(number, piece)
        for number, passage in enumerate(encoder.tokenizer.tokenize(public.held_out))
        for piece in encoder.tokenizer.within_limit(passage)
    ]
    release = encode_originals(originals, encoder, "Encoding known text")
    guesses = run_attack(attack, release.vectors, "Checking the attack on known text")
    scores = scorer(list(map(Attempt, range(len(guesses)), guesses, originals)))
    return validity.judge_positive_control(scores, len(guesses))
