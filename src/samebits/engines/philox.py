"""Philox4x32-10 (Salmon, Moraes, Dror and Shaw, 2011)."""

from typing import NamedTuple

from samebits.engines.streams import Block, compute_block, register_engine
from samebits.jit.casts import u64
from samebits.jit.decorators import jit_inline
from samebits.math.primitives import mul32
from samebits.math.words import LOW32_MASK, WORD32_BITS

PHILOX_M4x32_0, PHILOX_M4x32_1 = u64(0xD2511F53), u64(0xCD9E8D57)
"""The multipliers, named as in Random123."""
PHILOX_W32_0, PHILOX_W32_1 = u64(0x9E3779B9), u64(0xBB67AE85)
"""The Weyl increments of the key: the fractional parts of the golden ratio and of sqrt(3)."""
PHILOX_ROUND_COUNT = 10


class Philox(NamedTuple):
    """A 96-bit stream: the 64-bit `key`, and the 32-bit `word` that is word 2 of the counter."""

    key: int
    word: int


@jit_inline
def _pack_output_words(product: int, mask: int) -> int:
    """Return two output words of the last round as a uint64.

    It rotates `product`, since LLVM turns a shifted product into a slow 64-bit multiplication.
    """
    return ((product >> WORD32_BITS) | (product << WORD32_BITS)) ^ (mask & LOW32_MASK)


@jit_inline
def philox(c0: int, c1: int, c2: int, c3: int, key: int) -> Block:
    """Return the block for the counter words `c0` to `c3` and the 64-bit `key`.

    Each 32-bit word is held in a uint64 whose high half is ignored.
    """
    k0, k1 = key, key >> WORD32_BITS
    for _ in range(PHILOX_ROUND_COUNT):
        product0, product1 = mul32(c0, PHILOX_M4x32_0), mul32(c2, PHILOX_M4x32_1)
        mask0, mask2 = c1 ^ k0, c3 ^ k1
        c0, c1, c2, c3 = (product1 >> WORD32_BITS) ^ mask0, product1, (product0 >> WORD32_BITS) ^ mask2, product0
        k0, k1 = k0 + PHILOX_W32_0, k1 + PHILOX_W32_1
    return _pack_output_words(product1, mask0), _pack_output_words(product0, mask2)


def _compute_block(stream: Philox, index: int, tag: int) -> Block:
    """The low half of `index` is counter word 1, so 4 of the 20 products are constant over consecutive indices."""
    return philox(index >> WORD32_BITS, index, stream.word, tag, stream.key)


def _derive_stream(stream: Philox, index: int, tag: int) -> Philox:
    key, high_word = compute_block(stream, index, tag)
    return Philox(key, high_word & LOW32_MASK)


register_engine(Philox, _compute_block, _derive_stream)
