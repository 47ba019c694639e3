"""The compression function of BLAKE2b (RFC 7693), for several independent messages in the lanes of a vector."""

import struct

from llvmlite import ir
from numba import types

from samebits.jit.decorators import IntrinsicDefinition, NumbaType, intrinsic
from samebits.jit.numba_api import IRBuilder, LlvmValue, LlvmValues, Signature, TargetContext, TypingContext

LANE_COUNT = 4
BLOCK_BYTES, BLOCK_WORDS = 128, 16
HASH_WORDS = 8
BYTE_COUNT_ROW, FINAL_FLAG_ROW, STATE_ROWS = 8, 9, 10
"""The rows of a state after its hash words: the bytes hashed with this block, and all ones for the last block."""

_IV = (
    *(0x6A09E667F3BCC908, 0xBB67AE8584CAA73B, 0x3C6EF372FE94F82B, 0xA54FF53A5F1D36F1),
    *(0x510E527FADE682D1, 0x9B05688C2B3E6C1F, 0x1F83D9ABFB41BD6B, 0x5BE0CD19137E2179),
)
_SIGMA = (
    *("0123456789abcdef", "ea489fd61c02b753", "b8c052fdae367194", "7931dcbe265a40f8", "905724afe1bc683d"),
    *("2c6a0b834d75fe19", "c51fed4a0763928b", "db7ec13950f4862a", "6fe9b308c2d714a5", "a2847615fb9e3cd0"),
)
"""The order in which each round reads the message words, as hexadecimal digits."""
_ROUND_COUNT = 12
_COLUMNS = ((0, 4, 8, 12), (1, 5, 9, 13), (2, 6, 10, 14), (3, 7, 11, 15))
_DIAGONALS = ((0, 5, 10, 15), (1, 6, 11, 12), (2, 7, 8, 13), (3, 4, 9, 14))
_WORD = ir.IntType(64)
_VECTOR = ir.VectorType(_WORD, LANE_COUNT)


def compute_initial_hash(digest_size: int, personalization: bytes) -> list[int]:
    """Return the hash words before the first block, for sequential hashing with no key and no salt."""
    parameters = struct.pack("4B44x16s", digest_size, 0, 1, 1, personalization)
    return [constant ^ word for constant, word in zip(_IV, struct.unpack("<8Q", parameters), strict=True)]


def _broadcast_word(word: int) -> LlvmValue:
    return _VECTOR([word] * LANE_COUNT)


def _emit_rounds(builder: IRBuilder, v: list[LlvmValue], message: list[LlvmValue]) -> None:
    """Replace the 16 working vectors `v` by their values after all rounds."""

    def xor_rotate(x: LlvmValue, y: LlvmValue, rotation: int) -> LlvmValue:
        word = builder.xor(x, y)
        return builder.or_(
            builder.lshr(word, _broadcast_word(rotation)), builder.shl(word, _broadcast_word(64 - rotation))
        )

    for round_index in range(_ROUND_COUNT):
        words = (message[int(digit, 16)] for digit in _SIGMA[round_index % len(_SIGMA)])
        for a, b, c, d in _COLUMNS + _DIAGONALS:
            for first_rotation, second_rotation in ((32, 24), (16, 63)):
                v[a] = builder.add(builder.add(v[a], next(words)), v[b])
                v[d] = xor_rotate(v[d], v[a], first_rotation)
                v[c] = builder.add(v[c], v[d])
                v[b] = xor_rotate(v[b], v[c], second_rotation)


@intrinsic
def compress_blocks(
    typing_context: TypingContext, state: NumbaType, stride: NumbaType, blocks: NumbaType
) -> IntrinsicDefinition:
    """Update the hash words of `LANE_COUNT` messages with one block each. `state` and `blocks` point to uint64.

    Row r of the state of lane i is `state[r * stride + i]`, and its block starts at `blocks[BLOCK_WORDS * i]`.
    """

    def codegen(context: TargetContext, builder: IRBuilder, signature: Signature, arguments: LlvmValues) -> LlvmValue:
        state_start, row_stride, blocks_start = arguments
        addresses = [
            builder.bitcast(builder.gep(state_start, [builder.mul(row_stride, _WORD(row))]), _VECTOR.as_pointer())
            for row in range(STATE_ROWS)
        ]
        rows = [builder.load(address, align=8) for address in addresses]
        message = [_VECTOR(None)] * BLOCK_WORDS
        for index in range(LANE_COUNT * BLOCK_WORDS):
            lane, word = divmod(index, BLOCK_WORDS)
            value = builder.load(builder.gep(blocks_start, [_WORD(index)]))
            message[word] = builder.insert_element(message[word], value, _WORD(lane))
        v = [*rows[:HASH_WORDS], *map(_broadcast_word, _IV)]
        v[12], v[14] = builder.xor(v[12], rows[BYTE_COUNT_ROW]), builder.xor(v[14], rows[FINAL_FLAG_ROW])
        _emit_rounds(builder, v, message)
        for row in range(HASH_WORDS):
            builder.store(builder.xor(rows[row], builder.xor(v[row], v[row + HASH_WORDS])), addresses[row], align=8)
        return context.get_dummy_value()

    return types.none(state, types.int64, blocks), codegen
