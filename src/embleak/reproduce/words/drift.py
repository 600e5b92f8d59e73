"""How a word's neighbours change with the text that it is fine-tuned on, drawn with t-SNE."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from sklearn.manifold import TSNE

from embleak.report.charts import Point
from embleak.reproduce.words import worlds
from embleak.reproduce.words.news import News
from embleak.words.attacks.thesis.focus import holding
from embleak.words.vectors import Indices, unit

_NEIGHBOURS = 8


@dataclass(frozen=True)
class Drift:
    target: str
    panels: dict[str, list[Point]]


def drift(news: News, targets: Sequence[str], private: int, seed: int) -> Drift:
    """For the target that is most at home in two sections, or else for two halves of one."""
    side = worlds.sides(news, 0, seed)

    def two_parts(target: str) -> dict[str, Indices]:
        items = holding(news.text, target)
        items = items[side[items] == worlds.PRIVATE]
        sections, counts = np.unique(news.sections[items], return_counts=True)
        commonest = sections[np.argsort(-counts)[:2]]
        return {news.section_names[s]: items[news.sections[items] == s] for s in commonest}

    target = max(targets, key=lambda word: [0, *map(len, two_parts(word).values())][2:])
    parts = two_parts(target)
    if len(parts) == 1:
        (items,) = parts.values()
        parts = {"one half": items[::2], "the other half": items[1::2]}
    public = news.text.select(worlds.deal(news, side, target, private, seed)[1])
    pretrained, _ = worlds.pretrain(public, "cbow", seed)
    tables, groups = {"pretrained": unit(pretrained.vectors)}, {pretrained.index[target]: 0}
    for group, (name, items) in enumerate(parts.items(), 1):
        moved = worlds.fine_tune(pretrained, "cbow", news.text.select(items[:private]), seed)
        table, rows = tables["pretrained"].copy(), pretrained.rows(moved.words)[~moved.new]
        table[rows] = unit(moved.after[~moved.new])
        nearest = rows[np.argsort(-table[rows] @ table[pretrained.index[target]])]
        groups |= dict.fromkeys(
            [r for r in nearest.tolist() if r not in groups][:_NEIGHBOURS], group
        )
        tables[f"fine-tuned on {name}"] = table
    tsne = TSNE(perplexity=min(5, len(groups) - 1), init="random", method="exact", random_state=0)
    panels = {}
    for name, table in tables.items():
        places = zip(groups.items(), tsne.fit_transform(table[list(groups)]).tolist(), strict=True)
        panels[name] = [(pretrained.words[row], group, x, y) for (row, group), (x, y) in places]
    return Drift(target, panels)
