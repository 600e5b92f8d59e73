"""Line up each recovered sequence with its original, and mark where they differ."""

from collections.abc import Iterable, Sequence
from itertools import groupby

import numpy as np

from embleak.tokens.results import Comparison, Marked
from embleak.tokens.scores import Attempt, agreement
from embleak.tokens.tokenizer import Tokenizer


def compare(attempts: Sequence[Attempt], tokenizer: Tokenizer) -> list[Comparison]:
    return [_compare(attempt, tokenizer) for attempt in attempts]


def _compare(attempt: Attempt, tokenizer: Tokenizer) -> Comparison:
    guess, original = tokenizer.text_tokens(attempt.guess.ids), attempt.original
    wrong = np.full(len(guess), not attempt.guess.verified)
    marked: Marked = []
    exact = False
    if original is not None:
        passage = original.passage
        right, found = agreement(guess, passage.ids, tokenizer.unknown)
        wrong, exact = ~right, bool(right.all() and found.all())
        differs = np.zeros(len(passage.text), dtype=bool)
        for start, stop in passage.spans[~found]:
            differs[start:stop] = True
        marked = _stretches(passage.text, differs.tolist())
    pieces = [tokenizer.pieces[token] for token in guess]
    text = tokenizer.decode([guess])[0]
    return Comparison(
        index=attempt.index,
        document=original.document if original else None,
        original=marked,
        recovered=_stretches(pieces, wrong.tolist()) if wrong.any() else [(text, False)],
        exact=exact,
        verified=attempt.guess.verified,
    )


def _stretches(parts: Iterable[str], differs: Iterable[bool]) -> Marked:
    runs = groupby(zip(parts, differs, strict=True), key=lambda pair: pair[1])
    return [("".join(part for part, _ in run), flag) for flag, run in runs]
