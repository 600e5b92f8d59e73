"""Time the word commands beside their peers, and on a large pretrained file.

python benchmarks/word_speed.py agnews.csv:description
"""

import argparse
import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from gensim.models import KeyedVectors
from mittens.np_mittens import Mittens
from word_audit import PRETRAINING, PUBLIC, documents

from embleak import words
from embleak.words import glove
from embleak.words.counting import Text
from embleak.words.formats import write_vectors
from embleak.words.preprocess import PREPROCESSORS

WORDS, DIMENSIONS = 400_000, 300


def timed(job):
    start = time.perf_counter()
    return job(), time.perf_counter() - start


def report_mittens(news):
    """Both take 100 steps from one start, on the 5,000 commonest words of 10,000 items."""
    pretrained = words.train(news[:PRETRAINING], method="glove", dimensions=50, min_count=3)
    text = Text.of([PREPROCESSORS["words"](item)] for item in news[-10_000:])
    text = text.over(text.vocabulary()[:5000])
    counts, rows = glove.weighted_counts(text, 5), pretrained.rows(text.words)
    start, known = pretrained.vectors[rows], rows >= 0
    parameters = glove.first_parameters(start, known, seed=0)
    (w, c), (bw, bc) = np.split(parameters.astype(float), [50], axis=2)

    package, dense = Mittens(n=50, test_mode=True, display_progress=0), counts.toarray()
    given = {word: pretrained[word] for word in text.words if word in pretrained}
    first = {"W": w, "C": c, "bw": bw, "bc": bc}
    _, theirs = timed(lambda: package.fit(dense, text.words, given, first))
    anchor = glove.Anchor(start, known * np.float32(0.1))
    (_, loss), ours = timed(
        lambda: glove.fit(counts, parameters, anchor, steps=100, learning_rate=0.05)
    )
    print(
        f"Mittens: the package {theirs:.1f} s to loss {package.errors[-1]:.1f}, embleak "
        f"{ours:.1f} s to loss {loss:.1f}: {theirs / ours:.0f} times as fast",
        flush=True,
    )


def write_large_file(news, path):
    """Real vectors for the words of the news, and random ones like them for made-up words."""
    real = words.train(news[:PRETRAINING], method="skipgram", dimensions=DIMENSIONS, min_count=1)
    rng, count = np.random.default_rng(0), WORDS - len(real)
    others = real.vectors[rng.integers(len(real), size=count)]
    others += rng.standard_normal(others.shape, dtype=np.float32) * others.std() / 3
    names = [*real.words, *(f"filler{number}" for number in range(count))]
    write_vectors(words.WordVectors(names, np.vstack([real.vectors, others])), path)


def report_reading(path):
    _, theirs = timed(lambda: KeyedVectors.load_word2vec_format(str(path)))
    _, ours = timed(lambda: words.read_vectors(path))
    print(f"Reading: gensim {theirs:.1f} s, embleak {ours:.1f} s", flush=True)


def report_audit(news, count, pretrained, folder):
    """Through the command line, with the default attacker and no non-members."""
    private = folder / "private.txt"
    private.write_text("\n".join(news[PRETRAINING + PUBLIC :][:count]), encoding="utf-8")
    command = [sys.executable, "-m", "embleak", "words", "audit", private, "-o", folder]
    command += ["--pretrained", pretrained, "--method", "skipgram", "--min-count", "1"]
    # Peak memory is read in a small parent, since a forked child starts with its parent's.
    code = "import subprocess, sys; subprocess.run(sys.argv[1:], check=True)\n"
    code += "import resource; print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"
    output, seconds = timed(lambda: subprocess.check_output([sys.executable, "-c", code, *command]))
    report = json.loads((folder / "report.json").read_text())
    print(
        f"Audit of {count:,} documents: {seconds:.0f} s, {int(output.split()[-1]) / 1e6:.1f} GB; "
        f"{report['coverage']['words_moved']:,} words moved, "
        f"F1 {report['scores']['measures']['pair_f1']['attack']['value']:.3f}; {report['seconds']}",
        flush=True,
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("news", metavar="FILE[:COLUMN]")
    parts = ["mittens", "reading", "audit"]
    parser.add_argument("--only", nargs="+", choices=parts, default=parts)
    options = parser.parse_args()
    news = documents(options.news, 0)
    if "mittens" in options.only:
        report_mittens(news)
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "pretrained.txt")
        if {"reading", "audit"} & set(options.only):
            write_large_file(news, path)
        if "reading" in options.only:
            report_reading(path)
        for count in (100, 10_000) if "audit" in options.only else ():
            report_audit(news, count, path, Path(folder))


if __name__ == "__main__":
    main()
