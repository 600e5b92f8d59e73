from collections import Counter
from itertools import combinations

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import average_precision_score, f1_score, roc_auc_score

from embleak.words import pair_scores, scores
from embleak.words.attacks.base import Guess, best_threshold
from embleak.words.counting import Text, among, pair_keys, pair_words

LETTERS = list("abcdef")
sequences = st.lists(st.lists(st.sampled_from(LETTERS), max_size=9), min_size=1, max_size=4)
judged = st.lists(st.tuples(st.integers(0, 5), st.booleans()), min_size=2, max_size=30).filter(
    lambda rows: len({true for _, true in rows}) == 2
)


def text_of(lists):
    return Text.of([sequence] for sequence in lists).over(LETTERS)


@given(sequences, st.integers(1, 5))
def test_pairs_are_those_of_a_plain_count(lists, window):
    expected = Counter(
        tuple(sorted((a, b)))
        for sequence in lists
        for (i, a), (j, b) in combinations(enumerate(sequence), 2)
        if j - i <= window and a != b
    )
    pairs = text_of(lists).pairs(window)
    words = [(LETTERS[a], LETTERS[b]) for a, b in zip(*pair_words(pairs.keys), strict=True)]
    assert dict(zip(words, pairs.counts, strict=True)) == expected


@given(sequences, st.data())
def test_selecting_documents(lists, data):
    chosen = data.draw(st.lists(st.integers(0, len(lists) - 1), max_size=5))
    selected = text_of(lists).select(np.array(chosen, dtype=int))
    assert selected.lists() == [lists[number] for number in chosen if lists[number]]


@given(sequences, sequences)
def test_the_longest_run_and_the_precision_are_those_of_a_plain_search(phrases, lists):
    def runs(side, n):
        return [tuple(s[at : at + n]) for s in side for at in range(len(s) - n + 1)]

    longest = max(
        (n for n in range(1, 10) if set(runs(phrases, n)) & set(runs(lists, n))), default=0
    )
    guessed, text = text_of(phrases), text_of(lists)
    assert scores.verbatim_runs(guessed, text).max(initial=0) == longest
    right = [run in runs(lists, 3) for run in runs(phrases, 3)]
    found = scores.ngram_precision(guessed, text, text_of([]), 3, seed=0)
    assert found.attack.value == pytest.approx(np.mean(right)) if right else found is None


@given(judged)
def test_ranking_agrees_with_scikit_learn(rows):
    values, true = map(np.array, zip(*sorted(rows, reverse=True), strict=True))
    weights = np.arange(1.0, len(rows) + 1)
    expected = [
        f(true, values, sample_weight=weights) for f in (average_precision_score, roc_auc_score)
    ]
    assert pair_scores.ranking(values, true, weights) == pytest.approx(expected)


@given(judged)
def test_the_threshold_is_the_best(rows):
    values, true = map(np.array, zip(*rows, strict=True))
    threshold, f1 = best_threshold(values, true, true.sum())
    assert f1 == pytest.approx(f1_score(true, values >= threshold))
    assert f1 == pytest.approx(max(f1_score(true, values >= value) for value in set(values)))


def test_sampling_the_pairs_hardly_changes_the_figures(monkeypatch):
    rng = np.random.default_rng(0)
    text = Text.of([[list(map(str, rng.integers(600, size=900)))]])
    truth, every = text.pairs(5), pair_keys(*np.triu_indices(len(text.words), 1))
    values = (rng.normal(size=len(every)) + 2 * among(every, truth.keys)).astype(np.float32)
    guess = Guess(every[values > 2], values[values > 2], lambda k: values[every.searchsorted(k)])
    claims = dict.fromkeys(("attack", "word_list", "control"), pair_scores.Claims(guess, 2.2))

    true = among(every, truth.keys)
    monkeypatch.setattr(pair_scores, "_RANKED", 20_000)
    found = pair_scores.score_pairs(claims, text, truth, np.zeros(0, int), seed=0).overall.attack
    assert found.f1 == pytest.approx(f1_score(true, values >= 2.2))
    assert found.auc == pytest.approx(roc_auc_score(true, values), abs=0.003)
    assert found.average_precision == pytest.approx(
        average_precision_score(true, values), abs=0.005
    )


def test_members_are_counted_above_all_but_one_percent_of_the_others():
    others = np.arange(200.0)
    found = scores.members_found(np.array([196.5, 197, 197.5, 500]), others, seed=0)
    assert found.attack.value == 0.5
    assert (0.01, 0.5) in scores.roc(np.array([196.5, 197, 197.5, 500]), others)


@pytest.mark.parametrize("count", [12, 300])
def test_scores_that_say_nothing_give_no_risk_of_membership(count):
    rng = np.random.default_rng(0)
    lows = [
        scores.members_found(rng.normal(size=100), rng.normal(size=count), seed=0).risk.low
        for _ in range(30)
    ]
    assert np.count_nonzero(lows) <= 3
