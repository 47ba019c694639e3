"""Three algorithms that find the first k distinct candidates, with equal results: a bitmap, a hash table and a sort."""

import functools
import itertools

import numpy as np
from numba import typeof, types
from numpy.typing import NDArray

from samebits.backends.cpu.kernels import fill, radix_sort
from samebits.backends.cpu.kernels.batch_streams import (
    BatchStreams,
    ParentStreams,
    get_parents_address,
    get_sample_stream,
)
from samebits.backends.cpu.kernels.shuffles import is_long_shuffle, run_fisher_yates, shuffle_slices
from samebits.backends.cpu.kernels.swaps import swap_items
from samebits.backends.cpu.runtime.signals import check_signals
from samebits.backends.cpu.runtime.threads import get_thread_count, parallel_for
from samebits.backends.cpu.tile.context import TILE_CAPACITY, TILE_SIZE, Arena, allocate_arena, find_rejected_indices
from samebits.backends.cpu.tile.runs import draw_run
from samebits.backends.cpu.tile.vector_loop import store_elements
from samebits.backends.protocol import Array
from samebits.distributions.base import ANY_INTEGER, WORD, Distribution
from samebits.engines.counter_layout import SUBSTREAM
from samebits.engines.sequential import REJECTION_LIMIT_MESSAGE
from samebits.engines.state import GeneratorState
from samebits.engines.streams import EngineType, Stream, create_stream_prototype
from samebits.jit.casts import i64, u32, u64
from samebits.jit.compiler import ITEM_VECTOR, Kernel, compile_kernel, lazy_kernel
from samebits.jit.decorators import JitFunction, jit_function, jit_inline
from samebits.jit.expressions import map_elements
from samebits.jit.memory import Pointer, count_trailing_zeros, get_pointer_address, memmove, offset_pointer, prefetch
from samebits.jit.scratch import allocate_scratch
from samebits.math.float_mode import DefaultFloatMode
from samebits.sampling.definitions import select_candidate_sampler

MAX_BITMAP_RATIO = 32
"""The largest n / k for a bitmap, which then takes at most half the memory of the output."""
MIN_SORT_SIZE = 8192
"""The smallest k for which a sparse sample in ascending order is found by sorting, and not by a hash table."""
_MIN_RADIX_SORT_SIZE = 1 << 18
_MAX_SORT_CHUNK_SIZE = 1 << 24
_PREFETCH_DISTANCE = 32


@jit_function
def _draw_candidates(
    sampler: JitFunction, stream: Stream, start: int, selected_count: int, k: int, max_value: int, arena: Arena
) -> tuple[Pointer[int], int]:
    """Return the candidates from position `start`, and their number, which is at most `k - selected_count`."""
    if start > 64 * selected_count + 4096:  # at least every other candidate is expected to be new
        raise RuntimeError(REJECTION_LIMIT_MESSAGE)
    candidates, size = draw_run(sampler, stream, u64(start), k - selected_count, (max_value,), arena)
    check_signals(start, start + size)
    return candidates, size


@jit_inline
def _select_by_bitmap(
    sampler: JitFunction, out: Pointer[int], k: int, max_value: int, stream: Stream, bitmap: Pointer[int], arena: Arena
) -> None:
    """Store the first `k` distinct candidates in `out`, and set their bits in the zeroed `bitmap`."""
    drawn_count = selected_count = 0
    while selected_count < k:
        candidates, size = _draw_candidates(sampler, stream, drawn_count, selected_count, k, max_value, arena)
        drawn_count += size
        for i in range(size):
            prefetch(offset_pointer(bitmap, candidates[min(i + _PREFETCH_DISTANCE, size - 1)] >> u64(6)))
            value = candidates[i]
            word, bit = bitmap[value >> u64(6)], u64(1) << (value & u64(63))
            bitmap[value >> u64(6)], out[selected_count] = word | bit, value
            selected_count += not word & bit


