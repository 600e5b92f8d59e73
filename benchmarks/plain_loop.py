"""The peer for `tokens encode`: transformers in batches of 32, as an owner would write it.

python benchmarks/plain_loop.py MODEL LINES.txt OUT.npz
"""

import sys
from pathlib import Path

import numpy as np
import torch
from transformers import AutoModel, AutoTokenizer


@torch.inference_mode()
def encode_plainly(model, tokenizer, text, output):
    lines = Path(text).read_text(encoding="utf-8").splitlines()
    arrays = []
    for start in range(0, len(lines), 32):
        batch = tokenizer(
            lines[start : start + 32], padding=True, truncation=True, return_tensors="pt"
        )
        states = model(**batch).last_hidden_state
        for rows, mask in zip(states, batch["attention_mask"].bool(), strict=True):
            arrays.append(rows[mask].numpy())
    np.savez(output, *arrays)


if __name__ == "__main__":
    name, text, output = sys.argv[1:]
    encode_plainly(
        AutoModel.from_pretrained(name), AutoTokenizer.from_pretrained(name), text, output
    )
