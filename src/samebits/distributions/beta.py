"""Beta and F variates as ratios of two gamma variates. If a shape is below 1, the ratio is computed in logarithms."""

from samebits.distributions.base import POSITIVE, Distribution, JointConstraint
from samebits.distributions.gamma import Pair, df_to_shape, sample_boost_factors, sample_marsaglia_tsang
from samebits.distributions.operations import SamplerContext, composite_sampler, select_sampler, split_context
from samebits.distributions.support import is_in_unit_interval, is_non_negative
from samebits.jit.decorators import jit_inline
from samebits.jit.expressions import get_first, get_second, map_elements
from samebits.math.elementary import exp, log, log_positive
from samebits.math.primitives import div, maximum, minimum, mul

type Shapes = tuple[float, ...]
"""The shapes of the two gamma variates. For F, `dfnum` and `dfden` follow."""


@jit_inline
def _are_shapes_at_least_one(a: float, b: float) -> bool:
    return minimum(a, b) >= 1.0


@composite_sampler
def _sample_gamma_pair(context: SamplerContext, shapes: Shapes) -> Pair:
    x = sample_marsaglia_tsang(split_context(context, 1), map_elements(get_first, shapes))
    y = sample_marsaglia_tsang(split_context(context, 2), map_elements(get_second, shapes))
    return x, y


@jit_inline
def _compute_log_ratio(factors: tuple[Pair, Pair], shapes: Shapes) -> float:
    """Return log(x / y) for two results of `sample_boost_factors`.

    Each exponential divided by its shape can overflow, so the division by the smaller shape comes last.
    """
    (x, y), min_shape = factors, minimum(shapes[0], shapes[1])
    difference = mul(y[1], div(min_shape, shapes[1])) - mul(x[1], div(min_shape, shapes[0]))
    return log_positive(x[0]) - log_positive(y[0]) + div(difference, min_shape)


@composite_sampler
def _sample_factor_pairs(context: SamplerContext, shapes: Shapes) -> tuple[Pair, Pair]:
    x = sample_boost_factors(split_context(context, 1), map_elements(get_first, shapes))
    y = sample_boost_factors(split_context(context, 2), map_elements(get_second, shapes))
    return x, y


@jit_inline
def _sample_log_ratio(context: SamplerContext, shapes: Shapes) -> float:
    return map_elements(_compute_log_ratio, _sample_factor_pairs(context, shapes), shapes)


@jit_inline
def _gammas_to_beta(gammas: Pair) -> float:
    """Return x / (x + y). Halving prevents overflow, and using the smaller term rounds a value near 1 once."""
    x, y = mul(0.5, gammas[0]), mul(0.5, gammas[1])
    smaller = div(minimum(x, y), x + y)
    return smaller if x < y else 1.0 - smaller


@jit_inline
def _log_ratio_to_beta(log_ratio: float) -> float:
    ratio = exp(-abs(log_ratio))
    smaller = div(ratio, 1.0 + ratio)
    return smaller if log_ratio < 0.0 else 1.0 - smaller


@jit_inline
def _sample_beta_by_ratio(context: SamplerContext, shapes: Shapes) -> float:
    return map_elements(_gammas_to_beta, _sample_gamma_pair(context, shapes))


@jit_inline
def _sample_beta_by_log_ratio(context: SamplerContext, shapes: Shapes) -> float:
    return map_elements(_log_ratio_to_beta, _sample_log_ratio(context, shapes))


@jit_inline
def _sample_beta(context: SamplerContext, a: float, b: float) -> float:
    use_ratio = map_elements(_are_shapes_at_least_one, a, b)
    return select_sampler(context, use_ratio, _sample_beta_by_ratio, _sample_beta_by_log_ratio, (a, b))


@jit_inline
def _gammas_to_f(gammas: Pair, shapes: Shapes) -> float:
    return div(div(gammas[0], shapes[2]), div(gammas[1], shapes[3]))


@jit_inline
def _log_ratio_to_f(log_ratio: float, shapes: Shapes) -> float:
    return exp(log_ratio + (log(shapes[3]) - log(shapes[2])))


@jit_inline
def _sample_f_by_ratio(context: SamplerContext, shapes: Shapes) -> float:
    return map_elements(_gammas_to_f, _sample_gamma_pair(context, shapes), shapes)


@jit_inline
def _sample_f_by_log_ratio(context: SamplerContext, shapes: Shapes) -> float:
    return map_elements(_log_ratio_to_f, _sample_log_ratio(context, shapes), shapes)


@jit_inline
def sample_f_with_shape(context: SamplerContext, shape: float, dfnum: float, dfden: float) -> float:
    """Return an F variate whose numerator is a gamma variate of `shape`, and not of `dfnum / 2`."""
    b = map_elements(df_to_shape, dfden)
    use_ratio = map_elements(_are_shapes_at_least_one, shape, b)
    return select_sampler(context, use_ratio, _sample_f_by_ratio, _sample_f_by_log_ratio, (shape, b, dfnum, dfden))


@jit_inline
def _sample_f(context: SamplerContext, dfnum: float, dfden: float) -> float:
    return sample_f_with_shape(context, map_elements(df_to_shape, dfnum), dfnum, dfden)


@jit_inline
def _can_halve_df(dfnum: float, dfden: float, *others: float) -> bool:
    return maximum(dfnum, dfden) >= 1e-300


F_CONSTRAINT = JointConstraint(_can_halve_df, "expected max(dfnum, dfden) >= 1e-300, got dfnum={dfnum}, dfden={dfden}")
BETA = Distribution(_sample_beta, {"a": POSITIVE, "b": POSITIVE}, support=is_in_unit_interval)
F = Distribution(_sample_f, {"dfnum": POSITIVE, "dfden": POSITIVE}, F_CONSTRAINT, support=is_non_negative)
