"""How both InvBERT models learn: from pairs of public text and vectors, by AdamW on cross-entropy.

Kugler et al., section 4.2. The paper gives no batch size, learning rate or number of epochs.
"""

import math
import random
import time
from collections.abc import Callable, Sequence
from dataclasses import astuple, dataclass
from typing import NamedTuple

import numpy as np
import psutil
import torch
from torch import Tensor, nn
from torch.nn import functional

from embleak import cache, progress
from embleak.devices import has_fast_bfloat16, reduced_precision, seeded
from embleak.errors import InputError
from embleak.tokens.attacks.base import Attacker
from embleak.tokens.encoder import mask_of, pad
from embleak.tokens.tokenizer import Passage

# Part of the cache key: raise it with any change to this file or to either model.
_RECIPE = 2

_BATCH_TOKENS = 2048
_WARM_UP_STEPS = 50
# One batch in this many, up to a limit, is kept out of training to tell when to stop.
_CHECKED_ONE_IN, _MOST_CHECKED = 20, 12
# Training has converged when so many epochs have not added this much to that token accuracy.
_PATIENCE, _LEAST_GAIN = 5, 0.001
# Vectors are kept while they fit this share of the memory. The rest are encoded in every epoch.
_MEMORY_SHARE = 0.25
_SECONDS_BETWEEN_CHECKPOINTS = 300
# The scores of a whole batch take 250 MB, and asking for that memory takes a quarter of a step.
_IN_CHUNKS = nn.LinearCrossEntropyOptions(batch_chunk_size=512, chunking_method=None)


@dataclass(frozen=True)
class Batch:
    passages: Sequence[Passage]
    vectors: Tensor  # (passages, length, dim)
    mask: Tensor  # (passages, length): false for padding


