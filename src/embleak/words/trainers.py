"""Train word vectors on a text, from pretrained ones or from scratch."""

from collections.abc import Callable

import numpy as np

from embleak.errors import InputError
from embleak.words import glove, word2vec
from embleak.words.counting import Text
from embleak.words.recipe import Recipe
from embleak.words.vectors import Matrix, WordVectors

Watch = Callable[[Matrix], None] | None


def fit(
    text: Text,
    pretrained: WordVectors | None,
    recipe: Recipe,
    seed: int,
    advance: Callable[[float], None] = lambda _: None,
    watch: Watch = None,
) -> WordVectors:
    """The vectors of the words that were trained. `recipe` is complete.

    `advance` counts epochs. `watch` is shown the vectors at the start, and after each epoch.
    """
    words = text.vocabulary(recipe.min_count or 1)
    if not (words or (recipe.resume and len(text.ids))):
        raise InputError(
            f"No word occurs {recipe.min_count} times in the text, so there is nothing to train. "
            "Give more text, or a lower --min-count."
        )
    if recipe.method == "glove":
        return _glove(text.over(words), pretrained, recipe, seed, advance, watch)
    return word2vec.fit(text, pretrained, recipe, seed, advance, watch)


def _glove(
    text: Text,
    pretrained: WordVectors | None,
    recipe: Recipe,
    seed: int,
    advance: Callable[[float], None],
    watch: Watch,
) -> WordVectors:
    assert recipe.dimensions and recipe.window and recipe.epochs and recipe.learning_rate
    start = np.zeros((len(text.words), recipe.dimensions), dtype=np.float32)
    known = np.zeros(len(start), dtype=bool)
    if pretrained is not None:
        rows = pretrained.rows(text.words)
        known = rows >= 0
        start[known] = pretrained.vectors[rows[known]]
    vectors, _ = glove.fit(
        glove.weighted_counts(text, recipe.window),
        glove.first_parameters(start, known, seed),
        glove.Anchor(start, known * np.float32(recipe.mittens)),
        steps=recipe.epochs,
        learning_rate=recipe.learning_rate,
        advance=advance,
        watch=watch,
    )
    return WordVectors(text.words, vectors)
