"""Measure how memory and time grow when a collection grows tenfold.

    python benchmarks/scale.py gutenberg/

Each sentence is a document. The encoder is a two-layer BERT, cut to its 3,000 commonest pieces.
"""

import argparse
import json
import os
import tempfile
from itertools import chain, cycle
from pathlib import Path

import transformers
from timing import EMBLEAK, command, table

from embleak.text import split

TINY, PIECES = "google/bert_uncased_L-2_H-128_A-2", 3000


def save_small_encoder(folder):
    model = transformers.AutoModel.from_pretrained(TINY)
    known = sorted(transformers.AutoTokenizer.from_pretrained(TINY).get_vocab().items(), key=number)
    usable = [pair for pair in known if pair[0].isascii() or pair[0] in "“”‘’—"]
    usable = [pair for pair in usable if not pair[0].startswith("[unused")]
    # Any word can be spelt with the endings of one letter.
    kept = dict(usable[:PIECES] + [p for p in usable if p[0].startswith("##") and len(p[0]) == 3])
    rows = model.get_input_embeddings().weight[list(kept.values())].detach()
    model.resize_token_embeddings(len(kept)).weight.data = rows
    vocabulary = {piece: at for at, piece in enumerate(kept)}
    tokenizer = transformers.BertTokenizer(vocab=vocabulary, model_max_length=512)
    model.save_pretrained(folder)
    tokenizer.save_pretrained(folder)
    return tokenizer


def number(pair):
    return pair[1]


def write_text(path, books, tokenizer, tokens):
    """The books in turn, a hundred sentences at a time, so that both sizes have one mixture."""
    longest = max(map(len, books))
    turns = (book[at : at + 100] for at in range(0, longest, 100) for book in books)
    with path.open("w", encoding="utf-8") as file:
        for sentence in cycle(chain.from_iterable(turns)):
            file.write(sentence + "\n")
            if (tokens := tokens - len(tokenizer(sentence, verbose=False).input_ids)) <= 0:
                return


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("novels", type=Path, help="a folder of .txt books")
    parser.add_argument("--tokens", type=int, default=5_000_000)
    options = parser.parse_args()
    books = [split.sentences(p.read_text("utf-8")) for p in sorted(options.novels.glob("*.txt"))]
    with tempfile.TemporaryDirectory() as name:
        os.chdir(name)
        os.environ["EMBLEAK_CACHE"] = "cache"
        tokenizer, sizes = save_small_encoder("model"), (options.tokens // 10, options.tokens)
        for size in (100, *sizes):
            write_text(Path(f"{size}.txt"), books, tokenizer, size)
        audit = "audit {0}.txt --split lines --all -o report"
        jobs = {
            "encode": "encode {0}.txt --split lines -o {0}.safetensors",
            "invert": "invert {0}.safetensors -o {0}.jsonl",
            "audit --all": audit,
            "audit --all --release": audit + " --release {0}.safetensors",
        }

        def run(job, size):
            return command(*EMBLEAK, "tokens", *job.format(size).split(), "--encoder", "model")

        run(audit, 100)  # The set-up.
        row = table("command", *(f"{size:,} tokens" for size in sizes), "time", "memory")
        for name, job in jobs.items():
            small, large = (run(job, size) for size in sizes)
            cells = (f"{seconds:.0f} s, {peak:.2f} GB" for seconds, peak in (small, large))
            row(name, *cells, f"× {large[0] / small[0]:.1f}", f"{large[1] / small[1] - 1:+.0%}")
        report = json.loads(Path("report/report.json").read_text())
        exact = report["scores"]["measures"]["exact_sequences"]["attack"]["value"]
        print(f"\n{report['coverage']['documents']:,} documents, {exact:.3f} exact")
        for path in sorted(Path("report").iterdir()):
            print(f"{path.name}: {path.stat().st_size / 1e6:.2f} MB")


if __name__ == "__main__":
    main()
