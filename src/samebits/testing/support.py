"""Detection of values outside the support of a distribution."""

from collections.abc import Iterator

import numpy as np

from samebits.testing.binomial import find_accepted_range
from samebits.testing.inputs import RealArray
from samebits.testing.reference_distribution import ReferenceDistribution, next_float

_MAX_PMF_ARGUMENT = 10**12
"""Above this, a PMF that is computed from logarithms can be 0 through cancellation."""


def _find_zero_pmf_values(sorted_values: RealArray, distribution: ReferenceDistribution) -> RealArray:
    distinct = sorted_values[np.r_[True, sorted_values[1:] != sorted_values[:-1]]]
    distinct = distinct[abs(distinct.astype(np.float64)) < _MAX_PMF_ARGUMENT]
    invalid: RealArray = distinct[distribution.pmf(distinct) == 0] if distinct.size else distinct
    if invalid.size and invalid.dtype.kind == "f":  # the CDF jumps within one ulp of a rounded atom
        invalid = invalid[distribution.cdf(next_float(invalid, -1)) == distribution.cdf(next_float(invalid, 1))]
    return invalid


def _find_saturated_cdf_values(
    sorted_values: RealArray, distribution: ReferenceDistribution, false_alarm: float
) -> Iterator[RealArray]:
    """Yield values at which the CDF is 0 or 1. That may be a rounded tail, so a very large sample may contain a few."""

    def is_below_support(point: RealArray) -> bool:
        return bool(distribution.cdf(next_float(point, 1))[0] == 0)

    def is_above_support(point: RealArray) -> bool:
        if point.dtype.kind != "f" and point[0] == np.iinfo(point.dtype).min:
            return False
        return bool(distribution.cdf(next_float(point, -1) if point.dtype.kind == "f" else point - 1)[0] == 1)

    for values, is_outside in ((sorted_values, is_below_support), (sorted_values[::-1], is_above_support)):
        extreme = values[:1]
        if not is_outside(extreme):
            continue
        if distribution.is_continuous and distribution.pdf(extreme)[0] * abs(extreme[0]) > 1e-12:
            continue  # a numerically integrated CDF can saturate where the PDF is still positive
        tail_mass = np.array([distribution.rounding_error])
        max_count = find_accepted_range(values.size, tail_mass, tail_mass, false_alarm / 2)[1][0]
        if max_count < values.size and is_outside(values[max_count : max_count + 1]):
            yield values[: max_count + 1]
        # An infinity is a valid overflow only if the support extends past the square root of the largest float.
        if np.isinf(extreme[0]) and is_outside(np.sign(extreme) * np.sqrt(np.finfo(values.dtype).max)):
            yield extreme


def find_out_of_support(
    sorted_values: RealArray, distribution: ReferenceDistribution, false_alarm: float
) -> Iterator[RealArray]:
    """Yield arrays of the values that `distribution` cannot produce.

    For a correct sampler, all are empty with a probability of at least `1 - false_alarm`.
    """
    if np.isnan(sorted_values[-1]):
        yield sorted_values[np.isnan(sorted_values)]
    low, high = np.asarray(distribution.support)
    if next_float(sorted_values[:1], 1)[0] < low or next_float(sorted_values[-1:], -1)[0] > high:
        yield sorted_values[(next_float(sorted_values, 1) < low) | (next_float(sorted_values, -1) > high)]
    yield from _find_saturated_cdf_values(sorted_values, distribution, false_alarm)
    if distribution.is_discrete:
        yield _find_zero_pmf_values(sorted_values, distribution)
