import copy
from pathlib import Path

import numpy as np
import pytest
from gensim.models import Word2Vec
from gensim.utils import simple_preprocess
from mittens.np_mittens import Mittens

from embleak import InputError, words
from embleak.words import glove
from embleak.words.counting import Text
from embleak.words.preprocess import PREPROCESSORS, agreeing_with

cut = PREPROCESSORS["words"]


def test_glove_counts_are_weighted_by_distance():
    text = Text.of([[["a", "b", "c", "a"], ["c"]]])
    expected = [[0, 1.5, 1.5], [1.5, 0, 1], [1.5, 1, 0]]
    assert glove.weighted_counts(text, 2).toarray().tolist() == expected


@pytest.mark.parametrize("strength", [0.0, 0.1])
def test_mittens_takes_the_same_steps_as_its_package(items, strength):
    text = Text.of([cut(item)] for item in items[:2])
    counts, size = glove.weighted_counts(text, 5), len(text.words)
    known = np.arange(size) % 3 > 0
    start = np.random.default_rng(0).normal(size=(size, 8)).astype(np.float32) * known[:, None]
    parameters = glove.first_parameters(start, known, seed=0)
    (w, c), (bw, bc) = np.split(parameters.astype(float), [8], axis=2)

    theirs = Mittens(n=8, mittens=strength, max_iter=30, test_mode=True, display_progress=0)
    expected = theirs.fit(
        counts.toarray(),
        vocab=text.words,
        initial_embedding_dict={text.words[row]: start[row] for row in np.flatnonzero(known)},
        fixed_initialization={"W": w, "C": c, "bw": bw, "bc": bc},
    )
    anchor = glove.Anchor(start, known * np.float32(strength))
    vectors, loss = glove.fit(counts, parameters, anchor, steps=30, learning_rate=0.05)
    assert vectors == pytest.approx(expected, abs=1e-4)
    assert loss == pytest.approx(theirs.errors[-1], rel=1e-4)


@pytest.mark.parametrize("skipgram", [0, 1])
def test_training_and_resuming_match_gensim(items, skipgram):
    first, second = ([cut(item) for item in part] for part in (items[:20], items[20:24]))
    model = Word2Vec(first, sg=skipgram, vector_size=16, min_count=2, workers=1, seed=7)
    method = "skipgram" if skipgram else "cbow"
    ours = words.train(items[:20], method=method, dimensions=16, min_count=2, seed=7)
    assert ours.words == model.wv.index_to_key
    assert ours.vectors == pytest.approx(model.wv.vectors)

    resumed = copy.deepcopy(model)
    resumed.random = np.random.RandomState(7)
    resumed.build_vocab(second, update=True)
    resumed.train(second, total_examples=len(second), epochs=5)
    ours = words.train(items[20:24], pretrained=model, seed=7)
    assert ours.words == resumed.wv.index_to_key
    assert ours.vectors == pytest.approx(resumed.wv.vectors)


@pytest.mark.parametrize("method", ["cbow", "skipgram", "glove"])
def test_from_vectors_alone_only_the_words_of_the_text_move(pretrained, method):
    start = dict(zip(pretrained.words, pretrained.vectors, strict=True))
    text = ["The police said Quillfeather was there."] * 40
    tuned = words.train(text, pretrained=start, method=method, subsample=0)
    assert tuned.words == [*start, "quillfeather"]
    moved = {word for word in start if (tuned[word] != start[word]).any()}
    assert moved == {"the", "police", "said", "was", "there"}


def test_a_document_past_gensims_limit_is_trained_to_its_end(pretrained):
    text = " ".join(pretrained.words[:100] * 101) + " quillfeather gout"
    options = {"pretrained": pretrained, "min_count": 1, "subsample": 0, "epochs": 1}
    slow, quick = (words.train([text], learning_rate=rate, **options) for rate in (0.01, 0.05))
    assert np.abs(slow["gout"] - quick["gout"]).max() > 1e-3


def test_a_written_model_can_be_resumed(cli, items):
    Path("a.txt").write_text("\n".join(items[:20]))
    assert cli("words", "train", "a.txt", "--method", "skipgram", "-o", "a.model").exit_code == 0
    again = ["words", "train", "a.txt", "--pretrained", "a.model", "-o", "b.bin"]
    assert "--trust-pickle" in cli(*again).stderr
    assert cli(*again, "--trust-pickle").exit_code == 0
    expected = words.train(items[:20], pretrained=words.train(items[:20], method="skipgram"))
    assert (words.read_vectors("b.bin").vectors == expected.vectors).all()


def test_the_thesis_preprocessing():
    found = PREPROCESSORS["thesis"]("The U.S. didn't sell 1,200 iPods in Q3!")
    assert found == ["u", "sell", "<num>", "<num>", "ipods", "q3"]


def test_gensims_preprocessing(items):
    assert PREPROCESSORS["gensim"](items[0] + " Zoë_2") == simple_preprocess(items[0] + " Zoë_2")


@pytest.mark.parametrize("name", PREPROCESSORS)
def test_the_preprocessing_is_found_from_the_vocabulary(items, name):
    vocabulary = {word for item in items[:40] for word in PREPROCESSORS[name](item)}
    assert agreeing_with(vocabulary, items[:40]) == name


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"epochs": 0}, "--epochs is 0"),
        ({"window": 500}, "50 at most"),
        ({"method": "bert"}, "Unknown method"),
        ({"preprocess": "stem"}, "Unknown preprocessing"),
        ({"min_count": 9}, "No word occurs 9 times"),
        ({"pretrained": {"ja": [1, 2]}}, "knows only 0%"),
        ({"pretrained": {"two": [1, 2]}, "dimensions": 3}, "--dimensions is 3"),
        ({"pretrained": {"two": [1, 2]}, "resume": True}, "no output vectors"),
    ],
)
def test_bad_options(options, message):
    with pytest.raises(InputError, match=message):
        words.train(["two words"], **options)


@pytest.mark.parametrize("method", ["cbow", "skipgram"])
def test_a_text_of_several_batches_gives_gensims_bytes(items, method):
    text = items * (1 + 25_000 // sum(len(cut(item)) for item in items))
    model = Word2Vec(
        list(map(cut, text)), sg=method == "skipgram", vector_size=7, epochs=3, workers=1, seed=7
    )
    ours = words.train(text, method=method, dimensions=7, epochs=3, min_count=5, seed=7)
    assert ours.vectors.tobytes() == model.wv.vectors.tobytes()
