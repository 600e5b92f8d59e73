"""InvBERT Classify, a gray box: the attacker has the tokenizer, and can call the encoder.

Kugler et al., section 4.2 and Figure 2a. A multi-layer perceptron names each vector's token.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import cast

import torch
from torch import Tensor, nn

from embleak.devices import reduced_precision
from embleak.tokens.attacks.base import Attacker
from embleak.tokens.attacks.teaching import Batch, Pairs, Prediction, Training, teach
from embleak.tokens.encoder import Encoder, pad
from embleak.tokens.tokenizer import Ids

# The paper gives only the total of about 24 million parameters, which this has for BERT-base.
_HIDDEN, _SMALL_HIDDEN = 768, 64
_DROPOUT = 0.1
_LEARNING_RATE = 1e-3
_TOKENS_AT_ONCE = 1024


def classifier(dim: int, vocabulary: int, *, small: bool) -> nn.Sequential:
    hidden = _SMALL_HIDDEN if small else _HIDDEN
    return nn.Sequential(
        nn.Linear(dim, hidden), nn.GELU(), nn.Dropout(_DROPOUT), nn.Linear(hidden, vocabulary)
    )


@dataclass(frozen=True)
class Classify:
    encoder: Encoder
    model: nn.Module
    training: Training

    @classmethod
    def fit(cls, attacker: Attacker) -> Classify:
        encoder, tokenizer = attacker.encoder, attacker.encoder.tokenizer

        def make() -> nn.Sequential:
            return classifier(encoder.dim, tokenizer.size, small=attacker.effort.small)

        def predict(model: nn.Sequential, batch: Batch) -> Prediction:
            ids = pad([tokenizer.frame(passage.ids) for passage in batch.passages])
            states, answers = model[:-1](batch.vectors[batch.mask]), ids.to(encoder.device)
            return Prediction(cast(nn.Linear, model[-1]), states, answers[batch.mask])

        pairs = Pairs(attacker)
        return cls(encoder, *teach("classify", make, predict, pairs, attacker, _LEARNING_RATE))

    def read(self, vectors: Sequence[Tensor], advance: Callable[[float], None]) -> list[Ids]:
        tokenizer, device, found = self.encoder.tokenizer, self.encoder.device, []
        for rows in torch.cat([sequence.float() for sequence in vectors]).split(_TOKENS_AT_ONCE):
            with reduced_precision(device):
                found.append(self.model(rows.to(device)).argmax(dim=1).cpu())
            advance(len(rows))
        sequences = torch.cat(found).split([len(sequence) for sequence in vectors])
        return [tokenizer.frame(tokenizer.unframe(ids.numpy())) for ids in sequences]
