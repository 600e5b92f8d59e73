"""Invernet: the attacker has the pretrained vectors, the recipe and public text with the target.

Hayet (2022), sections 4.3 and 5.3.4. Attention over one vector is the identity, so it runs across
the words. The layers' sizes and dropout are those of the authors' code.
"""

from collections.abc import Sequence
from functools import partial

import torch
from torch import Tensor, nn
from torch.nn import functional

from embleak.devices import reduced_precision
from embleak.words.attacks.thesis import focus
from embleak.words.attacks.thesis.together import Dense, in_batches, padded
from embleak.words.movement import Movement

_HIDDEN = (1024, 256, 64, 16)
_DROPOUT = 0.3
_LEARNING_RATE = 0.01
# A step takes one sample.
_EPOCHS = 50


def inputs(movement: Movement, device: torch.device) -> Tensor:
    """Equation 4.14, for each word: (words, 4 × dim)."""
    tables = torch.stack([torch.tensor(movement.before), torch.tensor(movement.after)]).to(device)
    heads = tables[None]
    (attended,) = functional.scaled_dot_product_attention(heads, heads, heads)
    return torch.cat([tables[0], attended[0], attended[1], tables[1]], dim=1)


def network(models: int, width: int) -> nn.Module:
    layers: list[nn.Module] = []
    for number, size in enumerate(_HIDDEN):
        layers += [Dense(models, width, size), nn.ReLU(), nn.Dropout(_DROPOUT if number else 0)]
        width = size
    return nn.Sequential(*layers, Dense(models, width, 1))


def _train(lessons: Sequence[focus.Lesson], device: torch.device) -> nn.Module:
    samples = [
        (
            padded([inputs(example.movement, device) for example in sample], device),
            padded([e.context(one.window) for e, one in zip(sample, lessons, strict=True)], device),
            padded([torch.ones(len(example.movement)) for example in sample], device),
        )
        for sample in zip(*(lesson.examples for lesson in lessons), strict=True)
    ]
    model = network(len(lessons), samples[0][0].shape[2]).to(device)
    optimiser = torch.optim.SGD(model.parameters(), _LEARNING_RATE)
    for _ in range(_EPOCHS):
        for number in torch.randperm(len(samples)).tolist():
            words, context, present = samples[number]
            with reduced_precision(device):
                odds = model(words)[..., 0]
            optimiser.zero_grad()
            likeness = functional.cosine_similarity(odds.float().sigmoid() * present, context)
            (-likeness.sum()).backward()
            optimiser.step()
    optimiser.zero_grad()
    return model


fit = partial(in_batches, "invernet", _train, inputs)
