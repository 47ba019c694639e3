"""Loops that store consecutive blocks of an engine, written in explicit vectors.

LLVM does not vectorize AES instructions. It gives each 32-bit word of Philox a 64-bit lane, which on AVX2 takes more
instructions and twice the registers.
"""

from collections.abc import Callable

from llvmlite import ir
from numba import types

from samebits.backends.cpu.tile.context import ARENA_PREFETCH_ADDRESS, ARENA_PREFETCH_SIZE, Arena
from samebits.backends.cpu.tile.pair_planes import emit_split_pairs
from samebits.engines.ars import Ars, emit_ars
from samebits.engines.philox import (
    PHILOX_ROUND_COUNT,
    PHILOX_W32_0,
    PHILOX_W32_1,
    Philox,
    PHILOX_M4x32_0,
    PHILOX_M4x32_1,
)
from samebits.jit.decorators import IntrinsicDefinition, NumbaType, intrinsic, is_named_tuple_type, jit_function
from samebits.jit.memory import emit_prefetch
from samebits.jit.numba_api import IRBuilder, LlvmValue, LlvmValues, Signature, TargetContext, TypingContext, cgutils
from samebits.jit.vectors import emit_shuffle, emit_vector, emit_vector_stores
from samebits.math.aes import get_aes_block_count

type _BlockEmitter = Callable[[LlvmValues], LlvmValues]
"""Emits vectors of consecutive blocks, given vectors of their counters."""
type _BlockStore = Callable[[LlvmValue, LlvmValues], None]
"""Emits the stores of vectors of consecutive blocks, given the offset of the first block in the loop."""

_I32, _I64 = ir.IntType(32), ir.IntType(64)
_HALF_WORDS, _WORDS = ir.VectorType(_I32, 8), ir.VectorType(_I64, 4)
_BLOCK_BYTES = 16
_BLOCKS_PER_PREFETCH = 2
"""Two blocks give a cache line of output if each 32 bits give 64."""
_ARS_VECTOR_COUNT, _PHILOX_VECTOR_COUNT = 4, 2
"""Counter vectors per iteration. More would spill registers, and fewer would expose the latency of a round."""


def _emit_block_loop(
    builder: IRBuilder, store: _BlockStore, count: LlvmValue, counters: LlvmValues, step: list[int], emit: _BlockEmitter
) -> None:
    """Store at least `count` blocks. An iteration stores `step[0]`, and adds `step` to `counters`."""
    slots = [cgutils.alloca_once_value(builder, counter) for counter in counters]
    with cgutils.for_range_slice(builder, _I64(0), count, _I64(step[0])) as (index, _):
        counters = [builder.load(slot) for slot in slots]
        store(index, emit(counters))
        for slot, counter in zip(slots, counters, strict=True):
            builder.store(builder.add(counter, counter.type(step)), slot)


def _emit_ars_loop(
    builder: IRBuilder, store: _BlockStore, count: LlvmValue, key_words: LlvmValues, first: LlvmValue, tag: LlvmValue
) -> None:
    width, vector_count = (get_aes_block_count(), _ARS_VECTOR_COUNT) if get_aes_block_count() else (1, 1)
    base, block_count = emit_vector(builder, [first, tag], width), width * vector_count
    counters = [
        builder.add(base, base.type([word for block in range(start, start + width) for word in (block, 0)]))
        for start in range(0, block_count, width)
    ]
    step = [block_count, 0] * width
    _emit_block_loop(builder, store, count, counters, step, lambda counters: emit_ars(builder, counters, key_words))


def _shuffle_halves(builder: IRBuilder, first: LlvmValue, second: LlvmValue, *indices: int) -> LlvmValue:
    """Apply four `indices` to each 128-bit half: 0 to 3 select from `first`, and 4 to 7 from `second`."""
    return emit_shuffle(builder, first, second, [half + i + 4 * (i >= 4) for half in (0, 4) for i in indices])


def _emit_products(builder: IRBuilder, x: LlvmValue, multiplier: int, is_last: bool) -> tuple[LlvmValue, LlvmValue]:
    """Return the high and the low words of the products of `x` and `multiplier`.

    The high words have lanes 1 and 2 of each half exchanged, which saves a shuffle. The low words keep the order of
    `x`, which is that of the next round's high words. If `is_last`, both have the exchanged order.
    """
    pairs = builder.bitcast(x, _WORDS)
    even, odd = (
        builder.bitcast(builder.mul(factor, _WORDS([multiplier] * 4)), _HALF_WORDS)
        for factor in (builder.and_(pairs, _WORDS([2**32 - 1] * 4)), builder.lshr(pairs, _WORDS([32] * 4)))
    )
    low = _shuffle_halves(builder, even, odd, 0, 2, 4, 6) if is_last else builder.mul(x, _HALF_WORDS([multiplier] * 8))
    return _shuffle_halves(builder, even, odd, 1, 3, 5, 7), low


def _transpose(builder: IRBuilder, c0: LlvmValue, c1: LlvmValue, c2: LlvmValue, c3: LlvmValue) -> LlvmValues:
    """Return four vectors, where each half of vector i holds lane i of that half of `c0` to `c3`."""
    vectors = []
    for indices in (0, 4, 1, 5), (2, 6, 3, 7):
        low, high = _shuffle_halves(builder, c0, c1, *indices), _shuffle_halves(builder, c2, c3, *indices)
        vectors += [_shuffle_halves(builder, low, high, 0, 1, 4, 5), _shuffle_halves(builder, low, high, 2, 3, 6, 7)]
    return vectors


