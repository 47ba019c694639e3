"""`false_alarm_rate`: the exact probability that multinomial counts violate given bounds.

Multinomial counts are independent Poisson counts, conditioned on a sum of n. So a group of bins has a weight for each
sum, split by whether the bounds hold, and groups are merged by convolution. There is no subtraction, so a very small
rate keeps its relative precision.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from samebits.testing.binomial import compute_max_violation_probability
from samebits.testing.inputs import FloatArray, align_with_probs, validate_probabilities
from samebits.validation.arrays import as_real_array, check_elements
from samebits.validation.scalars import IntegerLike, validate_integer

_MAX_SAMPLE_SIZE = 10**7
_MAX_BIN_COUNT = 10**5
_TOTAL_WEIGHT = 2.0**500
"""The sum of a group's weights. The scale keeps products of small weights out of the slow subnormal range."""


class _BinGroup(NamedTuple):
    """The distribution of the sum of some bins' counts. Index i of the weights is for the sum `min_sum + i`."""

    mean: float
    min_sum: int
    in_bounds: FloatArray
    out_of_bounds: FloatArray


def _compute_sum_range(mean: float, log_cutoff: float) -> tuple[int, int]:
    """Return bounds that a Poisson count exceeds with probabilities below exp(-log_cutoff) (Bernstein's inequality)."""
    radius = math.sqrt(2 * mean * log_cutoff)
    return max(0, math.floor(mean - radius)), math.ceil(mean + radius + 2 * log_cutoff / 3)


def _truncate_weights(group: _BinGroup, log_cutoff: float) -> _BinGroup:
    """Set the weights of probabilities below exp(-log_cutoff) to zero, in place, and return `group`."""
    for weights in (group.in_bounds, group.out_of_bounds):
        weights[weights < math.exp(math.log(_TOTAL_WEIGHT) - log_cutoff)] = 0
    return group


def _create_single_bin(mean: float, low: float, high: float, log_cutoff: float) -> _BinGroup:
    """Return the group of one Poisson count with the inclusive bounds `low` and `high`."""
    (min_sum, max_sum), mode = _compute_sum_range(mean, log_cutoff), int(mean)
    left_ratios, right_ratios = np.arange(mode, min_sum, -1) / mean, mean / np.arange(mode + 1, max_sum + 1)
    left, right = np.r_[_TOTAL_WEIGHT, left_ratios].cumprod(), np.r_[_TOTAL_WEIGHT, right_ratios].cumprod()
    weights = np.concatenate([left[::-1], right[1:]])
    weights *= _TOTAL_WEIGHT / weights.sum()
    sums = np.arange(min_sum, max_sum + 1)
    is_in_bounds = (low <= sums) & (sums <= high)
    return _BinGroup(mean, min_sum, weights * is_in_bounds, weights * ~is_in_bounds)


def _merge_groups(a: _BinGroup, b: _BinGroup, min_sum: int, max_sum: int) -> _BinGroup:
    """Return the union of the groups `a` and `b`, for the sums from `min_sum` to `max_sum`."""
    offset = a.min_sum + b.min_sum
    start, stop = max(min_sum - offset, 0), max_sum + 1 - offset

    def convolve(x: FloatArray, y: FloatArray) -> FloatArray:
        if min_sum < max_sum:
            return np.convolve(x, y)[start:stop]
        indices = np.arange(max(0, stop - y.size), min(x.size, stop))
        return np.array([x[indices] @ y[start - indices]])

    in_bounds = convolve(a.in_bounds, b.in_bounds)
    out_of_bounds = convolve(a.out_of_bounds, b.in_bounds + b.out_of_bounds) + convolve(a.in_bounds, b.out_of_bounds)
    return _BinGroup(a.mean + b.mean, offset + start, in_bounds / _TOTAL_WEIGHT, out_of_bounds / _TOTAL_WEIGHT)


def _validate_bound(value: ArrayLike, name: str, shape: tuple[int, ...]) -> FloatArray:
    """Return the argument `name`, broadcast to `shape` and flattened."""
    bound = np.atleast_1d(as_real_array(value, name)).astype(np.float64)
    check_elements(bound, ~np.isnan(bound), name, "a number")
    try:
        return np.broadcast_to(bound, shape).ravel()
    except ValueError:
        raise ValueError(f"expected a scalar or the shape of probs, {shape}, got {name}.shape={bound.shape}") from None


def false_alarm_rate(n: IntegerLike, probs: ArrayLike, low: ArrayLike, high: ArrayLike) -> float:
    """Return the probability that `n` draws from `probs` give some bin a count below `low` or above `high`.

    Each bound is a scalar, or has an element for each bin. `n` may be up to 10**7, with up to 10**5 bins.
    """
    sample_size, nominal = validate_integer(n, "n", _MAX_SAMPLE_SIZE), validate_probabilities(probs, "probs").nominal
    validate_integer(nominal.size, "probs.size", _MAX_BIN_COUNT)
    low = _validate_bound(align_with_probs(low, probs, "low"), "low", nominal.shape)
    high = _validate_bound(align_with_probs(high, probs, "high"), "high", nominal.shape)
    check_elements(low, low <= high, "low", "at most high")
    low, high = np.ceil(low.clip(0, sample_size + 1)), np.floor(high.clip(-1, sample_size))
    single_bin_rate = min(compute_max_violation_probability(low, high, sample_size, nominal.ravel()), 1.0)
    bins = [(mean, *bounds) for mean, *bounds in zip(sample_size * nominal.ravel(), low, high, strict=True) if mean]
    if single_bin_rate in (0, 1) or len(bins) < 2:
        return single_bin_rate

    # The rate is at least `single_bin_rate`, and the total truncated weight stays below 1e-16 of that.
    log_cutoff = math.log(1e18 * len(bins) * sample_size) - math.log(single_bin_rate)

    def build_group(start: int, stop: int) -> _BinGroup:
        if stop - start == 1:
            mean, min_count, max_count = bins[start]
            return _create_single_bin(mean, min_count, max_count, log_cutoff)
        middle = (start + stop) // 2
        a, b = (_truncate_weights(build_group(*half), log_cutoff) for half in ((start, middle), (middle, stop)))
        if stop - start == len(bins):
            return _merge_groups(a, b, sample_size, sample_size)
        return _merge_groups(a, b, *_compute_sum_range(a.mean + b.mean, log_cutoff))

    _, _, (in_bounds,), (out_of_bounds,) = build_group(0, len(bins))
    return float(out_of_bounds / (in_bounds + out_of_bounds))
