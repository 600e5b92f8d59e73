"""Compare recovered sequences with the originals, beside the control."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from difflib import SequenceMatcher
from itertools import groupby

import numpy as np
from numpy.typing import NDArray
from sacrebleu.metrics.bleu import BLEU

from embleak.tokens.attacks.base import Guess
from embleak.tokens.control import Control
from embleak.tokens.originals import Original
from embleak.tokens.tokenizer import Ids, Tokenizer
from embleak.tokens.totals import COUNTED, ORDERS, Counts, Scores, totalled
from embleak.tokens.words import KINDS, Lexicon, words

# Sequences that are scored together. A name is known by how it is written in these.
_AT_ONCE = 2500
# Sequences of equal length are out of step if alignment finds more than this many further tokens.
_OUT_OF_STEP = 3


@dataclass(frozen=True)
class Attempt:
    """One attacked sequence of the release."""

    index: int
    guess: Guess
    original: Original | None  # None where nothing in the text is like the guess
    pool: int | None = None  # shared with the sequences that it was shuffled with

    def length(self, tokenizer: Tokenizer) -> int:
        """The tokens that there were to recover."""
        original = self.original
        return len(original.passage.ids if original else tokenizer.text_tokens(self.guess.ids))


class Scorer:
    def __init__(self, public: Sequence[str], tokenizer: Tokenizer, seed: int) -> None:
        self._tokenizer, self._seed = tokenizer, seed
        self.lexicon = Lexicon(public, tokenizer)
        self._control = Control(public, tokenizer, self.lexicon)

    def __call__(self, attempts: Iterable[Attempt], expected: int = 0) -> Scores:
        """Score about `expected` attempts, in the release's order. One without an original is wrong
        throughout."""
        runs = _Runs(), _Runs()
        counts = (self._count(batch, runs) for batch in _batches(attempts))
        return totalled(counts, expected, self._seed)

    def _count(self, attempts: Sequence[Attempt], runs: tuple[_Runs, _Runs]) -> Counts:
        tokenizer = self._tokenizer
        guessed = [tokenizer.text_tokens(attempt.guess.ids) for attempt in attempts]
        originals = [attempt.original for attempt in attempts]
        true = [o.passage.ids if o else ids[:0] for o, ids in zip(originals, guessed, strict=True)]
        documents = np.array([o.document if o else -1 for o in originals])
        lengths = [attempt.length(tokenizer) for attempt in attempts]

        reference = tokenizer.decode(true)
        attack = self._texts(guessed)
        control = self._texts([self._control.sentence(length) for length in lengths])
        grams = [_ngram_counts(texts, reference) for texts in (attack, control)]
        counts = {
            "exact_sequences": [
                (a == r and bool(r), 1, c == r and bool(r), 1)
                for a, c, r in zip(attack, control, reference, strict=True)
            ],
            "token_accuracy": [
                (self._hits(g, t), n, self._hits(self._control.tokens(n), t), n)
                for g, t, n in zip(guessed, true, lengths, strict=True)
            ],
            **self._word_counts(attempts, attack, lengths),
            **{
                f"precision_{n}gram": np.hstack([g[:, [n - 1, ORDERS + n - 1]] for g in grams])
                for n in (3, 4)
            },
        }
        checks = [
            ((t == tokenizer.unknown).sum(), a.guess.verified and not np.array_equal(g, t))
            for a, g, t in zip(attempts, guessed, true, strict=True)
        ]
        columns = [np.array(counts[name]) for name in COUNTED]
        table = np.hstack([*columns, *grams, np.array(checks)], dtype=np.int32)
        longest = [
            list(map(r, attempts, t, reference, strict=True))
            for r, t in zip(runs, (attack, control), strict=True)
        ]
        return Counts(documents, table, np.array(longest, dtype=np.int32).T)

    def _texts(self, guesses: Sequence[Ids]) -> list[str]:
        """Guesses as text, with the unknown-token mark made unlike anything in an original."""
        texts = self._tokenizer.decode(guesses)
        if self._tokenizer.unknown < 0:
            return texts
        mark = self._tokenizer.pieces[self._tokenizer.unknown].strip()
        return [text.replace(mark, "\0") for text in texts]

    def _hits(self, guess: Ids, true: Ids) -> int:
        return int(agreement(guess, true, self._tokenizer.unknown)[1].sum())

    def _word_counts(
        self, attempts: Sequence[Attempt], recovered: Sequence[str], lengths: Sequence[int]
    ) -> dict[str, list[tuple[int, int, int, int]]]:
        """Recall of each kind of word, in any order, within its sequence or its pool."""
        counts: dict[str, list[tuple[int, int, int, int]]] = {kind: [] for kind in KINDS}
        notable = self.lexicon.notable(
            [a.original.passage.text if a.original else "" for a in attempts]
        )
        pools = [-1 - at if a.pool is None else a.pool for at, a in enumerate(attempts)]
        for _, members in groupby(range(len(attempts)), pools.__getitem__):
            places = list(members)
            found, length = (
                words(" ".join(recovered[at] for at in places)),
                sum(lengths[at] for at in places),
            )
            for kind in KINDS:
                attack, control = Counter(found), Counter(self._control.words(kind, length))
                for wanted in (notable[at][kind] for at in places):
                    size = len(wanted)
                    counts[kind].append((_take(wanted, attack), size, _take(wanted, control), size))
        return counts


def _batches(attempts: Iterable[Attempt]) -> Iterator[list[Attempt]]:
    """Of whole pools."""
    batch: list[Attempt] = []
    for attempt in attempts:
        if len(batch) >= _AT_ONCE and (attempt.pool is None or attempt.pool != batch[-1].pool):
            yield batch
            batch = []
        batch.append(attempt)
    yield batch


def agreement(guess: Ids, true: Ids, unknown: int) -> tuple[NDArray[np.bool_], NDArray[np.bool_]]:
    """Which tokens of each are right: by position, or by alignment if they are out of step."""
    right = (guess == true) & (true != unknown) if len(guess) == len(true) else None
    if right is not None and (~right).sum() <= _OUT_OF_STEP:
        return right, right
    in_guess, in_true = np.zeros(len(guess), dtype=bool), np.zeros(len(true), dtype=bool)
    matcher = SequenceMatcher(None, guess.tolist(), true.tolist(), autojunk=False)
    for start, true_start, size in matcher.get_matching_blocks():
        in_guess[start : start + size] = in_true[true_start : true_start + size] = True
    in_guess, in_true = in_guess & (guess != unknown), in_true & (true != unknown)
    if right is not None and in_true.sum() <= right.sum() + _OUT_OF_STEP:
        return right, right
    return in_guess, in_true


def _take(wanted: Iterable[str], found: Counter[str]) -> int:
    """How many were found. Each guess counts once."""
    shared = Counter(wanted) & found
    found.subtract(shared)
    return shared.total()


def _ngram_counts(texts: Sequence[str], references: Sequence[str]) -> NDArray[np.int64]:
    """(texts, 10): n-grams right and in all for n of 1 to 4, then both lengths."""
    bleu = BLEU(effective_order=True)
    scores = (bleu.sentence_score(t, [r]) for t, r in zip(texts, references, strict=True))
    return np.array([[*s.counts, *s.totals, s.sys_len, s.ref_len] for s in scores])


class _Runs:
    """The most words in a row that are right in a sequence, counting back into the sequences
    before it where those were attacked too."""

    def __init__(self) -> None:
        self._carried = 0
        self._previous: tuple[int, int | None] | None = None

    def __call__(self, attempt: Attempt, text: str, reference: str) -> int:
        found, true = words(text.replace("\0", " 0unknown0 ")), words(reference)
        document = attempt.original.document if attempt.original else None
        carried = self._carried * (self._previous == (attempt.index - 1, document))
        self._previous = (attempt.index, document)
        if found == true:
            self._carried = carried + len(true)
            return self._carried
        blocks = SequenceMatcher(None, found, true, autojunk=False).get_matching_blocks()
        ends = (len(found), len(true))
        self._carried = max(b.size for b in blocks if (b.a + b.size, b.b + b.size) == ends)
        return max(b.size + carried * (b.a == b.b == 0) for b in blocks)
