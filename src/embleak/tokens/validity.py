"""The checks that stand between an audit's figures and its verdict."""

from collections import Counter

from embleak.errors import MismatchError
from embleak.stats import LOW_RISK
from embleak.tokens.results import Coverage, PositiveControl
from embleak.tokens.scores import Attempt
from embleak.tokens.totals import Scores

# A working attack reads at least this share of the tokens of known, undefended text.
_WORKING_ACCURACY = 0.8
# A release may hold this share of tokens that the text lacks, such as headers cleaned away since.
_MOST_FOREIGN = 0.25


class Foreign:
    """Guesses that reproduce their vectors are in the release. The text must hold most of them."""

    def __init__(self) -> None:
        self._sequences, self._tokens = Counter[bool](), Counter[bool]()

    def add(self, attempt: Attempt) -> None:
        if attempt.guess.close or attempt.guess.verified:
            self._sequences[attempt.original is None] += 1
            self._tokens[attempt.original is None] += len(attempt.guess.ids)

    def refuse(self, release_name: str) -> None:
        if self._tokens[True] > _MOST_FOREIGN * self._tokens.total():
            raise MismatchError(
                f"{release_name} was not made from this text: {self._sequences[True]:,} of "
                f"{self._sequences.total():,} sequences recovered from it are not in the text. "
                "Give all of the text that was encoded, or see what the release holds with "
                "`embleak tokens invert`."
            )


def judge_positive_control(scores: Scores, sequences: int) -> PositiveControl:
    accuracy = scores.measures["token_accuracy"].attack
    exact = scores.measures["exact_sequences"].attack
    return PositiveControl(sequences, exact, accuracy, accuracy.value >= _WORKING_ACCURACY)


def why_inconclusive(
    scores: Scores,
    control: PositiveControl,
    coverage: Coverage,
    *,
    can_verify: bool,
    unfit: str | None,
) -> str | None:
    """The reason that a low risk cannot be trusted, if there is one.

    `unfit` is what an attack would have to do, and cannot, to be a fair test of the defence.
    """
    if coverage.unmatched > _MOST_FOREIGN * coverage.attacked:
        return (
            f"{coverage.unmatched:,} of {coverage.attacked:,} recovered sequences were neither "
            "verified nor found in the text, so the text, encoder or layer may not be the release's"
        )
    if scores.risk.value >= LOW_RISK:
        return None
    if not control.passed:
        return (
            f"the attack read only {control.token_accuracy.value:.0%} of the tokens of known, "
            "undefended text, so it does not work on this encoder"
        )
    if unfit:
        return f"the risk is not established, since embleak has no attack that {unfit}"
    if can_verify and coverage.verified < coverage.attacked / 2:
        return (
            "the release is undefended, yet the attack could not reproduce most of its vectors; "
            "try again with public text of the same language and kind"
        )
    if scores.unknown_tokens > _MOST_FOREIGN * coverage.tokens_attacked:
        return (
            "much of the text is in a script that this encoder does not know, so the figures "
            "cannot show what an encoder for that script would give away"
        )
    return None
