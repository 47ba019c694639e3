"""Zipf variates below 2**63, by rejection from the integer part of a Pareto variate (Devroye, 1986, section X.6)."""

import math

from samebits.distributions.base import FLOAT64_MAX, INT64, Distribution, ParameterRange
from samebits.distributions.operations import SamplerContext, read_block, sample_by_rejection
from samebits.distributions.support import is_within
from samebits.engines.streams import Block
from samebits.jit.casts import i64, u64
from samebits.jit.decorators import jit_inline
from samebits.jit.expressions import map_elements
from samebits.math.elementary import LN2, exp, expm1, log1p
from samebits.math.primitives import div, floor, mul, to_int
from samebits.math.words import bits_to_open_uniform, randomize_low_bits, split_unused_bits

_LOG_LIMIT = 63 * LN2


@jit_inline
def _compute_constants(a: float) -> tuple[float, float, float]:
    """Return the Pareto exponent, and the Pareto CDF at 2**63 and at 2."""
    exponent = a - 1.0
    return exponent, -expm1(mul(exponent, -_LOG_LIMIT)), -expm1(mul(exponent, -LN2))


@jit_inline
def _attempt_devroye(constants: tuple[float, float, float], block: Block, exact_test: bool) -> tuple[int, bool]:
    """Accept k if v k (1 - (1 + 1 / k)**-exponent) is at most its value at k = 1. At least 69% are accepted."""
    exponent, cdf_at_limit, cdf_at_two = constants
    k = floor(exp(div(-log1p(-mul(bits_to_open_uniform(block[0]), cdf_at_limit)), exponent)))
    v, extra_bits = split_unused_bits(block)
    is_accepted = mul(mul(v, k), -expm1(mul(-exponent, log1p(div(1.0, k))))) <= cdf_at_two
    return i64(randomize_low_bits(u64(to_int(k)), k, extra_bits)), is_accepted


@jit_inline
def _sample_zipf(context: SamplerContext, a: float) -> int:
    return sample_by_rejection(context, read_block, _attempt_devroye, map_elements(_compute_constants, a))


ZIPF = Distribution(
    _sample_zipf,
    {"a": ParameterRange(math.nextafter(1, 2), FLOAT64_MAX, "a finite number > 1")},
    output=INT64,
    support=lambda value, a: is_within(value, 1),
)
