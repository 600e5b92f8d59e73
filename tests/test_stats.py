import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import binomtest

from embleak import stats

rows = st.integers(1, 30).flatmap(
    lambda n: st.tuples(st.integers(0, n), st.just(n), st.integers(0, n), st.just(n))
)


@given(rows)
def test_wilson_agrees_with_scipy(row):
    hits, trials, *_ = row
    expected = binomtest(hits, trials).proportion_ci(method="wilson")
    found = stats.wilson(hits / trials, trials)
    assert (found.low, found.high) == pytest.approx((expected.low, expected.high), abs=1e-9)


def test_risk_is_the_share_of_what_the_control_left():
    assert stats.risk([0.6, 0.1, 1, 1], [0.2, 0.2, 0.2, 1]) == pytest.approx([0.5, 0, 1, 0])


@given(st.lists(rows, min_size=1, max_size=12))
def test_intervals_hold_their_value_and_cover_wilsons(counts):
    found = stats.measure(np.array(counts), range(len(counts)), seed=0)
    wilson = stats.wilson(found.attack.value, found.trials)
    assert found.attack.low <= wilson.low < wilson.high <= found.attack.high
    for estimate in (found.attack, found.control, found.risk):
        assert 0 <= estimate.low <= estimate.value <= estimate.high <= 1


def test_documents_that_differ_widen_the_interval():
    counts = np.array([[1, 1, 0, 1]] * 500 + [[0, 1, 0, 1]] * 500)
    by_row = stats.measure(counts, range(1000), seed=0).attack
    by_document = stats.measure(counts, np.arange(1000) // 50, seed=0).attack
    assert by_row.high - by_row.low < 0.07
    assert by_document.high - by_document.low > 0.35


def test_intervals_cover_the_true_rate_of_clustered_data():
    rng = np.random.default_rng(0)
    covered = 0
    for _ in range(100):
        hits = rng.binomial(40, rng.beta(2, 2, size=30))
        counts = np.stack([hits, np.full(30, 40), 0 * hits, np.full(30, 40)], axis=1)
        found = stats.measure(counts, range(30), seed=0).attack
        covered += found.low <= 0.5 <= found.high
    assert covered >= 88


def test_the_worst_measure_is_named_and_no_upper_bound_is_hidden():
    sure = stats.measure(np.array([[300, 1000, 0, 1000]]), [0], seed=0)
    vague = stats.measure(np.array([[0, 2, 0, 2]]), [0], seed=0)
    worst = stats.worst({"sure": sure, "vague": vague})
    assert (worst.measure, worst.value, worst.high) == ("sure", 0.3, vague.risk.high)
    assert worst.high > sure.risk.high
