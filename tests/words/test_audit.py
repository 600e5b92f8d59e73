import csv
import json
import stat
import subprocess
import sys
from dataclasses import fields, replace
from pathlib import Path

import numpy as np
import pytest
from gensim.models import Word2Vec

from embleak import InputError, MismatchError, words
from embleak.text.split import sentences
from embleak.words import pair_scores
from embleak.words.attacker import Knowledge, practise, read_movement, run_attack
from embleak.words.attacks import ATTACKS, WordList
from embleak.words.counting import Text
from embleak.words.formats import write_vectors
from embleak.words.preprocess import PREPROCESSORS
from embleak.words.public import read_public
from embleak.words.vectors import unit

NAME, DIAGNOSIS, FILE_NAME = "quillfeather", "amyloidosis", "ward-nine-zebrafinch"
PLANTED = [
    "Doctors said on Friday that Quillfeather has amyloidosis and will stay in hospital.",
    "The family of Mr Quillfeather, whose amyloidosis is worse, arrived last night.",
]


@pytest.fixture(scope="module")
def lines(items):
    return [sentence for item in items[:100] for sentence in sentences(item)]


@pytest.fixture(scope="module")
def notes(lines):
    return [*lines[:24], *PLANTED]


@pytest.fixture(scope="module")
def attacker(pretrained, lines, items):
    return {"pretrained": pretrained, "public": lines[200:], "pretraining_text": items[100:]}


@pytest.fixture(scope="module")
def release(notes, pretrained):
    return words.train(notes, pretrained=pretrained)


@pytest.fixture(scope="module")
def folder(tmp_path_factory, notes, lines, pretrained, release):
    folder = tmp_path_factory.mktemp("words")
    for name, text in {FILE_NAME: notes, "others": lines[60:200], "public": lines[200:]}.items():
        (folder / f"{name}.txt").write_text("\n".join(text))
    write_vectors(pretrained, folder / "pretrained.model")
    write_vectors(release, folder / "release.txt")
    return folder


@pytest.fixture(scope="module")
def audit(notes, lines, release, attacker):
    options = {"non_members": lines[60:200], "targets": ["Quillfeather"]}
    return words.audit(notes, release=release, **options, **attacker)


def attacker_options(folder):
    pretrained = ["--pretrained", folder / "pretrained.model", "--trust-pickle"]
    return [*pretrained, "--public", folder / "public.txt"]


def test_the_attack_beats_the_word_list_and_that_beats_the_control(audit):
    scores = audit.findings.scores
    pairs = scores.pairs.overall
    assert pairs.attack.f1 > 0.65 > 0.5 > pairs.word_list.f1 > pairs.control.f1
    assert pairs.attack.auc > 0.94
    assert pairs.attack.f1 == pytest.approx(scores.measures["pair_f1"].attack.value)
    assert sum(group.pairs for group in scores.pairs.by_frequency.values() if group) == pairs.pairs
    assert scores.measures["members"].attack.value > 0.9
    assert scores.measures["precision_3gram"].risk.low > 0.05
    assert scores.longest_run.attack > scores.longest_run.control
    assert audit.findings.method.shadow_tokens == pytest.approx(audit.findings.coverage.tokens, 0.3)


def test_a_planted_name_and_diagnosis_are_linked(audit):
    (target,) = audit.evidence.targets
    assert (target.word, DIAGNOSIS) in [(pair.word, pair.neighbour) for pair in target.claimed]
    assert {NAME, DIAGNOSIS} <= set(audit.evidence.new_words)


def test_they_trip_the_limit_and_reach_the_evidence_alone(cli, folder, cache_folder):
    cached = set(cache_folder.iterdir())
    options = [*attacker_options(folder), "--target", NAME, "--fail-above", 0.5, "-o", "out"]
    result = cli("words", "audit", folder / f"{FILE_NAME}.txt", *options)
    assert result.exit_code == 3
    outputs = {path.name: path.read_text() for path in Path("out").iterdir()} | {"": result.output}
    for name, content in outputs.items():
        for secret in (NAME, DIAGNOSIS, FILE_NAME):
            assert (secret in content.lower()) == (name == "evidence.html")
    assert stat.S_IMODE(Path("out/evidence.html").stat().st_mode) == 0o600
    assert set(cache_folder.iterdir()) == cached
    report = json.loads(outputs["report.json"])
    assert (report["format_version"], report["kind"]) == (1, "words")
    assert list(report["risk"]) == ["value", "low", "high", "measure"]
    assert "Membership was not measured" in outputs["report.html"]


