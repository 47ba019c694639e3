"""Triangular variates by inversion."""

from samebits.distributions.base import FINITE, FLOAT64_MAX, Distribution, JointConstraint
from samebits.distributions.operations import SamplerContext, read_word
from samebits.distributions.support import is_within
from samebits.jit.decorators import jit_inline
from samebits.jit.expressions import map_elements
from samebits.math.primitives import div, fma, maximum, minimum, mul, sqrt
from samebits.math.rounding import FLOAT32_MAX, contains_float32, round_to_float32_within
from samebits.math.words import bits_to_open_uniform


@jit_inline
def _compute_quantile(word: int, left: float, mode: float, right: float) -> float:
    u, width = bits_to_open_uniform(word), right - left
    left_probability, right_probability = div(mode - left, width), div(right - mode, width)
    is_left = u < left_probability
    distance = sqrt(mul(u, left_probability) if is_left else mul(1.0 - u, right_probability))
    value = fma(width, distance if is_left else -distance, left if is_left else right)
    return maximum(minimum(value, right), left)


@jit_inline
def _sample_triangular(context: SamplerContext, left: float, mode: float, right: float) -> float:
    return map_elements(_compute_quantile, read_word(context), left, mode, right)


@jit_inline
def _sample_triangular_32(context: SamplerContext, left: float, mode: float, right: float) -> float:
    return map_elements(round_to_float32_within, _sample_triangular(context, left, mode, right), left, right)


@jit_inline
def _is_ordered(left: float, mode: float, right: float) -> bool:
    return (left <= mode) & (mode <= right) & (left < right) & (right - left <= FLOAT64_MAX)


@jit_inline
def _is_ordered_32(left: float, mode: float, right: float) -> bool:
    return _is_ordered(left, mode, right) & contains_float32(left, right) & (maximum(-left, right) <= FLOAT32_MAX)


_PARAMETERS = dict.fromkeys(("left", "mode", "right"), FINITE)
_MESSAGE = "expected left <= mode <= right and {}, got left={{left}}, mode={{mode}}, right={{right}}"
TRIANGULAR = Distribution(
    _sample_triangular,
    _PARAMETERS,
    JointConstraint(_is_ordered, _MESSAGE.format("0 < right - left < inf")),
    float32=Distribution(
        _sample_triangular_32,
        _PARAMETERS,
        JointConstraint(
            _is_ordered_32, _MESSAGE.format("left < right in the float32 range, with a float32 between them")
        ),
    ),
    support=lambda value, left, mode, right: is_within(value, left, right),
)
