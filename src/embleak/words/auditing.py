"""`words audit`: make or take a release, attack it, and score the result against the text."""

from collections.abc import Sequence
from dataclasses import replace
from importlib.metadata import version
from pathlib import Path
from typing import Unpack

from embleak import __version__
from embleak.files import PathLike, check_output
from embleak.options import AUDIT_FILES, Split, check_seed
from embleak.progress import timed
from embleak.text.corpus import TextSource, read_documents
from embleak.text.overlap import refuse_shared_text
from embleak.words import validity
from embleak.words.attacker import (
    Knowledge,
    Practice,
    practise,
    read_movement,
    refuse_too_many,
    run_attack,
)
from embleak.words.attacks import WordList, find_attack
from embleak.words.formats import VectorSource, read_vectors
from embleak.words.judging import judge
from embleak.words.preprocess import Preprocess, agreeing_with, cut_into_words, target_words
from embleak.words.public import read_public
from embleak.words.recipe import WORKED_OUT, Recipe, RecipeOptions
from embleak.words.results import Audit, Coverage, Findings, Method
from embleak.words.shadows import Trainer
from embleak.words.training import fit_with_progress, paths_among, read_optional, words_to_train_on


def audit(
    text: TextSource,
    *,
    pretrained: VectorSource | None = None,
    release: VectorSource | None = None,
    output: PathLike | None = None,
    targets: Sequence[str] = (),
    non_members: TextSource | None = None,
    attack: str = "refine",
    public: TextSource | None = None,
    pretraining_text: TextSource | None = None,
    trainer: Trainer | None = None,
    preprocess: Preprocess | None = None,
    split: Split | None = None,
    column: str | None = None,
    encoding: str | None = None,
    trust_pickle: bool = False,
    seed: int = 0,
    **recipe: Unpack[RecipeOptions],
) -> Audit:
    """Measure what word vectors that were trained on `text` say about it.

    The vectors are the owner's `release`, or else trained here, from `pretrained` or from scratch.
    `targets` are words to report on one by one. `non_members` is text of the same source that was
    not trained on. The other keywords are the fields of `Recipe`.
    """
    fit, stated = find_attack(attack), Recipe(**recipe)
    check_seed(seed)
    corpus = read_documents(text, split=split, column=column, encoding=encoding)
    public_text = read_public(public, pretraining_text, split, column, encoding)
    inputs = corpus.files + public_text.files + paths_among(release, pretrained)
    others = None
    if non_members is not None:
        others = read_documents(non_members, split=split, column=column, encoding=encoding)
        inputs += others.files
    for name in AUDIT_FILES if output is not None else ():
        check_output(Path(output or "", name), inputs=inputs)
    refuse_shared_text(corpus, public_text.files, public_text.sentences())
    start = read_optional(pretrained, "pretrained", encoding, trust_pickle)
    table = read_optional(release, "release", encoding, trust_pickle)

    seconds: dict[str, float] = {}
    if table is None:
        words, preprocess = words_to_train_on(corpus, start, preprocess)
        cut, named = preprocess, target_words(targets, words.index, preprocess, "the text")
        complete = stated.completed(start)
        trained = len(words.vocabulary(complete.min_count or 1))
        refuse_too_many(trained, "of the text would be trained", "Raise --min-count.")
        with timed(seconds, "train"):
            if trainer is None:
                table = fit_with_progress(words, start, complete, seed)
            else:
                table = read_vectors(trainer(words.lists(), seed))
        released, normalised = read_movement(replace(table, name="`release`"), start)
    else:
        released, normalised = read_movement(table, start)
        # This choice looks at the text, so the attacker makes its own.
        cut = preprocess or agreeing_with(released.index, [doc.text for doc in corpus.documents])
        words = cut_into_words(corpus, cut)
        validity.refuse_foreign_text(words, released, table)
        named = target_words(targets, words.index, cut, "the text")
    source = None if release is None else table.name
    del table
    other_words = None
    if others is not None:
        other_words = validity.without_members(cut_into_words(others, cut), words)

    known = Knowledge(start, public_text, stated, preprocess, trainer, seed, named)
    with timed(seconds, "shadows"):
        practice = practise(released, normalised, known, source)
    with timed(seconds, "attack"):
        outcome, word_list = run_attack(fit, practice), run_attack(WordList.fit, practice)
    with timed(seconds, "scoring"):
        scores, evidence = judge(outcome, word_list, corpus, words, other_words, named)
    control = validity.judge_positive_control(outcome, word_list)
    coverage = Coverage(
        documents=words.size,
        tokens=len(words.ids),
        words_moved=len(released),
        new_words=int(released.new.sum()),
        pairs_claimed=len(outcome.claims),
        phrases=len(outcome.phrases),
    )
    method = _method(known, practice, attack, cut, corpus.split, supplied=source is not None)
    cause = validity.why_inconclusive(scores, control, method.shadow_tokens / coverage.tokens)
    risk = None if cause else scores.risk
    result = Audit(Findings(risk, cause, scores, control, coverage, method, seconds), evidence)
    if output is not None:
        result.save(output)
    return result


def _method(
    known: Knowledge,
    practice: Practice,
    attack: str,
    cut: Preprocess,
    split: str,
    *,
    supplied: bool,
) -> Method:
    attacker, start = practice.attacker, known.pretrained
    open_fields = attacker.recipe.stated().keys() - known.recipe.stated().keys()
    return Method(
        versions={"embleak": __version__} | {p: version(p) for p in ("gensim", "scikit-learn")},
        recipe=attacker.recipe,
        worked_out=[f for f in WORKED_OUT if f in open_fields and supplied and not known.trainer],
        own_trainer=known.trainer is not None,
        preprocess=cut if isinstance(cut, str) else "own",
        split=split,
        pretrained="none" if start is None else "vectors" if start.outputs is None else "model",
        pretrained_words=len(start or ()),
        attack=attack,
        defence="none",
        public_text="wikipedia" if known.public.is_default else "supplied",
        public_words=sum(len(text.split()) for text in known.public.texts),
        pretraining_text=known.public.pretraining is not None,
        shadows=len(attacker.shadows),
        shadow_tokens=sum(len(s.members.ids) for s in attacker.shadows) // len(attacker.shadows),
        seed=known.seed,
        release="supplied" if supplied else "simulated",
        normalised=practice.normalised,
    )
