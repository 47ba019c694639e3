"""The test of bin counts. Half of the false-alarm rate goes to single counts, and half to the likelihood ratio."""

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from samebits.testing.binomial import compute_tail_probabilities, find_accepted_range
from samebits.testing.inputs import FloatArray, IntArray
from samebits.testing.likelihood_ratio import compute_log_likelihood_ratio

_MAX_REPORTED_BINS = 3
"""For each sign of the deviation."""


class Bins(NamedTuple):
    """Sets of outcomes that are independent of the sample: their counts, and bounds on their probabilities."""

    counts: IntArray
    lower: FloatArray
    upper: FloatArray
    format_label: Callable[[int], str]


def compute_tail_level(false_alarm: float, bin_count: int) -> float:
    """Return the significance level of one tail of one of `bin_count` counts."""
    return false_alarm / 2 / (2 * bin_count)


def _compute_p_values(bins: Bins, n: int) -> FloatArray:
    return np.minimum(*compute_tail_probabilities(bins.counts, bins.counts, n, bins.lower, bins.upper))


def _find_largest_deviations(bins: Bins, n: int, mask: NDArray[np.bool_]) -> list[int]:
    """Return the indices in `mask` with the largest positive z-scores, and then those with the most negative."""
    probabilities = (bins.lower + bins.upper) / 2
    z_scores = (bins.counts - n * probabilities) / np.sqrt(np.maximum(n * probabilities * (1 - probabilities), 1e-30))
    order = np.flatnonzero(mask)[np.argsort(-abs(z_scores[mask]), kind="stable")]
    is_positive = z_scores[order] > 0
    return [*order[is_positive][:_MAX_REPORTED_BINS], *order[~is_positive][:_MAX_REPORTED_BINS]]


def _format_bin(bins: Bins, index: int, n: int, level: float) -> str:
    count, expected = bins.counts[index], n * (bins.lower[index] + bins.upper[index]) / 2
    (low,), (high,) = find_accepted_range(n, bins.lower[[index]], bins.upper[[index]], level)
    deviation = f"{count / expected - 1:+.2%}; " if expected >= 0.01 else ""
    mean = f"{expected:.1f}" if expected >= 1 else f"{expected:.2g}"
    return f"  {bins.format_label(index)} has {count} of {n}, expected {mean} ({deviation}{low} to {high} pass)"


def _describe_violations(partition: Bins, overlapping: Sequence[Bins], false_alarm: float, level: float) -> list[str]:
    """Return the lines of the failure message, or an empty list if the counts pass."""
    n = int(partition.counts.sum())
    lines = [
        _format_bin(bins, index, n, level)
        for bins in (*overlapping, partition)
        for index in _find_largest_deviations(bins, n, _compute_p_values(bins, n) <= level)
    ]
    if lines:
        return ["some counts are out of bounds. The largest deviations:", *lines]
    if compute_log_likelihood_ratio(partition.counts, partition.lower, partition.upper) < math.log(2 / false_alarm):
        return []
    indices = _find_largest_deviations(partition, n, partition.upper > 0)
    return [
        f"each count is in bounds, but the joint test of {partition.counts.size} bins fails. The largest deviations:",
        *(_format_bin(partition, index, n, level) for index in indices),
    ]


def create_sample_size_error(n: int) -> ValueError:
    return ValueError(
        f"expected a sample large enough for the assertion to be able to fail, got n={n}; "
        "draw more values, or raise false_alarm"
    )


def assert_bin_counts(partition: Bins, overlapping: Sequence[Bins], false_alarm: float, summary: str) -> None:
    """Raise an AssertionError that starts with `summary` if the counts do not fit, at the rate `false_alarm`.

    Each draw is in exactly one bin of `partition`, and in any number of the bins of `overlapping`.
    """
    __tracebackhide__ = True
    n = int(partition.counts.sum())
    level = compute_tail_level(false_alarm, sum(bins.counts.size for bins in (partition, *overlapping)))
    if violations := _describe_violations(partition, overlapping, false_alarm, level):
        raise AssertionError(f"{summary}: " + "\n".join(violations))

    # The least likely possible sample has all draws in the rarest bin. If that passes, the assertion cannot fail.
    possible = np.flatnonzero(partition.lower > 0)
    if possible.size > 1:
        rarest = possible[partition.upper[possible].argmin()]
        extreme = partition._replace(counts=np.where(np.arange(partition.counts.size) == rarest, n, 0))
        if partition.upper[rarest] ** n > level and not _describe_violations(extreme, (), false_alarm, level):
            raise create_sample_size_error(n)
