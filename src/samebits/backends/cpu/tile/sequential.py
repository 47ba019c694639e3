"""The lowering for a sequential engine, where each value must consume all its words before the next one starts.

A sampler calls one operation that reads the engine, or else it is a `composite_sampler`. Where the words of that
operation have the same meaning for every element, they are read for the whole tile. Otherwise it runs in the scalar
lowering, element by element. The arithmetic that follows it is vectorized in both cases.
"""

import math

from numba import types

from samebits.backends.cpu.tile.context import (
    ARENA_USED_SIZE,
    TILE_CAPACITY,
    allocate_tile_buffer,
    find_rejected_indices,
    round_up_to_vector_width,
)
from samebits.backends.cpu.tile.inversion import prepare_cdf_table
from samebits.backends.cpu.tile.vector_loop import get_element_prototype, store_elements
from samebits.distributions.operations import (
    SequentialTile,
    StreamLocation,
    extract_top_bits,
    is_sequential_tile,
    read_bits,
    read_block,
    sample_by_inversion,
    sample_by_rejection,
    sample_in_order,
    sample_pair,
    select_sampler,
)
from samebits.distributions.weighted import probe_guide_table, search_cdf, search_linear
from samebits.engines.counter_layout import MAX_ATTEMPTS, CounterDomain
from samebits.engines.sequential import REJECTION_LIMIT_MESSAGE, Sequential, fill_words
from samebits.engines.streams import Block
from samebits.jit.casts import i64, u32, u64
from samebits.jit.decorators import Implementation, JitFunction, NumbaType, jit_inline, overload
from samebits.jit.expressions import (
    GatherExpression,
    InterleavedPairs,
    TileExpression,
    iota,
    is_tile_expression,
    load_element,
    map_elements,
)
from samebits.jit.memory import offset_pointer
from samebits.jit.scratch import allocate_scratch
from samebits.math.primitives import as_pointer
from samebits.math.words import WORD32_BITS, concatenate_words

_MAX_ELEMENT_WORDS = 4


@jit_inline
def _allocate_wide_buffer(tile: SequentialTile, prototype: object) -> TileExpression:
    """As `allocate_tile_buffer`, for elements of up to `_MAX_ELEMENT_WORDS` words. Successive buffers are adjacent."""
    buffer = allocate_tile_buffer(tile, u64(0))
    for _ in range(_MAX_ELEMENT_WORDS - 1):
        allocate_tile_buffer(tile, u64(0))
    return as_pointer(buffer, prototype)


@jit_inline
def _sample_element(sampler: JitFunction, stream: Sequential, index: int, arguments: tuple[object, ...]) -> object:
    return sampler(StreamLocation(stream, index, u64(0)), *arguments)


@overload(sample_in_order)
def _overload_sample_in_order(tile: NumbaType, sampler: NumbaType, arguments: NumbaType) -> Implementation:
    def sample_elements(tile: SequentialTile, sampler: JitFunction, arguments: TileExpression) -> TileExpression:
        draws = map_elements(_sample_element, sampler, tile.stream, iota(0), arguments)
        values = _allocate_wide_buffer(tile, get_element_prototype(draws))
        for i in range(tile.size):
            store_elements(offset_pointer(values, i), 1, load_element(draws, i))
        return values

    return sample_elements


@jit_inline
def _read_words(tile: SequentialTile, count: int) -> TileExpression:
    words = _allocate_wide_buffer(tile, u64(0))
    fill_words(tile.stream, words, count)
    return words


@overload(read_bits)
def _overload_read_bits(tile: NumbaType, domain: NumbaType) -> Implementation:
    if not is_sequential_tile(tile):
        return None
    if isinstance(domain[1], types.Integer):
        return lambda tile, domain: map_elements(extract_top_bits, _read_words(tile, tile.size), domain)
    return lambda tile, domain: InterleavedPairs(_read_words(tile, 2 * tile.size))


@overload(sample_pair)
def _overload_sample_pair(tile: NumbaType, domain: NumbaType, transform: NumbaType) -> Implementation:
    def sample_pairs(tile: SequentialTile, domain: CounterDomain, transform: JitFunction) -> TileExpression:
        """Start with the cached normal and cache the unused one. With no cache, drop the second of each pair."""
        values = _allocate_wide_buffer(tile, 0.0)
        cached_normal = as_pointer(tile.stream.cached_normal_address, 0.0)
        has_cache = tile.stream.cached_normal_address != u64(0)
        offset = i64(has_cache and not math.isnan(cached_normal[0]))
        if offset:
            values[0], cached_normal[0] = cached_normal[0], math.nan
        pair_count = (tile.size - offset + 1) >> 1 if has_cache else tile.size
        pairs = map_elements(transform, None, InterleavedPairs(_read_words(tile, 2 * pair_count)))
        store_elements(InterleavedPairs(offset_pointer(values, offset)), pair_count, pairs)
        if not has_cache:
            for i in range(tile.size):
                values[i] = values[2 * i]
        elif (tile.size - offset) & 1:
            cached_normal[0] = values[tile.size]
        return values

    return sample_pairs if is_sequential_tile(tile) else None


