"""Distributions whose variate is a closed-form function of one or two simpler variates."""

import numpy as np

from samebits.distributions.base import FINITE, NON_NEGATIVE, POSITIVE, Distribution
from samebits.distributions.exponential import bits_to_exponential, sample_standard_exponential
from samebits.distributions.normal import LOC_AND_SCALE, apply_loc_scale, sample_standard_normal
from samebits.distributions.operations import SamplerContext, composite_sampler, materialize, read_word, split_context
from samebits.distributions.support import (
    Mask,
    Values,
    is_in_loc_scale_support,
    is_in_scale_support,
    is_in_unit_interval,
    is_non_negative,
    is_within,
)
from samebits.jit.casts import u64
from samebits.jit.decorators import jit_inline
from samebits.jit.expressions import map_elements
from samebits.math.elementary import exp, expm1, log_positive
from samebits.math.primitives import div, fma, mul, sqrt
from samebits.math.words import bits_to_open_uniform, bits_to_unit_circle


@jit_inline
def _bits_to_laplace(word: int) -> float:
    return -bits_to_exponential(word) if word & u64(1) else bits_to_exponential(word)


@jit_inline
def _sample_laplace(context: SamplerContext, loc: float, scale: float) -> float:
    return map_elements(apply_loc_scale, map_elements(_bits_to_laplace, read_word(context)), loc, scale)


@jit_inline
def _bits_to_logistic(word: int) -> float:
    return log_positive(div(bits_to_open_uniform(word), 1.0 - bits_to_open_uniform(word)))


@jit_inline
def _sample_logistic(context: SamplerContext, loc: float, scale: float) -> float:
    return map_elements(apply_loc_scale, map_elements(_bits_to_logistic, read_word(context)), loc, scale)


@jit_inline
def _transform_to_gumbel(exponential: float, loc: float, scale: float) -> float:
    return apply_loc_scale(-log_positive(exponential), loc, scale)


@jit_inline
def _sample_gumbel(context: SamplerContext, loc: float, scale: float) -> float:
    return map_elements(_transform_to_gumbel, materialize(context, sample_standard_exponential(context)), loc, scale)


@jit_inline
def _transform_to_rayleigh(exponential: float, scale: float) -> float:
    return mul(scale, sqrt(mul(2.0, exponential)))


@jit_inline
def _sample_rayleigh(context: SamplerContext, scale: float) -> float:
    return map_elements(_transform_to_rayleigh, sample_standard_exponential(context), scale)


@jit_inline
def _transform_to_pareto(exponential: float, a: float) -> float:
    return expm1(div(exponential, a))


@jit_inline
def _sample_pareto(context: SamplerContext, a: float) -> float:
    return map_elements(_transform_to_pareto, materialize(context, sample_standard_exponential(context)), a)


@jit_inline
def _transform_to_power(exponential: float, a: float) -> float:
    return exp(-div(exponential, a))


@jit_inline
def _sample_power(context: SamplerContext, a: float) -> float:
    return map_elements(_transform_to_power, materialize(context, sample_standard_exponential(context)), a)


@jit_inline
def _transform_to_weibull(log_exponential: float, a: float) -> float:
    return exp(div(log_exponential, a)) if a > 0.0 else 0.0


@jit_inline
def _sample_weibull(context: SamplerContext, a: float) -> float:
    exponential = materialize(context, sample_standard_exponential(context))
    return map_elements(_transform_to_weibull, materialize(context, map_elements(log_positive, exponential)), a)


@jit_inline
def _transform_to_lognormal(z: float, mean: float, sigma: float) -> float:
    """Return exp(mean + sigma z), compensated for the rounding of the exponent, which would lose a small sigma."""
    exponent = fma(sigma, z, mean)
    value = exp(exponent)
    return fma(value, fma(sigma, z, mean - exponent), value) if abs(exponent) < 709.78 else value


@jit_inline
def _sample_lognormal(context: SamplerContext, mean: float, sigma: float) -> float:
    return map_elements(_transform_to_lognormal, sample_standard_normal(context), mean, sigma)


