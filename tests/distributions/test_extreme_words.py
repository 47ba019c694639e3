"""Run every univariate sampler on an engine whose first attempt reads all-zero or all-one words."""

import functools
import itertools
from typing import NamedTuple

import numba
import numpy as np
import pytest

from samebits.distributions.operations import StreamLocation
from samebits.distributions.registry import UNIVARIATE_METHODS
from samebits.engines.philox import Philox
from samebits.engines.streams import compute_block, register_engine
from samebits.jit.casts import u64
from tests.cases import CASES
from tests.distributions.test_parameter_ranges import SUPPORT

OVERFLOWING_CASES = {"f(0.002,0.003)", "standard_t(0.001)", "lognormal(0.0,500.0)", "pareto(0.001)", "weibull(0.001)"}
"""Their exact extreme quantiles exceed the float64 range."""


class ConstantStream(NamedTuple):
    first_attempt_block: tuple


def compute_constant_block(stream, index, tag):
    return compute_block(Philox(u64(1), u64(2)), index, tag) if tag & u64(0xFFFF) else stream.first_attempt_block


register_engine(ConstantStream, compute_constant_block, lambda stream, index, tag: stream)


@functools.cache
def compile_sampler(sampler):
    return numba.njit(lambda location, parameters: sampler(location, *parameters))


def sample_extremes(method, *arguments, dtype=np.float64):
    distribution = UNIVARIATE_METHODS[method].distribution.get_variant(np.dtype(dtype))
    parameters = tuple(dtype.type(value) for dtype, value in zip(distribution.dtypes, arguments, strict=True))
    return [
        compile_sampler(distribution.sampler)(StreamLocation(ConstantStream(block), u64(position), u64(0)), parameters)
        for block in itertools.product([u64(0), u64(2**64 - 1)], repeat=2)
        for position in (0, 3)
    ]


@pytest.mark.parametrize("case", [case for case in CASES if case.method != "integers"], ids=str)
def test_extreme_words_give_finite_values_in_support(case):
    low, high = SUPPORT.get(case.method, lambda: (-np.inf, np.inf))(*case.arguments)
    for value in sample_extremes(case.method, *case.arguments, **case.keywords):
        assert low <= value <= high
        assert np.isfinite(value) or str(case) in OVERFLOWING_CASES


def test_extreme_words_never_give_excluded_bounds():
    for dtype in (np.float32, np.float64):
        assert max(sample_extremes("random", dtype=dtype)) < 1
        assert max(sample_extremes("uniform", 1, 3, dtype=dtype)) < 3
        assert min(sample_extremes("standard_exponential", dtype=dtype)) > 0
    for high in (1000, 10**18):
        assert max(sample_extremes("integers", 0, high, 1)) == high - 1
    assert not any(sample_extremes("bernoulli", 0))
    assert all(sample_extremes("bernoulli", 1))
