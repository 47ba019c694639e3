"""Samples, shuffles and bijections on a GPU. `samebits.sampling.definitions` defines the results.

A batch has one substream for each sample or slice. `substreams` is a matrix with the words of each in a column.
"""

import math

import numpy as np

from samebits.backends.cuda import sampling_tasks as tasks
from samebits.backends.cuda.launcher import Launcher, Unsigned
from samebits.backends.cuda.operands import Operand, convert_stream
from samebits.backends.cuda.runtime import ArrayModule
from samebits.backends.cuda.univariate import fill
from samebits.backends.protocol import Array, Children, Locations
from samebits.engines.state import GeneratorState

SURPLUS_DEVIATIONS = 12.0
"""Candidates beyond the expected number of repeats, in standard deviations. Too few only cost another round."""


class Batch:
    """`count` samples or slices. Constructing it reserves their positions."""

    def __init__(self, launcher: Launcher, count: int, state: GeneratorState, children: Children | None) -> None:
        self.launcher, self.count, self._stream = launcher, count, state.stream
        first = state.reserve_positions(count if children is None else 1)
        parents: tuple[object, ...] = ()
        if children is not None:
            parents = children.streams, count, 0 if children.offsets is None else Operand(children.offsets, (1,))
        self.streams = tasks.BatchStreams(convert_stream(state.stream), Unsigned(first), parents)

    def get_locations(self, start: int, stop: int) -> Locations:
        """Return the locations of a matrix whose rows are the first positions of substreams `start` to `stop`."""
        words = self.launcher.xp.empty((len(self._stream), stop - start), np.uint64)
        self.launcher.run(tasks.store_substream, stop - start, words, stop - start, self.streams, start)
        return Locations(self._stream, 0, (0, 1), None, words)


def _get_narrow_dtype(max_value: int) -> type[np.generic]:
    return np.uint32 if max_value < 2**32 else np.uint64


def _find_first_distinct(batch: Batch, n: int, k: int) -> Array:
    """Return the first `k` distinct candidates of each substream, in a narrow dtype. Memory is O(k) at any `n`."""
    launcher, xp, count = batch.launcher, batch.launcher.xp, batch.count
    expected_repeats = max(-n * math.log1p(-k / n) - k, 0)
    length = k + max(int(expected_repeats + SURPLUS_DEVIATIONS * (math.sqrt(expected_repeats) + 1)), 0)
    locations, distinct = batch.get_locations(0, count), xp.empty((count, k), _get_narrow_dtype(n - 1))
    while True:
        candidates = xp.empty((count, length), distinct.dtype)
        fill(launcher, tasks.CANDIDATE_INDEX, (n - 1,), candidates, locations)
        slot_count, is_first = 1 << (3 * length // 2).bit_length(), xp.ones(count * length, np.uint8)
        slots = xp.zeros(count * slot_count, np.int32 if length < 2**31 else np.int64)
        launcher.run(tasks.mark_repeats, is_first.size, is_first, candidates, length, slots, slot_count)
        ranks = is_first.cumsum(dtype=np.int32 if is_first.size < 2**31 else np.int64)
        is_short = xp.zeros(1, np.int32)
        launcher.run(tasks.compact_first, is_first.size, distinct, k, is_short, candidates, length, is_first, ranks)
        if not is_short.item():
            return distinct
        length += length - k + 1


def _sort_rows(xp: ArrayModule, matrix: Array, n: int) -> Array:
    """Sort each row of non-negative integers below `n`. CuPy's radix sort serves only vectors, so rows are offset."""
    count = len(matrix)
    if count == 1 or count * n > 2**64:
        return xp.sort(matrix if count > 1 else matrix.ravel()).reshape(matrix.shape)
    dtype = _get_narrow_dtype(count * n - 1)
    offsets = xp.arange(count, dtype=dtype)[:, None] * dtype(n)
    return xp.subtract(xp.sort((matrix.astype(dtype) + offsets).ravel()).reshape(matrix.shape), offsets)


def draw_permutations(batch: Batch, n: int) -> Array:
    """Return the concatenated permutations of the batch. That of slice s holds the indices from s * n."""
    order = batch.launcher.xp.full(batch.count * n, -1, np.int64)
    batch.launcher.run(tasks.apply_swap, order.size, order, n, batch.streams)
    return order


def sample(batch: Batch, n: int, k: int, keep_order: bool) -> Array:
    """Return the concatenated samples of `k` indices below `n`, as int64."""
    launcher, xp, count = batch.launcher, batch.launcher.xp, batch.count
    if k <= tasks.MAX_THREAD_SAMPLE_SIZE or not count:
        out = xp.empty(count * k, np.int64)
        launcher.run(tasks.sample_in_thread, count if k else 0, out, Unsigned(n), k, int(keep_order), batch.streams)
        return out
    if 2 * k <= n:
        distinct = _find_first_distinct(batch, n, k)
        return (_sort_rows(xp, distinct, n) if keep_order else distinct).astype(np.int64).ravel()
    is_included = xp.ones((count, n), np.bool_)
    if k < n:
        is_included[xp.arange(count)[:, None], _find_first_distinct(batch, n, n - k).astype(np.int64)] = False
    out = xp.flatnonzero(is_included) % n
    return out if keep_order else out.take(draw_permutations(batch, k))


def select_smallest(xp: ArrayModule, keys: Array, k: int) -> Array:
    """Return the columns of the `k` smallest uint64 `keys` of each row, in ascending order of key and then column.

    A sort of the top halves of the keys leaves little more than `k` of each row for the exact, stable sort.
    """
    count, n = keys.shape
    if k == 1:
        return xp.argmin(keys, axis=1)[:, None]
    top_halves = (keys >> np.uint64(32)).astype(np.uint32)
    selected = xp.flatnonzero(top_halves <= _sort_rows(xp, top_halves, 2**32)[:, k - 1 : k])
    row_starts = selected.searchsorted(xp.arange(count) * n)
    selected = selected.take(xp.argsort(keys.take(selected), kind="stable"))
    if count > 1:
        selected = selected.take(xp.argsort((selected // n).astype(np.uint32), kind="stable"))
    return xp.take(selected % n, row_starts[:, None] + xp.arange(k))


def sample_weighted(batch: Batch, log_weights: Array, k: int, keep_order: bool) -> Array:
    """Return the concatenated weighted samples of `k` indices, as int64."""
    launcher, xp, n = batch.launcher, batch.launcher.xp, log_weights.size
    out = xp.empty((batch.count, k), np.int64)
    chunk_size = max(tasks.MAX_KEY_COUNT // max(n, 1), 1)
    for start in range(0, batch.count if k else 0, chunk_size):
        stop = min(start + chunk_size, batch.count)
        keys = xp.empty((stop - start, n), np.uint64)
        fill(launcher, tasks.ORDERED_WEIGHTED_KEY, (log_weights,), keys, batch.get_locations(start, stop))
        columns = select_smallest(xp, keys, k)
        out[start:stop] = _sort_rows(xp, columns, n) if keep_order else columns
    return out.ravel()
