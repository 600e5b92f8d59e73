"""Work out where a release's tokens stood: which are missing, blanked or averaged."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor, nn

from embleak.tokens.attacks.adapted.channel import Channel
from embleak.tokens.attacks.adapted.links import Links, fit_gaps
from embleak.tokens.attacks.adapted.slots import Slots, has_blanks
from embleak.tokens.defences import Drop, Rare, Shuffle
from embleak.tokens.tokenizer import Ids

_FITTED_ROWS = 30_000


@dataclass(frozen=True)
class Layout:
    channel: Channel
    gaps: Links | None
    blanked: nn.Linear | None  # from a row to whether it is a class's mean
    last_size: nn.Linear | None  # from a sequence's last mean to the number of its tokens

    @classmethod
    def fit(cls, channel: Channel) -> Layout:
        chain, blanks = channel.chain, has_blanks(channel.chain)

        def blanked() -> tuple[Ids, Ids]:
            rows = channel.practised
            assert rows.classes is not None
            return np.arange(len(rows.places)), rows.classes[rows.places].clip(max=1)

        def last_size() -> tuple[Ids, Ids]:
            last = channel.practised.lengths.cumsum() - 1
            return last, channel.practice.lengths.cumsum() - channel.practised.places[last]

        def linear(kind: str, examples: Callable[[], tuple[Ids, Ids]]) -> nn.Linear:
            @torch.no_grad()
            def train(model: nn.Linear) -> None:
                rows, answers = (side[:_FITTED_ROWS] for side in examples())
                inputs = _features(channel.practised.vectors[rows]).double()
                centred, wanted = inputs - inputs.mean(0), torch.from_numpy(answers).double()
                scatter = centred.T @ centred
                scatter += (0.01 * scatter.diag().median() + 1e-9) * torch.eye(len(scatter))
                model.weight[0] = weights = torch.linalg.solve(scatter, centred.T @ wanted)
                model.bias[0] = wanted.mean() - inputs.mean(0) @ weights

            return channel.fitted(kind, lambda: nn.Linear(channel.encoder.dim + 1, 1), train).cpu()

        return cls(
            channel,
            fit_gaps(channel) if blanks and chain.has(Drop) and not chain.has(Shuffle) else None,
            linear("blanked", blanked) if blanks and chain.has(Rare) else None,
            linear("sizes", last_size) if chain.width > 1 else None,
        )

    def __call__(self, vectors: Sequence[Tensor]) -> Slots:
        flat, lengths = torch.cat(list(vectors)).float(), np.array(list(map(len, vectors)))
        rows, ends = np.arange(len(flat)), lengths.cumsum()
        width, limit = self.channel.chain.width, self.channel.attacker.encoder.tokenizer.limit
        if self.blanked is not None:
            rows[self.blanked(_features(flat))[:, 0].numpy() > 0.5] = -1
        if self.last_size is not None:
            sizes = np.full(len(flat), width)
            guessed = self.last_size(_features(flat[ends - 1]))[:, 0].round().numpy()
            sizes[ends - 1] = guessed.clip(1, (limit - width * (lengths - 1)).clip(1, width))
            rows, lengths = np.repeat(rows, sizes), np.add.reduceat(sizes, ends - lengths)
        if self.gaps is not None:
            missing = self.gaps.gaps(flat, lengths).argmax(dim=1).cpu().numpy()
            added = np.add.reduceat(missing, (lengths + 1).cumsum() - lengths - 1)
            fits = lengths + added <= limit
            places = np.insert(np.arange(len(flat)), ends, ends)
            rows = np.insert(rows, np.repeat(places, missing * np.repeat(fits, lengths + 1)), -1)
            lengths = lengths + added * fits
        return Slots.of(flat, rows, lengths, width)


def _features(vectors: Tensor) -> Tensor:
    """A mean is shorter than the vectors in it."""
    return torch.cat([vectors.float(), vectors.float().norm(dim=1, keepdim=True)], dim=1)
