"""InvBERT's two models, and how they are trained."""

from dataclasses import replace

import numpy as np
import pytest
import torch

from embleak import devices, tokens
from embleak.tokens import kernels
from embleak.tokens.attacks import teaching
from embleak.tokens.attacks.base import Attacker, Effort
from embleak.tokens.attacks.invbert_classify import Classify, classifier
from embleak.tokens.attacks.invbert_seq2seq import FULL, SMALL, Decoder, Seq2Seq
from embleak.tokens.encoder import mask_of, pad

COLOURS = "red green blue black white brown grey pink".split()


@pytest.fixture(scope="module")
def encoder(small_model):
    return tokens.load_encoder(small_model, device="cpu")


@pytest.fixture(scope="module")
def lines():
    rng = np.random.default_rng(0)
    return list(
        dict.fromkeys(" ".join(rng.choice(COLOURS, rng.integers(3, 6))) for _ in range(500))
    )


@pytest.fixture
def attacker(encoder, lines):
    return Attacker(encoder, lines[30:], 10**6, 0, Effort(small=True, epochs=25))


def test_the_models_have_the_papers_sizes():
    with torch.device("meta"):
        models = classifier(768, 30_522, small=False), Decoder(768, FULL)
    millions = [round(sum(p.numel() for p in model.parameters()) / 1e6) for model in models]
    assert millions == [24, 93]


@pytest.mark.parametrize("method", [Classify, Seq2Seq])
def test_each_learns_to_read_lines_that_it_has_not_seen(method, attacker, encoder, lines):
    tokenizer = encoder.tokenizer
    truth = [tokenizer.frame(passage.ids) for passage in tokenizer.tokenize(lines[:30])]
    found = method.fit(attacker).read(encoder.encode(truth), lambda _: None)
    assert np.mean(list(map(np.array_equal, found, truth, strict=True))) > 0.5


@pytest.mark.parametrize(("bfloat16", "error"), [(False, 1e-5), (True, 0.02)])
def test_the_loss_and_its_gradients_are_plain_cross_entropys(bfloat16, error, monkeypatch):
    for module in (devices, teaching):
        monkeypatch.setattr(module, "has_fast_bfloat16", lambda _: bfloat16)
    torch.manual_seed(0)
    model = classifier(16, 50, small=True).eval()
    vectors, answers = torch.randn(1300, 16), torch.randint(50, (1300,))
    plain = torch.nn.functional.cross_entropy(model(vectors), answers)
    with devices.reduced_precision(vectors.device):
        loss = teaching.Prediction(model[-1], model[:-1](vectors), answers).loss()
    assert loss.dtype == torch.float32
    assert loss.item() == pytest.approx(plain.item(), rel=error)
    gradients = (torch.autograd.grad(one, list(model.parameters())) for one in (loss, plain))
    for found, expected in zip(*gradients, strict=True):
        assert (found - expected).norm() < error * expected.norm()


def test_cached_decoding_in_a_batch_writes_what_whole_passes_write():
    torch.manual_seed(0)
    model = Decoder(16, SMALL._replace(vocabulary=12)).eval().requires_grad_(False)
    sequences = [torch.randn(length, 16) for length in (2, 7, 4, 5)]
    batch = torch.nn.utils.rnn.pad_sequence(sequences, batch_first=True)
    written = model.write(batch, mask_of(sequences))
    assert len(set(map(len, written))) > 1
    for vectors, text in zip(sequences, written, strict=True):
        given, mask = torch.tensor([[0, *text]]), mask_of([vectors])
        states, _ = model(given, model.remember(vectors[None]), mask, None)
        assert model.out(states[0]).argmax(dim=1).tolist()[:-1] == text


def test_training_that_resumes_ends_as_if_it_had_never_stopped(attacker, tmp_path, monkeypatch):
    def fit(folder, epochs):
        monkeypatch.setenv("EMBLEAK_CACHE", str(tmp_path / folder))
        return Classify.fit(replace(attacker, effort=Effort(small=True, epochs=epochs)))

    stopped = fit("twice", 0.5)
    resumed, straight = fit("twice", 2), fit("once", 2)
    assert stopped.training.epochs < 1
    assert (resumed.training.epochs, resumed.training.converged) == (2, False)
    assert all(
        map(torch.equal, resumed.model.parameters(), straight.model.parameters(), strict=True)
    )


@pytest.mark.parametrize("attack", ["classify", "seq2seq"])
def test_each_is_an_ordinary_attack(attack, encoder, lines):
    release = tokens.encode(lines[:30], encoder=encoder)
    options = {"encoder": encoder, "public": lines[30:], "setup": "quick"}
    found = tokens.invert(release, attack=attack, **options).sequences
    right = [one.text == line for one, line in zip(found, lines, strict=False)]
    assert [one.verified for one in found] == right
    assert any(right)


@pytest.mark.skipif(not torch.backends.cpu.get_cpu_capability().startswith("AVX"), reason="x86")
def test_eight_bits_come_close_and_leave_the_encoder_exact(encoder, sentences):
    ids = [passage.ids for passage in encoder.tokenizer.tokenize(sentences[:8])]

    def run():
        return encoder.run(pad(ids), mask_of(ids), rough=False)

    exact = run()
    with kernels.EightBits(encoder.model)():
        assert 0 < (run() - exact).norm() / exact.norm() < 0.1
    assert torch.equal(run(), exact)
