"""Hypergeometric variates.

Good or bad, and sampled or not, form a 2 x 2 contingency table. The sampler draws the entry with the smallest mean,
which determines the others.
"""

import math

from samebits.distributions.base import COUNT, INT64, Distribution, JointConstraint
from samebits.distributions.operations import SamplerContext, materialize, sample_by_inversion, select_sampler
from samebits.distributions.support import is_within
from samebits.distributions.transformed_rejection import (
    RejectionEnvelope,
    compute_deviance,
    compute_stirling_error,
    create_envelope,
    sample_transformed_rejection,
)
from samebits.jit.casts import f64, i64, u64
from samebits.jit.decorators import jit_inline
from samebits.jit.expressions import map_elements
from samebits.math.elementary import exp, log_positive
from samebits.math.primitives import div, fma, mul, to_int
from samebits.math.words import mul_high

type Margins = tuple[int, int, int]
"""`(color_count, sample_size, total)`: min(ngood, nbad), min(nsample, total - nsample), and ngood + nbad."""
INVERSION_MEAN_LIMIT = 64.0
_INVERSE_TAU = 1 / math.tau


@jit_inline
def _compute_margins(ngood: int, nbad: int, nsample: int) -> Margins:
    return min(ngood, nbad), min(nsample, ngood + nbad - nsample), ngood + nbad


@jit_inline
def _compute_mean(margins: Margins) -> float:
    return div(mul(f64(margins[0]), f64(margins[1])), f64(max(margins[2], 1)))


@jit_inline
def _compute_other_means(margins: Margins) -> tuple[float, float, float]:
    """Return the means of the other entries of the table: in the same row, opposite, and in the same column."""
    color_count, sample_size, total = margins
    unsampled = div(f64(total - sample_size), f64(total))
    other_color = div(f64(total - color_count), f64(total))
    return (
        mul(f64(color_count), unsampled),
        mul(f64(total - color_count), unsampled),
        mul(f64(sample_size), other_color),
    )


@jit_inline
def compute_pmf_at_zero(margins: Margins) -> float:
    """Return (N - a)! (N - s)! / (N! (N - a - s)!) for the margins (a, s, N).

    It uses Stirling's formula, with the large terms combined into deviances so that they do not cancel.
    """
    color_count, sample_size, total = margins
    mean, remainder = _compute_mean(margins), f64(total - color_count - sample_size)
    row_mean, opposite_mean, column_mean = _compute_other_means(margins)
    deviance = compute_deviance(row_mean, mean)[0] + compute_deviance(column_mean, mean)[0]
    deviance += compute_deviance(opposite_mean, -mean)[0] if remainder else opposite_mean
    other_color, unsampled = f64(total - color_count), f64(total - sample_size)
    log_root_terms = log_positive(
        div(mul(other_color, unsampled), mul(f64(total), remainder if remainder else _INVERSE_TAU))
    )
    error = compute_stirling_error(other_color) + compute_stirling_error(unsampled) - compute_stirling_error(f64(total))
    error -= compute_stirling_error(remainder) if remainder else 0.0
    return exp(fma(0.5, log_root_terms, error) - (mean + deviance)) if mean else 1.0


@jit_inline
def _get_color_count(margins: Margins) -> float:
    return f64(margins[0])


@jit_inline
def _get_sample_size(margins: Margins) -> float:
    return f64(margins[1])


@jit_inline
def _compute_remainder(margins: Margins) -> float:
    return f64(margins[2] - margins[0] - margins[1])


@jit_inline
def _compute_pmf_ratio(constants: tuple[float, float, float], k: float) -> float:
    """Return pmf(k + 1) / pmf(k)."""
    color_count, sample_size, remainder = constants
    return div(mul(color_count - k, sample_size - k), mul(k + 1.0, remainder + (k + 1.0)))


@jit_inline
def _sample_by_inversion(context: SamplerContext, margins: Margins) -> int:
    constants = (
        materialize(context, map_elements(_get_color_count, margins)),
        materialize(context, map_elements(_get_sample_size, margins)),
        materialize(context, map_elements(_compute_remainder, margins)),
    )
    return sample_by_inversion(context, map_elements(compute_pmf_at_zero, margins), _compute_pmf_ratio, constants)


@jit_inline
def _subtract_products(a: int, b: int, c: int, d: int) -> float:
    """Return a b - c d for uint64 operands, computed exactly in 128 bits before the conversion to float64."""
    low = i64(a * b - c * d)
    high = i64(mul_high(a, b) - mul_high(c, d)) - (a * b < c * d) + (low < 0)
    return fma(f64(high), 2.0**64, f64(low))


@jit_inline
def create_hypergeometric_envelope(margins: Margins) -> RejectionEnvelope:
    color_count, sample_size, total = margins
    mean, (row_mean, opposite_mean, column_mean) = _compute_mean(margins), _compute_other_means(margins)
    excess = div(_subtract_products(u64(color_count), u64(sample_size), u64(to_int(mean)), u64(total)), f64(total))
    variance = mul(mean, div(opposite_mean, f64(total)))
    return create_envelope(to_int(mean), excess, variance, (mean, row_mean, opposite_mean, column_mean))


@jit_inline
def _sample_by_rejection(context: SamplerContext, margins: Margins) -> int:
    return sample_transformed_rejection(context, map_elements(create_hypergeometric_envelope, margins))


@jit_inline
def _uses_inversion(margins: Margins) -> bool:
    return _compute_mean(margins) < INVERSION_MEAN_LIMIT


@jit_inline
def _count_good(rarest_count: int, ngood: int, nbad: int, nsample: int) -> int:
    """Return the number of good elements in the sample, given the entry of the table that was drawn."""
    smaller_sample = _compute_margins(ngood, nbad, nsample)[1]
    good_count = rarest_count if ngood <= nbad else smaller_sample - rarest_count
    return good_count if smaller_sample == nsample else ngood - good_count


@jit_inline
def sample_hypergeometric(context: SamplerContext, ngood: int, nbad: int, nsample: int) -> int:
    margins = map_elements(_compute_margins, ngood, nbad, nsample)
    uses_inversion = map_elements(_uses_inversion, margins)
    rarest_count = select_sampler(context, uses_inversion, _sample_by_inversion, _sample_by_rejection, margins)
    return map_elements(_count_good, rarest_count, ngood, nbad, nsample)


@jit_inline
def _is_sample_possible(ngood: int, nbad: int, nsample: int) -> bool:
    total = u64(ngood) + u64(nbad)
    return (u64(nsample) <= total) & (total >> u64(63) == u64(0))


HYPERGEOMETRIC = Distribution(
    sample_hypergeometric,
    dict.fromkeys(("ngood", "nbad", "nsample"), COUNT),
    JointConstraint(
        _is_sample_possible,
        "expected nsample <= ngood + nbad < 2**63, got ngood={ngood}, nbad={nbad}, nsample={nsample}",
    ),
    INT64,
    support=lambda value, ngood, nbad, nsample: is_within(value, 0, ngood) & is_within(value, nsample - nbad, nsample),
    uses_inversion=True,
)
