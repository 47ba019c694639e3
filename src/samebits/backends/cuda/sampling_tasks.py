"""What one GPU thread does for a sample, a shuffle, a bijection or a child stream. A task is `(i, *arguments)`."""

from typing import Any, NamedTuple

from samebits.backends.cuda.intrinsics import atomic_compare_exchange, atomic_max, map_tuple
from samebits.backends.cuda.operands import load_operand
from samebits.distributions.base import ANY_INTEGER, NUMBER, WORD, Distribution
from samebits.distributions.operations import SamplerContext, StreamLocation
from samebits.engines.counter_layout import derive_child_stream
from samebits.engines.streams import Stream
from samebits.jit.casts import i64, u64
from samebits.jit.decorators import Implementation, NumbaType, jit_inline, overload
from samebits.jit.expressions import map_elements
from samebits.jit.memory import Pointer, count_trailing_zeros, offset_pointer
from samebits.math.primitives import cast_fields_like, to_bits
from samebits.sampling import feistel
from samebits.sampling.definitions import (
    derive_substream,
    sample_candidate_index,
    sample_swap_index,
    sample_weighted_key,
)

MAX_THREAD_SAMPLE_SIZE = 32
"""A sample up to this size takes one thread. If it is more than half of the population, that fits a 64-bit mask."""
MAX_KEY_COUNT = 1 << 26
"""The keys of weighted samples that are held at once, unless one sample has more."""


class BatchStreams(NamedTuple):
    """The parents of a batch's substreams: consecutive positions of `stream`, or one position of many children."""

    stream: Stream
    first: int
    children: tuple[Any, ...]
    """Empty, or `Children.streams`, its number of columns, and `Children.offsets` as an `Operand` or 0."""


@jit_inline
def _load_word(word_index: int, words: Pointer[int], count: int) -> int:
    return words[word_index * count]


def _derive_substream(streams: BatchStreams, index: int) -> Stream:
    """Return the substream of sample or slice `index`."""
    raise NotImplementedError("only compiled code runs an engine")


@overload(_derive_substream)
def _lower_derive_substream(streams: NumbaType, index: NumbaType) -> Implementation:
    word_indices = tuple(range(len(streams[0])))

    def from_child(streams: BatchStreams, index: int) -> Stream:
        words = map_tuple(_load_word, word_indices, offset_pointer(streams.children[0], index), streams.children[1])
        position = streams.first + u64(load_operand(streams.children[2], (index,)))
        return derive_substream(cast_fields_like(streams.stream, words), position)

    def from_position(streams: BatchStreams, index: int) -> Stream:
        return derive_substream(streams.stream, streams.first + u64(index))

    return from_child if len(streams[2]) else from_position


@jit_inline
def _store_stream(words: Pointer[int], count: int, stream: Stream) -> None:
    for word_index, word in enumerate(stream[:]):
        words[word_index * count] = word


@jit_inline
def store_substream(i: int, words: Pointer[int], count: int, streams: BatchStreams, start: int) -> None:
    _store_stream(offset_pointer(words, i), count, _derive_substream(streams, start + i))


@jit_inline
def store_child_stream(i: int, words: Pointer[int], count: int, parent: Stream, labels: Pointer[int]) -> None:
    _store_stream(offset_pointer(words, i), count, derive_child_stream(parent, labels[i]))


@jit_inline
def permute_index(i: int, indices: Pointer[int], n: int, substream: Stream, inverse: int) -> None:
    indices[i] = i64(feistel.permute_index(substream, n, u64(indices[i]), inverse != 0))


@jit_inline
def to_ordered_bits(key: float) -> int:
    """Map floats to uint64 in the same order, so that a radix sort applies. Both zeros give one value."""
    bits = to_bits(key + 0.0)
    return bits ^ (u64(i64(bits) >> 63) | u64(1 << 63))


@jit_inline
def _sample_ordered_key(context: SamplerContext, log_weight: float) -> int:
    return map_elements(to_ordered_bits, sample_weighted_key(context, log_weight))


CANDIDATE_INDEX = Distribution(sample_candidate_index, {"max_value": WORD}, output=ANY_INTEGER)
ORDERED_WEIGHTED_KEY = Distribution(_sample_ordered_key, {"log_weight": NUMBER}, output=ANY_INTEGER, branch_free=True)


