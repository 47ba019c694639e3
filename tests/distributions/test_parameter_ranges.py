"""Test every parameter over its entire range."""

import copy
import inspect
import itertools
import math

import numpy as np
import pytest
from scipy import special

from samebits.distributions.registry import UNIVARIATE_METHODS
from tests.cases import CASES
from tests.statistics import assert_proportion

INF = math.inf
SUPPORT = {
    **dict.fromkeys(
        ["standard_gamma", "gamma", "chisquare", "f", "noncentral_chisquare", "noncentral_f"], lambda *p: (0, INF)
    ),
    **dict.fromkeys(["exponential", "lognormal", "rayleigh", "pareto", "weibull", "wald"], lambda *p: (0, INF)),
    **dict.fromkeys(["normal", "laplace", "logistic", "gumbel", "standard_t", "log_gamma"], lambda *p: (-INF, INF)),
    **dict.fromkeys(["beta", "power", "bernoulli"], lambda *p: (0, 1)),
    **dict.fromkeys(["geometric", "logseries", "zipf"], lambda *p: (1, 2**63 - 1)),
    **dict.fromkeys(["poisson", "negative_binomial"], lambda *p: (0, 2**63 - 1)),
    "uniform": lambda low, high: (low, high),
    "integers": lambda low, high: (low, high - 1),
    "triangular": lambda left, mode, right: (left, right),
    "vonmises": lambda mu, kappa: (-math.pi, math.pi),
    "truncated_normal": lambda lower, upper, loc, scale: (lower, upper),
    "binomial": lambda n, p: (n if p == 1 else 0, n if p else 0),
    "hypergeometric": lambda ngood, nbad, n: (max(n - nbad, 0), min(ngood, n)),
}
FIRST_CASES = {case.method: case for case in reversed(CASES) if case.arguments}
FLOATS = [
    math.nan,
    INF,
    -INF,
    0.0,
    -0.0,
    -1.0,
    5e-324,
    1e-300,
    1 - 2**-53,
    1.0,
    1 + 2**-52,
    1e300,
    1.7976931348623157e308,
]
INTEGERS = [-1, 0, 1, 2, 2**53 + 1, 2**62, 2**63 - 1, 2**63, 10**30]


def generate_parameter(numpy_rng, prototype):
    strategy = numpy_rng.integers(5)
    if isinstance(prototype, int):
        return (
            INTEGERS[numpy_rng.integers(len(INTEGERS))]
            if strategy == 0
            else int(2 ** numpy_rng.uniform(0, 63 if strategy > 2 else 10))
        )
    if strategy == 0:
        return FLOATS[numpy_rng.integers(len(FLOATS))]
    if strategy == 1:
        return 1 + float(numpy_rng.choice([-1, 1])) * 2 ** numpy_rng.uniform(-53, 0)
    return float(numpy_rng.choice([-1, 1, 1, 1])) * 10 ** numpy_rng.uniform(
        *[(-324, 308), (-20, 20), (-2, 3)][strategy - 2]
    )


@pytest.mark.parametrize("method", FIRST_CASES)
def test_random_parameters_raise_or_give_equal_scalar_and_array_values_in_support(method, rng):
    """An error names a parameter and leaves the position unchanged."""
    numpy_rng, draw, accepted = np.random.default_rng(1), getattr(rng, method), []
    names = list(inspect.signature(draw).parameters)[: len(FIRST_CASES[method].arguments)]
    for _ in range(2500):
        arguments, position = (
            [generate_parameter(numpy_rng, prototype) for prototype in FIRST_CASES[method].arguments],
            rng.position,
        )
        try:
            values = draw(*arguments, size=40)
        except ValueError as error:
            assert any(name in str(error) for name in names), error  # noqa: PT017
            assert rng.position == position
            continue
        low, high = SUPPORT[method](*arguments)
        assert all(low <= value <= high for value in values.tolist()), arguments
        rng.position = position
        assert [draw(*arguments) for _ in range(3)] == values[:3].tolist(), arguments
        rng.position = len(accepted)
        accepted.append((*arguments, draw(*arguments)))
    assert len(accepted) > 100
    *columns, expected = (np.array(column, object) for column in zip(*accepted, strict=True))
    rng.position = 0
    assert draw(*columns).tolist() == expected.tolist()


