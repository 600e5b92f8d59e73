"""Time every job from Python and from the command line, beside its peer or its limit.

    python benchmarks/speed.py gutenberg/ agnews.csv:description [--only tokens words ...]

The sentences are from the novels that token_audit.py holds out, and the news is shuffled as in
word_audit.py. Python has its imports done and its encoder loaded. The cache is warm.
"""

import argparse
import os
import random
import sys
import tempfile
from functools import partial
from pathlib import Path
from unittest.mock import patch

import numpy as np
import peers
from distributed import Client
from mittens.np_mittens import Mittens
from timing import EMBLEAK, command, table, timed
from token_audit import held_out_documents
from word_audit import PRETRAINING, PUBLIC, documents

from embleak import tokens, words
from embleak.text import split
from embleak.words import glove
from embleak.words.counting import Text
from embleak.words.formats import write_vectors
from embleak.words.preprocess import PREPROCESSORS

PEERS = [sys.executable, peers.__file__]
WORDS, DIMENSIONS = 400_000, 300


def run(line, program=EMBLEAK):
    return command(*program, *line.split())[0]


def rows(job, size, ours, beside, theirs):
    """`ours` and `theirs` have seconds for Python, and then for the command line."""
    cells = (f"{a:.1f} s | {b:.1f} s | {a / b:.2f}" for a, b in zip(ours, theirs, strict=True))
    print(f"| {job} | {size} | {beside} | {' | '.join(cells)} |", flush=True)


def heading():
    table("job", "size", "beside", "Python", "that", "÷", "command", "that", "÷")


def write_lines(lines):
    Path("text.txt").write_text("\n".join(lines), encoding="utf-8")


def write_sentences(options, count):
    everything = [s for novel in held_out_documents(options.novels) for s in split.sentences(novel)]
    write_lines(random.Random(count).sample(everything, count))


def start(options):
    for line in (("-m", "embleak", "--help"), ("-c", "import embleak"), ("-c", "pass")):
        seconds = np.median([command(sys.executable, *line)[0] for _ in range(7)])
        print(f"python {' '.join(line)}: {seconds:.2f} s")


def setup(options):
    """Everything that a first audit does, for a text of one sentence."""
    write_lines(["A sentence."])
    with patch.dict(os.environ, EMBLEAK_CACHE="empty"):
        found = command(*EMBLEAK, "tokens", "audit", "text.txt", "--encoder", options.encoder)
    print("Set-up from an empty cache: {:.0f} s, {:.1f} GB".format(*found), flush=True)


def of_tokens(options):
    name, encoder = options.encoder, tokens.load_encoder(options.encoder)
    given = {"encoder": encoder, "split": "lines"}
    flags = f"text.txt --split lines --encoder {name}"
    tokens.audit(["A sentence."], encoder=encoder)
    peers.load(name)
    heading()
    for count in (50, options.sample):
        write_sentences(options, count)
        size = f"{count:,} sentences"
        one_pass = (
            timed(partial(tokens.encode, "text.txt", output="a", **given)),
            run(f"tokens encode {flags} -o a"),
        )
        plain = (
            timed(partial(peers.encode, name, "text.txt", "b.npz")),
            run(f"encode {name} text.txt b.npz", PEERS),
        )
        rows("tokens encode", size, one_pass, "transformers", plain)
        jobs = {
            "invert": (partial(tokens.invert, "a", encoder=encoder, output="c"), "a -o c"),
            "audit": (partial(tokens.audit, "text.txt", output="report", **given), flags),
            "identify": (partial(tokens.identify, "b.npz"), "b.npz"),
        }
        for job, (function, line) in jobs.items():
            ours = timed(function), run(f"tokens {job} {line}")
            rows(f"tokens {job}", size, ours, "tokens encode", one_pass)


def write_large_file(news, count):
    """Real vectors for the words of the news, and random ones like them for made-up words."""
    real = words.train(news[:PRETRAINING], method="skipgram", dimensions=DIMENSIONS, min_count=1)
    rng, more = np.random.default_rng(0), max(count - len(real), 0)
    others = real.vectors[rng.integers(len(real), size=more)]
    others += rng.standard_normal(others.shape, dtype=np.float32) * real.vectors.std() / 3
    names = [*real.words, *(f"filler{number}" for number in range(more))]
    vectors = np.vstack([real.vectors, others])
    write_vectors(words.WordVectors(names[:count], vectors[:count]), Path("vectors.txt"))


def of_words(options):
    news = documents(options.news, 0)
    words.train(news[:100], output="out.txt")
    heading()
    for count in (1000, PRETRAINING):
        write_lines(news[:count])
        ours = (
            timed(partial(words.train, "text.txt", method="skipgram", output="out.txt")),
            run("words train text.txt --method skipgram -o out.txt"),
        )
        theirs = timed(partial(peers.train, "text.txt", "b")), run("train text.txt b", PEERS)
        rows("words train", f"{count:,} items", ours, "gensim", theirs)
    for count in (10_000, WORDS):
        write_large_file(news, count)
        ours = timed(partial(words.read_vectors, "vectors.txt")), run("inspect vectors.txt")
        theirs = timed(partial(peers.read, "vectors.txt")), run("read vectors.txt", PEERS)
        rows("reading vectors", f"{count:,} words", ours, "gensim", theirs)


