import copy
import re
import textwrap
from dataclasses import replace

import numpy as np
import pytest
import torch
import transformers

from embleak import InputError, MismatchError, tokens
from embleak.text.public import lee_news, wikipedia_articles
from embleak.tokens.attacks import ATTACKS
from embleak.tokens.attacks.base import Guess


def exact(audit):
    return audit.findings.scores.measures["exact_sequences"].attack.value


def test_an_audit_recovers_the_text_and_its_control_does_not(options, news, sentences):
    audit = tokens.audit(news, **options)
    findings = audit.findings
    assert exact(audit) >= 0.95
    assert audit.risk.low > 0.95
    assert all(measure.control.value < 0.25 for measure in findings.scores.measures.values())
    assert findings.positive_control.passed
    assert findings.scores.wrongly_verified == 0
    assert findings.coverage.attacked == len(sentences)
    assert [score.document for score in findings.scores.documents] == list(range(len(news)))
    assert audit.verdict.startswith("These vectors give the text away")


def test_the_sample_follows_the_seed_and_is_stated(options, news, sentences, monkeypatch):
    fit = ATTACKS["repair"]
    monkeypatch.setitem(ATTACKS, "repair", lambda attacker: fit(replace(attacker, seed=0)))
    audits = [tokens.audit(news, sample=10, seed=seed, **options) for seed in (0, 0, 1)]
    first, again, other = ([c.index for c in audit.evidence.comparisons] for audit in audits)
    assert first == again != other
    assert audits[0].findings.scores == audits[1].findings.scores
    assert f"random sample of 10 of the {len(sentences)} sentences" in audits[0]._repr_html_()


CUTS = {
    "wrapped lines": lambda news: [line for item in news for line in textwrap.wrap(item, 70)],
    "across documents": lambda news: textwrap.wrap(" ".join(news), 400),
    "inside words": lambda news: re.findall(".{1,150}", " ".join(news)),
    "shuffled": lambda news: sorted(" ".join(news).split(". ")),
    "no punctuation": lambda news: textwrap.wrap(re.sub(r"[^\w ]", "", " ".join(news)), 150),
}


@pytest.mark.parametrize("cut", CUTS)
def test_the_owners_way_of_splitting_does_not_matter(options, owners_script, news, cut):
    audit = tokens.audit(news, release=owners_script(CUTS[cut](news)), **options)
    coverage = audit.findings.coverage
    assert exact(audit) >= 0.9
    assert (coverage.not_in_text, coverage.unmatched) == (0, 0)
    assert len(audit.findings.scores.documents) == len(news)


def test_truncated_documents_are_traced_to_their_own_text(options, owners_script, news):
    release = owners_script(news[::-1], truncation=True, max_length=24)
    comparisons = tokens.audit(news, release=release, **options).evidence.comparisons
    assert [comparison.document for comparison in comparisons] == [5, 4, 3, 2, 1, 0]
    assert all(news[c.document].startswith(c.original[0][0]) for c in comparisons)


def test_vectors_computed_in_16_bits_are_scored_though_unverified(
    options, encoder, news, sentences
):
    model = transformers.AutoModel.from_pretrained(encoder.name).bfloat16()
    passages = encoder.tokenizer.tokenize(sentences[:20])
    ids = [torch.from_numpy(encoder.tokenizer.frame(passage.ids))[None] for passage in passages]
    release = [model(row).last_hidden_state.float() for row in ids]
    assert exact(tokens.audit(news, release=release, **options)) >= 0.9
    with pytest.raises(MismatchError, match="not made from this text"):
        tokens.audit(lee_news()[100:106], release=release, **options)


def test_a_text_that_is_only_similar_is_a_mismatch(options, owners_script):
    note = "The patient, {}, was seen today and will come back next week."
    release = owners_script([note.format(name) for name in ("Ann", "Tom", "Mary")])
    with pytest.raises(MismatchError, match="3 of 3 sequences"):
        tokens.audit([note.format(name) for name in ("Paul", "Jane")], release=release, **options)


