"""CBOW and skip-gram, through gensim."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from embleak.errors import InputError
from embleak.words.counting import Text
from embleak.words.recipe import Recipe
from embleak.words.vectors import Matrix, WordVectors

# gensim ignores whatever a batch of sequences holds beyond this.
_BATCH_WORDS = 10_000


def fit(
    text: Text,
    pretrained: WordVectors | None,
    recipe: Recipe,
    seed: int,
    advance: Callable[[float], None],
    watch: Callable[[Matrix], None] | None,
) -> WordVectors:
    model = _model(recipe, seed)
    frequencies = {w: n for w, n in zip(text.words, text.counts.tolist(), strict=True) if n}
    if pretrained is not None and recipe.resume:
        _restore(model, pretrained)
        model.build_vocab_from_freq(frequencies, update=True)
    else:
        model.build_vocab_from_freq(frequencies)
        if pretrained is not None:
            rows = pretrained.rows(model.wv.index_to_key)
            model.wv.vectors[rows >= 0] = pretrained.vectors[rows[rows >= 0]]

    def after(epochs: float) -> None:
        advance(epochs)
        if watch:
            watch(model.wv.vectors.copy())

    after(0)
    return _train(model, text, recipe, after)


def rebuild_outputs(text: Text, pretrained: WordVectors, recipe: Recipe, seed: int) -> WordVectors:
    """Stand in for output vectors that were never published: train them with the inputs locked."""
    counts = text.over(pretrained.words, pretrained.index).counts + 1
    blank = replace(pretrained, outputs=np.zeros_like(pretrained.vectors), counts=counts)
    model = _model(recipe, seed)
    _restore(model, blank)
    model.wv.vectors_lockf = np.zeros(1, dtype=np.float32)
    return replace(blank, outputs=_train(model, text, recipe, lambda _: None).outputs)


def _model(recipe: Recipe, seed: int) -> Any:
    from gensim.models import Word2Vec  # slow to import

    return Word2Vec(
        sg=recipe.method == "skipgram",
        vector_size=recipe.dimensions,
        window=recipe.window,
        epochs=recipe.epochs,
        min_count=recipe.min_count,
        negative=recipe.negative,
        sample=recipe.subsample,
        alpha=recipe.learning_rate,
        seed=seed % 2**32,
        workers=1,  # With more, a run cannot be repeated.
    )


def _restore(model: Any, pretrained: WordVectors) -> None:
    if pretrained.outputs is None or pretrained.counts is None:
        raise InputError(
            f"{pretrained.name} has no output vectors, so its training cannot be resumed. Give "
            "the full model, or leave --resume out."
        )
    # Its weights are replaced, so it is spared the making of random ones.
    model.wv.vectors, model.sorted_vocab = pretrained.vectors.copy(), False
    model.raw_vocab = dict(zip(pretrained.words, pretrained.counts.tolist(), strict=True))
    min_count = model.min_count
    model.prepare_vocab(min_count=1)
    model.syn1neg, model.min_count = pretrained.outputs.copy(), min_count


def _train(model: Any, text: Text, recipe: Recipe, advance: Callable[[float], None]) -> WordVectors:
    """Gives the same bytes as `model.train`. That starts two threads in every epoch, which for a
    short text takes longer than the training."""
    from gensim.models.word2vec_inner import train_batch_cbow, train_batch_sg

    assert recipe.epochs
    batches = _batches(text)
    train = train_batch_sg if model.sg else train_batch_cbow
    scratch = np.zeros((1 if model.sg else 2, model.vector_size), dtype=np.float32)
    for epoch in range(recipe.epochs):
        for share_before, batch in batches:
            fall = (model.alpha - model.min_alpha) * ((epoch + share_before) / recipe.epochs)
            train(model, batch, max(model.min_alpha, model.alpha - fall), *scratch, False)
        advance(1)
    return from_gensim(model, "`vectors`")


def _batches(text: Text) -> list[tuple[float, list[list[str]]]]:
    """Each with the share of the sequences that come before it."""
    sequences = [
        sequence[start : start + _BATCH_WORDS]
        for sequence in text.lists()
        for start in range(0, len(sequence), _BATCH_WORDS)
    ]
    batches: list[tuple[float, list[list[str]]]] = []
    room = 0
    for number, sequence in enumerate(sequences):
        if len(sequence) > room:
            batches.append((number / len(sequences), []))
            room = _BATCH_WORDS
        batches[-1][1].append(sequence)
        room -= len(sequence)
    return batches


def from_gensim(model: Any, name: str) -> WordVectors:
    """From a gensim Word2Vec or FastText model, or its KeyedVectors."""
    keyed = getattr(model, "wv", model)
    words = [str(word) for word in keyed.index_to_key]
    vectors = np.asarray(keyed.vectors, dtype=np.float32)[: len(words)]
    outputs = getattr(model, "syn1neg", None)
    if outputs is None or not model.negative:
        return WordVectors(words, vectors, name=name)
    settings = {
        "method": "skipgram" if model.sg else "cbow",
        "window": model.window,
        "epochs": model.epochs,
        "min_count": max(model.min_count, 1),
        "negative": model.negative,
        "subsample": model.sample,
        "learning_rate": model.alpha,
    }
    counts = np.maximum(keyed.expandos["count"][: len(words)], 1).astype(np.int64)
    outputs = np.asarray(outputs[: len(words)], dtype=np.float32)
    return WordVectors(words, vectors, outputs, counts, settings, name)


def to_gensim(table: WordVectors) -> Any:
    """A Word2Vec model that can be resumed, or KeyedVectors if there are no output vectors."""
    model = _model(Recipe(**table.settings).completed(table), seed=1)
    if table.outputs is None:
        model.wv.add_vectors(list(table.words), table.vectors)
        return model.wv
    _restore(model, table)
    return model
