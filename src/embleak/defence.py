"""What both kinds of defence share: how a chain such as `noise:0.5+quantise:4` is written."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, Self

from embleak.errors import InputError

NONE = "none"


@dataclass(frozen=True)
class Values:
    """What may follow a defence's colon."""

    symbol: str
    low: float
    high: float
    whole: bool = False
    words: tuple[str, ...] = ()  # that stand for values of their own; "" if it may be left out

    def allow(self, value: float) -> bool:
        return self.low <= value <= self.high and (value.is_integer() or not self.whole)


@dataclass(frozen=True)
class Step:
    value: float = 0
    word: str | None = None  # in place of a value

    name: ClassVar[str]
    takes: ClassVar[Values | None] = None

    def __str__(self) -> str:
        value = f"{self.value:.12g}" if self.word is None else self.word
        return f"{self.name}:{value}".rstrip(":")

    @classmethod
    def of(cls, value: str) -> Self | None:
        if value in (cls.takes.words if cls.takes else ("",)):
            return cls(word=value)
        try:
            return cls(float(value)) if cls.takes and cls.takes.allow(float(value)) else None
        except ValueError:
            return None

    @classmethod
    def usage(cls) -> str:
        if (takes := cls.takes) is None:
            return cls.name
        limits = f"{'a whole number ' * takes.whole}from {takes.low:,.12g} to {takes.high:,.12g}"
        plain = (str(cls(word=word)) for word in takes.words)
        return ", ".join([*plain, f"{cls.name}:{takes.symbol} ({limits})"])


@dataclass(frozen=True)
class Steps[Kind: Step]:
    """Defences in the order in which they are applied. Empty, and false, for none."""

    steps: tuple[Kind, ...] = ()

    @classmethod
    def parse(cls, written: str | None, known: Sequence[type[Kind]]) -> Self:
        if written is None or written.strip().lower() == NONE:
            return cls()
        kinds, steps = {kind.name: kind for kind in known}, list[Kind]()
        for part in written.split("+"):
            name, _, value = (piece.strip() for piece in part.lower().partition(":"))
            if name not in kinds or (step := kinds[name].of(value)) is None:
                fault = "has no valid value" if name in kinds else "is unknown"
                raise InputError(
                    f"The defence '{part}' {fault}. Choose from these, and chain them with +: "
                    f"{', '.join(kind.usage() for kind in known)}."
                )
            if any(earlier.name == name for earlier in steps):
                raise InputError(f"'{written}' has {name} twice. Give each defence once.")
            steps.append(step)
        return cls(tuple(steps))

    def find[Wanted](self, kind: type[Wanted]) -> Wanted | None:
        return next((step for step in self.steps if isinstance(step, kind)), None)

    def has(self, *kinds: type[Kind]) -> bool:
        return any(isinstance(step, kinds) for step in self.steps)

    def __iter__(self) -> Iterator[Kind]:
        return iter(self.steps)

    def __len__(self) -> int:
        return len(self.steps)

    def __str__(self) -> str:
        return "+".join(map(str, self.steps)) or NONE


BITS = Values("BITS", 1, 16, whole=True)
STRENGTH = Values("S", 0, 1000)


def grid_step(rms: float, bits: float) -> float:
    """The grid reaches 2^(bits / 2) times the RMS, which is near the least error at few bits, and
    takes in an encoder's outsized dimensions at eight. It is one number for a whole release: a
    scale for each vector would be a fingerprint of its word."""
    return float(rms * 2 ** (1 - bits / 2))


def on_grid[Array: Any](vectors: Array, bits: float, step: float) -> Array:
    """The nearest of 2^bits levels, which are the odd multiples of half a step."""
    half = 2 ** (bits - 1)
    return ((vectors // step).clip(-half, half - 1) + 0.5) * step  # type: ignore[no-any-return]
