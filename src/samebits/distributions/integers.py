"""Exactly uniform integers, by Lemire's (2019) multiplication and rejection.

For a word w of b bits and a range size s, the value is the high half of the product w s. The products that give one
value have low halves that step by s through [0, 2**b). Rejecting those below 2**b mod s leaves an interval whose length
is a multiple of s, so every value keeps exactly floor(2**b / s) words. As 2**b mod s < s, a low half of at least s
needs no division.
"""

import math

import numpy as np

from samebits.distributions.base import ANY_INTEGER, Distribution, JointConstraint, ParameterRange
from samebits.distributions.operations import (
    SamplerContext,
    read_half_word,
    read_word,
    sample_by_rejection,
    select_sampler,
)
from samebits.distributions.support import Mask, Values
from samebits.jit.casts import u32, u64
from samebits.jit.decorators import jit_inline
from samebits.jit.expressions import map_elements
from samebits.math.primitives import mul32
from samebits.math.words import LOW32_MASK, WORD32_BITS, mul_high

MAX_32_BIT_RANGE_SIZE = u64(1 << 28)
"""Range sizes up to this read 32 bits. At most 1 attempt in 16 then needs the exact test."""


@jit_inline
def _attempt_lemire_32(max_value: int, word: int, exact_test: bool) -> tuple[int, bool]:
    range_size = max_value + u64(1)
    product = mul32(u64(word), range_size)
    is_accepted = u32(product) >= u32(range_size)
    if exact_test and not is_accepted:
        is_accepted = (product & LOW32_MASK) >= (u64(1) << WORD32_BITS) % range_size
    return product >> WORD32_BITS, is_accepted


@jit_inline
def _attempt_lemire_64(max_value: int, word: int, exact_test: bool) -> tuple[int, bool]:
    range_size = max_value + u64(1)  # 2**64 wraps to 0, and then the value is the word.
    is_accepted = word * range_size >= range_size
    if exact_test and not is_accepted:
        is_accepted = word * range_size >= ~max_value % range_size
    return mul_high(word, range_size) if range_size else word, is_accepted


@jit_inline
def _attempt_lemire_64_by_32(max_value: int, word: int, exact_test: bool) -> tuple[int, bool]:
    range_size = max_value + u64(1)
    high_bits = mul32(word >> WORD32_BITS, range_size) + (mul32(word, range_size) >> WORD32_BITS)  # of 96, the top 64
    is_accepted = u32(high_bits) != u32(0)
    if exact_test and not is_accepted:
        is_accepted = word * range_size >= ~max_value % range_size
    return high_bits >> WORD32_BITS, is_accepted


@jit_inline
def sample_lemire_32(context: SamplerContext, max_value: int) -> int:
    """`sample_bounded_uint64` for `max_value < MAX_32_BIT_RANGE_SIZE`."""
    return sample_by_rejection(context, read_half_word, _attempt_lemire_32, max_value)


@jit_inline
def sample_lemire_64(context: SamplerContext, max_value: int) -> int:
    """`sample_bounded_uint64` for `max_value >= MAX_32_BIT_RANGE_SIZE`."""
    return sample_by_rejection(context, read_word, _attempt_lemire_64, max_value)


@jit_inline
def sample_lemire_64_by_32(context: SamplerContext, max_value: int) -> int:
    """`sample_lemire_64` for a range size below 2**32, which needs two 32-bit products and not seven."""
    return sample_by_rejection(context, read_word, _attempt_lemire_64_by_32, max_value)


@jit_inline
def _uses_32_bits(max_value: int) -> bool:
    return max_value < MAX_32_BIT_RANGE_SIZE


@jit_inline
def sample_bounded_uint64_with_hint(context: SamplerContext, max_value: int, range_hint: int) -> int:
    """As `sample_bounded_uint64`. `range_hint` is on the same side of `MAX_32_BIT_RANGE_SIZE` as `max_value`.

    With a scalar hint, a tile runs only one of the two branches.
    """
    return select_sampler(
        context, map_elements(_uses_32_bits, range_hint), sample_lemire_32, sample_lemire_64, max_value
    )


@jit_inline
def sample_bounded_uint64(context: SamplerContext, max_value: int) -> int:
    """Return a uniform uint64 in [0, max_value]."""
    return sample_bounded_uint64_with_hint(context, max_value, max_value)


@jit_inline
def _compute_max_offset(low: int, high: int, excluded: int) -> int:
    return u64(high) - u64(excluded) - u64(low)


@jit_inline
def _add_offset(low: int, offset: int) -> int:
    return u64(low) + offset


@jit_inline
def sample_integer(context: SamplerContext, low: int, high: int, excluded: int) -> int:
    """Return a uniform integer in [low, high - excluded], in two's complement.

    `excluded` is 0 or 1. If it is 1, `high` may have wrapped around.
    """
    offset = sample_bounded_uint64(context, map_elements(_compute_max_offset, low, high, excluded))
    return map_elements(_add_offset, low, offset)


@jit_inline
def _is_not_empty(low: int, high: int, excluded: int) -> bool:
    return low <= high - excluded


def _is_in_support(value: Values, low: Values, high: Values, excluded: Values) -> Mask:
    """Compare modulo 2**64, as the sampler does, because an excluded `high` may have wrapped."""
    return (value - low) % 2**64 <= (high - excluded - low) % 2**64


def _create_distribution(dtype: type[np.generic]) -> Distribution:
    ranges = dict.fromkeys(("low", "high", "excluded"), ParameterRange(-math.inf, math.inf, "an integer", dtype))
    constraint = JointConstraint(
        _is_not_empty, "expected low < high, or low <= high with endpoint=True, got low={low}, high={high}"
    )
    return Distribution(sample_integer, ranges, constraint, ANY_INTEGER, support=_is_in_support)


SIGNED, UNSIGNED = _create_distribution(np.int64), _create_distribution(np.uint64)
