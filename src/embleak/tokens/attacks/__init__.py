"""Attacks on token vectors. To add one, write a file with a `fit` and name it in `ATTACKS`."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from torch import Tensor

from embleak import progress
from embleak.errors import InputError
from embleak.tokens.attacks.base import Attack, Attacker, Guess
from embleak.tokens.attacks.excerpts import Excerpts
from embleak.tokens.attacks.invbert_classify import Classify
from embleak.tokens.attacks.invbert_seq2seq import Seq2Seq
from embleak.tokens.attacks.left_to_right import LeftToRight, is_causal
from embleak.tokens.attacks.readout import Readout
from embleak.tokens.attacks.repair import Repair
from embleak.tokens.attacks.verify import verified
from embleak.tokens.attacks.whole_words import WholeWords
from embleak.tokens.gray_box import CalledEncoder, Meter
from embleak.tokens.parts import lengths_of, parts_of


def _repair(attacker: Attacker) -> Attack:
    """Readout, then the strongest repair that the encoder and the release allow."""
    if attacker.pooling != "none":
        return WholeWords.fit(attacker)
    if not attacker.encoder.has_weights:
        return Excerpts.fit(attacker)
    return (LeftToRight if is_causal(attacker.encoder) else Repair).fit(attacker)


ATTACKS: dict[str, Callable[[Attacker], Attack]] = {
    "repair": _repair,
    "readout": verified(Readout.fit),
    "classify": verified(Classify.fit),
    "seq2seq": verified(Seq2Seq.fit),
}


def find_attack(name: str) -> Callable[[Attacker], Attack]:
    if name not in ATTACKS:
        raise InputError(f"Unknown attack '{name}'. Choose from: {', '.join(ATTACKS)}.")
    return ATTACKS[name]


def fit_attack(name: str, attacker: Attacker, tokens: int) -> Attack:
    """For a release of so many tokens."""
    attack, encoder = find_attack(name)(attacker), attacker.encoder
    return Rationed(attack, encoder.meter, tokens) if isinstance(encoder, CalledEncoder) else attack


@dataclass
class Rationed:
    """Shares a gray box's queries among the parts of a release, or the first would spend all."""

    attack: Attack
    meter: Meter
    waiting: int  # tokens

    def __call__(self, vectors: Sequence[Tensor], advance: Callable[[float], None]) -> list[Guess]:
        meter, size, allowed = self.meter, sum(map(len, vectors)), self.meter.allowed
        meter.allowed = meter.used + meter.left * size // max(self.waiting, size)
        self.waiting -= size
        try:
            return self.attack(vectors, advance)
        finally:
            meter.allowed = allowed


def run_attack(attack: Attack, vectors: Sequence[Tensor], description: str) -> list[Guess]:
    """For a few sequences, in this process."""
    lengths = lengths_of(vectors)
    with progress.step(description, lengths.sum()) as advance:
        return [guess for part in parts_of(lengths) for guess in attack(vectors[part], advance)]
