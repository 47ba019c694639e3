"""Exponential variates by inversion."""

from samebits.distributions.base import NON_NEGATIVE, with_float32_kernel
from samebits.distributions.operations import SamplerContext, read_half_word, read_word, split_loop
from samebits.distributions.support import is_in_scale_support, is_non_negative
from samebits.jit.casts import f64
from samebits.jit.decorators import jit_inline
from samebits.jit.expressions import map_elements
from samebits.math.elementary import finish_log, log_positive, reduce_log
from samebits.math.primitives import mul
from samebits.math.words import bits_to_open_uniform


@jit_inline
def bits_to_exponential(word: int) -> float:
    """Return a standard exponential in the width of `word`. It is never zero, so its logarithm is finite."""
    return -log_positive(bits_to_open_uniform(word))


@jit_inline
def map_log_uniform(context: SamplerContext, word: int) -> float:
    """Return the logarithm of the open uniform of `word`, which may be a tile expression."""
    reduced = split_loop(context, map_elements(reduce_log, map_elements(bits_to_open_uniform, word)))
    return map_elements(finish_log, reduced)


@jit_inline
def _negate(value: float) -> float:
    return -value


@jit_inline
def sample_standard_exponential(context: SamplerContext) -> float:
    return map_elements(_negate, map_log_uniform(context, read_word(context)))


@jit_inline
def _sample_standard_exponential_32(context: SamplerContext) -> float:
    return map_elements(_negate, map_log_uniform(context, read_half_word(context)))


@jit_inline
def _apply_scale(value: float, scale: float) -> float:
    return mul(scale, f64(value))


@jit_inline
def _sample_exponential(context: SamplerContext, scale: float) -> float:
    return map_elements(_apply_scale, sample_standard_exponential(context), scale)


@jit_inline
def _sample_exponential_32(context: SamplerContext, scale: float) -> float:
    return map_elements(_apply_scale, _sample_standard_exponential_32(context), scale)


_SCALE = {"scale": NON_NEGATIVE}
STANDARD_EXPONENTIAL = with_float32_kernel(
    sample_standard_exponential, _sample_standard_exponential_32, {}, is_non_negative
)
EXPONENTIAL = with_float32_kernel(_sample_exponential, _sample_exponential_32, _SCALE, is_in_scale_support)
