"""The vectorized lowering of the operations that read the engine. Consecutive positions share each computed block."""

from numba import types

from samebits.backends.cpu.tile.context import (
    ARENA_USED_SIZE,
    TILE_CAPACITY,
    TILE_SIZE,
    Arena,
    Tile,
    allocate_tile_buffer,
    is_consecutive_tile,
    is_tile,
    round_up_to_vector_width,
)
from samebits.backends.cpu.tile.engine_loops import store_vectorized_blocks
from samebits.backends.cpu.tile.pair_planes import merge_planes
from samebits.backends.cpu.tile.vector_loop import PlanarLayout, get_element_prototype, store_elements
from samebits.distributions.operations import (
    StreamLocation,
    extract_bit_field,
    get_positions_per_block,
    materialize,
    read_bits,
    sample_pair,
)
from samebits.engines.ars import Ars
from samebits.engines.chacha import ChaCha, compute_chacha_block
from samebits.engines.counter_layout import CounterDomain
from samebits.engines.philox import Philox
from samebits.engines.streams import Stream, compute_block
from samebits.jit.casts import i64, u32, u64
from samebits.jit.cpu import get_cpu_typing_context, has_only_avx2
from samebits.jit.decorators import (
    Implementation,
    JitFunction,
    NumbaType,
    is_named_tuple_type,
    jit_function,
    jit_inline,
    overload,
)
from samebits.jit.expressions import InterleavedPairs, TileExpression, get_element_type, iota, map_elements
from samebits.jit.memory import Pointer, offset_pointer
from samebits.jit.scratch import allocate_scratch
from samebits.math.aes import get_aes_block_count
from samebits.math.primitives import as_pointer
from samebits.math.words import LOW32_MASK

_CHACHA_PLANE_SIZE = TILE_SIZE // 4 + 16
_CHACHA_BUFFER_SIZE = 16 * _CHACHA_PLANE_SIZE


@jit_inline
def _compute_nearby_block(stream: Stream, first: int, index: int, tag: int) -> tuple[int, int]:
    """Return block `index`, whose top 32 bits are those of `first`. LLVM then hoists their products out of the loop."""
    return compute_block(stream, (first & ~LOW32_MASK) | (index & LOW32_MASK), tag)


@jit_function
def _store_any_blocks(
    words: Pointer[int], count: int, stream: Stream, first: int, tag: int, arena: Arena
) -> Pointer[int]:
    blocks = map_elements(_compute_nearby_block, stream, first, iota(first), tag)
    store_elements(InterleavedPairs(words), round_up_to_vector_width(count), blocks)
    return words


@jit_function
def _store_chacha_blocks(
    words: Pointer[int], count: int, key: ChaCha, first: int, tag: int, arena: Arena
) -> TileExpression:
    """The rounds run in a loop without a 64-bit store, which would halve its vectors. A second loop transposes."""
    offset, planes = i64(first & u64(3)), allocate_scratch(u32(0), _CHACHA_BUFFER_SIZE)
    half_words, chacha_block_count = as_pointer(words, u32(0)), (offset + count + 3) >> 2
    chacha_blocks = map_elements(compute_chacha_block, key, iota(first >> u64(2)), tag)
    store_elements(PlanarLayout(planes, _CHACHA_PLANE_SIZE), (chacha_block_count + 15) & -16, chacha_blocks)
    for i in range(chacha_block_count):
        for j in range(16):
            half_words[16 * i + j] = planes[_CHACHA_PLANE_SIZE * j + i]
    return offset_pointer(words, 2 * offset)


def _select_engine_loop(stream: NumbaType) -> JitFunction | None:
    """Return the loop that is specific to the engine of `stream`, or None to leave it to LLVM's vectorizer."""
    if is_named_tuple_type(stream, Philox):
        return store_vectorized_blocks if has_only_avx2() else None
    if is_named_tuple_type(stream, Ars):
        return store_vectorized_blocks
    return _store_chacha_blocks if is_named_tuple_type(stream, ChaCha) else None


