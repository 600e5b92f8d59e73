"""Readout: the attacker has the encoder and public text, and reads each vector on its own."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from embleak.tokens.attacks.base import Attacker
from embleak.tokens.attacks.network import Network
from embleak.tokens.attacks.setup import fitted_networks
from embleak.tokens.encoder import Encoder
from embleak.tokens.tokenizer import Ids

# Scores held at once. Blocks that fit the processor's cache are searched faster.
_SCORES_AT_ONCE = 2**23
# Candidates kept for each position.
_SHORTLIST = 4


@dataclass(frozen=True)
class Reading:
    """What the network makes of one sequence."""

    ids: Ids  # the best token at each position
    directions: Tensor  # (tokens, embedding dim)
    rivals: Tensor  # (tokens, rivals): the next best tokens
    margins: Tensor  # (tokens, rivals): how far each scored below the best


@dataclass(frozen=True)
class Readout:
    encoder: Encoder
    network: Network

    @classmethod
    def fit(cls, attacker: Attacker) -> Readout:
        return cls(attacker.encoder, fitted_networks(attacker)[0])

    def read(self, vectors: Sequence[Tensor], advance: Callable[[float], None]) -> list[Ids]:
        guesses = [reading.ids for reading in self.readings(vectors)]
        advance(sum(map(len, vectors)))
        return guesses

    def readings(self, vectors: Sequence[Tensor]) -> list[Reading]:
        tokenizer = self.encoder.tokenizer
        directions = self.network.directions(torch.cat([v.float() for v in vectors]))
        best = []
        for block in directions.split(max(256, _SCORES_AT_ONCE // tokenizer.size)):
            odds = self.network.scores(block)
            odds[:, tokenizer.special] = -torch.inf  # A final full stop looks much like [SEP].
            best.append(odds.topk(_SHORTLIST))
        lengths = [len(sequence) for sequence in vectors]
        scores, tokens = (
            torch.cat(parts).cpu().split(lengths) for parts in zip(*best, strict=True)
        )
        readings = []
        for found, score, direction in zip(tokens, scores, directions.split(lengths), strict=True):
            ids = tokenizer.frame(tokenizer.unframe(found[:, 0].numpy()))
            margins = (score[:, :1] - score[:, 1:]).float()
            margins[np.isin(ids, tokenizer.special)] = torch.inf
            readings.append(Reading(ids, direction, found[:, 1:], margins))
        return readings
