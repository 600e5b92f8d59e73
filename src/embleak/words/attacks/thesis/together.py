"""Many small networks, one for each target word, trained as one batch.

They share no weight, and their losses are added, so each learns just as it would alone.
"""

import math
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import torch
from numpy.typing import NDArray
from torch import Tensor, nn
from torch.nn import functional
from torch.nn.utils.rnn import pad_sequence

from embleak import workers
from embleak.devices import choose_device, seeded
from embleak.words.attacks.thesis import Predictor
from embleak.words.attacks.thesis.focus import Lesson
from embleak.words.movement import Movement
from embleak.words.vectors import Matrix

# Models in a batch. A CPU is quickest while they fit its cache, so each method has its own number.
_AT_ONCE = {"cuda": 128, "mps": 16}
_WORDS_PER_STEP = 32
_ADAM = partial(torch.optim.Adam, lr=0.01)
_WORDS_AT_ONCE = 256

Train = Callable[[Sequence[Lesson], torch.device], nn.Module]


class Dense(nn.Module):
    """A layer for each model, with He-normal weights: (models, ..., inputs) to (..., outputs)."""

    def __init__(self, models: int, inputs: int, outputs: int) -> None:
        super().__init__()
        self.weight = nn.Parameter(torch.randn(models, inputs, outputs) * math.sqrt(2 / inputs))
        self.bias = nn.Parameter(torch.zeros(models, 1, outputs))

    def forward(self, inputs: Tensor) -> Tensor:
        outputs = torch.baddbmm(self.bias, inputs.flatten(1, -2), self.weight)
        return torch.unflatten(outputs, 1, inputs.shape[1:-1])


class Convolution(Dense):
    """Along a word's vector: (models, channels, dim, words). The width is odd."""

    def __init__(self, models: int, inputs: int, outputs: int, width: int) -> None:
        super().__init__(models, inputs * width, outputs)
        self.width = width

    def forward(self, images: Tensor) -> Tensor:
        padded, dim = functional.pad(images, (0, 0, *[self.width // 2] * 2)), images.shape[2]
        patches = torch.cat([padded[:, :, at : at + dim] for at in range(self.width)], dim=1)
        outputs = torch.baddbmm(self.bias.mT, self.weight.mT, patches.flatten(2))
        return torch.unflatten(outputs, 2, images.shape[2:])


def as_images(rows: Tensor) -> Tensor:
    """From (models, words, dim, channels) to what `Convolution` takes."""
    return rows.transpose(1, 3).contiguous()


def as_rows(images: Tensor) -> Tensor:
    """From what `Convolution` gives to (models, words, channels × dim)."""
    return images.flatten(1, 2).mT


def perceptron(models: int, *sizes: int) -> nn.Sequential:
    layers = [Dense(models, *sizes[at : at + 2]) for at in range(len(sizes) - 1)]
    return nn.Sequential(*[part for layer in layers for part in (nn.ReLU(), layer)][1:])


def padded(tables: Sequence[NDArray[Any] | Tensor], device: torch.device) -> Tensor:
    """(tables, most rows, ...)"""
    rows = [torch.as_tensor(table, dtype=torch.float32) for table in tables]
    return pad_sequence(rows, batch_first=True).to(device)


def applied(network: nn.Module, tables: Sequence[Tensor], device: torch.device) -> Tensor:
    """To all the words of each model, a few at a time: (models, most words, outputs)."""
    parts = padded(tables, device).split(_WORDS_AT_ONCE, dim=1)
    return torch.cat([network(part) for part in parts], dim=1)


def two_rows(movement: Movement, device: torch.device) -> Tensor:
    """Each word as its vector before and after: (words, dim, 2)."""
    return torch.stack([torch.tensor(movement.before), torch.tensor(movement.after)], 2).to(device)


def learn(
    part: nn.Module,
    loss: Callable[..., Tensor],
    steps: int,
    *tables: Sequence[Any],
    method: Callable[..., torch.optim.Optimizer] = _ADAM,
) -> None:
    """Each step is on words drawn at random. `loss` gets those words' rows of each of `tables`,
    which have an array for each model, and returns (models, ...)."""
    device = next(part.parameters()).device
    sizes = torch.tensor([len(rows) for rows in tables[0]], device=device)[:, None]
    stacks, models = [padded(table, device) for table in tables], torch.arange(len(sizes))[:, None]
    optimiser = method(part.parameters(), fused=True)
    for _ in range(steps if stacks[0].shape[1] else 0):
        rows = (torch.rand(len(sizes), _WORDS_PER_STEP, device=device) * sizes).long()
        optimiser.zero_grad()
        loss(*(stack[models, rows] for stack in stacks)).flatten(1).mean(1).sum().backward()
        optimiser.step()
    optimiser.zero_grad()
    part.requires_grad_(False)


def cross_entropy(odds: Tensor, context: Tensor) -> Tensor:
    return functional.binary_cross_entropy_with_logits(odds[..., 0], context, reduction="none")


def in_batches(
    name: str,
    train: Train,
    inputs: Callable[[Movement, torch.device], Tensor],
    at_once_on_a_cpu: int,
    lessons: Sequence[Lesson],
    seed: int,
    device_name: str | None,
) -> Predictor:
    """`train` gives a network from padded `inputs` to log-odds: (models, words, 1)."""
    device = choose_device(device_name)
    size = _AT_ONCE.get(device.type, at_once_on_a_cpu)
    batches = [slice(start, start + size) for start in range(0, len(lessons), size)]
    networks = workers.apart(
        partial(_trained, train, device),
        [(lessons[batch], seed + batch.start) for batch in batches],
        f"Training {name}",
        here=device.type != "cpu",
    )

    def predict(movements: Sequence[Movement]) -> list[Matrix]:
        rows: list[Matrix] = []
        for batch, network in zip(batches, networks, strict=True):
            odds = applied(network, [inputs(moved, device) for moved in movements[batch]], device)
            rows += list(odds[..., 0].sigmoid().cpu().numpy())
        return [row[: len(movement)] for row, movement in zip(rows, movements, strict=True)]

    return predict


def _trained(train: Train, device: torch.device, job: tuple[Sequence[Lesson], int]) -> nn.Module:
    lessons, seed = job
    with seeded(seed, device), torch.enable_grad():
        return train(lessons, device).eval().requires_grad_(False)
