"""The pages as a browser shows them."""

import pytest

from embleak import tokens, words
from embleak.report.wording import percent
from embleak.text.public import lee_news

MARKUP = '<img src="x.png" onerror="alert(1)"> <script>alert(2)</script> <b>{{ 7*7 }}</b> &amp; ☃'


@pytest.fixture(scope="module", params=["tokens", "words"])
def audited(request, options, news, tmp_path_factory):
    folder = tmp_path_factory.mktemp("pages")
    marked_up = folder / "<i>notes.txt"
    marked_up.write_text(MARKUP, encoding="utf-8")
    if request.param == "tokens":
        return tokens.audit([*news, marked_up], output=folder, **options), folder
    items = lee_news()
    text = {"non_members": items[6:40], "public": items[40:100], "preprocess": "spaces"}
    recipe = {"method": "glove", "dimensions": 24}
    targets = ["<script>alert(2)</script>"]
    audit = words.audit([*news[:2], marked_up], targets=targets, output=folder, **text, **recipe)
    return audit, folder


@pytest.fixture
def visit(show, audited):
    return lambda name, *size, **sizes: show(audited[1] / name, *size, **sizes)


@pytest.mark.parametrize(("width", "height"), [(1280, 720), (375, 667)])
def test_the_first_screen_has_the_verdict_and_the_picture(visit, audited, width, height):
    audit, page = audited[0], visit("report.html", width, height)
    assert page.inner_text("h1") == audit.verdict
    figure = page.locator("figure").bounding_box()
    assert figure["height"] > 100
    assert figure["y"] + figure["height"] <= height
    first = audit.findings.scores.measures[next(iter(audit.wording.MEASURES))].attack.value
    assert page.locator("svg").first.locator(".recovered, .guessed").count() == round(100 * first)


def test_the_report_explains_itself(visit, audited):
    text = visit("report.html").inner_text("main")
    findings = audited[0].findings
    own = {"tokens": "uncased", "words": "With target 1"}[findings.kind]
    for expected in (own, "lower bounds", "Positive control", findings.signature):
        assert expected in text
    assert "safe" not in text.lower()


def test_markup_stays_text_and_differences_are_marked(visit, audited):
    page = visit("evidence.html")
    assert page.inner_text(".private").startswith("Private.")
    assert MARKUP in page.locator("td").all_inner_texts()
    assert "<i>notes.txt" in page.inner_text("main")
    assert page.locator("img, script, b, i").count() == 0
    marked = {text.strip() for text in page.locator("mark").all_inner_texts()}
    if audited[0].findings.kind == "tokens":
        assert {"☃", "[UNK]"} <= marked
    else:
        assert page.inner_text("#target-1") == "Target 1: <script>alert(2)</script>"
        assert {pair.neighbour for pair in audited[0].evidence.pairs if not pair.true} <= marked


def test_a_notebook_shows_recovered_markup_as_text(options):
    release = tokens.encode(["a <b> c"], encoder=options["encoder"])
    assert "<li>a &lt; b &gt; c</li>" in tokens.invert(release, **options)._repr_html_()


def test_rounding_never_makes_none_or_all():
    rates = [0, 0.0001, 0.1234, 0.5, 0.99968, 0.999999, 1]
    assert list(map(percent, rates)) == ["0%", "0.01%", "12.3%", "50%", "99.96%", "99.99%", "100%"]