def _store_blocks(tile: Tile, first: int, count: int, domain: CounterDomain) -> Pointer[int]:
    """Compute `count` blocks from block index `first`, and return a pointer to their words in the tile's arena."""
    raise NotImplementedError("_store_blocks is only available in compiled code")


@overload(_store_blocks)
def _overload_store_blocks(tile: NumbaType, first: NumbaType, count: NumbaType, domain: NumbaType) -> Implementation:
    store: JitFunction = _select_engine_loop(tile[0][0]) or _store_any_blocks

    def store_in_arena(tile: Tile, first: int, count: int, domain: CounterDomain) -> TileExpression:
        words = allocate_tile_buffer(tile, u64(0))
        if 2 * count + 64 > TILE_CAPACITY:
            allocate_tile_buffer(tile, u64(0))  # adjacent to `words`, so it extends that buffer
        return store(words, count, tile.locations.stream, first, tile.locations.tag | domain.tag, tile.arena)

    return store_in_arena


def _read_blocks(tile: Tile, first: int, count: int, domain: CounterDomain) -> TileExpression:
    """Return an expression whose element i is block `first + i`, for i below `count`."""
    raise NotImplementedError("_read_blocks is only available in compiled code")


@overload(_read_blocks)
def _overload_read_blocks(tile: NumbaType, first: NumbaType, count: NumbaType, domain: NumbaType) -> Implementation:
    def read_lazily(tile: Tile, first: int, count: int, domain: CounterDomain) -> TileExpression:
        stream, tag = tile.locations.stream, tile.locations.tag | domain.tag
        return map_elements(_compute_nearby_block, stream, first, iota(first), tag)

    def read_from_arena(tile: Tile, first: int, count: int, domain: CounterDomain) -> TileExpression:
        return InterleavedPairs(_store_blocks(tile, first, count, domain))

    return read_from_arena if _select_engine_loop(tile[0][0]) else read_lazily


@jit_inline
def _store_bit_fields(tile: Tile, domain: CounterDomain) -> tuple[Pointer[int], int]:
    """Return the bit fields of all blocks that `tile` reads, and the index of its first position among them."""
    position, positions_per_block = tile.locations.position, get_positions_per_block(domain)
    first, offset = position // positions_per_block, position % positions_per_block
    count = (offset + u64(tile.size) + positions_per_block - u64(1)) // positions_per_block
    return as_pointer(_store_blocks(tile, first, i64(count), domain), domain.bit_field), i64(offset)


def _has_scalar_engine(tile: NumbaType) -> bool:
    """Return whether the scattered locations of `tile` are of ARS, which keeps any loop around it from vectorizing."""
    return is_named_tuple_type(get_element_type(get_cpu_typing_context(), tile[0])[0], Ars)


@overload(read_bits)
def _overload_read_bits(tile: NumbaType, domain: NumbaType) -> Implementation:
    def read_scattered(tile: Tile, domain: CounterDomain) -> TileExpression:
        return map_elements(read_bits, tile.locations, domain)

    def store_scattered(tile: Tile, domain: CounterDomain) -> TileExpression:
        return materialize(tile, map_elements(read_bits, tile.locations, domain))

    def read_blocks(tile: Tile, domain: CounterDomain) -> TileExpression:
        return _read_blocks(tile, tile.locations.position, tile.size, domain)

    def read_bit_fields(tile: Tile, domain: CounterDomain) -> TileExpression:
        bit_fields, offset = _store_bit_fields(tile, domain)
        return offset_pointer(bit_fields, offset)

    if not is_tile(tile):
        return None
    if not is_consecutive_tile(tile):
        return store_scattered if _has_scalar_engine(tile) else read_scattered
    return read_bit_fields if isinstance(domain[1], types.Integer) else read_blocks


