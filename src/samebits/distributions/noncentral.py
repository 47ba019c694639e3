"""Noncentral chi-square and F: the central distributions, with twice a Poisson variate added to df or dfnum."""

from samebits.distributions.base import NON_NEGATIVE, POSITIVE, Distribution
from samebits.distributions.beta import F_CONSTRAINT, sample_f_with_shape
from samebits.distributions.gamma import df_to_shape, sample_gamma
from samebits.distributions.normal import sample_standard_normal
from samebits.distributions.operations import SamplerContext, composite_sampler, select_sampler, split_context
from samebits.distributions.poisson import sample_poisson
from samebits.distributions.support import is_non_negative
from samebits.jit.casts import f64
from samebits.jit.decorators import jit_inline
from samebits.jit.expressions import map_elements
from samebits.math.primitives import fma, mul, sqrt


@jit_inline
def _as_float(count: int) -> float:
    return f64(count)


@jit_inline
def _sample_poisson_float(context: SamplerContext, mean: float) -> float:
    return map_elements(_as_float, sample_poisson(context, mean))


@jit_inline
def _scale_normal(z: float, mean: float) -> float:
    return fma(z, sqrt(mean), mean)


@jit_inline
def _sample_normal_approximation(context: SamplerContext, mean: float) -> float:
    """Return a normal in place of a Poisson variate. From a `mean` of 2**62, their CDFs differ by under 1e-10."""
    return map_elements(_scale_normal, sample_standard_normal(context), mean)


@jit_inline
def _fits_int64(mean: float) -> bool:
    return mean < 2.0**62


@jit_inline
def _compute_poisson_mean(nonc: float) -> float:
    return mul(0.5, nonc)


@jit_inline
def _add_central_shape(count: float, df: float) -> float:
    return count + df_to_shape(df)


@jit_inline
def _sample_shape(context: SamplerContext, df: float, nonc: float) -> float:
    """Return df / 2 plus a Poisson variate of mean nonc / 2."""
    mean = map_elements(_compute_poisson_mean, nonc)
    fits_int64 = map_elements(_fits_int64, mean)
    count = select_sampler(context, fits_int64, _sample_poisson_float, _sample_normal_approximation, mean)
    return map_elements(_add_central_shape, count, df)


@composite_sampler
def _sample_noncentral_chisquare(context: SamplerContext, df: float, nonc: float) -> float:
    return sample_gamma(split_context(context, 2), _sample_shape(split_context(context, 1), df, nonc), 2.0)


@composite_sampler
def _sample_noncentral_f(context: SamplerContext, dfnum: float, dfden: float, nonc: float) -> float:
    return sample_f_with_shape(
        split_context(context, 2), _sample_shape(split_context(context, 1), dfnum, nonc), dfnum, dfden
    )


NONCENTRAL_CHISQUARE = Distribution(
    _sample_noncentral_chisquare, {"df": POSITIVE, "nonc": NON_NEGATIVE}, support=is_non_negative, uses_inversion=True
)
NONCENTRAL_F = Distribution(
    _sample_noncentral_f,
    {"dfnum": POSITIVE, "dfden": POSITIVE, "nonc": NON_NEGATIVE},
    F_CONSTRAINT,
    support=is_non_negative,
    uses_inversion=True,
)
