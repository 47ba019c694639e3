"""Run a sampler over consecutive positions. Importing this module registers every vectorized lowering."""

from samebits.backends.cpu.tile import bits, inversion, multivariate_operations, operations, sequential  # noqa: F401
from samebits.backends.cpu.tile.context import (
    ARENA_PREFETCH_ADDRESS,
    ARENA_PREFETCH_SIZE,
    TILE_SIZE,
    Arena,
    create_consecutive_tile,
)
from samebits.backends.cpu.tile.vector_loop import store_elements
from samebits.distributions.operations import SequentialTile
from samebits.engines.sequential import Sequential
from samebits.engines.streams import Stream
from samebits.jit.casts import u64
from samebits.jit.decorators import Implementation, JitFunction, NumbaType, is_named_tuple_type, jit_inline, overload
from samebits.jit.expressions import TileExpression
from samebits.jit.memory import Pointer, get_pointer_address, offset_arrays, offset_pointer


def draw_run(
    sampler: JitFunction, stream: Stream, position: int, max_size: int, parameters: TileExpression, arena: Arena
) -> tuple[TileExpression, int]:
    """Return `(values, size)`: the values of `sampler` for one tile of at most `max_size` positions from `position`."""
    tile = create_consecutive_tile(stream, position, max_size, arena)
    return sampler(tile, *parameters), tile.size


def _draw_run_sequentially(
    sampler: JitFunction, stream: Sequential, position: int, max_size: int, parameters: TileExpression, arena: Arena
) -> tuple[TileExpression, int]:
    size = create_consecutive_tile(stream, position, max_size, arena).size
    return sampler(SequentialTile(stream, size, arena), *parameters), size


@overload(draw_run)
def _overload_draw_run(sampler: NumbaType, stream: NumbaType, *other_types: NumbaType) -> Implementation:
    return _draw_run_sequentially if is_named_tuple_type(stream, Sequential) else draw_run


@jit_inline
def fill_run[T](
    out: Pointer[T],
    count: int,
    sampler: JitFunction,
    stream: Stream,
    first: int,
    parameters: TileExpression,
    arena: Arena,
) -> None:
    """Store the values of `count` positions from `first` in `out`. Each of `parameters` is a scalar or a pointer."""
    start = 0
    while start < count:
        tile_parameters, target = offset_arrays(parameters, start), offset_pointer(out, start)
        end_address = get_pointer_address(offset_pointer(target, min(count - start, TILE_SIZE)))
        arena[ARENA_PREFETCH_ADDRESS] = get_pointer_address(target)
        arena[ARENA_PREFETCH_SIZE] = end_address - get_pointer_address(target)
        values, size = draw_run(sampler, stream, first + u64(start), count - start, tile_parameters, arena)
        store_elements(target, size, values)
        start += size
