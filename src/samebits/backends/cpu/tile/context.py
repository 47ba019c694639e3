"""A tile of positions, the arena that holds its materialized expressions, and scans of boolean flags."""

from typing import NamedTuple

from numba import types

from samebits.distributions.operations import StreamLocation
from samebits.engines.streams import Stream
from samebits.jit.casts import i64, u64
from samebits.jit.decorators import (
    Implementation,
    IntrinsicDefinition,
    NumbaType,
    intrinsic,
    is_named_tuple_type,
    jit_inline,
    overload,
)
from samebits.jit.expressions import TileExpression, iota, is_plain_tuple, map_elements
from samebits.jit.link_only import prefer_wide_vectors
from samebits.jit.memory import Pointer, count_trailing_zeros, get_zero_byte_mask, offset_pointer
from samebits.jit.numba_api import IRBuilder, LlvmValue, LlvmValues, Signature, TargetContext, TypingContext, cgutils
from samebits.jit.scratch import emit_scratch_allocation
from samebits.math.words import LOW32_MASK

type Arena = Pointer[int]
"""Scratch words for one tile at a time: a header, a cached CDF table, and buffers that are allocated in order."""

TILE_SIZE = 1024
TILE_CAPACITY = TILE_SIZE + 96
"""Elements in a buffer. A loop may run past the end of the tile to complete a vector."""
ARENA_USED_SIZE, ARENA_GUIDE_BITS = range(2)
"""Indices in an arena's header: the words in use, and the index bits of the cached guide table or 0 if it has none."""
ARENA_PREFETCH_ADDRESS, ARENA_PREFETCH_SIZE = range(2, 4)
"""Indices in an arena's header: the address and the bytes of the output that the next engine loop prefetches."""
TABLE_CACHE_OFFSET = 8
_FIRST_BUFFER_OFFSET = TABLE_CACHE_OFFSET + 2560
_ARENA_SIZE = _FIRST_BUFFER_OFFSET + 32 * TILE_CAPACITY


class Tile(NamedTuple):
    """The `SamplerContext` of up to `TILE_SIZE` elements."""

    locations: TileExpression
    """Or one `StreamLocation`, the first of consecutive positions whose top 32 bits are equal."""
    size: int
    arena: Arena


@intrinsic
def allocate_arena(typing_context: TypingContext) -> IntrinsicDefinition:
    """Return an `Arena` that is valid until the calling function returns."""

    def codegen(context: TargetContext, builder: IRBuilder, signature: Signature, arguments: LlvmValues) -> LlvmValue:
        prefer_wide_vectors(builder.function)
        arena = emit_scratch_allocation(context, builder, types.uint64, _ARENA_SIZE)
        zero = context.get_constant(types.uint64, 0)
        address = builder.ptrtoint(arena, zero.type)  # Prefetching an unmapped address is slow.
        for index, value in (ARENA_GUIDE_BITS, zero), (ARENA_PREFETCH_ADDRESS, address), (ARENA_PREFETCH_SIZE, zero):
            builder.store(value, cgutils.gep_inbounds(builder, arena, index))
        return arena

    return types.CPointer(types.uint64)(), codegen


@jit_inline
def create_tile(locations: TileExpression, size: int, arena: Arena) -> Tile:
    """Return a tile of `size` elements. This frees the buffers of the previous tile of `arena`."""
    arena[ARENA_USED_SIZE] = _FIRST_BUFFER_OFFSET
    return Tile(locations, size, arena)


@jit_inline
def create_consecutive_tile(stream: Stream, position: int, max_size: int, arena: Arena) -> Tile:
    """Return the largest tile of at most `max_size` consecutive positions from `position`."""
    size = min(max_size, TILE_SIZE, i64(~position & LOW32_MASK) + 1)
    return create_tile(StreamLocation(stream, position, u64(0)), size, arena)


def is_tile(context_type: NumbaType) -> bool:
    return is_named_tuple_type(context_type, Tile)


