"""Attacks on token vectors. To add one, write a file with a `fit` and name it in `ATTACKS`."""

from collections.abc import Callable, Sequence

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

# Tokens attacked in one call. More batch a little better, and take more memory.
_TOKENS_AT_ONCE = 40_000


def find_attack(name: str) -> Callable[[Attacker], Attack]:
    if name not in ATTACKS:
        raise InputError(f"Unknown attack '{name}'. Choose from: {', '.join(ATTACKS)}.")
    return ATTACKS[name]


def run_attack(attack: Attack, vectors: Sequence[Tensor], description: str) -> list[Guess]:
    guesses: list[Guess] = []
    with progress.step(description, sum(map(len, vectors))) as advance:
        part, tokens = [], 0
        for count, sequence in enumerate(vectors, 1):
            part.append(sequence)
            tokens += len(sequence)
            if tokens >= _TOKENS_AT_ONCE or count == len(vectors):
                guesses += attack(part, advance)
                part, tokens = [], 0
    return guesses
