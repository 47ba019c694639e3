"""`categorical` on the CPU, which `samebits.sampling.categorical` defines. One kernel reads every float format.

A long row is scanned in tiles. The maximum of a tile bounds its weights, so a comparison of the random word alone rules
out nearly every element. `top_k` takes a radix selection. `top_p` needs none: if the winner is outside the nucleus, so
is everything after it in rank order, and the scan repeats without those. Short rows are vectorized across rows instead.
"""

import functools
import math
import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from numba import types
from numpy.typing import NDArray

from samebits.backends.cpu.runtime.threads import get_thread_count, parallel_for
from samebits.backends.cpu.tile.context import TILE_CAPACITY, allocate_arena, find_rejected_indices
from samebits.backends.cpu.tile.runs import draw_run
from samebits.backends.cpu.tile.vector_loop import PlanarLayout, store_elements
from samebits.backends.protocol import Array, Locations
from samebits.backends.row_streams import create_row_streams
from samebits.distributions.exponential import bits_to_exponential
from samebits.distributions.operations import StreamLocation, read_word
from samebits.engines.counter_layout import WORDS
from samebits.engines.streams import EngineType, Stream, compute_block
from samebits.jit.casts import f64, i16, i32, i64, u32, u64
from samebits.jit.compiler import Kernel, compile_kernel
from samebits.jit.decorators import jit_function, jit_inline
from samebits.jit.expressions import iota, load_element, map_elements
from samebits.jit.memory import Pointer, get_pointer_address, load_strided, offset_pointer
from samebits.jit.scratch import allocate_scratch
from samebits.math.elementary import exp, log
from samebits.math.float_mode import is_default_float_mode
from samebits.math.primitives import as_pointer, bit_width, cast_like, div, from_bits, mul, to_bits, to_int
from samebits.sampling.categorical import (
    FLOAT16,
    FLOAT32,
    FLOAT64,
    KEY_MARGIN,
    MIN_LOG_EXPONENTIAL,
    NO_CUTOFF,
    TOP_K,
    TOP_P,
    Cutoff,
    Matrix,
    Row,
    RowStreams,
    are_options_valid,
    bound_log_weight,
    compute_fixed_point_weight,
    compute_log_weight,
    compute_top_p_target,
    decode_float,
    filter_logit,
    get_fixed_point_scale,
    get_max_winning_key,
    get_row_address,
    is_retained,
    load_row,
    load_value,
    locate_row,
    may_win,
    update_maximum,
)
from samebits.sampling.definitions import compute_weighted_key, derive_substream

MAX_SHORT_ROW_SIZE = 48
_GROUP_SIZE = 32
"""The number of short rows in one vector loop."""
_GROUP_CAPACITY = _GROUP_SIZE * MAX_SHORT_ROW_SIZE
_TILE_SIZE = 512
_MAX_BIN_COUNT = 4096
_MAX_PAIRWISE_COUNT = 12
"""The largest number of keys that are ranked by comparing all pairs, without a histogram."""
_get_address: Callable[[Array], int] = operator.attrgetter("ctypes.data")


@jit_inline
def _count_tiles(column_count: int) -> int:
    return (column_count + _TILE_SIZE - 1) // _TILE_SIZE


@jit_inline
def _to_ordered(bits: int) -> int:
    """Map the bits of floats, as signed integers, to integers in the same order. It is its own inverse."""
    return cast_like(bits, bits ^ i64(~u64(0) >> (u64(65) - bit_width(bits)))) if bits < 0 else bits


@jit_inline
def _find_max_bits(values: Pointer[int], start: int, stop: int, fraction_mask: int) -> int:
    """The subtraction makes -inf the smallest integer, and wraps the negative NaNs around to the largest ones."""
    best, tile = cast_like(values[0], u64(1) << (bit_width(values[0]) - u64(1))), offset_pointer(values, start)
    for i in range(stop - start):
        best = max(best, cast_like(best, u64(_to_ordered(tile[i])) - fraction_mask))
    return u64(_to_ordered(cast_like(best, u64(best) + fraction_mask)))


