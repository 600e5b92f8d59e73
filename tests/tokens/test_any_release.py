"""Releases in any form, from any kind of encoder, and attackers who know less."""

import json

import numpy as np
import pytest
import torch
import transformers

from embleak import InputError, MismatchError, tokens
from embleak.text import split
from embleak.text.public import lee_news
from embleak.tokens import fingerprint, matching, threats
from embleak.tokens.attacker import read_public
from embleak.tokens.attacks import left_to_right
from embleak.tokens.defences import Chain
from tests.conftest import TINY, plain_script


@pytest.fixture(scope="module")
def small(small_model):
    """An owner's script and an attacker's options, for a model that is quick to set up."""
    public, encoder = lee_news()[6:40], tokens.load_encoder(small_model, device="cpu")
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("embleak.tokens.attacker.SETUP_TOKENS", {"quick": 85_000, "full": 30_000})
        patch.setitem(threats.PAIRS, "full", 3000)
        yield plain_script(small_model), {"encoder": encoder, "public": public}


@pytest.fixture(scope="module")
def known(public):
    return read_public(public, None, None).sentences


@pytest.fixture(scope="module")
def lines():
    return [sentence for item in lee_news()[6:] for sentence in split.sentences(item)]


def by_word(script, texts, join):
    found = []
    for text, rows in zip(texts, script(texts), strict=True):
        owners = np.array(script.tokenizer(text).word_ids()[1:-1])
        found.append(np.stack([join(rows[1:-1][owners == word]) for word in np.unique(owners)]))
    return found


def layers(script, texts, join, numbers=(1, 2)):
    return [join(rows) for rows in zip(*(script(texts, layer=n) for n in numbers), strict=True)]


def batch(script, texts):
    with torch.no_grad():
        return script.model(**script.tokenizer(texts, padding=True, return_tensors="pt"))[0]


# How it is made; then its layers, pooling and dropped special tokens.
FORMS = {
    "layer 0": (lambda s, t: s(t, layer=0), "layer 0", "none", (0, 0)),
    "bare": (lambda s, t: [r[1:-1] for r in s(t)], "layer 2", "none", (1, 1)),
    "joined": (lambda s, t: layers(s, t, np.hstack, (2, 1)), "layer 1", "none", (0, 0)),
    "summed": (lambda s, t: layers(s, t, sum), "the sum of layers 1 to 2", "none", (0, 0)),
    "averaged": (
        lambda s, t: layers(s, t, lambda r: sum(r) / 2),
        "the mean of layers 1 to 2",
        "none",
        (0, 0),
    ),
    "padded": (batch, "layer 2", "none", (0, 0)),
    "end to end": (lambda s, t: np.vstack(s(t)), "layer 2", "none", (0, 0)),
    "word mean": (lambda s, t: by_word(s, t, lambda r: r.mean(0)), "layer 2", "mean", (1, 1)),
    "word sum": (lambda s, t: by_word(s, t, lambda r: r.sum(0)), "layer 2", "sum", (1, 1)),
    "first piece": (lambda s, t: by_word(s, t, lambda r: r[0]), "layer 2", "first", (1, 1)),
}


@pytest.mark.parametrize("name", FORMS)
def test_the_form_of_a_release_is_found(name, owners_script, encoder, known, lines):
    make, *expected = FORMS[name]
    release = tokens.read_release(make(owners_script, lines[:80]))
    found = matching.match(
        release, encoder, known, layer_is_named=False, pooling=None, applied=Chain()
    )
    assert [found.encoder.layers, found.form.pooling, found.form.dropped] == expected
    if found.form.pooling == "none":
        assert list(map(len, found.vectors)) == list(map(len, owners_script(lines[:80])))


@pytest.mark.parametrize(
    ("name", "measure", "least"),
    [
        ("bare", "exact_sequences", 0.95),
        ("summed", "exact_sequences", 0.95),
        ("word mean", "token_accuracy", 0.9),
    ],
)
def test_each_form_is_inverted(name, measure, least, small, news, sentences):
    owners_script, options = small
    release = FORMS[name][0](owners_script, sentences)
    findings = tokens.audit(news, release=release, **options).findings
    assert findings.scores.measures[measure].attack.value > least
    assert findings.coverage.verified > 0
    assert findings.scores.wrongly_verified == 0


def test_token_ids_beside_the_vectors_lead_the_verdict(
    owners_script, options, news, sentences, tmp_path
):
    ids = owners_script.tokenizer(sentences)["input_ids"]
    torch.save({"ward_nine": ids, "x": owners_script(sentences)}, tmp_path / "a.pt")
    audit = tokens.audit(news, release=tmp_path / "a.pt", output=tmp_path, **options)
    assert audit.verdict.startswith("This file holds the token ids in the clear")
    assert (audit.risk.low, audit.risk.measure) == (1, "in_the_clear")
    assert not any("ward_nine" in path.read_text() for path in tmp_path.glob("report.*"))


