import csv
import json
from dataclasses import replace

import numpy as np
import pytest
from distributed import Client
from joblib import parallel_config
from sklearn.metrics import f1_score, roc_auc_score

from embleak import InputError, reproduce
from embleak.reproduce.words import membership, protocol, reconstruction, scoring, trials, worlds
from embleak.reproduce.words.contestants import Answer
from embleak.reproduce.words.news import read_news
from embleak.text.public import lee_news
from embleak.text.split import sentences

SCALE = worlds.Scale(12, 2, (2,), (5,), (2, 5), (10,))
STEPS = ("invernet._STEPS", "stacked._STEPS", "motion._ENCODER_STEPS", "motion._INFERENCE_STEPS")


@pytest.fixture(scope="module", autouse=True)
def small():
    with pytest.MonkeyPatch.context() as patch, parallel_config("sequential"):
        patch.setattr(protocol, "_SCALES", (SCALE, replace(SCALE, splits=1)))
        for steps in STEPS:
            patch.setattr(f"embleak.words.attacks.thesis.{steps}", 2)
        yield


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    folder = tmp_path_factory.mktemp("news")
    lines = [sentence for item in lee_news() for sentence in sentences(item)]
    with (folder / "agnews.csv").open("w", newline="", encoding="utf-8") as file:
        rows = [[f"<b>{n % 2}", *line.partition(" ")[::2]] for n, line in enumerate(lines[:1600])]
        csv.writer(file).writerows([["label", "title", "description"], *rows])
    (folder / "plain.txt").write_text("\n".join(lines[1600:]), encoding="utf-8")
    return folder / "agnews.csv", folder / "plain.txt"


@pytest.fixture(scope="module")
def news(files):
    return read_news(files[0], (), None)


@pytest.fixture(scope="module")
def world(news):
    return worlds.build(news, worlds.draw_targets(news, 3, SCALE, 0), "cbow", 0, SCALE, 0)


def test_cells_run_on_a_cluster(files):
    def scores(scheduler):
        options = {"targets": 2, "grid_targets": 0, "attacks": ["logistic"], "quick": True}
        result = reproduce.invernet(files[0], scheduler=scheduler, **options)
        return [cell["by_our_rules"] for cell in result.figures["data"]["agnews"]["methods"]]

    here = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "set_as_default": False}
    with Client(n_workers=1, threads_per_worker=1, **here) as client:
        assert scores(client) == scores(None) != []


def test_a_row_is_one_item_with_its_columns_joined(tmp_path):
    path = tmp_path / "a.csv"
    rows = "A,Oil rises,It is up 3%.\nB,,Cafe\u0301s fail\n,Rain,\na,OIL rises!,Up 4\nB,The,of\n"
    path.write_text("label,title,description\n" + rows, encoding="utf-8")
    news = read_news(path, (), None)
    assert sorted(zip(news.items, (news.section_names[s] for s in news.sections), strict=True)) == [
        (["cafés", "fail"], "b"),
        (["oil", "rises", "<num>"], "a"),
        (["rain"], ""),
    ]


def test_no_private_item_reaches_an_attacker(news, world):
    private = set(news.text.select(np.concatenate(world.private)).by_document())
    texts = [world.stage.reference]
    for case, items in zip(world.stage.cases, world.private, strict=True):
        texts += [case.public, case.check, case.focus.pretraining, case.focus.inference]
        assert (len(items), len(set(news.sections[items]))) == (SCALE.private, 1)
        assert all(case.focus.target in news.items[item] for item in items)
        assert set(case.released.words) == {word for item in items for word in news.items[item]}
        assert set(case.check.by_document()).isdisjoint(world.stage.reference.by_document())
    assert all(private.isdisjoint(text.by_document()) for text in texts)


