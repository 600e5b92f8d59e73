"""Private text reaches the evidence page and `invert`'s output, and nothing else."""

import hashlib
import stat
from dataclasses import fields

import pytest
import torch

from embleak import tokens
from embleak.tokens.attacks import ATTACKS
from tests.conftest import TINY

SECRET, FILE_NAME = "Quillfeather", "ward-nine-zebrafinch"


@pytest.fixture
def notes(tmp_path):
    path = tmp_path / f"{FILE_NAME}.txt"
    path.write_text(f"The patient {SECRET} has gout. She will see {SECRET} again on Friday.")
    return path


def planted(path):
    content = path.read_bytes().lower()
    return [word for word in (SECRET, FILE_NAME) if word.lower().encode() in content]


@pytest.mark.parametrize("supplied", [False, True])
def test_planted_strings_reach_the_evidence_alone(cli, notes, tmp_path, cache_folder, supplied):
    release = tmp_path / f"{FILE_NAME}.safetensors"
    assert cli("tokens", "encode", notes, "--encoder", TINY, "-o", release).exit_code == 0
    source = ["--release", release] if supplied else ["--encoder", TINY]
    result = cli("tokens", "audit", notes, *source, "-o", "out")
    assert SECRET.lower() not in result.output.lower()

    evidence = tmp_path / "out" / "evidence.html"
    assert planted(evidence) == [SECRET, FILE_NAME]
    assert stat.S_IMODE(evidence.stat().st_mode) == 0o600
    for path in [release, *tmp_path.glob("out/report.*"), *cache_folder.iterdir()]:
        assert planted(path) == []


def test_the_cache_is_the_same_whatever_was_audited(options, notes, news, tmp_path, monkeypatch):
    monkeypatch.setattr("embleak.tokens.attacker.SETUP_TOKENS", {"quick": 2000})
    contents = []
    for name, text in {"first": notes, "second": news[:1]}.items():
        monkeypatch.setenv("EMBLEAK_CACHE", str(tmp_path / name))
        tokens.audit(text, attack="readout", **options)
        entries = (tmp_path / name).iterdir()
        contents.append({path.name: hashlib.sha256(path.read_bytes()).digest() for path in entries})
    assert contents[0] == contents[1] != {}


def test_an_attack_is_given_the_vectors_and_public_text_alone(options, notes, monkeypatch):
    given = []

    def fit(attacker):
        attack = ATTACKS["repair"](attacker)
        given.append(attacker)
        return lambda vectors, advance: given.append(vectors) or attack(vectors, advance)

    monkeypatch.setitem(ATTACKS, "watched", fit)
    tokens.audit(notes, attack="watched", **options)
    attacker, *calls = given
    assert [field.name for field in fields(attacker)] == [
        "encoder",
        "public",
        "setup_tokens",
        "seed",
        "effort",
        "pooling",
    ]
    assert SECRET not in " ".join(attacker.public)
    assert all(type(rows) is torch.Tensor and rows.is_floating_point() for v in calls for rows in v)


def test_an_audit_recovers_just_what_invert_does_without_the_text(options, news):
    audit = tokens.audit(news, attack="readout", **options)
    release = tokens.encode(news, encoder=options["encoder"])
    inversion = tokens.invert(release, attack="readout", **options)
    audited = ["".join(text for text, _ in c.recovered) for c in audit.evidence.comparisons]
    assert [t.replace(" ", "") for t in audited] == [
        sequence.text.replace(" ", "") for sequence in inversion.sequences
    ]
