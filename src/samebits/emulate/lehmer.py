"""Lehmer's generator modulo 2**31 - 1, a block at a time. Output i is x * a**i, so the loop has no dependency."""

from samebits.jit.casts import u64
from samebits.jit.decorators import jit_inline
from samebits.jit.memory import Pointer
from samebits.math.primitives import mul32

MODULUS = 2**31 - 1
BLOCK_SIZE = 256


@jit_inline
def _multiply_modulo(a: int, b: int) -> int:
    """Return a * b mod 2**31 - 1. Since 2**31 is congruent to 1, the high bits are added to the low ones."""
    product = mul32(a, b)
    folded = (product & u64(MODULUS)) + (product >> u64(31))
    return min(folded, folded - u64(MODULUS))


@jit_inline
def fill_powers(multiplier: int, powers: Pointer[int]) -> None:
    powers[0] = multiplier
    for i in range(1, BLOCK_SIZE):
        powers[i] = _multiply_modulo(powers[i - 1], multiplier)


@jit_inline
def advance_block(powers: Pointer[int], outputs: Pointer[int]) -> None:
    """Replace the block `outputs` by the next one. `powers` is the result of `fill_powers`."""
    previous = outputs[BLOCK_SIZE - 1]
    for i in range(BLOCK_SIZE):
        outputs[i] = _multiply_modulo(previous, powers[i])