def test_both_ways_of_scoring_agree_with_scikit_learn():
    rng = np.random.default_rng(0)
    gaps = rng.integers(6, size=200)
    truth = scoring.Truth(gaps, np.arange(200) > 0, rng.random(200) < 0.6, rng.random(200))
    good, blind = Answer([(rng.random(200) + (gaps == 1)) / 2], 0.3), Answer([rng.random(200)], 0.3)
    code, roc = scoring.by_the_code([blind, good], [[truth], [truth]], 0)
    assert (code["macro_f1"][0], code["auc"][0], roc) == (1, 1, [1] * 11)
    right, beliefs = gaps[truth.candidates] == 1, blind.beliefs[0][truth.candidates]
    best = max(f1_score(right, beliefs > t, average="macro") for t in scoring._CODE_THRESHOLDS)
    assert scoring.by_the_code([blind], [[truth]], 0)[0]["macro_f1"][0] == pytest.approx(best)
    ours, right, beliefs = scoring.by_our_rules(good, [truth], 0), gaps[1:] > 0, good.beliefs[0][1:]
    assert ours["f1"][0] == pytest.approx(f1_score(right, beliefs >= 0.3))
    assert ours["auc"][0] == pytest.approx(roc_auc_score(right, beliefs))


def test_hit_ratios_are_one_for_a_seer_and_chance_for_ties(news, world):
    sets = membership.line_ups(news, world, news, 36, 0)
    for found in sets:
        private = news.text.select(world.private[found.case]).by_document()
        members = [text in private for text in found.documents.by_document()]
        assert members == [at == found.positive for at in range(5)]
    answers = {found.documents: np.eye(5)[found.positive] for found in sets}
    seer = membership.hit_ratios(sets, lambda _, documents: answers[documents], [36, 37])
    assert [(size, found["hit_1"][0], found["ndcg"][0]) for size, found in seer.items()] == [
        ("36", 1, 1)
    ]
    ties = membership.hit_ratios(sets, lambda *_: np.zeros(5), [36])["36"]
    assert {found.positive for found in sets} == set(range(5))
    assert ties["hit_2"][0] == np.mean([found.positive < 2 for found in sets])


def test_windows_expand_into_a_fragment(world):
    case = max(world.stage.cases, key=lambda case: len(case.scored))
    others = [word for word in case.scored.words if word != case.focus.target][:3]
    answers = [Answer([np.isin(case.scored.words, others[:n]) * 1.0], 0.5) for n in (1, 2, 2, 3)]
    assert reconstruction.expand(case, 0, answers) == [*others[:2], "", others[2]]


def test_a_fragment_is_scored_against_its_best_match_in_either_direction():
    items = ["citigroup sells".split(), "bank american first acquires citigroup".split()]
    found = reconstruction.marked(["acquires", "second", "american"], "citigroup", items)
    assert found == [("acquires", False), ("second", True), ("american", False), ("", True)]


def test_a_run_writes_every_table_and_then_resumes(files, cli, tmp_path, monkeypatch, show):
    command = ["reproduce", "invernet", files[0], "--quick", "--targets", 2, "-o", "out"]
    command += ["--grid-targets", 2, "--embedding", "glove"]
    assert "Invernet" in cli(*command).output
    first = (tmp_path / "out/invernet.json").read_text()
    figures = json.loads(first)["data"]["agnews"]
    assert len({cell["attack"] for cell in figures["methods"]}) == 6
    assert len(figures["grid"]) == 4
    page = show(tmp_path / "out/invernet.html")
    assert page.evaluate("[...document.images].map(image => image.naturalWidth > 0)") == [True] * 3
    assert "not run" in page.inner_text("body")

    monkeypatch.setattr(trials.Arena, "run", lambda *_: pytest.fail("a finished cell was run"))
    assert cli(*command).exit_code == 0
    assert (tmp_path / "out/invernet.json").read_text() == first


def test_a_second_data_set_gives_the_negatives(files):
    result = reproduce.invernet(*files, quick=True, targets=2, grid_targets=0, attacks=["control"])
    for name in ("agnews", "plain"):
        (cell,) = result.figures["data"][name]["methods"]
        assert list(cell["membership"]) == [trials.OTHER_SET, trials.SAME_SET]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"targets": 5000}, "5000 target words were asked for"),
        ({"targets": 1}, "Give 2 or more"),
        ({"attacks": ["magic"]}, "Unknown attack 'magic'"),
        ({"columns": ["body"]}, "body"),
    ],
)
def test_bad_input_is_refused_before_any_output(files, tmp_path, options, message):
    with pytest.raises(InputError, match=message):
        reproduce.invernet(files[0], output=tmp_path / "out", **options)
    assert not (tmp_path / "out").exists()
