"""Distributions that return the bit patterns of a type that NumPy or Numba lacks, such as float16 and bfloat16.

They fill an unsigned integer view of an array of that type.
"""

import dataclasses
import functools
from collections.abc import Callable

from samebits.distributions.base import ANY_INTEGER, NUMBER, WORD, Distribution
from samebits.distributions.binomial import BERNOULLI
from samebits.distributions.operations import SamplerContext
from samebits.jit.casts import f32, i32, u64
from samebits.jit.decorators import jit_closure, jit_inline
from samebits.jit.expressions import map_elements
from samebits.math.primitives import maximum, minimum, to_bits

_FLOAT32_MANTISSA_BITS = 23
_FLOAT16_MANTISSA_BITS = 10
_MIN_NORMAL_EXPONENT = 127 - 14
"""The float32 exponent field of float16's smallest normal number."""
_UNDERFLOW_EXPONENT = _MIN_NORMAL_EXPONENT - _FLOAT16_MANTISSA_BITS - 2
"""Every float32 with at most this exponent field rounds to zero in float16."""
_FLOAT16_INFINITY = 0x7C00


@jit_inline
def _shift_right_to_even(word: int, bit_count: int) -> int:
    """Return `word / 2**bit_count`, rounded to nearest with ties to even. `word` is that of a float32's magnitude."""
    below_half = i32(i32(1 << (bit_count - 1)) - 1)
    return i32(i32(word + below_half + (i32(word >> bit_count) & 1)) >> bit_count)


@jit_inline
def round_to_bfloat16(value: float) -> int:
    """Return the bits of the bfloat16 nearest to the float32 `value`, which is not NaN. Ties go to even."""
    return _shift_right_to_even(i32(to_bits(value)), 16) & 0xFFFF


@jit_inline
def round_to_float16(value: float) -> int:
    """Return the bits of the float16 nearest to the float32 `value`, which is not NaN. Ties go to even."""
    word = i32(to_bits(value))
    magnitude = i32(word & 0x7FFFFFFF)
    exponent = min(i32(magnitude >> _FLOAT32_MANTISSA_BITS), i32(_MIN_NORMAL_EXPONENT))
    # A normal result keeps its rebiased exponent. A subnormal one keeps 1 there, which is its explicit leading bit.
    rebiased = i32(magnitude - ((exponent - 1) << _FLOAT32_MANTISSA_BITS))
    subnormal_shift = i32(_MIN_NORMAL_EXPONENT - max(exponent, i32(_UNDERFLOW_EXPONENT)))
    rounded = _shift_right_to_even(rebiased, i32(_FLOAT32_MANTISSA_BITS - _FLOAT16_MANTISSA_BITS + subnormal_shift))
    return min(rounded, i32(_FLOAT16_INFINITY)) | ((word >> 16) & 0x8000)


@jit_inline
def _clamp(value: float, min_value: float, max_value: float) -> float:
    """Return `value` as a float32 within the limits. A zero keeps its sign, as in `torch.clamp`."""
    return minimum(f32(max_value), maximum(f32(min_value), f32(value)))


@functools.cache
def with_half_precision(distribution: Distribution, round_to_half: Callable[[float], int]) -> Distribution:
    """Return a distribution of the float32 values of `distribution`, clamped and then converted by `round_to_half`.

    It takes two more parameters, `min_value` and `max_value`, which are values of the 16-bit type or infinite.
    """
    source = distribution.float32 or distribution
    sampler, parameter_count = source.sampler, len(source.parameters)
    predicate = source.constraint.predicate

    def check_constraint(*parameters: float) -> bool:
        return predicate(*parameters[:parameter_count])

    def sample_half(context: SamplerContext, *parameters: float) -> int:
        values = sampler(context, *parameters[:parameter_count])
        clamped = map_elements(_clamp, values, parameters[parameter_count], parameters[parameter_count + 1])
        return map_elements(round_to_half, clamped)

    return dataclasses.replace(
        source,
        sampler=jit_closure(sample_half, source.identity, round_to_half.__name__),
        parameters=source.parameters | {"min_value": NUMBER, "max_value": NUMBER},
        constraint=source.constraint._replace(predicate=jit_closure(check_constraint, source.identity)),
        output=ANY_INTEGER,
    )


_sample_bernoulli = BERNOULLI.sampler


@jit_inline
def _select_bits(is_success: bool, success_bits: int) -> int:
    return success_bits if is_success else u64(0)


@jit_inline
def _sample_bernoulli_bits(context: SamplerContext, p: float, success_bits: int) -> int:
    return map_elements(_select_bits, _sample_bernoulli(context, p), success_bits)


BERNOULLI_BITS = dataclasses.replace(
    BERNOULLI, sampler=_sample_bernoulli_bits, parameters=BERNOULLI.parameters | {"success_bits": WORD}
)
"""`BERNOULLI` with `success_bits`, the bit pattern of 1 in any type, in place of True."""
