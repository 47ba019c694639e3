"""Run with `-s` to print the measured errors."""

from pathlib import Path

import mpmath as mp
import numba
import numpy as np
import pytest

from samebits.math import coefficients, elementary
from samebits.math.elementary import sincos
from scripts.fit_coefficients import generate_module_text

POINT_COUNT = 20_000
numpy_rng = np.random.default_rng(0)


def generate_positive(dtype, smallest):
    info = np.finfo(dtype)
    wide = np.exp(numpy_rng.uniform(np.log(smallest), np.log(info.max) - 1e-3, POINT_COUNT))
    near_one = 1 + numpy_rng.uniform(-1, 1, POINT_COUNT) * 2.0 ** -numpy_rng.integers(1, info.nmant, POINT_COUNT)
    return np.r_[wide, near_one, numpy_rng.uniform(0.3, 3, 2 * POINT_COUNT), smallest, info.max, 1].astype(dtype)


def generate_around_zero(limit, dtype=np.float64):
    small = numpy_rng.uniform(-limit, limit, POINT_COUNT) * 2.0 ** -numpy_rng.integers(0, 60, POINT_COUNT)
    return np.r_[numpy_rng.uniform(-limit, limit, 2 * POINT_COUNT), small, -limit, limit].astype(dtype)


FUNCTIONS = {
    "atan": (elementary.atan, mp.atan, np.r_[generate_around_zero(3), generate_positive(np.float64, 1e-300)]),
    "log1mexp": (
        elementary.log1mexp,
        lambda x: mp.log1p(-mp.exp(x)) if x < -1 else mp.log(-mp.expm1(x)),
        -abs(np.r_[generate_around_zero(2), numpy_rng.uniform(0, 700, POINT_COUNT)]),
    ),
    "log": (elementary.log, mp.log, generate_positive(np.float64, 5e-324)),
    "log1p": (
        elementary.log1p,
        mp.log1p,
        np.r_[generate_around_zero(1 - 2.0**-53), generate_positive(np.float64, 1e-300)],
    ),
    "expm1": (elementary.expm1, mp.expm1, np.r_[generate_around_zero(2), numpy_rng.uniform(-50, 709.7, POINT_COUNT)]),
    "exp": (elementary.exp, mp.exp, np.r_[generate_around_zero(2), numpy_rng.uniform(-750, 709.7, POINT_COUNT)]),
    **{
        f"{name} {dtype.__name__}": entry
        for dtype in (np.float64, np.float32)
        for name, entry in {
            "log_positive": (elementary.log_positive, mp.log, generate_positive(dtype, np.finfo(dtype).tiny)),
            "sin": (numba.njit(lambda x: sincos(x)[0]), lambda x: mp.sinpi(x / 2), generate_around_zero(0.5, dtype)),
            "cos": (numba.njit(lambda x: sincos(x)[1]), lambda x: mp.cospi(x / 2), generate_around_zero(0.5, dtype)),
        }.items()
    },
}


def apply_compiled(function, *arguments):
    return numba.vectorize(lambda x: function(x))(*arguments)


@pytest.mark.parametrize("name", FUNCTIONS)
def test_error_is_at_most_two_ulp(name):
    function, reference, xs = FUNCTIONS[name]
    results = apply_compiled(function, xs)
    assert results.dtype == xs.dtype
    with mp.workdps(30):
        exact = [reference(mp.mpf(x)) for x in xs.tolist()]
        ulps = np.spacing(np.abs(np.array(exact, float)).astype(xs.dtype)).tolist()
        max_error = max(
            abs(actual - expected) / ulp for actual, expected, ulp in zip(results.tolist(), exact, ulps, strict=True)
        )
    print(f"{name}: {float(max_error):.2f} ulp over {xs.size} points")
    assert max_error <= 2


@pytest.mark.parametrize(
    ("name", "arguments"),
    [
        ("exp", [-np.inf, -746, 0, 710, np.inf]),
        ("expm1", [-np.inf, -746, 0, 5e-324, 710, np.inf]),
        ("log", [0, 1, np.inf]),
        ("log1p", [-1, 0, 5e-324, np.inf]),
    ],
)
def test_limits_of_the_domain_match_numpy(name, arguments):
    with np.errstate(all="ignore"):
        assert (
            apply_compiled(getattr(elementary, name), np.array(arguments)).tolist()
            == getattr(np, name)(arguments).tolist()
        )


def test_coefficients_equal_script_output():
    assert Path(coefficients.__file__).read_text() == generate_module_text()
