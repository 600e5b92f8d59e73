"""An encoder that can only be called, and only so often. The attacker has its tokenizer."""

import hashlib
import random
from bisect import bisect_right
from collections.abc import Callable, Sequence, Sized
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.utils.rnn import pad_sequence

from embleak import cache, progress
from embleak.errors import InputError
from embleak.options import QUERIES
from embleak.tokens.encoder import Encoder
from embleak.tokens.tokenizer import Tokenizer

Call = Callable[[list[list[int]]], Sequence[Any]]

# Shares of the queries: for a table of the vocabulary, and for that and the practice together.
_TABLE_SHARE, _SETUP_SHARE = 0.2, 0.65
# For matching the release and calibrating the verifier.
_CHECKS = 16_000
_TOKENS_PER_QUERY = 30


@dataclass(frozen=True)
class GrayBox:
    """Give this as `encoder` for a model whose weights the attacker lacks.

    `encode` takes sequences of token ids, special tokens included, and returns a (tokens, dim)
    array for each. The attack sends it at most `queries` tokens.
    """

    encode: Call
    tokenizer: Any  # a hub name, a folder or a transformers tokenizer
    queries: int = QUERIES


@dataclass
class Meter:
    allowed: int
    used: int = 0

    @property
    def left(self) -> int:
        return self.allowed - self.used

    def affordable(self, queries: Sequence[Sized], share: float = 1) -> int:
        """How many of the first queries that share of what is left would pay for."""
        return bisect_right(list(accumulate(map(len, queries))), share * self.left)


@dataclass(frozen=True, kw_only=True)
class CalledEncoder(Encoder):
    call: Call
    meter: Meter
    width: int

    has_weights = False
    device = torch.device("cpu")
    last_layer = 0

    @classmethod
    def of(cls, call: Call, tokenizer: Tokenizer, queries: int) -> CalledEncoder:
        check_queries(queries, tokenizer)
        ids = tokenizer.frame(np.arange(5) + tokenizer.size // 2).tolist()
        (vectors,) = _checked(call, [ids])
        revision = hashlib.sha256(vectors.numpy().tobytes()).hexdigest()[:16]
        meter, width = Meter(queries, len(ids)), vectors.shape[1]
        return cls(
            "a callable", revision, nn.Module(), tokenizer, 0, call=call, meter=meter, width=width
        )

    @property
    def dim(self) -> int:
        return self.width

    @property
    def setup_queries(self) -> int:
        return int(_SETUP_SHARE * self.meter.allowed)

    @property
    def practice_tokens(self) -> int:
        return self.setup_queries - _CHECKS - sum(map(len, self._word_lists))

    def pay_for_setup(self) -> None:
        """One from the cache counts too."""
        self.meter.used = max(self.meter.used, self.setup_queries)

    @cached_property
    def _word_lists(self) -> list[Any]:
        tokenizer, rng = self.tokenizer, random.Random(0)
        passes = min(max(int(_TABLE_SHARE * self.meter.allowed / tokenizer.size), 1), 4)
        tokens = np.flatnonzero(tokenizer.in_text).tolist()
        stream = np.concatenate([rng.sample(tokens, len(tokens)) for _ in range(passes)])
        count = len(stream) // min(_TOKENS_PER_QUERY, tokenizer.room) + 1
        return list(map(tokenizer.frame, np.array_split(stream, count)))

    @cached_property
    def embeddings(self) -> Tensor:
        """In place of the model's own table: each token's mean vector in random lists of tokens."""

        def measure() -> cache.Arrays:
            table, lists = torch.zeros(self.tokenizer.size, self.dim), self._word_lists
            with progress.step("Querying the vocabulary", sum(map(len, lists))) as advance:
                for index, vectors in self.stream(lists, rough=True, advance=advance):
                    table.index_add_(0, torch.from_numpy(lists[index]), vectors - vectors.mean(0))
            counts = np.bincount(np.concatenate(lists), minlength=len(table)).clip(min=1)
            return {"table": table.numpy() / counts[:, None].astype(np.float32)}

        key = (self.revision, len(self._word_lists))
        return torch.from_numpy(cache.cached("table", key, measure)["table"])

    def all_layers(self, ids: Tensor, mask: Tensor) -> list[Tensor]:
        return [self.run(ids, mask, rough=False)]

    def run(self, ids: Tensor, mask: Tensor, *, rough: bool, **inputs: Any) -> Tensor:
        self.meter.used += int(mask.sum())
        sequences = [row[present].tolist() for row, present in zip(ids, mask, strict=True)]
        found = [*_checked(self.call, sequences), torch.zeros(ids.shape[1], self.dim)]
        return pad_sequence(found, batch_first=True)[:-1]


def check_queries(queries: int, tokenizer: Tokenizer) -> None:
    if queries < (least := 2 * (tokenizer.size + _CHECKS)):
        raise InputError(f"{queries:,} queries are too few for this vocabulary. Allow {least:,}.")


def _checked(call: Call, sequences: list[list[int]]) -> list[Tensor]:
    found = [torch.as_tensor(rows).detach().float().cpu() for rows in call(sequences)]
    if [rows.shape[:-1] for rows in found] != [(len(ids),) for ids in sequences]:
        raise InputError(
            "The encoder must return one (tokens, dimensions) array for each list of token ids, "
            "with a row for each id and no padding."
        )
    return found
