"""Stacked generalisation: a committee of convolutional networks, and a generaliser over them.

Hayet (2022), section 5.3.3. It learns from one fine-tuning of the whole inference set. A word is an
image of two rows, its vectors before and after, and each kernel spans both.
"""

from collections.abc import Sequence
from functools import partial

import torch
from torch import Tensor, nn

from embleak.words.attacks.thesis import focus
from embleak.words.attacks.thesis.together import (
    Convolution,
    as_images,
    as_rows,
    cross_entropy,
    in_batches,
    learn,
    perceptron,
    two_rows,
)

_KERNEL_WIDTHS = (3, 5, 7)
_CHANNELS = 8
_STEPS = 400
_MODELS_AT_ONCE = 16
# The generaliser learns from one word in this many, which the committee has not seen.
_HELD_OUT = 3


class _Member(nn.Module):
    def __init__(self, models: int, dim: int, width: int) -> None:
        super().__init__()
        self.convolution = Convolution(models, 2, _CHANNELS, width)
        self.dense = perceptron(models, dim * _CHANNELS, 32, 1)

    def forward(self, words: Tensor) -> Tensor:
        odds: Tensor = self.dense(as_rows(self.convolution(as_images(words)).relu()))
        return odds


class _Committee(nn.Module):
    def __init__(self, models: int, dim: int) -> None:
        super().__init__()
        self.members = nn.ModuleList(_Member(models, dim, width) for width in _KERNEL_WIDTHS)

    def forward(self, words: Tensor) -> Tensor:
        """Each member's probability: (models, words, members)."""
        return torch.cat([member(words) for member in self.members], dim=2).sigmoid()

    def loss(self, words: Tensor, context: Tensor) -> Tensor:
        return torch.stack([cross_entropy(member(words), context) for member in self.members], 2)


def _train(lessons: Sequence[focus.Lesson], device: torch.device) -> nn.Module:
    images = [two_rows(lesson.examples[0].movement, device) for lesson in lessons]
    contexts = [torch.tensor(lesson.examples[0].context(lesson.window)) for lesson in lessons]

    def words(held_out: bool) -> list[list[Tensor]]:
        return [
            [rows[(torch.arange(len(rows)) % _HELD_OUT == 1) == held_out] for rows in table]
            for table in (images, contexts)
        ]

    committee = _Committee(len(lessons), images[0].shape[1])
    generaliser = perceptron(len(lessons), len(_KERNEL_WIDTHS), 16, 8, 1)
    model = nn.Sequential(committee, generaliser).to(device)
    learn(committee, committee.loss, _STEPS, *words(False))
    learn(generaliser, lambda rows, near: cross_entropy(model(rows), near), _STEPS, *words(True))
    return model


fit = partial(in_batches, "stacked", _train, two_rows, _MODELS_AT_ONCE)
