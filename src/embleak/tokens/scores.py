"""Compare recovered sequences with the originals, beside the control."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from difflib import SequenceMatcher
from itertools import groupby

import numpy as np
from numpy.typing import NDArray
from sacrebleu.metrics.bleu import BLEU

from embleak import stats
from embleak.stats import Compared
from embleak.tokens.attacks.base import Guess
from embleak.tokens.control import Control
from embleak.tokens.originals import Original
from embleak.tokens.tokenizer import Ids, Tokenizer
from embleak.tokens.words import KINDS, Lexicon, words

RISK_MEASURES = ("exact_sequences", "token_accuracy", "rare_words")
_ORDERS = 4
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


@dataclass(frozen=True)
class DocumentScore:
    document: int
    sequences: int
    rates: dict[str, float]  # the attack's, for each measure that the document has trials for
    longest_run: int


@dataclass(frozen=True)
class Scores:
    measures: dict[str, stats.Measure]  # one without trials, such as names, is left out
    longest_run: Compared  # in words
    documents: list[DocumentScore]
    resampled: str  # "documents" or "sequences"
    unknown_tokens: int
    wrongly_verified: int

    @property
    def risk(self) -> stats.Risk:
        return stats.worst({k: m for k, m in self.measures.items() if k in RISK_MEASURES})


class Scorer:
    def __init__(self, public: Sequence[str], tokenizer: Tokenizer, seed: int) -> None:
        self._tokenizer, self._seed = tokenizer, seed
        self.lexicon = Lexicon(public, tokenizer)
        self._control = Control(public, tokenizer, self.lexicon)

    def __call__(self, attempts: Sequence[Attempt]) -> Scores:
        """Score attempts in the release's order. One without an original is wrong throughout."""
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
                f"precision_{n}gram": np.hstack([g[:, [n - 1, _ORDERS + n - 1]] for g in grams])
                for n in (3, 4)
            },
        }
        tables = {name: np.array(rows, dtype=np.int64) for name, rows in counts.items()}

        many = len(set(documents.tolist())) >= stats.ENOUGH_DOCUMENTS
        units = documents if many else np.arange(len(attempts))
        found = {name: stats.measure(table, units, self._seed) for name, table in tables.items()}
        found["bleu"] = self._bleu(grams[0], grams[1], units)
        runs = _longest_runs(attempts, attack, reference)
        return Scores(
            measures={name: measure for name, measure in found.items() if measure},
            longest_run=Compared(max(runs), max(_longest_runs(attempts, control, reference))),
            documents=_by_document(documents, tables, grams[0], runs),
            resampled="documents" if many else "sequences",
            unknown_tokens=sum(int((ids == tokenizer.unknown).sum()) for ids in true),
            wrongly_verified=sum(
                attempt.guess.verified and not np.array_equal(g, t)
                for attempt, g, t in zip(attempts, guessed, true, strict=True)
            ),
        )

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

    def _bleu(
        self, attack: NDArray[np.int64], control: NDArray[np.int64], units: NDArray[np.int64]
    ) -> stats.Measure | None:
        totals = stats.resampled_totals(np.hstack([attack, control]), units, self._seed)
        attacks, controls = (np.array(list(map(_bleu, part))) for part in np.hsplit(totals, 2))
        trials = int(attack[:, _ORDERS].sum())
        return stats.compare(attacks, controls, trials, trials) if trials else None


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


def _bleu(totals: NDArray[np.number]) -> float:
    *grams, length, reference_length = map(int, totals)
    score = BLEU.compute_bleu(
        grams[:_ORDERS], grams[_ORDERS:], length, reference_length, "none", effective_order=True
    )
    return min(score.score / 100, 1.0)


def _longest_runs(
    attempts: Sequence[Attempt], texts: Sequence[str], references: Sequence[str]
) -> list[int]:
    """For each sequence, the most words in a row that are right, counting back into the sequences
    before it where those were attacked too."""
    runs: list[int] = []
    carried, previous = 0, None
    for attempt, text, reference in zip(attempts, texts, references, strict=True):
        found, true = words(text.replace("\0", " 0unknown0 ")), words(reference)
        document = attempt.original and attempt.original.document
        carried *= previous == (attempt.index - 1, document)
        previous = (attempt.index, document)
        if found == true:
            runs.append(carried := carried + len(true))
            continue
        blocks = SequenceMatcher(None, found, true, autojunk=False).get_matching_blocks()
        sizes = [(b.size + carried * (b.a == b.b == 0), b) for b in blocks]
        runs.append(max(size for size, _ in sizes))
        ends = (len(found), len(true))
        carried = max(b.size for _, b in sizes if (b.a + b.size, b.b + b.size) == ends)
    return runs


def _by_document(
    documents: NDArray[np.int64],
    tables: dict[str, NDArray[np.int64]],
    grams: NDArray[np.int64],
    runs: Sequence[int],
) -> list[DocumentScore]:
    members: dict[int, list[int]] = {}
    for row, document in enumerate(documents.tolist()):
        members.setdefault(document, []).append(row)
    members.pop(-1, None)
    scores = []
    for document, rows in sorted(members.items()):
        totals = {name: table[rows].sum(axis=0).tolist() for name, table in tables.items()}
        rates = {name: hits / trials for name, (hits, trials, *_) in totals.items() if trials}
        rates["bleu"] = _bleu(grams[rows].sum(axis=0))
        scores.append(DocumentScore(document, len(rows), rates, max(runs[row] for row in rows)))
    return scores
