"""CBOW and skip-gram, through gensim."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from embleak.errors import InputError
from embleak.words.counting import Text
from embleak.words.recipe import Recipe
from embleak.words.vectors import Matrix, WordVectors

# gensim ignores whatever a sequence holds beyond this.
_LONGEST_SEQUENCE = 10_000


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
    from gensim.models.callbacks import CallbackAny2Vec

    callback = CallbackAny2Vec()
    callback.on_epoch_end = lambda _: advance(1)
    sequences = [
        sequence[start : start + _LONGEST_SEQUENCE]
        for sequence in text.lists()
        for start in range(0, len(sequence), _LONGEST_SEQUENCE)
    ]
    model.train(
        sequences, total_examples=len(sequences), epochs=recipe.epochs, callbacks=[callback]
    )
    return from_gensim(model, "`vectors`")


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