@jit_inline
def _flatten_pairs(tile: Tile, pairs: TileExpression, offset: int) -> TileExpression:
    """Store both values of each of `pairs` in order, and return a pointer to the value at index `offset`."""
    values = allocate_tile_buffer(tile, get_element_prototype(pairs)[0])
    store_elements(InterleavedPairs(values), round_up_to_vector_width((offset + tile.size + 1) >> 1), pairs)
    return offset_pointer(values, offset)


@jit_inline
def _read_pair_bits(location: StreamLocation, domain: CounterDomain) -> tuple[int, int]:
    stream, position, tag = location
    block = compute_block(stream, position // get_positions_per_block(domain), tag | domain.tag)
    return extract_bit_field(block, position & ~u64(1), domain), extract_bit_field(block, position | u64(1), domain)


@jit_inline
def _select_by_parity(pair: tuple[float, float], location: StreamLocation) -> float:
    return pair[1] if location.position & u64(1) else pair[0]


@overload(sample_pair)
def _overload_sample_pair(tile: NumbaType, domain: NumbaType, function: NumbaType) -> Implementation:
    def sample_scattered(tile: Tile, domain: CounterDomain, function: JitFunction) -> TileExpression:
        return map_elements(sample_pair, tile.locations, domain, function)

    def sample_from_stored(tile: Tile, domain: CounterDomain, function: JitFunction) -> TileExpression:
        words = materialize(tile, map_elements(_read_pair_bits, tile.locations, domain))
        return map_elements(_select_by_parity, function(tile, words), tile.locations)

    def sample_from_blocks(tile: Tile, domain: CounterDomain, function: JitFunction) -> TileExpression:
        blocks = _read_blocks(tile, tile.locations.position >> u64(1), tile.size // 2 + 1, domain)
        return _flatten_pairs(tile, map_elements(function, None, blocks), i64(tile.locations.position & u64(1)))

    def sample_from_bit_fields(tile: Tile, domain: CounterDomain, function: JitFunction) -> TileExpression:
        bit_fields, offset = _store_bit_fields(tile, domain)
        return _flatten_pairs(tile, map_elements(function, None, InterleavedPairs(bit_fields)), offset)

    def sample_from_planes(tile: Tile, domain: CounterDomain, function: JitFunction) -> TileExpression:
        """The values replace their words, and then the buffers of `function`, so that all stay in the L1 cache."""
        (stream, position, tag), positions_per_block = tile.locations, get_positions_per_block(domain)
        offset, plane = i64(position % positions_per_block), allocate_tile_buffer(tile, domain.bit_field)
        pair_count = ((offset + tile.size + 31) >> 5) << 4  # A multiple of 16 needs no remainder loops in float64.
        used_size = tile.arena[ARENA_USED_SIZE]
        words = plane, offset_pointer(plane, TILE_CAPACITY // 2)
        first, block_count = position // positions_per_block, 2 * pair_count // i64(positions_per_block)
        store_vectorized_blocks(words, block_count, stream, first, tag | domain.tag, tile.arena)
        pairs = function(Tile(tile.locations, pair_count, tile.arena), words)
        prototype = get_element_prototype(pairs)[0]
        planes = as_pointer(words[0], prototype), as_pointer(words[1], prototype)
        store_elements(planes, pair_count, pairs)
        tile.arena[ARENA_USED_SIZE] = used_size
        values = allocate_tile_buffer(tile, prototype)
        merge_planes(values, planes, pair_count)
        return offset_pointer(values, offset)

    if not is_tile(tile):
        return None
    if not is_consecutive_tile(tile):
        return sample_from_stored if _has_scalar_engine(tile) else sample_scattered
    engine = tile[0][0].instance_class
    if has_only_avx2() and (engine is Philox or (engine is Ars and get_aes_block_count() == 2)):
        return sample_from_planes
    return sample_from_blocks if domain[1].bitwidth == 64 else sample_from_bit_fields
