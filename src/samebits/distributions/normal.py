"""Normal variates by Box and Muller (1958), which needs no branch. Positions 2 i and 2 i + 1 share one pair."""

from samebits.distributions.base import FINITE, NON_NEGATIVE, with_float32_kernel
from samebits.distributions.exponential import map_log_uniform
from samebits.distributions.operations import SamplerContext, sample_pair, split_loop
from samebits.distributions.support import is_in_loc_scale_support
from samebits.engines.counter_layout import HALF_WORD_PAIRS, WORD_PAIRS
from samebits.jit.casts import f64
from samebits.jit.decorators import jit_inline
from samebits.jit.expressions import map_elements
from samebits.math.primitives import cast_like, fma, mul, sqrt
from samebits.math.words import bits_to_unit_circle


@jit_inline
def _compute_radius(log_uniform: float) -> float:
    return sqrt(mul(cast_like(log_uniform, -2.0), log_uniform))


@jit_inline
def _scale_unit_circle(radius: float, word: int) -> tuple[float, float]:
    x, y = bits_to_unit_circle(word)
    return mul(radius, x), mul(radius, y)


@jit_inline
def apply_box_muller(context: SamplerContext, words: tuple[int, int]) -> tuple[float, float]:
    """Return two independent standard normals, in the width of `words`. This is a `PairTransform`."""
    radius = split_loop(context, map_elements(_compute_radius, map_log_uniform(context, words[0])))
    return map_elements(_scale_unit_circle, radius, words[1])


@jit_inline
def sample_standard_normal(context: SamplerContext) -> float:
    return sample_pair(context, WORD_PAIRS, apply_box_muller)


@jit_inline
def _sample_standard_normal_32(context: SamplerContext) -> float:
    return sample_pair(context, HALF_WORD_PAIRS, apply_box_muller)


@jit_inline
def apply_loc_scale(value: float, loc: float, scale: float) -> float:
    """Return loc + scale * value in float64, rounded once."""
    return fma(scale, f64(value), loc)


@jit_inline
def _sample_normal(context: SamplerContext, loc: float, scale: float) -> float:
    return map_elements(apply_loc_scale, sample_standard_normal(context), loc, scale)


@jit_inline
def _sample_normal_32(context: SamplerContext, loc: float, scale: float) -> float:
    return map_elements(apply_loc_scale, _sample_standard_normal_32(context), loc, scale)


LOC_AND_SCALE = {"loc": FINITE, "scale": NON_NEGATIVE}
STANDARD_NORMAL = with_float32_kernel(sample_standard_normal, _sample_standard_normal_32, {})
NORMAL = with_float32_kernel(_sample_normal, _sample_normal_32, LOC_AND_SCALE, is_in_loc_scale_support)
