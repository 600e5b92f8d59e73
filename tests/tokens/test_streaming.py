"""A release in parts gives what it would at once, and a job that was stopped goes on."""

import errno
import json
import os
import shutil
import stat
import weakref
from dataclasses import replace

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from safetensors.torch import load_file

from embleak import InputError, MismatchError, inspect, tokens
from embleak.secret import Secret
from embleak.text.corpus import read_corpus
from embleak.text.public import lee_news
from embleak.tokens import encoding, parts
from embleak.tokens.attacks import ATTACKS, Rationed
from embleak.tokens.attacks.base import Guess
from embleak.tokens.defences import Chain, Rows
from embleak.tokens.defences.base import rms
from embleak.tokens.gray_box import Meter
from embleak.tokens.locate import Index


@pytest.fixture(scope="module")
def whole(small, news):
    return tokens.encode(news, encoder=small["encoder"])


def flat(release):
    return torch.cat(list(release.vectors))


@given(st.lists(st.tuples(st.integers(1, 30_000), st.booleans()), min_size=1, max_size=30))
def test_parts_cover_the_sequences_and_keep_pools_whole(sequences):
    lengths, begins = map(np.array, zip(*sequences, strict=True))
    pools = begins.cumsum()
    spans = parts.parts_of(lengths, pools)
    assert [at for span in spans for at in range(len(lengths))[span]] == list(range(len(lengths)))
    assert all(pools[span.start] != pools[span.start - 1] for span in spans[1:])
    for span in spans:
        assert lengths[span][pools[span] != pools[span][-1]].sum() <= parts.PART_TOKENS


@given(st.lists(st.integers(1, 5), min_size=1, max_size=5), st.slices(12))
def test_shards_index_and_slice_like_a_list(sizes, span):
    shards = [part.tolist() for part in np.split(np.arange(sum(sizes)), np.cumsum(sizes)[:-1])]
    lazy = parts.in_shards(shards.__getitem__, [np.full(size, 9000) for size in sizes])
    plain = list(range(sum(sizes)))
    assert (lazy[span], lazy[-1], list(lazy)) == (plain[span], plain[-1], plain)
    with pytest.raises(IndexError):
        lazy[len(plain)]


@pytest.mark.parametrize("name", ["a.safetensors", "a.npz", "shards/"])
def test_a_release_written_in_parts_is_the_same(small, news, whole, tmp_path, short_parts, name):
    made = tokens.encode(news, encoder=small["encoder"], output=f"{tmp_path}/{name}")
    assert os.listdir(tmp_path) == [name.rstrip("/")]  # noqa: PTH208
    assert (made.documents, made.origin) == (whole.documents, whole.origin)
    for release in (made, *map(tokens.read_release, (tmp_path / name, made.vectors))):
        assert list(map(len, release.vectors)) == list(map(len, whole.vectors))
        torch.testing.assert_close(flat(release), flat(whole), atol=1e-4, rtol=0)
    (tmp_path / "usual").touch()
    for path in filter(os.path.isfile, tmp_path.rglob("*")):
        assert path.stat().st_mode == (tmp_path / "usual").stat().st_mode


def test_a_folder_that_lacks_a_shard_is_refused(small_model, news, cli, tmp_path, short_parts):
    (tmp_path / "text.txt").write_text("\n\n".join(news))
    command = ["tokens", "encode", "text.txt", "--encoder", small_model, "-o", "out/"]
    assert cli(*command).exit_code == 0
    first, second, *_ = json.loads((tmp_path / "out/manifest.json").read_text())["shards"]
    stored = load_file(tmp_path / "out" / first)
    assert stored["lengths"].sum() == len(stored["vectors"])
    assert not inspect("out").in_the_clear
    assert "folder with files in it" in cli(*command).output
    (tmp_path / "out" / second).unlink()
    with pytest.raises(InputError, match=f"{second} is missing"):
        tokens.read_release("out")


