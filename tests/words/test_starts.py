import numpy as np
import pytest
from gensim.models import Word2Vec

from embleak import words
from embleak.words.movement import movement
from embleak.words.preprocess import PREPROCESSORS
from embleak.words.starts import USUAL_SEEDS, with_starts


def tuned(items, seed, *, resume):
    """An owner's own gensim script: what moved, and each word's vector before the training."""
    first, second = (
        [PREPROCESSORS["words"](i) for i in part] for part in (items[:30], items[30:34])
    )
    model, pretrained = Word2Vec(vector_size=51, min_count=1, workers=1, seed=seed), None
    if resume:
        model.build_vocab(first)
        model.train(first, total_examples=len(first), epochs=5)
        pretrained = words.read_vectors({w: model.wv[w].copy() for w in model.wv.index_to_key})
    model.build_vocab(second, update=resume)
    starts = {word: model.wv[word].copy() for word in model.wv.index_to_key}
    model.train(second, total_examples=len(second), epochs=5)
    return movement(words.read_vectors(model), pretrained, normalised=False), starts


@pytest.mark.parametrize("resume", [True, False])
def test_gensims_starts_are_found_from_a_usual_seed(items, resume):
    moved, starts = tuned(items, 42, resume=resume)
    found, seed = with_starts(moved, USUAL_SEEDS)
    assert seed == 42
    right = (found.before == np.array([starts[word] for word in found.words])).all(axis=1)
    assert right[found.new].mean() > 0.9
    assert right[~found.new].all()


def test_none_is_made_up_for_a_secret_seed(items):
    moved, _ = tuned(items, 918_273_645, resume=True)
    assert with_starts(moved, USUAL_SEEDS) == (moved, None)
