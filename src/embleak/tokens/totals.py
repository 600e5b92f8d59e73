"""From counts for each sequence to an audit's figures, with their intervals."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from sacrebleu.metrics.bleu import BLEU

from embleak import stats
from embleak.options import LISTED
from embleak.stats import Compared
from embleak.tokens.tokenizer import Ids
from embleak.tokens.words import KINDS

RISK_MEASURES = ("exact_sequences", "token_accuracy", "rare_words")
ORDERS = 4
# Four columns each: the attack's hits and trials, then the control's.
COUNTED = ("exact_sequences", "token_accuracy", *KINDS, "precision_3gram", "precision_4gram")
# Then the attack's n-grams, the control's, the unknown tokens and the wrongly verified.
_GRAMS, _CONTROL_GRAMS = (slice(4 * len(COUNTED) + 10 * n, None) for n in range(2))
# With more sequences than this, neighbours in a document are resampled together.
_MOST_UNITS = 20_000


@dataclass(frozen=True)
class Counts:
    """A row for each sequence, or for a run of them."""

    documents: Ids  # -1 for none
    table: NDArray[np.int32]
    runs: NDArray[np.int32]  # (rows, 2): the attack's longest, and the control's

    def merged(self, firsts: Ids) -> Counts:
        """Each row from one of `firsts` up to the next becomes one."""
        table = np.add.reduceat(self.table, firsts, dtype=np.int32)
        return Counts(self.documents[firsts], table, np.maximum.reduceat(self.runs, firsts))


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
    documents: list[DocumentScore]  # of very many, the most exposed
    documents_measured: int
    resampled: str  # "documents" or "sequences"
    unknown_tokens: int
    wrongly_verified: int

    @property
    def risk(self) -> stats.Risk:
        return stats.worst({k: m for k, m in self.measures.items() if k in RISK_MEASURES})


def totalled(batches: Iterable[Counts], sequences: int, seed: int) -> Scores:
    """`sequences` is about how many the batches hold."""
    run, kept = sequences // _MOST_UNITS + 1, []
    for batch in batches:
        is_first = np.diff(batch.documents, prepend=-2) != 0
        is_first[::run] = True
        kept.append(vars(batch.merged(np.flatnonzero(is_first))).values())
    counts = Counts(*map(np.concatenate, zip(*kept, strict=True)))
    del kept

    many = len(np.unique(counts.documents)) >= stats.ENOUGH_DOCUMENTS
    units = counts.documents if many else np.arange(len(counts.documents))
    totals = stats.resampled_totals(counts.table, units, seed)
    found = {name: stats.measure_of(totals[:, 4 * n :][:, :4]) for n, name in enumerate(COUNTED)}
    if trials := int(totals[0, _GRAMS][ORDERS]):
        bleus = (
            np.array([_bleu(row[side]) for row in totals]) for side in (_GRAMS, _CONTROL_GRAMS)
        )
        found["bleu"] = stats.compare(next(bleus), next(bleus), trials, trials)
    documents, measured = _by_document(counts)
    return Scores(
        measures={name: measure for name, measure in found.items() if measure},
        longest_run=Compared(*counts.runs.max(axis=0).tolist()),
        documents=documents,
        documents_measured=measured,
        resampled="documents" if many else "sequences",
        unknown_tokens=int(totals[0, -2]),
        wrongly_verified=int(totals[0, -1]),
    )


def _bleu(totals: NDArray[np.number]) -> float:
    """From n-grams right and in all, for n of 1 to 4, and then both lengths."""
    *grams, length, reference_length = map(int, totals[: 2 * ORDERS + 2])
    score = BLEU.compute_bleu(
        grams[:ORDERS], grams[ORDERS:], length, reference_length, "none", effective_order=True
    )
    return min(score.score / 100, 1.0)


def _by_document(counts: Counts) -> tuple[list[DocumentScore], int]:
    order = np.argsort(counts.documents, kind="stable")[(counts.documents < 0).sum() :]
    counts = Counts(counts.documents[order], counts.table[order], counts.runs[order])
    counts = counts.merged(np.flatnonzero(np.diff(counts.documents, prepend=-1)))
    hits, trials = counts.table[:, 4 * COUNTED.index("token_accuracy") :][:, :2].T
    exposed = np.lexsort([-counts.runs[:, 0], -hits / np.maximum(trials, 1)])
    scores = []
    for at in np.sort(exposed[:LISTED]):
        row = counts.table[at]
        pairs = zip(COUNTED, row[::4].tolist(), row[1::4].tolist(), strict=False)
        rates = {name: hits / trials for name, hits, trials in pairs if trials}
        rates["bleu"] = _bleu(row[_GRAMS])
        document, longest = int(counts.documents[at]), int(counts.runs[at, 0])
        scores.append(DocumentScore(document, int(row[1]), rates, longest))
    return scores, len(exposed)