def test_an_audit_claims_just_what_invert_does_without_the_text(audit, release, attacker):
    backwards = release.subset(np.arange(len(release))[::-1])
    inversion = words.invert(backwards, **attacker)
    assert len(inversion.pairs) == audit.findings.coverage.pairs_claimed
    claimed = [(pair.word, pair.neighbour, pair.probability) for pair in audit.evidence.pairs]
    assert inversion.pairs[: len(claimed)] == claimed


def test_an_attack_is_given_vectors_and_public_text_alone(notes, attacker, monkeypatch):
    given = []
    monkeypatch.setitem(ATTACKS, "watched", lambda a: given.append(a) or WordList.fit(a))
    words.audit(notes, attack="watched", **attacker)
    (seen,) = given
    assert [f.name for f in fields(seen)] == [
        "pretrained",
        "recipe",
        "reference",
        "shadows",
        "seed",
        "laboratory",
    ]
    for text in (seen.reference, seen.laboratory.pool, *(s.members for s in seen.shadows)):
        assert f"{NAME} has {DIAGNOSIS}" not in " ".join(map(" ".join, text.lists()))


def test_invert_writes_its_tables_without_loading_torch(folder, tmp_path, notes, lines):
    (tmp_path / "candidates.txt").write_text("\n".join([*notes[:10], *lines[60:70]]))
    code = (
        "import sys, embleak.cli, embleak.words.attacker as a\n"
        "a._FITTING_WORDS = a._CHECKING_WORDS = 600\n"
        "embleak.cli.app(standalone_mode=False); sys.exit('torch' in sys.modules)"
    )
    options = [*attacker_options(folder), "--candidates", "candidates.txt", "-o", "out"]
    command = [sys.executable, "-c", code, "words", "invert", folder / "release.txt", *options]
    subprocess.run(command, cwd=tmp_path, check=True)

    def table(name):
        assert stat.S_IMODE((tmp_path / "out" / name).stat().st_mode) == 0o600
        return list(csv.reader((tmp_path / "out" / name).read_text().splitlines(), delimiter="\t"))

    header, *pairs = table("pairs.tsv")
    assert header == ["word", "neighbour", "probability"]
    assert pairs == sorted(pairs, key=lambda row: -float(row[2]))
    assert len({frozenset(row[:2]) for row in pairs}) == len(pairs) > 500
    header, *members = table("members.tsv")
    assert header == ["index", "score", "member"]
    assert [(row[0], row[2]) for row in members] == [
        (str(n), str(n < 10).lower()) for n in range(20)
    ]
    assert table("phrases.tsv")[0] == ["phrase", "score"]


def test_a_spreadsheet_would_run_no_cell(tmp_path):
    pairs = [words.inversion.Pair("=1+1", "-", 0.5), words.inversion.Pair("'@a", 'say "x"', 0.25)]
    words.Inversion(pairs, [], None, [], words.Recipe()).save(tmp_path)
    rows = (tmp_path / "pairs.tsv").read_text().splitlines()
    assert rows[1:] == ["'=1+1\t-\t0.5", '\'\'@a\t"say ""x"""\t0.25']


def test_guesses_are_calibrated_and_say_nothing_of_other_text(release, attacker, notes, lines):
    start, public = attacker["pretrained"], read_public(lines[200:], None, None, None, None)
    moved, _ = read_movement(release, start)
    practice = practise(
        moved, False, Knowledge(start, public, words.Recipe(), None, None, 0, ()), None
    )
    outcome = run_attack(ATTACKS["refine"], practice)
    attack = pair_scores.Claims(outcome.guess, outcome.threshold)
    control = pair_scores.control_claims(
        moved.index, practice.attacker.reference, practice.held_out
    )

    def measure(texts):
        text = Text.of([PREPROCESSORS["words"](line)] for line in texts).over(moved.words)
        return pair_scores.f1_measure(attack, control, text, text.pairs(5), 0), text.pairs(5).keys

    own, true = measure(notes)
    assert own.risk.low > 0.6
    assert measure(lines[100:125])[0].risk.low == 0
    for low, high in ((0.01, 0.2), (0.2, 0.8), (0.8, 1)):
        part = (low < outcome.guess.probabilities) & (outcome.guess.probabilities <= high)
        share = np.isin(outcome.guess.keys[part], true).mean()
        assert share == pytest.approx(outcome.guess.probabilities[part].mean(), abs=0.12)


