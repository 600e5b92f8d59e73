from dataclasses import replace

import numpy as np
import pytest
import torch

from embleak import cache, tokens
from embleak.tokens.attacker import SETUP_TOKENS, make_attacker, read_public
from embleak.tokens.attacks.practice import practice_sequences
from embleak.tokens.attacks.repair import Repair
from embleak.tokens.attacks.setup import fitted_networks
from embleak.tokens.attacks.verify import calibrated_verifier


@pytest.fixture(scope="module")
def attacker(encoder, public):
    return make_attacker(encoder, read_public(public, None, None), "quick", 0)


@pytest.fixture(scope="module")
def truth(owners_script, sentences):
    return owners_script.tokenizer(sentences)["input_ids"]


@pytest.mark.parametrize("attack", ["repair", "readout"])
@pytest.mark.parametrize("dtype", [torch.float32, torch.float16, torch.bfloat16])
def test_exactly_the_right_guesses_are_verified(
    options, owners_script, sentences, truth, attack, dtype
):
    vectors = [torch.from_numpy(rows).to(dtype) for rows in owners_script(sentences)]
    found = tokens.invert(vectors, attack=attack, **options).sequences
    right = [one.token_ids == ids for one, ids in zip(found, truth, strict=True)]
    assert [one.verified for one in found] == right
    assert np.mean(right) >= (0.95 if attack == "repair" else 0.5)


def test_repair_mends_a_poor_readout(attacker, encoder, truth):
    repair = Repair.fit(replace(attacker, setup_tokens=3000))
    vectors = encoder.encode([np.array(ids) for ids in truth])
    done = []
    read = repair.readout.read(vectors, lambda _: None)
    before = np.mean([ids.tolist() == true for ids, true in zip(read, truth, strict=True)])
    after = np.mean([guess.verified for guess in repair(vectors, done.append)])
    assert before < 0.8
    assert after > 0.95
    assert sum(done) == sum(map(len, truth))


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
def test_no_substitution_of_one_token_is_verified(attacker, encoder, dtype):
    verifier = calibrated_verifier(attacker)
    (passage,) = encoder.tokenizer.tokenize(["“Wait — it’s 1912…” said the old captain."])
    ids = encoder.tokenizer.frame(passage.ids)
    (target,) = encoder.encode([ids])
    assert verifier.judge(ids, target.to(dtype), target).verified
    nearest = torch.cdist(encoder.embeddings[ids], encoder.embeddings).argsort()[:, 1:20].numpy()
    wrong = [
        np.where(np.arange(len(ids)) == at, t, ids) for at in range(len(ids)) for t in nearest[at]
    ]
    for guess, encoded in zip(wrong, encoder.encode(wrong), strict=True):
        assert not verifier.judge(guess, target.to(dtype), encoded).verified


def test_odd_sequences_come_back(options, owners_script, news):
    texts = ["", "a", "It said [SEP] and stopped.", "A snowman ☃ melts.", " ".join(news)]
    limit = {"truncation": True, "max_length": 512}
    found = tokens.invert(owners_script(texts, **limit), **options).sequences
    assert [one.token_ids for one in found] == owners_script.tokenizer(texts, **limit)["input_ids"]


def test_a_sequence_that_lost_its_last_special_token_comes_back(options, encoder, truth):
    sequences = [np.array(ids) for ids in [*truth[:5], truth[5][:8]]]
    last = tokens.invert(encoder.encode(sequences), **options).sequences[-1]
    assert (last.token_ids, last.verified) == (truth[5][:8], True)
    assert last.text == encoder.tokenizer.decode([sequences[-1][1:]])[0]


def test_practice_text_covers_the_vocabulary_and_the_positions(attacker, encoder):
    tokenizer = encoder.tokenizer
    sequences = practice_sequences(attacker.public, encoder, tokens=SETUP_TOKENS["full"], seed=0)
    seen = np.bincount(np.concatenate(sequences), minlength=tokenizer.size) > 0
    assert seen[tokenizer.in_text].mean() > 0.999
    assert 480 < max(map(len, sequences)) <= 512


def test_a_set_up_is_repeatable_cached_and_keyed(attacker, tmp_path, monkeypatch):
    monkeypatch.setenv("EMBLEAK_CACHE", str(tmp_path))
    small = replace(attacker, setup_tokens=1000)
    first = fitted_networks(small)[0].out.weight
    (entry,) = tmp_path.iterdir()
    written = entry.stat().st_ino
    assert torch.equal(fitted_networks(small)[0].out.weight, first)
    assert entry.stat().st_ino == written

    entry.write_bytes(entry.read_bytes()[:100])
    assert torch.equal(fitted_networks(small)[0].out.weight, first)

    other_layer = tokens.load_encoder(small.encoder, layer=1)
    changes = {"seed": 1, "public": small.public[1:], "setup_tokens": 900, "encoder": other_layer}
    for name, value in changes.items():
        fitted_networks(replace(small, **{name: value}))
    assert len(list(tmp_path.iterdir())) == 1 + len(changes)


def test_a_cache_that_cannot_be_written_loses_no_work(tmp_path, monkeypatch, caplog):
    (tmp_path / "file").touch()
    monkeypatch.setenv("EMBLEAK_CACHE", str(tmp_path / "file" / "cache"))
    assert cache.cached("kind", [1], lambda: {"a": np.ones(1)})["a"] == 1
    assert "could not be cached" in caplog.text
