"""Fisher-Yates shuffles in place. Swap indices are drawn a tile at a time, so that their items can be prefetched.

Kernels move an array's bytes as *units*, which are integers of its alignment. An item has `width` units.
"""

import functools
import math

import numpy as np
from numba import types
from numpy.typing import NDArray

from samebits.backends.cpu.kernels import long_shuffles
from samebits.backends.cpu.kernels.batch_streams import (
    BatchStreams,
    ParentStreams,
    get_parents_address,
    get_sample_stream,
)
from samebits.backends.cpu.kernels.swaps import apply_swaps, insert_index, swap_items
from samebits.backends.cpu.runtime.signals import check_signals
from samebits.backends.cpu.runtime.threads import MIN_THREADED_SIZE, get_thread_count, parallel_for
from samebits.backends.cpu.tile.context import TILE_SIZE, Arena, allocate_arena, create_tile
from samebits.backends.cpu.tile.runs import draw_run
from samebits.backends.cpu.tile.vector_loop import store_elements
from samebits.backends.protocol import Array
from samebits.distributions.operations import StreamLocation
from samebits.engines.counter_layout import SUBSTREAM
from samebits.engines.sequential import Sequential
from samebits.engines.state import POSITION, GeneratorState, advance_counter, load_stream
from samebits.engines.streams import EngineType, Stream, create_stream_prototype
from samebits.jit.casts import i64, u64
from samebits.jit.compiler import ITEM_VECTOR, Kernel, compile_kernel, get_vector_type, lazy_kernel
from samebits.jit.decorators import JitFunction, jit_function, jit_inline
from samebits.jit.expressions import TileExpression, iota, map_elements
from samebits.jit.memory import Pointer, memmove, offset_pointer
from samebits.jit.scratch import allocate_scratch
from samebits.sampling.definitions import derive_substream, sample_small_swap_index

_UNIT_DTYPES = {alignment: np.dtype(f"i{min(alignment, 8)}") for alignment in (1, 2, 4, 8, 16)}
_MIN_THREADED_LENGTH = 1 << 18
_MAX_SINGLE_KERNEL_LENGTH = 1 << 27
"""Up to this length, swap indices read 32 bits, and so do the candidates of a sample that needs a shuffle."""
_MIN_VECTORIZED_SLICE_COUNT, _MAX_VECTORIZED_SLICE_LENGTH = 8, 24
_MAX_TRANSPOSED_SLICE_LENGTH = 16
"""Up to this length, `reorder` moves one item of many slices at a time, which makes its inner loop long."""


def is_long_shuffle(n: int, max_threads: int | None) -> bool:
    """Return whether a shuffle of `n` items needs `long_shuffles`. The kernels here are faster on one thread."""
    return n >= _MIN_THREADED_LENGTH and (max_threads != 1 or n > _MAX_SINGLE_KERNEL_LENGTH)


@jit_function
def _draw_swap_indices(stream: Stream, start: int, n: int, arena: Arena) -> tuple[Pointer[int], int]:
    """Return the swap indices of one tile of items from `start` in a shuffle of `n` items, and their number."""
    swap_indices, size = draw_run(sample_small_swap_index, stream, u64(start), n - start, (iota(start),), arena)
    check_signals(start, start + size)
    return swap_indices, size


@jit_inline
def run_fisher_yates(swap: JitFunction, units: Pointer[int], n: int, width: int, stream: Stream, arena: Arena) -> None:
    """Call `swap(units, i, j, width)` for each i below `n` in ascending order, where j is the swap index of i."""
    start = 0
    while start < n:
        swap_indices, size = _draw_swap_indices(stream, start, n, arena)
        apply_swaps(swap, units, width, iota(start), swap_indices, size)
        start += size


@jit_function
def shuffle_items(units: Pointer[int], n: int, width: int, stream: Stream, arena: Arena) -> None:
    """Shuffle `n` items of `width` units each, with the substream `stream`."""
    if width == 1:
        run_fisher_yates(swap_items, units, n, 1, stream, arena)
    else:
        run_fisher_yates(swap_items, units, n, width, stream, arena)


