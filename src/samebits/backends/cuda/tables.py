"""Build tables from weights and covariances that are on the GPU, with the CPU's order of floating-point operations."""

import functools
from collections.abc import Callable

import numpy as np

from samebits.backends.cuda.launcher import Launcher, ThreadFunction
from samebits.backends.cuda.operands import NO_LOCATIONS, Indices, Operand, create_layout, load_converted, unravel_index
from samebits.backends.protocol import Array
from samebits.distributions import tables
from samebits.jit.decorators import jit_closure, jit_inline
from samebits.jit.memory import Pointer, offset_pointer
from samebits.math.primitives import fma


@jit_inline
def _convert(i: int, out: Pointer[float], shape: Indices, values: Operand) -> None:
    out[i] = load_converted((values, out[i]), unravel_index(i, shape))


def convert(launcher: Launcher, array: Array, dtype: type[np.generic]) -> Array:
    """Return a contiguous copy of `array` as `dtype`. CuPy's own conversion would flush float32 subnormals."""
    if {array.dtype.char, np.dtype(dtype).char} != {"f", "d"} or not array.size:
        return array.astype(dtype, order="C")
    out = launcher.xp.empty(array.shape, dtype)
    layout = create_layout(array.shape, NO_LOCATIONS, [array])
    launcher.run(_convert, out.size, out, layout.shape, *layout.operands)
    return out


@functools.cache
def _get_map_task(function: Callable[[float], float]) -> ThreadFunction:
    def apply(i: int, out: Pointer[float], values: Pointer[float]) -> None:
        out[i] = function(values[i])

    return jit_closure(apply, function.__module__, function.__qualname__)


def map_floats(launcher: Launcher, function: Callable[[float], float], values: Array) -> Array:
    """Return `function` of each element of the contiguous vector `values`."""
    out = launcher.xp.empty_like(values)
    launcher.run(_get_map_task(function), out.size, out, values)
    return out


@jit_inline
def _store_fixed_point(i: int, out: Pointer[int], weights: Pointer[float], scales: tuple[float, float]) -> None:
    out[i] = tables.to_fixed_point(weights[i], scales)


def to_fixed_point(launcher: Launcher, weights: Array, scales: tuple[float, float]) -> Array:
    """Return `weights` times both `scales` as int64, whose sums and scans are exact in any order."""
    out = launcher.xp.empty(weights.size, np.int64)
    launcher.run(_store_fixed_point, out.size, out, weights, scales)
    return out


@jit_inline
def _store_threshold(i: int, sums: Pointer[int], total: int) -> None:
    sums[i] = tables.compute_cdf_threshold(sums[i], total)


def compute_cdf_thresholds(launcher: Launcher, weights: Array, scales: tuple[float, float], total: int) -> Array:
    """Return the CDF of `weights` times 2**53, given their fixed-point `total`."""
    thresholds = to_fixed_point(launcher, weights, scales).cumsum()
    launcher.run(_store_threshold, thresholds.size, thresholds, total)
    return thresholds


@jit_inline
def _store_guide_entry(bucket: int, guide: Pointer[int], shift: int, thresholds: Pointer[int], count: int) -> None:
    """Store the entry that `fill_guide_table` defines. The last threshold is 2**53, so the search ends before it."""
    low, high = 0, count - 1
    while low < high:
        middle = (low + high) >> 1
        low, high = (middle + 1, high) if thresholds[middle] <= bucket << shift else (low, middle)
    guide[bucket] = ~low if thresholds[low] < (bucket + 1) << shift else low


def build_guide_table(launcher: Launcher, thresholds: Array, bit_count: int) -> Array:
    """Return the guide table of `thresholds` with 2**bit_count buckets, by a binary search for each."""
    guide = launcher.xp.empty(1 << bit_count, np.int32)
    launcher.run(_store_guide_entry, guide.size, guide, 53 - bit_count, thresholds, thresholds.size)
    return guide


@jit_inline
def _store_suffix_sums(i: int, table: Pointer[float], width: int, summaries: Pointer[float]) -> None:
    is_non_negative, largest, total = tables.fill_suffix_sums(offset_pointer(table, 2 * width * i), 2 * width, width)
    summaries[3 * i], summaries[3 * i + 1], summaries[3 * i + 2] = is_non_negative, largest, total


def compute_suffix_sums(
    launcher: Launcher, weights: Array, dtype: type[np.generic]
) -> tuple[Array, bool, float, float]:
    """Implement `Backend.compute_suffix_sums`. The order of a float sum is fixed, so a row takes one thread."""
    xp, (*leading_shape, width) = launcher.xp, weights.shape
    table = xp.empty((*leading_shape, 2, width), dtype)
    if not table.size:
        return table, True, 0, 1
    table[..., 0, :] = weights if weights.dtype == dtype else convert(launcher, weights, dtype)
    summaries = xp.empty((weights.size // width, 3), dtype)
    launcher.run(_store_suffix_sums, len(summaries), table, width, summaries)
    flags, largest, totals = summaries.T
    furthest_total = totals.take(abs(totals - 1).argmax())
    is_non_negative, largest_weight, total = xp.stack([flags.min(), largest.max(), furthest_total]).tolist()
    return table, bool(is_non_negative), largest_weight, total


@jit_inline
def _store_pivot(
    i: int, pivots: Pointer[int], rank: int, residual: Pointer[float], variances: Pointer[float], size: int
) -> None:
    pivots[rank] = tables.find_pivot(residual, variances, size)


@jit_inline
def _store_factor_entry(
    j: int, pivots: Pointer[int], rank: int, residual: Pointer[float], factor: Pointer[float], size: int
) -> None:
    if pivots[rank] >= 0:
        factor[rank * size + j] = tables.compute_factor_entry(residual, size, pivots[rank], j)


@jit_inline
def _update_residual(
    index: int, pivots: Pointer[int], rank: int, residual: Pointer[float], factor: Pointer[float], size: int
) -> None:
    (i, j), row = unravel_index(index, (size, size)), offset_pointer(factor, rank * size)
    if i == j == pivots[rank]:
        residual[index] = 0.0
    elif pivots[rank] >= 0 and i <= j and row[i]:
        residual[index] = fma(-row[i], row[j], residual[index])


def factorize_covariance(launcher: Launcher, covariance: Array) -> tuple[Array, Array]:
    """Implement `Backend.factorize_covariance`. After the last pivot, the remaining steps change nothing."""
    xp, size = launcher.xp, len(covariance)
    residual, variances = xp.ascontiguousarray(xp.triu(covariance)), covariance.diagonal().copy()
    factor, pivots = xp.empty((size, size), np.float64), xp.empty(size, np.int64)
    for rank in range(size):
        launcher.run(_store_pivot, 1, pivots, rank, residual, variances, size)
        launcher.run(_store_factor_entry, size, pivots, rank, residual, factor, size)
        launcher.run(_update_residual, size * size, pivots, rank, residual, factor, size)
    return factor[: int(xp.count_nonzero(pivots >= 0))], residual
