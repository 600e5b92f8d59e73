"""The pages as a browser shows them."""

import os
import shutil

import pytest
from playwright.sync_api import sync_playwright

from embleak import tokens
from embleak.report.wording import percent

MARKUP = '<img src="x.png" onerror="alert(1)"> <script>alert(2)</script> <b>{{ 7*7 }}</b> &amp; ☃'


@pytest.fixture(scope="module")
def browser():
    path = shutil.which("chromium") or shutil.which("google-chrome")
    if path is None:
        (pytest.fail if os.environ.get("CI") else pytest.skip)("Chromium is not installed")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path)


@pytest.fixture(scope="module")
def audited(options, news, tmp_path_factory):
    folder = tmp_path_factory.mktemp("pages")
    marked_up = folder / "<i>notes.txt"
    marked_up.write_text(MARKUP, encoding="utf-8")
    return tokens.audit([*news, marked_up], output=folder, **options), folder


@pytest.fixture
def visit(browser, audited):
    """Open a page, and check that it loads nothing else and logs no error."""
    page, events = browser.new_page(), []
    page.on("request", lambda request: events.append(request.url))
    page.on("console", lambda message: events.append(message.text))

    def go(name, width=1280, height=720):
        page.set_viewport_size({"width": width, "height": height})
        address = (audited[1] / name).as_uri()
        page.goto(address)
        assert events == [address]
        assert page.evaluate("document.documentElement.scrollWidth") <= width
        return page

    yield go
    page.close()


@pytest.mark.parametrize(("width", "height"), [(1280, 720), (375, 667)])
def test_the_first_screen_has_the_verdict_and_the_picture(visit, audited, width, height):
    audit, page = audited[0], visit("report.html", width, height)
    assert page.inner_text("h1") == audit.verdict
    figure = page.locator("figure").bounding_box()
    assert figure["height"] > 100
    assert figure["y"] + figure["height"] <= height
    exact = audit.findings.scores.measures["exact_sequences"].attack.value
    assert page.locator("svg").first.locator(".recovered").count() == round(100 * exact)


def test_the_report_explains_itself(visit, audited):
    text = visit("report.html").inner_text("main")
    for expected in ("uncased", "lower bounds", "Positive control", audited[0].findings.signature):
        assert expected in text
    assert "safe" not in text.lower()


def test_markup_stays_text_and_differences_are_marked(visit):
    page = visit("evidence.html")
    assert page.inner_text(".private").startswith("Private.")
    assert MARKUP in page.locator("td").all_inner_texts()
    assert "<i>notes.txt" in page.inner_text("#document-6")
    assert page.locator("img, script, b, i").count() == 0
    assert {"☃", "[UNK]"} <= {text.strip() for text in page.locator("td mark").all_inner_texts()}


def test_a_notebook_shows_recovered_markup_as_text(options):
    release = tokens.encode(["a <b> c"], encoder=options["encoder"])
    assert "<li>a &lt; b &gt; c</li>" in tokens.invert(release, **options)._repr_html_()


def test_rounding_never_makes_none_or_all():
    rates = [0, 0.0001, 0.1234, 0.5, 0.99968, 0.999999, 1]
    assert list(map(percent, rates)) == ["0%", "0.01%", "12.3%", "50%", "99.96%", "99.99%", "100%"]