@functools.cache
def _get_permutation_kernel(engine: EngineType) -> Kernel:
    prototype = create_stream_prototype(engine)

    def fill_permutation(out: NDArray[np.int64], state_address: int) -> bool:
        n, indices, arena = out.size, offset_pointer(out, 0), allocate_arena()
        position, is_reserved = advance_counter(state_address, POSITION, 1)
        if is_reserved:
            substream = derive_substream(load_stream(state_address, prototype), position)
            run_fisher_yates(insert_index, indices, n, 1, substream, arena)
        return is_reserved

    return compile_kernel(fill_permutation, (get_vector_type(np.int64), types.uint64), str(engine))


def permutation(n: int, state: GeneratorState, max_threads: int | None) -> NDArray[np.int64]:
    """Return a shuffled `arange(n)`, drawn at the next position of `state`."""
    out = np.empty(n, np.int64)
    if is_long_shuffle(n, max_threads):
        thread_count, position = get_thread_count(max_threads, n), state.reserve_positions(1)
        long_shuffles.run_segments(insert_index, out, n, state.derive(position, SUBSTREAM).stream, thread_count)
    elif not _get_permutation_kernel(state.engine)(out, state.address):
        state.raise_overflow_error(1)
    return out


@jit_inline
def _shuffle_each_slice(
    units: Pointer[int], slice_count: int, n: int, width: int, batch: BatchStreams, arena: Arena
) -> None:
    for index in range(slice_count):
        shuffle_items(offset_pointer(units, index * n * width), n, width, get_sample_stream(batch, index), arena)


@jit_inline
def _create_swap_location(stream: Stream, i: int) -> StreamLocation:
    return StreamLocation(stream, u64(i), u64(0))


@jit_inline
def _shuffle_across_slices(
    units: Pointer[int], slice_count: int, n: int, width: int, batch: BatchStreams, arena: Arena
) -> None:
    """Draw swap i for a tile of slices at once. `width` must be 1. Swap 0 is skipped, since it changes nothing."""
    streams = allocate_scratch(batch.stream, TILE_SIZE)
    for start in range(0, slice_count, TILE_SIZE):
        size = min(TILE_SIZE, slice_count - start)
        store_elements(streams, size, map_elements(get_sample_stream, batch, iota(start)))
        for i in range(1, n):
            tile = create_tile(map_elements(_create_swap_location, streams, i), size, arena)
            swap_indices: TileExpression = sample_small_swap_index(tile, u64(i))
            for index in range(size):
                swap_items(offset_pointer(units, (start + index) * n), i, i64(swap_indices[index]), 1)


@functools.cache
def _get_shuffle_kernel(engine: EngineType, unit_dtype: np.dtype[np.generic], is_vectorized: bool) -> Kernel:
    prototype = create_stream_prototype(engine)
    shuffle_batch = _shuffle_across_slices if is_vectorized else _shuffle_each_slice

    def shuffle(array: Array, slice_count: int, n: int, state_address: int, parents_address: int) -> bool:
        width, units, arena = array.size // (slice_count * n), offset_pointer(array, 0), allocate_arena()
        first, is_reserved = advance_counter(state_address, POSITION, 1 if parents_address else slice_count)
        if is_reserved:
            batch = BatchStreams(load_stream(state_address, prototype), first, parents_address)
            shuffle_batch(units, slice_count, n, width, batch, arena)
        return is_reserved

    signature = (get_vector_type(unit_dtype), types.int64, types.int64, types.uint64, types.uint64)
    return compile_kernel(shuffle, signature, f"{engine} {is_vectorized}")


def can_move_as_bytes(array: Array) -> bool:
    """Return whether `shuffle_slices` and `reorder` can move the items of `array` as plain bytes."""
    if type(array) not in (np.ndarray, np.memmap) or not array.flags.carray:
        return False
    dtype = array.dtype
    if dtype.names and sum(dtype[name].itemsize for name in dtype.names) != dtype.itemsize:
        return False  # a view of some fields of records, whose other fields must not move
    return dtype.itemsize > 0 and not dtype.hasobject


