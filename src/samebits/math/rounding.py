"""Directed rounding, which keeps a rounded variate inside its support."""

from samebits.jit.casts import f32, f64, u64
from samebits.jit.decorators import jit_inline
from samebits.math.primitives import cast_like, from_bits, maximum, minimum, to_bits

FLOAT32_MAX = 3.4028234663852886e38


@jit_inline
def next_down(x: float) -> float:
    """Return the next float below `x`, in the width of `x`."""
    word = to_bits(x) - u64(1) if x > 0 else to_bits(-abs(x)) + u64(1)
    return from_bits(cast_like(to_bits(x), word))


@jit_inline
def round_up_to_float32(x: float) -> float:
    """Return the smallest float32 that is at least `x`."""
    nearest = f32(x)
    return -next_down(-nearest) if f64(nearest) < x else nearest


@jit_inline
def round_to_float32_within(x: float, low: float, high: float) -> float:
    """Return the float32 in [low, high] that is nearest to `x`."""
    return maximum(minimum(f32(x), -round_up_to_float32(-high)), round_up_to_float32(low))


@jit_inline
def contains_float32(low: float, high: float) -> bool:
    """Return whether [low, high] contains a finite float32."""
    return (f64(round_up_to_float32(low)) <= high) & (low <= FLOAT32_MAX) & (high >= -FLOAT32_MAX)
