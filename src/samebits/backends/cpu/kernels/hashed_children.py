"""Derive the child streams of many text or bytes labels, with BLAKE2b."""

from typing import NamedTuple

import numpy as np
from numba import types
from numpy.typing import NDArray

from samebits.backends.cpu.runtime.threads import get_thread_count, parallel_for
from samebits.engines.blake2b import (
    BLOCK_BYTES,
    BLOCK_WORDS,
    BYTE_COUNT_ROW,
    FINAL_FLAG_ROW,
    HASH_WORDS,
    LANE_COUNT,
    STATE_ROWS,
    compress_blocks,
    compute_initial_hash,
)
from samebits.engines.seeding import CHILD_PERSONALIZATION, STREAM_BYTES, hash_label
from samebits.engines.streams import EngineType
from samebits.jit.casts import u8, u64
from samebits.jit.compiler import get_vector_type, lazy_kernel
from samebits.jit.memory import memmove, offset_pointer
from samebits.jit.scratch import allocate_scratch
from samebits.math.primitives import as_pointer

MIN_COMPILED_COUNT = 512
"""`hashlib` takes less than a millisecond for fewer labels, which does not justify loading or compiling the kernel."""
_VALUES_PER_LABEL = 32
"""The number of uniform values that take as long as the hash of a short label."""
_GROUP_SIZE = 4 * LANE_COUNT
"""The labels whose blocks are written together. A vector load of words that were just stored would stall."""
_STATE_SIZE, _BLOCKS_SIZE = STATE_ROWS * _GROUP_SIZE, BLOCK_WORDS * _GROUP_SIZE
_INDICES = get_vector_type(np.int64)


class HashedLabels(NamedTuple):
    """Text or bytes labels. The payload of label i is `data[starts[i]:stops[i]]`, and the vectors are contiguous."""

    type_tag: bytes
    data: NDArray[np.uint8]
    starts: NDArray[np.int64]
    stops: NDArray[np.int64]


@lazy_kernel(
    types.uint64[:, :], types.int64, types.uint64[::1], types.uint8, get_vector_type(np.uint8), _INDICES, _INDICES
)
def _hash_labels(
    streams: NDArray[np.uint64],
    stream_size: int,
    initial_hash: NDArray[np.uint64],
    type_tag: int,
    data: NDArray[np.uint8],
    starts: NDArray[np.int64],
    stops: NDArray[np.int64],
) -> None:
    """Replace each column of `streams` by its `hash_label`. A stream has `stream_size` bytes."""
    state, blocks = allocate_scratch(u64(0), _STATE_SIZE), allocate_scratch(u64(0), _BLOCKS_SIZE)
    word_count, header_size = streams.shape[0], stream_size + 9
    last_word_mask = ~u64(0) >> u64(64 * word_count - 8 * stream_size)
    for first in range(0, starts.size, _GROUP_SIZE):
        group_size, offset, has_next_block = min(_GROUP_SIZE, starts.size - first), 0, True
        for row in range(HASH_WORDS):
            word = initial_hash[row]
            for lane in range(_GROUP_SIZE):
                state[row * _GROUP_SIZE + lane] = word
        while has_next_block:
            for index in range(_BLOCKS_SIZE):
                blocks[index] = 0
            active_lanes, has_next_block = 0, False
            for lane in range(group_size):
                start, length = starts[first + lane], stops[first + lane] - starts[first + lane]
                if header_size + length <= offset:
                    continue
                block = as_pointer(offset_pointer(blocks, lane * BLOCK_WORDS), u8(0))
                if offset == 0:
                    for row in range(word_count):
                        blocks[lane * BLOCK_WORDS + row] = streams[row, first + lane]
                    block[stream_size] = type_tag
                    for index in range(8):
                        block[stream_size + 1 + index] = u8(length >> 8 * index)
                begin, end = max(offset, header_size), min(offset + BLOCK_BYTES, header_size + length)
                payload = offset_pointer(data, start + begin - header_size)
                memmove(offset_pointer(block, begin - offset), payload, end - begin)
                is_final = end == header_size + length
                state[BYTE_COUNT_ROW * _GROUP_SIZE + lane] = end
                state[FINAL_FLAG_ROW * _GROUP_SIZE + lane] = ~u64(0) if is_final else u64(0)
                active_lanes, has_next_block = active_lanes | 1 << lane, has_next_block or not is_final
            for lane in range(0, group_size, LANE_COUNT):
                if active_lanes >> lane & (1 << LANE_COUNT) - 1:
                    lane_blocks = offset_pointer(blocks, lane * BLOCK_WORDS)
                    compress_blocks(offset_pointer(state, lane), _GROUP_SIZE, lane_blocks)
            for lane in range(group_size):
                if active_lanes >> lane & 1 and state[FINAL_FLAG_ROW * _GROUP_SIZE + lane]:
                    for row in range(word_count):
                        streams[row, first + lane] = state[row * _GROUP_SIZE + lane]
                    streams[word_count - 1, first + lane] &= last_word_mask
            offset += BLOCK_BYTES


def apply_hashed_labels(
    engine: EngineType, streams: NDArray[np.uint64], labels: HashedLabels, max_threads: int | None
) -> None:
    """Replace the stream whose words are column i of `streams` by its child for label i."""
    (type_tag, data, starts, stops), stream_size, count = labels, STREAM_BYTES[engine], streams.shape[1]
    if count < MIN_COMPILED_COUNT:
        parents, padded_size, payloads = streams.T.tobytes(), 8 * len(streams), data.data
        offsets = zip(range(0, len(parents), padded_size), starts.tolist(), stops.tolist(), strict=True)
        digests = [hash_label(parents[i : i + stream_size], type_tag, payloads[a:b]) for i, a, b in offsets]
        streams.T[...] = np.array(digests, f"S{padded_size}").view(np.uint64).reshape(count, len(streams))
        return
    kernel, initial_hash = _hash_labels(), np.array(compute_initial_hash(stream_size, CHILD_PERSONALIZATION), np.uint64)

    def hash_chunk(start: int, stop: int) -> None:
        chunk = slice(start, stop)
        kernel(streams[:, chunk], stream_size, initial_hash, type_tag[0], data, starts[chunk], stops[chunk])

    parallel_for(hash_chunk, count, get_thread_count(max_threads, count * _VALUES_PER_LABEL), _VALUES_PER_LABEL)
