"""`words audit`: make or take a release, attack it, and score the result against the text."""

from collections.abc import Sequence
from pathlib import Path
from typing import Unpack

from embleak import workers
from embleak.files import PathLike, check_output
from embleak.options import AUDIT_FILES, Split, check_seed
from embleak.progress import timed
from embleak.text.corpus import TextSource, read_documents
from embleak.text.overlap import refuse_shared_text
from embleak.words import validity
from embleak.words.attacker import Knowledge, read_movement
from embleak.words.attacks import find_attack
from embleak.words.defences import Chain
from embleak.words.examining import Examination, train_for_audit
from embleak.words.formats import VectorSource
from embleak.words.preprocess import Preprocess, agreeing_with, cut_into_words, target_words
from embleak.words.public import read_public
from embleak.words.recipe import Recipe, RecipeOptions
from embleak.words.results import Audit
from embleak.words.shadows import Trainer
from embleak.words.training import paths_among, read_optional, words_to_train_on


def audit(
    text: TextSource,
    *,
    pretrained: VectorSource | None = None,
    release: VectorSource | None = None,
    defence: str | None = None,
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
    scheduler: workers.Scheduler = None,
    **recipe: Unpack[RecipeOptions],
) -> Audit:
    """Measure what word vectors that were trained on `text` say about it.

    The vectors are the owner's `release`, or else trained here, from `pretrained` or from scratch.
    `targets` are words to report on one by one. `non_members` is text of the same source that was
    not trained on. A `defence` is applied to the vectors first, with `seed` as its secret, and the
    attacker adapts. The other keywords are the fields of `Recipe`.
    """
    find_attack(attack)
    stated, chain = Recipe(**recipe), Chain.of(defence, has_pretrained=pretrained is not None)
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

    if table is None:
        words, preprocess = words_to_train_on(corpus, start, preprocess)
        cut, source = preprocess, None
    else:
        moved, source = read_movement(table, start), table.name
        # This choice looks at the text, so the attacker makes its own.
        cut = preprocess or agreeing_with(moved[0].index, [doc.text for doc in corpus.documents])
        words = cut_into_words(corpus, cut)
        validity.refuse_foreign_text(words, moved[0], table)
    del table
    named, other_words = target_words(targets, words.index, cut, "the text"), None
    if others is not None:
        other_words = validity.without_members(cut_into_words(others, cut), words)
    known, seconds = (
        Knowledge(start, public_text, stated, preprocess, trainer, seed, named),
        dict[str, float](),
    )
    if source is None:
        with timed(seconds, "train"):
            moved = train_for_audit(words, known)

    examine = Examination(corpus, words, cut, other_words, *moved, source, known, attack, seconds)
    with workers.using(scheduler, start):
        result = examine(chain)
    if output is not None:
        result.save(output)
    return result
