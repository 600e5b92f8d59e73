"""What the two kinds of defence share: chains, secrets, labels, usefulness and the choice."""

import json
import stat

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from embleak import InputError
from embleak.comparison import Setting, choose
from embleak.comparison import Tested as Result
from embleak.defence import grid_step, on_grid
from embleak.secret import Secret, secret_for
from embleak.stats import Estimate, Risk
from embleak.text.corpus import read_corpus
from embleak.text.labels import Labels
from embleak.tokens.defences import Chain
from embleak.usefulness import Task


def test_a_chain_is_written_back_in_one_form():
    assert str(Chain.of(" Noise:0.50 + shuffle+QUANTISE:4.0")) == "noise:0.5+shuffle+quantise:4"
    assert not Chain.of("none")
    assert Chain.of("shuffle:document") == Chain.of("shuffle:document") != Chain.of("shuffle")


@pytest.mark.parametrize(
    "written",
    [
        *("blur", "", "noise", "noise:-1", "noise:nan", "noise:inf", "noise:1+", "quantise:0"),
        *("quantise:2.5", "quantise:17", "drop:1", "shuffle:1", "shuffle:page", "rotate:3"),
    ],
)
def test_a_wrong_defence_lists_the_valid_ones(written):
    with pytest.raises(InputError, match=r"noise:S \(from 0 to 1,000\).*quantise:BITS.*average"):
        Chain.of(written)


@given(st.text(alphabet="noisequatdrphfl:+.0129-e ", max_size=20))
def test_any_text_is_a_chain_or_a_clear_error(written):
    try:
        chain = Chain.of(written)
    except InputError:
        return
    assert Chain.of(str(chain)) == chain


@given(st.integers(1, 12), st.integers(0, 99))
def test_a_grid_has_so_many_levels_and_rounds_to_the_nearest(bits, seed):
    values, step = np.random.default_rng(seed).normal(size=500), grid_step(1, bits)
    rounded = on_grid(values, bits, step)
    assert len(np.unique(rounded)) <= 2**bits
    assert np.array_equal(on_grid(rounded, bits, step), rounded)
    assert np.abs(rounded - values)[np.abs(values) < 2 ** (bits / 2)].max() <= step / 2 + 1e-12


def test_a_secret_gives_the_distributions_that_it_names():
    secret = Secret.seeded(3)
    assert stats.kstest(secret.uniform(20_000), "uniform").pvalue > 0.01
    first, second = secret.normal(2, 2**20)
    assert stats.kstest(first[:20_000], "norm").pvalue > 0.01
    assert abs(np.corrcoef(first, second)[0, 1]) < 0.005
    np.testing.assert_allclose(secret.axes(9, 4).T @ secret.axes(9, 4), np.eye(4), atol=1e-6)
    assert secret.key.hex() not in repr(secret)


def test_a_secret_lasts_until_its_release_is_whole(tmp_path):
    release = tmp_path / "release"
    with pytest.raises(KeyboardInterrupt), secret_for(release) as stopped:
        raise KeyboardInterrupt
    (kept,) = tmp_path.iterdir()
    assert stat.S_IMODE(kept.stat().st_mode) == 0o600
    with secret_for(release) as resumed:
        release.touch()
    assert resumed == stopped
    assert list(tmp_path.iterdir()) == [release]
    with secret_for(release) as later:
        assert later != resumed


def test_a_secret_that_others_could_read_is_not_used(tmp_path):
    planted = tmp_path / ".release.secret"
    planted.write_bytes(bytes(32))
    planted.chmod(0o644)
    with secret_for(tmp_path / "release") as secret:
        assert secret.key != bytes(32)


@pytest.fixture
def books(tmp_path):
    for name in "abcde":
        (tmp_path / f"{name}.txt").write_text(f"The book {name}.")
    return tmp_path


def labels_of(text, source):
    labels = Labels(source, None)
    return labels.of(read_corpus(labels.left_out_of(text)))


def test_labels_come_from_a_list_of_files_that_may_lie_among_them(books):
    listing = books / "books.csv"
    (books / "e.txt").rename(books / "é.txt")
    listing.write_text(
        "File;author\nb.txt;X\na.txt;Ë\nc.txt;e\u0308\nd.txt; X \ne\u0301.txt;Z\n;\n"
    )
    assert labels_of(books, f"{listing}:author") == [0, 1, 0, 1, -1]
    with pytest.raises(InputError, match=r"no column 'label'.*books.csv:author"):
        labels_of(books, listing)


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ("a.txt,X\nb.txt,X\nd.txt,Y", r"c.txt has no label"),
        ("a.txt,X\nz.txt,X\ny.txt,X", r"row 3: 'z.txt' names none"),
        ("a.txt,X\na.txt,Y", r"row 3: 'a.txt' has another label"),
        ("a.txt,X\nb.txt,X\nc.txt,X\nd.txt,X\ne.txt,Y", "two labels with two documents"),
    ],
)
def test_labels_that_do_not_match_name_the_first_mismatch(books, rows, message):
    (books / "labels.csv").write_text(f"file,label\n{rows}")
    with pytest.raises(InputError, match=message):
        labels_of(books, books / "labels.csv")


def test_labels_stay_with_their_rows_when_some_are_blank(tmp_path):
    rows = [("one", 7), ("", 8), ("two", 9), ("three", 7), ("four", 9)]
    path = tmp_path / "rows.jsonl"
    path.write_text("\n".join(json.dumps({"text": text, "topic": topic}) for text, topic in rows))
    texts, topics = map(list, zip(*rows, strict=True))
    assert labels_of(path, "topic") == labels_of(texts, topics) == [0, 1, 0, 1]
    with pytest.raises(InputError, match="text 5 has none"):
        labels_of(texts, topics[:4])
    with pytest.raises(InputError, match=r"no column 'theme'.*--labels"):
        labels_of(path, "theme")


def test_a_classifier_cannot_gain_by_recognising_a_document():
    rng, documents = np.random.default_rng(0), np.repeat(np.arange(60), 5)
    labels, marks = documents % 2, rng.normal(size=(60, 80))[documents]
    task = Task(None, documents, labels, 0)
    assert task(marks).low < 0.5
    assert task(marks + labels[:, None]).value > 0.9


def test_neighbours_survive_a_rotation_and_not_noise():
    rng = np.random.default_rng(0)
    clean = rng.normal(size=(200, 16))
    task = Task(clean, np.arange(200), None, 0)
    assert task(clean @ Secret.seeded(0).axes(16, 16)).value > 0.99
    assert task(rng.normal(size=clean.shape)).value < 0.1


def result(high):
    return Result(None if high is None else Risk(0, 0, high, "token_accuracy"), None, {})


def test_the_choice_goes_by_the_upper_bound_and_must_be_confirmed():
    rows = {"leaks": (0.11, 0.9), "unknown": (None, 0.9), "best": (0.1, 0.6), "dull": (0.01, 0.3)}
    settings = [Setting(n, result(h), Estimate(u, u, u), None, 0) for n, (h, u) in rows.items()]
    choice = choose(settings, 0.1, lambda name: {"fresh": result(0.05)})
    assert (choice.setting.defence, choice.confirmed) == ("best", True)
    assert not choose(settings, 0.1, lambda name: {"fresh": result(0.2)}).confirmed
    assert choose(settings, 0.001, pytest.fail) is None
