"""A weighted choice: the first index whose CDF exceeds a uniform.

A threshold is the CDF times 2**53, so no uniform reaches the last one. A guide table (Chen and Asau, 1974) gives the
index at which the search starts, for each value of the top bits of the uniform.
"""

from samebits.distributions.base import INT64, WORD, Distribution
from samebits.distributions.operations import (
    SamplerContext,
    StreamLocation,
    read_bits,
    read_half_word,
    sampler_operation,
)
from samebits.engines.counter_layout import LOW_HALVES
from samebits.jit.casts import i32, i64, u64
from samebits.jit.decorators import jit_inline
from samebits.jit.memory import Pointer
from samebits.math.primitives import as_pointer, unlikely
from samebits.math.words import concatenate_words

MAX_WEIGHT_COUNT = 2**31 - 1
"""A guide table holds int32, which halves its cache footprint."""


@jit_inline
def fill_guide_table(guide: Pointer[int], bit_count: int, thresholds: Pointer[int], count: int) -> None:
    """Fill `guide` with the first index of each of 2**bit_count buckets, for `count` `thresholds`.

    An entry is bitwise negated if its bucket has more than one index. `guide` needs one extra entry of padding.
    """
    shift = 53 - bit_count
    for bucket in range((1 << bit_count) + 1):
        guide[bucket] = 0
    for i in range(count):
        guide[(thresholds[i] + (1 << shift) - 1) >> shift] = i + 1
    first_index = guide[0]
    for bucket in range(1 << bit_count):
        next_index = guide[bucket + 1]
        guide[bucket] = ~first_index if next_index else first_index
        first_index = max(first_index, next_index)


@jit_inline
def probe_guide_table(half_word: int, guide: int, shift: int) -> tuple[int, bool]:
    """Return `(index, is_resolved)`: the first index of the bucket `half_word >> shift`, and whether it is alone."""
    entry = i64(as_pointer(guide, i32(0))[u64(half_word) >> shift])
    return entry ^ (entry >> 63), entry >= 0


@jit_inline
def search_linear(thresholds: Pointer[int], index: int, word: int) -> int:
    """Return the first index from `index` whose threshold exceeds the top 53 bits of `word`."""
    while thresholds[index] <= i64(word >> u64(11)):
        index += 1
    return index


@jit_inline
def search_thresholds(location: StreamLocation, half_word: int, thresholds: Pointer[int], index: int) -> int:
    """Return the index for the uniform at `location`, whose top bits are `half_word`, searching from `index`.

    The low 32 bits are computed only if a threshold has the same top bits.
    """
    index = search_linear(
        thresholds, index + (thresholds[index] <= i64(half_word) << 21), concatenate_words(half_word, 0)
    )
    if unlikely(thresholds[index] >> 21 == i64(half_word)):
        index = search_linear(thresholds, index, concatenate_words(half_word, read_bits(location, LOW_HALVES)))
    return index


@sampler_operation
def search_cdf(context: SamplerContext, thresholds: int, guide: int, shift: int) -> int:
    """Return the first index whose threshold exceeds the top 53 bits of `read_inversion_word`.

    `thresholds` and `guide` are addresses, and `shift` is 32 minus the bit count of the guide table.
    """
    half_word = read_half_word(context)
    index, is_resolved = probe_guide_table(half_word, guide, shift)
    return index if is_resolved else search_thresholds(context, half_word, as_pointer(thresholds, 0), index)


@jit_inline
def _sample_weighted_index(context: SamplerContext, thresholds: int, guide: int, shift: int) -> int:
    return search_cdf(context, thresholds, guide, shift)


WEIGHTED = Distribution(_sample_weighted_index, dict.fromkeys(("limits", "guide", "shift"), WORD), output=INT64)
