"""Choose, by experiment, how roughly an encoder may be run."""

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, nullcontext

import torch

from embleak.tokens.attacks.verify import residuals
from embleak.tokens.encoder import Encoder
from embleak.tokens.kernels import EightBits, gains_from_eight_bits
from embleak.tokens.tokenizer import Ids

Arithmetic = Callable[[], AbstractContextManager[None]]

# The error that the noise in training drowns.
_BEARABLE = 0.15


def cheapest_arithmetic(encoder: Encoder, sample: Sequence[Ids]) -> Arithmetic:
    """Eight bits, where they are faster and the encoder bears them."""
    if encoder.has_weights and gains_from_eight_bits(encoder.device):
        exact, eight_bits = torch.cat(encoder.encode(sample)), EightBits(encoder.model)
        with eight_bits():
            if residuals(exact, torch.cat(encoder.encode(sample))).mean() < _BEARABLE:
                return eight_bits
    return nullcontext
