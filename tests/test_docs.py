"""The manual's examples run as they are written, on stand-ins for their files and their model."""

import csv
import re
import shlex
import shutil
from pathlib import Path

import numpy as np
import pytest
import torch
from distributed import LocalCluster
from joblib import parallel_config
from typer.testing import CliRunner

from embleak import words
from embleak.cli import app
from embleak.reproduce.words.worlds import Scale
from embleak.text import public
from embleak.text.split import sentences
from tests.conftest import plain_script

ROOT = Path(__file__).parents[1]
# Their commands state how figures were measured, on data that is not in the repository.
MEASUREMENTS = ("benchmarks.md", "which-defences-work.md")
NEWS = public.lee_news()
LINES = [sentence for item in NEWS for sentence in sentences(item)]
PUBLIC = NEWS[12:60]
# Every attack at its least effort.
SMALLEST = {
    "tokens.attacker.SETUP_TOKENS": {"full": 30_000, "quick": 3000},
    "tokens.attacker.wikipedia_articles": lambda: PUBLIC,
    "tokens.comparing.DEFAULT_DEFENCES": ["quantise:8"],
    "tokens.fingerprint.COMMON_MODELS": {"my-fine-tuned-model": 128},
    "tokens.loading.LOCAL": "",  # So that a release names its model as it would one from the hub.
    "tokens.gray_box._SETUP_SHARE": 0.07,
    "words.public.wikipedia_articles": lambda: PUBLIC,
    "words.attacker._FITTING_WORDS": 100,
    "words.attacker._CHECKING_WORDS": 100,
    "words.attacks.refine._MOST_ROUNDS": 1,
    "words.comparing._FEWEST_DOCUMENTS": 8,
    "words.comparing._FINE_TUNED": [None],
    "reproduce.tokens.protocol._ENCODERS": ["my-fine-tuned-model"],
    "reproduce.tokens.protocol._ATTACKS": ["classify"],
    "reproduce.tokens.protocol._LINES": [[50]],
    "reproduce.tokens.protocol._TESTED": [10],
    "reproduce.tokens.protocol._MINUTES": [0.001],
    "reproduce.words.protocol._SCALES": [Scale(12, 1, (2,), (5,), (2, 5), (10,))],
    "reproduce.words.protocol._TARGETS": [2],
    "reproduce.words.protocol._GRID_TARGETS": [0],
    "reproduce.words.protocol.check_choices": lambda *_: ["logistic"],
}


def examples(page):
    text = page.read_text(encoding="utf-8").partition("\n## Results")[0].replace("\\\n", "")
    for language, block in re.findall(r"^```(\w+)\n(.*?)^```", text, re.S | re.M):
        if language == "python":
            yield language, block
        elif language == "sh":
            yield from (("sh", line) for line in block.split("\n") if line.startswith("embleak "))


PAGES = [
    page
    for page in (ROOT / "README.md", *sorted(ROOT.glob("docs/*.md")))
    if page.name not in MEASUREMENTS and any(examples(page))
]


def write_table(path, header, rows):
    with path.open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows([header, *rows])


@pytest.fixture(scope="module")
def files(tmp_path_factory, small_model):
    folder, books = tmp_path_factory.mktemp("manual"), [sentences(item)[:2] for item in NEWS[:12]]
    shutil.copytree(small_model, folder / "my-fine-tuned-model")
    notes = [sentence for item in NEWS[60:63] for sentence in sentences(item)][:16]
    texts = {f"books/{number}.txt": book for number, book in enumerate(books)}
    texts |= {"book.txt": books[0], "gutenberg/a.txt": LINES[:90], "news.txt": NEWS[200:]}
    for name, lines in (texts | {"notes.txt": notes, "suspects.txt": notes[:4]}).items():
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).write_text("\n".join(lines), encoding="utf-8")
    write_table(folder / "books.csv", ["file", "author"], [[f"{n}.txt", n % 2] for n in range(12)])
    write_table(folder / "notes.csv", ["topic", "text"], zip("ab" * 8, NEWS[60:76], strict=True))
    write_table(folder / "agnews.csv", ["text"], zip(LINES[:1400]))
    write_table(folder / "nyt.csv", ["text"], zip(LINES[1400:]))

    vectors = plain_script(small_model)([sentence for book in books for sentence in book])
    np.savez(folder / "vectors.npz", *vectors)
    for name in ("vectors.pt", "own.pt"):
        torch.save(list(map(torch.from_numpy, vectors)), folder / name)
    start = words.train(NEWS[200:], dimensions=16, min_count=1, output=folder / "pretrained.txt")
    start = words.WordVectors(start.words, start.vectors)
    words.train(NEWS[60:76], pretrained=start, output=folder / "tuned.txt")
    return folder


@pytest.fixture(scope="module")
def cache(tmp_path_factory):
    """One of their own, since an example clears it."""
    return tmp_path_factory.mktemp("cache")


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_examples_run(page, files, cache, tmp_path, monkeypatch, request):
    monkeypatch.chdir(shutil.copytree(files, tmp_path / "here"))
    monkeypatch.setenv("EMBLEAK_CACHE", str(cache))
    for name, value in SMALLEST.items():
        monkeypatch.setattr(f"embleak.{name}", value)
    names = {}
    for language, example in examples(page):
        code = example.replace("google-bert/bert-base-uncased", "my-fine-tuned-model")
        if "--scheduler" in code:
            here = {"host": "127.0.0.1", "protocol": "tcp://", "dashboard_address": "127.0.0.1:0"}
            cluster = LocalCluster(n_workers=1, processes=False, **here)
            request.addfinalizer(cluster.close)
            code = code.replace("tcp://127.0.0.1:8786", cluster.scheduler_address)
        with parallel_config("threading"):
            if language == "python":
                exec(code, names)
                continue
            result = CliRunner().invoke(app, shlex.split(code, True)[1:], catch_exceptions=False)
        # So little text and effort may leave an audit inconclusive.
        assert result.exit_code in (0, 4), (example, result.output)
        if code.startswith("embleak tokens invert"):
            assert "Most are not verified" not in result.output


def test_links_lead_to_pages_and_headings():
    for page in (ROOT / "README.md", *ROOT.glob("docs/*.md")):
        for name, anchor in re.findall(r"\]\(([\w/.-]*)(?:#([\w-]+))?\)", page.read_text("utf-8")):
            text = (page.parent / name if name else page).read_text("utf-8")
            titles = re.findall(r"^#+ (.*)", text.lower(), re.M)
            known = [re.sub(r"[^\w -]", "", title).replace(" ", "-") for title in titles]
            assert not anchor or anchor in known, (page.name, name, anchor)
