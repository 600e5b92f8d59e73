"""The one shape of a token attack. Nothing in it has a place for the private text."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Protocol

from torch import Tensor

from embleak.options import Pooling
from embleak.tokens.encoder import Encoder
from embleak.tokens.tokenizer import Ids


@dataclass(frozen=True)
class Effort:
    """Limits for an attack that trains until it converges."""

    small: bool = False  # a model of a fraction of the size
    epochs: int = 100
    seconds: float = math.inf


@dataclass(frozen=True)
class Attacker:
    """What the attacker has before the release is published."""

    encoder: Encoder
    public: Sequence[str]  # sentences
    setup_tokens: int  # how much practice text it may encode
    seed: int
    effort: Effort = field(default_factory=Effort)
    pooling: Pooling = "none"  # how the release's tokens were joined into words


@dataclass(frozen=True)
class Guess:
    """One recovered sequence, in its frame. Most attacks give a token for each vector."""

    ids: Ids
    verified: bool
    # Nearly all of its vectors nearly match. Vectors computed in 16 bits get no further than this.
    close: bool = False


class Reader(Protocol):
    """A fitted attack that does not check its own guesses."""

    def read(self, vectors: Sequence[Tensor], advance: Callable[[float], None], /) -> list[Ids]: ...


class Attack(Protocol):
    """A fitted attack. `vectors` has one (tokens, dim) tensor a sequence, in the stored type."""

    def __call__(
        self, vectors: Sequence[Tensor], advance: Callable[[float], None], /
    ) -> list[Guess]:
        """Guess each sequence, calling `advance` with the number of tokens as they are done."""
