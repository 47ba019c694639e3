"""The samplers of `samebits.torch.override_random` that no method of a generator provides."""

import functools
from collections.abc import Callable

import numpy as np

from samebits.distributions.base import (
    ANY_INTEGER,
    INT64,
    NON_NEGATIVE,
    PROBABILITY,
    WORD,
    Distribution,
    ParameterRange,
)
from samebits.distributions.half_precision import round_to_bfloat16, round_to_float16
from samebits.distributions.normal import LOC_AND_SCALE, apply_loc_scale
from samebits.distributions.operations import SamplerContext, read_bits, read_half_word, read_word
from samebits.distributions.transforms import bits_to_cauchy
from samebits.engines.counter_layout import BLOCKS, SUBSTREAM, CounterDomain
from samebits.engines.streams import Block
from samebits.jit.casts import f32, f64, i64, u32, u64
from samebits.jit.decorators import jit_closure, jit_function, jit_inline
from samebits.jit.expressions import map_elements
from samebits.math.primitives import as_pointer, fma, from_bits, mul, to_bits, to_int
from samebits.math.words import LOW32_MASK, mul_high

_SUBSTREAM_BLOCKS = CounterDomain(SUBSTREAM, BLOCKS.bit_field)
_HALF_NAN = 0x7FFF
"""A NaN in both float16 and bfloat16."""


@jit_inline
def _is_kept(half_word: int, p: float) -> bool:
    """Return True with probability `p`, rounded to a multiple of 2**-32."""
    return i64(half_word) < to_int(fma(p, 2.0**32, 0.5))


@jit_inline
def _select_bits(half_word: int, p: float, success_bits: int) -> int:
    return success_bits if _is_kept(half_word, p) else u64(0)


@jit_inline
def _sample_mask(context: SamplerContext, p: float, success_bits: int) -> int:
    return map_elements(_select_bits, read_half_word(context), p, success_bits)


MASK = Distribution(_sample_mask, {"p": PROBABILITY, "success_bits": WORD}, output=ANY_INTEGER, branch_free=True)
"""A Bernoulli variate from 32 random bits, with `success_bits`, the bit pattern of 1 in any type, for a success."""


@jit_inline
def _multiply_float64(bits: int, factor: float) -> int:
    return to_bits(mul(from_bits(bits), f64(factor)))


@jit_inline
def _multiply_float32(bits: int, factor: float) -> int:
    return to_bits(mul(from_bits(bits), f32(factor)))


@jit_inline
def _multiply_bfloat16(bits: int, factor: float) -> int:
    product = mul(from_bits(u32(u32(bits) << u32(16))), f32(factor))
    return round_to_bfloat16(product) if product == product else _HALF_NAN


@jit_inline
def _widen_float16(bits: int) -> float:
    """Return the float32 that equals the float16 of `bits`. The product rebiases the exponent, also of a subnormal."""
    magnitude, sign = u32((u32(bits) & u32(0x7FFF)) << u32(13)), u32((u32(bits) & u32(0x8000)) << u32(16))
    is_finite = magnitude < u32(0x7C00 << 13)
    return mul(from_bits(u32(sign | magnitude | (u32(0) if is_finite else u32(0x7F800000)))), f32(2.0**112))


@jit_inline
def _multiply_float16(bits: int, factor: float) -> int:
    product = mul(_widen_float16(bits), f32(factor))
    return round_to_float16(product) if product == product else _HALF_NAN


_MULTIPLICATIONS: dict[str, tuple[Callable[[int, float], int], type[np.generic]]] = {
    "float64": (_multiply_float64, np.uint64),
    "float32": (_multiply_float32, np.uint32),
    "bfloat16": (_multiply_bfloat16, np.uint16),
    "float16": (_multiply_float16, np.uint16),
}


@jit_inline
def _select_factor(half_word: int, p: float, scale: float) -> float:
    return scale if _is_kept(half_word, p) else 0.0


@functools.cache
def get_dropout(dtype_name: str) -> Distribution:
    """Return the distribution of `input * scale` where `MASK` succeeds, and of `input * 0` elsewhere.

    Its input and its values are the bit patterns of floats of `dtype_name`.
    """
    multiply, bits_dtype = _MULTIPLICATIONS[dtype_name]

    def sample_dropout(context: SamplerContext, bits: int, p: float, scale: float) -> int:
        return map_elements(multiply, bits, map_elements(_select_factor, read_half_word(context), p, scale))

    bit_patterns = ParameterRange(-np.inf, np.inf, "a bit pattern", bits_dtype)
    parameters = {"input": bit_patterns, "p": PROBABILITY, "scale": NON_NEGATIVE}
    return Distribution(jit_closure(sample_dropout, dtype_name), parameters, output=ANY_INTEGER, branch_free=True)


@jit_inline
def _sample_cauchy(context: SamplerContext, loc: float, scale: float) -> float:
    return map_elements(apply_loc_scale, map_elements(bits_to_cauchy, read_word(context)), loc, scale)


CAUCHY = Distribution(_sample_cauchy, LOC_AND_SCALE)


@jit_inline
def _shift_right(word: int, shift: int) -> int:
    return word >> shift


@jit_inline
def _sample_top_bits(context: SamplerContext, shift: int) -> int:
    return map_elements(_shift_right, read_word(context), shift)


TOP_BITS = Distribution(_sample_top_bits, {"shift": WORD}, output=INT64, branch_free=True)
"""The values of `integers(2**(64 - shift))` for a range that reads 64 bits. A power of two rejects no word."""


@jit_inline
def _select_stream_word(block: Block, word_index: int) -> int:
    return block[1] & LOW32_MASK if word_index else block[0]


@jit_inline
def _sample_substream_word(context: SamplerContext, word_index: int) -> int:
    return map_elements(_select_stream_word, read_bits(context, _SUBSTREAM_BLOCKS), word_index)


SUBSTREAM_WORD = Distribution(_sample_substream_word, {"word_index": WORD}, output=ANY_INTEGER)
"""Word 0 or 1 of the substream that a sample at the position would read. The engine must be Philox."""


@jit_inline
def _count_if_at_most(cumulative: int, target: int) -> int:
    """Return 1 if `cumulative <= target`, and otherwise 0. A comparison would become a mispredicted branch."""
    return i64(u64(cumulative - target - 1) >> u64(63))


@jit_function
def _search_cumulative_weights(word: int, address: int, count: int) -> int:
    """Return the first index whose int64 at `address` exceeds the fraction `word / 2**64` of the last of `count`."""
    sums = as_pointer(address, i64(0))
    target, index, length = i64(mul_high(word, u64(sums[i64(count) - 1]))), i64(0), i64(count)
    while length > 3:
        step = length >> 2
        skipped_count = _count_if_at_most(sums[index + step - 1], target)
        skipped_count += _count_if_at_most(sums[index + 2 * step - 1], target)
        skipped_count += _count_if_at_most(sums[index + 3 * step - 1], target)
        index, length = index + step * skipped_count, length - 3 * step
    for _ in range(length - 1):
        index += _count_if_at_most(sums[index], target)
    return index


@jit_inline
def _sample_category(context: SamplerContext, address: int, count: int) -> int:
    return map_elements(_search_cumulative_weights, read_word(context), address, count)


CATEGORY = Distribution(_sample_category, {"address": WORD, "count": WORD}, output=INT64)
"""An index by inversion, from the `count` cumulative integer weights at `address`, which may differ by element."""
