"""Tables of weights, and weighted samples. The thread must be in the default floating-point mode."""

import functools
from collections.abc import Callable

import numpy as np
from numba import types
from numpy.typing import NDArray

from samebits.backends.cpu.kernels.batch_streams import (
    BatchStreams,
    ParentStreams,
    get_parents_address,
    get_sample_stream,
)
from samebits.backends.cpu.runtime.threads import get_thread_count, parallel_for
from samebits.backends.cpu.tile.context import allocate_arena
from samebits.backends.cpu.tile.runs import fill_run
from samebits.backends.cpu.tile.vector_loop import store_elements
from samebits.distributions.weighted import fill_guide_table
from samebits.engines.state import GeneratorState
from samebits.engines.streams import Stream
from samebits.jit.casts import u64
from samebits.jit.compiler import STREAM, Kernel, compile_kernel, lazy_kernel
from samebits.jit.expressions import map_elements
from samebits.jit.memory import offset_pointer
from samebits.sampling.definitions import sample_weighted_key

type Floats = NDArray[np.float64]


@functools.cache
def _get_map_kernel(function: Callable[[float], float]) -> Kernel:
    def map_vector(out: Floats, values: Floats) -> None:
        store_elements(offset_pointer(out, 0), out.size, map_elements(function, offset_pointer(values, 0)))

    return compile_kernel(map_vector, (types.float64[::1],) * 2, f"{function.__module__}.{function.__qualname__}")


def map_floats(function: Callable[[float], float], values: Floats) -> Floats:
    """Return the `jit_inline` `function` applied to each element of the contiguous vector `values`."""
    out = np.empty_like(values)
    _get_map_kernel(function)(out, values)
    return out


@lazy_kernel(types.int32[::1], types.int64[::1], types.int64)
def _fill_guide_table(guide: NDArray[np.int32], thresholds: NDArray[np.int64], bit_count: int) -> None:
    fill_guide_table(offset_pointer(guide, 0), bit_count, offset_pointer(thresholds, 0), thresholds.size)


def build_guide_table(thresholds: NDArray[np.int64], bit_count: int) -> NDArray[np.int32]:
    """Return the guide table of `thresholds`, which the top `bit_count` bits of a random word index."""
    guide = np.empty((1 << bit_count) + 1, np.int32)
    _fill_guide_table()(guide, thresholds, bit_count)
    return guide


@lazy_kernel(types.float64[:, ::1], types.float64[:, ::1], STREAM, types.uint64, types.uint64)
def _fill_keys(keys: Floats, log_weights: Floats, stream: Stream, first: int, parents_address: int) -> None:
    """Fill each row of `keys` with the keys of one sample. The last arguments form a `BatchStreams`."""
    (sample_count, n), arena, batch = keys.shape, allocate_arena(), BatchStreams(stream, first, parents_address)
    target, source, stride = offset_pointer(keys, 0), offset_pointer(log_weights, 0), n * (log_weights.shape[0] > 1)
    for i in range(sample_count):
        substream, parameters = get_sample_stream(batch, i), (offset_pointer(source, i * stride),)
        fill_run(offset_pointer(target, i * n), n, sample_weighted_key, substream, u64(0), parameters, arena)


def select_smallest_keys(keys: Floats, k: int, keep_order: bool) -> NDArray[np.int64]:
    """Return the indices of the `k` smallest `keys` of each row, where a tie goes to the lower index.

    They are sorted by index if `keep_order` is true, and otherwise by key.
    """
    sample_count, n = keys.shape
    selected = np.flatnonzero(keys <= np.partition(keys, k - 1)[:, k - 1 : k])
    if selected.size > sample_count * k:  # several keys equal the kth smallest
        indices = keys.argsort(kind="stable")[:, :k]
        return np.sort(indices) if keep_order else indices
    indices = selected.reshape(sample_count, k)
    if not keep_order:
        indices = np.take_along_axis(indices, keys.take(indices).argsort(kind="stable"), 1)
    return np.asarray(indices % n)


def sample(
    log_weights: Floats,
    k: int,
    sample_count: int,
    keep_order: bool,
    state: GeneratorState,
    max_threads: int | None,
    parents: ParentStreams | None = None,
) -> NDArray[np.int64]:
    """Return a matrix of samples of `k` indices. `log_weights` has one row, or one for each sample, with `k` finite.

    Each sample takes a position of `state`. With `parents`, sample i uses the stream `parents[i]`, all at one position.
    """
    n, out = log_weights.shape[1], np.empty((sample_count, k), np.int64)
    thread_count = get_thread_count(max_threads, sample_count * n)
    first = state.reserve_positions(sample_count if parents is None else 1)

    def process_chunk(start: int, stop: int) -> None:
        keys, rows = np.empty((stop - start, n)), log_weights[start:stop] if len(log_weights) > 1 else log_weights
        position = first + start if parents is None else first
        _fill_keys(state.engine)(keys, rows, state.stream, position, get_parents_address(parents, start))
        out[start:stop] = select_smallest_keys(keys, k, keep_order)

    parallel_for(process_chunk, sample_count if k else 0, thread_count, n)
    return out
