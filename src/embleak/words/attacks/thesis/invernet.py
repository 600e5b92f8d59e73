"""Invernet: the attacker has the pretrained vectors, the recipe and public text with the target.

Hayet (2022), sections 4.3 and 5.3.4. Attention over one vector is the identity, so it runs across
the words. The layers' sizes and dropout are those of the authors' code.
"""

from collections.abc import Sequence
from functools import partial

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from embleak.devices import reduced_precision
from embleak.words.attacks.thesis import focus
from embleak.words.attacks.thesis.together import Dense, in_batches, learn
from embleak.words.movement import Movement

_HIDDEN = (1024, 256, 64, 16)
_DROPOUT = 0.3
_SGD = partial(torch.optim.SGD, lr=0.01)
_STEPS = 1000
_MODELS_AT_ONCE = 4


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
    rows = [torch.cat([inputs(e.movement, device) for e in one.examples]) for one in lessons]
    contexts = [np.hstack([e.context(one.window) for e in one.examples]) for one in lessons]
    model = network(len(lessons), rows[0].shape[1]).to(device)

    def loss(words: Tensor, context: Tensor) -> Tensor:
        with reduced_precision(device):
            odds = model(words)[..., 0]
        return -functional.cosine_similarity(odds.float().sigmoid(), context)[:, None]

    learn(model, loss, _STEPS, rows, contexts, method=_SGD)
    return model


fit = partial(in_batches, "invernet", _train, inputs, _MODELS_AT_ONCE)