def test_a_little_text_that_is_missing_is_reported(options, owners_script, news, sentences):
    release = owners_script([*sentences, "This header was removed from the file."])
    assert tokens.audit(news, release=release, **options).findings.coverage.not_in_text == 1


def fine_tuned(script, texts):
    model = copy.deepcopy(script.model)
    torch.manual_seed(0)
    with torch.no_grad():
        for weights in model.parameters():
            weights += 0.01 * torch.randn_like(weights)
        return [model(**script.tokenizer(t, return_tensors="pt"))[0] for t in texts]


def unit_length(rows):
    return rows / np.linalg.norm(rows, axis=1, keepdims=True)


WRONG = {
    "64 dimensions": lambda script, texts: [rows[:, :64] for rows in script(texts)],
    "fits no layer .* fine-tuned": fine_tuned,
    "fits no layer .* normalised": lambda script, texts: list(map(unit_length, script(texts))),
    "fits no layer .* noise": lambda script, texts: [
        rows + np.random.default_rng(0).normal(0, 0.3, rows.shape) for rows in script(texts)
    ],
    "fits no layer .* another model": lambda script, texts: [
        1.5 * rows[:, ::-1] for rows in script(texts)
    ],
    "512 tokens at most": lambda script, texts: [np.vstack(script(texts))],
    "each sentence is not supported": lambda script, texts: np.stack([r[0] for r in script(texts)]),
    "does not make it harmless": lambda script, texts: np.stack([r.mean(0) for r in script(texts)]),
}


@pytest.mark.parametrize("message", WRONG)
@pytest.mark.usefixtures("no_setup")
def test_a_mismatch_is_found_before_the_set_up(options, owners_script, news, sentences, message):
    release = WRONG[message](owners_script, sentences)
    with pytest.raises(MismatchError, match=message):
        tokens.audit(news, release=release, **options)
    with pytest.raises(MismatchError, match=message):
        tokens.invert(release, **options)


def test_a_broken_attack_is_inconclusive_and_not_a_low_risk(options, news, monkeypatch):
    def broken(vectors, advance):
        return [Guess(np.full(len(rows), 1996), verified=False) for rows in vectors]

    monkeypatch.setitem(ATTACKS, "broken", lambda attacker: broken)
    audit = tokens.audit(news, attack="broken", **options)
    assert audit.risk is None
    assert not audit.findings.positive_control.passed
    assert "inconclusive" in audit.verdict


def test_an_attack_that_fails_on_the_private_text_alone_is_inconclusive(options, news, monkeypatch):
    def fit(attacker):
        working, calls = ATTACKS["repair"](attacker), []

        def attack(vectors, advance):
            calls.append(working(vectors, advance))
            return (
                calls[-1] if len(calls) > 1 else [Guess(g.ids[::-1] + 1, False) for g in calls[0]]
            )

        return attack

    monkeypatch.setitem(ATTACKS, "narrow", fit)
    audit = tokens.audit(news, attack="narrow", **options)
    assert audit.findings.positive_control.passed
    assert audit.risk is None


def test_text_that_the_encoder_cannot_read_is_inconclusive(options):
    assert tokens.audit(["ᚠᚢᚦ ᚨᚱᚲ ᚷᚹᚺ ᚾᛁᛃ"] * 3, **options).risk is None


@pytest.mark.usefixtures("no_setup")
def test_the_attacker_cannot_be_given_the_private_text(options, news, public):
    with pytest.raises(InputError, match="both private and public"):
        tokens.audit(public, **options)
    with pytest.raises(InputError, match="must not see"):
        tokens.audit(news, **options | {"public": [public, *news]})


def test_the_demo_text_is_not_in_the_default_public_text():
    wikipedia = " ".join(wikipedia_articles())
    assert not any(item[:60] in wikipedia for item in lee_news())
