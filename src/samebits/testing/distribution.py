"""`assert_distribution`: a goodness-of-fit test of values against a distribution on the real line."""

import re

import numpy as np
from numpy.typing import ArrayLike

from samebits.testing import histogram, residues
from samebits.testing.goodness_of_fit import Bins, assert_bin_counts, compute_tail_level, create_sample_size_error
from samebits.testing.inputs import RealArray, validate_probability
from samebits.testing.reference_distribution import DistributionLike, ReferenceDistribution
from samebits.testing.support import find_out_of_support
from samebits.validation.arrays import as_real_array
from samebits.validation.scalars import IntegerLike, validate_integer

_MAX_BIN_COUNT = 10**6
_SUPPORT_FRACTION = 1 / 4
"""The fraction of `false_alarm` that is allocated to the support check."""
_PILOT_SLICE = slice(4, None, 10)
"""Every tenth value rather than the first tenth, so that the pilot sample of sorted input is representative."""


def _convert_values(values: ArrayLike, distribution: ReferenceDistribution) -> RealArray:
    """Return a vector. Floats keep their precision, which sets the tolerance. Integers are widened against overflow."""
    if re.search(r"bfloat16|float[468]_", dtype_name := str(getattr(values, "dtype", ""))):
        raise TypeError(f"expected values of a NumPy dtype, which sets the tolerance, got values.dtype={dtype_name}")
    vector = as_real_array(values, "values").ravel()
    if vector.dtype.kind == "f":
        return vector.astype(f"f{min(vector.dtype.itemsize, 8)}", copy=False)
    if distribution.is_continuous:
        return vector.astype(np.float64)
    return vector.astype(np.int64 if np.can_cast(vector.dtype, np.int64) else np.uint64, copy=False)


def _count_values(
    sorted_values: RealArray, quantiles: RealArray, distribution: ReferenceDistribution, bin_count: int
) -> tuple[Bins, list[Bins]]:
    """Return a partition into about `bin_count` bins, and the overlapping bins: intervals and residue classes."""
    points = histogram.round_to_dtype(quantiles, sorted_values.dtype)
    is_integral = not distribution.is_continuous and residues.are_exact_integers(points)
    part_count = max(1, min(bin_count, sorted_values.size) // histogram.CENTRAL_BIN_COUNT)
    fine_points = histogram.subdivide_intervals(points, part_count, is_integral)
    counts = histogram.Histogram(sorted_values, histogram.create_bin_edges(fine_points), distribution)
    partition = counts.get_partition()
    overlapping = [counts.get_intervals(histogram.create_bin_edges(points))]
    if is_integral:
        masses = np.diff(partition.upper.cumsum()[-1 - fine_points.size : -1][fine_points.searchsorted(points)])
        overlapping += residues.count_in_window(sorted_values, points, masses, distribution, 4 * bin_count)
        if distribution.is_unimodal:
            overlapping.append(residues.count_unimodal(sorted_values, partition))
    return partition, overlapping


def assert_distribution(
    values: ArrayLike, law: DistributionLike, *, false_alarm: float = 1e-9, cells: IntegerLike = 1024
) -> None:
    """Assert that `values`, of any shape, are independent draws from the distribution `law`.

    `law` is a SciPy distribution, an object with a `cdf` method, or a CDF. A correct sampler fails with a probability
    of at most `false_alarm`. Floats may have been rounded in either direction. `cells` is the approximate number of
    bins: lower it for an expensive CDF. Raise ValueError if the sample is too small for any values to fail.
    """
    __tracebackhide__ = True
    false_alarm = validate_probability(false_alarm, "false_alarm")
    bin_count = validate_integer(cells, "cells", _MAX_BIN_COUNT, histogram.CENTRAL_BIN_COUNT)
    summary = f"The values do not fit the distribution, at false_alarm={false_alarm:g}"
    count_false_alarm = false_alarm * (1 - _SUPPORT_FRACTION)
    with np.errstate(all="ignore"):
        distribution = ReferenceDistribution(law)
        vector = _convert_values(values, distribution)
        n = vector.size
        if not n:
            raise create_sample_size_error(n)
        sorted_values = np.sort(vector)
        for out_of_support in find_out_of_support(sorted_values, distribution, false_alarm * _SUPPORT_FRACTION):
            if out_of_support.size:
                examples = ", ".join(map(str, np.unique(out_of_support)[:5]))
                raise AssertionError(f"{summary}: expected no values outside its support, got {examples}")

        levels = histogram.get_quantile_levels(n)
        quantiles = distribution.compute_quantiles(levels)
        if quantiles is None:
            # Bin edges must be independent of the counted values, so they come from a separate pilot sample.
            pilot, sorted_values = np.sort(vector[_PILOT_SLICE]), np.sort(np.delete(vector, _PILOT_SLICE))
            # A sample this small fails only for some bin edges. Near that size there are fewer than 4,096 bins.
            if not pilot.size or 0.5**sorted_values.size > compute_tail_level(count_false_alarm, 4096):
                raise create_sample_size_error(n)
            quantiles = pilot[(levels * pilot.size).astype(np.intp)]
        partition, overlapping = _count_values(sorted_values, quantiles, distribution, bin_count)
    assert_bin_counts(partition, overlapping, count_false_alarm, summary)
