"""The vectorized lowering of the operations that combine samplers."""

from numba import types

from samebits.backends.cpu.tile.context import (
    ARENA_USED_SIZE,
    TILE_CAPACITY,
    Tile,
    allocate_tile_buffer,
    find_first_index,
    find_rejected_indices,
    get_locations,
    is_tile,
    round_up_to_vector_width,
)
from samebits.backends.cpu.tile.vector_loop import get_element_prototype, store_elements
from samebits.distributions.operations import (
    StreamLocation,
    get_attempt_location,
    is_sequential_tile,
    materialize,
    sample_by_rejection,
    select_sampler,
    split_context,
    split_loop,
    with_locations,
)
from samebits.engines.counter_layout import MAX_ATTEMPTS, compute_subsampler_tag
from samebits.jit.casts import i64, u32, u64
from samebits.jit.cpu import has_only_avx2
from samebits.jit.decorators import Implementation, JitFunction, NumbaType, is_named_tuple_type, jit_inline, overload
from samebits.jit.expressions import (
    GatherExpression,
    MapExpression,
    TileExpression,
    iota,
    is_tile_expression,
    load_element,
    map_elements,
    select_value,
)
from samebits.jit.scratch import allocate_scratch
from samebits.math.primitives import as_pointer


@overload(sample_by_rejection, inline=False)
def _overload_sample_by_rejection(
    tile: NumbaType, source: NumbaType, attempt: NumbaType, constants: NumbaType
) -> Implementation:
    def sample_in_passes(
        tile: Tile, source: JitFunction, attempt: JitFunction, constants: TileExpression
    ) -> TileExpression:
        """Apply the squeeze to all elements, then the exact test to the rejected ones, from attempt 0 on."""
        buffer = allocate_tile_buffer(tile, u64(0))
        used_size = tile.arena[ARENA_USED_SIZE]
        squeeze_results = map_elements(attempt, constants, source(tile), False)
        prototype = get_element_prototype(squeeze_results)[0]
        values, retried_values = as_pointer(buffer, prototype), allocate_scratch(prototype, TILE_CAPACITY)
        is_accepted, indices = allocate_scratch(False, TILE_CAPACITY), allocate_scratch(u32(0), TILE_CAPACITY)
        store_elements((values, is_accepted), tile.size, squeeze_results)
        rejected_count, attempt_index = find_rejected_indices(is_accepted, tile.size, indices), 0
        tile.arena[ARENA_USED_SIZE] = used_size  # free the buffers of `source`
        while rejected_count and attempt_index < MAX_ATTEMPTS:
            for padding in range(8):
                indices[rejected_count + padding] = 0
            rejected_locations: TileExpression = GatherExpression(get_locations(tile), indices)
            locations = map_elements(get_attempt_location, rejected_locations, attempt_index)
            retried_tile = Tile(locations, round_up_to_vector_width(rejected_count), tile.arena)
            results = map_elements(attempt, GatherExpression(constants, indices), source(retried_tile), True)
            store_elements((retried_values, is_accepted), retried_tile.size, results)
            tile.arena[ARENA_USED_SIZE] = used_size
            retried_count, rejected_count, attempt_index = rejected_count, 0, attempt_index + 1
            for i in range(retried_count):
                values[indices[i]] = retried_values[i]
                indices[rejected_count] = indices[i]
                rejected_count += not load_element(is_accepted, i)
        return values

    return sample_in_passes if is_tile(tile) else None


@overload(materialize)
def _overload_materialize(tile: NumbaType, value: NumbaType) -> Implementation:
    def store_in_arena(tile: Tile, value: TileExpression) -> TileExpression:
        buffer = allocate_tile_buffer(tile, get_element_prototype(value))
        store_elements(buffer, tile.size, value)
        return buffer

    if not ((is_tile(tile) or is_sequential_tile(tile)) and is_tile_expression(value)):
        return None
    return (lambda tile, value: value) if isinstance(value, types.CPointer) else store_in_arena


