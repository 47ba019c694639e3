import math
import statistics
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
import torch
from scipy import special, stats

from samebits.testing import assert_distribution
from tests.testing.helpers import raises_assertion_error

SPARSE_DISTRIBUTION = stats.rv_discrete(values=([0, 2, 5], [0.2, 0.5, 0.3]))

CORRECT_SAMPLERS = {
    "normal": (lambda rng, n: rng.normal(size=n), stats.norm()),
    "unfrozen": (lambda rng, n: rng.normal(size=(n // 2, 2)), stats.norm),
    "newer normal": (lambda rng, n: rng.normal(size=n), stats.Normal()),
    "newer binomial": (lambda rng, n: rng.binomial(10, 0.6, n).astype(float), stats.Binomial(n=10, p=0.6)),
    "scalar cdf": (lambda rng, n: rng.normal(size=n).tolist(), statistics.NormalDist()),
    "scalar function": (lambda rng, n: rng.exponential(size=n), lambda x: -math.expm1(-x) if x > 0 else 0),
    "sorted": (lambda rng, n: np.sort(rng.normal(size=n)), special.ndtr),
    "float32 cdf": (lambda rng, n: rng.normal(size=n), lambda x: special.ndtr(x).astype(np.float32)),
    "float16": (lambda rng, n: rng.normal(size=n).astype(np.float16), stats.norm()),
    "few floats": (lambda rng, n: rng.normal(1e7, 2, n).astype(np.float32), stats.norm(1e7, 2)),
    "overflow": (lambda rng, n: rng.lognormal(0, 500, n), lambda x: special.ndtr(np.log(x.clip(0)) / 500)),
    "mixed": (lambda rng, n: rng.normal(size=n).clip(0), lambda x: special.ndtr(x) * (x >= 0)),
    "bool": (lambda rng, n: rng.random(n) < 0.3, stats.bernoulli(0.3)),
    "constant": (lambda rng, n: np.zeros(n, int), stats.poisson(0)),
    "series": (lambda rng, n: pd.Series(rng.poisson(4, n), dtype=float), stats.poisson(4)),
    "sparse": (lambda rng, n: SPARSE_DISTRIBUTION.rvs(size=n, random_state=rng), SPARSE_DISTRIBUTION),
    "shifted": (lambda rng, n: rng.poisson(4, n) + 0.5, stats.poisson(4, loc=0.5)),
    "uint8": (lambda rng, n: rng.integers(256, size=n, dtype=np.uint8), lambda k: (k + 1) / 256),
    "int64": (lambda rng, n: rng.integers(-(2**63), 2**63, n), lambda k: k / 2**64 + 0.5),
    "uint64": (lambda rng, n: ~rng.integers(5, size=n, dtype=np.uint64), lambda k: (int(k) - 2**64 + 6) / 5),
    "wide": (lambda rng, n: rng.poisson(1e6, n), stats.poisson(1e6)),
    "wide cdf": (lambda rng, n: rng.poisson(1e6, n).astype(np.float32), stats.poisson(1e6).cdf),
    "even only": (lambda rng, n: 2 * rng.poisson(1e4, n), lambda k: stats.poisson.cdf(k // 2, 1e4)),
    "tabulated heavy tail": (lambda rng, n: rng.zipf(1.5, n), stats.zipf(1.5)),
    "tabulated wide": (lambda rng, n: rng.binomial(10**5, rng.beta(2, 3, n)), stats.betabinom(10**5, 2, 3)),
}


@pytest.mark.parametrize("case", CORRECT_SAMPLERS)
def test_correct_sampler_passes_and_minimum_of_two_draws_fails(case, numpy_rng):
    draw, distribution = CORRECT_SAMPLERS[case]
    for n in (100, 10**5):
        assert_distribution(draw(numpy_rng, n), distribution)
    first, second = (numpy_rng.permutation(np.ravel(draw(numpy_rng, 2000))) for _ in range(2))
    assert raises_assertion_error(assert_distribution, np.minimum(first, second), distribution) == (case != "constant")


@pytest.mark.parametrize(
    ("case", "n"), [("normal", 12), ("normal", 300), ("sorted", 300), ("series", 30), ("wide cdf", 200)]
)
def test_simulated_failure_rate_is_within_false_alarm(case, n, numpy_rng):
    draw, distribution = CORRECT_SAMPLERS[case]
    samples = (draw(numpy_rng, n) for _ in range(300))
    failure_count = sum(
        raises_assertion_error(assert_distribution, values, distribution, false_alarm=0.01) for values in samples
    )
    assert failure_count <= stats.binom.isf(1e-6, 300, 0.01)


@pytest.mark.parametrize("distribution", [stats.norm(), special.ndtr])
@pytest.mark.parametrize("scale", [0.99, 1.01])
def test_one_percent_scale_error_fails(distribution, scale, numpy_rng):
    with pytest.raises(AssertionError, match=r"\(\S+, \S+\] has \d+ of \d+, expected \S+ \([+-]\d"):
        assert_distribution(numpy_rng.normal(0, scale, 10**6), distribution)


@pytest.mark.parametrize(("word_count", "n"), [(2**8, 100), (2**16, 5000), (2**32, 3 * 10**9)])
def test_modulo_bias_fails(word_count, n, numpy_rng):
    assert raises_assertion_error(
        assert_distribution, numpy_rng.integers(word_count, size=10**6) % n, stats.randint(0, n)
    )


@pytest.mark.parametrize("dtype", [int, float])
@pytest.mark.parametrize(
    ("draw", "distribution"),
    [
        (lambda rng, n: rng.poisson(4, n), stats.poisson(4)),
        (lambda rng, n: rng.poisson(1e6, n), stats.poisson(1e6)),
        (lambda rng, n: rng.poisson(1e6, n), stats.poisson(1e6).cdf),
        (lambda rng, n: rng.poisson(1e12, n), stats.poisson(1e12)),
        (lambda rng, n: rng.integers(2**40, size=n), stats.randint(0, 2**40)),
        (lambda rng, n: rng.geometric(1e-9, n), stats.geom(1e-9)),
    ],
)
def test_sample_without_odd_values_fails(draw, distribution, dtype, numpy_rng):
    values = draw(numpy_rng, 1000)
    assert_distribution(values.astype(dtype), distribution)
    assert raises_assertion_error(assert_distribution, (values + values % 2).astype(dtype), distribution)


@pytest.mark.parametrize("distribution", [stats.uniform(), lambda x: x])
def test_high_frequency_density_error_fails_joint_test(distribution, numpy_rng):
    values = numpy_rng.random(10**6)
    is_kept = numpy_rng.random(10**6) < 0.95 + 0.05 * np.sin(2 * np.pi * 200 * values)
    with pytest.raises(AssertionError, match="joint test"):
        assert_distribution(values[is_kept], distribution)


def test_integers_fail_against_continuous_distribution(numpy_rng):
    assert raises_assertion_error(assert_distribution, np.ceil(numpy_rng.normal(size=1000)).astype(int), stats.norm())


@pytest.mark.parametrize(("atom", "dtype"), [(0, int), (1, int), (0, float), (1, float)])
def test_constant_sample_fails_against_plain_cdf(atom, dtype):
    assert raises_assertion_error(assert_distribution, np.full(100, atom, dtype), stats.bernoulli(0.5).cdf)


@pytest.mark.parametrize(
    ("case", "invalid_value"),
    [
        *(("normal", invalid_value) for invalid_value in (np.nan, np.inf, -np.inf, 50.0)),
        *(("series", invalid_value) for invalid_value in (-1.0, 2.5)),
        ("newer binomial", 11.0),
        ("scalar function", -1e-9),
        ("sparse", 1),
        ("wide cdf", -1.0),
        ("tabulated heavy tail", 0),
    ],
)
def test_single_value_outside_support_fails(case, invalid_value, numpy_rng):
    draw, distribution = CORRECT_SAMPLERS[case]
    with pytest.raises(AssertionError, match=f"outside its support.*{invalid_value}"):
        assert_distribution(np.r_[draw(numpy_rng, 10**4), invalid_value], distribution)


def test_value_in_rounded_cdf_tail_passes_only_within_false_alarm(numpy_rng):
    values = numpy_rng.normal(size=1000)
    strict = {"false_alarm": 1e-15}  # below the probability that one of 1,000 values lies where a rounded CDF is 1
    assert_distribution(np.r_[values, 8.5], special.ndtr, **strict)
    assert raises_assertion_error(assert_distribution, np.r_[values, 8.5, 8.6], special.ndtr, **strict)
    assert raises_assertion_error(assert_distribution, np.r_[values, np.inf], special.ndtr, **strict)


def test_saturated_cdf_and_failing_ppf_cause_no_false_alarm(numpy_rng):
    def ppf(levels):
        raise RuntimeError("no convergence")

    distribution = SimpleNamespace(
        cdf=lambda x: np.where(x > 1e6, 1, stats.cauchy.cdf(x)), pdf=stats.cauchy.pdf, ppf=ppf
    )
    assert_distribution(np.r_[numpy_rng.standard_cauchy(10**4), 2e6], distribution)
    assert raises_assertion_error(assert_distribution, numpy_rng.normal(size=10**4), distribution)


def test_cells_argument_limits_cdf_evaluations(numpy_rng):
    points = []
    assert_distribution(numpy_rng.normal(size=10**6), lambda x: points.extend(x) or special.ndtr(x), cells=32)
    assert len(points) < 110


@pytest.mark.parametrize(
    ("n", "distribution"),
    [(0, stats.norm()), (5, stats.norm()), (20, stats.bernoulli(0.5)), (3, special.ndtr), (40, special.ndtr)],
)
def test_sample_too_small_to_fail_raises_value_error(n, distribution):
    with pytest.raises(ValueError, match=f"able to fail, got n={n};"):
        assert_distribution(np.arange(n) % 2, distribution)


@pytest.mark.parametrize(
    ("distribution", "error", "message"),
    [
        ("norm", TypeError, "got law='norm'"),
        (stats.poisson, TypeError, r"poisson\(mu\)"),
        (stats.norm(0, -1), ValueError, "expected valid parameters"),
        (stats.norm([0, 1]), ValueError, "single distribution"),
        (stats.norm([0, 1]).cdf, ValueError, "single distribution"),
        (stats.norm().pdf, ValueError, "non-decreasing"),
        (np.sqrt, ValueError, r"law.cdf\(-\S+\)=nan"),
        (SimpleNamespace(cdf=lambda x: None), ValueError, "missing value.*cdf"),
        (SimpleNamespace(cdf=lambda x: "0.5"), TypeError, "cdf"),
        (stats.betabinom(10**9, 500, 500), ValueError, "pass a CDF"),
    ],
)
def test_invalid_distribution_raises_specific_error(distribution, error, message, numpy_rng):
    with pytest.raises(error, match=message):
        assert_distribution(numpy_rng.normal(size=1000), distribution)


@pytest.mark.parametrize("values", [["a", "b"], [1j], None, [[1], [2, 3]], np.ma.masked_equal([1, 2], 1)])
def test_invalid_values_raise_error_naming_argument(values):
    with pytest.raises((TypeError, ValueError), match="values"):
        assert_distribution(values, stats.norm())


def test_tensor_that_requires_grad_is_tested_by_value(numpy_rng):
    values = torch.tensor(numpy_rng.normal(size=10**4), dtype=torch.float32, requires_grad=True)
    assert_distribution(values, stats.norm())
    assert raises_assertion_error(assert_distribution, 2 * values, stats.norm())


def test_bfloat16_values_raise_type_error_instead_of_false_alarm(numpy_rng):
    with pytest.raises(TypeError, match=r"values\.dtype=torch\.bfloat16"):
        assert_distribution(torch.tensor(numpy_rng.normal(size=10**5)).bfloat16(), stats.norm())