def _emit_philox_loop(
    builder: IRBuilder, store: _BlockStore, count: LlvmValue, stream: LlvmValues, first: LlvmValue, tag: LlvmValue
) -> None:
    def broadcast(word: LlvmValue, shift: int = 0, increment: int = 0) -> LlvmValue:
        value = builder.add(builder.lshr(word, _I64(shift)), _I64(increment))
        return emit_vector(builder, [builder.trunc(value, _I32)], 8)

    round_keys = [
        (broadcast(stream[0], 0, i * int(PHILOX_W32_0)), broadcast(stream[0], 32, i * int(PHILOX_W32_1)))
        for i in range(PHILOX_ROUND_COUNT)
    ]

    def emit_blocks(counters: LlvmValues) -> LlvmValues:
        states = [(broadcast(first, 32), counter, broadcast(stream[1]), broadcast(tag)) for counter in counters]
        for round_number, (k0, k1) in enumerate(round_keys, 1):
            for i, (c0, c1, c2, c3) in enumerate(states):
                high0, low0 = _emit_products(builder, c0, int(PHILOX_M4x32_0), round_number == PHILOX_ROUND_COUNT)
                high1, low1 = _emit_products(builder, c2, int(PHILOX_M4x32_1), round_number == PHILOX_ROUND_COUNT)
                states[i] = builder.xor(high1, builder.xor(c1, k0)), low1, builder.xor(high0, builder.xor(c3, k1)), low0
        return [vector for state in states for vector in _transpose(builder, *state)]

    block_count, offsets = 8 * _PHILOX_VECTOR_COUNT, (0, 4, 2, 6, 1, 5, 3, 7)  # The shuffles then sort the blocks.
    counters = [builder.add(broadcast(first, 0, start), _HALF_WORDS(offsets)) for start in range(0, block_count, 8)]
    _emit_block_loop(builder, store, count, counters, [block_count] * 8, emit_blocks)


def _emit_block_stores(
    builder: IRBuilder, target_type: NumbaType, target: LlvmValue, offset: LlvmValue, vectors: LlvmValues
) -> None:
    if isinstance(target_type, types.CPointer):
        emit_vector_stores(builder, builder.gep(target, [builder.shl(offset, _I64(1))]), vectors)
        return
    bit_width = target_type[0].dtype.bitwidth
    index = builder.mul(offset, _I64(64 // bit_width))
    for field, plane_vectors in enumerate(emit_split_pairs(builder, vectors, bit_width)):
        emit_vector_stores(builder, builder.gep(builder.extract_value(target, field), [index]), plane_vectors)


def _create_output_prefetch(builder: IRBuilder, arena: LlvmValue, count: LlvmValue) -> Callable[[int], None]:
    """Take the prefetch request of `arena`. Return a function that emits the part for some of `count` blocks.

    A tile's output is written in one short loop, which would otherwise wait for each cache line.
    """
    address, size = (cgutils.gep_inbounds(builder, arena, i) for i in (ARENA_PREFETCH_ADDRESS, ARENA_PREFETCH_SIZE))
    prefetch_count = builder.add(builder.udiv(count, _I64(_BLOCKS_PER_PREFETCH)), _I64(1))
    stride = builder.udiv(builder.add(builder.load(size), builder.sub(prefetch_count, _I64(1))), prefetch_count)
    cursor = cgutils.alloca_once_value(builder, builder.inttoptr(builder.load(address), cgutils.voidptr_t))
    builder.store(_I64(0), size)

    def emit_prefetches(block_count: int) -> None:
        for _ in range(block_count // _BLOCKS_PER_PREFETCH):
            emit_prefetch(builder, builder.load(cursor))
            builder.store(builder.gep(builder.load(cursor), [stride]), cursor)

    return emit_prefetches


@intrinsic
def _store_blocks(
    typing_context: TypingContext, words: NumbaType, count: NumbaType, location: NumbaType, arena: NumbaType
) -> IntrinsicDefinition:
    emit_loop = _emit_ars_loop if is_named_tuple_type(location[0], Ars) else _emit_philox_loop

    def codegen(context: TargetContext, builder: IRBuilder, signature: Signature, values: LlvmValues) -> LlvmValue:
        stream, first, tag = cgutils.unpack_tuple(builder, values[2])
        prefetch = _create_output_prefetch(builder, values[3], values[1])

        def store(offset: LlvmValue, vectors: LlvmValues) -> None:
            _emit_block_stores(builder, words, values[0], offset, vectors)
            prefetch(len(vectors) * context.get_abi_sizeof(vectors[0].type) // _BLOCK_BYTES)

        emit_loop(builder, store, values[1], cgutils.unpack_tuple(builder, stream), first, tag)
        return context.get_dummy_value()

    return types.none(words, types.int64, location, arena), codegen


@jit_function
def store_vectorized_blocks[W](words: W, count: int, stream: Philox | Ars, first: int, tag: int, arena: Arena) -> W:
    """Store `count` blocks from index `first`, and up to 15 more, at the pointer `words`. Return `words`.

    With AVX2 vectors, `words` may be the two planes of `emit_split_pairs`. The indices of the `count` blocks must have
    equal top 32 bits.
    """
    _store_blocks(words, count, (stream, first, tag), arena)
    return words
