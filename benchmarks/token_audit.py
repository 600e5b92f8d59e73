"""Measure the token audit: what it recovers, and in how many passes of the encoder.

    python benchmarks/token_audit.py --novels BOOKS --source news=agnews.csv:description ...

Every fifth document of each source (the first, the sixth, ...) is for development, and is left out
here: the attack's constants were chosen on those.
"""

import argparse
from pathlib import Path

import torch

from embleak import tokens
from embleak.text.corpus import read_corpus


def held_out_documents(source):
    """`source` is a folder of books, FILE:COLUMN for a table, or a file of one document a line."""
    path, _, column = source.partition(":")
    if Path(path).is_dir():
        corpus = read_corpus(sorted(Path(path).glob("*.txt")))
    else:
        corpus = read_corpus(path, column=column or None, split="documents" if column else "lines")
    return [document.text for number, document in enumerate(corpus.documents) if number % 5]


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


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--novels", required=True, help="a folder of .txt books")
    parser.add_argument("--source", action="append", default=[], metavar="NAME=FILE[:COLUMN]")
    parser.add_argument("--encoder", default="google-bert/bert-base-uncased")
    parser.add_argument("--attack", default="repair")
    parser.add_argument("--setup", default="full")
    parser.add_argument("--sample", type=int, default=1000)
    options = parser.parse_args()

    named = {"novels": options.novels} | dict(source.split("=", 1) for source in options.source)
    sources = {name: held_out_documents(source) for name, source in named.items()}
    print(f"{options.encoder}, {torch.get_num_threads()} threads")
    report_recovery(sources, options)


if __name__ == "__main__":
    main()
