"""`words compare`: each defence's risk beside its usefulness, on the owner's own text."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Unpack

import joblib
import numpy as np

from embleak import __version__, workers
from embleak.comparison import Findings, Tested, check_max_risk, choose, halves, sweep
from embleak.errors import InputError
from embleak.files import PathLike, check_output
from embleak.options import COMPARISON_FILES, MAX_RISK, Split, check_seed
from embleak.report.comparison import Comparison, flags
from embleak.text.corpus import TextSource, read_documents
from embleak.text.labels import Labels, LabelSource
from embleak.text.overlap import refuse_shared_text
from embleak.words.attacker import Knowledge
from embleak.words.defences import Chain
from embleak.words.examining import Examination, train_for_audit
from embleak.words.formats import VectorSource
from embleak.words.preprocess import Preprocess
from embleak.words.public import read_public
from embleak.words.recipe import Recipe, RecipeOptions
from embleak.words.results import RISK_MEASURES
from embleak.words.training import paths_among, read_optional, words_to_train_on
from embleak.words.uses import Uses
from embleak.words.vectors import Indices
from embleak.work import Work

# New words can be read from any release that has them, so most of these leave them out.
_FINE_TUNED = (
    *("rotate", "no-new-words", "no-new-words+quantise:2", "rare:10+no-new-words"),
    *(f"no-new-words+clip:1+noise:{strength}" for strength in (1, 4, 16)),
)
_FROM_SCRATCH = ("quantise:1", "noise:1", "rare:10", "rare:50", "rare:50+noise:1")
# Each half must have enough to hold some out, or membership could not be measured.
_FEWEST_DOCUMENTS = 80


def compare(
    text: TextSource,
    *,
    pretrained: VectorSource | None = None,
    defences: Sequence[str] = (),
    labels: LabelSource | None = None,
    max_risk: float = MAX_RISK,
    output: PathLike | None = None,
    public: TextSource | None = None,
    pretraining_text: TextSource | None = None,
    preprocess: Preprocess | None = None,
    split: Split | None = None,
    column: str | None = None,
    encoding: str | None = None,
    trust_pickle: bool = False,
    seed: int = 0,
    scheduler: workers.Scheduler = None,
    **recipe: Unpack[RecipeOptions],
) -> Comparison:
    """Find the most useful of `defences` whose risk has an upper bound of at most `max_risk`.

    Each is attacked after a training on half of the documents, and the choice again on the other
    half and on all. `labels` is a column, a CSV from file to label, or a list with one for each
    document. The other keywords are the fields of `Recipe`.
    """
    usual = _FROM_SCRATCH if pretrained is None else _FINE_TUNED
    written = [None, *([defences] if isinstance(defences, str) else defences or usual)]
    chains = {
        str(c): c for c in (Chain.of(w, has_pretrained=pretrained is not None) for w in written)
    }
    stated = Recipe(**recipe)
    check_max_risk(max_risk)
    check_seed(seed)
    labelling = None if labels is None else Labels(labels, encoding)
    text = labelling.left_out_of(text) if labelling else text
    corpus = read_documents(text, split=split, column=column, encoding=encoding)
    classes = labelling.of(corpus) if labelling else None
    if len(corpus.documents) < _FEWEST_DOCUMENTS:
        raise InputError(
            f"The text has {len(corpus.documents)} documents, and a comparison needs "
            f"{_FEWEST_DOCUMENTS}. Try --split lines, or audit one defence with --defence."
        )
    public_text = read_public(public, pretraining_text, split, column, encoding)
    inputs = (
        corpus.files
        + public_text.files
        + paths_among(pretrained)
        + (labelling.files if labelling else [])
    )
    for name in COMPARISON_FILES if output is not None else ():
        check_output(Path(output or "", name), inputs=inputs)
    refuse_shared_text(corpus, public_text.files, public_text.sentences())
    start = read_optional(pretrained, "pretrained", encoding, trust_pickle)
    words, cut = words_to_train_on(corpus, start, preprocess)
    known = Knowledge(start, public_text, stated, cut, None, seed, ())

    def trained_on(documents: Indices) -> Examination:
        part = replace(corpus, documents=[corpus.documents[number] for number in documents])
        own = words.select(documents).compact()
        return Examination(
            part, own, cut, None, *train_for_audit(own, known), None, known, "refine", {}
        )

    def confirm(name: str) -> dict[str, Tested]:
        parts = {"the other half": trained_on(second), "the whole text": whole}
        return {part: _tested(examination, chains[name]) for part, examination in parts.items()}

    first, second = halves(words.size, seed)
    table = start and joblib.hash([start.words, start.vectors, start.outputs, start.counts])
    # An owner's function may change between runs unseen, so nothing that it made is kept.
    kept = output if isinstance(cut, str) else None
    work = Work.inside(kept, corpus, classes, cut, public_text, table, stated, seed)
    with workers.using(scheduler, start), work:
        whole, choosing = trained_on(np.arange(words.size)), trained_on(first)
        uses = Uses(words, whole.release(Chain()), classes, seed)
        settings = sweep(
            [*chains.values()], lambda c: (_tested(choosing, c), uses(whole.release(c)), None), work
        )
        choice = choose(settings, max_risk, confirm)

    reading = flags(
        pretrained=start and "PRETRAINED",
        preprocess=preprocess if isinstance(preprocess, str) else None,
        split=split,
        column=column,
        encoding=encoding,
        trust_pickle=trust_pickle,
        no_resume=stated.resume is False,
    )
    signature = {"embleak": __version__, **stated.completed(start).stated(), "seed": seed}
    signature["public"] = "wikipedia" if public_text.is_default else "supplied"
    result = Comparison(
        Findings(
            kind="words",
            max_risk=max_risk,
            settings=settings,
            choice=choice,
            task=uses.task.name,
            examples=len(uses.task.documents),
            commonest_label=uses.task.commonest_label,
            alternative="the pretrained vectors" if start else "a bag of words",
            alternative_usefulness=uses(start) if start else uses.of_a_bag(),
            command=["words", "train", "TEXT", *reading, *flags(**stated.stated())],
            signature="|".join(f"{name}:{value}" for name, value in signature.items()),
        )
    )
    if output is not None:
        result.save(output)
    return result


def _tested(examination: Examination, chain: Chain) -> Tested:
    findings = examination(chain).findings
    measures = findings.scores.measures
    rates = {name: measures[name].attack for name in RISK_MEASURES if name in measures}
    return Tested(findings.risk, findings.inconclusive, rates)
