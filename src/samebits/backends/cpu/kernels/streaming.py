"""Kernels for the samplers that yield their results incrementally."""

from collections.abc import Iterator

import numpy as np
from numba import types
from numpy.typing import NDArray

from samebits.backends.cpu.kernels.fill import fill
from samebits.backends.cpu.kernels.weights import map_floats
from samebits.backends.cpu.tile import runs  # noqa: F401  (registers the vectorized lowering)
from samebits.backends.cpu.tile.context import TILE_SIZE, allocate_arena, create_consecutive_tile
from samebits.backends.cpu.tile.vector_loop import store_elements
from samebits.distributions.exponential import STANDARD_EXPONENTIAL
from samebits.distributions.operations import StreamLocation, read_bits
from samebits.engines.counter_layout import BLOCKS
from samebits.engines.state import POSITION, GeneratorState
from samebits.engines.streams import Stream
from samebits.jit.casts import u64
from samebits.jit.compiler import STREAM, lazy_kernel
from samebits.jit.decorators import jit_inline
from samebits.jit.expressions import InterleavedPairs, TileExpression, iota, load_element, map_elements
from samebits.jit.scratch import allocate_scratch
from samebits.math.elementary import log
from samebits.math.float_mode import DefaultFloatMode
from samebits.sampling import reservoir, vitter

_BATCH_SIZE = 4096
_WORDS_PER_TILE = 2 * TILE_SIZE


@jit_inline
def _compute_minimum(block: tuple[int, int], selected_count: int, k: int) -> float:
    return vitter.compute_minimum_uniform(block, k - selected_count)


@lazy_kernel(types.int64[::1], STREAM, *[types.uint64] * 4)
def _fill_next_indices(
    out: NDArray[np.int64], substream: Stream, n: int, k: int, selected_count: int, next_index: int
) -> None:
    """Continue a sample of `k` of `n` indices that has selected `selected_count` of those below `next_index`."""
    arena, start = allocate_arena(), 0
    blocks: TileExpression = InterleavedPairs(allocate_scratch(u64(0), _WORDS_PER_TILE))
    minimums = allocate_scratch(0.0, TILE_SIZE)
    while start < out.size:
        tile = create_consecutive_tile(substream, selected_count, out.size - start, arena)
        store_elements(blocks, tile.size, read_bits(tile, BLOCKS))
        store_elements(minimums, tile.size, map_elements(_compute_minimum, blocks, iota(selected_count), k))
        for i in range(tile.size):
            remaining_n, remaining_k = n - next_index, k - selected_count
            skip, is_accepted = vitter.attempt_skip(
                remaining_n, remaining_k, load_element(blocks, i), minimums[i], False
            )
            if not is_accepted or remaining_k == u64(1):
                skip = vitter.sample_skip(StreamLocation(substream, selected_count, u64(0)), remaining_n, remaining_k)
            out[u64(start + i)] = next_index + skip
            selected_count, next_index = selected_count + u64(1), next_index + skip + u64(1)
        start += tile.size


def iterate_index_batches(n: int, k: int, substream_state: GeneratorState) -> Iterator[memoryview]:
    """Yield a sample of `k` indices below `n` in ascending order, as int64 buffers."""
    engine, substream, next_index = substream_state.engine, substream_state.stream, 0
    for selected_count in range(0, k, _BATCH_SIZE):
        batch = np.empty(min(_BATCH_SIZE, k - selected_count), np.int64)
        with DefaultFloatMode():
            _fill_next_indices(engine)(batch, substream, n, k, selected_count, next_index)
        next_index = batch.item(-1) + 1
        yield batch.data


@lazy_kernel(types.int64[::1], types.int64[::1], STREAM, types.int64, types.int64, types.float64)
def _fill_next_replacements(
    skips: NDArray[np.int64], slots: NDArray[np.int64], substream: Stream, k: int, first: int, log_threshold: float
) -> float:
    """Draw the replacements from position `first` on, and return the `log_threshold` that follows them."""
    for i in range(skips.size):
        location = StreamLocation(substream, u64(first + i), u64(0))
        skips[i], slots[i], log_threshold = reservoir.sample_replacement(location, k, log_threshold)
    return log_threshold


def iterate_replacements(k: int, substream_state: GeneratorState) -> Iterator[tuple[int, int]]:
    """Yield `(skip, slot)` forever: a full reservoir of `k` skips `skip` items, and stores the next one in `slot`."""
    engine, substream, position, log_threshold = substream_state.engine, substream_state.stream, 0, 0.0
    while True:
        skips, slots = np.empty((2, min(position + 32, _BATCH_SIZE)), np.int64)
        with DefaultFloatMode():
            log_threshold = _fill_next_replacements(engine)(skips, slots, substream, k, position, log_threshold)
        position += skips.size
        yield from zip(skips.tolist(), slots.tolist(), strict=True)


def iterate_log_exponential_batches(substream_state: GeneratorState) -> Iterator[list[float]]:
    """Yield the `sample_weighted_key` of a weight of 1 at each position. Iterate inside `DefaultFloatMode`."""
    while True:
        exponentials = np.empty(min(substream_state.words[POSITION] + 64, _BATCH_SIZE))
        fill(STANDARD_EXPONENTIAL, (), exponentials, substream_state, 1)
        yield map_floats(log, exponentials).tolist()
