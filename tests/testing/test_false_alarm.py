import math
from fractions import Fraction

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

from samebits.testing import count_bounds, draws_needed, false_alarm_rate
from tests.testing.helpers import count_failures


def compute_exact_rate(n, weights, low, high):
    """Return the rate as a fraction, by counting the draw sequences that satisfy the bounds, one bin at a time."""
    sequence_counts = {0: 1}
    for weight, min_count, max_count in zip(
        weights, *(np.broadcast_to(b, len(weights)).tolist() for b in (low, high)), strict=True
    ):
        previous, sequence_counts = sequence_counts, dict.fromkeys(range(n + 1), 0)
        for total, sequence_count in previous.items():
            for count in range(max(min_count, 0), min(max_count, n - total) + 1):
                sequence_counts[total + count] += sequence_count * math.comb(total + count, count) * weight**count
    return 1 - Fraction(sequence_counts[n], sum(weights) ** n)


def normalize_weights(weights):
    return np.divide(weights, sum(weights))


def test_rates_of_tvm_bounds_match_reference_values():
    assert false_alarm_rate(100, [1 / 8] * 8, 10, 15) == pytest.approx(0.96260976796014, abs=5e-15)
    assert false_alarm_rate(100, [1 / 8] * 8, 9, 16) == pytest.approx(0.8475230102527249, abs=5e-15)


@settings(max_examples=150)
@given(
    st.integers(0, 40),
    st.lists(st.tuples(st.integers(0, 9), st.integers(-1, 4), st.integers(0, 40)), min_size=1, max_size=6),
)
def test_rate_of_small_case_matches_exact_fraction(n, bins):
    weights, low, widths = np.array(bins).T.tolist()
    weights[0] += 1
    high = np.add(low, widths)
    expected = float(compute_exact_rate(n, weights, low, high))
    assert false_alarm_rate(n, normalize_weights(weights), low, high) == pytest.approx(expected, rel=1e-12, abs=0)


@pytest.mark.parametrize(
    "case",
    [(200, [1] * 5, 0, 130), (300, [1] * 8, 0, 298), (400, [99, 1], 0, [400, 90]), (300, [5, 3, 2], [60, 20, 5], 300)],
)
def test_very_small_rate_keeps_relative_precision(case):
    n, weights, low, high = case
    expected = float(compute_exact_rate(*case))
    assert 0 < expected < 1e-15
    assert false_alarm_rate(n, normalize_weights(weights), low, high) == pytest.approx(expected, rel=1e-12, abs=0)


@pytest.mark.parametrize(("low", "high"), [(880, 1120), (780, 1220), (0, 2000)])
def test_rate_of_large_case_is_within_bonferroni_bounds(low, high):
    union = 100 * (stats.binom.cdf(low - 1, 10**5, 0.01) + stats.binom.sf(high, 10**5, 0.01))
    assert union * (1 - union - 1e-10) <= false_alarm_rate(1e5, [0.01] * 100, low, high) <= union * (1 + 1e-10)


def test_fractional_and_infinite_bounds_are_accepted():
    probs = np.full((2, 5), 0.1, np.float32)
    assert false_alarm_rate(np.int8(50), probs, 1.2, np.inf) == pytest.approx(
        float(compute_exact_rate(50, [1] * 10, 2, 50))
    )


@pytest.mark.parametrize("false_alarm", [0.2, 1e-3, 1e-9])
@pytest.mark.parametrize(("n", "weights"), [(100, [1] * 8), (60, [90, 9, 1, 0]), (3, [1, 1])])
def test_count_bounds_are_valid_and_tight_for_each_tail(n, weights, false_alarm):
    low, high = count_bounds(n, normalize_weights(weights), false_alarm)
    assert compute_exact_rate(n, weights, low, high) <= false_alarm
    for weight, min_count, max_count in zip(weights, low, high, strict=True):
        for narrower in (([min_count + 1, 0], n), (0, [max_count - 1, n])):
            assert compute_exact_rate(n, [weight, sum(weights) - weight], *narrower) > false_alarm / (2 * len(weights))


@pytest.mark.parametrize(
    ("probs", "biased"),
    [([0.5, 0.5], [0.51, 0.49]), ([0.25] * 4, [0, 1 / 3, 1 / 3, 1 / 3]), ([0.5, 0.5, 0], [0.5, 0.499, 0.001])],
)
def test_draws_needed_detects_bias_and_quarter_of_it_does_not(probs, biased):
    def count_detections(n):
        return count_failures(np.random.default_rng(0).multinomial(n, biased, 150), probs)

    n = draws_needed(probs, biased, power=0.99)
    assert count_detections(n) >= 150 * 0.9
    assert count_detections(n // 4) < 150 * 0.9


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: false_alarm_rate(1e8, [0.5, 0.5], 0, 1), "expected n <= 10000000"),
        (lambda: false_alarm_rate(10, np.full(10**6, 1e-6), 0, 1), r"probs\.size"),
        (lambda: false_alarm_rate(2.5, [0.5, 0.5], 0, 1), "expected an integer, got n=2.5"),
        (lambda: false_alarm_rate(10, [0.5, 0.5], 6, 4), "low to be at most high"),
        (lambda: false_alarm_rate(10, [0.5, 0.5], 0, np.nan), "high to be a number"),
        (lambda: false_alarm_rate(10, [0.5, 0.5], [1, 2, 3], 9), r"low\.shape=\(3,\)"),
        (lambda: count_bounds(10, [0.5, 0.6]), r"sum\(probs\)=1\.1"),
        (lambda: count_bounds(10, [0.5, 0.5], 0), "false_alarm"),
        (lambda: draws_needed([0.5, 0.5], [0.5, 0.5]), "draws can detect"),
        (lambda: draws_needed([0.5, 0.5], [0.5, 0.25, 0.25]), "shape of probs"),
        (lambda: draws_needed([0.5, 0.5], [0.4, 0.6], power=1), "power"),
        (lambda: draws_needed(pd.Series([0.5, 0.5], ["a", "b"]), pd.Series([0.4, 0.6], ["a", "c"])), "labels of probs"),
        (lambda: false_alarm_rate(10, [0.5, 0.5], np.ma.masked_equal([0, 4], 4), 9), "masked.*in low"),
    ],
)
def test_invalid_arguments_raise_specific_error(call, message):
    with pytest.raises(ValueError, match=message):
        call()


def test_series_arguments_are_aligned_with_probs_by_label():
    probs, biased, low, high = (pd.Series(x, ["a", "b"]) for x in ([0.2, 0.8], [0.21, 0.79], [10, 70], [25, 95]))
    assert draws_needed(probs, biased[::-1]) == draws_needed([0.2, 0.8], [0.21, 0.79])
    assert false_alarm_rate(100, probs, low[::-1], high[::-1]) == false_alarm_rate(100, [0.2, 0.8], [10, 70], [25, 95])


def test_draws_needed_meets_minimum_sample_size():
    n = draws_needed([0.5, 0.5, 0], [0, 0, 1])
    assert not count_failures([[n // 2, n - n // 2, 0]], [0.5, 0.5, 0])
