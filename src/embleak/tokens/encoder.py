"""One layer of a transformers model, as a function from sequences of token ids to vectors."""

from collections.abc import Callable, Iterator, Sequence, Sized
from contextlib import AbstractContextManager, nullcontext, suppress
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from embleak.devices import batch_tokens, reduced_precision
from embleak.errors import DeviceError
from embleak.tokens.kernels import frozen_linear
from embleak.tokens.tokenizer import Ids, Tokenizer

# A batch closes early rather than hold more padding than this, about the cost of one more batch.
_PADDING_SHARE = 1 / 16


class _ReachedError(Exception):
    """Carries the layer that was wanted out of the model."""


@dataclass(frozen=True)
class Encoder:
    """Made by `load_encoder`."""

    name: str  # a hub name, or "local:" and a folder's own name
    revision: str  # a digest of the weights, the configuration and the tokenizer
    model: Any  # from transformers
    tokenizer: Tokenizer
    layer: int
    summed: int = 1  # the number of layers that are added up, ending with `layer`
    averaged: bool = False

    has_weights: ClassVar[bool] = True

    @property
    def key(self) -> tuple[object, ...]:
        """All that decides the vectors."""
        return self.revision, self.layer, self.summed, self.averaged

    @property
    def layers(self) -> str:
        if self.summed == 1:
            return f"layer {self.layer}"
        how = "mean" if self.averaged else "sum"
        return f"the {how} of layers {self.layer - self.summed + 1} to {self.layer}"

    @property
    def device(self) -> torch.device:
        return torch.device(self.model.device)

    @property
    def last_layer(self) -> int:
        return int(self.model.config.num_hidden_layers)

    @property
    def dim(self) -> int:
        return int(self.model.config.hidden_size)

    @property
    def embeddings(self) -> Tensor:
        """The model's input table: (vocabulary, embedding dim)."""
        table: Tensor = self.model.get_input_embeddings().weight
        return table[: self.tokenizer.size]

    def nearest_among(self, among: Ids, count: int) -> Callable[[Ids], Ids]:
        """Finds those with the embeddings most like each token's, its own too: (tokens, count)."""
        table = self.embeddings
        centre = table.mean(0)
        product = frozen_linear(functional.normalize(table[among] - centre, dim=1), None)

        def nearest(tokens: Ids) -> Ids:
            with reduced_precision(self.device):
                found = [
                    product(part - centre).topk(min(count, len(among))).indices
                    for part in table[tokens].split(512)
                ]
            return among.take(torch.cat(found).cpu().numpy())

        return nearest

    def encode(
        self,
        sequences: Sequence[Ids],
        *,
        rough: bool = False,
        advance: Callable[[float], None] = lambda _: None,
    ) -> list[Tensor]:
        """Each sequence's vectors, (tokens, dim), on the CPU. `rough` allows bfloat16."""
        # A view would keep its whole batch in memory, and take it along to a cluster.
        vectors = {at: v.clone() for at, v in self.stream(sequences, rough=rough, advance=advance)}
        return [vectors[index] for index in range(len(sequences))]

    def stream(
        self,
        sequences: Sequence[Ids],
        *,
        rough: bool = False,
        advance: Callable[[float], None] = lambda _: None,
    ) -> Iterator[tuple[int, Tensor]]:
        """Like `encode`, but yields (index, vectors) in the order in which they are ready."""
        for batch in self.batches([len(sequence) for sequence in sequences]):
            chosen = [sequences[index] for index in batch]
            states = self.run(pad(chosen), mask_of(chosen), rough=rough)
            for index, sequence, vectors in zip(batch, chosen, states, strict=True):
                yield index, vectors[: len(sequence)]
            advance(sum(map(len, chosen)))

    def all_layers(self, ids: Tensor, mask: Tensor) -> list[Tensor]:
        """For each layer, (batch, length, dim)."""
        parts = zip(ids.split(32), mask.split(32), strict=True)
        outputs = [self._call(*part, rough=False, output_hidden_states=True) for part in parts]
        layers = zip(*(output.hidden_states for output in outputs), strict=True)
        return [torch.cat(layer).cpu() for layer in layers]

    def combine(self, layers: Sequence[Tensor]) -> Tensor:
        """This encoder's vectors, from those of every layer."""
        first, *rest = layers[self.layer - self.summed + 1 : self.layer + 1]
        return sum(rest, first) / self.summed if self.averaged else sum(rest, first)

    def run(self, ids: Tensor, mask: Tensor, *, rough: bool, **inputs: Any) -> Tensor:
        """One call of the model. ids: (batch, length). Returns (batch, length, dim)."""
        return self._in_halves_if_need_be({"ids": ids, "mask": mask, **inputs}, rough)

    def _in_halves_if_need_be(self, inputs: dict[str, Any], rough: bool) -> Tensor:
        # The error holds on to the failed call's memory, so the halves run after it has gone.
        with suppress(torch.OutOfMemoryError):
            return self._states(**inputs, rough=rough)
        if len(inputs["ids"]) == 1 or not all(isinstance(v, Tensor) for v in inputs.values()):
            raise DeviceError(
                f"{self.device} has too little memory free for {self.name}. Stop other work on it, "
                "or give --device cpu."
            )
        halves = ({name: v.chunk(2)[half] for name, v in inputs.items()} for half in range(2))
        return torch.cat([self._in_halves_if_need_be(half, rough) for half in halves])

    def _states(self, ids: Tensor, mask: Tensor, *, rough: bool, **inputs: Any) -> Tensor:
        if (self.layer, self.summed) == (self.last_layer, 1):
            states: Tensor = self._call(ids, mask, rough, **inputs).last_hidden_state
        else:
            with self._stopping_early():
                try:
                    output = self._call(ids, mask, rough, output_hidden_states=True, **inputs)
                    states = self.combine([layer.float() for layer in output.hidden_states])
                except _ReachedError as reached:
                    (states,) = reached.args
        return states.float().cpu()

    def _call(self, ids: Tensor, mask: Tensor, rough: bool, **inputs: Any) -> Any:
        inputs = {"input_ids": ids, "attention_mask": mask, **inputs}
        with torch.no_grad(), reduced_precision(self.device, rough):
            return self.model(
                **{k: v.to(self.device) if isinstance(v, Tensor) else v for k, v in inputs.items()}
            )

    def _stopping_early(self) -> AbstractContextManager[object]:
        """A layer is the input of the block with its number, so that block need not run."""

        def stop(_: nn.Module, inputs: tuple[Tensor, ...]) -> None:
            if inputs:
                raise _ReachedError(inputs[0])

        lists = (module for module in self.model.modules() if isinstance(module, nn.ModuleList))
        blocks = next(lists, ())
        if self.summed > 1 or len(blocks) != self.last_layer:
            return nullcontext()
        return blocks[self.layer].register_forward_pre_hook(stop)

    def batches(self, lengths: Sequence[int], budget: int | None = None) -> Iterator[list[int]]:
        """Indices grouped by length, longest first, so that little work goes to padding."""
        budget = budget or batch_tokens(self.device, self.dim)
        batch: list[int] = []
        padding = 0
        for index in sorted(range(len(lengths)), key=lambda i: -lengths[i]):
            if batch:
                width = lengths[batch[0]]
                padding += width - lengths[index]
                if width * (len(batch) + 1) > budget or padding > budget * _PADDING_SHARE:
                    yield batch
                    batch, padding = [], 0
            batch.append(index)
        if batch:
            yield batch


def pad(rows: Sequence[Ids]) -> Tensor:
    """Rows of unequal length as one (rows, longest) tensor, filled with zeros."""
    padded = np.zeros((len(rows), max(map(len, rows))), dtype=np.int64)
    for target, row in zip(padded, rows, strict=True):
        target[: len(row)] = row
    return torch.from_numpy(padded)


def mask_of(sequences: Sequence[Sized]) -> Tensor:
    """Where padded sequences have tokens: (sequences, longest)."""
    lengths = torch.tensor([len(sequence) for sequence in sequences])
    return torch.arange(int(lengths.max())) < lengths[:, None]
