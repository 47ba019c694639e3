"""Exact conversions of random words. A 64-bit word gives a float64, and a 32-bit word a float32."""

from samebits.jit.casts import f32, i32, i64, u32, u64
from samebits.jit.decorators import jit_inline
from samebits.math.elementary import sincos
from samebits.math.primitives import bit_width, cast_like, from_bits, minimum, mul, mul32, select_by_bit_width, to_bits

LOW32_MASK = u64(0xFFFFFFFF)
WORD32_BITS = u64(32)
_FLOAT64_ONE_BITS = u64(0x3FF0000000000000)


@jit_inline
def concatenate_words(high: int, low: int) -> int:
    """Return the uint64 whose halves are the 32-bit words `high` and `low`."""
    return (u64(high) << WORD32_BITS) | u64(low)


@jit_inline
def _to_uniform_64(word: int) -> float:
    """Return (word >> 11) / 2**53 as a difference of floats, since AVX2 cannot convert an int64.

    The subtrahend is 1, or its predecessor 1 - 2**-53 if bit 11 is set.
    """
    return from_bits(_FLOAT64_ONE_BITS | (word >> u64(12))) - from_bits(
        _FLOAT64_ONE_BITS - ((word >> u64(11)) & u64(1))
    )


@jit_inline
def _to_uniform_32(word: int) -> float:
    return mul(f32(i32(word >> u32(8))), f32(2.0**-24))


@jit_inline
def bits_to_uniform(word: int) -> float:
    """Return a uniform on [0, 1) from the top 53 or 24 bits of `word`."""
    return select_by_bit_width(word, _to_uniform_64, _to_uniform_32)(word)


@jit_inline
def _to_open_uniform_64(word: int) -> float:
    return from_bits(_FLOAT64_ONE_BITS | (word >> u64(12))) - (1.0 - 2.0**-53)


@jit_inline
def _to_open_uniform_32(word: int) -> float:
    return minimum(mul(f32(i32((word >> u32(1)) | u32(1))), f32(2.0**-31)), f32(1.0 - 2.0**-24))


@jit_inline
def bits_to_open_uniform(word: int) -> float:
    """Return a uniform on (0, 1): an odd multiple of 2**-53, or in float32 a rounded odd multiple of 2**-31.

    The 31 bits extend the tails of float32 normals and exponentials.
    """
    return select_by_bit_width(word, _to_open_uniform_64, _to_open_uniform_32)(word)


@jit_inline
def _to_centered_uniform_64(word: int) -> float:
    return bits_to_open_uniform(word) - 0.5


@jit_inline
def _to_centered_uniform_32(word: int) -> float:
    return mul(f32(i32(i32(word | u32(3)) >> 1)), f32(2.0**-31))


@jit_inline
def bits_to_unit_circle(word: int) -> tuple[float, float]:
    """Return a uniform point `(x, y)` of the unit circle.

    The top bits of `word` give an angle within 45 degrees of 0, and the lowest two give the quadrant.
    """
    sine, cosine = sincos(select_by_bit_width(word, _to_centered_uniform_64, _to_centered_uniform_32)(word))
    x, y = (sine, cosine) if word & u64(1) else (cosine, sine)
    sign = (word & u64(2)) << (bit_width(word) - u64(2))
    return from_bits(cast_like(word, to_bits(x) ^ sign)), from_bits(cast_like(word, to_bits(y) ^ sign))


@jit_inline
def mul_high(a: int, b: int) -> int:
    """Return the high 64 bits of the product of two uint64, from 32-bit products so that it vectorizes.

    The carry comes from the low half, since LLVM turns the usual sum back into a scalar 128-bit product.
    """
    middle = mul32(a >> WORD32_BITS, b) + (mul32(a, b) >> WORD32_BITS)
    carry = u64((a * b) >> WORD32_BITS < middle & LOW32_MASK)
    return (
        mul32(a >> WORD32_BITS, b >> WORD32_BITS)
        + (middle >> WORD32_BITS)
        + (mul32(a, b >> WORD32_BITS) >> WORD32_BITS)
        + carry
    )


@jit_inline
def split_unused_bits(block: tuple[int, int]) -> tuple[float, int]:
    """Split the 76 bits of `block` that `bits_to_open_uniform(block[0])` does not read.

    Return `(uniform, extra_bits)`: a 39-bit uniform on (0, 1), and 37 bits for `randomize_low_bits`.
    """
    uniform = bits_to_open_uniform((block[1] >> u64(25) << u64(25)) | u64(1 << 24))
    return uniform, (block[1] << u64(12)) | (block[0] & u64(0xFFF))


@jit_inline
def randomize_low_bits(value: int, scale: float, extra_bits: int) -> int:
    """Return the uint64 `value` with its bits below 2**-26 * `scale` replaced by `extra_bits`.

    An integer that is converted from a large float has no random low bits. `scale` is the distance over which the PMF
    varies. Over the replaced range the PMF is constant to one part in 10**7, so the CDF moves by less than 1e-14.
    """
    bit_count = min(max(i64(to_bits(scale) >> u64(52)) - (1023 + 26), 0), 37)
    mask = (u64(1) << u64(bit_count)) - u64(1)
    return (value & ~mask) | (extra_bits & mask)
