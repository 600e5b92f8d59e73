"""Decide whether a guess reproduces a sequence's vectors so closely that it must be the text."""

import math
import random
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from embleak import cache
from embleak.errors import InputError
from embleak.tokens.attacks.base import Attack, Attacker, Guess, Reader
from embleak.tokens.kernels import frozen_linear
from embleak.tokens.tokenizer import Ids

# Part of the cache key: raise it with any change to the calibration.
_RECIPE = 2
# Tokens whose nearest neighbour is looked up, and how many of the closest pairs are then tried.
_SEARCHED = 8192
_TRIED = 128
# float32 results differ between machines and batch shapes by up to about this much.
_ARITHMETIC_ERROR = 1e-4
# Real text holds changes somewhat smaller than any that the calibration meets.
_MARGIN = 6
# A few times the usual error of bfloat16 arithmetic, and a tenth of a wrong word's residual.
_CLOSE = 0.04
# A quantised release is verified only if every wrong token tips more entries than this.
_FEWEST_TIPPED = 4


def residuals(target: Tensor, encoded: Tensor, forgiven: int = 0) -> Tensor:
    """Each position's distance from the target, as a share of the target's length: (tokens,).

    The worst entries of each are `forgiven`.
    """
    lengths, errors = target.float().norm(dim=-1), target.float() - encoded
    if forgiven:
        errors = errors.abs().sort().values[..., :-forgiven]
    # A zero stands in for a special token's vector that the release left out.
    return torch.where(lengths > 0, errors.norm(dim=-1) / lengths, 0)


@dataclass(frozen=True)
class Verifier:
    smallest_change: float  # the least residual that one wrong token was seen to leave
    forgiven: int = 0  # entries of a quantised vector that arithmetic may tip to the next level

    def tolerance(self, dtype: torch.dtype) -> float:
        """Midway, on a log scale, between the number type's error and the smallest change."""
        error = max(torch.finfo(dtype).eps, _ARITHMETIC_ERROR)
        return min(math.sqrt(error * self.smallest_change), self.smallest_change / _MARGIN)

    def fits(self, target: Tensor, encoded: Tensor) -> bool:
        """Whether no other guess could be shown to be better, even if this cannot be verified."""
        worst = residuals(target, encoded, self.forgiven).max()
        return bool(worst < self.tolerance(target.dtype) or worst == 0)

    def judge(self, ids: Ids, target: Tensor, encoded: Tensor) -> Guess:
        """`encoded` is what `ids` give, and `target` is in the release's own number type."""
        if len(ids) != len(target):
            return Guess(ids, verified=False)
        errors = residuals(target, encoded, self.forgiven)
        verified = bool(errors.max() < self.tolerance(target.dtype))
        return Guess(ids, verified, close=verified or bool(errors.quantile(0.8) < _CLOSE))


def verified(fit: Callable[[Attacker], Reader]) -> Callable[[Attacker], Attack]:
    """Make an attack of a reader: encode each guess and judge it, which changes no guess."""

    def fit_attack(attacker: Attacker) -> Attack:
        if attacker.pooling != "none":
            raise InputError(
                "Only the attack 'repair' reads one vector a word. Leave --attack out."
            )
        reader, verifier = fit(attacker), calibrated_verifier(attacker)

        def attack(vectors: Sequence[Tensor], advance: Callable[[float], None]) -> list[Guess]:
            guesses = reader.read(vectors, lambda tokens: advance(tokens / 2))
            encoded = attacker.encoder.encode(guesses, advance=lambda tokens: advance(tokens / 2))
            return list(map(verifier.judge, guesses, vectors, encoded, strict=True))

        return attack

    return fit_attack


def calibrated_verifier(attacker: Attacker) -> Verifier:
    def fit() -> cache.Arrays:
        return {"changes": _changes(_hardest_changes(attacker), lambda rows: rows, 0).numpy()}

    return Verifier(float(cache.cached("verifier", _key(attacker), fit)["changes"].min()))


def verifier_behind(
    attacker: Attacker, defend: Callable[[Tensor], Tensor], *, quantised: bool
) -> Verifier:
    """For a defence with no chance in it. If it can hide a wrong token, nothing is verified."""
    hardest = cache.cached("hardest", _key(attacker), lambda: _hardest_changes(attacker))
    smallest = float(_changes(hardest, defend, _FEWEST_TIPPED * quantised).min())
    return Verifier(smallest, forgiven=int(quantised))


def _key(attacker: Attacker) -> tuple[object, ...]:
    return _RECIPE, *attacker.encoder.key, attacker.seed, list(attacker.public)


def _changes(hardest: cache.Arrays, defend: Callable[[Tensor], Tensor], forgiven: int) -> Tensor:
    one, other = (defend(torch.from_numpy(hardest[side])) for side in ("one", "other"))
    lengths = torch.from_numpy(hardest["lengths"])
    return torch.segment_reduce(residuals(one, other, forgiven), "max", lengths=lengths)


def _hardest_changes(attacker: Attacker) -> cache.Arrays:
    """Put each of two near-identical tokens into a public sentence, and encode both."""
    encoder, tokenizer = attacker.encoder, attacker.encoder.tokenizer
    rng = random.Random(attacker.seed)
    usable = np.flatnonzero(tokenizer.in_text)
    table = encoder.embeddings.cpu()[usable]
    searched = torch.tensor(rng.sample(range(len(usable)), min(_SEARCHED, len(usable))))
    squares = table.square().sum(dim=1)
    product = frozen_linear(-2 * table, squares)
    # The nearest row is the token itself.
    found = [product(table[rows]).topk(2, largest=False) for rows in searched.split(256)]
    distances = torch.cat([nearest.values[:, 1] for nearest in found]) + squares[searched]
    closest = distances.argsort()[:_TRIED]
    pairs = usable[torch.cat([nearest.indices for nearest in found])[closest].numpy()]

    sequences = []
    passages = tokenizer.tokenize(rng.choices(attacker.public, k=len(pairs)))
    for pair, passage in zip(pairs, passages, strict=True):
        ids = passage.ids[: min(32, tokenizer.room - 1)]
        at = rng.randint(0, len(ids))
        sequences += [tokenizer.frame(np.insert(ids, at, token)) for token in pair]
    vectors = encoder.encode(sequences)
    return {
        "one": torch.cat(vectors[::2]).numpy(),
        "other": torch.cat(vectors[1::2]).numpy(),
        "lengths": np.array(list(map(len, sequences[::2]))),
    }
