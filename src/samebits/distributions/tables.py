"""The arithmetic that turns weights and covariance matrices into tables, in a fixed order of operations.

The `jit_inline` functions compute one element and run on any target. The plain functions are the CPU's loops.
"""

import numpy as np
from numpy.typing import NDArray

from samebits.jit.casts import f64
from samebits.jit.decorators import jit_inline
from samebits.jit.memory import Pointer, offset_pointer
from samebits.math.primitives import cast_like, div, fma, maximum, minimum, mul, sqrt, to_int

type Floats = NDArray[np.float64]


@jit_inline
def fill_suffix_sums(tables: Pointer[float], size: int, width: int) -> tuple[bool, float, float]:
    """Fill the second row of each 2 x `width` table with the sums of the weights after each one in its first row.

    `tables` points to `size` numbers. Return `(is_non_negative, largest_weight, total_furthest_from_1)`.
    """
    is_non_negative, largest, furthest = True, cast_like(tables[0], 0), cast_like(tables[0], 1)
    for start in range(0, size, 2 * width):
        total = cast_like(tables[0], 0)
        for j in range(start + width - 1, start - 1, -1):
            weight, tables[j + width] = tables[j], total
            total += weight
            is_non_negative &= weight >= 0
            largest = weight if weight > largest else largest
        furthest = total if abs(total - 1) > abs(furthest - 1) else furthest
    return is_non_negative, largest, furthest


@jit_inline
def to_fixed_point(weight: float, scales: tuple[float, float]) -> int:
    """Return `weight` times both `scales`, rounded to an int64. Sums of these are exact in any order."""
    return to_int(mul(mul(weight, scales[0]), scales[1]) + 0.5)


@jit_inline
def compute_cdf_threshold(cumulative: int, total: int) -> int:
    """Return the probability `cumulative / total` of two fixed-point sums, times 2**53."""
    return to_int(mul(div(f64(cumulative), f64(total)), 2.0**53))


def sum_fixed_point(weights: Floats, scales: tuple[float, float]) -> int:
    """Return the sum of `to_fixed_point` over `weights`."""
    total = 0
    for i in range(weights.size):
        total += to_fixed_point(weights[i], scales)
    return total


def fill_cdf_thresholds(
    thresholds: NDArray[np.int64], weights: Floats, scales: tuple[float, float], total: int
) -> None:
    """Fill `thresholds` with the CDF of `weights` times 2**53. `total` is the result of `sum_fixed_point`."""
    cumulative = 0
    for i in range(weights.size):
        cumulative += to_fixed_point(weights[i], scales)
        thresholds[i] = cumulative
    for i in range(weights.size):  # A separate loop, so that the division vectorizes.
        thresholds[i] = compute_cdf_threshold(thresholds[i], total)


@jit_inline
def find_pivot(residual: Pointer[float], variances: Pointer[float], size: int) -> int:
    """Return the first index with the largest fraction of its variance left, or -1 if only rounding error is left.

    `residual` points to a `size` x `size` matrix in C order, and `variances` to the diagonal of the covariance.
    """
    pivot, largest_fraction = -1, mul(f64(size), 2.0**-51)
    for j in range(size):
        variance = residual[j * size + j]
        if variance > 0.0 and div(variance, variances[j]) > largest_fraction:
            pivot, largest_fraction = j, div(variance, variances[j])
    return pivot


@jit_inline
def _compute_pivot_root(residual: Pointer[float], size: int, pivot: int) -> float:
    return sqrt(residual[pivot * size + pivot])


@jit_inline
def _divide_by_pivot_root(residual: Pointer[float], size: int, pivot: int, j: int, root: float) -> float:
    bound = sqrt(maximum(residual[j * size + j], 0.0))
    return maximum(minimum(div(residual[min(j, pivot) * size + max(j, pivot)], root), bound), -bound)


@jit_inline
def compute_factor_entry(residual: Pointer[float], size: int, pivot: int, j: int) -> float:
    """Return entry `j` of the factor's row for `pivot`, from the upper triangle of `residual`.

    It is clamped to the residual standard deviation, or a tiny pivot would amplify the noise in a singular matrix.
    """
    return _divide_by_pivot_root(residual, size, pivot, j, _compute_pivot_root(residual, size, pivot))


def eliminate_pivots(residual: Floats, factor: Floats, variances: Floats, start: int, stop: int) -> int:
    """Compute rows `start` to `stop` of the pivoted Cholesky `factor`, and return the rank so far.

    The outer product of each row is subtracted from the upper triangle of `residual`. All arrays are C-contiguous.
    """
    size, residual_pointer = len(residual), offset_pointer(residual, 0)
    for rank in range(start, stop):
        pivot = find_pivot(residual_pointer, offset_pointer(variances, 0), size)
        if pivot < 0:
            return rank
        # This is `compute_factor_entry` with the root hoisted. LLVM cannot hoist it, since `row` might alias it.
        row, root = factor[rank], _compute_pivot_root(residual_pointer, size, pivot)
        for j in range(size):
            row[j] = _divide_by_pivot_root(residual_pointer, size, pivot, j, root)
        for i in range(size):
            if row[i]:
                residual_tail, row_tail, weight = residual[i, i:], row[i:], -row[i]
                for j in range(len(residual_tail)):
                    residual_tail[j] = fma(weight, row_tail[j], residual_tail[j])
        residual[pivot, pivot] = 0.0
    return stop