def is_consecutive_tile(context_type: NumbaType) -> bool:
    return is_tile(context_type) and is_named_tuple_type(context_type[0], StreamLocation)


@jit_inline
def _offset_location(first: StreamLocation, offset: int) -> StreamLocation:
    return StreamLocation(first.stream, first.position + u64(offset), first.tag)


def get_locations(tile: Tile) -> TileExpression:
    """Return the `StreamLocation` of each element of `tile`, whether or not its positions are consecutive."""
    raise NotImplementedError("get_locations is only available in compiled code")


@overload(get_locations)
def _overload_get_locations(tile: NumbaType) -> Implementation:
    if is_consecutive_tile(tile):
        return lambda tile: map_elements(_offset_location, tile.locations, iota(0))
    return lambda tile: tile.locations


@intrinsic
def allocate_tile_buffer(typing_context: TypingContext, tile: NumbaType, prototype: NumbaType) -> IntrinsicDefinition:
    """Return a pointer to `TILE_CAPACITY` words of the arena, typed like `prototype` and valid until the next tile.

    If `prototype` is a plain tuple, return a tuple with such a pointer for each field.
    """
    has_fields = is_plain_tuple(prototype)
    pointer_types = [types.CPointer(types.unliteral(field)) for field in (prototype if has_fields else [prototype])]
    result_type = types.Tuple(pointer_types) if has_fields else pointer_types[0]

    def codegen(context: TargetContext, builder: IRBuilder, signature: Signature, arguments: LlvmValues) -> LlvmValue:
        arena = builder.extract_value(arguments[0], tile.fields.index("arena"))
        header = cgutils.gep_inbounds(builder, arena, ARENA_USED_SIZE)
        used_size, pointers = builder.load(header), []
        for pointer_type in pointer_types:
            pointers.append(builder.bitcast(builder.gep(arena, [used_size]), context.get_value_type(pointer_type)))
            used_size = builder.add(used_size, used_size.type(TILE_CAPACITY))
        with cgutils.if_unlikely(builder, builder.icmp_signed(">", used_size, used_size.type(_ARENA_SIZE))):
            message = "the sampler needs more buffers than a tile's arena holds"
            context.call_conv.return_user_exc(builder, MemoryError, (message,))
        builder.store(used_size, header)
        return context.make_tuple(builder, result_type, pointers) if has_fields else pointers[0]

    return result_type(tile, prototype), codegen


@jit_inline
def round_up_to_vector_width(count: int) -> int:
    """Return `count` rounded up to a multiple of 8. A scalar remainder loop costs more than the padding."""
    return (count + 7) & -8


@jit_inline
def _match_flags(flags: Pointer[bool], count: int, start: int, target_value: bool) -> int:
    """Return a uint64 whose bit j is set if `start + j < count` and `flags[start + j] == target_value`."""
    mask: int = get_zero_byte_mask(offset_pointer(flags, start))
    return (~mask if target_value else mask) & (~u64(0) >> u64(max(start + 64 - count, 0)))


@jit_inline
def find_first_index(flags: Pointer[bool], count: int, target_value: bool) -> int:
    """Return the index of the first of `count` `flags` that equals `target_value`, or -1."""
    for start in range(0, count, 64):
        mask = _match_flags(flags, count, start, target_value)
        if mask:
            return i64(start + count_trailing_zeros(mask))
    return -1


@jit_inline
def find_rejected_indices(is_accepted: Pointer[bool], count: int, indices: Pointer[int]) -> int:
    """Store in `indices` those below `count` at which `is_accepted` is false, and return their number."""
    rejected_count = 0
    for start in range(0, count, 64):
        mask = _match_flags(is_accepted, count, start, False)
        while mask:
            indices[rejected_count] = start + count_trailing_zeros(mask)
            rejected_count, mask = rejected_count + 1, mask & (mask - u64(1))
    return rejected_count
