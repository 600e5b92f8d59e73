"""Measure the token audit: what it recovers, and how long each part takes.

    python benchmarks/token_audit.py --novels BOOKS --source news=agnews.csv:description ...

Every fifth document of each source (the first, the sixth, ...) is for development, and is left out
here: the attack's constants were chosen on those.
"""

import argparse
import multiprocessing
import os
import random
import resource
import statistics
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import torch
import transformers
from plain_loop import encode_plainly

from embleak import tokens
from embleak.text import split
from embleak.text.corpus import read_corpus

PLAIN_LOOP = Path(__file__).with_name("plain_loop.py")


def held_out_documents(source):
    """`source` is a folder of books, FILE:COLUMN for a table, or a file of one document a line."""
    path, _, column = source.partition(":")
    if Path(path).is_dir():
        corpus = read_corpus(sorted(Path(path).glob("*.txt")))
    else:
        corpus = read_corpus(path, column=column or None, split="documents" if column else "lines")
    return [document.text for number, document in enumerate(corpus.documents) if number % 5]


def timed(job):
    start = time.perf_counter()
    job()
    return time.perf_counter() - start


def set_up(name, setup):
    """Everything that a first audit does, model loading included, for a text of one sentence."""
    seconds = timed(lambda: tokens.audit(["A sentence."], encoder=name, setup=setup))
    return seconds, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6


def report_recovery(sources, options):
    encoder = tokens.load_encoder(options.encoder)
    print(
        "\n| text | sentences | exact (95% interval) | token accuracy | rare words "
        "| wrongly verified | invert ÷ encode |\n" + "| --- " * 7 + "|"
    )
    for name, documents in sources.items():
        findings = tokens.audit(
            documents,
            encoder=encoder,
            sample=options.sample,
            attack=options.attack,
            setup=options.setup,
        ).findings
        measures, seconds = findings.scores.measures, findings.seconds
        exact = measures["exact_sequences"].attack
        print(
            f"| {name} | {findings.coverage.attacked:,} "
            f"| {exact.value:.3f} ({exact.low:.3f} to {exact.high:.3f}) "
            f"| {measures['token_accuracy'].attack.value:.4f} "
            f"| {measures['rare_words'].attack.value:.4f} "
            f"| {findings.scores.wrongly_verified} | {seconds['attack'] / seconds['encode']:.2f} |",
            flush=True,
        )


def report_encoding(book, options, folder):
    """The same consecutive sentences through both, in turn, from text to a written file."""
    sentences = split.sentences(book)
    tokenizer = transformers.AutoTokenizer.from_pretrained(options.encoder)
    model = transformers.AutoModel.from_pretrained(options.encoder)
    encoder = tokens.load_encoder(options.encoder)
    text, ours, theirs = folder / "lines.txt", folder / "a.safetensors", folder / "b.npz"
    command = [sys.executable, "-m", "embleak", "tokens", "encode", text, "--split", "lines"]
    jobs = {
        "Python, model loaded": (
            lambda: encode_plainly(model, tokenizer, text, theirs),
            lambda: tokens.encode(text, encoder=encoder, split="lines", output=ours),
        ),
        "command line": (
            lambda: run([sys.executable, PLAIN_LOOP, options.encoder, text, theirs]),
            lambda: run([*command, "--encoder", options.encoder, "-o", ours]),
        ),
    }
    print("\n| interface | sentences | plain loop | embleak | speed-up |\n" + "| --- " * 5 + "|")
    for count in (50, options.sample):
        start = random.Random(0).randrange(len(sentences) - count)
        text.write_text("\n".join(sentences[start : start + count]), encoding="utf-8")
        for interface, pair in jobs.items():
            runs = [list(map(timed, pair)) for _ in range(3 if count < 100 else 1)]
            plain, own = map(statistics.median, zip(*runs, strict=True))
            print(f"| {interface} | {count:,} | {plain:.1f} s | {own:.1f} s | {plain / own:.1f} |")


def run(command):
    subprocess.run(command, check=True, capture_output=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--novels", required=True, help="a folder of .txt books")
    parser.add_argument("--source", action="append", default=[], metavar="NAME=FILE[:COLUMN]")
    parser.add_argument("--encoder", default="google-bert/bert-base-uncased")
    parser.add_argument("--attack", default="repair")
    parser.add_argument("--setup", default="full")
    parser.add_argument("--sample", type=int, default=1000)
    parts = ["setup", "recovery", "encoding"]
    parser.add_argument("--only", nargs="+", choices=parts, default=parts)
    options = parser.parse_args()

    named = {"novels": options.novels} | dict(source.split("=", 1) for source in options.source)
    sources = {name: held_out_documents(source) for name, source in named.items()}
    print(f"{options.encoder}, {torch.get_num_threads()} threads")
    with tempfile.TemporaryDirectory() as folder:
        if "setup" in options.only:
            os.environ["EMBLEAK_CACHE"] = folder
            # A process of its own, so that its peak memory is the set-up's.
            with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
                seconds, peak = pool.submit(set_up, options.encoder, options.setup).result()
            print(f"\nSet-up from an empty cache: {seconds:.0f} s, {peak:.1f} GB", flush=True)
        if "recovery" in options.only:
            report_recovery(sources, options)
        if "encoding" in options.only:
            report_encoding(sources["novels"][0], options, Path(folder))


if __name__ == "__main__":
    main()
