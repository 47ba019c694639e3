"""A radix sort of uint32 on threads. It is correct for any values, and fast for uniform ones.

Each chunk is first ordered by its high bits, which select a *bucket* that fits in the cache. Each bucket is then
gathered from all chunks, and sorted by its low bits, least significant digit first.
"""

import numpy as np
from numba import types
from numpy.typing import NDArray

from samebits.backends.cpu.runtime.threads import parallel_for
from samebits.jit.casts import i64, u32
from samebits.jit.compiler import lazy_kernel
from samebits.jit.decorators import jit_function
from samebits.jit.memory import Pointer, memmove, offset_pointer, prefetch
from samebits.jit.scratch import allocate_scratch

_MAX_DIGIT_BITS = 11
_MAX_DIGIT_COUNT = 1 << _MAX_DIGIT_BITS
_MAX_MEAN_BUCKET_SIZE = 8192
_MIN_CHUNK_SIZE = 1 << 15
_MIN_MEAN_SEGMENT_SIZE = 128
"""A *segment* is the part of one bucket in one chunk."""
_VALUES = types.uint32[::1]


@jit_function
def _sort_by_digit(
    source: Pointer[int], target: Pointer[int], size: int, shift: int, digit_count: int, ends: Pointer[int]
) -> None:
    """Copy `source` to `target`, stably ordered by `(value >> shift) % digit_count`, a power of two.

    `ends[digit]` becomes the index in `target` at which the values with that digit end.
    """
    mask, total = digit_count - 1, 0
    for digit in range(digit_count):
        ends[digit] = 0
    for i in range(size):
        prefetch(offset_pointer(target, i))  # scattered stores that miss the cache would take three times as long
        ends[(i64(source[i]) >> shift) & mask] += 1
    for digit in range(digit_count):
        ends[digit], total = total, total + ends[digit]
    for i in range(size):
        value = source[i]
        digit = (i64(value) >> shift) & mask
        index = ends[digit]
        ends[digit], target[index] = index + 1, value


@lazy_kernel(_VALUES, _VALUES, types.int64, _VALUES)
def _partition_chunk(
    chunk: NDArray[np.uint32], target: NDArray[np.uint32], shift: int, bounds: NDArray[np.uint32]
) -> None:
    """Copy `chunk` to `target`, so that bucket b is `target[bounds[b] : bounds[b + 1]]`."""
    bounds[0], ends = 0, offset_pointer(bounds, 1)
    _sort_by_digit(offset_pointer(chunk, 0), offset_pointer(target, 0), chunk.size, shift, bounds.size - 1, ends)


@lazy_kernel(_VALUES, _VALUES, _VALUES, types.uint32[:, ::1], *[types.int64] * 4)
def _sort_buckets(
    out: NDArray[np.uint32],
    buffer: NDArray[np.uint32],
    chunks: NDArray[np.uint32],
    bounds: NDArray[np.uint32],
    chunk_size: int,
    bit_count: int,
    first_bucket: int,
    stop_bucket: int,
) -> None:
    """Concatenate a range of buckets in `out`, each sorted by its low `bit_count` bits. `buffer` can hold any one."""
    ends, bucket_start = allocate_scratch(u32(0), _MAX_DIGIT_COUNT), 0
    pass_count = -(-bit_count // _MAX_DIGIT_BITS)
    for bucket in range(first_bucket, stop_bucket):
        source, target, size = offset_pointer(out, bucket_start), offset_pointer(buffer, 0), 0
        if pass_count & 1:
            source, target = target, source
        for chunk in range(bounds.shape[0]):
            start, stop = i64(bounds[chunk, bucket]), i64(bounds[chunk, bucket + 1])
            memmove(offset_pointer(source, size), offset_pointer(chunks, chunk * chunk_size + start), stop - start)
            size += stop - start
        shift = 0
        for remaining_count in range(pass_count, 0, -1):
            digit_bits = (bit_count - shift) // remaining_count
            _sort_by_digit(source, target, size, shift, 1 << digit_bits, ends)
            source, target, shift = target, source, shift + digit_bits
        bucket_start += size


def sort_values(values: NDArray[np.uint32], chunks: NDArray[np.uint32], n: int, thread_count: int) -> None:
    """Sort the non-empty `values`, which are below `n`, in place. `chunks` is scratch memory of the same size."""
    bit_count = (n - 1).bit_length()
    shift = (_MAX_MEAN_BUCKET_SIZE * n // values.size).bit_length() - 1
    shift = min(max(shift, bit_count - _MAX_DIGIT_BITS, 0), bit_count)
    bucket_count = ((n - 1) >> shift) + 1
    chunk_size = max(_MIN_CHUNK_SIZE, _MIN_MEAN_SEGMENT_SIZE * bucket_count)
    bounds = np.empty((-(-values.size // chunk_size), (1 << (bit_count - shift)) + 1), np.uint32)

    def partition_chunks(start: int, stop: int) -> None:
        for index in range(start, stop):
            items = slice(index * chunk_size, (index + 1) * chunk_size)
            _partition_chunk()(values[items], chunks[items], shift, bounds[index])

    parallel_for(partition_chunks, len(bounds), thread_count, chunk_size)
    bucket_starts = bounds.sum(axis=0, dtype=np.int64)
    max_bucket_size = (bucket_starts[1:] - bucket_starts[:-1]).max()

    def sort_buckets(start: int, stop: int) -> None:
        buffer = np.empty(max_bucket_size, np.uint32)
        _sort_buckets()(values[bucket_starts[start] :], buffer, chunks, bounds, chunk_size, shift, start, stop)

    parallel_for(sort_buckets, bucket_count, thread_count, values.size // bucket_count)
