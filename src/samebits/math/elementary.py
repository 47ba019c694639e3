"""Elementary functions built from the primitives, since the C library's differ between machines.

All compile to branch-free code and are accurate to 2 ulp. docs/performance.md has the measured errors.
"""

import math

from samebits.jit.casts import f32, i32, i64, u32, u64
from samebits.jit.decorators import jit_inline
from samebits.math.coefficients import ATAN_64, COS_32, COS_64, EXP_64, LOG_32, LOG_64, SIN_32, SIN_64
from samebits.math.primitives import (
    cast_like,
    div,
    fma,
    from_bits,
    get_signed_exponent,
    maximum,
    minimum,
    mul,
    polynomial,
    select_by_bit_width,
    to_bits,
)

LN2 = 0.6931471805599453
LN2_LOW = 2.3190468138462996e-17  # log(2) - LN2
PI_LOW = 1.2246467991473532e-16  # pi - math.pi
_HALF_PI, _HALF_PI_LOW = math.pi / 2, PI_LOW / 2
LOG2_E = 1.4426950408889634
FLOAT64_MIN_NORMAL = 2.0**-1022
_ROUNDING_SHIFT = 1.5 * 2.0**52  # Adding this rounds to an integer, which is left in the low mantissa bits.


@jit_inline
def _decompose_64(x: float) -> tuple[float, float]:
    """Return `(mantissa, exponent)` such that x = mantissa * 2**exponent, with mantissa in [sqrt(1/2), sqrt(2))."""
    offset = to_bits(x) - u64(0x3FE6A09E667F3BCD)
    return from_bits(to_bits(x) - (offset & u64(0xFFF0000000000000))), get_signed_exponent(offset)


@jit_inline
def _decompose_32(x: float) -> tuple[float, float]:
    offset = u32(to_bits(x) - u32(0x3F3504F3))
    return from_bits(u32(to_bits(x) - (offset & u32(0xFF800000)))), f32(i32(i32(offset) >> 23))


@jit_inline
def _sum_log_series(f: float, s: float) -> float:
    """Return log(1 + f) = 2 atanh(s), for a mantissa 1 + f and s = f / (2 + f).

    As 2 s = f - s f, the rounding error of s affects only a correction term.
    """
    z = mul(s, s)
    return fma(s, fma(z, polynomial(z, select_by_bit_width(f, LOG_64, LOG_32)), -f), f)


@jit_inline
def _log1p_reduced(f: float) -> float:
    return _sum_log_series(f, div(f, 2.0 + f))


@jit_inline
def reduce_log(x: float) -> tuple[float, float, float]:
    """Return `(exponent, f, s)` for `finish_log`. A loop of its own can hide the latency of this part's division."""
    mantissa, exponent = select_by_bit_width(x, _decompose_64, _decompose_32)(x)
    f = mantissa - cast_like(x, 1.0)
    return exponent, f, div(f, cast_like(x, 2.0) + f)


@jit_inline
def finish_log(reduced: tuple[float, float, float]) -> float:
    """Return `log_positive(x)`, given `reduce_log(x)`."""
    exponent, f, s = reduced
    return fma(exponent, cast_like(f, LN2), _sum_log_series(f, s))


@jit_inline
def log_positive(x: float) -> float:
    """Return log(x) for a positive, finite, normal float32 or float64."""
    return finish_log(reduce_log(x))


@jit_inline
def log(x: float) -> float:
    """Return log(x) for a float64 in [0, inf]."""
    is_subnormal = x < FLOAT64_MIN_NORMAL
    mantissa, exponent = _decompose_64(mul(x, 2.0**54 if is_subnormal else 1.0))
    value = fma(exponent - (54.0 if is_subnormal else 0.0), LN2, _log1p_reduced(mantissa - 1.0))
    return -math.inf if x == 0.0 else x if x == math.inf else value


@jit_inline
def log1p(x: float) -> float:
    """Return log(1 + x) for x in [-1, inf]. The second term compensates for the rounding of 1 + x."""
    total = 1.0 + x
    value = log_positive(total) + div(x - (total - 1.0), total)
    return -math.inf if total == 0.0 else x if x == math.inf else value


@jit_inline
def _reduce_exp(x: float) -> tuple[float, int]:
    """Return `(fraction, exponent)` such that exp(x) = (1 + fraction) * 2**exponent."""
    shifted = fma(x, LOG2_E, _ROUNDING_SHIFT)
    exponent = shifted - _ROUNDING_SHIFT
    r = fma(exponent, -LN2_LOW, fma(exponent, -LN2, x))
    return fma(mul(r, r), polynomial(r, EXP_64), r), i64(to_bits(shifted) - to_bits(_ROUNDING_SHIFT))


@jit_inline
def _exp2_integer(exponent: int) -> float:
    return from_bits(u64(exponent + 1023) << u64(52))


@jit_inline
def exp(x: float) -> float:
    """Return exp(x) for any float64 except NaN. It underflows gradually and overflows to infinity."""
    fraction, exponent = _reduce_exp(minimum(maximum(x, -750.0), 710.0))
    half_exponent = exponent >> 1
    return mul(mul(1.0 + fraction, _exp2_integer(half_exponent)), _exp2_integer(exponent - half_exponent))


@jit_inline
def expm1(x: float) -> float:
    """Return exp(x) - 1 for any float64 except NaN."""
    fraction, exponent = _reduce_exp(minimum(maximum(x, -40.0), 710.0))
    half_scale = _exp2_integer(exponent - 1)  # 2**exponent can overflow where the result does not.
    return mul(2.0, fma(half_scale, fraction, half_scale - 0.5)) if exponent else fraction


@jit_inline
def log1mexp(x: float) -> float:
    """Return log(1 - exp(x)) for x in [-700, -1e-300]. As in `log1p`, a correction compensates for rounding."""
    fraction, scale_exponent = _reduce_exp(x)
    scale = _exp2_integer(scale_exponent)
    complement = 1.0 - scale
    total = fma(-scale, fraction, complement)
    mantissa, exponent = _decompose_64(total)
    correction = div(((1.0 - complement) - scale) + fma(-scale, fraction, complement - total), total)
    return fma(exponent, LN2, _log1p_reduced(mantissa - 1.0) + fma(exponent, LN2_LOW, correction))


@jit_inline
def atan(x: float) -> float:
    """Return atan(x) for a float64. An abs(x) above 1 is reduced to -1 / x."""
    is_reduced = abs(x) > 1.0
    t = div(-1.0, x) if is_reduced else x
    z = mul(t, t)
    angle = fma(mul(t, z), polynomial(z, ATAN_64), t)
    sign = 1.0 if x > 0.0 else -1.0
    return fma(sign, _HALF_PI, fma(sign, _HALF_PI_LOW, angle)) if is_reduced else angle


@jit_inline
def sincos(x: float) -> tuple[float, float]:
    """Return `(sin(x pi / 2), cos(x pi / 2))` for a float32 or float64 with abs(x) <= 1/2."""
    z = mul(x, x)
    sine = mul(x, polynomial(z, select_by_bit_width(x, SIN_64, SIN_32)))
    return sine, fma(z, polynomial(z, select_by_bit_width(x, COS_64, COS_32)), cast_like(x, 1.0))
