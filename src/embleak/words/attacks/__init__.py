"""Attacks on word pairs. To add one, write a file with a `fit` and name it in `ATTACKS`."""

from collections.abc import Callable

from embleak.errors import InputError
from embleak.words.attacks.base import Attack, Attacker
from embleak.words.attacks.refine import Refine
from embleak.words.attacks.word_list import WordList

__all__ = ["ATTACKS", "WordList", "find_attack"]

ATTACKS: dict[str, Callable[[Attacker], Attack]] = {"refine": Refine.fit, "word-list": WordList.fit}


def find_attack(name: str) -> Callable[[Attacker], Attack]:
    if name not in ATTACKS:
        raise InputError(f"Unknown attack '{name}'. Choose from: {', '.join(ATTACKS)}.")
    return ATTACKS[name]
