"""Decode noisy, averaged or missing vectors. The attacker has the encoder and knows the defence.

A readout lists each slot's likely tokens. They are then encoded in place, and judged by how likely
the released vector is under the defence's own noise.
"""

from collections.abc import Callable, Sequence
from contextlib import nullcontext
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import torch
from torch import Tensor

from embleak.tokens.attacks.adapted.channel import Channel
from embleak.tokens.attacks.adapted.slots import WIDEST_MEAN, Slots, reach_for
from embleak.tokens.attacks.arithmetic import cheapest_arithmetic
from embleak.tokens.attacks.network import Network, practised
from embleak.tokens.attacks.probes import Prober, Trial
from embleak.tokens.defences.base import positions
from embleak.tokens.tokenizer import Ids

_SHORTLIST = 48
_SCORES_AT_ONCE = 2**23
# For each round: how far below the present token a rival may score, and how far down the list.
_ROUNDS = ((4.0, 6), (7.0, 20))
# A rival that lost by less than this is tried again, once its neighbours have changed.
_NARROW_LOSS = 3.0
# A probe misses the true vector by this share of the vectors' own covariance.
_PROBE_ERROR = 0.1
# The weight of the readout's odds, beside the probe's. They are partly the same evidence.
_READOUT_WEIGHT = 0.6
# Where at least this share of a vector's variance is left, public frequencies only mislead: the
# owner's words are others. With less, they count more and more.
_ENOUGH_LEFT = 0.15
# In multiples of the vectors' variance: noise that drowns eight-bit errors, and noise that leaves
# the probes nothing to gain.
_SOME_NOISE, _HEAVY_NOISE = 0.25, 60
# Tokens tried for a missing vector, and the weight of its neighbours' fit.
_FILLINGS, _FIT_WEIGHT = 4, 0.2
_BUDGET_PASSES = 16


@dataclass(frozen=True)
class _Lists:
    """For each slot. All but the last are (slots, shortlist), with the likeliest first."""

    tokens: Tensor
    odds: Tensor  # by the readout
    chosen: Tensor  # a place in each list

    @property
    def ids(self) -> Ids:
        return self.tokens.gather(1, self.chosen[:, None])[:, 0].numpy()


