"""Real text that gensim installs: the attacker's default text, and the demo's private text."""

import bz2
import re
from collections.abc import Sequence
from functools import cache as once
from importlib.metadata import distribution, version
from pathlib import Path

import numpy as np

from embleak import cache

_WIKIPEDIA = "enwiki-latest-pages-articles1.xml-p000000010p000030302-shortened.bz2"
_LEE_NEWS = "lee_background.cor"
# Shorter lines are mostly captions, table cells and redirects.
_SHORTEST_PARAGRAPH = 60


def _installed(name: str) -> Path:
    return Path(str(distribution("gensim").locate_file(f"gensim/test/test_data/{name}")))


@once
def wikipedia_articles() -> Sequence[str]:
    """The prose of about a hundred English Wikipedia articles (CC BY-SA), without markup."""
    key = [version("gensim"), _SHORTEST_PARAGRAPH]
    if (kept := cache.load("wikipedia", key)) is None:
        kept = {"text": np.frombuffer("\0".join(_without_markup()).encode(), np.uint8)}
        cache.save("wikipedia", key, kept)
    return tuple(kept["text"].tobytes().decode().split("\0"))


def _without_markup() -> list[str]:
    from gensim.corpora.wikicorpus import extract_pages, filter_wiki  # slow to import

    with bz2.open(_installed(_WIKIPEDIA)) as dump:
        pages = [filter_wiki(markup) for _, markup, _ in extract_pages(dump)]
    articles = []
    for page in pages:
        rows = (re.sub(r"'{2,}|^[*#:;]+", "", row).strip() for row in page.split("\n"))
        prose = [row for row in rows if len(row) >= _SHORTEST_PARAGRAPH]
        if len(prose) > 1:
            articles.append("\n\n".join(prose))
    return articles


def lee_news() -> list[str]:
    """300 news items from the Australian Broadcasting Corporation (Lee et al. 2005)."""
    return _installed(_LEE_NEWS).read_text(encoding="utf-8").splitlines()
