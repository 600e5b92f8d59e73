"""For causal encoders: the attacker has the weights, and a vector depends only on what precedes it.

So each token can be verified before the next is tried, at the cost of one token for each
candidate, with a key-value cache. SipIt (Nikolaou et al. 2025) searches so without a readout.
"""

import inspect
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence
from transformers import DynamicCache

from embleak.tokens.attacks.base import Attacker, Guess
from embleak.tokens.attacks.readout import Readout
from embleak.tokens.attacks.verify import Verifier, calibrated_verifier, residuals
from embleak.tokens.encoder import Encoder, pad
from embleak.tokens.loading import first_position

# Candidates for a position where the readout's first choice fails, in stages.
_STAGES = (6, 24, 96, *[256] * 24)
# A candidate this much closer than any other is right, even if the release is too coarse to verify.
_CLEAR_LEAD = 0.25
_CACHED_TOKENS, _TRIED_AT_ONCE = 8192, 1024
# Stages beyond the first stop after this many times the tokens given, plus an allowance.
_BUDGET_PASSES, _BUDGET_ALLOWANCE = 12, 40_000

Layers = list[tuple[Tensor, Tensor]]  # keys and values: (sequences, heads, tokens, size)


def _caching(encoder: Encoder, past: DynamicCache) -> dict[str, Any]:
    """transformers is renaming this argument, one model at a time."""
    renamed = "cache" in inspect.signature(encoder.model.forward).parameters
    return {"cache" if renamed else "past_key_values": past, "use_cache": True}


def is_causal(encoder: Encoder) -> bool:
    """By experiment: the last token changes nothing before it, and the model takes a cache."""
    ids, past = torch.arange(4).repeat(2, 1) + encoder.tokenizer.size // 2, DynamicCache()
    ids[1, -1] += 1
    mask = torch.ones_like(ids)
    one, other = encoder.run(ids, mask, rough=False)[:, :-1]
    if not encoder.layer or residuals(one, other).max() > 1e-5:
        return False
    encoder.run(ids, mask, rough=False, **_caching(encoder, past))
    return bool(past.get_seq_length())


@dataclass(frozen=True)
class LeftToRight:
    readout: Readout
    verifier: Verifier

    @classmethod
    def fit(cls, attacker: Attacker) -> LeftToRight:
        return cls(Readout.fit(attacker), calibrated_verifier(attacker))

    def __call__(self, vectors: Sequence[Tensor], advance: Callable[[float], None]) -> list[Guess]:
        readings, guesses = self.readout.readings(vectors), {}
        budget = _BUDGET_PASSES * sum(map(len, vectors)) + _BUDGET_ALLOWANCE
        order = sorted(range(len(vectors)), key=lambda index: -len(vectors[index]))
        while order:
            batch = order[: max(_CACHED_TOKENS // len(vectors[order[0]]), 1)]
            order, lengths = order[len(batch) :], np.array([len(vectors[i]) for i in batch])
            walk = _Walk(
                self,
                pad_sequence([vectors[index].float() for index in batch], batch_first=True),
                pad([readings[index].ids for index in batch]),
                self.verifier.tolerance(vectors[batch[0]].dtype),
                budget,
            )
            for place in range(lengths[0]):
                walk.step(place, count := int((lengths > place).sum()))
                advance(count)
            budget = walk.budget
            for index, size, ids, found in zip(batch, lengths, walk.ids, walk.found, strict=True):
                guesses[index] = self.verifier.judge(
                    ids[:size].numpy(), vectors[index], found[:size]
                )
        return [guesses[index] for index in range(len(vectors))]


class _Walk:
    """Sequences in order of falling length, settled a position at a time."""

    def __init__(
        self, attack: LeftToRight, targets: Tensor, ids: Tensor, tolerance: float, budget: int
    ) -> None:
        self._encoder, self._network = attack.readout.encoder, attack.readout.network
        self._targets, self._tolerance = targets, tolerance
        self.ids, self.found, self.budget = ids, torch.zeros_like(targets), budget
        self._layers: Layers = []
        # After a token that could not be found, no later one can be proved.
        self._lost = torch.zeros(len(ids), dtype=torch.bool)

    def step(self, place: int, count: int) -> None:
        rows = torch.arange(count)
        self._try(rows, self.ids[rows, place, None], place)
        rows = rows[self._is_open(rows, place)]
        if not len(rows):
            return
        network, targets = self._network, self._targets[rows, place]
        wanted, found = network.directions(targets), network.directions(self.found[rows, place])
        scores = network.scores(1.5 * wanted - 0.5 * found).float().cpu()
        scores[torch.arange(len(rows)), self.ids[rows, place]] = -torch.inf
        ranked = scores.topk(min(sum(_STAGES), scores.shape[1] - 1)).indices
        for size in _STAGES:
            if not (len(rows) and ranked.shape[1]):
                break
            candidates = torch.cat([self.ids[rows, place, None], ranked[:, :size]], dim=1)
            parts = torch.arange(len(rows)).split(max(_TRIED_AT_ONCE // size, 1))
            clear = torch.cat([self._try(rows[part], candidates[part], place) for part in parts])
            self.budget -= candidates.numel()
            going = self._is_open(rows, place) & ~clear & ~self._lost[rows]
            rows, ranked = rows[going], ranked[going, size:]
            if self.budget <= 0:
                break
        self._lost[rows] = True

    def _is_open(self, rows: Tensor, place: int) -> Tensor:
        return residuals(self._targets[rows, place], self.found[rows, place]) >= self._tolerance

    def _try(self, rows: Tensor, candidates: Tensor, place: int) -> Tensor:
        """Keep each row's closest candidate. Returns whether it was far closer than the others."""
        count, device = candidates.shape[1], self._encoder.device
        past: Any = DynamicCache()
        for number, layer in enumerate(self._layers if place else ()):
            past.update(*(table[rows.to(device), :, :place] for table in layer), number)
        sees = torch.cat([torch.ones(count, place), torch.eye(count)], dim=1).log()
        found = self._encoder.run(
            candidates,
            sees.expand(len(rows), 1, -1, -1),
            rough=False,
            position_ids=torch.full_like(candidates, place + first_position(self._encoder.model)),
            **_caching(self._encoder, past),
        )
        whitening = self._network.whitening.cpu()
        errors = found - self._targets[rows, place, None]
        distances, order = (errors @ whitening if count > 1 else errors).norm(dim=2).sort()
        own, best = torch.arange(len(rows)), order[:, 0]
        self.ids[rows, place], self.found[rows, place] = candidates[own, best], found[own, best]
        news = [(layer.keys, layer.values) for layer in past.layers]
        self._layers = self._layers or [(self._blank(k), self._blank(v)) for k, v in news]
        for layer, new in zip(self._layers, news, strict=True):
            for table, entries in zip(layer, new, strict=True):
                table[rows, :, place] = entries[own, :, place + best]
        return torch.lt(distances[:, 0], _CLEAR_LEAD * distances[:, min(1, count - 1)])

    def _blank(self, like: Tensor) -> Tensor:
        return like.new_empty(len(self.ids), like.shape[1], self.ids.shape[1], like.shape[3])