def test_an_owners_shards_are_read_one_at_a_time(whole, tmp_path, short_parts, monkeypatch):
    for number, span in enumerate(parts.parts_of(parts.lengths_of(whole.vectors))):
        rows = whole.vectors[span]
        ids = np.random.default_rng(0).integers(9000, size=sum(map(len, rows)))
        lengths = list(map(len, rows))
        np.savez(tmp_path / f"{number}.npz", vectors=torch.cat(rows), lengths=lengths, ids=ids)
    arrays, read = [], np.lib.format.read_array

    def watched(file):
        assert sum(array() is not None for array in arrays) <= 6
        arrays.append(weakref.ref(found := read(file)))
        return found

    monkeypatch.setattr(np.lib.format, "read_array", watched)
    release = tokens.read_release(tmp_path)
    assert list(map(len, release.vectors)) == list(map(len, whole.vectors))
    assert torch.equal(flat(release), flat(whole))
    assert [(found.amount, found.whole) for found in release.clear.values()] == [
        (whole.tokens, True)
    ]


@pytest.mark.parametrize(
    "defence", ["quantise:3", "rotate", "rare", "average:3+project:9+quantise:2"]
)
def test_a_defence_in_parts_goes_by_the_whole_release(whole, defence):
    chain, secret, lengths = Chain.of(defence), Secret.seeded(0), parts.lengths_of(whole.vectors)
    classes = np.split(np.arange(whole.tokens) % 4, lengths.cumsum()[:-1])
    vectors = [rows * (1 + number) for number, rows in enumerate(whole.vectors)]

    def rows(span):
        return Rows.of(vectors[span], None, np.concatenate(classes[span]))

    halves = [(0, rows(slice(9))), (9, rows(slice(9, None)))]
    ready = chain.for_whole(lambda: halves, secret)
    found = torch.cat([ready.apply(half, secret, number).vectors for number, half in halves])
    expected = chain.apply(rows(slice(None)), secret).vectors
    assert torch.isclose(found, expected, atol=1e-3).float().mean() > 0.999


def test_each_part_gets_noise_of_its_own(small, news, tmp_path, short_parts):
    text, encoder = [news[0][:300]] * 12, small["encoder"]
    clean = flat(tokens.encode(text, encoder=encoder))
    noise = flat(tokens.encode(text, encoder=encoder, defence="noise:2", output=tmp_path / "a"))
    noise -= clean
    assert rms(noise) == pytest.approx(2 * rms(clean), rel=0.02)
    assert (torch.cdist(noise, noise) < 1).sum() == len(noise)


@pytest.mark.parametrize("defence", ["shuffle:90", "shuffle:document", "drop:0.5+shuffle:90"])
def test_no_part_cuts_through_what_is_shuffled_together(whole, defence, short_parts, monkeypatch):
    monkeypatch.setattr("embleak.tokens.parts.PART_TOKENS", 50)
    places = torch.arange(1.0, whole.tokens + 1)[:, None].split(list(map(len, whole.vectors)))
    chain = Chain.of(defence)
    made = encoding._defended(replace(whole, vectors=places), chain, Secret.seeded(0), None)
    found = flat(made.in_memory())[:, 0].numpy()
    windows = chain.steps[-1].windows(made.lengths, made.documents)
    assert np.array_equal(found[np.lexsort([found, windows])], np.sort(found))
    assert (np.diff(found) < 0).mean() > 0.4


class Stopping:
    """Calls a function, and fails once it has been called so often."""

    def __init__(self, function):
        self.function, self.calls, self.limit, self.error = function, 0, None, None

    def __call__(self, *arguments):
        if self.calls == self.limit:
            self.limit = None
            raise self.error
        self.calls += 1
        return self.function(*arguments)


def is_private(folder):
    modes = {stat.S_IMODE(path.stat().st_mode) for path in (folder, *folder.iterdir())}
    return modes == {0o700, 0o600}


