"""The vectorized lowering of the multivariate operations. Each element of a tile is one variate."""

from typing import NamedTuple

from samebits.backends.cpu.tile.context import (
    TILE_CAPACITY,
    TILE_SIZE,
    Arena,
    Tile,
    create_tile,
    find_first_index,
    is_tile,
)
from samebits.backends.cpu.tile.vector_loop import store_elements
from samebits.distributions.multivariate_operations import (
    ComponentBuffer,
    ParameterMatrix,
    any_element,
    derive_component_context,
    for_each_element,
    load_component,
    sample_components,
    store_component,
)
from samebits.distributions.operations import StreamLocation
from samebits.jit.casts import u64
from samebits.jit.decorators import Implementation, JitFunction, NumbaType, is_named_tuple_type, overload
from samebits.jit.expressions import TileExpression, iota, is_tile_expression, load_element, map_elements
from samebits.jit.memory import Pointer, offset_pointer
from samebits.jit.scratch import allocate_scratch
from samebits.math.primitives import as_pointer


class WideComponentBuffer(NamedTuple):
    """The `ComponentBuffer` of one variate, whose components `sample_components` draws a tile at a time."""

    start: Pointer[float]
    stride: int
    arena: Arena


@overload(derive_component_context)
def _overload_derive_component_context(tile: NumbaType, index: NumbaType) -> Implementation:
    def derive_tile(tile: Tile, index: int) -> Tile:
        return create_tile(map_elements(derive_component_context, tile.locations, index), tile.size, tile.arena)

    return derive_tile if is_tile(tile) else None


@overload(load_component)
def _overload_load_component(tile: NumbaType, components: NumbaType, index: NumbaType) -> Implementation:
    def load(tile: Tile, components: ComponentBuffer, index: int) -> TileExpression:
        return offset_pointer(components.start, index * components.stride)

    return load if is_tile(tile) else None


@overload(store_component)
def _overload_store_component(
    tile: NumbaType, components: NumbaType, index: NumbaType, value: NumbaType
) -> Implementation:
    def store(tile: Tile, components: ComponentBuffer, index: int, value: TileExpression) -> None:
        store_elements(load_component(tile, components, index), tile.size, value)

    return store if is_tile(tile) else None


@overload(any_element)
def _overload_any_element(tile: NumbaType, condition: NumbaType) -> Implementation:
    def scan_flags(tile: Tile, condition: TileExpression) -> bool:
        flags = allocate_scratch(False, TILE_CAPACITY)
        store_elements(flags, tile.size, condition)
        return find_first_index(flags, tile.size, True) >= 0

    return scan_flags if is_tile_expression(condition) else None


@overload(for_each_element)
def _overload_for_each_element(
    tile: NumbaType, function: NumbaType, components: NumbaType, matrix: NumbaType, arguments: NumbaType
) -> Implementation:
    def call_for_each(
        tile: Tile,
        function: JitFunction,
        components: ComponentBuffer,
        matrix: ParameterMatrix,
        arguments: TileExpression,
    ) -> None:
        buffers = (
            allocate_scratch(0, TILE_CAPACITY),
            allocate_scratch(u64(0), TILE_CAPACITY),
            allocate_scratch(u64(0), TILE_CAPACITY),
        )
        store_elements(buffers, tile.size, arguments)
        for i in range(tile.size):
            variate = ComponentBuffer(offset_pointer(components.start, i), components.stride)
            variate_matrix = ParameterMatrix(load_element(matrix.address, i), matrix.height, matrix.width)
            function(variate, variate_matrix, load_element(buffers, i))

    return call_for_each if is_tile(tile) else None


@overload(sample_components)
def _overload_sample_components(
    location: NumbaType, sampler: NumbaType, components: NumbaType, matrix: NumbaType
) -> Implementation:
    def sample_across_components(
        location: StreamLocation, sampler: JitFunction, components: WideComponentBuffer, matrix: ParameterMatrix
    ) -> None:
        first_row = as_pointer(matrix.address, 0.0)
        for start in range(0, matrix.width, TILE_SIZE):
            locations = map_elements(derive_component_context, location, iota(start))
            tile = create_tile(locations, min(TILE_SIZE, matrix.width - start), components.arena)
            values = sampler(tile, offset_pointer(first_row, start), first_row[matrix.width])
            store_elements(offset_pointer(components.start, start), tile.size, values)

    return sample_across_components if is_named_tuple_type(components, WideComponentBuffer) else None
