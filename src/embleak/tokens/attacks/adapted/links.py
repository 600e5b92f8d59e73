"""What two vectors say of how they stood: whether one followed the other, and at what distance."""

from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from embleak import progress
from embleak.devices import reduced_precision
from embleak.tokens.attacks.adapted.channel import Channel
from embleak.tokens.attacks.network import whitening_of
from embleak.tokens.defences.base import positions
from embleak.tokens.tokenizer import Ids

_HIDDEN, _RANK = 512, 256
_BATCH, _EPOCHS, _LEARNING_RATE = 512, 1, 2e-3
# Tokens that may be put back between two vectors.
_WIDEST_GAP = 4


class Links(nn.Module):
    """Two views of each vector, as the earlier and as the later of a pair. The ends of a sequence
    pair with a row of zeros."""

    mean: Tensor
    whitening: Tensor

    def __init__(self, dim: int) -> None:
        super().__init__()
        self.direct = nn.Linear(dim, 2 * _RANK)
        self.mlp = nn.Sequential(nn.Linear(dim, _HIDDEN), nn.GELU(), nn.Linear(_HIDDEN, 2 * _RANK))
        self.end = nn.Parameter(torch.randn(1, 2 * _RANK))
        self.gap = nn.Linear(3 * _RANK, _WIDEST_GAP + 1)
        self.register_buffer("mean", torch.zeros(dim))
        self.register_buffer("whitening", torch.zeros(dim, dim))

    def forward(self, vectors: Tensor) -> tuple[Tensor, Tensor]:
        """vectors: (rows, dim). Both views are (rows + 1, rank), with the end's last."""
        with reduced_precision(self.mean.device):
            whitened = (vectors.to(self.mean) - self.mean) @ self.whitening
            views = self.direct(whitened) + self.mlp(whitened)
        earlier, later = torch.cat([views.float(), self.end]).chunk(2, dim=1)
        return earlier, later

    def following(self, vectors: Tensor) -> Tensor:
        """(rows + 1, rows + 1): the log-odds that each column comes straight after each row."""
        earlier, later = self(vectors)
        return earlier @ later.T / _RANK**0.5  # type: ignore[no-any-return]

    def gaps(self, vectors: Tensor, lengths: Ids) -> Tensor:
        """The log-odds of each number of missing tokens, before each row and after each sequence:
        (rows + sequences, numbers)."""
        (earlier, later), (first, second) = self(vectors), _pairs(lengths)
        first, second = earlier[first], later[second]
        return self.gap(torch.cat([first * second, first, second], dim=1))  # type: ignore[no-any-return]


def _pairs(lengths: Ids) -> tuple[Ids, Ids]:
    """The rows that stand side by side, in order, with -1 for an end."""
    rows, ends = np.arange(lengths.sum()), lengths.cumsum()
    return np.insert(rows, ends - lengths, -1), np.insert(rows, ends, -1)


def fit_order(channel: Channel) -> Links:
    def loss(links: Links, rows: slice, sequences: slice) -> Tensor:
        practised = channel.practised
        scores = links.following(practised.vectors[rows])
        first, second = (
            torch.from_numpy(side % len(scores)).to(scores.device)
            for side in _pairs(practised.lengths[sequences])
        )
        forwards = functional.cross_entropy(scores[first], second)
        return forwards + functional.cross_entropy(scores.T[second], first)

    return _fit("order", channel, loss)


def fit_gaps(channel: Channel) -> Links:
    def loss(links: Links, rows: slice, sequences: slice) -> Tensor:
        practised, whole = channel.practised, channel.practice.lengths[sequences]
        lengths, start = (
            practised.lengths[sequences],
            channel.practice.lengths[: sequences.start].sum(),
        )
        places = np.append(positions(whole)[practised.places[rows] - start], -1)
        first, second = _pairs(lengths)
        missing = (
            np.where(second < 0, np.repeat(whole, lengths + 1), places[second]) - places[first] - 1
        )
        scores = links.gaps(practised.vectors[rows], lengths)
        answers = torch.from_numpy(missing.clip(max=_WIDEST_GAP)).to(scores.device)
        return functional.cross_entropy(scores, answers)

    return _fit("gaps", channel, loss)


def _fit(kind: str, channel: Channel, loss: Callable[[Links, slice, slice], Tensor]) -> Links:
    @torch.enable_grad()
    def train(links: Links) -> None:
        practised = channel.practised
        links.mean[:], links.whitening[:] = whitening_of(practised.vectors[:30_000].float())
        starts = np.append(0, practised.lengths.cumsum())
        cuts = np.unique([*starts.searchsorted(np.arange(0, starts[-1], _BATCH)), len(starts) - 1])
        order = torch.cat([torch.randperm(len(cuts) - 1) for _ in range(_EPOCHS)]).tolist()
        optimiser = torch.optim.AdamW(links.parameters(), _LEARNING_RATE, (0.9, 0.98), fused=True)
        with progress.step(f"Set-up: learning the {kind}", len(order)) as advance:
            for step, batch in enumerate(order):
                first, last = cuts[batch : batch + 2]
                rate = min((step + 1) / 20, 1 - step / len(order))
                optimiser.param_groups[0]["lr"] = _LEARNING_RATE * rate
                optimiser.zero_grad()
                loss(links, slice(starts[first], starts[last]), slice(first, last)).backward()
                optimiser.step()
                advance(1)

    return channel.fitted(kind, lambda: Links(channel.encoder.dim), train)
