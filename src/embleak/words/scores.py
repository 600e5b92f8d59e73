"""Score members, phrases and the words that only the private text has."""

import heapq
from collections.abc import Container, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from embleak import stats
from embleak.options import LISTED
from embleak.words.attacks.membership import FALSE_POSITIVES, Scores, cut_off
from embleak.words.counting import Text, among, merged, pair_keys
from embleak.words.vectors import Indices

_ROC_POINTS = 60


@dataclass(frozen=True)
class DocumentScore:
    document: int
    pairs: int  # of moved words, with repeats
    pairs_recovered: int
    new_words: int
    membership: float  # the attack's log-odds that it was trained on

    @property
    def exposure(self) -> float:
        """The share of its pairs recovered, pulled towards 0 for a document with few."""
        return self.pairs_recovered / (self.pairs + 10)


def members_found(members: Scores, non_members: Scores, seed: int) -> stats.Measure:
    """The share of members above all but 1% of the non-members. Both are resampled."""
    rng, count = np.random.default_rng(seed), len(non_members)
    draws = (rng.choice(non_members, count) for _ in range(stats.RESAMPLES))
    cuts = [cut_off(scores) for scores in (non_members, *draws)]
    rates = 1 - np.sort(members).searchsorted(cuts, "right") / len(members)
    rates[1:] = rng.binomial(len(members), rates[1:]) / len(members)
    # What scores that say nothing would find. Where non-members are few, it is well over 1%, and
    # varies more than resampling them shows.
    rank = int(FALSE_POSITIVES * count) + 1
    chance = np.append(rank / (count + 1), rng.beta(rank, count + 1 - rank, stats.RESAMPLES))
    return stats.compare(rates, chance, len(members), len(members))


def roc(members: Scores, non_members: Scores) -> list[tuple[float, float]]:
    """(false positives, true positives), at steps that are even on a log scale."""
    falling, count = np.append(np.sort(non_members)[::-1], -np.inf), len(non_members)
    allowed = np.unique(np.geomspace(1, count, _ROC_POINTS).round().astype(int)).tolist()
    return [(n / count, float((members > falling[n]).mean())) for n in (0, *allowed)]


def private_words(
    words: Sequence[str], known: Sequence[Container[str]], released: Container[str], seed: int
) -> stats.Measure | None:
    """Of the words in no `known` vocabulary, those in the release. None can be guessed."""
    own = [word for word in words if not any(word in vocabulary for vocabulary in known)]
    counts = np.array([(word in released, 1, 0, 1) for word in own], dtype=np.int64)
    return stats.measure(counts, np.arange(len(own)), seed) if own else None


def ngram_precision(
    phrases: Text, text: Text, public: Text, length: int, seed: int
) -> stats.Measure | None:
    """The control guesses as many runs, the commonest of public text. All number words alike."""
    starts, hashes = phrases.ngrams(length)
    if not len(starts):
        return None
    true = merged(text.ngrams(length)[1])
    distinct, counts = np.unique(public.ngrams(length)[1], return_counts=True)
    control = np.zeros(len(starts), dtype=bool)
    guessed = among(distinct[np.argsort(-counts, kind="stable")[: len(starts)]], true)
    control[: len(guessed)] = guessed
    ones = np.ones(len(starts), dtype=np.int64)
    table = np.stack(
        [among(hashes, true), ones, np.random.default_rng(seed).permutation(control), ones], axis=1
    )
    return stats.measure(table, phrases.sequences[starts], seed)


def verbatim_runs(phrases: Text, text: Text) -> Indices:
    """For each token of the phrases, the longest run that starts there and is in the text."""
    runs = np.zeros(len(phrases.ids), dtype=np.int64)
    places = [np.arange(len(side.ids)) for side in (phrases, text)]
    groups = [np.zeros_like(at) for at in places]  # equal for runs that are equal so far
    for length in range(1, len(phrases.ids) + 1):
        for number, side in enumerate((phrases, text)):
            at = places[number]
            ends = np.minimum(at + length - 1, len(side.ids) - 1)
            fits = (at + length <= len(side.ids)) & (side.sequences[ends] == side.sequences[at])
            places[number], groups[number] = at[fits], (groups[number] << 32 | side.ids[ends])[fits]
        shared = np.intersect1d(merged(groups[0]), merged(groups[1]), assume_unique=True)
        if not len(shared):
            break
        for number in range(2):
            kept = among(groups[number], shared)
            places[number] = places[number][kept]
            groups[number] = shared.searchsorted(groups[number][kept])
        runs[places[0]] = length
    return runs


def by_document(
    text: Text, claimed: Indices, new: NDArray[np.bool_], membership: Scores, window: int
) -> list[DocumentScore]:
    earlier, later = text.near(window)
    differ = text.ids[earlier] != text.ids[later]
    owners = text.documents[earlier[differ]]
    hits = among(pair_keys(text.ids[earlier], text.ids[later])[differ], claimed)
    with_new = merged((text.documents << 32 | text.ids)[new[text.ids]]) >> 32
    columns = (
        np.bincount(rows, minlength=text.size).tolist() for rows in (owners, owners[hits], with_new)
    )
    found = map(
        DocumentScore, range(text.size), *columns, membership.round(3).tolist(), strict=True
    )
    listed = heapq.nlargest(LISTED, found, key=lambda score: score.exposure)
    return sorted(listed, key=lambda score: score.document)
