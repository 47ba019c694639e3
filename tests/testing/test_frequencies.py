import itertools
from collections import Counter

import numpy as np
import pandas as pd
import pytest
import torch
from scipy import stats

from samebits.testing import assert_frequencies
from samebits.testing.likelihood_ratio import compute_log_likelihood_ratio
from tests.testing.helpers import count_failures, raises_assertion_error


def enumerate_counts(n, bin_count):
    return np.array([(*c, n - sum(c)) for c in itertools.product(range(n + 1), repeat=bin_count - 1) if sum(c) <= n])


@pytest.mark.parametrize("false_alarm", [0.3, 0.01])
@pytest.mark.parametrize(("n", "probs"), [(40, [0.5, 0.5]), (14, [0.7, 0.29, 0.01]), (7, [0.25] * 4)])
def test_exact_failure_rate_of_small_sample_is_within_false_alarm(n, probs, false_alarm):
    failing = [
        c
        for c in enumerate_counts(n, len(probs))
        if raises_assertion_error(assert_frequencies, c, probs, false_alarm=false_alarm)
    ]
    assert 0 < stats.multinomial.pmf(failing, n, probs).sum() <= false_alarm


def test_likelihood_ratio_has_mean_one_or_less_for_uncertain_probabilities():
    probs, samples = np.array([0.6, 0.3, 0.1]), enumerate_counts(20, 3)

    def compute_mean(lower, upper):
        ratios = np.exp([compute_log_likelihood_ratio(counts, lower, upper) for counts in samples])
        return stats.multinomial.pmf(samples, 20, probs) @ ratios

    assert compute_mean(probs, probs) == pytest.approx(1, abs=1e-9)
    assert compute_mean(probs - [0.05, 0, 0], probs + [0, 0.02, 0.05]) < 1  # noqa: RUF005


@pytest.mark.parametrize(("n", "bin_count"), [(100, 8), (50, 500), (10**12, 100)])
def test_simulated_failure_rate_is_within_false_alarm(n, bin_count, numpy_rng):
    probs = numpy_rng.dirichlet([3] * bin_count)
    assert count_failures(numpy_rng.multinomial(n, probs, 600), probs, false_alarm=0.01) <= stats.binom.isf(
        1e-6, 600, 0.01
    )


def test_modulo_bias_fails(numpy_rng):
    with pytest.raises(AssertionError, match="out of bounds"):
        assert_frequencies(np.bincount(numpy_rng.integers(256, size=10**5) % 100))


def test_small_bias_in_many_bins_fails_joint_test(numpy_rng):
    weights = 1 + numpy_rng.choice([-0.02, 0.02], 10**4)
    assert_frequencies(numpy_rng.multinomial(4 * 10**6, np.full(10**4, 1e-4)))
    with pytest.raises(AssertionError, match="joint test of 10000 bins"):
        assert_frequencies(numpy_rng.multinomial(4 * 10**6, weights / weights.sum()))


def test_failure_message_lists_bins_and_deviations():
    with pytest.raises(AssertionError) as failure:
        assert_frequencies([[1000, 1500], [500, 1000]])
    _, excess_line, deficit_line = str(failure.value).splitlines()
    assert "bin 0, 1 has 1500 of 4000, expected 1000.0 (+50.00%;" in excess_line
    assert "bin 1, 0 has 500 of 4000, expected 1000.0 (-50.00%;" in deficit_line


@pytest.mark.parametrize("count_draws", [Counter, lambda draws: pd.Series(draws).value_counts()])
@pytest.mark.parametrize(
    ("labels", "probs"),
    [
        ("abc", set("abc")),
        ("abc", dict.fromkeys("cab", 1 / 3)),
        ("abc", pd.Series(1 / 3, list("bca"))),
        (range(3), [1 / 3] * 3),
    ],
)
def test_missing_or_unknown_category_fails(count_draws, labels, probs):
    assert_frequencies(count_draws([*labels] * 100), probs)
    with pytest.raises(AssertionError, match=f"category {labels[2]!r} has 0 of 200"):
        assert_frequencies(count_draws([*labels[:2]] * 100), probs)
    with pytest.raises(AssertionError, match="category 7, not in probs, has 1 of"):
        assert_frequencies(count_draws([*labels] * 100 + [7]), probs)
    with pytest.raises(ValueError, match="never appeared"):
        assert_frequencies(count_draws([*labels] * 100))


def test_mappings_are_aligned_by_label():
    assert_frequencies(Counter(b=900, a=100), {"a": 0.1, "b": 0.9})
    assert_frequencies(Counter(a=5), {"a"})
    assert_frequencies([100, 900], {1: 0.9, 0: 0.1})
    assert raises_assertion_error(assert_frequencies, Counter(b=100, a=900), {"a": 0.1, "b": 0.9})


