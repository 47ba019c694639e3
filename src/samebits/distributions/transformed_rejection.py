"""Poisson, binomial and hypergeometric variates with a large mean, by transformed rejection (Hoermann, 1993).

Each PMF is proportional to a product of 1, 2 or 4 Poisson PMFs, one for each entry of a contingency table. The entries
move together: up at even indices and down at odd ones. So the PMF needs only their means and the distance from those,
and no large terms cancel (Loader, 2000). The variate is an integer base plus a small offset, which preserves its low
bits.
"""

import math
from typing import NamedTuple

from samebits.distributions.operations import SamplerContext, read_block, sample_by_rejection
from samebits.engines.streams import Block
from samebits.jit.decorators import jit_inline
from samebits.math.coefficients import LOG_64, STIRLING_SMALL
from samebits.math.elementary import log_positive
from samebits.math.primitives import div, floor, fma, mul, polynomial, sqrt, to_int
from samebits.math.words import bits_to_open_uniform

_STIRLING_SERIES = (1 / 1188, -1 / 1680, 1 / 1260, -1 / 360, 1 / 12)
_SERIES_THRESHOLD = 3 - 2 * math.sqrt(2)


class RejectionEnvelope(NamedTuple):
    """The paper's hat function, with its constants `a` and `b`. `height` is its alpha, and `squeeze` its v_r."""

    base: int
    excess: float
    """`means[0] - base`, without the rounding error of `means[0]`."""
    means: tuple[float, ...]
    a: float
    b: float
    height: float
    squeeze: float


@jit_inline
def create_envelope(base: int, excess: float, variance: float, means: tuple[float, ...]) -> RejectionEnvelope:
    """Return the paper's binomial hat, enlarged to cover all three distributions for a `variance` >= 16."""
    standard_deviation = sqrt(variance)
    b = fma(2.53, standard_deviation, 1.15)
    inverse = div(1.0, b)
    height = mul(fma(5.6, inverse, 2.83), standard_deviation)
    a, squeeze = fma(0.0248, b, -0.085), fma(-4.4, inverse, 0.92)
    return RejectionEnvelope(base, excess, means, a, b, height, squeeze)


@jit_inline
def compute_stirling_error(k: float) -> float:
    """Return log(k!) minus Stirling's formula, for an integer-valued k >= 1."""
    inverse = div(1.0, k)
    series = mul(inverse, polynomial(mul(inverse, inverse), _STIRLING_SERIES))
    return polynomial(k - 4.0, STIRLING_SMALL) if k < 7.5 else series


@jit_inline
def compute_deviance(mean: float, distance: float) -> tuple[float, float]:
    """Return `(k log(k / mean) - distance, log(k / mean))` for k = mean + distance > 0."""
    k = mean + distance
    s = div(distance, k + mean)
    tail = mul(mul(s, mul(s, s)), polynomial(mul(s, s), LOG_64))  # log(k / mean) = 2 atanh(s) = 2 s + tail
    log_ratio = log_positive(div(k, mean))
    if abs(s) < _SERIES_THRESHOLD:
        return fma(k, tail, mul(distance, s)), fma(2.0, s, tail)
    return fma(k, log_ratio, -distance), log_ratio


@jit_inline
def _compute_negative_log_pmf(mean: float, distance: float) -> float:
    """Return the negative Poisson log-PMF at mean + distance, up to a constant.

    It is infinite at 0, which rejects a count whose probability is below 1e-27.
    """
    deviance, log_ratio = compute_deviance(mean, distance)
    k = mean + distance
    return fma(0.5, log_ratio, deviance) + compute_stirling_error(k) if k > 0.5 else math.inf


@jit_inline
def transform_uniform(envelope: RejectionEnvelope, u: float) -> tuple[float, float]:
    """Return the unrounded offset from `envelope.base` for u in (-1/2, 1/2), and its derivative in u."""
    inverse_margin = div(1.0, 0.5 - abs(u))
    offset = fma(fma(mul(2.0, envelope.a), inverse_margin, envelope.b), u, envelope.excess + 0.5)
    return offset, fma(envelope.a, mul(inverse_margin, inverse_margin), envelope.b)


@jit_inline
def compute_log_pmf(envelope: RejectionEnvelope, offset: float) -> float:
    """Return the log-PMF at `envelope.base + offset`, shifted to be near 0 at the mean."""
    means, distance = envelope.means, offset - envelope.excess
    total = _compute_negative_log_pmf(means[0], distance)
    if len(means) > 1:
        total += _compute_negative_log_pmf(means[-1], -distance)
    if len(means) > 2:
        # The indices are 1 and 2, written so that they also compile for a shorter tuple.
        second, third = means[len(means) // 4], means[len(means) // 2]
        total += _compute_negative_log_pmf(second, -distance) + _compute_negative_log_pmf(third, distance)
    return -total


@jit_inline
def _attempt_transformed_rejection(envelope: RejectionEnvelope, block: Block, exact_test: bool) -> tuple[int, bool]:
    u, v = bits_to_open_uniform(block[0]) - 0.5, bits_to_open_uniform(block[1])
    unrounded, slope = transform_uniform(envelope, u)
    offset = floor(unrounded)
    is_accepted = (abs(u) <= 0.43) & (v <= envelope.squeeze)
    if exact_test and not is_accepted:
        is_accepted = log_positive(div(mul(v, envelope.height), slope)) <= compute_log_pmf(envelope, offset)
    return envelope.base + to_int(offset), is_accepted


@jit_inline
def sample_transformed_rejection(context: SamplerContext, envelope: RejectionEnvelope) -> int:
    return sample_by_rejection(context, read_block, _attempt_transformed_rejection, envelope)
