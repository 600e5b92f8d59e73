"""`words train`: text to word vectors, from pretrained ones or from scratch."""

import os
from pathlib import Path
from typing import Unpack

import numpy as np

from embleak import progress
from embleak.errors import InputError, MismatchError
from embleak.files import PathLike, check_output
from embleak.options import Split, check_seed
from embleak.secret import secret_for
from embleak.text.corpus import Corpus, TextSource, read_documents
from embleak.words import trainers
from embleak.words.attacker import read_movement
from embleak.words.counting import Text
from embleak.words.defences import Chain
from embleak.words.formats import VectorSource, read_vectors, write_vectors
from embleak.words.preprocess import Preprocess, agreeing_with, cut_into_words
from embleak.words.recipe import Recipe, RecipeOptions
from embleak.words.vectors import WordVectors

# Pretrained vectors that know a smaller share of the text's tokens are for some other text.
_LEAST_KNOWN = 0.1


def train(
    text: TextSource | None = None,
    *,
    pretrained: VectorSource | None = None,
    release: VectorSource | None = None,
    defence: str | None = None,
    output: PathLike | None = None,
    preprocess: Preprocess | None = None,
    split: Split | None = None,
    column: str | None = None,
    encoding: str | None = None,
    trust_pickle: bool = False,
    seed: int = 0,
    **recipe: Unpack[RecipeOptions],
) -> WordVectors:
    """Fine-tune `pretrained` on the text, or train from scratch, and write `output` if given.

    The result has every pretrained word, and then the new ones. A `defence` is applied to it, or to
    an existing `release`, with a secret that is not kept: `seed` fixes only the training. The other
    keywords are the fields of `Recipe`: method, dimensions, window, epochs and so on.
    """
    stated, chain = Recipe(**recipe), Chain.of(defence, has_pretrained=pretrained is not None)
    check_seed(seed)
    if release is not None and not chain:
        raise InputError("--release takes a --defence, to apply to its vectors.")
    corpus, words = None, None
    if text is not None:
        corpus = read_documents(text, split=split, column=column, encoding=encoding)
    if output is not None:
        inputs = (corpus.files if corpus else []) + paths_among(pretrained, release)
        check_output(Path(output), inputs=inputs)
    start = read_optional(pretrained, "pretrained", encoding, trust_pickle)
    table = read_optional(release, "release", encoding, trust_pickle)
    if corpus is not None:
        words, _ = words_to_train_on(corpus, table or start, preprocess)
    if table is None:
        if words is None:
            raise InputError("Give the text to train on, or existing vectors with --release.")
        table = fit_with_progress(words, start, stated.completed(start), seed)
    with secret_for(output if chain else None) as secret:
        if chain:
            table = chain.apply(read_movement(table, start)[0], start, words, secret)
        elif start is not None and not stated.completed(start).resume:
            table = _laid_over(table, start)
        if output is not None:
            write_vectors(table, Path(output))
    return table


def read_optional(
    source: VectorSource | None, name: str, encoding: str | None, trust_pickle: bool
) -> WordVectors | None:
    if source is None:
        return None
    return read_vectors(source, encoding=encoding, trust_pickle=trust_pickle, name=name)


def paths_among(*sources: object) -> list[Path]:
    paths = (Path(source) for source in sources if isinstance(source, str | os.PathLike))
    return [path for path in paths if path.exists()]


def words_to_train_on(
    corpus: Corpus, pretrained: WordVectors | None, preprocess: Preprocess | None
) -> tuple[Text, Preprocess]:
    """The text as words, by default cut as the pretrained words seem to have been."""
    if preprocess is None and pretrained is not None:
        preprocess = agreeing_with(pretrained.index, [doc.text for doc in corpus.documents])
    text = cut_into_words(corpus, preprocess := preprocess or "words")
    if not len(text.ids):
        raise InputError("The text has no words in it. Give a file with words.")
    if pretrained is not None:
        share = (pretrained.rows(text.words) >= 0)[text.ids].mean()
        if share < _LEAST_KNOWN:
            raise MismatchError(
                f"{pretrained.name} knows only {share:.0%} of the text's words. Give vectors for "
                "the text's language, and check --preprocess and --encoding."
            )
    return text, preprocess


def fit_with_progress(
    text: Text, pretrained: WordVectors | None, recipe: Recipe, seed: int
) -> WordVectors:
    with progress.step("Training", recipe.epochs or 1) as advance:
        return trainers.fit(text, pretrained, recipe, seed, advance)


def _laid_over(trained: WordVectors, pretrained: WordVectors) -> WordVectors:
    rows = pretrained.rows(trained.words)
    new = np.flatnonzero(rows < 0)
    vectors = np.vstack([pretrained.vectors, trained.vectors[new]])
    vectors[rows[rows >= 0]] = trained.vectors[rows >= 0]
    return WordVectors([*pretrained.words, *(trained.words[row] for row in new.tolist())], vectors)