@pytest.mark.parametrize("error", [KeyboardInterrupt(), OSError(errno.ENOSPC, "No space left")])
@pytest.mark.parametrize("name", ["a.safetensors", "a.npz", "shards/"])
def test_encoding_goes_on_where_it_stopped(
    small, news, tmp_path, short_parts, monkeypatch, error, name
):
    def run(text=news):
        return flat(tokens.encode(text, encoder=small["encoder"], output=f"{tmp_path}/out/{name}"))

    monkeypatch.setattr(encoding, "_end_to_end", encode := Stopping(encoding._end_to_end))
    expected, needed = run(), encode.calls
    shutil.rmtree(tmp_path / "out")
    encode.calls, encode.limit, encode.error = 0, 3, error
    with pytest.raises(type(error)):
        run()
    (work,) = tmp_path.rglob(".*.work")
    assert is_private(work)
    assert [path for path in tmp_path.rglob("*") if path.is_file() and path.parent != work] == []
    drafts = (path for path in work.iterdir() if path.name != "lock")
    with max(drafts, key=lambda path: path.stat().st_mtime_ns).open("ab") as draft:
        draft.write(b"half a part")
    assert torch.equal(run(), expected)
    assert (encode.calls, work.exists()) == (needed, False)


def test_work_on_another_text_is_not_used(small, tmp_path, short_parts, monkeypatch):
    monkeypatch.setattr(encoding, "_end_to_end", encode := Stopping(encoding._end_to_end))
    encode.limit, encode.error = 1, KeyboardInterrupt()
    with pytest.raises(KeyboardInterrupt):
        tokens.encode(["the fire"] * 200, encoder=small["encoder"], output=tmp_path / "a")
    made = tokens.encode(["the wind"] * 200, encoder=small["encoder"], output=tmp_path / "a")
    torch.testing.assert_close(made.vectors[0], made.vectors[-1])


@pytest.fixture
def stopping(monkeypatch):
    attack = Stopping(None)

    def fit(attacker):
        attack.function = ATTACKS["readout"](attacker)
        return attack

    monkeypatch.setitem(ATTACKS, "stopping", fit)
    return attack


@pytest.mark.parametrize("command", ["invert", "audit"])
def test_an_attack_goes_on_where_it_stopped(
    small, news, whole, tmp_path, short_parts, stopping, command
):
    def run():
        options = {**small, "attack": "stopping", "output": tmp_path / "out"}
        if command == "invert":
            return tokens.invert(whole, **options).sequences
        audit = tokens.audit(news, sample=None, **options)
        return replace(audit.findings, seconds={}), audit.evidence

    expected, needed = run(), stopping.calls
    stopping.calls, stopping.limit, stopping.error = 0, 4, KeyboardInterrupt()
    with pytest.raises(KeyboardInterrupt):
        run()
    (work,) = tmp_path.rglob(".*.work")
    assert is_private(work)
    damaged = min(path for path in work.iterdir() if path.name != "lock")
    damaged.write_bytes(damaged.read_bytes()[:-9] + bytes(9))
    assert run() == expected
    assert (stopping.calls, work.exists()) == (needed + 1, False)


def test_an_audit_in_parts_gives_the_same_figures(small, news, whole, request, monkeypatch):
    def figures():
        audits = (
            tokens.audit(news, release=release, attack="readout", sample=None, **small)
            for release in (None, whole)
        )
        return [(a.findings.scores, a.findings.coverage, a.evidence) for a in audits]

    expected = figures()
    request.getfixturevalue("short_parts")
    assert figures() == expected

    monkeypatch.setattr("embleak.tokens.scores._AT_ONCE", 7)
    monkeypatch.setattr("embleak.tokens.totals._MOST_UNITS", 15)
    for (scores, *_), (plain, *_) in zip(figures(), expected, strict=True):
        assert scores.longest_run == plain.longest_run
        for name in ("exact_sequences", "token_accuracy", "rare_words", "bleu"):
            assert scores.measures[name].attack.value == plain.measures[name].attack.value
            assert [d.rates[name] for d in scores.documents] == [
                d.rates[name] for d in plain.documents
            ]


