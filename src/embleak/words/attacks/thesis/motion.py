"""Motion: the attacker watched the pretraining, and saw each word move epoch by epoch.

Hayet (2022), section 5.3.2. From a word's first and last position, convolutional LSTM layers learn
to trace its path. Their last state is its latent motion, which dense layers map to the context. A
release gives only the two ends, which is all that the encoder needs.
"""

from collections.abc import Sequence
from functools import partial

import torch
from torch import Tensor, nn

from embleak.words.attacks.thesis import focus
from embleak.words.attacks.thesis.together import (
    Convolution,
    applied,
    as_images,
    as_rows,
    cross_entropy,
    in_batches,
    learn,
    perceptron,
    two_rows,
)

_LAYERS, _CHANNELS, _KERNEL_WIDTH = 2, 4, 3
_ENCODER_STEPS, _INFERENCE_STEPS = 100, 400
_MODELS_AT_ONCE = 16


class _ConvLSTM(nn.Module):
    def __init__(self, models: int, inputs: int) -> None:
        super().__init__()
        self.gates = Convolution(models, inputs + _CHANNELS, 4 * _CHANNELS, _KERNEL_WIDTH)

    def forward(self, frames: Sequence[Tensor]) -> list[Tensor]:
        """frames: each (models, channels, dim, words)"""
        hidden = cell = frames[0].new_zeros(len(frames[0]), _CHANNELS, *frames[0].shape[2:])
        states = []
        for frame in frames:
            take, keep, show, news = self.gates(torch.cat([frame, hidden], dim=1)).chunk(4, dim=1)
            cell = keep.sigmoid() * cell + take.sigmoid() * news.tanh()
            states.append(hidden := show.sigmoid() * cell.tanh())
        return states


class _MotionEncoder(nn.Module):
    def __init__(self, models: int) -> None:
        super().__init__()
        widths = [2, *[_CHANNELS] * (_LAYERS - 1)]
        self.layers = nn.Sequential(*(_ConvLSTM(models, width) for width in widths))
        self.position = Convolution(models, _CHANNELS, 1, width=1)

    def forward(self, ends: Tensor) -> Tensor:
        """The latent motion: (models, words, channels × dim)."""
        return as_rows(self._states(ends)[-1])

    def loss(self, ends: Tensor, path: Tensor) -> Tensor:
        traced = torch.stack([as_rows(self.position(state)) for state in self._states(ends)], dim=2)
        return (traced - path).square()

    def _states(self, ends: Tensor) -> list[Tensor]:
        states: list[Tensor] = self.layers([as_images(ends)] * focus.PATH_STEPS)
        return states


def _train(lessons: Sequence[focus.Lesson], device: torch.device) -> nn.Module:
    runs = [lesson.examples[0] for lesson in lessons]
    ends = [two_rows(run.movement, device) for run in runs]
    contexts = [run.context(lesson.window) for run, lesson in zip(runs, lessons, strict=True)]
    encoder = _MotionEncoder(len(lessons))
    inference = perceptron(len(lessons), ends[0].shape[1] * _CHANNELS, 64, 16, 1)
    model = nn.Sequential(encoder, inference).to(device)
    learn(encoder, encoder.loss, _ENCODER_STEPS, ends, [run.path for run in runs])
    latent = applied(encoder, ends, device)
    motions = [rows[: len(own)] for rows, own in zip(latent, ends, strict=True)]
    learn(
        inference,
        lambda rows, near: cross_entropy(inference(rows), near),
        _INFERENCE_STEPS,
        motions,
        contexts,
    )
    return model


fit = partial(in_batches, "motion", _train, two_rows, _MODELS_AT_ONCE)
