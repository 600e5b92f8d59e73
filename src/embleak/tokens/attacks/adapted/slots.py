"""A defended release laid out with a slot for each token, and a readout for each kind of slot."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from embleak.devices import reduced_precision
from embleak.tokens.attacks.adapted.channel import Channel
from embleak.tokens.attacks.network import Network, descend
from embleak.tokens.defences import Chain, Drop, Rare, Shuffle
from embleak.tokens.defences.base import positions
from embleak.tokens.kernels import frozen_linear
from embleak.tokens.tokenizer import Ids

# The tokens of a wider mean are read as a bag, in no order.
WIDEST_MEAN = 4
_FITTED_ROWS, _ROWS_AT_ONCE = 50_000, 8192
# The readout has been trained with more noise than this share of the variance, and needs no more.
_HARMLESS_LOSS = 0.05
_EPOCHS, _SPREAD = 1, 0.3
_BLUNTING = 0.3


@dataclass(frozen=True)
class Slots:
    table: Tensor  # (rows + 1, dim): the released vectors, and last a row of zeros
    rows: Ids  # for each slot, its row, or -1 for a token whose vector is missing
    lengths: Ids  # slots in each sequence
    width: int  # slots that share a row

    @classmethod
    def of(cls, vectors: Tensor, rows: Ids, lengths: Ids, width: int) -> Slots:
        return cls(functional.pad(vectors, (0, 0, 0, 1)), rows, lengths, width)

    @property
    def kinds(self) -> Ids:
        """A slot's place in its mean, and after those a kind for the missing."""
        places = positions(self.lengths) % self.width * (self.width <= WIDEST_MEAN)
        return np.where(self.rows < 0, kinds_present(self.width), places)

    def around(self, reach: int) -> Ids:
        """(slots, 2 × reach + 1): each slot's row, amid those of its neighbours."""
        steps = self.width * np.arange(-reach, reach + 1)
        places = positions(self.lengths)[:, None] + steps
        inside = (places >= 0) & (places < np.repeat(self.lengths, self.lengths)[:, None])
        return np.where(
            inside, self.rows.take(np.arange(len(places))[:, None] + steps, mode="clip"), -1
        )

    def inputs(self, around: Ids) -> Tensor:
        return self.table[around].flatten(1).float()


def kinds_present(width: int) -> int:
    return width if width <= WIDEST_MEAN else 1


def has_blanks(chain: Chain) -> bool:
    return chain.has(Drop, Rare) and chain.width == 1


def reach_for(channel: Channel) -> int:
    """Neighbours help wherever something is lost, but only if their order is sure."""
    chain = channel.chain
    lossy = channel.noise or has_blanks(chain) or 1 < chain.width <= WIDEST_MEAN
    return int(bool(lossy) and not chain.has(Shuffle))


def practice_slots(channel: Channel) -> Slots:
    rows, lengths, width = channel.practised, channel.practice.lengths, channel.chain.width
    slots = np.full(lengths.sum(), -1)
    slots[rows.places] = np.arange(len(rows.places))
    if width > 1:
        slots = np.maximum.accumulate(slots)
    elif rows.classes is not None:
        slots[rows.classes > 0] = -1
    return Slots.of(rows.vectors, slots, lengths, width)


def adapted_networks(channel: Channel, clean: Network) -> list[Network]:
    """For each kind of slot, the clean readout behind a linear estimate of the clean vector, and
    then trained further on defended vectors."""
    chain, reach = channel.chain, reach_for(channel)
    count = kinds_present(chain.width) + has_blanks(chain)
    width = (2 * reach + 1) * channel.encoder.dim

    def make() -> nn.ModuleList:
        networks = [Network(clean.embeddings, len(clean.mean)) for _ in range(count)]
        for network in networks:
            network.load_state_dict(clean.state_dict())
            network.mean, network.whitening = (
                torch.zeros(width),
                torch.zeros(width, len(clean.mean)),
            )
            network.register_buffer("kept", torch.zeros(()))
        return nn.ModuleList(networks)

    def train(networks: nn.ModuleList) -> None:
        slots = practice_slots(channel)
        around, kinds = slots.around(reach), slots.kinds
        for kind, network in enumerate(networks):
            assert isinstance(network, Network)
            # A kind that practice happens to lack is read like any other.
            chosen = np.flatnonzero((kinds == kind) | ((kinds == kind).sum() < 2))
            _adapt(network, clean, channel, slots, around[chosen], chosen)

    networks: Sequence[Network] = list(channel.fitted("adapted", make, train))  # type: ignore[arg-type]
    return [_blunted(network).ready() for network in networks]


def _blunted(network: Network) -> Network:
    """The less of a vector is left, the less sure its scores can be."""
    network.sharpness = Network.sharpness * float(network.get_buffer("kept")) ** _BLUNTING
    return network


def _adapt(
    network: Network, clean: Network, channel: Channel, slots: Slots, around: Ids, chosen: Ids
) -> None:
    device, practice = network.mean.device, channel.practice
    sample = np.random.default_rng(0).permutation(len(chosen))[:_FITTED_ROWS]
    inputs = slots.inputs(around[sample]).to(device)
    wanted = clean.whiten(practice.vectors[chosen[sample]])
    network.mean[:] = inputs.mean(0)
    inputs -= network.mean
    scatter, cross = (inputs.T @ inputs).double().cpu(), (inputs.T @ wanted).double().cpu()
    ridge = (1e-4 + 0.1 * len(scatter) / len(inputs) * bool(channel.noise)) * scatter.diag().mean()
    weights = torch.linalg.solve(scatter + (ridge + 1e-9) * torch.eye(len(scatter)), cross)
    kept = min(max(float((weights * cross).sum() / wanted.square().sum().cpu()), 1e-3), 1)
    network.whitening[:] = weights / kept**0.5
    tokens = practice.pieces[chosen, 0]
    in_text = torch.from_numpy(channel.attacker.encoder.tokenizer.in_text)
    network.get_buffer("kept").fill_(kept)
    if kept > 1 - _HARMLESS_LOSS:
        return
    whiten = frozen_linear(network.whitening.T.contiguous(), -network.mean @ network.whitening)
    whitened = torch.empty(len(chosen), len(clean.mean), dtype=torch.bfloat16)
    for start in range(0, len(chosen), _ROWS_AT_ONCE):
        part = slice(start, start + _ROWS_AT_ONCE)
        with reduced_precision(device):
            whitened[part] = whiten(slots.inputs(around[part]).to(device))
    _blunted(network).tie()
    descend(network, whitened, tokens, in_text, _EPOCHS, _SPREAD)
