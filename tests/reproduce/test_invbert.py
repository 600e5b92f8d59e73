import json

import pytest

from embleak import InputError, reproduce
from embleak.reproduce.tokens import protocol, trials
from embleak.reproduce.tokens.books import read_books
from embleak.text.public import lee_news


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder, items = tmp_path_factory.mktemp("books"), lee_news()
    for name, part in {"one": items[:15], "two": items[10:25]}.items():
        (folder / f"{name}.txt").write_text("\n\n".join(part), encoding="utf-8")
    (folder / "books.csv").write_text("file,genre\none.txt,<i>crime\ntwo.txt,romance\n")
    return folder


def test_no_test_line_is_trained_on_though_two_books_share_it(folder):
    books = read_books([folder], None, None, 40, 0)
    assert (len(books.test), books.genres) == (40, ["<i>crime", "romance"])
    assert {line.text for line in books.test}.isdisjoint(books.training("all", len(books.rest)))
    with pytest.raises(InputError, match="1,000 training lines were asked for"):
        books.training("romance", 1000)


def test_cells_are_kept_and_training_goes_on(
    folder, small_model, cli, tmp_path, cache_folder, monkeypatch, show
):
    def cells():
        found = json.loads((tmp_path / "out/invbert.json").read_text())["cells"]
        return {(cell["attack"], cell["trained_on"]): cell for cell in found}

    monkeypatch.setattr(protocol, "SETUP_TOKENS", {"quick": 2000})
    monkeypatch.setattr(protocol, "_TESTED", (20, 20))
    cached = set(cache_folder.iterdir())
    command = ["reproduce", "invbert", folder, "--quick", "--lines", 60, "-o", "out"]
    command += ["--encoder", small_model]
    assert "not run" in cli(*command, "--minutes", 0.001, "--train-on", "all").output
    first = cells()
    assert {attack for attack, _ in first} == {"repair", "classify", "seq2seq", trials.RACE}
    assert first[trials.RACE, "all"]["limit"] == first["repair", "all"]["seconds"]
    assert not first["seq2seq", "all"]["converged"]

    longer = first["seq2seq", "all"]["seconds"] / 60 + 0.01
    assert cli(*command, "--minutes", longer, "--attack", "seq2seq").exit_code == 0
    second = cells()
    assert second["seq2seq", "all"]["epochs"] > first["seq2seq", "all"]["epochs"]
    assert second["repair", "all"] == first["repair", "all"]
    assert set(second["seq2seq", "romance"]["scores"]) == {"all", "<i>crime", "romance"}
    assert set(cache_folder.iterdir()) == cached
    page = show(tmp_path / "out/invbert.html")
    assert "<i>crime" in page.inner_text("body")
    assert page.locator("mark").count() > 0
    assert page.evaluate("document.images[0].naturalWidth") > 0


@pytest.mark.parametrize("options", [{"lines": [3]}, {"minutes": 0}, {"train_on": ["poetry"]}])
def test_bad_options_are_refused_before_any_output(folder, tmp_path, options):
    with pytest.raises(InputError):
        reproduce.invbert(folder, output=tmp_path / "out", **{"lines": [60], **options})
    assert not (tmp_path / "out").exists()