@jit_inline
def _list_set_bits(out: Pointer[int], k: int, bitmap: Pointer[int], xor_mask: int) -> None:
    """Store in `out` the indices of the first `k` set bits of `bitmap`, after each word is XORed with `xor_mask`."""
    selected_count = bit_index = 0
    while selected_count < k:
        word = bitmap[bit_index >> 6] ^ xor_mask
        while word and selected_count < k:
            out[selected_count] = bit_index + count_trailing_zeros(word)
            selected_count, word = selected_count + 1, word & (word - u64(1))
        check_signals(bit_index, bit_index + 64)
        bit_index += 64


@jit_inline
def _select_by_hash_table(
    sampler: JitFunction,
    out: Pointer[int],
    k: int,
    max_value: int,
    stream: Stream,
    table: Pointer[int],
    slot_count: int,
    arena: Arena,
) -> None:
    """As `_select_by_bitmap`, with linear probing in a zeroed `table` that stores each value plus one.

    `slot_count` is a power of two. Candidates are uniform, so their low bits are the hash.
    """
    drawn_count, selected_count, mask = 0, 0, u64(slot_count - 1)
    while selected_count < k:
        candidates, size = _draw_candidates(sampler, stream, drawn_count, selected_count, k, max_value, arena)
        drawn_count += size
        for i in range(size):
            prefetch(offset_pointer(table, candidates[min(i + _PREFETCH_DISTANCE, size - 1)] & mask))
            value = candidates[i]
            slot = value & mask
            while table[slot] and table[slot] != value + u64(1):
                slot = (slot + u64(1)) & mask
            out[selected_count] = value
            selected_count += not table[slot]
            table[slot] = value + u64(1)


@functools.cache
def _get_sample_kernel(engine: EngineType, sampler: JitFunction, has_shuffle: bool) -> Kernel:
    """With `has_shuffle`, return the kernel for a complement in the order drawn. Otherwise a complement ascends."""

    def fill_samples(
        out: NDArray[np.int64],
        slots: NDArray[np.uint64],
        k: int,
        stream: Stream,
        first_position: int,
        parents_address: int,
        max_value: int,
        uses_bitmap: bool,
        keep_order: bool,
    ) -> None:
        """Fill `out` with samples of `k` indices each. `slots` is the zeroed bitmap or hash table."""
        sample_count, out_pointer = out.size // k, offset_pointer(out, 0)
        slot_count, table, arena = slots.size, offset_pointer(slots, 0), allocate_arena()
        batch, excluded_count = BatchStreams(stream, first_position, parents_address), max_value - u64(k - 1)
        is_complement = excluded_count < u64(k)
        for sample_index in range(sample_count):
            indices, substream = offset_pointer(out_pointer, sample_index * k), get_sample_stream(batch, sample_index)
            for slot in range(slot_count if sample_index else 0):
                table[slot] = 0
            if not has_shuffle and not uses_bitmap:
                _select_by_hash_table(sampler, indices, k, max_value, substream, table, slot_count, arena)
                continue
            count = i64(excluded_count) if is_complement else k
            _select_by_bitmap(sampler, indices, count, max_value, substream, table, arena)
            if is_complement or keep_order:
                _list_set_bits(indices, k, table, ~u64(0) if is_complement else u64(0))
            if has_shuffle:
                run_fisher_yates(swap_items, indices, k, 1, substream, arena)

    arrays, stream_type = (types.int64[::1], types.uint64[::1]), typeof(create_stream_prototype(engine))
    signature = (*arrays, types.int64, stream_type, *[types.uint64] * 3, *[types.boolean] * 2)
    return compile_kernel(fill_samples, signature, f"{sampler.__name__} {has_shuffle}")


@jit_inline
def _are_different(a: int, b: int) -> bool:
    return a != b


@lazy_kernel(ITEM_VECTOR)
def _remove_duplicates(values: Array) -> int:
    """Move the distinct items of the sorted vector `values` to its end, and return the number of duplicates."""
    is_distinct, indices = allocate_scratch(False, TILE_CAPACITY), allocate_scratch(u32(0), TILE_SIZE)
    removed_count = 0
    for stop in range(values.size - 1, 0, -TILE_SIZE):
        tile, size = offset_pointer(values, max(stop - TILE_SIZE, 0)), min(stop, TILE_SIZE)
        store_elements(is_distinct, size, map_elements(_are_different, tile, offset_pointer(tile, 1)))
        for j in range(find_rejected_indices(is_distinct, size, indices) - 1, -1, -1):
            start = i64(indices[j]) + 1
            memmove(offset_pointer(tile, start + removed_count), offset_pointer(tile, start), size - start)
            size, removed_count = start - 1, removed_count + 1
        memmove(offset_pointer(tile, removed_count), tile, size)
    return removed_count


