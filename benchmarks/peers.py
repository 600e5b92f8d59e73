"""The same jobs without embleak, as an owner would write them. Each imports only what it needs.

python benchmarks/peers.py encode MODEL LINES.txt OUT.npz
"""

import re
import sys
from functools import cache
from pathlib import Path


@cache
def load(name):
    from transformers import AutoModel, AutoTokenizer

    return AutoModel.from_pretrained(name), AutoTokenizer.from_pretrained(name)


def encode(name, text, output):
    """In batches of 32."""
    import numpy as np
    import torch

    (model, tokenizer), arrays = load(name), []
    lines = Path(text).read_text(encoding="utf-8").splitlines()
    for start in range(0, len(lines), 32):
        batch = tokenizer(
            lines[start : start + 32], padding=True, truncation=True, return_tensors="pt"
        )
        with torch.inference_mode():
            states = model(**batch).last_hidden_state
        for rows, mask in zip(states, batch["attention_mask"].bool(), strict=True):
            arrays.append(rows[mask].numpy())
    np.savez(output, *arrays)


def read(path):
    from gensim.models import KeyedVectors

    KeyedVectors.load_word2vec_format(str(path))


def train(text, output):
    """With gensim's own number of threads, which makes each run different."""
    from gensim.models import Word2Vec

    lines = Path(text).read_text(encoding="utf-8").lower().splitlines()
    model = Word2Vec([re.findall(r"[^\W_]+", line) for line in lines], sg=1)
    model.wv.save_word2vec_format(str(output))


if __name__ == "__main__":
    {"encode": encode, "read": read, "train": train}[sys.argv[1]](*sys.argv[2:])
