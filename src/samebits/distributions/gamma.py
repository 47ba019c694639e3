"""Gamma variates (Marsaglia and Tsang, 2000).

A shape below 1 is *boosted*: the variate is one of shape + 1, times U**(1 / shape). That factor underflows long before
a product or a ratio of such variates does, so it is kept as its logarithm, -exponential / shape, until the last step.
"""

from samebits.distributions.base import FLOAT64_MIN_SUBNORMAL, NON_NEGATIVE, POSITIVE, Distribution
from samebits.distributions.exponential import sample_standard_exponential
from samebits.distributions.normal import sample_standard_normal
from samebits.distributions.operations import (
    SamplerContext,
    composite_sampler,
    materialize,
    read_half_word,
    sample_by_rejection,
    select_sampler,
    split_context,
)
from samebits.distributions.support import is_in_scale_support, is_non_negative
from samebits.jit.casts import f64
from samebits.jit.decorators import jit_inline
from samebits.jit.expressions import get_first, map_elements
from samebits.math.elementary import exp, log, log1p, log_positive
from samebits.math.primitives import div, fma, maximum, minimum, mul, sqrt

type Pair = tuple[float, float]
_THIRD, _TWELFTH = 1 / 3, 1 / 12


@jit_inline
def compute_gamma_constants(shape: float) -> Pair:
    """Return the paper's `(d, c)`: d = shape - 1/3 and c = 1 / sqrt(9 d)."""
    d = shape - _THIRD
    return d, div(_THIRD, sqrt(d))


@composite_sampler
def _sample_proposal_inputs(context: SamplerContext) -> tuple[float, int]:
    return sample_standard_normal(context), read_half_word(context)


@jit_inline
def attempt_gamma(constants: Pair, inputs: tuple[float, int], exact_test: bool) -> tuple[float, bool]:
    """Return `(value, is_accepted)` for the proposal d (1 + c z)**3. At least 95% are accepted.

    `inputs` are the standard normal z and the 32 bits of the uniform v.
    """
    (d, c), (z, word) = constants, inputs
    v = fma(f64(word), 2.0**-32, 2.0**-33)
    t = mul(c, z)
    base = 1.0 + t
    # The first form is accurate near zero, and the second at a huge shape, where 1 + t would round t away.
    value = mul(d, mul(base, mul(base, base))) if t < -0.25 else fma(d, mul(t, fma(t, t + 3.0, 3.0)), d)

    # Accept if log(1 - v) < 3 d (log(1 + t) - t + t**2 / 2 - t**3 / 3). The left side is below -v, and the right
    # side above -(t z)**2 / (12 min(1, 1 + t)). This squeeze is much tighter than the paper's.
    is_accepted = mul(v, minimum(base, 1.0)) > mul(_TWELFTH, mul(mul(t, z), mul(t, z)))
    if exact_test and not is_accepted and base > 0.0:
        remainder = fma(t, fma(t, fma(t, -_THIRD, 0.5), -1.0), log1p(t))
        is_accepted = log_positive(1.0 - v) < mul(d, mul(3.0, remainder))
    return value, is_accepted


@jit_inline
def sample_marsaglia_tsang(context: SamplerContext, shape: float) -> float:
    """Return a standard gamma variate, which is positive and not subnormal. Requires shape >= 1."""
    # Stored shapes have one type, so all the gammas of a kernel share one compiled rejection loop.
    constants = map_elements(compute_gamma_constants, materialize(context, shape))
    return sample_by_rejection(context, _sample_proposal_inputs, attempt_gamma, constants)


@jit_inline
def _boost_shape(shape: float) -> float:
    return shape + 1.0


@composite_sampler
def sample_boost_factors(context: SamplerContext, shape: float) -> Pair:
    """Return a gamma variate g and an exponential e such that g exp(-e / shape) is a standard gamma of `shape`."""
    boosted = sample_marsaglia_tsang(split_context(context, 1), map_elements(_boost_shape, shape))
    return boosted, sample_standard_exponential(split_context(context, 2))


@jit_inline
def _sample_unboosted(context: SamplerContext, parameters: Pair) -> float:
    return sample_marsaglia_tsang(context, map_elements(get_first, parameters))


@jit_inline
def apply_shape_boost(factors: Pair, parameters: Pair) -> float:
    """Return scale g exp(-e / shape). The scale enters the exponent, so that no intermediate value underflows."""
    shape, scale = parameters
    return mul(factors[0], exp(log(scale) - div(factors[1], abs(shape))))


@jit_inline
def _sample_boosted(context: SamplerContext, parameters: Pair) -> float:
    factors = sample_boost_factors(context, map_elements(get_first, parameters))
    return map_elements(apply_shape_boost, factors, parameters)


@jit_inline
def _is_at_least_one(shape: float) -> bool:
    return shape >= 1.0


@jit_inline
def _scale_if_unboosted(value: float, shape: float, scale: float) -> float:
    return mul(value, scale if _is_at_least_one(shape) else 1.0)


@jit_inline
def sample_gamma(context: SamplerContext, shape: float, scale: float) -> float:
    """Return a gamma variate for any shape >= 0 and scale >= 0."""
    is_unboosted = map_elements(_is_at_least_one, shape)
    value = select_sampler(context, is_unboosted, _sample_unboosted, _sample_boosted, (shape, scale))
    return map_elements(_scale_if_unboosted, value, shape, scale)


@jit_inline
def df_to_shape(df: float) -> float:
    """Return df / 2, or the smallest positive float if that underflows."""
    return maximum(mul(0.5, df), FLOAT64_MIN_SUBNORMAL)


@jit_inline
def _sample_standard_gamma(context: SamplerContext, shape: float) -> float:
    return sample_gamma(context, shape, 1.0)


@jit_inline
def _sample_chisquare(context: SamplerContext, df: float) -> float:
    return sample_gamma(context, map_elements(df_to_shape, df), 2.0)


@jit_inline
def _sample_log_unboosted(context: SamplerContext, shape: float) -> float:
    return map_elements(log_positive, sample_marsaglia_tsang(context, shape))


@jit_inline
def _apply_log_shape_boost(factors: Pair, shape: float) -> float:
    return log_positive(factors[0]) - div(factors[1], shape)


@jit_inline
def _sample_log_boosted(context: SamplerContext, shape: float) -> float:
    return map_elements(_apply_log_shape_boost, sample_boost_factors(context, shape), shape)


@jit_inline
def _sample_log_gamma(context: SamplerContext, shape: float) -> float:
    is_unboosted = map_elements(_is_at_least_one, shape)
    return select_sampler(context, is_unboosted, _sample_log_unboosted, _sample_log_boosted, shape)


STANDARD_GAMMA = Distribution(_sample_standard_gamma, {"shape": NON_NEGATIVE}, support=is_in_scale_support)
GAMMA = Distribution(sample_gamma, {"shape": NON_NEGATIVE, "scale": NON_NEGATIVE}, support=is_in_scale_support)
CHISQUARE = Distribution(_sample_chisquare, {"df": POSITIVE}, support=is_non_negative)
LOG_GAMMA = Distribution(_sample_log_gamma, {"shape": POSITIVE})