@jit_inline
def _copy_forward(target: Pointer[int], source: Pointer[int], count: int, buffer: Pointer[int]) -> None:
    """Copy and convert `count` items. `target` may overlap `source` if, in ascending order, reads precede writes."""
    for start in range(0, count, TILE_SIZE):
        size, tile = min(TILE_SIZE, count - start), offset_pointer(source, start)
        if get_pointer_address(tile) < get_pointer_address(offset_pointer(target, start + size)):
            memmove(buffer, tile, size)
            tile = buffer
        store_elements(offset_pointer(target, start), size, tile)


@lazy_kernel(types.int64[::1], ITEM_VECTOR, ITEM_VECTOR, types.int64[::1])
def _insert_values(out: NDArray[np.int64], values: Array, new_values: Array, indices: NDArray[np.int64]) -> None:
    """`out[:] = np.insert(values, indices, new_values)`, where `values` may occupy the end of the memory of `out`."""
    start, buffer = 0, allocate_scratch(values[0], TILE_SIZE)
    for i in range(new_values.size + 1):
        stop = indices[i] if i < new_values.size else values.size
        _copy_forward(offset_pointer(out, start + i), offset_pointer(values, start), stop - start, buffer)
        if i < new_values.size:
            out[stop + i] = new_values[i]
        start = stop


