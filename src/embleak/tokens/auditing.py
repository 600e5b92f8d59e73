"""`tokens audit`: make or take a release, attack it, and score the result against the text."""

from collections.abc import Sequence
from functools import partial
from importlib.metadata import version
from pathlib import Path

from embleak import __version__, workers
from embleak.errors import InputError
from embleak.files import PathLike, check_output
from embleak.options import AUDIT_FILES, QUERIES, SAMPLE, Pooling, Setup, Split
from embleak.stats import Risk
from embleak.text.corpus import TextSource, read_corpus
from embleak.text.overlap import refuse_shared_text
from embleak.tokens import threats
from embleak.tokens.attacker import make_attacker, read_public
from embleak.tokens.attacks import find_attack
from embleak.tokens.attacks.adapted import check_can_adapt
from embleak.tokens.attacks.setup import setup_key
from embleak.tokens.defence_trial import DefenceTrial
from embleak.tokens.defences import Rotate
from embleak.tokens.form import Form
from embleak.tokens.formats import ReleaseSource, read_release, release_files
from embleak.tokens.gray_box import GrayBox, check_queries
from embleak.tokens.judging import Judge
from embleak.tokens.loading import EncoderSource, load_encoder
from embleak.tokens.parts import lengths_of
from embleak.tokens.results import Audit, Findings, Method
from embleak.tokens.source import Named, defence_of, settle
from embleak.tokens.subject import Sequences, check_sample, sampled
from embleak.work import Work


def audit(
    text: TextSource,
    *,
    encoder: EncoderSource | None = None,
    release: ReleaseSource | None = None,
    defence: str | None = None,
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
    scheduler: workers.Scheduler = None,
) -> Audit:
    """Measure how much of `text` comes back from its token vectors.

    `text` is a path, or a list of `Path` objects and of strings that are documents. The vectors are
    the owner's `release`, or else made here by `encoder`. At most `sample` sequences, drawn at
    random, are attacked; None takes them all. The report goes to the folder `output`, if given.
    `attacker` is white, gray, black or all, and a gray box may have `queries` tokens encoded.
    A `defence` is applied to the vectors first, with `seed` as its secret, and the attacker adapts.
    """
    find_attack(attack)
    named = Named(encoder, layer, pooling, candidates, download, device)
    check_sample(sample)
    corpus = read_corpus(text, split=split, column=column, encoding=encoding)
    supplied = None if release is None else read_release(release)
    chain, public_text = defence_of(supplied, defence), read_public(public, column, encoding)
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

    if chain:
        check_can_adapt(attack, model, form, attacker)
        chain.dim(model.dim)

    # Secret axes cannot be worked out from a release without some of its text.
    is_simulated = supplied is None or found.defence.has(Rotate)
    work = Work.inside(output, attack, form, setup, setup_key(knowledge))
    judge = Judge(corpus, None if is_simulated else supplied, model, form, public_text, seed, work)
    trial, played = DefenceTrial(judge, knowledge), {}
    with workers.using(scheduler, model.model), work:
        if supplied is not None and not found.defence:
            sequences, subject = None, sampled(found, supplied, chain, sample, seed)
        else:
            sequences = Sequences(corpus, model, form)
            subject = (
                sequences.in_defended(supplied, chain, sample, seed)
                if supplied and not is_simulated
                else sequences.sample(chain, sample, seed)
            )
        if chain and sequences:
            played["white"] = trial(subject, chain, trial.control(sequences))
        elif chain:
            played["white"] = trial.on_owners(subject, chain)
        tokens = int(lengths_of(subject.sequences).sum())
        for kind in () if chain else kinds:
            fit = partial(threats.fit_kind, kind, attack, knowledge, form, setup, queries, tokens)
            played[kind] = judge(subject, kind, fit)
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
            defence=str(chain),
            known_sentences=len(trial.known) if chain.has(Rotate) else 0,
            public_text="wikipedia" if public_text.is_default else "supplied",
            public_words=public_text.words,
            setup=setup,
            setup_tokens=knowledge.setup_tokens,
            seed=seed,
            release="simulated" if is_simulated else "supplied",
            number_type=subject.number_type,
            split=split if supplied is None or found.defence else None,
        )
        # A defence is written to a new file, which holds nothing in the clear.
        best = played[strongest]
        clear = list(supplied.clear.values()) if supplied and chain == found.defence else []
        is_clear = any(part.whole for part in clear)
        findings = Findings(
            risk=Risk(1.0, 1.0, 1.0, "in_the_clear") if is_clear else best.outcome.risk,
            inconclusive=None if is_clear else best.outcome.inconclusive,
            scores=best.scores,
            positive_control=best.control,
            coverage=best.coverage,
            method=method,
            seconds=best.seconds,
            attackers={kind: judged.outcome for kind, judged in played.items()},
            in_the_clear=clear,
        )
        result = Audit(findings, best.evidence)
        if output is not None:
            result.save(output)
    return result
