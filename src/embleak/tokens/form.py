"""What an owner's script did to the encoder's output: pooled words, or dropped special tokens."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from embleak.options import Pooling
from embleak.tokens.tokenizer import Ids, Tokenizer


def pool(vectors: Tensor, starts: Ids, pooling: Pooling) -> Tensor:
    """vectors: (tokens, dim). `starts` has the first token of each word."""
    if pooling in ("none", "first"):
        return vectors[starts]
    sizes = torch.from_numpy(np.diff(starts, append=len(vectors)))
    return torch.segment_reduce(vectors.float(), pooling, lengths=sizes)


@dataclass(frozen=True)
class Form:
    pooling: Pooling = "none"
    # How many special tokens' vectors are left out, at each end. Attacks get zeros in their place.
    dropped: tuple[int, int] = (0, 0)

    def starts(self, ids: Ids, tokenizer: Tokenizer) -> Ids:
        """The token that each vector begins at."""
        return np.arange(len(ids)) if self.pooling == "none" else tokenizer.word_starts(ids)

    def filled(self, vectors: Tensor) -> Tensor:
        return functional.pad(vectors, (0, 0, *self.dropped)) if any(self.dropped) else vectors

    def imitate(self, ids: Ids, vectors: Tensor, tokenizer: Tokenizer) -> Tensor:
        """What an attack would be given for a sequence, from the encoder's whole output."""
        rows = pool(vectors, self.starts(ids, tokenizer), self.pooling)
        return self.filled(rows[self.dropped[0] : len(rows) - self.dropped[1]])