def _quicksort(values: Array, thread_count: int) -> None:
    """Sort `values` in place, with no scratch memory."""
    partitions = [values]  # for threads to share, and for Ctrl-C to take effect between
    while len(partitions) < thread_count or partitions[0].size > _MAX_SORT_CHUNK_SIZE:
        for part in partitions:
            part.partition(part.size // 2)
        partitions = [half for part in partitions for half in (part[: part.size // 2], part[part.size // 2 :])]

    def process_chunk(start: int, stop: int) -> None:
        for part in partitions[start:stop]:
            part.sort()

    parallel_for(process_chunk, len(partitions), thread_count, partitions[0].size)


def _get_distinct(values: Array) -> Array:
    """Return the view of the end of the sorted `values` that holds each value once, after moving them there."""
    duplicate_count: int = _remove_duplicates(values.dtype.type)(values)
    return values[duplicate_count:]


@functools.cache
def _get_candidate_distribution(sampler: JitFunction) -> Distribution:
    return Distribution(sampler, {"max_value": WORD}, output=ANY_INTEGER)


def _sample_by_sort(out: NDArray[np.int64], n: int, substream_state: GeneratorState, thread_count: int) -> None:
    """Sort `out.size` candidates in the memory of `out`, and then draw only as many more as were duplicates.

    The candidates are the substream's integers below `n`, so `fill` can draw them in parallel.
    """
    dtype = np.uint32 if n <= 2**32 else np.uint64
    distribution = _get_candidate_distribution(select_candidate_sampler(n))
    values, new_values = out.view(dtype)[-out.size :], np.empty(0, dtype)
    fill.fill(distribution, (n - 1,), values, substream_state, thread_count)
    if dtype is np.uint32 and out.size >= _MIN_RADIX_SORT_SIZE:
        radix_sort.sort_values(values.view(np.uint32), out.view(np.uint32)[: out.size], n, thread_count)
    else:
        _quicksort(values, thread_count)
    values = _get_distinct(values)
    for iteration in itertools.count():
        if not (missing_count := out.size - values.size - new_values.size):
            break
        if iteration == 64:  # each iteration is expected to divide `missing_count` by 32 or more
            raise RuntimeError(REJECTION_LIMIT_MESSAGE)
        candidates = np.empty(missing_count, dtype)
        fill.fill(distribution, (n - 1,), candidates, substream_state, thread_count)
        candidates.sort()
        candidates = candidates[values.take(values.searchsorted(candidates), mode="clip") != candidates]
        if candidates.size:
            new_values = _get_distinct(np.sort(np.concatenate([new_values, candidates])))
    _insert_values(dtype)(out, values, new_values, values.searchsorted(new_values))


def _sample_in_one_pass(
    out: NDArray[np.int64],
    n: int,
    k: int,
    keep_order: bool,
    stream: Stream,
    first: int,
    parents: ParentStreams | None = None,
    max_threads: int | None = 1,
) -> None:
    """Fill the vector `out` with samples, by a bitmap or a hash table.

    They take the positions of `stream` from `first`, or with `parents`, the position `first` of each of those streams.
    """
    uses_bitmap, needs_shuffle = n <= MAX_BITMAP_RATIO * k, 2 * k > n and not keep_order
    has_shuffle = needs_shuffle and not is_long_shuffle(k, max_threads)
    slots = np.zeros((n + 63) >> 6 if uses_bitmap else 1 << ((4 if k < 4096 else 2) * k - 1).bit_length(), np.uint64)
    kernel = _get_sample_kernel(type(stream), select_candidate_sampler(n), has_shuffle)
    parents_address = 0 if parents is None else get_parents_address(parents, 0)
    kernel(out, slots, k, stream, first, parents_address, n - 1, uses_bitmap, keep_order)
    if needs_shuffle and not has_shuffle:  # a chunk has only one sample of this size
        shuffle_slices(out, 1, k, GeneratorState(stream, first), max_threads, parents)
    elif keep_order and not uses_bitmap:
        (out if out.size == k else out.reshape(-1, k)).sort()


def sample(
    n: int, k: int, sample_count: int, keep_order: bool, state: GeneratorState, max_threads: int | None
) -> NDArray[np.int64]:
    """Return `sample_count` concatenated samples of `k` indices below `n`. Each takes a position of `state`."""
    out = np.empty(sample_count * k, np.int64)
    if 0 < out.size < MIN_SORT_SIZE:
        _sample_in_one_pass(out, n, k, keep_order, state.stream, state.reserve_positions(sample_count))
    else:  # a function of its own, since its closure would slow down the small samples
        _sample_in_chunks(out, n, k, sample_count, keep_order, state, max_threads)
    return out


def _sample_in_chunks(
    out: NDArray[np.int64],
    n: int,
    k: int,
    sample_count: int,
    keep_order: bool,
    state: GeneratorState,
    max_threads: int | None,
) -> None:
    thread_count, first = get_thread_count(max_threads, out.size), state.reserve_positions(sample_count)

    def process_chunk(start: int, stop: int) -> None:
        chunk = out[start * k : stop * k]
        if keep_order and k >= MIN_SORT_SIZE and n > MAX_BITMAP_RATIO * k:
            with DefaultFloatMode():
                for position, indices in enumerate(chunk.reshape(-1, k), first + start):
                    substream_state = state.derive(position, SUBSTREAM)
                    _sample_by_sort(indices, n, substream_state, thread_count if sample_count == 1 else 1)
        else:
            _sample_in_one_pass(
                chunk, n, k, keep_order, state.stream, first + start, None, max_threads if sample_count == 1 else 1
            )

    parallel_for(process_chunk, sample_count if k else 0, thread_count, k)


def sample_per_stream(
    n: int, k: int, keep_order: bool, parents: ParentStreams, state: GeneratorState, max_threads: int | None
) -> NDArray[np.int64]:
    """Return a matrix whose row i is a sample from the stream `parents[i]`, at the next position of `state`."""
    out = np.empty((len(parents), k), np.int64)
    thread_count, position = get_thread_count(max_threads, out.size), state.reserve_positions(1)

    def process_chunk(start: int, stop: int) -> None:
        _sample_in_one_pass(out[start:stop].ravel(), n, k, keep_order, state.stream, position, parents[start:stop])

    parallel_for(process_chunk, len(out) if k else 0, thread_count, k)
    return out
