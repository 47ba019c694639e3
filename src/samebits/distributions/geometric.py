"""Geometric variates by inversion, and logarithmic-series variates, which are a mixture of geometric ones."""

import math

from samebits.distributions.base import INT64, Distribution, ParameterRange
from samebits.distributions.exponential import bits_to_exponential
from samebits.distributions.operations import (
    SamplerContext,
    composite_sampler,
    materialize,
    read_block,
    read_word,
    sample_by_inversion,
    select_sampler,
    split_context,
)
from samebits.distributions.support import is_constant_if, is_within
from samebits.engines.streams import Block
from samebits.jit.casts import i64, u64
from samebits.jit.decorators import jit_inline
from samebits.jit.expressions import map_elements
from samebits.math.elementary import log1mexp, log1p
from samebits.math.primitives import div, mul, to_int
from samebits.math.words import bits_to_open_uniform, randomize_low_bits


@jit_inline
def _count_failures(block: Block, scale: float) -> int:
    """Return the integer part of an exponential variate of `scale`."""
    return i64(randomize_low_bits(u64(to_int(mul(bits_to_exponential(block[0]), scale))), scale, block[1]))


@jit_inline
def _compute_scale(p: float) -> float:
    return div(-1.0, log1p(-p))


@jit_inline
def _increment(count: int) -> int:
    return count + 1


@jit_inline
def _sample_geometric(context: SamplerContext, p: float) -> int:
    block, scale = read_block(context), materialize(context, map_elements(_compute_scale, p))
    return map_elements(_increment, map_elements(_count_failures, block, scale))


@jit_inline
def compute_pmf_at_one(p: float) -> float:
    """Return the logarithmic-series PMF at 1, where the inversion starts."""
    return div(-p, log1p(-p)) if p else 1.0


@jit_inline
def compute_pmf_ratio(p: float, k: float) -> float:
    """Return the logarithmic-series pmf(k + 2) / pmf(k + 1)."""
    return mul(p, div(k + 1.0, k + 2.0))


@jit_inline
def _sample_logseries_by_inversion(context: SamplerContext, p: float) -> int:
    stored_p = materialize(context, p)
    return sample_by_inversion(context, map_elements(compute_pmf_at_one, stored_p), compute_pmf_ratio, stored_p)


@jit_inline
def _compute_kemp_scale(word: int, p: float) -> float:
    """Return the scale of a geometric variate with success probability (1 - p)**U (Kemp, 1981)."""
    return div(-1.0, log1mexp(mul(bits_to_open_uniform(word), log1p(-p))))


@composite_sampler
def _sample_logseries_by_kemp(context: SamplerContext, p: float) -> int:
    block = read_block(split_context(context, 1))
    scale = materialize(context, map_elements(_compute_kemp_scale, read_word(split_context(context, 2)), p))
    return map_elements(_count_failures, block, scale)


@jit_inline
def _uses_inversion(p: float) -> bool:
    return p < 0.9


@jit_inline
def _sample_logseries(context: SamplerContext, p: float) -> int:
    uses_inversion = map_elements(_uses_inversion, p)
    count = select_sampler(context, uses_inversion, _sample_logseries_by_inversion, _sample_logseries_by_kemp, p)
    return map_elements(_increment, count)


_MIN_PROBABILITY = 4.81e-18  # (1 - p)**(2**63) is then 2**-64
GEOMETRIC = Distribution(
    _sample_geometric,
    {"p": ParameterRange(_MIN_PROBABILITY, 1.0, "a probability in [4.81e-18, 1], so that values fit int64")},
    output=INT64,
    support=lambda value, p: is_within(value, 1) & is_constant_if(p == 1, value, 1),
)
LOGSERIES = Distribution(
    _sample_logseries,
    {"p": ParameterRange(0.0, math.nextafter(1, 0), "a probability in [0, 1)")},
    output=INT64,
    support=lambda value, p: is_within(value, 1) & is_constant_if(p == 0, value, 1),
    uses_inversion=True,
)
