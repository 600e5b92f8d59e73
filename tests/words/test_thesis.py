"""Invernet and its baselines."""

from functools import partial

import numpy as np
import pytest
import torch
from joblib import parallel_config

from embleak import InputError, words, workers
from embleak.text.split import sentences
from embleak.words.attacks import thesis
from embleak.words.attacks.thesis import focus, invernet, stacked, together
from embleak.words.attacks.thesis.focus import Example, Focus, Lesson
from embleak.words.counting import Text
from embleak.words.movement import Movement
from embleak.words.pair_scores import ranking


def planted(seed, size=80, dim=6):
    """Words near the target moved along the first axis. Each has a path, for Motion."""
    rng = np.random.default_rng(seed)
    near = rng.random(size) < 0.3
    before, noise = rng.normal(size=(2, size, dim)).astype(np.float32)
    after = before + 0.1 * noise + 3 * np.outer(near, np.eye(dim)[0]).astype(np.float32)
    moved = Movement([f"w{n}" for n in range(size)], np.zeros(size, bool), before, after, size)
    path = np.linspace(before, after, focus.PATH_STEPS, axis=1)
    return Example(moved, near.astype(np.float32), path)


@pytest.mark.parametrize("name", thesis.EXAMPLES)
def test_each_target_has_its_own_model_which_finds_a_planted_signal(name):
    examples = [planted(seed, 200) for seed in range(3 if name == "invernet" else 1)]
    contrary = [Example(e.movement, 1 - e.gaps, e.path) for e in examples]
    predict = thesis.method(name).fit([Lesson(examples, 1), Lesson(contrary, 1)], 0, "cpu")
    tests = [planted(10), planted(11, size=50)]
    found = predict([test.movement for test in tests])
    aucs = []
    for beliefs, test in zip(found, tests, strict=True):
        order = np.argsort(-beliefs)
        aucs.append(ranking(beliefs[order], test.context(1)[order], np.ones(len(order)))[1])
    assert aucs[0] > 0.7
    assert aucs[1] < 0.3


def test_a_model_in_a_batch_learns_as_it_would_alone():
    both, alone = together.Dense(2, 3, 1), together.Dense(1, 3, 1)
    alone.load_state_dict({name: value[:1] for name, value in both.state_dict().items()})
    row = torch.tensor([[1.0, -2.0, 0.5]])
    for model, tables in ((both, [row, 5 * torch.randn(9, 3)]), (alone, [row])):
        together.learn(model, lambda rows, model=model: (model(rows) - 1) ** 2, 20, tables)
    assert torch.allclose(both.weight[0], alone.weight[0], atol=1e-5)


def test_attention_runs_across_the_words():
    moved = planted(0, size=5).movement
    before, attended, _, after = invernet.inputs(moved, torch.device("cpu")).split(6, dim=1)
    assert np.array_equal(before, moved.before)
    assert np.array_equal(after, moved.after)
    assert torch.allclose(attended, (before @ before.T / 6**0.5).softmax(dim=1) @ before, atol=1e-5)


def test_the_sampler_draws_n_samples_of_b_different_documents():
    text, seen = Text.of([["bank", f"w{n}"]] for n in range(12)), []

    def fine_tune(sample, seed):
        seen.append(sample.by_document())
        return planted(0).movement

    assert len(focus.sampled(Focus("bank", text, text, None, fine_tune, 5, 0), 7, 4)) == 7
    assert [len(set(sample)) for sample in seen] == [4] * 7
    assert len(set(map(frozenset, seen))) > 5


@pytest.fixture(scope="module")
def options(items, pretrained):
    lines = [sentence for item in items[20:100] for sentence in sentences(item)]
    return {"pretrained": pretrained, "public": lines, "min_count": 1, "preprocess": "words"}


@pytest.mark.parametrize("name", thesis.EXAMPLES)
def test_each_is_an_ordinary_attack_on_its_targets(name, items, options, pretrained, monkeypatch):
    monkeypatch.setattr(invernet, "_STEPS", 30)
    release = words.train(items[:2], pretrained=pretrained, min_count=1)
    pairs = words.invert(release, attack=name, targets=["said"], **options).pairs
    assert pairs
    assert all("said" in pair[:2] for pair in pairs)


def test_a_target_that_public_text_lacks_is_refused(items, options, pretrained):
    release = words.train([*items[:2], "A quillfeather came."], pretrained=pretrained, min_count=1)
    with pytest.raises(InputError, match="'quillfeather' is in 0"):
        words.invert(release, attack="logistic", targets=["quillfeather"], **options)


def test_the_convolution_is_pytorchs_for_each_model():
    layer, images = together.Convolution(2, 3, 4, width=5), torch.randn(2, 3, 9, 6)
    for weight, image, found in zip(layer.weight, images, layer(images), strict=True):
        kernel = weight.view(5, 3, 4).permute(2, 1, 0)[..., None]
        expected = torch.nn.functional.conv2d(image, kernel, padding=(2, 0))
        assert torch.allclose(found, expected, atol=1e-5)


@pytest.mark.parametrize("backend", ["sequential", "threading"])
def test_processes_train_the_same_networks_as_this_one(backend):
    lessons = [Lesson([planted(seed)], 1) for seed in range(3)]
    fit = partial(together.in_batches, "stacked", stacked._train, together.two_rows, 2, lessons)
    movements = [planted(9).movement] * 3
    apart = fit(0, "cpu")(movements)
    with parallel_config(backend), workers.one_core():
        assert np.allclose(apart, fit(0, "cpu")(movements), atol=1e-3)
