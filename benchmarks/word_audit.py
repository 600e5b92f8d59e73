"""Measure the word audit: what it recovers under each recipe, size and kind of text.

    python benchmarks/word_audit.py agnews.csv:description --source NYT=nyt.csv:text ...

Each seed shuffles the news into 20,000 items for pretraining, 10,000 for the attacker, and the
rest for members and non-members. The attack's constants were chosen on another shuffle.
"""

import argparse
import random
import statistics
import time
from functools import cache

from embleak import words
from embleak.text.corpus import read_corpus

PRETRAINING, PUBLIC, NON_MEMBERS = 20_000, 10_000, 1000
# The pretraining's options, and then the fine-tuning's.
RECIPES = {
    "skip-gram 100, resumed": (("skipgram", 100), {"resume": True}),
    "CBOW 100, resumed": (("cbow", 100), {"resume": True}),
    "skip-gram 20, vectors alone": (("skipgram", 20), {"resume": False, "epochs": 100}),
    "CBOW 20, vectors alone": (("cbow", 20), {"resume": False, "epochs": 100}),
    "GloVe and Mittens 50": (("glove", 50), {}),
}
MAIN = next(iter(RECIPES))
COLUMNS = (
    "F1 | word list | control | AUC | control's AUC | members | 4-gram precision | longest run "
    "| seconds"
)


@cache
def documents(source, seed):
    """`source` is FILE:COLUMN for a table, or a file of one document a line."""
    path, _, column = source.partition(":")
    corpus = read_corpus(path, column=column or None, split="documents" if column else "lines")
    texts = list(dict.fromkeys(document.text for document in corpus.documents))
    random.Random(seed).shuffle(texts)
    return texts


@cache
def pretrain(news, seed, method, dimensions, preprocess):
    options = {"method": method, "dimensions": dimensions, "preprocess": preprocess}
    return words.train(documents(news, seed)[:PRETRAINING], min_count=3, seed=seed, **options)


def measure(options, seed, recipe, count, source):
    (method, dimensions), tuning = RECIPES[recipe]
    pretrained = pretrain(options.news, seed, method, dimensions, options.preprocess)
    if not tuning.get("resume"):
        pretrained = words.WordVectors(pretrained.words, pretrained.vectors)
    news = documents(options.news, seed)
    texts = documents(source, seed) if source else news[PRETRAINING + PUBLIC :]
    start = time.perf_counter()
    scores = words.audit(
        texts[:count],
        pretrained=pretrained,
        non_members=texts[count:][-NON_MEMBERS:],
        public=news[PRETRAINING : PRETRAINING + PUBLIC],
        pretraining_text=news[:PRETRAINING],
        preprocess=options.preprocess,
        method=method,
        min_count=1,
        seed=seed,
        **tuning,
    ).findings.scores
    pairs, phrases = scores.pairs.overall, scores.measures.get("precision_4gram")
    rates = [pairs.attack.f1, pairs.word_list.f1, pairs.control.f1]
    rates += [pairs.attack.auc, pairs.control.auc, scores.measures["members"].attack.value]
    rates += [phrases.attack.value if phrases else 0]
    return *rates, scores.longest_run.attack, time.perf_counter() - start


def report(options, rows):
    """Means over the seeds, but the longest of the times."""
    print(f"\n| | {COLUMNS} |\n" + "| --- " * 10 + "|")
    for label, arguments in rows.items():
        runs = [measure(options, seed, *arguments) for seed in range(options.seeds)]
        *rates, longest, seconds = zip(*runs, strict=True)
        cells = [f"{statistics.mean(rate):.3f}" for rate in rates]
        cells += [f"{statistics.mean(longest):.0f}", f"{max(seconds):.0f}"]
        print(f"| {label} | {' | '.join(cells)} |", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("news", metavar="FILE[:COLUMN]")
    parser.add_argument("--source", action="append", default=[], metavar="NAME=FILE[:COLUMN]")
    parser.add_argument("--preprocess", default="thesis")
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--sizes", type=int, nargs="+", default=[1000, 10_000])
    parts = ["recipes", "sizes", "sources"]
    parser.add_argument("--only", nargs="+", choices=parts, default=parts)
    options = parser.parse_args()

    sources = dict(source.split("=", 1) for source in options.source)
    tables = {
        "recipes": {recipe: (recipe, 100, None) for recipe in RECIPES},
        "sizes": {f"{count:,} news items": (MAIN, count, None) for count in options.sizes},
        "sources": {
            f"{count:,}, {name}": (MAIN, count, source)
            for name, source in sources.items()
            for count in (100, 1000)
        },
    }
    for part in options.only:
        report(options, tables[part])


if __name__ == "__main__":
    main()