def _shuffle_long_slices(
    slices: Array, n: int, state: GeneratorState, max_threads: int | None, parents: ParentStreams | None
) -> None:
    """`shuffle_slices` for the rows of units in `slices`. Threads share the rows, or the work of a single one."""
    thread_count = get_thread_count(max_threads, len(slices) * n)
    threads_per_slice = thread_count if len(slices) == 1 else 1
    first = state.reserve_positions(len(slices) if parents is None else 1)

    def process_chunk(start: int, stop: int) -> None:
        for index in range(start, stop):
            offset, *words = (index, *state.stream) if parents is None else parents[index].tolist()
            substream = GeneratorState(state.engine._make(words)).derive((first + offset) % 2**64, SUBSTREAM).stream
            long_shuffles.run_segments(swap_items, slices[index], n, substream, threads_per_slice)

    parallel_for(process_chunk, len(slices), thread_count, n)


def shuffle_slices(
    array: Array,
    slice_count: int,
    n: int,
    state: GeneratorState,
    max_threads: int | None,
    parents: ParentStreams | None = None,
) -> None:
    """Treat `array` as `slice_count` slices of `n` items, and shuffle each in place.

    Each slice takes a position of `state`. With `parents`, slice i uses the stream `parents[i]`, all at one position.
    """
    position_count = slice_count if parents is None else 1
    if not array.size:
        state.reserve_positions(position_count)
        return
    units = array.ravel().view(_UNIT_DTYPES[array.dtype.alignment])
    if is_long_shuffle(n, max_threads if slice_count == 1 else 1):
        _shuffle_long_slices(units.reshape(slice_count, -1), n, state, max_threads, parents)
        return
    is_vectorized = (
        slice_count >= _MIN_VECTORIZED_SLICE_COUNT
        and n <= _MAX_VECTORIZED_SLICE_LENGTH
        and units.size == slice_count * n
        and state.engine is not Sequential
    )
    kernel = _get_shuffle_kernel(state.engine, units.dtype, is_vectorized)
    if (slice_count == 1 or units.size < MIN_THREADED_SIZE) and parents is None:
        if not kernel(units, slice_count, n, state.address, 0):
            state.raise_overflow_error(slice_count)
        return
    slice_size, thread_count = units.size // slice_count, get_thread_count(max_threads, slice_count * n)
    stream, first = state.stream, state.reserve_positions(position_count)

    def process_chunk(start: int, stop: int) -> None:
        chunk = units[start * slice_size : stop * slice_size]
        chunk_state = GeneratorState(stream, first + start if parents is None else first)
        kernel(chunk, stop - start, n, chunk_state.address, get_parents_address(parents, start))

    parallel_for(process_chunk, slice_count, thread_count, n)


@jit_inline
def _gather_items(target: Pointer[int], source: Pointer[int], indices: Pointer[int], n: int, width: int) -> None:
    for i in range(n):
        for unit in range(width):
            target[i * width + unit] = source[indices[i] * width + unit]


@lazy_kernel(ITEM_VECTOR, ITEM_VECTOR, types.int64[::1], types.int64)
def _reorder_slices(units: Array, buffer: Array, order: NDArray[np.int64], width: int) -> None:
    """Apply `order` to each slice of `order.size` items. `buffer` has the size of an integer number of slices."""
    indices = offset_pointer(order, 0)
    for start in range(0, units.size, buffer.size):
        size = min(buffer.size, units.size - start)
        memmove(offset_pointer(buffer, 0), offset_pointer(units, start), size)
        if width == 1 and order.size <= _MAX_TRANSPOSED_SLICE_LENGTH:
            for i in range(order.size):
                source, target = offset_pointer(buffer, indices[i]), offset_pointer(units, start + i)
                for offset in range(0, size, order.size):
                    target[offset] = source[offset]
            continue
        for offset in range(0, size, order.size * width):
            source, target = offset_pointer(buffer, offset), offset_pointer(units, start + offset)
            if width == 1:
                _gather_items(target, source, indices, order.size, 1)
            else:
                _gather_items(target, source, indices, order.size, width)


def reorder(array: Array, axis: int, order: NDArray[np.int64]) -> None:
    """`array[...] = array.take(order, axis)`, for a non-empty `array` that satisfies `can_move_as_bytes`."""
    units = array.ravel().view(_UNIT_DTYPES[array.dtype.alignment])
    slice_size = units.size // math.prod(array.shape[:axis])
    buffer = np.empty(slice_size * (TILE_SIZE // slice_size + 1), units.dtype)
    _reorder_slices(units.dtype)(units, buffer, order, slice_size // order.size)
