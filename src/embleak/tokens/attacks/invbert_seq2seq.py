"""InvBERT Seq2Seq, a black box: the attacker has only pairs of text and vectors.

Kugler et al., section 4.2 and Figure 2b. It makes its own byte-pair tokenizer, and a transformer
decoder writes the text token by token, with the vectors as its memory.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import torch
from tokenizers import ByteLevelBPETokenizer
from torch import Tensor, nn
from torch.nn import functional
from torch.nn.utils.rnn import pad_sequence

from embleak.devices import reduced_precision
from embleak.tokens.attacks.base import Attacker
from embleak.tokens.attacks.teaching import Batch, Pairs, Prediction, Training, teach
from embleak.tokens.encoder import Encoder, mask_of, pad
from embleak.tokens.tokenizer import Ids


class Size(NamedTuple):
    vocabulary: int
    width: int
    heads: int
    hidden: int
    layers: int
    learning_rate: float


# The paper gives only the total of about 93 million parameters, which FULL has for BERT-base.
FULL = Size(30_000, 768, 8, 2048, 6, 2e-4)
SMALL = Size(1000, 96, 4, 192, 2, 3e-3)
_DROPOUT = 0.1
# The one special token. It starts the decoder, and ends a text.
_END = 0
# Tokens that may be written for each vector.
_MOST_PER_VECTOR = 3

Memory = tuple[Tensor, Tensor]  # keys and values: (batch, heads, length, width / heads)


class _Attention(nn.Module):
    def __init__(self, source_width: int, size: Size) -> None:
        super().__init__()
        self.heads = size.heads
        self.norm = nn.LayerNorm(size.width)
        self.query, self.out = nn.Linear(size.width, size.width), nn.Linear(size.width, size.width)
        self.key_value = nn.Linear(source_width, 2 * size.width)

    def _split(self, states: Tensor) -> Tensor:
        return torch.unflatten(states, -1, (self.heads, -1)).transpose(1, 2)

    def remember(self, source: Tensor) -> Memory:
        keys, values = map(self._split, self.key_value(source).chunk(2, dim=-1))
        return keys, values

    def forward(self, normed: Tensor, memory: Memory, mask: Tensor | None) -> Tensor:
        """Without a mask, each of several positions sees itself and those before it."""
        found = functional.scaled_dot_product_attention(
            self._split(self.query(normed)),
            *memory,
            attn_mask=mask,
            is_causal=mask is None and normed.shape[1] > 1,
        )
        return self.out(found.transpose(1, 2).flatten(2))  # type: ignore[no-any-return]


class _Layer(nn.Module):
    def __init__(self, dim: int, size: Size) -> None:
        super().__init__()
        self.to_text, self.to_vectors = _Attention(size.width, size), _Attention(dim, size)
        self.dropout = nn.Dropout(_DROPOUT)
        self.mlp = nn.Sequential(
            nn.LayerNorm(size.width),
            nn.Linear(size.width, size.hidden),
            nn.ReLU(),
            nn.Linear(size.hidden, size.width),
        )

    def forward(
        self, states: Tensor, vectors: Memory, mask: Tensor, past: Memory | None
    ) -> tuple[Tensor, Memory]:
        normed = self.to_text.norm(states)
        text = self.to_text.remember(normed)
        if past is not None:
            text = torch.cat([past[0], text[0]], dim=2), torch.cat([past[1], text[1]], dim=2)
        states = states + self.dropout(self.to_text(normed, text, None))
        states = states + self.dropout(self.to_vectors(self.to_vectors.norm(states), vectors, mask))
        return states + self.dropout(self.mlp(states)), text


class Decoder(nn.Module):
    def __init__(self, dim: int, size: Size) -> None:
        super().__init__()
        self.embedding = nn.Embedding(size.vocabulary, size.width)
        self.layers = nn.ModuleList(_Layer(dim, size) for _ in range(size.layers))
        self.norm, self.out = nn.LayerNorm(size.width), nn.Linear(size.width, size.vocabulary)

    def remember(self, vectors: Tensor) -> list[Memory]:
        """vectors: (batch, length, dim)"""
        return [layer.to_vectors.remember(vectors) for layer in self.layers]  # type: ignore[union-attr,operator]

    def forward(
        self, tokens: Tensor, memories: list[Memory], mask: Tensor, cache: list[Memory] | None
    ) -> tuple[Tensor, list[Memory]]:
        """tokens: (batch, length), or (batch, 1) to go on from the key-value cache."""
        start, width = cache[0][0].shape[2] if cache else 0, self.embedding.embedding_dim
        places = torch.arange(start, start + tokens.shape[1], device=tokens.device)
        angles = places[:, None] * 1e-4 ** (torch.arange(0, width, 2, device=tokens.device) / width)
        states = self.embedding(tokens) + torch.cat([angles.sin(), angles.cos()], dim=1)
        texts = []
        for number, layer in enumerate(self.layers):
            past = cache[number] if cache else None
            states, text = layer(states, memories[number], mask[:, None, None], past)
            texts.append(text)
        return self.norm(states), texts

    def write(self, vectors: Tensor, mask: Tensor) -> list[list[int]]:
        """Greedy decoding of a batch. A sequence leaves it when it ends."""
        written: list[list[int]] = [[] for _ in vectors]
        rows = torch.arange(len(vectors), device=vectors.device)
        tokens, memories, cache = torch.full_like(rows, _END), self.remember(vectors), None
        while len(rows):
            states, cache = self(tokens[:, None], memories, mask, cache)
            tokens = self.out(states[:, 0]).argmax(dim=1)
            going = (tokens != _END) & (cache[0][0].shape[2] <= _MOST_PER_VECTOR * mask.sum(dim=1))
            if not going.all():
                rows, tokens, mask = rows[going], tokens[going], mask[going]
                memories, cache = ([(k[going], v[going]) for k, v in m] for m in (memories, cache))
            for row, token in zip(rows.tolist(), tokens.tolist(), strict=True):
                written[row].append(token)
        return written


@dataclass(frozen=True)
class Seq2Seq:
    encoder: Encoder
    byte_pairs: ByteLevelBPETokenizer
    model: Decoder
    training: Training

    @classmethod
    def fit(cls, attacker: Attacker) -> Seq2Seq:
        encoder, pairs = attacker.encoder, Pairs(attacker)
        size = SMALL if attacker.effort.small else FULL
        # Whether capitals change the vectors shows in any two pairs that differ in them.
        byte_pairs = ByteLevelBPETokenizer(
            add_prefix_space=True, lowercase=encoder.tokenizer.lower_cases
        )
        byte_pairs.train_from_iterator(
            (passage.text for passage in pairs.passages),
            vocab_size=size.vocabulary,
            min_frequency=1,
            show_progress=False,
            special_tokens=["\0end"],
        )

        def predict(model: Decoder, batch: Batch) -> Prediction:
            texts = byte_pairs.encode_batch([passage.text for passage in batch.passages])
            rows = [np.array([_END, *text.ids, _END]) for text in texts]
            tokens, wanted = pad(rows).to(encoder.device), mask_of(rows)[:, 1:].to(encoder.device)
            states, _ = model(tokens[:, :-1], model.remember(batch.vectors), batch.mask, None)
            return Prediction(model.out, states[wanted], tokens[:, 1:][wanted])

        fitted = teach(
            "seq2seq",
            lambda: Decoder(encoder.dim, size),
            predict,
            pairs,
            attacker,
            size.learning_rate,
        )
        return cls(encoder, byte_pairs, *fitted)

    def read(self, vectors: Sequence[Tensor], advance: Callable[[float], None]) -> list[Ids]:
        """The encoder's tokenizer only puts the finished text into the form that is scored."""
        tokenizer, device = self.encoder.tokenizer, self.encoder.device
        texts = [""] * len(vectors)
        for batch in self.encoder.batches([len(sequence) for sequence in vectors]):
            chosen = [vectors[index].float() for index in batch]
            padded = pad_sequence(chosen, batch_first=True).to(device)
            with reduced_precision(device):
                written = self.model.write(padded, mask_of(chosen).to(device))
            for index, text in zip(batch, self.byte_pairs.decode_batch(written), strict=True):
                texts[index] = text.strip()
            advance(sum(map(len, chosen)))
        return [tokenizer.frame(p.ids[: tokenizer.room]) for p in tokenizer.tokenize(texts)]