def word_attacks(options):
    news = documents(options.news, 0)
    words.train(news[:PRETRAINING], method="skipgram", output="start.txt")
    given = {"pretrained": "start.txt", "method": "skipgram", "min_count": 1}
    flags = "--pretrained start.txt --method skipgram --min-count 1"
    heading()
    for count in (100, 1000):
        write_lines(news[PRETRAINING + PUBLIC :][:count])
        words.train("text.txt", output="tuned.txt", **given)
        invert, line = (
            partial(words.invert, "tuned.txt", **given),
            f"words invert tuned.txt {flags}",
        )
        ours = timed(invert), run(f"{line} -o found")
        theirs = (
            timed(partial(invert, attack="invernet")),
            run(f"{line} -o found --attack invernet"),
        )
        rows("words invert", f"{count:,} items", ours, "Invernet, on 10 of the words", theirs)
        audit = (
            timed(partial(words.audit, "text.txt", **given)),
            run(f"words audit text.txt {flags}"),
        )
        rows("words audit", f"{count:,} items", audit, "words invert", ours)


def large_audit(options):
    news = documents(options.news, 0)
    write_large_file(news, WORDS)
    for count in (100, 10_000):
        write_lines(news[PRETRAINING + PUBLIC :][:count])
        line = "words audit text.txt --pretrained vectors.txt --method skipgram --min-count 1"
        seconds, peak = command(*EMBLEAK, *line.split())
        print(f"Audit of {count:,} items, {WORDS:,} words: {seconds:.0f} s, {peak:.1f} GB")


def mittens(options):
    """Both take 100 steps from one start, on the 5,000 commonest words of 10,000 items."""
    news = documents(options.news, 0)
    pretrained = words.train(news[:PRETRAINING], method="glove", dimensions=50, min_count=3)
    text = Text.of([PREPROCESSORS["words"](item)] for item in news[-10_000:])
    text = text.over(text.vocabulary()[:5000])
    counts, places = glove.weighted_counts(text, 5), pretrained.rows(text.words)
    before, known = pretrained.vectors[places], places >= 0
    parameters = glove.first_parameters(before, known, seed=0)
    (w, c), (bw, bc) = np.split(parameters.astype(float), [50], axis=2)

    package, dense = Mittens(n=50, test_mode=True, display_progress=0), counts.toarray()
    given = {word: pretrained[word] for word in text.words if word in pretrained}
    first, found = {"W": w, "C": c, "bw": bw, "bc": bc}, []
    theirs = timed(lambda: package.fit(dense, text.words, given, first))
    anchor = glove.Anchor(before, known * np.float32(0.1))
    ours = timed(
        lambda: found.extend(glove.fit(counts, parameters, anchor, steps=100, learning_rate=0.05))
    )
    print(
        f"Mittens: the package {theirs:.1f} s to loss {package.errors[-1]:.1f}, embleak "
        f"{ours:.1f} s to loss {found[1]:.1f}",
        flush=True,
    )


def cluster(options):
    """Workers of one thread, which have done their imports. The times cover sending the model."""
    encoder, times = tokens.load_encoder(options.cluster_encoder), {}
    given = {"encoder": encoder, "setup": "quick"}
    tokens.audit(["A sentence."], **given)
    write_sentences(options, 12 * options.sample)
    row = table(f"{12 * options.sample:,} sentences", "workers", "time", "speed-up")
    for count in (1, 2):
        with Client(n_workers=count, threads_per_worker=1, dashboard_address=None) as client:
            tokens.encode(["A sentence."], encoder=encoder, scheduler=client)
            client.run(lambda: bool(tokens.load_encoder(options.cluster_encoder)))
            encode = partial(tokens.encode, "text.txt", encoder=encoder, split="lines", output="a")
            jobs = {"encode": encode, "invert": partial(tokens.invert, "a", **given)}
            for name, job in jobs.items():
                times[name, count] = timed(partial(job, scheduler=client))
                speed_up = times[name, 1] / times[name, count]
                row(name, count, f"{times[name, count]:.0f} s", f"{speed_up:.2f}")


def main():
    parts = {
        "start": start,
        "setup": setup,
        "tokens": of_tokens,
        "words": of_words,
        "mittens": mittens,
        "word-attacks": word_attacks,
        "large-audit": large_audit,
        "cluster": cluster,
    }
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("novels", type=os.path.abspath, help="a folder of .txt books")
    parser.add_argument("news", type=os.path.abspath, metavar="FILE[:COLUMN]")
    parser.add_argument("--encoder", default="google-bert/bert-base-uncased")
    parser.add_argument("--cluster-encoder", default="sentence-transformers/all-MiniLM-L6-v2")
    parser.add_argument("--sample", type=int, default=500)
    parser.add_argument("--only", nargs="+", choices=parts, default=parts)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        for part in options.only:
            parts[part](options)


if __name__ == "__main__":
    main()
