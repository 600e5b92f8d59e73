"""The set-up: encode practice text, and train the readouts on it. The result is cached."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor, nn

from embleak import cache, progress
from embleak.devices import seeded
from embleak.tokens.attacks.arithmetic import cheapest_arithmetic
from embleak.tokens.attacks.base import Attacker
from embleak.tokens.attacks.network import Network, train
from embleak.tokens.attacks.practice import practice_sequences
from embleak.tokens.form import Form, pool
from embleak.tokens.tokenizer import Ids

# Part of the cache key: raise it with any change to this file, the network or the practice text.
_RECIPE = 6
# Pieces of a word that are read from its one vector.
_PIECES = 4


@dataclass(frozen=True)
class Practice:
    """The practice text, encoded."""

    vectors: Tensor  # (rows, dim), in bfloat16
    pieces: Tensor  # (rows, pieces): the tokens of each row, which end in padding
    lengths: Ids  # rows in each sequence


def setup_key(attacker: Attacker) -> list[object]:
    encoder = attacker.encoder
    key = [_RECIPE, *encoder.key, encoder.tokenizer.limit, encoder.device.type, attacker.pooling]
    return [*key, attacker.setup_tokens, attacker.seed, list(attacker.public)]


def practice(attacker: Attacker, *, keep: bool) -> Practice:
    """It is large, so it is worth keeping only where defences will need it again."""
    key = setup_key(attacker)
    if (arrays := cache.load("practice", key)) is None:
        arrays = _encode_practice(attacker)
        if keep:
            cache.save("practice", key, arrays)
    vectors = torch.from_numpy(arrays["vectors"]).view(torch.bfloat16)
    return Practice(vectors, torch.from_numpy(arrays["pieces"]), arrays["lengths"])


def _count(attacker: Attacker) -> int:
    return 1 if attacker.pooling == "none" else _PIECES


def set_up(attacker: Attacker, *, keep_practice: bool = False) -> cache.Arrays:
    """The readouts' weights: from the cache, or newly trained."""

    def fit() -> cache.Arrays:
        with seeded(attacker.seed, attacker.encoder.device):
            return _fit(_networks(attacker), attacker, keep_practice)

    return cache.cached("readout", setup_key(attacker), fit)


def fitted_networks(attacker: Attacker, *, keep_practice: bool = False) -> list[Network]:
    state = set_up(attacker, keep_practice=keep_practice)
    with seeded(attacker.seed, attacker.encoder.device):
        networks = _networks(attacker)
    nn.ModuleList(networks).load_state_dict({k: torch.from_numpy(a) for k, a in state.items()})
    return [network.ready() for network in networks]


def _networks(attacker: Attacker) -> list[Network]:
    """One readout, or one for each piece of a word."""
    encoder = attacker.encoder
    return [Network(encoder.embeddings, encoder.dim) for _ in range(_count(attacker))]


def _fit(networks: Sequence[Network], attacker: Attacker, keep: bool) -> cache.Arrays:
    tokenizer, encoded = attacker.encoder.tokenizer, practice(attacker, keep=keep)
    vectors, pieces = encoded.vectors, encoded.pieces
    in_text = torch.from_numpy(tokenizer.in_text)
    # The first piece is learnt last, since training overwrites the vectors that it is given.
    for number, network in reversed(list(enumerate(networks))):
        rows = pieces[:, number - 1] != tokenizer.padding if number else slice(None)
        train(network, vectors[rows], pieces[rows, number], in_text)
    return arrays_of(nn.ModuleList(networks))


def arrays_of(model: nn.Module) -> cache.Arrays:
    return {name: value.cpu().contiguous().numpy() for name, value in model.state_dict().items()}


def _encode_practice(attacker: Attacker) -> cache.Arrays:
    count = _count(attacker)
    encoder, tokenizer, form = attacker.encoder, attacker.encoder.tokenizer, Form(attacker.pooling)
    sequences = practice_sequences(
        attacker.public, encoder, tokens=attacker.setup_tokens, seed=attacker.seed
    )
    starts = [form.starts(ids, tokenizer) for ids in sequences]
    sizes = np.concatenate(
        [np.diff(s, append=len(ids)) for s, ids in zip(starts, sequences, strict=True)]
    )
    tokens, places = np.concatenate(sequences), (sizes.cumsum() - sizes)[:, None] + np.arange(count)
    pieces = np.where(
        np.arange(count) < sizes[:, None], tokens.take(places, mode="clip"), tokenizer.padding
    )
    vectors = torch.empty(len(pieces), encoder.dim, dtype=torch.bfloat16)
    lengths = np.array(list(map(len, starts)))
    rows = vectors.split(lengths.tolist())
    with (
        progress.step("Set-up: encoding public text", len(tokens)) as advance,
        cheapest_arithmetic(encoder, sequences[:32])(),
    ):
        for index, encoded in encoder.stream(sequences, rough=True, advance=advance):
            rows[index][:] = pool(encoded, starts[index], form.pooling)
    return {"vectors": vectors.view(torch.int16).numpy(), "pieces": pieces, "lengths": lengths}
