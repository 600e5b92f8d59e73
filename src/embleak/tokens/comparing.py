"""`tokens compare`: each defence's risk beside its usefulness, on the owner's own text."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from embleak import __version__, workers
from embleak.comparison import Findings, Tested, check_max_risk, choose, halves, sweep
from embleak.files import PathLike, check_output
from embleak.options import COMPARED, COMPARISON_FILES, MAX_RISK, Setup, Split
from embleak.report.comparison import Comparison, flags
from embleak.text.corpus import TextSource, read_corpus
from embleak.text.labels import Labels, LabelSource
from embleak.text.overlap import refuse_shared_text
from embleak.tokens import validity
from embleak.tokens.attacker import make_attacker, read_public
from embleak.tokens.attacks.adapted import check_can_adapt
from embleak.tokens.attacks.setup import setup_key
from embleak.tokens.defence_trial import DefenceTrial
from embleak.tokens.defences import Chain
from embleak.tokens.form import Form
from embleak.tokens.judging import Judge, Judged
from embleak.tokens.loading import LOCAL, EncoderSource, load_encoder
from embleak.tokens.subject import Sequences, check_sample
from embleak.tokens.tokenizer import Ids
from embleak.tokens.uses import Uses
from embleak.work import Work

DEFAULT_DEFENCES = (
    "shuffle",
    "quantise:1",
    "drop:0.5",
    "average:8",
    "noise:2",
    "noise:8",
    "noise:16",
)
# With fewer, the text is halved in the middle, and not by its documents.
_FEWEST_DOCUMENTS = 8


def compare(
    text: TextSource,
    *,
    encoder: EncoderSource,
    defences: Sequence[str] = (),
    labels: LabelSource | None = None,
    max_risk: float = MAX_RISK,
    output: PathLike | None = None,
    layer: int | None = None,
    split: Split = "sentences",
    column: str | None = None,
    encoding: str | None = None,
    public: TextSource | None = None,
    setup: Setup = "full",
    sample: int = COMPARED,
    seed: int = 0,
    device: str | None = None,
    scheduler: workers.Scheduler = None,
) -> Comparison:
    """Find the most useful of `defences` whose risk has an upper bound of at most `max_risk`.

    Each is attacked on `sample` sequences from half of the text, and the choice again on the other
    half. `labels` is a column, a CSV from file to label, or a list with one for each document.
    """
    written = [defences] if isinstance(defences, str) else defences or DEFAULT_DEFENCES
    chains = list(dict.fromkeys([Chain(), *map(Chain.of, written)]))
    check_max_risk(max_risk)
    check_sample(sample)
    labelling = None if labels is None else Labels(labels, encoding)
    text = labelling.left_out_of(text) if labelling else text
    corpus = read_corpus(text, split=split, column=column, encoding=encoding)
    classes, public_text = (
        labelling.of(corpus) if labelling else None,
        read_public(public, column, encoding),
    )
    inputs = corpus.files + public_text.files + (labelling.files if labelling else [])
    for name in COMPARISON_FILES if output is not None else ():
        check_output(Path(output or "", name), inputs=inputs)
    refuse_shared_text(corpus, public_text.files, {*public_text.sentences, *public_text.held_out})
    model = load_encoder(encoder, layer=layer, device=device)
    check_can_adapt("repair", model, Form())
    for chain in chains:
        chain.dim(model.dim)
    attacker = make_attacker(model, public_text, setup, seed)
    trial = DefenceTrial(Judge(corpus, None, model, Form(), public_text, seed), attacker)
    sequences = Sequences(corpus, model, Form())
    choosing, confirming = _halves(sequences, seed)

    def tested(chain: Chain, half: Ids, plain: Judged | None) -> Tested:
        subject = sequences.sample(chain, sample, seed, half)
        found = trial(subject, chain, control) if chain else plain or trial.undefended(subject)
        return Tested(found.outcome.risk, found.outcome.inconclusive, found.outcome.measures)

    work = Work.inside(output, corpus, classes, sample, setup_key(attacker))
    with workers.using(scheduler, model.model), work:
        uses = Uses(sequences, classes, seed)
        plain = trial.undefended(sequences.sample(Chain(), sample, seed, choosing))
        control = validity.judge_positive_control(plain.scores, plain.coverage.attacked)
        settings = sweep(chains, lambda c: (tested(c, choosing, plain), *uses(trial, c)), work)
        choice = choose(
            settings,
            max_risk,
            lambda name: {"the other half": tested(Chain.of(name), confirming, None)},
        )
    named = "FOLDER" if model.name.startswith(LOCAL) else model.name
    given = {"encoder": named, "layer": layer, "split": split != "sentences" and split}
    signature = {
        "embleak": __version__,
        "encoder": f"{model.name}@{model.revision}",
        "layer": model.layer,
        "public": f"{'wikipedia' if public_text.is_default else 'supplied'}/{public_text.words}w",
        "setup": f"{setup}/{attacker.setup_tokens}t",
        "sample": f"{plain.coverage.attacked}/{len(sequences.originals)}",
        "device": model.device.type,
        "seed": seed,
    }
    result = Comparison(
        Findings(
            kind="tokens",
            max_risk=max_risk,
            settings=settings,
            choice=choice,
            task=uses.task.name,
            examples=len(uses.task.documents),
            commonest_label=uses.task.commonest_label,
            alternative="a bag of words",
            alternative_usefulness=uses.of_a_bag,
            command=["tokens", "encode", "TEXT", *flags(**given, column=column, encoding=encoding)],
            signature="|".join(f"{name}:{value}" for name, value in signature.items()),
        )
    )
    if output is not None:
        result.save(output)
    return result


def _halves(sequences: Sequences, seed: int) -> list[Ids]:
    documents = np.unique(sequences.documents)
    if len(documents) < _FEWEST_DOCUMENTS:
        return np.array_split(np.arange(len(sequences.documents)), 2)
    parts = halves(len(documents), seed)
    return [np.flatnonzero(np.isin(sequences.documents, documents[part])) for part in parts]