@pytest.mark.parametrize("method", FIRST_CASES)
def test_special_parameter_values_raise_or_give_values_in_support(method, rng):
    """Random parameters rarely hit these values, and never pass a float for an integer parameter."""
    draw, valid_arguments, entry = getattr(rng, method), FIRST_CASES[method].arguments, UNIVARIATE_METHODS[method]
    names = list(inspect.signature(draw).parameters)[: len(valid_arguments)]
    for index, special_value, size in itertools.product(range(len(valid_arguments)), FLOATS + INTEGERS, (None, 40)):
        arguments, position = (*valid_arguments[:index], special_value, *valid_arguments[index + 1 :]), rng.position
        try:
            values = np.ravel(draw(*arguments, size=size))
        except ValueError as error:
            assert any(name in str(error) for name in names), error  # noqa: PT017
            assert rng.position == position
            continue
        assert not math.isnan(special_value), arguments
        arguments = [type(prototype)(value) for prototype, value in zip(valid_arguments, arguments, strict=True)]
        low, high = SUPPORT[method](*arguments)
        assert all(low <= value <= high for value in values.tolist()), arguments
        parameters = dict(zip(entry.distribution.parameters, [*arguments, 1], strict=False))  # 1 is `excluded`
        assert entry.is_in_support(values, values.dtype, parameters), arguments


def test_small_shapes_underflow_at_the_exact_rate(rng):
    assert_proportion(rng.standard_gamma(1e-3, 10**6) == 0, 2 ** (-1075 / 1000) / special.gamma(1.001))
    logs = rng.log_gamma(1e-3, 10**6)
    assert np.isfinite(logs).all()
    assert logs.mean() == pytest.approx(-1000.576, abs=7)
    middle_probability = special.betainc(0.01, 0.01, 0.6) - special.betainc(0.01, 0.01, 0.4)
    values = rng.beta(0.01, 0.01, 10**6, dtype=np.float32)
    assert not np.isnan(values).any()
    assert_proportion(abs(values - 0.5) < 0.1, middle_probability)
    assert set(rng.beta(1e-49, 1e-40, 1000)) == {0}


@pytest.mark.parametrize(
    ("call", "mean", "variance"),
    [
        *((f"poisson({lam}", lam, lam) for lam in (1e14, 1e15, 1e16, 1e17, 1e18)),
        ("binomial(10**18, 1e-16", 100, 100),
        ("binomial(2**61, 1e-18", 2.305843, 2.305843),
        ("binomial(2**62, 0.5", 2**61, 2**60),
        ("hypergeometric(10**15, 10**15, 10**9", 5e8, 2.49999875e8),
        ("truncated_normal(5.5, 1e6", 5.67141, 0.027862),
        ("truncated_normal(100, 101", 100.009998, 9.994e-5),
    ],
)
def test_moments_match_at_extreme_parameters(call, mean, variance, rng):
    """The tolerances are seven standard errors, for a kurtosis of up to 9."""
    offsets = eval(f"rng.{call}, size=10**6)") - int(mean)
    assert offsets.mean() == pytest.approx(mean - int(mean), abs=0.007 * math.sqrt(variance))
    assert offsets.var() == pytest.approx(variance, rel=0.02)


def test_float32_stays_inside_the_support(rng, assert_raises_without_advancing):
    assert abs(rng.truncated_normal(-2, 2, scale=0.001, size=10**6, dtype=np.float32)).max() < 0.009
    assert abs(rng.vonmises(math.pi, 1e18, 1000, dtype=np.float32).astype(float)).max() <= math.pi
    for values in (
        rng.triangular(0.7, 0.7, 0.7000002, 1000, dtype=np.float32),
        rng.truncated_normal(0.7, 0.7000002, size=1000, dtype=np.float32),
    ):
        assert 0.7 <= float(values.min()) < float(values.max()) <= 0.7000002
    assert_raises_without_advancing(lambda: rng.truncated_normal(0.7, 0.7 + 1e-12, dtype=np.float32), "float32")
    assert copy.copy(rng).chisquare(3, 99, dtype=np.float32).tolist() == rng.chisquare(3, 99).astype("f4").tolist()


def test_parameters_that_could_overflow_int64_raise(rng, assert_raises_without_advancing):
    assert_raises_without_advancing(lambda: rng.geometric(1e-20), "got p")
    assert_raises_without_advancing(lambda: rng.geometric([0.5, 1e-20]), "got p")
    assert_raises_without_advancing(lambda: rng.poisson(1e19), "got lam")
    assert_raises_without_advancing(lambda: rng.negative_binomial(1, 1e-18), "int64")
    assert_raises_without_advancing(lambda: rng.hypergeometric(2**62, 2**62, 1), "ngood")
    assert_raises_without_advancing(lambda: rng.poisson(1, dtype=np.int8), "dtype")