@jit_inline
def mark_repeats(
    i: int, is_first: Pointer[int], candidates: Pointer[int], length: int, slots: Pointer[int], slot_count: int
) -> None:
    """Insert candidate `i` into its row's hash table, and clear `is_first` for the later of two equal candidates.

    A slot holds the distance from the earliest such candidate to the end of the row, or 0 if it is empty. Candidates
    are uniform, so their low bits are the hash.
    """
    row = i64(u64(i) // u64(length))
    row_end, slot_index = (row + 1) * length, i64(candidates[i])
    while True:
        slot = offset_pointer(slots, row * slot_count + (slot_index & (slot_count - 1)))
        occupant = atomic_compare_exchange(slot, 0, row_end - i)
        if not occupant:
            return
        if candidates[row_end - occupant] == candidates[i]:
            is_first[max(row_end - atomic_max(slot, row_end - i), i)] = 0
            return
        slot_index += 1


@jit_inline
def compact_first(
    i: int,
    out: Pointer[int],
    k: int,
    is_short: Pointer[int],
    candidates: Pointer[int],
    length: int,
    is_first: Pointer[int],
    ranks: Pointer[int],
) -> None:
    """Store candidate `i` if it is among the first `k` distinct ones of its row. `ranks` is the scan of `is_first`."""
    row = i64(u64(i) // u64(length))
    rank = ranks[i] - ranks[row * length]
    if is_first[i] and rank < k:
        out[row * k + rank] = candidates[i]
    if i + 1 == (row + 1) * length and rank + 1 < k:
        is_short[0] = 1


@jit_inline
def _insert_swap(order: Pointer[int], start: int, step: int, substream: Stream) -> None:
    """Apply one step of Fisher-Yates to the slice at `start`, in any order relative to the other steps.

    Step i puts item i into its swap index, and moves the item that was there to index i. That item is always smaller
    than i. So wherever two items meet, the larger stays, and the smaller moves to the index that the larger names.
    Like insertion into a sorted list, this rule has the same result in any order. Empty indices hold -1.
    """
    location = StreamLocation(substream, u64(step), u64(0))
    index, item = start + i64(sample_swap_index(location, u64(step), u64(step))), start + step
    while item >= 0:
        occupant = atomic_max(offset_pointer(order, index), item)
        index, item = max(occupant, item), min(occupant, item)


@jit_inline
def apply_swap(i: int, order: Pointer[int], n: int, streams: BatchStreams) -> None:
    slice_index = i64(u64(i) // u64(n))
    _insert_swap(order, slice_index * n, i - slice_index * n, _derive_substream(streams, slice_index))


@jit_inline
def _find_first_distinct(values: Pointer[int], count: int, max_value: int, substream: Stream) -> None:
    selected_count, position = 0, u64(0)
    while selected_count < count:
        candidate, is_new = i64(sample_candidate_index(StreamLocation(substream, position, u64(0)), max_value)), True
        for j in range(selected_count):
            is_new &= values[j] != candidate
        values[selected_count] = candidate
        selected_count, position = selected_count + is_new, position + u64(1)


@jit_inline
def sample_in_thread(i: int, out: Pointer[int], n: int, k: int, keep_order: int, streams: BatchStreams) -> None:
    """Draw sample `i` in O(k**2) steps, with no memory but its own output."""
    values, substream, is_complement = offset_pointer(out, i * k), _derive_substream(streams, i), u64(2 * k) > n
    _find_first_distinct(values, i64(n) - k if is_complement else k, n - u64(1), substream)
    if is_complement:
        included = ~u64(0)
        for j in range(i64(n) - k):
            included ^= u64(1) << u64(values[j])
        for j in range(k):
            location = StreamLocation(substream, u64(j), u64(0))
            swap_index = j if keep_order else i64(sample_swap_index(location, u64(j), u64(j)))
            values[j] = values[swap_index]
            values[swap_index], included = count_trailing_zeros(included), included & (included - u64(1))
    elif keep_order:
        for j in range(1, k):
            value, index = values[j], j
            while index and values[index - 1] > value:
                values[index], index = values[index - 1], index - 1
            values[index] = value