def test_a_normalised_release_with_no_recipe_and_no_full_model(notes, attacker, pretrained):
    start = words.WordVectors(pretrained.words, pretrained.vectors.round(6))
    tuned = words.train(notes, pretrained=start, method="glove")
    normalised = replace(tuned, vectors=unit(tuned.vectors).round(6))
    findings = words.audit(notes, release=normalised, **attacker | {"pretrained": start}).findings
    assert findings.method.recipe.method == "glove"
    assert findings.coverage.words_moved == len(set(PREPROCESSORS["words"](" ".join(notes))))
    assert findings.scores.measures["pair_f1"].attack.value > 0.7


def test_an_owners_trainer_from_scratch_with_documents_held_out(lines):
    def trainer(sequences, seed):
        calls.append(seed)
        return Word2Vec(
            sequences, vector_size=48, sg=1, min_count=1, epochs=20, seed=seed, workers=1
        )

    calls = []
    findings = words.audit(lines[:40], trainer=trainer, public=lines[200:]).findings
    assert len(calls) > findings.method.shadows
    assert findings.method.shadow_tokens == pytest.approx(findings.coverage.tokens, 0.3)
    assert findings.coverage.new_words == findings.coverage.words_moved
    pairs, membership = findings.scores.pairs.overall, findings.scores.membership
    assert pairs.attack.f1 > pairs.word_list.f1 + 0.1
    assert (membership.non_members_from, membership.members, membership.non_members) == (
        "held out",
        30,
        10,
    )


def test_an_attack_that_does_not_work_gives_no_low_risk(cli, folder, items):
    Path("known.txt").write_text("\n".join(sentences(items[100])[:8]))
    options = [*attacker_options(folder), "--attack", "word-list", "--fail-above", 1, "-o", "out"]
    assert cli("words", "audit", "known.txt", *options).exit_code == 4
    assert json.loads(Path("out/report.json").read_text())["risk"] is None


def thrown_about(release, pretrained):
    vectors, old = release.vectors.copy(), pretrained.vectors
    vectors[: len(old)] += 300 * (vectors[: len(old)] - old)
    return words.WordVectors(release.words, vectors)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (
            lambda r, p: replace(r, vectors=r.vectors[:, :8]),
            "`release` has 8 dimensions, but `pretrained` has 48",
        ),
        (lambda r, p: replace(r, words=[f"{word}_NOUN" for word in r.words]), "shares no word"),
        (lambda r, p: p, "identical"),
        (
            lambda r, p: replace(p, vectors=unit(p.vectors).astype(np.float16).astype(np.float32)),
            "identical",
        ),
        (lambda r, p: replace(r, vectors=r.vectors[::-1]), "not trained on this text"),
        (thrown_about, "looks nothing like"),
    ],
)
def test_a_mismatch_is_an_error(notes, release, attacker, tmp_path, change, message):
    other = change(release, attacker["pretrained"])
    recipe = {"method": "skipgram", "epochs": 5, "min_count": 1, "resume": True}
    with pytest.raises(MismatchError, match=message):
        words.audit(notes, release=other, output=tmp_path / "out", **recipe, **attacker)
    assert not (tmp_path / "out").exists()


def test_text_that_was_not_trained_on_is_an_error(notes, lines, release, attacker):
    for text, message in ((lines[60:85], "this text"), (notes + lines[60:200], "all of this text")):
        with pytest.raises(MismatchError, match=f"not trained on {message}"):
            words.audit(text, release=release, **attacker)


def test_bad_attacker_options(notes, attacker):
    for options, message in (
        ({"public": notes}, "must not see the private text"),
        ({"public": ["Too little."]}, "needs public text"),
        ({"non_members": [note.upper() for note in notes]}, "Only 0 of the non-members"),
        ({"targets": ["Quilfeather"]}, "not a word of the text"),
        ({"attack": "oracle"}, "Unknown attack"),
    ):
        with pytest.raises(InputError, match=message):
            words.audit(notes, **attacker | options)


def test_too_many_words_are_refused_before_any_training(monkeypatch, lines):
    monkeypatch.setattr("embleak.words.trainers.fit", lambda *_: pytest.fail("training began"))
    with pytest.raises(InputError, match="60,001 words of the text"):
        words.audit([" ".join(map(str, range(60_001)))], min_count=1, public=lines)
