"""One long Fisher-Yates shuffle on threads, in *segments* of consecutive steps.

While one segment is applied, other threads draw the swap indices of the next. Once the shuffled items outgrow the
cache, threads also share the swaps: each applies, in order, the steps whose swap index is in its range of the earlier
items. Step i touches only item i, which no earlier step has touched, and its swap index, so those ranges are
independent. The few steps whose swap index is inside the segment depend on the others, and come last.
"""

import functools
import itertools
from collections.abc import Callable

import numpy as np
from numba import typeof, types

from samebits.backends.cpu.kernels.swaps import apply_swaps, swap_items
from samebits.backends.cpu.runtime.threads import are_cores_busy, parallel_for
from samebits.backends.cpu.tile.context import TILE_SIZE, allocate_arena, find_rejected_indices
from samebits.backends.cpu.tile.runs import draw_run
from samebits.backends.cpu.tile.vector_loop import store_elements
from samebits.backends.protocol import Array
from samebits.distributions.integers import MAX_32_BIT_RANGE_SIZE
from samebits.distributions.operations import SamplerContext
from samebits.engines.streams import EngineType, Stream, create_stream_prototype
from samebits.jit.casts import u32, u64
from samebits.jit.compiler import Kernel, compile_kernel, get_vector_type
from samebits.jit.decorators import JitFunction, jit_inline
from samebits.jit.expressions import GatherExpression, iota, map_elements
from samebits.jit.memory import offset_pointer
from samebits.jit.scratch import allocate_scratch
from samebits.sampling.definitions import sample_small_swap_index, sample_swap_index

_SEGMENT_TILE_COUNT = 60
_SEGMENT_SIZE = _SEGMENT_TILE_COUNT * TILE_SIZE
"""Two segments of uint32 fit in 512 KiB."""
_MIN_SHARED_BYTES = 1 << 23
"""The size of the earlier items from which threads share the swaps."""
_MAX_RANGE_COUNT = 6
"""More threads would spend longer on waking and on scanning a segment than on their swaps."""
_SCAN_SIZE = 8192


@jit_inline
def _sample_small_swap_index(context: SamplerContext, index: int, range_hint: int) -> int:
    return sample_small_swap_index(context, index)


@functools.cache
def get_draw_kernel(engine: EngineType, index_dtype: np.dtype[np.generic]) -> Kernel:
    """Return the kernel `(substream, first, out)`, which draws the swap indices of the steps from `first`.

    `first` is a multiple of `TILE_SIZE`. With uint32, the steps must be below `MAX_32_BIT_RANGE_SIZE`.
    """
    sampler = _sample_small_swap_index if index_dtype == np.uint32 else sample_swap_index

    def draw_swap_indices(substream: Stream, first: int, out: Array) -> None:
        target, count, arena = offset_pointer(out, 0), out.size, allocate_arena()
        for offset in range(0, count, TILE_SIZE):
            start = u64(first + offset)
            swap_indices, size = draw_run(sampler, substream, start, count - offset, (iota(start), start), arena)
            store_elements(offset_pointer(target, offset), size, swap_indices)

    signature = (typeof(create_stream_prototype(engine)), types.int64, get_vector_type(index_dtype))
    return compile_kernel(draw_swap_indices, signature)


@jit_inline
def _is_outside(index: int, low: int, range_size: int) -> bool:
    return u64(index) - u64(low) >= u64(range_size)


@functools.cache
def get_swap_kernel(swap: JitFunction, unit_dtype: np.dtype[np.generic], index_dtype: np.dtype[np.generic]) -> Kernel:
    """Return a kernel that applies those steps from `first` whose swap index is in `range(low, high)`."""
    has_width = swap is swap_items

    def apply_steps(units: Array, width: int, first: int, swap_indices: Array, low: int, high: int) -> None:
        target, count, all_indices = offset_pointer(units, 0), swap_indices.size, offset_pointer(swap_indices, 0)
        if low == 0 and high >= first + count:
            if has_width and width > 1:
                apply_swaps(swap, target, width, iota(first), all_indices, count)
            else:
                apply_swaps(swap, target, 1, iota(first), all_indices, count)
            return
        is_skipped, offsets = allocate_scratch(False, _SCAN_SIZE), allocate_scratch(u32(0), _SCAN_SIZE)
        for start in range(0, count, _SCAN_SIZE):
            size, indices = min(_SCAN_SIZE, count - start), offset_pointer(all_indices, start)
            store_elements(is_skipped, size, map_elements(_is_outside, indices, low, high - low))
            size = find_rejected_indices(is_skipped, size, offsets)
            steps = GatherExpression(iota(first + start), offsets)
            apply_swaps(swap, target, width, steps, GatherExpression(indices, offsets), size)

    signature = (get_vector_type(unit_dtype), *[types.int64] * 2, get_vector_type(index_dtype), *[types.int64] * 2)
    return compile_kernel(apply_steps, signature, swap.__name__)


def _run_tasks(tasks: list[Callable[[], None]], thread_count: int) -> None:
    def process_chunk(start: int, stop: int) -> None:
        for task in tasks[start:stop]:
            task()

    parallel_for(process_chunk, len(tasks), thread_count, _SEGMENT_SIZE)


def run_segments(swap: JitFunction, units: Array, n: int, substream: Stream, thread_count: int) -> None:
    """Give the result of `swap(units, i, j, width)` for each i below `n` in order, where j is the swap index of i."""
    index_dtype = np.dtype(np.uint32 if n <= MAX_32_BIT_RANGE_SIZE else np.uint64)
    draw, apply_steps = get_draw_kernel(type(substream), index_dtype), get_swap_kernel(swap, units.dtype, index_dtype)
    buffers, width = np.empty((min(thread_count, 2), _SEGMENT_SIZE), index_dtype), units.size // n
    next_indices = buffers[-1, :n]
    draw(substream, 0, next_indices)
    for start, buffer in zip(range(0, n, _SEGMENT_SIZE), itertools.cycle(buffers)):
        apply_range = functools.partial(apply_steps, units, width, start, next_indices)
        next_start = min(start + _SEGMENT_SIZE, n)
        next_indices = buffer[: n - next_start]
        if thread_count == 1 or are_cores_busy():
            apply_range(0, n)
            draw(substream, next_start, next_indices)
            continue
        is_shared = start * width * units.itemsize >= _MIN_SHARED_BYTES
        range_count = min(thread_count, _MAX_RANGE_COUNT) if is_shared else 1
        draw_size = -(-_SEGMENT_TILE_COUNT // range_count) * TILE_SIZE
        tasks: list[Callable[[], None]] = []
        for i in range(range_count):
            bounds = (start * i // range_count, start * (i + 1) // range_count) if is_shared else (0, n)
            tasks.append(functools.partial(apply_range, *bounds))
            if (indices := next_indices[i * draw_size : (i + 1) * draw_size]).size:
                tasks.append(functools.partial(draw, substream, next_start + i * draw_size, indices))
        _run_tasks(tasks, min(thread_count, range_count + 1))
        if is_shared:
            apply_range(start, n)
