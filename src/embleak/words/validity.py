"""The checks that stand between a word audit's figures and its verdict."""

import numpy as np

from embleak.errors import InputError, MismatchError
from embleak.stats import LOW_RISK
from embleak.words.attacker import Outcome
from embleak.words.counting import Text
from embleak.words.judging import FEWEST_NON_MEMBERS
from embleak.words.movement import Movement
from embleak.words.results import PositiveControl, Scores
from embleak.words.vectors import WordVectors, rows_of

# The text must have this share of the words that moved. Tokenizers differ over some.
_LEAST_COVERED = 0.8
# And this share of the words that it would have moved, under the minimum count that fits best.
_LEAST_MOVED = 0.6
# A working attack gains this much F1 on the word list alone.
_WORKING_GAIN = 0.05
# Shadows this many times too large or small suggest a wrong recipe.
_MISSIZED = 4


def refuse_foreign_text(text: Text, released: Movement, release: WordVectors) -> None:
    advice = "Give just the text that was trained on, and check --pretrained and --preprocess."
    moved = rows_of(text.words, released.index) >= 0
    if moved.sum() < _LEAST_COVERED * len(released):
        raise MismatchError(
            f"{release.name} was not trained on this text: {len(released) - moved.sum():,} of its "
            f"{len(released):,} moved or new words are not in the text. {advice} If it has been "
            "through a defence, audit the vectors from before that, with --defence."
        )
    least = np.quantile(text.counts[moved], 0.1)
    expected = (text.counts >= least) & (release.rows(text.words) >= 0)
    if moved[expected].mean() < _LEAST_MOVED:
        raise MismatchError(
            f"{release.name} was not trained on all of this text: {(expected & ~moved).sum():,} "
            f"of {expected.sum():,} words that it would have moved did not move. {advice}"
        )


def without_members(non_members: Text, members: Text) -> Text:
    """A document with just a member's words was trained on, for all that the vectors can show.
    Among the non-members, it would make the attack look worse than it is."""
    private = set(members.by_document())
    others = [n for n, words in enumerate(non_members.by_document()) if words not in private]
    if len(others) < FEWEST_NON_MEMBERS:
        raise InputError(
            f"Only {len(others)} of the non-members are not in the private text too. Give "
            f"{FEWEST_NON_MEMBERS} or more that were not trained on; a few hundred are better."
        )
    return non_members.select(np.array(others))


def judge_positive_control(attack: Outcome, word_list: Outcome) -> PositiveControl:
    passed = attack.shadow_f1 >= word_list.shadow_f1 + _WORKING_GAIN
    return PositiveControl(len(attack.checks), attack.shadow_f1, word_list.shadow_f1, passed)


def why_inconclusive(scores: Scores, control: PositiveControl, oversize: float) -> str | None:
    """Why a low risk cannot be trusted, if so. `oversize` is a shadow's tokens over the text's."""
    if scores.risk is not None and scores.risk.value >= LOW_RISK:
        return None
    if (pairs := scores.pairs.overall) is None:
        return "no two of the words that moved stand near each other in the text"
    if not control.passed:
        return (
            "on known public text, trained the same way, the attack did hardly better than the "
            "word list alone, so it does not work on this recipe"
        )
    if not 1 / _MISSIZED < oversize < _MISSIZED:
        return (
            "the attacker's shadows were far from the text's size; check the recipe, above all "
            "the epochs and the minimum count"
        )
    if pairs.attack.f1 - pairs.word_list.f1 < (control.f1 - control.word_list_f1) / 2:
        return (
            "the attack did far worse on the release than on public text trained the same way; "
            "check the recipe, and give public text of the same language and kind"
        )
    return None