@overload(select_sampler)
def _overload_select_sampler(
    tile: NumbaType, condition: NumbaType, if_true: NumbaType, if_false: NumbaType, parameters: NumbaType
) -> Implementation:
    if not (is_sequential_tile(tile) and is_tile_expression(condition)):
        return None  # A scalar condition is a branch, as on any tile.
    return lambda tile, *operands: sample_in_order(tile, select_sampler, operands)


@jit_inline
def _search_cdf_table(block: Block, thresholds: int, guide: int, shift: int) -> int:
    """Return the result of `search_cdf_linear` for the word that `read_inversion_word` takes from `block`."""
    high, low = block[0] >> WORD32_BITS, block[1] >> WORD32_BITS
    first_index = probe_guide_table(high, guide, shift)[0]
    return search_linear(as_pointer(thresholds, 0), first_index, concatenate_words(high, low))


@overload(sample_by_inversion)
def _overload_sample_by_inversion(
    tile: NumbaType, first: NumbaType, ratio: NumbaType, constants: NumbaType
) -> Implementation:
    def invert_by_table(tile: SequentialTile, first: float, ratio: JitFunction, constants: object) -> TileExpression:
        thresholds, guide, shift = prepare_cdf_table(tile, first, ratio, constants)
        return map_elements(_search_cdf_table, read_block(tile), thresholds, guide, shift)

    if not is_sequential_tile(tile):
        return None
    if is_tile_expression(first) or is_tile_expression(constants):
        return lambda tile, *operands: sample_in_order(tile, sample_by_inversion, operands)
    return invert_by_table


def _sample_in_rounds[C](
    tile: SequentialTile, source: JitFunction, attempt: JitFunction, constants: C
) -> TileExpression:
    """Make one attempt for each missing value, and append the accepted ones. No round reads an unneeded word."""
    is_accepted, is_retry_accepted = allocate_scratch(False, TILE_CAPACITY), allocate_scratch(False, TILE_CAPACITY)
    buffer, indices = allocate_tile_buffer(tile, u64(0)), allocate_scratch(u32(0), TILE_CAPACITY)
    value_count, stalled_count, used_size = 0, 0, tile.arena[ARENA_USED_SIZE]
    while True:
        attempt_count, tile.arena[ARENA_USED_SIZE] = tile.size - value_count, used_size
        proposals = source(SequentialTile(tile.stream, attempt_count, tile.arena))
        squeeze_results = map_elements(attempt, constants, proposals, False)
        prototype = get_element_prototype(squeeze_results)[0]
        candidates, retried = allocate_scratch(prototype, TILE_CAPACITY), allocate_scratch(prototype, TILE_CAPACITY)
        store_elements((candidates, is_accepted), attempt_count, squeeze_results)

        retry_count = find_rejected_indices(is_accepted, attempt_count, indices)
        for padding in range(8):
            indices[retry_count + padding] = 0
        exact_results = map_elements(attempt, constants, GatherExpression(proposals, indices), True)
        store_elements((retried, is_retry_accepted), round_up_to_vector_width(retry_count), exact_results)
        for j in range(retry_count):
            candidates[indices[j]] = retried[j]
            store_elements(offset_pointer(is_accepted, indices[j]), 1, load_element(is_retry_accepted, j))

        values, previous_count = as_pointer(buffer, prototype), value_count
        for i in range(attempt_count):
            values[value_count] = candidates[i]
            value_count += load_element(is_accepted, i)
        if value_count == tile.size:
            return values
        stalled_count = stalled_count + attempt_count if value_count == previous_count else 0
        if stalled_count >= MAX_ATTEMPTS:
            raise RuntimeError(REJECTION_LIMIT_MESSAGE)


@overload(sample_by_rejection, inline=False)
def _overload_sample_by_rejection(
    tile: NumbaType, source: NumbaType, attempt: NumbaType, constants: NumbaType
) -> Implementation:
    if not is_sequential_tile(tile):
        return None
    if is_tile_expression(constants):
        return lambda tile, *operands: sample_in_order(tile, sample_by_rejection, operands)
    return _sample_in_rounds


@overload(search_cdf)
def _overload_search_cdf(tile: NumbaType, *operands: NumbaType) -> Implementation:
    if not is_sequential_tile(tile):
        return None
    return lambda tile, *operands: sample_in_order(tile, search_cdf, operands)
