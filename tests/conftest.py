import os
import shutil
import string

import numpy as np
import pytest
import torch
import transformers
from hypothesis import settings
from playwright.sync_api import sync_playwright
from typer.testing import CliRunner

from embleak import tokens
from embleak.cli import app
from embleak.text import public as installed
from embleak.text import split

TINY = "google/bert_uncased_L-2_H-128_A-2"

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session", autouse=True)
def cache_folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("cache")
    os.environ["EMBLEAK_CACHE"] = str(folder)
    return folder


@pytest.fixture(scope="session", autouse=True)
def few_shadows():
    """A sixth of the usual practice, which is enough for a few hundred words."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("embleak.words.attacker._FITTING_WORDS", 2000)
        patch.setattr("embleak.words.attacker._CHECKING_WORDS", 600)
        patch.setattr("embleak.words.attacks.refine._MOST_ROUNDS", 3)
        yield


@pytest.fixture(scope="session")
def encoder():
    return tokens.load_encoder(TINY, device="cpu")


@pytest.fixture(scope="session")
def public(tmp_path_factory):
    """A tenth of the default public text, which is quicker to read."""
    path = tmp_path_factory.mktemp("public") / "public.txt"
    path.write_text("\n\n".join(installed.wikipedia_articles()[::10]), encoding="utf-8")
    return path


@pytest.fixture(scope="session")
def options(encoder, public):
    """The attacker of most tests. They share its set-up through the cache."""
    return {"encoder": encoder, "public": public, "setup": "quick"}


@pytest.fixture(scope="session")
def news():
    return installed.lee_news()[:6]


@pytest.fixture(scope="session")
def sentences(news):
    return [sentence for item in news for sentence in split.sentences(item)]


@pytest.fixture(scope="session")
def small_model(tmp_path_factory):
    """The tiny model with a tenth of its vocabulary, for tests that need a set-up of their own."""
    folder, script = tmp_path_factory.mktemp("small"), plain_script(TINY)
    text = " ".join([*installed.lee_news()[:40], *(f"{c} zzq{c}" for c in string.printable)])
    kept = sorted(
        {*script.tokenizer(text, verbose=False).input_ids, *script.tokenizer.all_special_ids}
    )
    pieces = script.tokenizer.convert_ids_to_tokens(kept)
    vocabulary = {piece: number for number, piece in enumerate(pieces)}
    transformers.BertTokenizer(vocab=vocabulary, model_max_length=512).save_pretrained(folder)
    rows = script.model.get_input_embeddings().weight[kept].detach()
    script.model.resize_token_embeddings(len(kept)).weight.data = rows
    script.model.save_pretrained(folder)
    return str(folder)


@pytest.fixture(scope="module")
def small(small_model):
    """An attacker whose set-up takes seconds."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("embleak.tokens.attacker.SETUP_TOKENS", {"quick": 85_000, "full": 40_000})
        yield {
            "encoder": tokens.load_encoder(small_model, device="cpu"),
            "public": installed.lee_news()[12:60],
        }


@pytest.fixture
def short_parts(monkeypatch):
    """Treat a few news items as a collection that does not fit the memory."""
    monkeypatch.setattr("embleak.tokens.parts.PART_TOKENS", 200)
    monkeypatch.setattr("embleak.tokens.own_format._SHARD_BYTES", 200_000)
    monkeypatch.setattr("embleak.tokens.formats._FEW_NUMBERS", 0)
    monkeypatch.setattr("embleak.tokens.subject._HELD_TOKENS", 0)
    monkeypatch.setattr("embleak.tokens.inversion._UNPACKED", 0)


@pytest.fixture(scope="session")
def owners_script():
    return plain_script(TINY)


def plain_script(name):
    """Encode texts one by one with plain transformers, as an owner would."""
    tokenizer = transformers.AutoTokenizer.from_pretrained(name)
    model = transformers.AutoModel.from_pretrained(name)

    def encode(texts, layer=-1, **tokenizing):
        with torch.no_grad():
            inputs = (tokenizer(text, return_tensors="pt", **tokenizing) for text in texts)
            outputs = (model(**one, output_hidden_states=True) for one in inputs)
            return [np.array(output.hidden_states[layer][0].numpy()) for output in outputs]

    encode.model, encode.tokenizer = model, tokenizer
    return encode


@pytest.fixture
def cli(public, tmp_path, monkeypatch):
    """Run a command in an empty folder. An attack gets the shared attacker unless it has one."""
    monkeypatch.chdir(tmp_path)

    def run(*words):
        words = [str(word) for word in words]
        if words[:2] in (["tokens", "audit"], ["tokens", "invert"]):
            words += ["--setup", "quick", "--device", "cpu"]
            words += [] if "--public" in words else ["--public", str(public)]
        return CliRunner().invoke(app, words, catch_exceptions=False)

    return run


@pytest.fixture
def no_setup(monkeypatch):
    """Fail the test if an attack is fitted, or even fetched from the cache."""
    monkeypatch.setattr("embleak.cache.cached", lambda *_: pytest.fail("the set-up was started"))


@pytest.fixture(scope="session")
def browser():
    path = shutil.which("chromium") or shutil.which("google-chrome")
    if path is None:
        (pytest.fail if os.environ.get("CI") else pytest.skip)("Chromium is not installed")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path)


@pytest.fixture
def show(browser):
    """Open a page, and check that it fits the window, loads nothing else and logs no error."""
    page, events = browser.new_page(), []
    page.on("request", lambda request: events.append(request.url))
    page.on("console", lambda message: events.append(message.text))

    def go(path, width=1280, height=720):
        page.set_viewport_size({"width": width, "height": height})
        page.goto(path.as_uri())
        assert events == [path.as_uri()]
        assert page.evaluate("document.documentElement.scrollWidth") <= width
        return page

    yield go
    page.close()