@overload(split_loop)
def _overload_split_loop(tile: NumbaType, value: NumbaType) -> Implementation:
    if not ((is_tile(tile) or is_sequential_tile(tile)) and is_tile_expression(value)):
        return None
    return (lambda tile, value: materialize(tile, value)) if has_only_avx2() else lambda tile, value: value


@overload(select_sampler, inline=False)
def _overload_select_sampler(
    tile: NumbaType, condition: NumbaType, if_true: NumbaType, if_false: NumbaType, parameters: NumbaType
) -> Implementation:
    def branch(
        tile: Tile, condition: bool, if_true: JitFunction, if_false: JitFunction, parameters: TileExpression
    ) -> TileExpression:
        if condition:
            return materialize(tile, if_true(tile, parameters))
        return materialize(tile, if_false(tile, parameters))

    def blend(
        tile: Tile, condition: TileExpression, if_true: JitFunction, if_false: JitFunction, parameters: TileExpression
    ) -> TileExpression:
        """Run each sampler that an element selects on the whole tile, with that element's parameters in the others."""
        flags, buffer = materialize(tile, condition), allocate_tile_buffer(tile, u64(0))
        true_index, false_index = find_first_index(flags, tile.size, True), find_first_index(flags, tile.size, False)
        used_size = tile.arena[ARENA_USED_SIZE]
        if true_index >= 0:
            true_parameters = map_elements(select_value, flags, parameters, load_element(parameters, true_index))
            true_values = if_true(tile, true_parameters)
            values = as_pointer(buffer, get_element_prototype(true_values))
            store_elements(values, tile.size, true_values)
            tile.arena[ARENA_USED_SIZE] = used_size  # free the sampler's buffers, so that nested selections fit
        if false_index >= 0:
            false_parameters = map_elements(select_value, flags, load_element(parameters, false_index), parameters)
            false_values = if_false(tile, false_parameters)
            values = as_pointer(buffer, get_element_prototype(false_values))
            store_elements(values, tile.size, map_elements(select_value, flags, values, false_values))
            tile.arena[ARENA_USED_SIZE] = used_size
        return values

    if isinstance(condition, types.Boolean):
        return branch if is_tile(tile) or is_sequential_tile(tile) else None
    return blend if is_tile(tile) else None


@jit_inline
def _split_along_path(location: StreamLocation, depth: int, path_tag: int) -> StreamLocation:
    """Return `location` after `depth` splits, which would turn the tag 0 into `path_tag`."""
    shifted_tag = compute_subsampler_tag(location.tag, 0) << u64(2 * depth - 2)
    return StreamLocation(location.stream, location.position, shifted_tag | path_tag)


@overload(split_context)
def _overload_split_context(tile: NumbaType, index: NumbaType) -> Implementation:
    """Nested splits give one expression type, so that subsamplers at any depth share their compiled loops."""

    def split_tile(tile: Tile, index: int) -> Tile:
        locations = map_elements(_split_along_path, tile.locations, i64(1), compute_subsampler_tag(u64(0), index))
        return Tile(locations, tile.size, tile.arena)

    def extend_path(tile: Tile, index: int) -> Tile:
        source, depth, path_tag = tile.locations.arguments
        locations = map_elements(_split_along_path, source, depth + 1, compute_subsampler_tag(path_tag, index))
        return Tile(locations, tile.size, tile.arena)

    if not is_tile(tile):
        return None
    is_split = is_named_tuple_type(tile[0], MapExpression) and tile[0][0].typing_key is _split_along_path
    return extend_path if is_split else split_tile


@jit_inline
def _broadcast_location(location: StreamLocation, index: int) -> StreamLocation:
    return location


@overload(with_locations)
def _overload_with_locations(tile: NumbaType, locations: NumbaType) -> Implementation:
    def replace_locations(tile: Tile, locations: TileExpression) -> Tile:
        """Broadcast `locations`, since a tile treats a scalar location as the first of consecutive positions."""
        return Tile(map_elements(_broadcast_location, locations, iota(0)), tile.size, tile.arena)

    return replace_locations if is_tile(tile) else None
