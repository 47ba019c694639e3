"""Uniform floats, and raw bytes."""

from samebits.distributions.base import (
    ANY_INTEGER,
    FLOAT64_MAX,
    NUMBER,
    Distribution,
    JointConstraint,
    with_float32_kernel,
)
from samebits.distributions.operations import SamplerContext, read_bits, read_half_word, read_word
from samebits.distributions.support import is_constant_if
from samebits.engines.counter_layout import BYTES
from samebits.jit.casts import f32, f64
from samebits.jit.decorators import jit_inline
from samebits.jit.expressions import map_elements
from samebits.math.primitives import fma, maximum, minimum
from samebits.math.rounding import FLOAT32_MAX, next_down, round_up_to_float32
from samebits.math.words import bits_to_uniform


@jit_inline
def _sample_random(context: SamplerContext) -> float:
    return map_elements(bits_to_uniform, read_word(context))


@jit_inline
def _sample_random_32(context: SamplerContext) -> float:
    return map_elements(bits_to_uniform, read_half_word(context))


RANDOM = with_float32_kernel(_sample_random, _sample_random_32, {}, lambda value: (value >= 0) & (value < 1))


@jit_inline
def _scale_to_interval(u: float, low: float, high: float) -> float:
    """Return low + u (high - low), clamped because rounding can reach `high`. If low == high, return `low`."""
    return maximum(minimum(fma(u, high - low, low), next_down(high)), low)


@jit_inline
def _scale_to_interval_32(u: float, low: float, high: float) -> float:
    value = f32(fma(f64(u), high - low, low))
    return (
        maximum(minimum(value, next_down(round_up_to_float32(high))), round_up_to_float32(low)) if low < high else value
    )


@jit_inline
def _sample_uniform(context: SamplerContext, low: float, high: float) -> float:
    return map_elements(_scale_to_interval, _sample_random(context), low, high)


@jit_inline
def _sample_uniform_32(context: SamplerContext, low: float, high: float) -> float:
    return map_elements(_scale_to_interval_32, _sample_random_32(context), low, high)


@jit_inline
def _has_finite_width(low: float, high: float) -> bool:
    return (low <= high) & (high - low <= FLOAT64_MAX)


@jit_inline
def _contains_float32(low: float, high: float) -> bool:
    return ((low == high) | (round_up_to_float32(low) < high)) & (max(-low, high) <= FLOAT32_MAX)


class BoundsError(ValueError, OverflowError):
    """high - low is negative or not finite. NumPy raises one of these two base classes."""


_PARAMETERS = {"low": NUMBER, "high": NUMBER}
UNIFORM = Distribution(
    _sample_uniform,
    _PARAMETERS,
    JointConstraint(_has_finite_width, "expected 0 <= high - low < inf, got low={low}, high={high}", BoundsError),
    branch_free=True,
    float32=Distribution(
        _sample_uniform_32,
        _PARAMETERS,
        JointConstraint(
            _contains_float32,
            "expected low and high in the float32 range, with a float32 in [low, high), got low={low}, high={high}",
        ),
        branch_free=True,
    ),
    support=lambda value, low, high: (
        is_constant_if(low == high, value, low) & ((low == high) | (low <= value) & (value < high))
    ),
)


@jit_inline
def _sample_byte(context: SamplerContext) -> int:
    value: int = read_bits(context, BYTES)
    return value


BYTE = Distribution(_sample_byte, {}, output=ANY_INTEGER)
