"""Bins of integers by residue class. They detect faulty low bits, which intervals of a wide distribution miss."""

import math

import numpy as np

from samebits.testing.goodness_of_fit import Bins
from samebits.testing.histogram import Histogram, create_bin_edges
from samebits.testing.inputs import FloatArray, RealArray
from samebits.testing.reference_distribution import ReferenceDistribution

_CLASSES = [(modulus, residue) for modulus in (2, 3, 4, 5, 8) for residue in range(modulus)]
_PERIOD = math.lcm(*(modulus for modulus, _ in _CLASSES))
_CLASS_MASKS = np.array([np.arange(_PERIOD) % modulus == residue for modulus, residue in _CLASSES])
_TARGET_WINDOW_COUNT = 2000
_MIN_WINDOW_COUNT = 40


def are_exact_integers(points: RealArray) -> bool:
    """Return whether `points` are integers whose neighbours their dtype also represents exactly."""
    if points.dtype.kind != "f":
        return True
    return bool(((points == np.floor(points)) & (abs(points) < 2.0 ** (np.finfo(points.dtype).nmant - 2))).all())


def _sum_by_class(integers: RealArray, weights: RealArray | None = None) -> RealArray:
    """Return the number of `integers` in each residue class, or the sum of their `weights`."""
    residues = np.nan_to_num(integers % _PERIOD).astype(np.intp)
    totals: RealArray = _CLASS_MASKS @ np.bincount(residues, weights, _PERIOD)
    return totals


def _format_label(index: int) -> str:
    return "x % {} == {}".format(*_CLASSES[index])


def count_unimodal(sorted_values: RealArray, partition: Bins) -> Bins:
    """Return the residue classes of all `sorted_values`, for a unimodal distribution.

    Two classes of one modulus interleave, so their probabilities differ by at most the maximum of the PMF. That is at
    most the probability of the bin of `partition` that contains the mode. Floats in the two outermost bins may have
    lost their low bits.
    """
    uniform = np.array([1 / modulus for modulus, _ in _CLASSES])
    tolerance = partition.upper.max() + (partition.upper[[0, -1]].sum() if sorted_values.dtype.kind == "f" else 0)
    lower, upper = (uniform - tolerance).clip(0, 1), (uniform + tolerance).clip(0, 1)
    return Bins(_sum_by_class(sorted_values), lower, upper, _format_label)


def count_in_window(
    sorted_values: RealArray, points: RealArray, masses: FloatArray, distribution: ReferenceDistribution, max_width: int
) -> list[Bins]:
    """Return the residue classes within up to `max_width` consecutive integers, where `distribution` is densest.

    `masses` are the probabilities between consecutive `points`. The list is empty if too few values are expected there.
    """
    if points.size < 2:
        return []
    edges = [int(point) for point in points.tolist()]
    densities = masses / np.diff(np.array(edges, object)).astype(float)
    densest = int(densities.argmax())
    count_per_integer = sorted_values.size * densities[densest]
    if count_per_integer * max_width < _MIN_WINDOW_COUNT:
        return []
    width = min(max_width, max(16, math.ceil(_TARGET_WINDOW_COUNT / count_per_integer)), edges[-1] - edges[0] + 1)
    start = min(max(edges[densest] - width // 2, edges[0]), edges[-1] + 1 - width)
    integers = np.array(range(start, start + width), sorted_values.dtype)
    bins = Histogram(sorted_values, create_bin_edges(integers), distribution).get_partition()
    counts, lower, upper = (_sum_by_class(integers, array[-1 - width : -1]) for array in bins[:3])
    suffix = f" from {start} to {start + width - 1}"
    return [Bins(counts.astype(np.int64), lower.clip(0, 1), upper.clip(0, 1), lambda i: _format_label(i) + suffix)]
