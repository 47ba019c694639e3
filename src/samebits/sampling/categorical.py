"""The definition of `categorical`: one index from each row of a matrix. A backend may use any algorithm for it.

The result is a weighted sample of one: the first index of the smallest `sample_weighted_key` of `compute_log_weight`.
The *rank order* of a row is by descending value, and then by ascending index. Every filter retains a prefix of it.
"""

import math
import sys
from typing import NamedTuple

from samebits.engines.streams import Stream
from samebits.jit.casts import f64, i64, u16, u32, u64
from samebits.jit.decorators import jit_inline
from samebits.jit.memory import load_strided, offset_pointer
from samebits.math.elementary import LN2, exp, log
from samebits.math.primitives import as_pointer, div, floor, fma, from_bits, maximum, minimum, mul, to_bits, to_int
from samebits.math.words import bits_to_open_uniform

FLOAT64, FLOAT32, FLOAT16, BFLOAT16 = range(4)
FLOAT_FORMATS = {"float64": FLOAT64, "float32": FLOAT32, "float16": FLOAT16, "bfloat16": BFLOAT16}
TEMPERATURE, TOP_K, TOP_P, MIN_P = range(4)
DEFAULT_OPTIONS = (1.0, 0.0, 1.0, 0.0)
"""By the indices above. These values change no weight and remove no element."""
MIN_LOG_EXPONENTIAL, MAX_LOG_EXPONENTIAL = -37.0, 3.7
"""Bounds of the random part of a key."""
KEY_MARGIN = 1e-9
"""It exceeds the rounding error of any key that can be the smallest."""
_GREEDY_LOG_GAP = 64.0
"""At temperature 0, the log weight of a maximum falls by this for each index, so that the first one always wins."""
_MAX_LOG_ESTIMATE_ERROR = 0.06
_FLOAT64_MAX = sys.float_info.max


class Matrix(NamedTuple):
    """Valid or invalid rows in a backend's memory, and their options. An optional address is 0 if it is absent."""

    address: int
    row_stride: int
    """In bytes."""
    row_offsets_address: int
    """Optional: an int64 for each row, its offset in bytes, where no single stride describes the rows."""
    column_count: int
    float_format: int
    has_weights: int
    """1 if the values are valid weights, with default options. 0 if they are logits."""
    options: tuple[float, ...]
    option_addresses: tuple[int, ...]
    """Optional: a float64 for each row, in place of the scalar in `options`."""

    def has_option(self, option: int) -> bool:
        return bool(self.option_addresses[option]) or self.options[option] != DEFAULT_OPTIONS[option]


class RowStreams(NamedTuple):
    """Each of `stream_count` streams has `rows_per_stream` rows, at consecutive positions from `first`."""

    stream: Stream
    first: int
    rows_per_stream: int
    stream_count: int
    child_streams_address: int
    """Optional: the `Locations.child_streams` that replace `stream`."""
    offsets_address: int
    """Optional: an int64 for each child stream, which is added to its positions."""


class Row(NamedTuple):
    """A valid row, whose maximum is known."""

    address: int
    float_format: int
    column_count: int
    has_weights: bool
    maximum: float
    inverse_temperature: float
    log_gap: float
    min_log_weight: float
    top_k: int
    """From 1 to `column_count`."""
    top_p: float


type Cutoff = tuple[float, int]
"""The value and the index of the last retained element in rank order."""
NO_CUTOFF = (-math.inf, -1)


@jit_inline
def decode_float(bits: int, float_format: int) -> float:
    """Return the value of the low bits of the uint64 `bits` as a float64."""
    if float_format == FLOAT64:
        return from_bits(bits)
    if float_format != FLOAT16:
        return f64(from_bits(u32(bits << u64(16) if float_format == BFLOAT16 else bits)))
    magnitude = bits & u64(0x7FFF)
    exponent_fill = u64(0x7FF << 52) if magnitude >= u64(0x7C00) else u64(0)
    return mul(from_bits(((bits & u64(0x8000)) << u64(48)) | (magnitude << u64(42)) | exponent_fill), 2.0**1008)


@jit_inline
def load_value(address: int, float_format: int, index: int) -> float:
    if float_format == FLOAT64:
        return as_pointer(address, 0.0)[index]
    if float_format == FLOAT32:
        return decode_float(u64(as_pointer(address, u32(0))[index]), FLOAT32)
    return decode_float(u64(as_pointer(address, u16(0))[index]), float_format)


@jit_inline
def update_maximum(current: float, value: float) -> float:
    """A NaN counts as +inf, so a row is valid if its maximum is finite."""
    return maximum(minimum(value, math.inf), current)


@jit_inline
def get_row_address(matrix: Matrix, row_index: int) -> int:
    if matrix.row_offsets_address:
        return matrix.address + as_pointer(matrix.row_offsets_address, i64(0))[row_index]
    return matrix.address + row_index * matrix.row_stride


@jit_inline
def _select_option(scalar: float, address: int, row_index: int) -> float:
    return as_pointer(address, 0.0)[row_index] if address else scalar


@jit_inline
def _load_options(matrix: Matrix, row_index: int) -> tuple[float, float, float, float]:
    scalars, addresses = matrix.options, matrix.option_addresses
    return (
        _select_option(scalars[0], addresses[0], row_index),
        _select_option(scalars[1], addresses[1], row_index),
        _select_option(scalars[2], addresses[2], row_index),
        _select_option(scalars[3], addresses[3], row_index),
    )