@dataclass(frozen=True)
class Decoder:
    channel: Channel
    networks: Sequence[Network]
    prober: Prober

    def __call__(self, slots: Slots, advance: Callable[[float], None]) -> list[Ids]:
        """`advance` is given shares of the work."""
        lists = self._lists(slots)
        if slots.width > WIDEST_MEAN:
            lists.chosen[:] = torch.from_numpy(positions(slots.lengths) % slots.width % _SHORTLIST)
            return _split(lists.ids, slots)
        noise = self.channel.noise / float(self._spectrum[0].mean())
        if noise > _HEAVY_NOISE:
            return _split(lists.ids, slots)
        scores = torch.full(lists.odds.shape, torch.nan)
        encoder, sample = self.channel.attacker.encoder, _split(lists.ids, slots)[:8]
        with cheapest_arithmetic(encoder, sample)() if noise > _SOME_NOISE else nullcontext():
            for number, (margin, most) in enumerate(_ROUNDS):
                self._probe(slots, lists, scores, margin, most)
                if not number and (slots.rows < 0).any():
                    self._fill(slots, lists)
                advance(1 / len(_ROUNDS))
        return _split(lists.ids, slots)

    def _lists(self, slots: Slots) -> _Lists:
        tokenizer = self.channel.attacker.encoder.tokenizer
        around, kinds = slots.around(reach_for(self.channel)), slots.kinds
        size = min(_SHORTLIST, tokenizer.size - len(tokenizer.special))
        tokens, odds = (
            torch.empty(len(kinds), size, dtype=torch.long),
            torch.empty(len(kinds), size),
        )
        # Training takes only a share of the uses of a common token.
        taken, _ = practised(
            self.channel.practice.pieces[:, 0], torch.from_numpy(tokenizer.in_text)
        )
        barred = torch.zeros(tokenizer.size)
        barred[tokenizer.special] = -torch.inf
        for kind, network in enumerate(self.networks):
            is_blank = kind and slots.width == 1
            left = 0 if is_blank else min(float(network.get_buffer("kept")) / _ENOUGH_LEFT, 1)
            shift, own = (
                barred - left * network.prior.cpu() - (1 - left) * taken.log(),
                torch.from_numpy(np.flatnonzero(kinds == kind)),
            )
            for part in own.split(_SCORES_AT_ONCE // tokenizer.size + 1):
                inputs = self.channel.scale * slots.inputs(around[part.numpy()])
                scores = network.scores(network.directions(inputs)).float().cpu()
                odds[part], tokens[part] = (scores + shift).topk(size)
        for ids, rows in zip(
            _split(tokens.numpy(), slots), _split(odds.numpy(), slots), strict=True
        ):
            if len(ids) > len(tokenizer.frame_tokens):
                ids[:, 0] = tokenizer.frame(tokenizer.unframe(ids[:, 0]))
                rows[np.isin(ids[:, 0], tokenizer.special), 1:] = -np.inf
        return _Lists(tokens, odds, torch.zeros(len(tokens), dtype=torch.long))

    @cached_property
    def _spectrum(self) -> tuple[Tensor, Tensor]:
        """The variances and axes of the vectors, as the defence leaves them before any noise."""
        rows = self.channel.chain.expected(self.channel.public)
        variances, axes = torch.linalg.eigh(torch.atleast_2d(torch.cov(rows.T)))
        return variances, axes

    @cached_property
    def _metric(self) -> Tensor:
        """Makes the error of a right token's probe white, with variance 1."""
        (variances, axes), width = self._spectrum, self.channel.chain.width
        error = _PROBE_ERROR * width * (variances + variances.mean() / 10)
        return axes * (self.channel.noise * width**2 + error).rsqrt()

    def _targets(self, slots: Slots, ids: Ids) -> Tensor:
        """The vector that each slot should have, if the others in its mean are right."""
        targets = slots.table[slots.rows].float()
        if slots.width == 1:
            return targets
        encoded = torch.cat(self.channel.encoder.encode(_split(ids, slots), rough=True))
        rows, sizes = torch.from_numpy(slots.rows), torch.from_numpy(np.bincount(slots.rows))
        sums = torch.segment_reduce(encoded, "sum", lengths=sizes)
        return encoded + sizes[rows, None] * targets - sums[rows]

    def _probe(self, slots: Slots, lists: _Lists, scores: Tensor, margin: float, most: int) -> None:
        """Choose anew among the present tokens and their rivals. `scores` is NaN until tried."""
        ids, chosen, ranks = lists.ids, lists.chosen[:, None], torch.arange(scores.shape[1])
        untried = (
            scores.isnan() & (lists.odds > lists.odds.gather(1, chosen) - margin) & (ranks < most)
        )
        wanted = (untried | (scores > scores.gather(1, chosen) - _NARROW_LOSS)) & (ranks != chosen)
        wanted[torch.from_numpy(slots.rows < 0)] = False
        wanted |= (ranks == chosen) & wanted.any(dim=1, keepdim=True)
        trials, places, budget = [], [], _BUDGET_PASSES * len(ids)
        for start, length in zip(
            slots.lengths.cumsum() - slots.lengths, slots.lengths, strict=True
        ):
            own = slice(start, start + length)
            at, rank = wanted[own].nonzero().T
            trial = Trial(ids[own], at.numpy(), lists.tokens[own][at, rank].numpy())
            if len(at) and (budget := budget - self.prober.cost(trial)) >= 0:
                trials.append(trial)
                places.append((start + at, rank))
        targets, fresh = self._targets(slots, ids), torch.full(scores.shape, -torch.inf)
        for start in range(0, len(trials), 256):
            part = slice(start, start + 256)
            for (at, rank), found in zip(places[part], self.prober(trials[part]), strict=True):
                fit = -((targets[at] - found) @ self._metric).square().sum(dim=1) / 2
                fresh[at, rank] = fit.lerp(lists.odds[at, rank], _READOUT_WEIGHT)
        tried = fresh.isfinite().any(dim=1)
        lists.chosen[tried] = fresh[tried].argmax(dim=1)
        scores[~scores.isnan() & tried[:, None]] = -torch.inf
        scores[fresh.isfinite()] = fresh[fresh.isfinite()]

    def _fill(self, slots: Slots, lists: _Lists) -> None:
        """Try tokens for every other missing vector at once, and judge each by its neighbours."""
        blanks, targets = np.flatnonzero(slots.rows < 0), slots.table[slots.rows].float()
        owners = np.repeat(np.arange(len(slots.lengths)), slots.lengths)

        def fit(ids: Ids, at: Ids) -> Tensor:
            changed, sequences = np.unique(owners[at]), _split(ids, slots)
            inside = np.flatnonzero(np.isin(owners, changed))
            encoded = self.channel.encoder.encode([sequences[n] for n in changed], rough=True)
            errors = torch.zeros(len(ids) + 1)
            errors[inside] = (
                ((targets[inside] - torch.cat(encoded)) @ self._metric).square().sum(dim=1)
            )
            errors[blanks] = 0
            return -(errors[at - 1] + errors[at + 1]) / 2

        blanks_open = blanks[lists.odds[blanks, 1].isfinite()]
        for at in filter(len, (blanks_open[::2], blanks_open[1::2])):
            ids, fits = lists.ids, []
            for rank in range(_FILLINGS):
                ids[at] = lists.tokens[at, rank]
                fits.append(_FIT_WEIGHT * fit(ids, at) + lists.odds[at, rank])
            lists.chosen[at] = torch.stack(fits).argmax(dim=0)


def _split(rows: np.ndarray, slots: Slots) -> list[np.ndarray]:
    return np.split(rows, slots.lengths.cumsum()[:-1])
