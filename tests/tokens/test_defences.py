"""Token defences: what each does, what the adapted attack gets back, and what is written."""

import json
import shlex
from dataclasses import replace

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from embleak import InputError, MismatchError, inspect, tokens
from embleak.secret import Secret
from embleak.text import split
from embleak.text.public import lee_news
from embleak.tokens.attacker import make_attacker, read_public
from embleak.tokens.attacks.adapted import Adapted, order
from embleak.tokens.attacks.readout import Readout
from embleak.tokens.defences import Chain, Rows
from embleak.tokens.defences.base import rms
from tests.conftest import plain_script

SECRET = Secret.seeded(1)
LENGTHS = st.lists(st.integers(1, 9), min_size=1, max_size=8)


def numbered(lengths):
    """Each vector holds its own place. Every three sequences are a document."""
    vectors = torch.arange(float(sum(lengths)))[:, None].split(lengths)
    return Rows.of(vectors, np.arange(len(lengths)) // 3)


def defended(written, rows):
    return Chain.of(written).apply(rows, SECRET)


def test_noise_has_the_size_that_was_asked_for():
    rows = Rows.of([3 * torch.randn(4000, 32, generator=torch.Generator().manual_seed(0))])
    assert rms(defended("noise:0.5", rows).vectors - rows.vectors) == pytest.approx(1.5, rel=0.02)
    lengths = (defended("dp:4", rows).vectors - rows.vectors).norm(dim=1)
    assert [lengths.mean(), lengths.var()] == pytest.approx([32 / 4, 32 / 16], rel=0.05)


@given(LENGTHS, st.sampled_from(["shuffle", "shuffle:3", "shuffle:12", "shuffle:document"]))
def test_a_shuffle_keeps_each_vector_in_its_window(lengths, written):
    rows = numbered(lengths)
    places = defended(written, rows).vectors[:, 0].long().numpy()
    assert sorted(places) == list(range(sum(lengths)))
    owners = rows.sequences if written == "shuffle" else rows.documents[rows.sequences]
    assert (owners[places] == owners).all()
    if written[-1].isdigit():
        assert np.abs(places - rows.places).max() < int(written.split(":")[1])


@given(LENGTHS)
def test_dropping_and_averaging_keep_to_their_sequences(lengths):
    rows = numbered(lengths)
    for kept, whole in zip(defended("drop:0.9", rows).split(), rows.split(), strict=True):
        assert len(kept)
        assert torch.equal(kept, whole[torch.isin(whole, kept)][:, None])
    for means, whole in zip(defended("average:4", rows).split(), rows.split(), strict=True):
        assert means[:, 0].tolist() == [part.mean() for part in whole.split(4)]


def test_a_share_is_dropped():
    assert len(defended("drop:0.3", numbered([5000])).places) == pytest.approx(3500, rel=0.03)


@given(st.integers(1, 3), st.integers(3, 9), st.integers(0, 99))
def test_paths_take_in_every_row_once(count, size, seed):
    scores = np.random.default_rng(seed).normal(size=(size + 1, size + 1))
    np.fill_diagonal(scores, -1e4)
    found = order.paths(scores, count)
    assert len(found) == count
    assert sorted(np.concatenate(found)) == list(range(size))


@pytest.fixture(scope="module")
def lines(news):
    return [sentence for item in news[:3] for sentence in split.sentences(item)]


def rate(audit, name="token_accuracy"):
    return audit.findings.scores.measures[name].attack.value


def test_rare_words_names_and_numbers_get_their_class_s_mean(encoder):
    text = ["the people met Anna and Boris in 1901", "the zygote and the yttrium were 17"]
    plain, blanked = (tokens.encode(text, encoder=encoder, defence=d) for d in (None, "rare"))
    ids = np.concatenate([encoder.tokenizer.frame(p.ids) for p in encoder.tokenizer.tokenize(text)])
    before, after = (torch.cat(release.vectors) for release in (plain, blanked))
    changed = (before != after).any(dim=1).numpy()
    assert encoder.tokenizer.decode([ids[changed]]) == ["anna boris 1901 zygote yttrium 17"]
    assert len(after[changed].unique(dim=0)) == 3


@pytest.mark.parametrize("defence", ["shuffle", "shuffle:100", "quantise:8", "rotate"])
def test_a_defence_that_loses_nothing_is_undone_and_verified(small, news, defence):
    findings = tokens.audit(news[:3], defence=defence, **small).findings
    assert findings.scores.measures["exact_sequences"].attack.value > 0.8
    assert findings.coverage.verified > 0.7 * findings.coverage.attacked
    assert findings.scores.wrongly_verified == 0
    assert f"defence:{defence}|" in findings.signature


@pytest.mark.parametrize(
    ("defence", "least"),
    [("noise:1", 0.9), ("quantise:1", 0.9), ("drop:0.3", 0.75), ("average:2", 0.85), ("rare", 0.7)],
)
def test_the_adapted_attack_beats_the_one_that_does_not(small, lines, defence, least):
    encoder, chain = small["encoder"], Chain.of(defence)
    release = tokens.encode(lines, encoder=encoder, defence=defence)
    true = [encoder.tokenizer.frame(passage.ids) for passage in encoder.tokenizer.tokenize(lines)]
    attacker = make_attacker(encoder, read_public(small["public"], None, None), "full", 0)
    guesses = Adapted.fit(attacker, chain, release.vectors, None).attack(
        release.vectors, lambda _: None
    )
    naive = Readout.fit(attacker).read(release.vectors, lambda _: None)

    def share(found):
        return np.concatenate(list(map(np.isin, true, found, strict=True))).mean()

    assert share([guess.ids for guess in guesses]) > max(least, share(naive))
    assert not any(
        g.verified and not np.array_equal(g.ids, t) for g, t in zip(guesses, true, strict=True)
    )


def test_defences_can_be_chained_in_any_order(small, news):
    for defence in ("rare+drop:0.9+project:3+quantise:2", "shuffle:50+average:3+dp:9"):
        scores = tokens.audit(news[:1], defence=defence, **small).findings.scores
        assert scores.measures["exact_sequences"].attack.value == scores.wrongly_verified == 0


def test_a_defence_that_no_attack_fits_is_not_a_low_risk(small, news):
    audit = tokens.audit(news[:3], defence="average:16", **small)
    assert audit.risk is None
    assert "not established" in audit.verdict


def test_words_leak_even_where_their_order_is_lost(small, news, monkeypatch):
    for module in ("attacks.adapted", "attacks.adapted.order", "defence_trial"):
        monkeypatch.setattr(f"embleak.tokens.{module}.LARGEST_POOL", 20)
    audit = tokens.audit(news[:3], defence="shuffle:document", **small)
    assert rate(audit, "exact_sequences") < 0.2
    assert audit.risk.measure == "rare_words"
    assert min(audit.risk.value, rate(audit, "names")) > 0.5


def test_a_low_risk_needs_the_text_to_come_back_without_the_defence(small):
    foreign = ["Весна пришла рано. Снег сошёл с полей.", "天气很好。我们去公园。"] * 4
    assert tokens.audit(foreign, defence="noise:1", **small).risk is None


@pytest.mark.parametrize("defence", ["noise:1", "shuffle", "rotate", "drop:0.5"])
def test_a_written_release_cannot_be_replayed(cli, small_model, lines, tmp_path, defence):
    (tmp_path / "text.txt").write_text("\n".join(lines))
    for name in ("one.safetensors", "two.safetensors"):
        words = [
            "text.txt",
            "--encoder",
            small_model,
            "--defence",
            defence,
            "--seed",
            0,
            "-o",
            name,
        ]
        assert cli("tokens", "encode", *words).exit_code == 0
    assert sorted(path.name[:3] for path in tmp_path.iterdir()) == ["one", "tex", "two"]
    one, two = ((tmp_path / f"{name}.safetensors").read_bytes() for name in ("one", "two"))
    assert one != two
    header = json.loads(one[8 : 8 + int.from_bytes(one[:8], "little")])
    assert set(header) == {"__metadata__", "vectors", "lengths", "documents"}
    metadata = header["__metadata__"]
    assert set(metadata) == {"format", "format_version", "encoder", "revision", "layer", "defence"}
    assert metadata["defence"] == defence


def test_a_defended_release_says_so_and_is_attacked_so(small, news, lines, tmp_path):
    path = tmp_path / "release.safetensors"
    tokens.encode(news[:3], encoder=small["encoder"], defence="noise:1", output=path)
    audit = tokens.audit(news[:3], release=path, **small)
    assert (audit.findings.method.defence, audit.findings.method.release) == ("noise:1", "supplied")
    assert rate(audit) > 0.85
    assert audit.findings.coverage.verified == 0
    assert "'noise:1'" in str(inspect(path))
    # The audit's attack had no more to go by than an outsider has.
    audited = ["".join(text for text, _ in c.recovered) for c in audit.evidence.comparisons]
    inverted = [sequence.text for sequence in tokens.invert(path, **small).sequences]
    assert "".join(audited).replace(" ", "") == "".join(inverted).replace(" ", "")
    with pytest.raises(MismatchError, match="not made from this text"):
        tokens.audit(news[1:4], release=path, **small)
    with pytest.raises(MismatchError, match="has the defence 'noise:1'"):
        tokens.invert(path, defence="noise:2", **small)
    with pytest.raises(InputError, match="already"):
        tokens.encode(release=path, encoder=small["encoder"], defence="shuffle")


def test_an_owner_s_vectors_are_defended_without_their_token_ids(
    small, small_model, lines, tmp_path
):
    script, path = plain_script(small_model), tmp_path / "own.pt"
    inputs = script.tokenizer(lines, padding=True, return_tensors="pt")
    with torch.no_grad():
        torch.save({"vectors": script.model(**inputs).last_hidden_state, **inputs}, path)
    audit = tokens.audit(lines, release=path, defence="noise:1", **small)
    assert 0.85 < rate(audit) < 1
    assert not audit.findings.in_the_clear
    output = tmp_path / "defended.safetensors"
    tokens.encode(release=path, encoder=small["encoder"], defence="quantise:8", output=output)
    written = tokens.read_release(output)
    assert not written.clear
    assert list(map(len, written.vectors)) == inputs.attention_mask.sum(1).tolist()


def test_one_bit_from_an_owner_s_own_script_is_read(small, lines):
    signs = [rows.sign() for rows in tokens.encode(lines, encoder=small["encoder"]).vectors]
    found = [s.text for s in tokens.invert(signs, defence="quantise:1", **small).sequences]
    assert np.mean(np.equal(found, small["encoder"].tokenizer.normalise(lines))) > 0.6


def test_secret_axes_fall_to_known_pairs(small, lines):
    release = tokens.encode(lines, encoder=small["encoder"], split="lines", defence="rotate")
    with pytest.raises(InputError, match="Give --pairs"):
        tokens.invert(release, **small)
    pairs = lines[:20], replace(release, vectors=release.vectors[:20])
    inversion = tokens.invert(release, pairs=pairs, **small)
    assert all(sequence.verified for sequence in inversion.sequences[20:])


@pytest.mark.parametrize(
    "wrong",
    [{"attack": "classify"}, {"attacker": "gray"}, {"pooling": "mean"}, {"defence": "project:129"}],
)
def test_an_attack_that_cannot_adapt_is_refused_at_once(small, lines, wrong, no_setup):
    with pytest.raises(InputError, match=r"Leave --|from 1 to 128"):
        tokens.audit(lines, **small | {"defence": "noise:1"} | wrong)


def test_the_cache_holds_nothing_of_a_defended_release(small, news, tmp_path, monkeypatch):
    monkeypatch.setattr("embleak.tokens.attacker.SETUP_TOKENS", {"full": 2000})
    contents = []
    for number in range(2):
        monkeypatch.setenv("EMBLEAK_CACHE", str(folder := tmp_path / str(number)))
        for defence in ("quantise:2", "project:16"):
            text = split.sentences(news[number])[:2]
            tokens.audit(text, defence=defence, **small)
        contents.append({path.name: path.read_bytes() for path in folder.iterdir()})
    assert contents[0] == contents[1]


def test_a_comparison_chooses_confirms_and_gives_a_command(small, small_model, cli, show, tmp_path):
    items, labels = lee_news()[:12], ["Quillfeather", "Zebrafinch"] * 6
    defences = ["shuffle", "noise:1", "noise:40", "average:16"]
    result = tokens.compare(
        items,
        defences=defences,
        labels=labels,
        sample=40,
        max_risk=0.2,
        output=tmp_path / "out",
        **small,
    )
    none, shuffle, weak, strong, wide = result.findings.settings
    assert none.tested.risk.value > weak.tested.risk.value > 0.8 > strong.tested.risk.high
    assert wide.tested.risk is None
    assert shuffle.usefulness == none.usefulness
    assert shuffle.token_neighbours.high < 0.2 < none.token_neighbours.low
    assert result.chosen is strong
    assert result.risk != strong.tested.risk

    report = json.loads((tmp_path / "out/report.json").read_text())
    assert (report["format_version"], report["risk"]["high"]) == (1, result.risk.high)
    for path in (tmp_path / "out").iterdir():
        assert not any(private in path.read_text() for private in (*labels, items[0][:30]))
    page = show(tmp_path / "out/report.html", width=380)
    assert "not established" in page.inner_text("#settings")
    (tmp_path / "TEXT").write_text(items[0])
    _, *words = shlex.split(page.inner_text("#command").replace("FOLDER", small_model))
    assert cli(*words).exit_code == 0
    assert tokens.read_release(tmp_path / "release.safetensors").origin.defence == "noise:40"


def test_no_defence_is_confirmed_on_the_other_half_too(small):
    items = lee_news()[:12]
    result = tokens.compare(items, defences=["none"], sample=10, max_risk=1, **small)
    assert result.chosen.defence == "none"
    assert result.findings.choice.confirmations["the other half"] != result.chosen.tested


def test_none_of_these_is_an_answer(small):
    result = tokens.compare(lee_news()[:12], defences=["quantise:8"], sample=10, **small)
    assert (result.chosen, result.risk, result.command) == (None, None, None)
    assert result.verdict.startswith("None of these")
    assert result.findings.settings[1].usefulness.value > 0.9


def test_a_guess_that_begins_inside_a_word_is_plain_text(small):
    tokenizer = small["encoder"].tokenizer
    word, marks = tokenizer.tokenize(["quillfeather came", "## came"])
    rest = "".join(tokenizer.pieces[token] for token in word.ids[1:])
    assert tokenizer.continues_word[word.ids[1]]
    assert tokenizer.decode([word.ids[1:], marks.ids]) == [rest, "# # came"]