@jit_inline
def are_options_valid(matrix: Matrix, row_index: int) -> bool:
    temperature, top_k, top_p, min_p = _load_options(matrix, row_index)
    are_finite = (temperature < math.inf) & (top_k < math.inf) & (floor(top_k) == top_k)
    are_non_negative = (temperature >= 0.0) & (top_k >= 0.0) & (top_p >= 0.0) & (min_p >= 0.0)
    return are_finite & are_non_negative & (top_p <= 1.0) & (min_p <= 1.0)


@jit_inline
def load_row(matrix: Matrix, float_format: int, row_index: int, row_maximum: float) -> Row:
    """`float_format` is that of `matrix`. It is separate so that a caller can pass a constant."""
    temperature, top_k, top_p, min_p = _load_options(matrix, row_index)
    n, address, has_weights = matrix.column_count, get_row_address(matrix, row_index), matrix.has_weights != 0
    if temperature == 0.0:
        return Row(address, float_format, n, has_weights, row_maximum, 1.0, _GREEDY_LOG_GAP, 0.0, i64(1), 1.0)
    inverse_temperature = minimum(div(1.0, temperature), _FLOAT64_MAX)
    min_log_weight, k = log(min_p) if min_p else -math.inf, min(to_int(top_k), n) if top_k else n
    return Row(address, float_format, n, has_weights, row_maximum, inverse_temperature, 0.0, min_log_weight, k, top_p)


@jit_inline
def locate_row(streams: RowStreams, row_index: int) -> tuple[Stream, int]:
    """Return the stream and the position of a row."""
    stream, offset = streams.stream, row_index
    if streams.child_streams_address:
        child_index = i64(u64(row_index) // u64(streams.rows_per_stream))
        words = offset_pointer(as_pointer(streams.child_streams_address, u64(0)), child_index)
        stream = load_strided(stream, words, streams.stream_count)
        offset = row_index - child_index * streams.rows_per_stream
        if streams.offsets_address:
            offset += as_pointer(streams.offsets_address, i64(0))[child_index]
    return stream, streams.first + u64(offset)


@jit_inline
def is_retained(cutoff: Cutoff, value: float, index: int) -> bool:
    return (value > cutoff[0]) | ((value == cutoff[0]) & (index <= cutoff[1]))


@jit_inline
def _scale_logit(row: Row, logit: float) -> float:
    return mul(logit - row.maximum, row.inverse_temperature)


@jit_inline
def filter_logit(row: Row, cutoff: Cutoff, logit: float, index: int) -> float:
    """Return the log weight of an element, which is -inf if `cutoff` or `min_p` removes it."""
    log_weight = _scale_logit(row, logit)
    is_kept = is_retained(cutoff, logit, index) & (log_weight >= row.min_log_weight)
    return fma(-row.log_gap, f64(index), log_weight) if is_kept else -math.inf


@jit_inline
def compute_log_weight(row: Row, cutoff: Cutoff, value: float, index: int) -> float:
    return log(value) if row.has_weights else filter_logit(row, cutoff, value, index)


@jit_inline
def get_max_winning_key(row: Row) -> float:
    """Return an upper bound of the smallest key. The first maximum has a log weight of 0, and no filter removes it."""
    return math.inf if row.has_weights or row.log_gap else MAX_LOG_EXPONENTIAL


@jit_inline
def _estimate_log(x: float) -> float:
    """Interpolate log(x) linearly between powers of two. For a normal `x` that is a lower bound (Mitchell, 1962)."""
    return fma(from_bits(to_bits(1.0) | (to_bits(x) >> u64(11))), 2048 * LN2, -3071 * LN2)


@jit_inline
def bound_log_weight(row: Row, cutoff: Cutoff, value: float, index: int) -> float:
    """Return an upper bound of the log weight of an element, without a logarithm."""
    if row.has_weights:
        return _estimate_log(value) + _MAX_LOG_ESTIMATE_ERROR
    return filter_logit(row, cutoff, value, index)


@jit_inline
def may_win(word: int, max_log_weight: float, best_key: float) -> bool:
    """Return False only if an element's key is infinite or above `best_key`. Its exponential is at least 1 - u."""
    return _estimate_log(1.0 - bits_to_open_uniform(word)) - max_log_weight < best_key + KEY_MARGIN


def get_fixed_point_scale(column_count: int) -> float:
    """Return the fixed-point weight of a row's maximum. The sum of the row then fits an int64."""
    return 2.0 ** min(62 - column_count.bit_length(), 51)


@jit_inline
def compute_fixed_point_weight(row: Row, logit: float, scale: float) -> int:
    """Return the weight that `top_p` sums: an integer, so that the order of a sum does not matter."""
    return i64(to_bits(fma(exp(_scale_logit(row, logit)), scale, 2.0**52)) - to_bits(2.0**52))


@jit_inline
def compute_top_p_target(row: Row, total: int) -> int:
    """`top_p` retains the shortest prefix whose weights sum to at least the result. `total` is that after `top_k`."""
    return max(-to_int(floor(mul(-row.top_p, f64(total)))), 1)
