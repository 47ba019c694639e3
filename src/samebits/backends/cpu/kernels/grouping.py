"""Group equal labels in linear time: a hash table that numbers them, and a counting sort."""

from typing import NamedTuple

import numpy as np
from numba import types
from numpy.typing import NDArray

from samebits.backends.cpu.kernels.hashed_children import HashedLabels
from samebits.jit.casts import i64, u64
from samebits.jit.compiler import lazy_kernel
from samebits.jit.decorators import jit_inline
from samebits.jit.memory import Pointer, offset_pointer, prefetch
from samebits.math.primitives import as_pointer

type Indices = NDArray[np.int64]

_VECTOR, _MATRIX, _BYTES = types.int64[::1], types.int64[:, ::1], types.uint8[::1]
_MIN_SLOT_COUNT, _GROWTH_FACTOR = 1 << 10, 8
_MULTIPLIER = u64(0x9E3779B97F4A7C15)
_PREFETCH_DISTANCE = 24


class Encoding(NamedTuple):
    codes: Indices
    """For each label, the number of its value. Values are numbered in the order in which they first appear."""
    first_indices: Indices
    """For each code, the index of its first label."""


@jit_inline
def _mix_word(word: int) -> int:
    """A bijection whose low bits depend on all bits of `word`."""
    word = (word ^ (word >> u64(32))) * _MULTIPLIER
    word = (word ^ (word >> u64(32))) * _MULTIPLIER
    return word ^ (word >> u64(32))


@jit_inline
def _load_word(data: Pointer[int], data_size: int, start: int, stop: int) -> int:
    """Return the first 8 bytes of the non-empty `data[start:stop]`, padded with zeros."""
    word = u64(0)
    if start + 8 <= data_size:
        word = as_pointer(offset_pointer(data, start), word)[0]
    else:
        for index in range(start, stop):
            word |= u64(data[index]) << u64(8 * (index - start))
    return word & (~u64(0) >> u64(8 * max(start + 8 - stop, 0)))


@lazy_kernel(_VECTOR, _BYTES, _VECTOR, _VECTOR, types.uint64)
def _hash_payloads(digests: Indices, data: NDArray[np.uint8], starts: Indices, stops: Indices, seed: int) -> None:
    payloads, data_size = offset_pointer(data, 0), data.size
    for i in range(digests.size):
        offset, stop = starts[i], stops[i]
        digest = seed + u64(stop - offset) * _MULTIPLIER
        while offset < stop:
            digest, offset = _mix_word(digest ^ _load_word(payloads, data_size, offset, stop)), offset + 8
        digests[i] = digest


@lazy_kernel(_VECTOR, _MATRIX, _BYTES, _VECTOR, _VECTOR)
def _are_payloads_equal(
    codes: Indices, bounds: Indices, data: NDArray[np.uint8], starts: Indices, stops: Indices
) -> bool:
    """Return whether each `data[starts[i]:stops[i]]` equals the slice whose start and stop are `bounds[codes[i]]`."""
    payloads, data_size, pairs, last = offset_pointer(data, 0), data.size, offset_pointer(bounds, 0), codes.size - 1
    difference = u64(0)
    for i in range(codes.size):
        prefetch(offset_pointer(pairs, 2 * codes[min(i + 2 * _PREFETCH_DISTANCE, last)]))
        prefetch(offset_pointer(payloads, pairs[2 * codes[min(i + _PREFETCH_DISTANCE, last)]]))
        offset, stop, other, other_stop = starts[i], stops[i], pairs[2 * codes[i]], pairs[2 * codes[i] + 1]
        if stop - offset != other_stop - other:
            return False
        while offset < stop:
            word = _load_word(payloads, data_size, offset, stop)
            difference |= word ^ _load_word(payloads, data_size, other, other_stop)
            offset, other = offset + 8, other + 8
    return not difference


@lazy_kernel(_VECTOR, _VECTOR, _MATRIX, _VECTOR)
def _fill_codes(codes: Indices, first_indices: Indices, slots: Indices, keys: Indices) -> int:
    """Return the number of distinct `keys`, or -1 if `first_indices` is too short for them.

    `slots` is a zeroed table for linear probing, with a power of two as its length. A row is a key and its code plus 1.
    """
    table, mask, code_count = offset_pointer(slots, 0), slots.size - 2, 0
    for i in range(keys.size):
        prefetch(offset_pointer(table, i64(_mix_word(u64(keys[min(i + _PREFETCH_DISTANCE, keys.size - 1)]))) & mask))
        key = keys[i]
        slot = i64(_mix_word(u64(key))) & mask
        while table[slot] != key and table[slot + 1]:
            slot = (slot + 2) & mask
        if not table[slot + 1]:
            if code_count == first_indices.size:
                return -1
            first_indices[code_count], code_count = i, code_count + 1
            table[slot], table[slot + 1] = key, code_count
        codes[i] = table[slot + 1] - 1
    return code_count


def _encode_keys(keys: Indices) -> Encoding:
    codes, slot_count = np.empty(keys.size, np.int64), _MIN_SLOT_COUNT
    while True:  # A small table stays in the CPU's cache, so start again with a larger one only if it fills up.
        first_indices = np.empty(slot_count // 2, np.int64)
        code_count = _fill_codes()(codes, first_indices, np.zeros((slot_count, 2), np.int64), keys)
        if code_count >= 0:
            return Encoding(codes, first_indices[:code_count])
        slot_count = min(_GROWTH_FACTOR * slot_count, 2 << keys.size.bit_length())


def encode_labels(labels: HashedLabels | NDArray[np.integer], seed: int = 0) -> Encoding:
    """Return the encoding of a column of byte strings, or of a vector of integers. `seed` does not affect it.

    Strings are hashed, numbered and compared in separate passes, so that each pass can prefetch its random accesses.
    """
    if not isinstance(labels, HashedLabels):
        return _encode_keys(np.require(labels, np.int64, ["C", "A"]))
    _, data, starts, stops = labels
    digests = np.empty(starts.size, np.int64)
    _hash_payloads()(digests, data, starts, stops, seed)
    codes, first_indices = encoding = _encode_keys(digests)
    bounds = np.stack([starts[first_indices], stops[first_indices]], axis=1)
    return encoding if _are_payloads_equal()(codes, bounds, data, starts, stops) else encode_labels(labels, seed + 1)


@lazy_kernel(_VECTOR, _VECTOR, _VECTOR)
def _scatter_indices(out: Indices, cursors: Indices, codes: Indices) -> None:
    target, counters, last = offset_pointer(out, 0), offset_pointer(cursors, 0), codes.size - 1
    for i in range(codes.size):
        prefetch(offset_pointer(counters, codes[min(i + 2 * _PREFETCH_DISTANCE, last)]))
        prefetch(offset_pointer(target, counters[codes[min(i + _PREFETCH_DISTANCE, last)]]))
        code = codes[i]
        target[counters[code]] = i
        counters[code] += 1


def group_indices(codes: Indices, starts: Indices) -> Indices:
    """Return a vector that holds, from `starts[code]`, the ascending indices at which `codes` has that code."""
    out = np.empty(codes.size, np.int64)
    _scatter_indices()(out, starts.copy(), codes)
    return out
