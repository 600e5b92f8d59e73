"""Attacks on word pairs. To add one, write a file with a `fit` and name it in `ATTACKS`."""

from collections.abc import Callable
from functools import partial

from embleak.errors import InputError
from embleak.words.attacks import thesis
from embleak.words.attacks.base import Attack, Attacker
from embleak.words.attacks.refine import Refine
from embleak.words.attacks.thesis.per_word import PerWord
from embleak.words.attacks.word_list import WordList

__all__ = ["ATTACKS", "WordList", "find_attack"]

ATTACKS: dict[str, Callable[[Attacker], Attack]] = {
    "refine": Refine.fit,
    "word-list": WordList.fit,
    **{name: partial(PerWord.fit, name) for name in thesis.EXAMPLES},
}


def find_attack(name: str) -> Callable[[Attacker], Attack]:
    if name not in ATTACKS:
        raise InputError(f"Unknown attack '{name}'. Choose from: {', '.join(ATTACKS)}.")
    return ATTACKS[name]