@jit_function
def _find_maximum(address: int, float_format: int, start: int, stop: int) -> float:
    """Return the largest value from index `start` to `stop`, or NaN if there is one."""
    if float_format == FLOAT64:
        bits = _find_max_bits(as_pointer(address, i64(0)), start, stop, u64(2**52 - 1))
    elif float_format == FLOAT32:
        bits = _find_max_bits(as_pointer(address, i32(0)), start, stop, u64(2**23 - 1))
    else:
        fraction_mask = u64(2**10 - 1 if float_format == FLOAT16 else 2**7 - 1)
        bits = _find_max_bits(as_pointer(address, i16(0)), start, stop, fraction_mask)
    return decode_float(bits, float_format)


@jit_inline
def _compute_word_limit(max_log_exponential: float) -> int:
    return to_int(mul(exp(max_log_exponential + KEY_MARGIN), 2.0**52))


@jit_inline
def _is_ruled_out(word: int, limit: int) -> bool:
    """Return True only if 1 - u exceeds the exponential of `limit`. That of `word` is at least 1 - u."""
    return i64(~word >> u64(12)) > limit


@jit_function
def _find_winner(row: Row, tile_maxima: Pointer[float], cutoff: Cutoff, substream: Stream) -> int:
    """Return the first index of the smallest key."""
    arena, is_ruled_out = allocate_arena(), allocate_scratch(False, TILE_CAPACITY)
    candidates = allocate_scratch(u32(0), TILE_CAPACITY)
    best_index, best_key = 0, get_max_winning_key(row)
    for start in range(0, row.column_count, _TILE_SIZE):
        tile_log_weight = bound_log_weight(row, cutoff, tile_maxima[start // _TILE_SIZE], start)
        if not best_key + tile_log_weight >= MIN_LOG_EXPONENTIAL:
            continue
        words, size = draw_run(read_word, substream, u64(start), min(_TILE_SIZE, row.column_count - start), (), arena)
        limit = _compute_word_limit(best_key + tile_log_weight)
        store_elements(is_ruled_out, size, map_elements(_is_ruled_out, words, limit))
        for j in range(find_rejected_indices(is_ruled_out, size, candidates)):
            word, index = load_element(words, i64(candidates[j])), start + i64(candidates[j])
            if _is_ruled_out(word, limit):
                continue
            value = load_value(row.address, row.float_format, index)
            if may_win(word, bound_log_weight(row, cutoff, value, index), best_key):
                key = compute_weighted_key(bits_to_exponential(word), compute_log_weight(row, cutoff, value, index))
                if key < best_key:
                    best_index, best_key, limit = index, key, _compute_word_limit(key + tile_log_weight)
    return best_index


@jit_inline
def _update_winner(word: int, log_weight: float, index: int, best_key: float, best_index: int) -> tuple[float, int]:
    key = compute_weighted_key(bits_to_exponential(word), log_weight)
    return (key, index) if key < best_key else (best_key, best_index)


@jit_inline
def _find_listed_winner(row: Row, candidates: Pointer[Cutoff], count: int, cutoff: Cutoff, substream: Stream) -> int:
    """As `_find_winner`, if the `count` `candidates`, by ascending index, include every retained element."""
    best_index, best_key = 0, get_max_winning_key(row)
    for i in range(count):
        value, index = candidates[i]
        word, log_weight = (
            read_word(StreamLocation(substream, u64(index), u64(0))),
            filter_logit(row, cutoff, value, index),
        )
        if may_win(word, log_weight, best_key):
            best_key, best_index = _update_winner(word, log_weight, index, best_key, best_index)
    return best_index


@jit_inline
def _select_key(keys: Pointer[int], count: int, rank: int) -> tuple[int, int]:
    """Return the `rank`-th largest of `count` int64 `keys`, and its rank among equal ones. This overwrites `keys`."""
    histogram = allocate_scratch(0, _MAX_BIN_COUNT)
    while count > _MAX_PAIRWISE_COUNT:
        low = high = keys[0]
        for i in range(count):
            low, high = min(low, keys[i]), max(high, keys[i])
        if low == high:
            return high, rank
        key_range = u64(high) - u64(low)
        min_bin_width = div(f64(key_range), f64(min(2 * count, _MAX_BIN_COUNT)))
        shift = u64(max(i64(to_bits(min_bin_width) >> u64(52)) - 1022, 0))  # The next power of two.
        for i in range(i64(key_range >> shift) + 1):
            histogram[i] = 0
        for i in range(count):
            histogram[i64((u64(high) - u64(keys[i])) >> shift)] += 1
        bin_index, selected_count = 0, 0
        while histogram[bin_index] < rank:
            bin_index, rank = bin_index + 1, rank - histogram[bin_index]
        for i in range(count):
            key = keys[selected_count] = keys[i]
            selected_count += i64((u64(high) - u64(key)) >> shift) == bin_index
        count = selected_count
    key, predecessor_count = keys[0], -1
    for i in range(count):
        greater_count = 0
        for j in range(count):
            greater_count += keys[j] > keys[i]
        if (greater_count < rank) & (greater_count > predecessor_count):
            key, predecessor_count = keys[i], greater_count
    return key, rank - predecessor_count


@jit_function
def _keep_top_k(candidates: Pointer[Cutoff], count: int, k: int) -> Cutoff:
    """Reduce `count` `candidates`, by ascending index, to the first `k` in rank order, and return the last of those.

    The `count` words after the candidates are overwritten.
    """
    keys, cutoff, kept_count = as_pointer(offset_pointer(candidates, count), i64(0)), NO_CUTOFF, 0
    for i in range(count):
        keys[i] = _to_ordered(i64(to_bits(candidates[i][0] + 0.0)))  # The sum turns -0.0 into 0.0.
    key, tie_count = _select_key(keys, count, k)
    min_value = from_bits(u64(_to_ordered(key)))
    for i in range(count):
        candidate = candidates[kept_count] = candidates[i]
        kept_count += candidate[0] > min_value
        if candidate[0] == min_value and tie_count:
            cutoff, kept_count, tie_count = candidate, kept_count + 1, tie_count - 1
    return cutoff


@jit_inline
def _get_candidate_capacity(k: int) -> int:
    return 2 * k + 32


@jit_inline
def _find_provisional_cutoff(row: Row, tile_maxima: Pointer[float], candidates: Pointer[Cutoff]) -> Cutoff:
    """Return a cutoff that retains the maxima of `top_k` segments: tiles, or shorter ones if tiles are too few."""
    n, has_enough_tiles = row.column_count, row.top_k <= _count_tiles(row.column_count)
    segment_size = _TILE_SIZE if has_enough_tiles else (n // _get_candidate_capacity(row.top_k) // 64 + 1) * 64
    segment_count = (n + segment_size - 1) // segment_size
    if segment_count < row.top_k:
        return NO_CUTOFF
    for i in range(segment_count):
        start, stop = i * segment_size, min((i + 1) * segment_size, n)
        value = tile_maxima[i] if has_enough_tiles else _find_maximum(row.address, row.float_format, start, stop)
        candidates[i] = value, stop - 1
    return _keep_top_k(candidates, segment_count, row.top_k)


@jit_inline
def _find_top_k_cutoff(row: Row, tile_maxima: Pointer[float], candidates: Pointer[Cutoff]) -> tuple[Cutoff, int]:
    """Return the cutoff, and the number of retained elements, which it stores in `candidates`.

    It collects the elements that a provisional cutoff retains, and tightens that whenever `candidates` is full.
    """
    n, k, count = row.column_count, row.top_k, i64(0)
    cutoff = _find_provisional_cutoff(row, tile_maxima, candidates)
    for start in range(0, n, _TILE_SIZE):
        if is_retained(cutoff, tile_maxima[start // _TILE_SIZE], start):
            for index in range(start, min(start + _TILE_SIZE, n)):
                value = load_value(row.address, row.float_format, index)
                if value >= cutoff[0] and is_retained(cutoff, value, index):
                    candidates[count], count = (value, index), count + 1
                    if count == _get_candidate_capacity(k):
                        cutoff, count = _keep_top_k(candidates, count, k), k
    return (_keep_top_k(candidates, count, k), k) if count >= k else (cutoff, count)


@jit_function
def _sum_weights(
    row: Row, tile_maxima: Pointer[float], cutoff: Cutoff, inner_cutoff: Cutoff, scale: float
) -> tuple[int, int]:
    """Return the sums of the fixed-point weights that `cutoff` retains, and that the earlier `inner_cutoff` does."""
    values, total, inner_total = allocate_scratch(0.0, _TILE_SIZE), 0, 0
    for start in range(0, row.column_count, _TILE_SIZE):
        if not is_retained(cutoff, tile_maxima[start // _TILE_SIZE], start):
            continue
        size = min(_TILE_SIZE, row.column_count - start)
        for i in range(size):
            values[i] = load_value(row.address, row.float_format, start + i)
        for i in range(size):
            weight = compute_fixed_point_weight(row, values[i], scale)
            total += weight & -i64(is_retained(cutoff, values[i], start + i))
            inner_total += weight & -i64(is_retained(inner_cutoff, values[i], start + i))
    return total, inner_total


@jit_inline
def _sample_row(
    row: Row, tile_maxima: Pointer[float], substream: Stream, candidates: Pointer[Cutoff], scale: float
) -> int:
    cutoff, count, target = NO_CUTOFF, 0, 0
    if row.top_k < row.column_count:
        cutoff, count = _find_top_k_cutoff(row, tile_maxima, candidates)
    if row.top_k == 1:
        return max(cutoff[1], 0)
    while True:
        if 0 < count <= 16 + row.column_count // 8:  # A listed element costs about 8 scanned ones.
            index = _find_listed_winner(row, candidates, count, cutoff, substream)
        else:
            index = _find_winner(row, tile_maxima, cutoff, substream)
        if row.top_p == 1.0:
            return index
        predecessors = load_value(row.address, row.float_format, index), index - 1
        total, predecessor_total = _sum_weights(row, tile_maxima, cutoff, predecessors, scale)
        target = target or compute_top_p_target(row, total)
        if predecessor_total < target:
            return index
        cutoff = predecessors


def _sample_long_rows(
    out: NDArray[np.int64], first_row: int, matrix: Matrix, streams: RowStreams, work: NDArray[np.float64], scale: float
) -> int:
    """Implement `sample_chunk`. `work` holds the tile maxima, then the candidates of `top_k` and their keys."""
    if not is_default_float_mode():
        return first_row
    n, tile_maxima = matrix.column_count, offset_pointer(work, 0)
    candidates = as_pointer(offset_pointer(work, _count_tiles(n)), (0.0, i64(0)))
    for row_index in range(first_row, first_row + out.size):
        address, row_maximum = get_row_address(matrix, row_index), -math.inf
        for start in range(0, n, _TILE_SIZE):
            tile_maximum = _find_maximum(address, matrix.float_format, start, min(start + _TILE_SIZE, n))
            tile_maxima[start // _TILE_SIZE], row_maximum = tile_maximum, update_maximum(row_maximum, tile_maximum)
        if not (abs(row_maximum) < math.inf and are_options_valid(matrix, row_index)):
            return row_index
        row = load_row(matrix, matrix.float_format, row_index, row_maximum)
        substream = derive_substream(*locate_row(streams, row_index))
        out[row_index - first_row] = _sample_row(row, tile_maxima, substream, candidates, scale)
    return -1


@jit_inline
def _load_group_stream(prototype: Stream, address: int, i: int) -> Stream:
    """Return stream `i` of a group, from a `PlanarLayout`. Unlike a vector of streams, that vectorizes."""
    stream: Stream = load_strided(prototype, offset_pointer(as_pointer(address, u64(0)), i64(i)), _GROUP_SIZE)
    return stream


def _sample_short_rows(out: NDArray[np.int64], first_row: int, matrix: Matrix, streams: RowStreams) -> int:
    """As `_sample_long_rows`, without `top_p`. It computes every key, one column of a group at a time."""
    if not is_default_float_mode():
        return first_row
    log_weights, best_keys = allocate_scratch(0.0, _GROUP_CAPACITY), allocate_scratch(0.0, _GROUP_SIZE)
    words = allocate_scratch(u64(0), _GROUP_SIZE), allocate_scratch(u64(0), _GROUP_SIZE)
    positions, n = allocate_scratch(u64(0), _GROUP_SIZE), matrix.column_count
    candidates = allocate_scratch((0.0, i64(0)), _GROUP_CAPACITY)
    stream_words = as_pointer(allocate_scratch(streams.stream, _GROUP_SIZE), u64(0))
    group_streams = map_elements(_load_group_stream, streams.stream, get_pointer_address(stream_words), iota(0))
    for start in range(0, out.size, _GROUP_SIZE):
        size, winners = min(_GROUP_SIZE, out.size - start), offset_pointer(out, start)
        for i in range(size):
            row_index = first_row + start + i
            address, row_maximum = get_row_address(matrix, row_index), -math.inf
            for index in range(n):
                value = log_weights[index * size + i] = load_value(address, matrix.float_format, index)
                row_maximum = update_maximum(row_maximum, value)
            if not (abs(row_maximum) < math.inf and are_options_valid(matrix, row_index)):
                return row_index
            row, best_keys[i] = load_row(matrix, matrix.float_format, row_index, row_maximum), math.inf
            cutoff = NO_CUTOFF
            if row.top_k < n and not row.log_gap:
                for index in range(n):
                    candidates[index] = log_weights[index * size + i], index
                cutoff = _keep_top_k(candidates, n, row.top_k)
            for index in range(0 if row.has_weights else n):
                log_weights[index * size + i] = filter_logit(row, cutoff, log_weights[index * size + i], index)
            stream, positions[i] = locate_row(streams, row_index)
            for field, word in enumerate(stream[:]):
                stream_words[field * _GROUP_SIZE + i] = word
        if matrix.has_weights:
            store_elements(log_weights, n * size, map_elements(log, log_weights))
        substreams = map_elements(derive_substream, group_streams, positions)
        store_elements(PlanarLayout(stream_words, _GROUP_SIZE), size, substreams)
        for index in range(n):
            if not index & 1:
                store_elements(words, size, map_elements(compute_block, group_streams, u64(index >> 1), WORDS.tag))
            column = offset_pointer(log_weights, index * size)
            updates = map_elements(_update_winner, words[index & 1], column, index, best_keys, winners)
            store_elements((best_keys, winners), size, updates)
    return -1


@functools.cache
def _get_kernel(engine: EngineType, has_short_rows: bool) -> Kernel:
    integer, vector = types.int64, types.int64[::1]
    matrix = types.NamedTuple([*[integer] * 6, types.UniTuple(types.float64, 4), types.UniTuple(integer, 4)], Matrix)
    stream = types.NamedUniTuple(types.uint64, len(engine._fields), engine)
    signature = vector, integer, matrix, types.NamedTuple([stream, types.uint64, *[integer] * 4], RowStreams)
    if has_short_rows:
        return compile_kernel(_sample_short_rows, signature)
    return compile_kernel(_sample_long_rows, (*signature, types.float64[::1], types.float64))


@functools.lru_cache(16)
def _plan_long_rows(n: int, max_top_k: float) -> tuple[int, float]:
    """Return `work.size` and `scale` for `_sample_long_rows`. A `max_top_k` of 0 still covers temperature 0."""
    candidate_count = max(_count_tiles(n), min(n, _get_candidate_capacity(int(max_top_k) or 1)))
    return _count_tiles(n) + 3 * candidate_count, get_fixed_point_scale(n)


def sample_chunk(matrix: Matrix, out: NDArray[np.int64], first_row: int, streams: tuple[Any, ...]) -> int:
    """Fill `out` for the rows from `first_row` on this thread. `streams` has the fields of `RowStreams`.

    Return the first invalid row, or -1. That is `first_row` if the floating-point mode is not the default.
    """
    engine: EngineType = type(streams[0])
    n, is_argmax = matrix.column_count, matrix.options[TOP_K] == 1  # The kernel of long rows then computes no key.
    if n <= MAX_SHORT_ROW_SIZE and out.size >= _GROUP_SIZE and not (is_argmax or matrix.has_option(TOP_P)):
        return int(_get_kernel(engine, True)(out, first_row, matrix, streams))
    work_size, scale = _plan_long_rows(n, n if matrix.option_addresses[TOP_K] else matrix.options[TOP_K])
    return int(_get_kernel(engine, False)(out, first_row, matrix, streams, np.empty(work_size), scale))


def sample_rows(matrix: Matrix, out: NDArray[np.int64], locations: Locations, max_threads: int | None) -> int:
    """Implement `Backend.sample_categorical`."""
    n, streams, invalid_rows = matrix.column_count, create_row_streams(locations, out.size, _get_address), []

    def process_chunk(start: int, stop: int) -> None:
        if (invalid_row := sample_chunk(matrix, out[start:stop], start, streams)) >= 0:
            invalid_rows.append(invalid_row)

    parallel_for(process_chunk, out.size, get_thread_count(max_threads, out.size * n), n)
    return min(invalid_rows, default=-1)