class Pairs:
    """Public sentences in batches of like length. Each is encoded when it is first wanted."""

    def __init__(self, attacker: Attacker) -> None:
        self._encoder = encoder = attacker.encoder
        tokenizer, room = encoder.tokenizer, attacker.setup_tokens
        self.passages: list[Passage] = []
        for passage in tokenizer.tokenize(attacker.public):
            self.passages += tokenizer.within_limit(passage)
            if (room := room - len(passage.ids)) <= 0:
                break
        lengths = [len(passage.ids) + len(tokenizer.frame_tokens) for passage in self.passages]
        self._batches = list(encoder.batches(lengths, min(_BATCH_TOKENS, sum(lengths) // 8)))
        if len(self._batches) < 2:
            raise InputError("The attacker's text is too short to train on. Give more sentences.")
        self._kept: dict[int, Tensor] = {}
        self._memory = _MEMORY_SHARE * psutil.virtual_memory().total

    def __len__(self) -> int:
        return len(self._batches)

    def __getitem__(self, number: int) -> Batch:
        encoder = self._encoder
        passages = [self.passages[index] for index in self._batches[number]]
        sequences = [encoder.tokenizer.frame(passage.ids) for passage in passages]
        mask, vectors = mask_of(sequences), self._kept.get(number)
        if vectors is None:
            vectors = encoder.run(pad(sequences), mask, rough=True).bfloat16()
            self._memory -= vectors.nbytes
            if self._memory > 0:
                self._kept[number] = vectors
        return Batch(passages, vectors.to(encoder.device).float(), mask.to(encoder.device))


class Prediction(NamedTuple):
    """A model's work on a batch, up to its last layer, which scores the whole vocabulary."""

    last_layer: nn.Linear
    states: Tensor  # (tokens, width)
    answers: Tensor  # (tokens,)

    def loss(self) -> Tensor:
        # PyTorch's chunks do not follow `reduced_precision`, which gains more.
        options = None if has_fast_bfloat16(self.states.device) else _IN_CHUNKS
        weight, bias = self.last_layer.weight, self.last_layer.bias
        return functional.linear_cross_entropy(
            self.states, weight, self.answers, linear_bias=bias, options=options
        )

    def right(self) -> Tensor:
        return torch.eq(self.last_layer(self.states).argmax(dim=1), self.answers)


@dataclass(frozen=True)
class Training:
    epochs: float
    converged: bool
    seconds: float  # with the encoding, and over every run that it took
    parameters: int


@dataclass
class _State:
    steps: float = 0
    seconds: float = 0
    best: float = 0
    stale_epochs: float = 0


def teach[Model: nn.Module](
    name: str,
    make: Callable[[], Model],
    predict: Callable[[Model, Batch], Prediction],
    pairs: Pairs,
    attacker: Attacker,
    learning_rate: float,
) -> tuple[Model, Training]:
    """Train a model, going on from its checkpoint if there is one."""
    encoder, effort, seed = attacker.encoder, attacker.effort, attacker.seed
    texts = [passage.text for passage in pairs.passages]
    key = (_RECIPE, *encoder.key, effort.small, seed, texts)
    checked = min(math.ceil(len(pairs) / _CHECKED_ONE_IN), _MOST_CHECKED)
    held_out = [len(pairs) * (2 * n + 1) // (2 * checked) for n in range(checked)]
    order = sorted(set(range(len(pairs))) - set(held_out))

    def run(number: int, measure: Callable[[Prediction], Tensor]) -> Tensor:
        batch = pairs[number]
        with reduced_precision(encoder.device):
            return measure(predict(model, batch))

    with seeded(seed, encoder.device), progress.step(f"Training {name}", 1) as advance:
        model = make().to(encoder.device)
        optimiser = torch.optim.AdamW(model.parameters(), learning_rate, fused=True)
        state = _restore(cache.load(name, key), model, optimiser)
        first_step, done = state.steps, 0.0
        saved = clock = time.perf_counter()
        while state.stale_epochs < _PATIENCE:
            share = max(state.steps / (effort.epochs * len(order)), state.seconds / effort.seconds)
            advance(share - done)
            if (done := share) >= 1:
                break
            epoch, place = divmod(int(state.steps), len(order))
            if place == 0 or state.steps == first_step:
                shuffled = random.Random(seed + epoch).sample(order, len(order))
            state.steps += 1
            # A run that is resumed draws the same dropout as one that never stopped.
            torch.manual_seed(seed + int(state.steps))
            optimiser.param_groups[0]["lr"] = learning_rate * min(state.steps / _WARM_UP_STEPS, 1)
            optimiser.zero_grad()
            with torch.enable_grad():
                run(shuffled[place], Prediction.loss).backward()
            optimiser.step()
            if place == len(order) - 1:
                model.eval()
                with torch.no_grad():
                    right = [run(number, Prediction.right) for number in held_out]
                model.train()
                accuracy = float(torch.cat(right).float().mean())
                state.stale_epochs += 1
                if accuracy >= state.best + _LEAST_GAIN:
                    state.best, state.stale_epochs = accuracy, 0
            state.seconds -= clock - (clock := time.perf_counter())
            if clock - saved > _SECONDS_BETWEEN_CHECKPOINTS:
                cache.save(name, key, _checkpoint(state, model, optimiser))
                saved = clock
    converged = state.stale_epochs >= _PATIENCE
    if converged:
        optimiser.state.clear()
    if state.steps > first_step:
        cache.save(name, key, _checkpoint(state, model, optimiser))
    optimiser.zero_grad()
    parameters = sum(weights.numel() for weights in model.parameters())
    training = Training(state.steps / len(order), converged, state.seconds, parameters)
    return model.eval().requires_grad_(False), training


def _checkpoint(state: _State, model: nn.Module, optimiser: torch.optim.Optimizer) -> cache.Arrays:
    tensors = {f"model/{name}": value for name, value in model.state_dict().items()}
    for number, moments in optimiser.state_dict()["state"].items():
        tensors |= {f"{number}/{name}": value for name, value in moments.items()}
    arrays = {name: value.cpu().numpy() for name, value in tensors.items()}
    return arrays | {"state": np.array(astuple(state))}


def _restore(
    arrays: cache.Arrays | None, model: nn.Module, optimiser: torch.optim.Optimizer
) -> _State:
    if arrays is None:
        return _State()
    state = _State(*arrays.pop("state").tolist())
    groups: dict[str, dict[str, Tensor]] = {}
    for path, array in arrays.items():
        group, name = path.split("/")
        groups.setdefault(group, {})[name] = torch.from_numpy(array)
    model.load_state_dict(groups.pop("model"))
    moments = {int(number): values for number, values in groups.items()}
    optimiser.load_state_dict(optimiser.state_dict() | {"state": moments})
    return state