def test_the_encoder_is_identified_or_none_is(owners_script, sentences, known, monkeypatch):
    torch.manual_seed(0)
    stranger = transformers.AutoModel.from_config(owners_script.model.config)
    for name, weights in stranger.named_parameters():
        weights.data += 0.1 * torch.randn_like(weights) * ("LayerNorm" in name)
    release = tokens.read_release(owners_script(sentences[:50], layer=1))
    others = [(stranger, owners_script.tokenizer)]
    monkeypatch.setattr(fingerprint, "COMMON_MODELS", {"no/such-model": 128, TINY: 128})
    found = fingerprint.fingerprint(release, known, others, False, "cpu")
    assert (found.encoder.name, found.encoder.layer) == (TINY, 1)
    assert [clue.verdict for clue in found.evidence] == ["ruled out", "proven"]
    monkeypatch.delitem(fingerprint.COMMON_MODELS, TINY)
    found = fingerprint.fingerprint(release, known, others, False, "cpu")
    assert "none of these" in str(found)
    assert "--download to try no/such-model" in str(found)


def test_a_causal_model_is_verified_left_to_right(small, sentences, monkeypatch):
    tokenizer = small[0].tokenizer
    torch.manual_seed(0)
    config = transformers.GPT2Config(
        vocab_size=len(tokenizer),
        n_embd=64,
        n_layer=2,
        n_head=2,
        initializer_range=0.06,
        bos_token_id=0,
        eos_token_id=0,
    )
    encoder = tokens.load_encoder((transformers.GPT2Model(config), tokenizer), device="cpu")
    assert left_to_right.is_causal(encoder)
    assert not left_to_right.is_causal(small[1]["encoder"])
    options = small[1] | {"encoder": encoder, "split": "lines"}
    verified = {
        attack: tokens.audit(sentences[:12], attack=attack, **options).findings.coverage.verified
        for attack in ("readout", "repair")
    }
    assert verified["readout"] < verified["repair"] == 12


def test_a_gray_box_keeps_to_its_queries(small, sentences):
    (script, options), asked = small, []

    def call(sequences):
        asked.extend(map(len, sequences))
        return options["encoder"].encode(list(map(np.array, sequences)))

    box = tokens.GrayBox(call, script.tokenizer, queries=70_000)
    found = tokens.invert(script(sentences), **options | {"encoder": box}).sequences
    truth = script.tokenizer(sentences)["input_ids"]
    right = [one.token_ids == ids for one, ids in zip(found, truth, strict=True)]
    assert [one.verified for one in found] == right
    assert np.mean(right) > 0.7
    assert 35_000 < sum(asked) <= 70_000
    with pytest.raises(InputError, match="no padding"):
        tokens.load_encoder(tokens.GrayBox(lambda _: [np.ones((1, 4))], script.tokenizer))


def test_a_black_box_learns_from_pairs_or_an_excerpt(cli, tmp_path, encoder, lines):
    def accuracy(*options):
        assert cli("tokens", "invert", "all.npz", *options, "-o", "a.jsonl").exit_code == 0
        found = list(map(json.loads, (tmp_path / "a.jsonl").read_text().splitlines()))[:100]
        assert (found[0]["token_ids"], found[0]["verified"]) == (None, False)
        texts = (encoder.tokenizer.normalise(t) for t in ([f["text"] for f in found], lines[:100]))
        pairs = zip(*texts, strict=True)
        return np.mean([word in got.split() for got, true in pairs for word in true.split()])

    vectors = tokens.encode(lines[:1200], encoder=encoder, split="lines", output="all.npz").vectors
    np.savez("known.npz", *vectors[200:])
    (tmp_path / "known.txt").write_text("\n".join(lines[200:1200]), encoding="utf-8")
    assert accuracy("--pairs", "known.txt", "known.npz") > 0.75
    assert accuracy("--excerpt", "known.txt") > 0.75
    with pytest.raises(MismatchError, match="do not go with"):
        tokens.invert(vectors, pairs=(lines[1:201], vectors[:200]))
    with pytest.raises(MismatchError, match="not found"):
        tokens.invert(vectors, excerpt=lines[1500:1600])


def test_the_report_says_what_each_attacker_recovers(small, news, tmp_path, show):
    audit = tokens.audit(news, attacker="all", queries=50_000, output=tmp_path, **small[1])
    white, gray, black = (
        o.measures["token_accuracy"].value for o in audit.findings.attackers.values()
    )
    assert white >= gray > black > 0.5
    assert audit.findings.method.attacker == "white"
    assert show(tmp_path / "report.html", 375).locator("#attackers tbody tr").count() == 3
