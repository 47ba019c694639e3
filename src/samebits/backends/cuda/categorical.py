"""`categorical` on a GPU, which `samebits.sampling.categorical` defines. The *lanes* of a row are its threads.

One launch finds the maximum of each row and validates it, and the host reads back one count. A second launch finds the
smallest keys. Between them, `top_k` and `top_p` each select their cutoff by radix, with two launches for each digit.
Lanes communicate only through integer atomics, whose results do not depend on their order.
"""

import functools
import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from samebits.backends.cuda.intrinsics import atomic_add, atomic_compare_exchange, atomic_max
from samebits.backends.cuda.launcher import Launcher, Unsigned, get_address
from samebits.backends.cuda.operands import convert_stream
from samebits.backends.cuda.sampling_tasks import to_ordered_bits
from samebits.backends.protocol import Array, Locations
from samebits.backends.row_streams import create_row_streams
from samebits.distributions.operations import StreamLocation
from samebits.engines.counter_layout import WORDS
from samebits.engines.streams import Stream, compute_block
from samebits.jit.casts import f32, i64, u64
from samebits.jit.decorators import jit_closure, jit_inline
from samebits.jit.memory import Pointer, offset_pointer
from samebits.math.primitives import from_bits, maximum, minimum, to_bits
from samebits.sampling.categorical import (
    BFLOAT16,
    FLOAT16,
    FLOAT32,
    FLOAT64,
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
from samebits.sampling.definitions import derive_substream, sample_weighted_key

_THREADS_PER_MULTIPROCESSOR = 1024
_WARP_SIZE, _MAX_LANE_COUNT, _MIN_LANE_SIZE = 32, 4096, 8
_MAX_DIGIT_BITS = 9
_RANK_BITS = {FLOAT64: 64, FLOAT32: 32, FLOAT16: 19, BFLOAT16: 16}
"""The top bits of `_get_value_rank` that tell all values of a format apart."""

_MAXIMUM, _BEST_KEY, _CUTOFF, _TARGET, _VALUE_PREFIX, _INDEX_PREFIX, _VALID_ROW_COUNT, _STATE_SIZE = range(8)
"""The uint64 words of a row's state, which start at zero.

The first two are the `to_ordered_bits` of the row's maximum and of its negated smallest key. `_CUTOFF` is the index of
the last retained element plus 1. The next three belong to a selection. Only row 0 uses `_VALID_ROW_COUNT`.
"""
_MIN_FINITE_BITS, _MAX_FINITE_BITS = u64(1 << 52), ~u64(1 << 52)
"""The `to_ordered_bits` of the extreme finite floats."""


class _Digit(NamedTuple):
    """One pass of a radix selection in rank order: first over the digits of the value, and then those of the index."""

    option: int
    """`TOP_K` or `TOP_P`."""
    prefix_slot: int
    shift: int
    bit_count: int
    rank_shift: int
    """The low bits of `_get_value_rank` that the selection ignores."""


@functools.cache
def _specialize(task: Callable[..., None], float_format: int) -> Callable[..., None]:
    """Return a task `(i, lane_count, arguments)` that calls `task` for lane i, with a constant `float_format`."""

    def run_lane(i: int, lane_count: int, arguments: tuple[object, ...]) -> None:
        row_index = i64(u64(i) // u64(lane_count))
        task(row_index, i - row_index * lane_count, lane_count, float_format, *arguments)

    return jit_closure(run_lane, task.__qualname__, float_format)


@jit_inline
def _from_ordered_bits(bits: int) -> float:
    return from_bits(bits ^ (u64(i64(~bits) >> 63) | u64(1 << 63)))


@jit_inline
def _count_finite(ordered_bits: int) -> int:
    return u64((ordered_bits >= _MIN_FINITE_BITS) & (ordered_bits <= _MAX_FINITE_BITS))


@jit_inline
def _find_maximum(
    row_index: int,
    lane: int,
    lane_count: int,
    float_format: int,
    matrix: Matrix,
    states: Pointer[int],
    out: Pointer[int],
) -> None:
    """An invalid option counts as +inf. Each change of a maximum updates the number of finite ones."""
    address, best = get_row_address(matrix, row_index), -math.inf
    for index in range(lane, matrix.column_count, lane_count):
        best = update_maximum(best, load_value(address, float_format, index))
    if not lane:
        out[row_index], best = 0, best if are_options_valid(matrix, row_index) else math.inf
    bits = to_ordered_bits(best)
    previous = atomic_max(offset_pointer(states, row_index * _STATE_SIZE + _MAXIMUM), bits)
    change = _count_finite(max(bits, previous)) - _count_finite(previous)
    if change:
        atomic_add(offset_pointer(states, _VALID_ROW_COUNT), change)


@jit_inline
def _load_filtered_row(matrix: Matrix, float_format: int, row_index: int, state: Pointer[int]) -> tuple[Row, Cutoff]:
    row = load_row(matrix, float_format, row_index, _from_ordered_bits(state[_MAXIMUM]))
    index = i64(state[_CUTOFF]) - 1
    return row, (load_value(row.address, float_format, index), index) if index >= 0 else NO_CUTOFF


@jit_inline
def _has_filter(row: Row, option: int) -> bool:
    return row.top_k < row.column_count if option == TOP_K else row.top_p < 1.0


@jit_inline
def _get_value_rank(value: float, float_format: int) -> int:
    """Return a uint64 that ascends as `value` descends. Narrow formats use the shorter exponent of float32."""
    bits = to_bits(value + 0.0) if float_format == FLOAT64 else u64(to_bits(f32(value + 0.0))) << u64(32)
    return bits if value < 0.0 else bits ^ u64(2**63 - 1)


@jit_inline
def _count_digit(
    row_index: int,
    lane: int,
    lane_count: int,
    float_format: int,
    matrix: Matrix,
    states: Pointer[int],
    histograms: Pointer[int],
    digit: _Digit,
    scale: float,
) -> None:
    """Add the weight of each element that has the selected prefix to the bin of its digit. For `top_k` that is 1."""
    state = offset_pointer(states, row_index * _STATE_SIZE)
    histogram, digit_mask = offset_pointer(histograms, row_index << digit.bit_count), u64((1 << digit.bit_count) - 1)
    row, cutoff = _load_filtered_row(matrix, float_format, row_index, state)
    prefix, value_prefix, is_index = state[digit.prefix_slot], state[_VALUE_PREFIX], digit.prefix_slot == _INDEX_PREFIX
    for index in range(lane, row.column_count if _has_filter(row, digit.option) else 0, lane_count):
        value = load_value(row.address, float_format, index)
        rank = _get_value_rank(value, float_format) >> u64(digit.rank_shift)
        digits = (u64(index) if is_index else rank) >> u64(digit.shift)
        if digits >> u64(digit.bit_count) == prefix and (rank == value_prefix or not is_index):
            weight = 1
            if digit.option == TOP_P:
                weight = compute_fixed_point_weight(row, value, scale) if is_retained(cutoff, value, index) else 0
            if weight:
                atomic_add(offset_pointer(histogram, i64(digits & digit_mask)), weight)


@jit_inline
def _select_digit(
    row_index: int, matrix: Matrix, states: Pointer[int], histograms: Pointer[int], digit: _Digit
) -> None:
    """Extend the prefix by the bin at which the cumulative weight reaches the target, and clear the histogram."""
    state = offset_pointer(states, row_index * _STATE_SIZE)
    histogram, bin_count = offset_pointer(histograms, row_index << digit.bit_count), 1 << digit.bit_count
    row, target = load_row(matrix, matrix.float_format, row_index, 0.0), i64(state[_TARGET])
    if not _has_filter(row, digit.option):
        return
    if not target:
        total = 0
        for bin_index in range(bin_count):
            total += histogram[bin_index]
        target = row.top_k if digit.option == TOP_K else compute_top_p_target(row, total)
    cumulative = skipped_weight = skipped_count = 0
    for bin_index in range(bin_count):  # It has no early exit, so that its loads overlap.
        cumulative += histogram[bin_index]
        if cumulative < target:
            skipped_weight, skipped_count = cumulative, bin_index + 1
    for bin_index in range(bin_count):
        histogram[bin_index] = 0
    prefix = (state[digit.prefix_slot] << u64(digit.bit_count)) | u64(skipped_count)
    state[digit.prefix_slot], state[_TARGET] = prefix, u64(target - skipped_weight)
    if digit.prefix_slot == _INDEX_PREFIX and not digit.shift:
        state[_CUTOFF] = prefix + u64(1)
        state[_TARGET] = state[_VALUE_PREFIX] = state[_INDEX_PREFIX] = u64(0)


@jit_inline
def _compute_key(row: Row, cutoff: Cutoff, substream: Stream, index: int) -> float:
    log_weight = compute_log_weight(row, cutoff, load_value(row.address, row.float_format, index), index)
    return sample_weighted_key(StreamLocation(substream, u64(index), u64(0)), log_weight)


@jit_inline
def _offer_winner(winner: Pointer[int], row: Row, cutoff: Cutoff, substream: Stream, index: int, key: float) -> None:
    """Store `index` in `winner`, unless that holds an index with a smaller key, or a lower one with an equal key."""
    expected = winner[0]
    while True:
        expected_key = _compute_key(row, cutoff, substream, expected)
        if key > expected_key or (key == expected_key and index >= expected):
            return
        actual = atomic_compare_exchange(winner, expected, index)
        if actual == expected:
            return
        expected = actual


@jit_inline
def _find_winner(
    row_index: int,
    lane: int,
    lane_count: int,
    float_format: int,
    matrix: Matrix,
    states: Pointer[int],
    out: Pointer[int],
    streams: RowStreams,
) -> None:
    """A lane that computes a key also learns the smallest of all lanes so far, so that it computes few more."""
    state = offset_pointer(states, row_index * _STATE_SIZE)
    row, cutoff = _load_filtered_row(matrix, float_format, row_index, state)
    substream, best_key = derive_substream(*locate_row(streams, row_index)), get_max_winning_key(row)
    for even in range(2 * lane, row.column_count, 2 * lane_count):
        odd = min(even + 1, row.column_count - 1)
        even_bound = bound_log_weight(row, cutoff, load_value(row.address, float_format, even), even)
        odd_bound = bound_log_weight(row, cutoff, load_value(row.address, float_format, odd), odd)
        if maximum(even_bound, odd_bound) == -math.inf:
            continue
        even_word, odd_word = compute_block(substream, u64(even >> 1), WORDS.tag)
        index = even if may_win(even_word, even_bound, best_key) else even + 1
        last = odd if may_win(odd_word, odd_bound, best_key) else even
        while index <= last:
            key = _compute_key(row, cutoff, substream, index)
            bits = to_ordered_bits(-key)
            best_bits = max(atomic_max(offset_pointer(state, _BEST_KEY), bits), bits)
            if bits == best_bits:
                _offer_winner(offset_pointer(out, row_index), row, cutoff, substream, index, key)
            index, best_key = index + 1, minimum(-_from_ordered_bits(best_bits), best_key)


def _get_lane_count(launcher: Launcher, row_count: int, column_count: int) -> int:
    """Return enough lanes to occupy the GPU, in whole warps if a row is long enough."""
    lane_count = _THREADS_PER_MULTIPROCESSOR * launcher.runtime.multiprocessor_count // row_count
    return min(max(lane_count // _WARP_SIZE, 1) * _WARP_SIZE, _MAX_LANE_COUNT, -(-column_count // _MIN_LANE_SIZE))


def _select_cutoffs(launcher: Launcher, matrix: Matrix, states: Array, lane_count: int, option: int) -> None:
    """Store in `states` the cutoff of the filter `option`. A histogram has fewer bins than a long row has elements."""
    n, row_count, rank_bits = matrix.column_count, len(states), _RANK_BITS[matrix.float_format]
    bit_count, scale = min(max(n.bit_length() - 1, 3), _MAX_DIGIT_BITS), get_fixed_point_scale(n)
    histograms = launcher.xp.zeros(row_count << bit_count, np.int64)
    count_digit = _specialize(_count_digit, matrix.float_format)
    for prefix_slot, total_bits in ((_VALUE_PREFIX, rank_bits), (_INDEX_PREFIX, n.bit_length())):
        for shift in reversed(range(0, total_bits, bit_count)):
            arguments = matrix, states, histograms, _Digit(option, prefix_slot, shift, bit_count, 64 - rank_bits)
            launcher.run(count_digit, row_count * lane_count, lane_count, (*arguments, scale))
            launcher.run(_select_digit, row_count, *arguments)


def sample_rows(launcher: Launcher, matrix: Matrix, out: Array, locations: Locations) -> int:
    """Implement `Backend.sample_categorical`."""
    row_count, lane_count = out.size, _get_lane_count(launcher, out.size, matrix.column_count)
    states, thread_count = launcher.xp.zeros((row_count, _STATE_SIZE), np.uint64), row_count * lane_count
    if matrix.has_weights:
        out.fill(0)
    else:
        launcher.run(_specialize(_find_maximum, matrix.float_format), thread_count, lane_count, (matrix, states, out))
    locations = Locations(convert_stream(locations.stream), Unsigned(locations.first), *locations[2:])
    streams = create_row_streams(locations, row_count, get_address)
    if not matrix.has_weights and states[0, _VALID_ROW_COUNT].item() != row_count:
        maxima = states[:, _MAXIMUM]
        return int(((maxima >= _MIN_FINITE_BITS) & (maxima <= _MAX_FINITE_BITS)).argmin())
    for option in (TOP_K, TOP_P):
        if matrix.has_option(option):
            _select_cutoffs(launcher, matrix, states, lane_count, option)
    find_winner = _specialize(_find_winner, matrix.float_format)
    launcher.run(find_winner, thread_count, lane_count, (matrix, states, out, streams))
    return -1