def test_data_frames_are_aligned_by_row_and_column_label():
    probs = pd.DataFrame([[0.1, 0.2], [0.3, 0.4]], index=["a", "b"], columns=["x", "y"])
    counts = (probs * 10**4).round()
    assert_frequencies(counts.iloc[::-1, ::-1], probs)
    assert raises_assertion_error(assert_frequencies, counts.set_axis(["b", "a"]), probs)


def test_bfloat16_probs_that_require_grad_are_accepted():
    probs = torch.tensor([0.1, 0.9], dtype=torch.bfloat16, requires_grad=True)
    assert_frequencies(torch.tensor([10**9, 9 * 10**9]), probs)
    assert raises_assertion_error(assert_frequencies, torch.tensor([750, 250]), probs)


@pytest.mark.parametrize("probs", [[0.5, 0.5], [0.5, 0.5, 0], [0.125] * 8, [0.9, 0.1]])
def test_sample_size_error_is_raised_only_if_no_counts_can_fail(probs):
    rarest = np.eye(len(probs), dtype=int)[1]
    for n in itertools.count():
        try:
            assert raises_assertion_error(assert_frequencies, n * rarest, probs)
            break
        except ValueError:
            with pytest.raises(ValueError, match=f"able to fail, got n={n};"):
                assert_frequencies(np.random.default_rng(n).multinomial(n, probs), probs)
    assert probs[1] ** n <= 1e-9
    assert_frequencies(np.random.default_rng(n).multinomial(n, probs), probs)


def test_narrow_dtypes_and_series_are_accepted():
    assert_frequencies(np.full(10, 200, np.uint8), np.full(10, 0.1, np.float32), false_alarm=np.float32(1e-6))
    assert_frequencies(pd.Series([1e6, 3e6]), pd.Series([0.25, 0.75]))
    assert_frequencies([10**12 - 10**4, 10**4], np.array([1 - 1e-8, 1e-8], np.float32))


@pytest.mark.parametrize(
    ("arguments", "error", "message"),
    [
        (([50, -1],), ValueError, "expected counts >= 0"),
        (([0.5, 0.5],), ValueError, "expected counts to be an integer"),
        (([2**62] * 4,), ValueError, r"sum\(counts\)"),
        (([],), ValueError, "got n=0"),
        ((Counter(), {1, 2}), ValueError, "got n=0"),
        (([100],), ValueError, "at least 2 bins"),
        ((100,), TypeError, "counts"),
        (("many",), TypeError, "counts"),
        (([50, 50], [0.3, 0.3, 0.4]), ValueError, "minlength"),
        (([50, 50], [1, 1]), ValueError, r"sum\(probs\)=2"),
        (([50, 50], [np.nan, 1]), ValueError, r"probs\[0\].*nan"),
        (([50, 50], [1.5, -0.5]), ValueError, r"probs\[1\].*-0.5"),
        ((Counter(a=50, b=50), [0.5, 0.5]), TypeError, "expected a mapping.*got probs="),
        (([50, 50], {"a", "b"}), TypeError, "expected a mapping.*got counts="),
        ((pd.Series([50, 50], ["a", "a"]), {"a", "b"}), ValueError, "each category once"),
        ((np.ma.array([50, 50, 900], mask=[0, 0, 1]),), ValueError, "masked.*in counts"),
        (([50, 50], np.ma.array([0.5, 0.5], mask=[0, 1])), ValueError, "masked.*in probs"),
        ((pd.DataFrame({"a": [50], "b": [50]}), pd.DataFrame({"a": [0.5], "c": [0.5]})), ValueError, "labels of probs"),
    ],
)
def test_invalid_arguments_raise_specific_error(arguments, error, message):
    with pytest.raises(error, match=message):
        assert_frequencies(*arguments)


@pytest.mark.parametrize("false_alarm", [0, 1, -0.1, np.nan, "0.01", None, [0.1]])
def test_invalid_false_alarm_raises_error_naming_argument(false_alarm):
    with pytest.raises((TypeError, ValueError), match="false_alarm"):
        assert_frequencies([50, 50], false_alarm=false_alarm)


def test_assertions_fail_under_python_optimize(python):
    program = """
from samebits.testing import *
for call in (lambda: assert_frequencies([100, 0]), lambda: assert_distribution([0.5] * 100, lambda x: x)):
    try:
        call()
    except AssertionError:
        print(__debug__)
"""
    assert python(program, PYTHONOPTIMIZE="1").split() == ["False"] * 2
