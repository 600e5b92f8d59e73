"""What a defence does, as the attacker works it out and repeats it on the practice text."""

from collections.abc import Callable
from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from embleak import cache, progress
from embleak.devices import seeded
from embleak.secret import Secret
from embleak.tokens.attacks.base import Attacker
from embleak.tokens.attacks.setup import Practice, arrays_of, practice, setup_key
from embleak.tokens.defences import Chain, Clues, Rare, Rotate, Rows
from embleak.tokens.defences.base import rms
from embleak.tokens.encoder import Encoder
from embleak.tokens.tokenizer import Ids
from embleak.tokens.words import Lexicon

# Part of the cache key: raise it with any change to a defence, or to what is trained against one.
_RECIPE = 1
# Vectors that settings are worked out from.
_SAMPLE = 4000
_SEQUENCES_AT_ONCE = 1000
# A difference of this share of the RMS is no more than arithmetic leaves.
_EXACT = 1e-4

Known = tuple[Tensor, Tensor]  # the same tokens' vectors, without the defence and with it


@dataclass(frozen=True, kw_only=True)
class _Behind(Encoder):
    defend: Callable[[Tensor], Tensor]
    width: int

    @property
    def dim(self) -> int:
        return self.width

    def run(self, ids: Tensor, mask: Tensor, *, rough: bool, **inputs: Any) -> Tensor:
        return self.defend(super().run(ids, mask, rough=rough, **inputs))


@dataclass(frozen=True)
class Channel:
    attacker: Attacker
    chain: Chain  # worked out
    practice: Practice
    public: Tensor  # a sample of the practice vectors
    noise: float  # the variance that chance, or an error in working it out, adds to each entry
    scale: float  # from the release's size to that of defended practice vectors

    @classmethod
    def of(cls, attacker: Attacker, chain: Chain, released: Tensor, known: Known | None) -> Channel:
        encoded = practice(attacker, keep=True)
        public = encoded.vectors[:: len(encoded.vectors) // _SAMPLE + 1].float()
        released = released[:: len(released) // _SAMPLE + 1].float()
        chain = chain.worked_out(Clues(public, released, known))
        secret, rows = Secret.seeded(attacker.seed).part("practice"), Rows.of([public])
        # Two draws differ by chance alone.
        one, other = (chain.in_place.apply(rows, secret.part(n)).vectors for n in range(2))
        noise = float((one - other).square().mean() / 2)
        if known is not None:
            noise = max(noise, float((known[1] - chain.expected(known[0])).square().mean()))
        # An owner's own script may have other units, such as 1 and -1 for one bit.
        scale = rms(one) / rms(released) if len(chain.in_place) == len(chain) else 1
        return cls(
            attacker, chain, encoded, public, noise * (noise**0.5 > _EXACT * rms(one)), scale
        )

    def __getstate__(self) -> dict[str, Any]:
        """Only fitting needs the practice vectors, which are too large to send to a cluster."""
        state = vars(self) | {"practice": replace(self.practice, vectors=torch.zeros(0))}
        return {name: value for name, value in state.items() if name != "practised"}

    @cached_property
    def encoder(self) -> Encoder:
        """It gives what the defence is expected to make of each vector."""
        plain = self.attacker.encoder
        own = {field.name: getattr(plain, field.name) for field in fields(Encoder)}
        return _Behind(**own, defend=self.chain.expected, width=self.chain.dim(plain.dim))

    @cached_property
    def practised(self) -> Rows:
        """The practice vectors, defended, and then put back in order."""
        encoded, secret = self.practice, Secret.seeded(self.attacker.seed).part("practice")
        sequences, parts, done = encoded.vectors.split(encoded.lengths.tolist()), [], 0
        classes = self._classes() if self.chain.has(Rare) else np.zeros(len(encoded.vectors), int)
        with progress.step("Set-up: defending public text", len(classes)) as advance:
            for start in range(0, len(sequences), _SEQUENCES_AT_ONCE):
                clean = Rows.of(sequences[start : start + _SEQUENCES_AT_ONCE], None, classes[done:])
                rows = self.chain.apply(clean, secret.part(start))
                rows = rows.taking(rows.places.argsort())
                parts.append((rows.vectors.bfloat16(), rows.lengths, rows.places + done))
                done += len(clean.places)
                advance(len(clean.places))
        vectors, lengths, places = zip(*parts, strict=True)
        documents = np.arange(len(sequences))
        return Rows(
            torch.cat(vectors), np.concatenate(lengths), documents, np.concatenate(places), classes
        )

    def _classes(self) -> Ids:
        """Practice has lost its capitals, so a word stands out here if it is not a common one."""
        tokenizer, tokens = self.attacker.encoder.tokenizer, self.practice.pieces[:, 0].numpy()
        starts, common = (
            tokenizer.word_starts(tokens),
            Lexicon(self.attacker.public, tokenizer).common,
        )
        words = [
            "".join(tokenizer.pieces[token] for token in word).strip().lower()
            for word in np.split(tokens, starts[1:])
        ]
        rare = [word.isalnum() and (word not in common or not word.isalpha()) for word in words]
        return np.repeat(rare, np.diff(starts, append=len(tokens))).astype(np.int64)

    def fitted[Model: nn.Module](
        self, kind: str, make: Callable[[], Model], train: Callable[[Model], None]
    ) -> Model:
        """From the cache, or newly trained. Secret axes come from a release, and stay out of it."""
        with seeded(self.attacker.seed, self.attacker.encoder.device):
            model = make().to(self.attacker.encoder.device)

            def fit() -> cache.Arrays:
                train(model)
                return arrays_of(model)

            key = [_RECIPE, str(self.chain), *setup_key(self.attacker)]
            state = fit() if self.chain.has(Rotate) else cache.cached(kind, key, fit)
        model.load_state_dict({name: torch.from_numpy(array) for name, array in state.items()})
        return model.eval().requires_grad_(False)
