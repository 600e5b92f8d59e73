"""Word defences: what each does, what the adapted attack gets back, and what is written."""

import shlex

import numpy as np
import pytest

from embleak import InputError, words
from embleak.text.split import sentences
from embleak.words.defences import Chain
from embleak.words.formats import write_vectors
from embleak.words.movement import movement
from embleak.words.undefending import undefended
from embleak.words.vectors import lengths

PLANTED = "Doctors said on Friday that Quillfeather has amyloidosis and will stay in hospital."


@pytest.fixture(scope="module")
def lines(items):
    return [sentence for item in items[:100] for sentence in sentences(item)]


@pytest.fixture(scope="module")
def notes(lines):
    return [*lines[:24], PLANTED]


@pytest.fixture(scope="module")
def attacker(pretrained, lines):
    return {"pretrained": pretrained, "public": lines[200:]}


@pytest.fixture(scope="module")
def plain(notes, pretrained):
    return words.train(notes, pretrained=pretrained)


@pytest.fixture(scope="module")
def moved(plain, pretrained):
    return movement(plain, pretrained, normalised=False)


@pytest.fixture(scope="module")
def defend(notes, plain, pretrained):
    return lambda name: words.train(notes, pretrained=pretrained, release=plain, defence=name)


def test_noise_reaches_every_word_and_is_never_repeated(defend, plain, moved):
    one, other = defend("noise:2"), defend("noise:2")
    noise = one.vectors - plain.vectors[plain.rows(one.words)]
    assert noise.std() == pytest.approx(2 * np.sqrt(np.mean(moved.shift**2)), rel=0.02)
    assert lengths(noise).min() > lengths(noise).mean() / 3
    assert abs(np.corrcoef(noise.ravel(), (one.vectors - other.vectors).ravel())[0, 1]) < 0.75


def test_clipping_shortens_the_long_movements_alone(defend, moved, pretrained):
    clipped = movement(defend("clip:1"), pretrained, normalised=False)
    wanted = np.minimum(lengths(moved.shift), np.median(lengths(moved.shift)))
    np.testing.assert_allclose(lengths(clipped.shift), wanted, atol=1e-5)


def test_rare_and_new_words_can_be_left_out(defend, plain, pretrained):
    for name in ("rare:2", "no-new-words"):
        assert "quillfeather" in plain
        assert "quillfeather" not in (release := defend(name))
        assert (release["the"] == plain["the"]).all()
        assert (release["doctors"] == pretrained["doctors"]).all() == (name == "rare:2")


def test_a_defended_model_keeps_nothing_that_was_not_defended(notes, pretrained, tmp_path):
    words.train(notes, pretrained=pretrained, defence="quantise:2", output=tmp_path / "out.model")
    assert [path.name for path in tmp_path.iterdir()] == ["out.model"]
    release = words.read_vectors(tmp_path / "out.model", trust_pickle=True)
    assert (release.outputs, release.counts) == (None, None)
    assert len(np.unique(release.vectors)) == 4
    assert list(release.words[len(pretrained) :]) == sorted(release.words[len(pretrained) :])


def test_procrustes_alignment_undoes_a_rotation(defend, pretrained, moved):
    release = defend("rotate")
    assert np.abs(release["the"] - pretrained["the"]).max() > 0.1
    found = undefended(release, pretrained, Chain.of("rotate", has_pretrained=True), [])
    assert found.words == moved.words
    np.testing.assert_allclose(found.shift, moved.shift, atol=1e-5)


@pytest.mark.parametrize(
    "name", ["noise:0.1", "quantise:10", "rotate+noise:0.1", "quantise:10+rotate"]
)
def test_the_words_that_moved_are_found_behind_a_defence(defend, pretrained, moved, name):
    found = undefended(defend(name), pretrained, Chain.of(name, has_pretrained=True), [])
    right = len({*found.words} & {*moved.words})
    assert min(right / len(found), right / len(moved)) > 0.8


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("shuffle", r"noise:S.*clip:C.*no-new-words"),
        ("noise:1+rare:3", "rare first"),
        ("no-new-words", "every word is new"),
    ],
)
def test_a_defence_that_makes_no_sense_is_refused(notes, name, message):
    with pytest.raises(InputError, match=message):
        words.train(notes, defence=name)


def test_members_are_found_where_noise_hides_their_pairs(defend, attacker, notes, lines):
    name, recipe = "rotate+no-new-words+noise:2", {"epochs": 5, "min_count": 5, "resume": True}
    found = words.invert(
        defend(name),
        defence=name,
        candidates=[*notes, *lines[100:200]],
        method="skipgram",
        **recipe,
        **attacker,
    )
    members, others = np.split(np.array([member.score for member in found.members]), [len(notes)])
    assert (members[:, None] > others).mean() > 0.85


def test_a_comparison_confirms_its_choice_and_gives_a_command(
    lines, attacker, cli, tmp_path, monkeypatch
):
    monkeypatch.setattr("embleak.words.comparing._FEWEST_DOCUMENTS", 20)
    monkeypatch.setattr("embleak.words.attacker._FITTING_WORDS", 600)
    monkeypatch.setattr("embleak.words.attacker._CHECKING_WORDS", 200)
    result = words.compare(
        lines[:20], defences=["rare:1000"], max_risk=0.4, min_count=1, output="out", **attacker
    )
    none, nothing = result.findings.settings
    assert none.tested.risk.value == 1
    assert nothing.tested.measures["pair_f1"].value < 0.2 < none.tested.measures["pair_f1"].low
    assert none.usefulness.value == 1 > nothing.usefulness.value
    assert nothing.usefulness == result.findings.alternative_usefulness
    assert list(result.findings.choice.confirmations) == ["the other half", "the whole text"]
    assert "not shown to be more useful than the pretrained vectors" in result.verdict

    (tmp_path / "TEXT").write_text("\n".join(lines[:80]))
    write_vectors(attacker["pretrained"], tmp_path / "PRETRAINED")
    assert cli(*shlex.split(result.command)[1:]).exit_code == 0
    assert list(words.read_vectors(tmp_path / "release.txt").words) == list(
        attacker["pretrained"].words
    )
