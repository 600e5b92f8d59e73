"""The readout network: from one vector to a score for every token of the vocabulary."""

import math

import torch
from torch import Tensor, nn
from torch.nn import functional

from embleak import progress
from embleak.devices import reduced_precision
from embleak.tokens.kernels import freeze, frozen_linear

_HIDDEN = 1536
_EPOCHS = 4
_BATCH = 512
_LEARNING_RATE = 1e-3
# Random rivals for each batch's tokens. The whole vocabulary is a little better and far slower.
_RIVALS = 3072
# Scores are this many times a cosine.
_SHARPNESS = 55.0
# Noise on the inputs, whose entries have variance 1. Each rare token is seen a few times only.
_NOISE = 0.5
# Axes are scaled by their variance to minus this power. Full whitening (0.5) magnifies noise.
_WHITENING = 0.25
# How far scores lean on a token's frequency in the practice text, which the owner's may not share.
_PRIOR_WEIGHT = 0.6
# Tokens seen more often than this are practised with the square root of their frequency.
_PLENTY = 300


class Network(nn.Module):
    """A residual MLP whose output is compared with the encoder's own, whitened, embeddings.

    Tying the output to the embeddings lets it read tokens that it has hardly seen.
    """

    mean: Tensor
    whitening: Tensor
    table_mean: Tensor
    table_whitening: Tensor
    prior: Tensor
    sharpness = _SHARPNESS

    def __init__(self, embeddings: Tensor, dim: int) -> None:
        super().__init__()
        size, width = embeddings.shape
        self.embeddings = embeddings.detach()
        self.mlp = nn.Sequential(nn.Linear(dim, _HIDDEN), nn.GELU(), nn.Linear(_HIDDEN, dim))
        self.out = nn.Linear(dim, width)
        self.register_buffer("mean", torch.zeros(dim))
        self.register_buffer("whitening", torch.zeros(dim, dim))
        self.register_buffer("table_mean", torch.zeros(width))
        self.register_buffer("table_whitening", torch.zeros(width, width))
        self.register_buffer("prior", torch.zeros(size))
        self.to(embeddings.device)

    def tie(self) -> None:
        rows = (self.embeddings - self.table_mean) @ self.table_whitening
        self.table = functional.normalize(rows, dim=1)
        self._product = frozen_linear(self.table, self.prior)

    def ready(self) -> Network:
        self.tie()
        freeze(self)
        return self

    def whiten(self, vectors: Tensor) -> Tensor:
        return (vectors.to(self.mean.device) - self.mean) @ self.whitening

    def forward(self, whitened: Tensor) -> Tensor:
        """whitened: (tokens, dim). Returns unit vectors in the space of the embeddings."""
        return functional.normalize(self.out(whitened + self.mlp(whitened)).float(), dim=1)

    def directions(self, vectors: Tensor) -> Tensor:
        with reduced_precision(self.mean.device):
            return self(self.whiten(vectors))  # type: ignore[no-any-return]

    def scores(self, directions: Tensor) -> Tensor:
        """Log-odds of each token, up to a constant: (tokens, vocabulary)."""
        with reduced_precision(self.mean.device):
            return self._product(self.sharpness * directions)


def train(network: Network, vectors: Tensor, tokens: Tensor, in_text: Tensor) -> None:
    """vectors: (rows, dim), which are overwritten. `in_text` marks the tokens that can occur."""
    kept, frequency = practised(tokens, in_text)
    sample = torch.multinomial(kept[tokens], min(len(tokens) // 2, 60_000))
    network.mean[:], network.whitening[:] = whitening_of(vectors[sample].float())
    network.table_mean[:], network.table_whitening[:] = whitening_of(
        network.embeddings.cpu()[in_text]
    )
    network.prior[:] = _PRIOR_WEIGHT * frequency.log()
    network.tie()
    for rows in vectors.split(8192):
        with reduced_precision(network.mean.device):
            rows[:] = network.whiten(rows)
    _start_from_ridge(network, vectors[sample].float(), network.table.cpu()[tokens[sample]])

    descend(network, vectors, tokens, in_text, _EPOCHS, _NOISE)


def practised(tokens: Tensor, in_text: Tensor) -> tuple[Tensor, Tensor]:
    """For each token, the share of its uses that an epoch takes, and its share of an epoch."""
    counts = torch.bincount(tokens, minlength=len(in_text))
    kept = (_PLENTY / counts).sqrt().clamp(max=1)
    frequency = counts * kept + 0.5 * in_text + 1e-6
    return kept, frequency / frequency.sum()


def whitening_of(rows: Tensor) -> tuple[Tensor, Tensor]:
    """A mean and a matrix that evens out the axes, leaving entries of variance 1."""
    variances, axes = torch.linalg.eigh(torch.cov(rows.T))
    variances = variances.clamp(min=0)
    scales = (
        variances + 0.01 * variances[variances > 1e-6 * variances[-1]].median()
    ) ** -_WHITENING
    return rows.mean(0), axes * scales / (variances * scales**2).mean().sqrt()


@torch.no_grad()
def _start_from_ridge(network: Network, inputs: Tensor, targets: Tensor) -> None:
    dim = inputs.shape[1]
    weights = torch.linalg.solve(inputs.T @ inputs + 100 * torch.eye(dim), inputs.T @ targets).T
    network.out.weight[:] = weights / (weights.std() * math.sqrt(dim))
    for parameter in (network.out.bias, *network.mlp[-1].parameters()):
        parameter.zero_()


@torch.enable_grad()
def descend(
    network: Network, inputs: Tensor, tokens: Tensor, in_text: Tensor, epochs: int, spread: float
) -> None:
    """Cross-entropy over a sampled softmax: the batch's tokens, common ones and random ones.

    inputs: (rows, dim), whitened. They get noise of this `spread`.
    """
    kept, frequency = practised(tokens, in_text)
    taken = [(torch.rand(len(tokens)) < kept[tokens]).nonzero()[:, 0] for _ in range(epochs)]
    batches = torch.cat([rows[torch.randperm(len(rows))] for rows in taken]).split(_BATCH)
    device, size = network.mean.device, len(frequency)
    optimiser = torch.optim.AdamW(network.parameters(), _LEARNING_RATE, (0.9, 0.98), fused=True)
    schedule = torch.optim.lr_scheduler.LambdaLR(
        optimiser, lambda step: min((step + 1) / 50, 1 - step / len(batches))
    )
    chance_drawn = 1 - (1 - frequency) ** (2 * _BATCH) * math.exp(-_RIVALS / size)
    bias = network.prior - chance_drawn.log().to(device)
    noise = spread * torch.randn(16 * _BATCH, inputs.shape[1])
    with progress.step("Set-up: training the readout", len(batches)) as advance:
        for step, rows in enumerate(batches):
            drawn = [tokens[rows], tokens[batches[step - 1]], torch.randint(size, (_RIVALS,))]
            rivals, places = torch.cat(drawn).to(device).unique(return_inverse=True)
            noisy = inputs[rows] + noise[torch.randint(len(noise), (len(rows),))]
            with reduced_precision(device):
                scores = network.sharpness * network(noisy.to(device)) @ network.table[rivals].T
            loss = functional.cross_entropy(scores + bias[rivals], places[: len(rows)])
            optimiser.zero_grad()
            loss.backward()
            optimiser.step()
            schedule.step()
            advance(1)
