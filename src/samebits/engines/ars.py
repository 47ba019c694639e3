"""ARS-7 (Salmon, Moraes, Dror and Shaw, 2011): seven AES rounds, whose keys are a Weyl sequence.

The low word of the counter is the index, and its high word is the tag.
"""

from typing import NamedTuple

from llvmlite import ir
from numba import types

from samebits.engines.streams import Block, register_engine
from samebits.jit.decorators import IntrinsicDefinition, NumbaType, intrinsic
from samebits.jit.numba_api import IRBuilder, LlvmValue, LlvmValues, Signature, TargetContext, TypingContext, cgutils
from samebits.jit.vectors import emit_vector
from samebits.math.aes import emit_aes_round

ARS_WEYL_INCREMENTS = (0x9E3779B97F4A7C15, 0xBB67AE8584CAA73B)
"""For the low and the high word of the key: the fractional parts of the golden ratio and of sqrt(3)."""
ARS_ROUND_COUNT = 7
_I32 = ir.IntType(32)


class Ars(NamedTuple):
    """A 128-bit key, low word first."""

    k0: int
    k1: int


def emit_ars(builder: IRBuilder, counters: LlvmValues, key_words: LlvmValues) -> LlvmValues:
    """Emit the blocks of each of the vectors `counters`, which are states of `emit_aes_round`."""
    block_count = counters[0].type.count // 2
    key, increment = emit_vector(builder, key_words, block_count), counters[0].type(ARS_WEYL_INCREMENTS * block_count)
    states = [cgutils.alloca_once_value(builder, builder.xor(counter, key)) for counter in counters]
    round_key = cgutils.alloca_once_value(builder, builder.add(key, increment))
    with cgutils.for_range(builder, _I32(ARS_ROUND_COUNT - 1)):
        key = builder.load(round_key)
        for state in states:
            builder.store(emit_aes_round(builder, builder.load(state), key), state)
        builder.store(builder.add(key, increment), round_key)
    return [emit_aes_round(builder, builder.load(state), builder.load(round_key), is_last=True) for state in states]


@intrinsic
def ars(
    typing_context: TypingContext, c0: NumbaType, c1: NumbaType, k0: NumbaType, k1: NumbaType
) -> IntrinsicDefinition:
    """Return the block for the uint64 counter words `c0, c1` and key words `k0, k1`."""

    def codegen(context: TargetContext, builder: IRBuilder, signature: Signature, words: LlvmValues) -> LlvmValue:
        (block,) = emit_ars(builder, [emit_vector(builder, words[:2])], words[2:])
        return cgutils.pack_array(builder, [builder.extract_element(block, _I32(lane)) for lane in range(2)])

    return types.UniTuple(types.uint64, 2)(*[types.uint64] * 4), codegen


def _compute_block(stream: Ars, index: int, tag: int) -> Block:
    block: Block = ars(index, tag, stream.k0, stream.k1)
    return block


def _derive_stream(stream: Ars, index: int, tag: int) -> Ars:
    return Ars(*ars(index, tag, stream.k0, stream.k1))


register_engine(Ars, _compute_block, _derive_stream)
