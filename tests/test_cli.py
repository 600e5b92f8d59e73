import io
import json
import re
import stat
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from rich.console import Console

from embleak import progress, tokens
from embleak.files import whole_file
from embleak.text import public
from tests.conftest import TINY

TEXT = "The ship left at dawn. Nobody saw it go."


@pytest.fixture
def book(cli):
    Path("book.txt").write_text(TEXT)
    return "book.txt"


def test_encode_then_invert_from_the_release_alone(cli, book):
    assert cli("tokens", "encode", book, "--encoder", TINY, "-o", "a.safetensors").exit_code == 0
    Path(book).unlink()
    assert cli("tokens", "invert", "a.safetensors", "-o", "a.jsonl").exit_code == 0
    first, second = map(json.loads, Path("a.jsonl").read_text().splitlines())
    assert first == {
        "index": 0,
        "text": "the ship left at dawn.",
        "token_ids": [101, 1996, 2911, 2187, 2012, 6440, 1012, 102],
        "verified": True,
    }
    assert (second["index"], second["text"]) == (1, "nobody saw it go.")
    assert stat.S_IMODE(Path("a.jsonl").stat().st_mode) == 0o600


@pytest.mark.parametrize(("limit", "status"), [(0.5, 3), (1, 0)])
def test_fail_above(cli, book, limit, status):
    result = cli("tokens", "audit", book, "--encoder", TINY, "--fail-above", limit, "-o", "out")
    assert result.exit_code == status
    assert "100% of the sentences word for word" in result.stdout
    report = json.loads(Path("out/report.json").read_text())
    assert report["format_version"] == 1
    assert list(report["risk"]) == ["value", "low", "high", "measure"]
    assert report["risk"]["value"] == 1


def test_an_inconclusive_audit_has_status_4_and_no_risk(cli):
    Path("runes.txt").write_text("ᚠᚢᚦ ᚨᚱᚲ ᚷᚹᚺ", encoding="utf-8")
    result = cli("tokens", "audit", "runes.txt", "--encoder", TINY, "--fail-above", 1, "-o", "out")
    assert result.exit_code == 4
    assert json.loads(Path("out/report.json").read_text())["risk"] is None
    assert "No risk is given" in Path("out/report.html").read_text(encoding="utf-8")


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("audit empty.txt --encoder M", "empty.txt is empty"),
        ("audit own.npz --encoder M", "zip file"),
        ("audit \x1b[2J[red].txt --encoder M", r"no file or folder \x1b[2J[red].txt"),
        ("audit book.txt", "--encoder"),
        ("audit book.txt --encoder ./no/such/model", "Cannot load the encoder"),
        ("audit book.txt --encoder M --layer 3", "has no layer 3"),
        ("audit book.txt --encoder M --attack best", "repair, readout"),
        ("audit book.txt --encoder M --fail-above nan", "from 0 to 1"),
        ("audit book.txt --encoder M --sample 0", "1 or more"),
        ("audit book.txt --encoder M --public other.txt", "needs 20"),
        ("audit book.txt --encoder M -o other.txt", "Cannot write"),
        ("audit other.txt --release own.safetensors", "not made from this text"),
        ("audit book.txt --release own.safetensors --layer 1", "--layer 2"),
        ("invert cut.safetensors", "truncated"),
        ("invert nan.npz --encoder M", "NaN"),
        ("invert own.npz", "Name it with --encoder"),
        ("invert own.npz --encoder M --layer 0", "--layer 2"),
        ("invert own.safetensors -o own.safetensors", "also an input"),
        ("encode book.txt --encoder M -o book.txt", "also an input"),
        ("encode book.txt --encoder M --device tpu", "no device 'tpu'"),
    ],
)
def test_bad_input_gets_one_message_and_writes_nothing(cli, book, encoder, command, message):
    for name in ("own.safetensors", "own.npz"):
        tokens.encode(book, encoder=encoder, output=name)
    Path("cut.safetensors").write_bytes(Path("own.safetensors").read_bytes()[:-9])
    np.savez("nan.npz", np.full((4, 128), np.nan))
    Path("empty.txt").touch()
    Path("other.txt").write_text("Prices rose sharply in March.")
    before = {path: path.read_bytes() for path in Path().iterdir()}

    words = [TINY if word == "M" else word for word in command.split()]
    result = cli("tokens", *words, *([] if "-o" in words else ["-o", "out"]))
    assert result.exit_code == 2
    (error,) = (line for line in result.stderr.splitlines() if not line.endswith("..."))
    assert message in error
    assert {path: path.read_bytes() for path in Path().iterdir()} == before


def test_a_failed_write_keeps_the_old_file(tmp_path):
    path = tmp_path / "report.json"
    path.write_text("old")

    def fill_the_disk():
        with whole_file(path) as draft:
            draft.write_text("half")
            raise OSError("No space left on device")

    with pytest.raises(OSError, match="No space"):
        fill_the_disk()
    assert [(p.name, p.read_text()) for p in tmp_path.iterdir()] == [("report.json", "old")]


def test_the_demo_runs_on_the_default_public_text(cli, monkeypatch):
    some = public.wikipedia_articles()[::3]
    monkeypatch.setattr(public, "wikipedia_articles", lambda: some)
    monkeypatch.setattr("embleak.tokens.attacker.SETUP_TOKENS", {"quick": 15_000})
    monkeypatch.setattr("embleak.cli._DEMO_SAMPLE", 40)
    monkeypatch.setattr("embleak.cli._DEMO_ITEMS", 4)
    result = cli("demo", "--encoder", TINY, "-o", "demo")
    assert result.exit_code == 0
    assert "quick set-up" in result.stdout
    for kind, measure, least in (("tokens", "exact_sequences", 0.8), ("words", "pair_f1", 0.4)):
        report = json.loads(Path("demo", kind, "report.json").read_text())
        assert report["method"]["public_text"] == "wikipedia"
        assert report["scores"]["measures"][measure]["attack"]["value"] > least


def test_a_terminal_shows_a_bar_with_the_time_remaining(encoder):
    screen = io.StringIO()
    with progress.showing(Console(file=screen, force_terminal=True, color_system=None)):
        tokens.encode([TEXT], encoder=encoder)
    assert re.search(r"Encoding +━+ +100% \d:\d\d:\d\d", screen.getvalue())


@pytest.mark.parametrize(
    ("imports", "unwanted"),
    [("import embleak.cli", "numpy"), ("from embleak.words import *", "torch")],
)
def test_slow_libraries_load_only_where_they_are_needed(imports, unwanted):
    code = f"import sys; {imports}; sys.exit('{unwanted}' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0
