"""The choice of bin edges on the real line, and the counts between them."""

import itertools

import numpy as np
from numpy.typing import DTypeLike, NDArray

from samebits.testing.goodness_of_fit import Bins
from samebits.testing.inputs import FloatArray, RealArray
from samebits.testing.reference_distribution import ReferenceDistribution, next_float

CENTRAL_BIN_COUNT = 32
_TAIL_LEVELS = np.array([1e-7, 1e-6, 1e-5, 1e-4, 3e-4, 1e-3, 3e-3, 0.01, 0.02])


def get_quantile_levels(n: int) -> FloatArray:
    """Return equally spaced levels, and the tail levels beyond which at least 0.1 of `n` values are expected."""
    tail = _TAIL_LEVELS[n * _TAIL_LEVELS >= 0.1]
    return np.concatenate([tail, np.arange(1, CENTRAL_BIN_COUNT) / CENTRAL_BIN_COUNT, 1 - tail[::-1]])


def round_to_dtype(points: RealArray, dtype: DTypeLike) -> RealArray:
    """Return `points` as distinct, finite and ascending values of `dtype`."""
    if np.dtype(dtype).kind == "f":
        return np.unique(np.nan_to_num(points.astype(dtype)))
    limits = np.iinfo(np.dtype(dtype).name)
    return np.unique(np.array([int(min(max(point, limits.min), limits.max)) for point in points.tolist()], dtype))


def create_bin_edges(points: RealArray) -> RealArray:
    """Return edges just above each of `points` and below the first, so that rounding moves no atom across an edge."""
    if points.dtype.kind == "f":
        return round_to_dtype(np.r_[next_float(next_float(points[:1], -1), -1), next_float(points, 1)], points.dtype)
    return points if points[0] == np.iinfo(points.dtype).min else np.r_[points[:1] - 1, points]


def subdivide_intervals(points: RealArray, part_count: int, is_integral: bool) -> RealArray:
    """Return `points`, and the points that split each interval between them into `part_count` equal parts."""
    intervals, steps = list(itertools.pairwise(points.tolist())), range(1, part_count)
    if is_integral:
        inner = [int(a) + (int(b) - int(a)) * step // part_count for a, b in intervals for step in steps]
    else:
        inner = [a * (1 - step / part_count) + b * (step / part_count) for a, b in intervals for step in steps]
    return round_to_dtype(np.r_[points, np.array(inner, points.dtype)], points.dtype)


class Histogram:
    """The cumulative count of `sorted_values` at each of `bin_edges` and at both infinities, with bounds on the CDF."""

    def __init__(self, sorted_values: RealArray, bin_edges: RealArray, distribution: ReferenceDistribution) -> None:
        self._bin_edges = bin_edges
        self._cumulative_counts = np.r_[0, sorted_values.searchsorted(bin_edges, "right"), sorted_values.size]
        self._lower, self._upper = (np.r_[0, bound, 1] for bound in distribution.compute_cdf_bounds(bin_edges))

    def _create_bins(self, starts: NDArray[np.intp], stops: NDArray[np.intp]) -> Bins:
        """Return the bins from the edges at the indices `starts` to those at `stops`."""
        points = [-np.inf, *next_float(self._bin_edges, -1).tolist(), np.inf]  # the argument of `create_bin_edges`

        def format_label(index: int) -> str:
            low, high = points[starts[index]], points[stops[index]]
            if isinstance(high, int) and high - low == 1:
                return f"the value {high}"
            digits = next((d for d in range(7, 17) if f"{low:.{d - 2}g}" != f"{high:.{d - 2}g}"), 17)
            return "({}, {}]".format(*(end if isinstance(end, int) else f"{end:.{digits}g}" for end in (low, high)))

        counts = self._cumulative_counts[stops] - self._cumulative_counts[starts]
        lower, upper = self._lower[stops] - self._upper[starts], self._upper[stops] - self._lower[starts]
        return Bins(counts, lower.clip(0, 1), upper.clip(1e-12, 1), format_label)

    def get_partition(self) -> Bins:
        """Return the bins between consecutive edges."""
        starts = np.arange(self._bin_edges.size + 1)
        return self._create_bins(starts, starts + 1)

    def get_intervals(self, coarse_edges: RealArray) -> Bins:
        """Return every union of two or more adjacent bins whose ends are infinite or among `coarse_edges`."""
        ends = np.r_[0, 1 + self._bin_edges.searchsorted(coarse_edges), self._bin_edges.size + 1]
        starts, stops = (ends[indices] for indices in np.triu_indices(ends.size, 1))
        is_union = stops - starts > 1
        return self._create_bins(starts[is_union], stops[is_union])
