"""Line up each recovered sequence with its original, and mark where they differ."""

from collections.abc import Iterable
from itertools import groupby

import numpy as np

from embleak.options import LISTED
from embleak.text.corpus import Corpus
from embleak.tokens.results import Comparison, Evidence, Marked
from embleak.tokens.scores import Attempt, agreement
from embleak.tokens.tokenizer import Tokenizer


class Gatherer:
    """Keeps as many comparisons as a page can show, and counts the rest."""

    def __init__(self, tokenizer: Tokenizer) -> None:
        self._tokenizer = tokenizer
        self._kept: list[Comparison] = []
        self._counts = {True: 0, False: 0}

    def add(self, attempt: Attempt) -> None:
        self._counts[exact := _is_exact(attempt, self._tokenizer)] += 1
        if self._counts[exact] <= LISTED:
            self._kept.append(compare(attempt, self._tokenizer))

    def of(self, corpus: Corpus) -> Evidence:
        names = [document.name for document in corpus.documents]
        return Evidence(names, self._kept, self._counts[True], self._counts[False])


def compare(attempt: Attempt, tokenizer: Tokenizer) -> Comparison:
    guess, original = tokenizer.text_tokens(attempt.guess.ids), attempt.original
    wrong = np.full(len(guess), not attempt.guess.verified)
    marked: Marked = []
    if original is not None:
        passage = original.passage
        right, found = agreement(guess, passage.ids, tokenizer.unknown)
        wrong, differs = ~right, np.zeros(len(passage.text), dtype=bool)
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
        exact=_is_exact(attempt, tokenizer),
        verified=attempt.guess.verified,
    )


def _is_exact(attempt: Attempt, tokenizer: Tokenizer) -> bool:
    guess, original = tokenizer.text_tokens(attempt.guess.ids), attempt.original
    is_equal = original is not None and np.array_equal(guess, original.passage.ids)
    return is_equal and tokenizer.unknown not in guess


def _stretches(parts: Iterable[str], differs: Iterable[bool]) -> Marked:
    runs = groupby(zip(parts, differs, strict=True), key=lambda pair: pair[1])
    return [("".join(part for part, _ in run), flag) for flag, run in runs]
