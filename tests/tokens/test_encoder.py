import numpy as np
import pytest
import torch
import transformers
from hypothesis import given
from hypothesis import strategies as st

from embleak import InputError, tokens
from embleak.tokens.attacks.probes import Prober, Trial
from embleak.tokens.attacks.verify import residuals
from tests.conftest import TINY


@pytest.mark.parametrize("layer", [0, 1, 2])
def test_vectors_equal_those_of_plain_transformers(encoder, owners_script, sentences, layer):
    release = tokens.encode(sentences, encoder=encoder, split="lines", layer=layer)
    for found, expected in zip(release.vectors, owners_script(sentences, layer), strict=True):
        np.testing.assert_allclose(found, expected, atol=1e-4)


@given(
    st.lists(st.sampled_from(["a ", "unpronounceable ", ".", "xq"]), min_size=1),
    st.integers(1, 400),
)
def test_a_long_passage_is_split_and_loses_nothing(encoder, parts, repeats):
    tokenizer = encoder.tokenizer
    (passage,) = tokenizer.tokenize(["".join(parts) * repeats])
    pieces = list(tokenizer.within_limit(passage))
    assert all(len(tokenizer.frame(piece.ids)) <= 512 for piece in pieces)
    assert np.concatenate([piece.ids for piece in pieces]).tolist() == passage.ids.tolist()
    assert not any(tokenizer.continues_word[piece.ids[0]] for piece in pieces)
    assert "".join(piece.text for piece in pieces).replace(" ", "") == passage.text.replace(" ", "")


@given(st.lists(st.integers(1, 512)))
def test_batches_take_each_sequence_once(encoder, lengths):
    taken = [index for batch in encoder.batches(lengths) for index in batch]
    assert sorted(taken) == list(range(len(lengths)))


def test_a_folder_and_a_loaded_model_are_the_same_encoder(encoder, owners_script, tmp_path):
    folder = tmp_path / "my-model"
    owners_script.model.save_pretrained(folder)
    with pytest.raises(InputError, match="tokenizer"):
        tokens.load_encoder(folder)
    owners_script.tokenizer.save_pretrained(folder)
    local = tokens.load_encoder(folder)
    assert (local.name, local.revision) == ("local:my-model", encoder.revision)
    assert tokens.load_encoder(owners_script.model).revision == encoder.revision
    assert owners_script.model.pooler is not None


def test_code_that_comes_with_a_model_is_not_run(tmp_path):
    (tmp_path / "config.json").write_text(
        '{"model_type": "own", "auto_map": {"AutoConfig": "own.C", "AutoModel": "own.M"}}'
    )
    (tmp_path / "own.py").write_text(f"open({str(tmp_path / 'ran')!r}, 'w')")
    with pytest.raises(InputError, match="Cannot load"):
        tokens.load_encoder(tmp_path)
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize(
    ("kind", "appends"), [("bert", True), ("roberta", True), ("mpnet", False), ("gpt2", False)]
)
def test_probes_come_close_to_real_substitutions(owners_script, kind, appends):
    torch.manual_seed(0)
    config = transformers.AutoConfig.for_model(
        kind, vocab_size=30522, hidden_size=32, num_hidden_layers=2, num_attention_heads=2
    )
    config.initializer_range = 0.1
    model = transformers.AutoModel.from_config(config)
    encoder = tokens.load_encoder((model, owners_script.tokenizer))
    prober = Prober.fit(encoder)
    assert prober.appends == appends

    rng = np.random.default_rng(0)
    ids = rng.integers(2000, 9000, 20)
    trial = Trial(ids, rng.integers(20, size=300), rng.integers(2000, 9000, 300))
    (found,) = prober([trial])
    whole = encoder.encode(trial.variants())
    expected = torch.stack([rows[at] for rows, at in zip(whole, trial.positions, strict=True)])
    unchanged = encoder.encode([ids])[0][trial.positions]
    assert residuals(expected, found).mean() < residuals(expected, unchanged).mean() / 10


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
def test_a_gpu_recovers_and_verifies_a_release_made_on_the_cpu(options, sentences):
    release = tokens.encode(sentences, encoder=options["encoder"])
    inversion = tokens.invert(release, **options | {"encoder": TINY, "device": "cuda"})
    assert inversion.verified >= 0.95 * len(release)
    there = tokens.encode(sentences, encoder=TINY, device="cuda")
    assert residuals(torch.cat(release.vectors), torch.cat(there.vectors)).max() < 1e-4


def test_a_text_too_large_for_memory_is_refused_before_it_is_encoded(encoder, news, monkeypatch):
    monkeypatch.setattr("embleak.tokens.parts._MEMORY_SHARE", 1e-9)
    monkeypatch.setattr(type(encoder), "encode", lambda *_, **__: pytest.fail("it was encoded"))
    with pytest.raises(InputError, match="Give an output file"):
        tokens.encode(news, encoder=encoder)