@jit_inline
def bits_to_cauchy(word: int) -> float:
    """Return a standard Cauchy variate: the tangent of a uniform angle."""
    x, y = bits_to_unit_circle(word)
    return div(y, x)


@jit_inline
def _sample_cauchy(context: SamplerContext) -> float:
    return map_elements(bits_to_cauchy, read_word(context))


@jit_inline
def _bits_to_cosine(word: int) -> float:
    return bits_to_unit_circle(word)[0]


@jit_inline
def _transform_to_student_t(inputs: tuple[float, float], df: float) -> float:
    """Return sqrt(df (exp(2 y) - 1)) cosine with y = exponential / df (Bailey, 1994).

    The factors are ordered so that no intermediate value overflows before the result does.
    """
    exponential, cosine = inputs
    y = div(exponential, df)
    growth = exp(mul(0.5, y))
    return mul(mul(mul(sqrt(mul(df, -expm1(mul(-2.0, y)))), cosine), growth), growth)


@composite_sampler
def _sample_student_t_inputs(context: SamplerContext) -> tuple[float, float]:
    cosine = materialize(context, map_elements(_bits_to_cosine, read_word(split_context(context, 2))))
    exponential = materialize(context, sample_standard_exponential(split_context(context, 1)))
    return exponential, cosine


@jit_inline
def _sample_student_t(context: SamplerContext, df: float) -> float:
    return map_elements(_transform_to_student_t, _sample_student_t_inputs(context), df)


@jit_inline
def _transform_to_wald(inputs: tuple[float, int], mean: float, scale: float) -> float:
    """Select one of the roots mean / q and mean q (Michael, Schucany and Haas, 1976). q has no cancellation."""
    z, word = inputs
    r = mul(abs(z), div(mul(0.5, sqrt(mean)), sqrt(scale)))
    q = fma(mul(2.0, r), r + sqrt(fma(r, r, 1.0)), 1.0)
    value = mul(mean, q) if mul(bits_to_open_uniform(word), 1.0 + q) < 1.0 else div(mean, q)
    return value if r < 1e9 else div(scale, mul(z, z))


@composite_sampler
def _sample_wald_inputs(context: SamplerContext) -> tuple[float, int]:
    return sample_standard_normal(split_context(context, 1)), read_word(split_context(context, 2))


@jit_inline
def _sample_wald(context: SamplerContext, mean: float, scale: float) -> float:
    return map_elements(_transform_to_wald, _sample_wald_inputs(context), mean, scale)


def _is_in_lognormal_support(value: Values, mean: Values, sigma: Values) -> Mask:
    """With sigma=0 the value is `exp(mean)`, to within the error of our `exp` and of NumPy's."""
    constant, limits = np.exp(mean.astype(np.float64)).astype(value.dtype), np.finfo(value.dtype)
    return is_within(value, 0) & ((sigma > 0) | np.isclose(value, constant, 4 * limits.eps, limits.smallest_subnormal))


LAPLACE = Distribution(_sample_laplace, LOC_AND_SCALE, support=is_in_loc_scale_support)
LOGISTIC = Distribution(_sample_logistic, LOC_AND_SCALE, support=is_in_loc_scale_support)
GUMBEL = Distribution(_sample_gumbel, LOC_AND_SCALE, support=is_in_loc_scale_support)
RAYLEIGH = Distribution(_sample_rayleigh, {"scale": NON_NEGATIVE}, support=is_in_scale_support)
PARETO = Distribution(_sample_pareto, {"a": POSITIVE}, support=is_non_negative)
POWER = Distribution(_sample_power, {"a": POSITIVE}, support=is_in_unit_interval)
WEIBULL = Distribution(_sample_weibull, {"a": NON_NEGATIVE}, support=is_in_scale_support)
LOGNORMAL = Distribution(_sample_lognormal, {"mean": FINITE, "sigma": NON_NEGATIVE}, support=_is_in_lognormal_support)
STANDARD_CAUCHY = Distribution(_sample_cauchy, {})
STANDARD_T = Distribution(_sample_student_t, {"df": POSITIVE})
WALD = Distribution(_sample_wald, {"mean": POSITIVE, "scale": POSITIVE}, support=is_non_negative)
