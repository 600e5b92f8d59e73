"""One layer of a transformers model, as a function from sequences of token ids to vectors."""

from collections.abc import Callable, Iterator, Sequence, Sized
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional
from transformers import PreTrainedModel

from embleak.devices import reduced_precision
from embleak.tokens.tokenizer import Ids, Tokenizer

# Padded tokens in a batch. On a CPU, more than this falls out of the cache and runs slower.
_BATCH_TOKENS = {"cpu": 1280, "cuda": 16384, "mps": 8192}
# A batch closes early rather than hold more padding than this, about the cost of one more batch.
_PADDING_SHARE = 1 / 16


@dataclass(frozen=True)
class Encoder:
    """Made by `load_encoder`."""

    name: str  # a hub name, or "local:" and a folder's own name
    revision: str  # a digest of the weights, the configuration and the tokenizer
    model: PreTrainedModel
    tokenizer: Tokenizer
    layer: int

    @property
    def device(self) -> torch.device:
        return self.model.device

    @property
    def last_layer(self) -> int:
        return int(self.model.config.num_hidden_layers)

    @property
    def dim(self) -> int:
        return int(self.model.config.hidden_size)

    @property
    def embeddings(self) -> Tensor:
        """The model's input table: (vocabulary, embedding dim)."""
        table: Tensor = self.model.get_input_embeddings().weight  # type: ignore[assignment]
        return table[: self.tokenizer.size]

    def nearest_tokens(self, tokens: Ids, among: Ids, count: int) -> Ids:
        """Those with the embeddings most like each token's, itself included: (tokens, count)."""
        table = self.embeddings
        with reduced_precision(self.device):
            rows = functional.normalize(table[among] - table.mean(0), dim=1)
            found = [
                ((part - table.mean(0)) @ rows.T).topk(min(count, len(among))).indices
                for part in table[tokens].split(512)
            ]
        return among.take(torch.cat(found).cpu().numpy())

    def encode(
        self,
        sequences: Sequence[Ids],
        *,
        rough: bool = False,
        advance: Callable[[float], None] = lambda _: None,
    ) -> list[Tensor]:
        """Each sequence's vectors, (tokens, dim), on the CPU. `rough` allows bfloat16."""
        vectors = dict(self.stream(sequences, rough=rough, advance=advance))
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

    def all_layers(self, sequences: Sequence[Ids]) -> list[list[Tensor]]:
        """For each layer, the vectors of a few sequences, which go through as one batch."""
        with torch.no_grad():
            output = self.model(
                input_ids=pad(sequences).to(self.device),
                attention_mask=mask_of(sequences).to(self.device),
                output_hidden_states=True,
            )
        return [
            [rows[: len(ids)] for rows, ids in zip(states.cpu(), sequences, strict=True)]
            for states in output.hidden_states
        ]

    def run(self, ids: Tensor, mask: Tensor, *, rough: bool, **inputs: Tensor) -> Tensor:
        """One call of the model. ids: (batch, length). Returns (batch, length, dim)."""
        inputs |= {"input_ids": ids, "attention_mask": mask}
        last = self.layer == self.last_layer
        with torch.no_grad(), reduced_precision(self.device, rough):
            output = self.model(
                **{name: value.to(self.device) for name, value in inputs.items()},
                output_hidden_states=not last,
            )
        states: Tensor = output.last_hidden_state if last else output.hidden_states[self.layer]
        return states.float().cpu()

    def batches(self, lengths: Sequence[int], budget: int | None = None) -> Iterator[list[int]]:
        """Indices grouped by length, longest first, so that little work goes to padding."""
        budget = budget or _BATCH_TOKENS[self.device.type]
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