@pytest.mark.parametrize("supplied", [False, True])
def test_a_defence_is_audited_in_parts(small, news, whole, short_parts, supplied):
    release = whole if supplied else None
    audit = tokens.audit(news[:6], release=release, defence="rotate", sample=None, **small)
    assert audit.findings.coverage.attacked == len(whole)
    assert audit.findings.scores.measures["exact_sequences"].attack.value > 0.9


def test_a_mismatch_that_is_found_late_leaves_nothing(small, whole, tmp_path, short_parts):
    with pytest.raises(MismatchError):
        tokens.audit(lee_news()[7:9], release=whole, output=tmp_path / "new/out", **small)
    assert not any(tmp_path.iterdir())


def test_a_report_lists_the_most_exposed_of_many_documents(small, sentences, tmp_path, monkeypatch):
    def fit(attacker):
        """It gets only the long sequences right."""
        attack = ATTACKS["repair"](attacker)
        return lambda *given: [
            guess if len(guess.ids) > 40 else Guess(guess.ids[::-1], False)
            for guess in attack(*given)
        ]

    monkeypatch.setitem(ATTACKS, "partial", fit)
    for module in ("totals", "evidence"):
        monkeypatch.setattr(f"embleak.tokens.{module}.LISTED", 3)
    audit = tokens.audit(sentences, attack="partial", output=tmp_path, **small)
    scores, evidence = audit.findings.scores, audit.evidence
    assert [document.rates["token_accuracy"] for document in scores.documents] == [1] * 3
    assert scores.documents_measured == evidence.exact + evidence.differing == len(sentences)
    page = (tmp_path / "evidence.html").read_text()
    assert f"The first 3 of {evidence.differing}." in page
    assert all(f'id="document-{row.document}"' in page for row in evidence.comparisons)


def test_sequences_are_found_across_the_stretches_of_a_long_document(encoder):
    text, tokenizer = "\n".join(lee_news()[:8]), encoder.tokenizer
    index, (passage,) = Index(read_corpus(["Other.", text]), tokenizer), tokenizer.tokenize([text])
    windows = [passage.cut(at, at + 90) for at in range(0, len(passage.ids) - 90, 70)]
    guesses = [Guess(tokenizer.frame(window.ids), True) for window in windows]
    for window, found in zip(windows, index.locate(guesses, None), strict=True):
        assert (found.document, found.passage.text.split()) == (1, window.text.split())
    bare = [guess.ids[~np.isin(guess.ids, passage.ids[passage.ids < 1014])] for guess in guesses]
    for ids, found in zip(bare, index.locate([Guess(b, True) for b in bare], None), strict=True):
        assert found.passage.ids.tolist() == ids[1:-1].tolist()


def test_a_gray_box_keeps_queries_for_the_later_parts():
    meter = Meter(1300, used=100)

    def greedy(vectors, advance):
        meter.used += (left := meter.left)
        return left

    attack = Rationed(greedy, meter, 40)
    assert [attack([torch.ones(size)], None) for size in (10, 20, 10)] == [300, 600, 300]
    assert meter.allowed == 1300


def test_a_batch_that_does_not_fit_the_device_is_halved(small, news, whole, monkeypatch):
    def limited(_, __, inputs):
        if inputs["input_ids"].numel() > room:
            raise torch.OutOfMemoryError

    with small["encoder"].model.register_forward_pre_hook(limited, with_kwargs=True):
        room = 150
        found = tokens.encode(news, encoder=small["encoder"])
        torch.testing.assert_close(flat(found), flat(whole), atol=1e-4, rtol=0)
        room = 5
        with pytest.raises(OSError, match="too little memory"):
            tokens.encode(news, encoder=small["encoder"])
