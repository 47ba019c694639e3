"""The definitions of samples and shuffles. A backend may use any algorithm that gives these results.

Each takes one position of the generator, and reads the substream of that position.

- A sample of k from n is the first k distinct values of `sample_candidate_index`, in that order or sorted. If 2k > n,
  it is the complement of the first n - k distinct values, in ascending order or shuffled.
- A shuffle swaps element i with the `sample_swap_index` of position i, for i = 0, 1, 2, ... (inside-out Fisher-Yates).
- A weighted sample is the k elements with the smallest `sample_weighted_key`, with ties broken by index (Efraimidis
  and Spirakis, 2006).
"""

from samebits.distributions.exponential import sample_standard_exponential
from samebits.distributions.integers import (
    MAX_32_BIT_RANGE_SIZE,
    sample_bounded_uint64,
    sample_bounded_uint64_with_hint,
    sample_lemire_32,
    sample_lemire_64,
    sample_lemire_64_by_32,
)
from samebits.distributions.operations import SamplerContext, composite_sampler, split_context
from samebits.engines.counter_layout import SUBSTREAM
from samebits.engines.streams import Stream, derive_stream
from samebits.jit.decorators import JitFunction, jit_inline
from samebits.jit.expressions import map_elements
from samebits.math.elementary import log_positive

_MAX_32_BIT_RANGE_SIZE = int(MAX_32_BIT_RANGE_SIZE)


@jit_inline
def derive_substream(stream: Stream, position: int) -> Stream:
    """Return the stream of the sample or shuffle at `position` of `stream`."""
    return derive_stream(stream, position, SUBSTREAM)


@jit_inline
def sample_candidate_index(context: SamplerContext, max_index: int) -> int:
    """Return a uniform index in [0, max_index]."""
    return sample_bounded_uint64(context, max_index)


def select_candidate_sampler(n: int) -> JitFunction:
    """Return a sampler that equals `sample_candidate_index` in a population of `n`, and compiles and runs faster."""
    if n <= _MAX_32_BIT_RANGE_SIZE:
        return sample_lemire_32
    return sample_lemire_64_by_32 if n < 2**32 else sample_lemire_64


@composite_sampler
def sample_swap_index(context: SamplerContext, index: int, range_hint: int) -> int:
    """Return a uniform index in [0, index], independent of `sample_candidate_index`.

    `range_hint` is `index` or the start of its tile: tiles start at multiples of their length, which divides 2**28.
    """
    return sample_bounded_uint64_with_hint(split_context(context, 1), index, range_hint)


@composite_sampler
def sample_small_swap_index(context: SamplerContext, index: int) -> int:
    """`sample_swap_index` for `index < MAX_32_BIT_RANGE_SIZE`, which compiles faster."""
    return sample_lemire_32(split_context(context, 1), index)


@jit_inline
def compute_weighted_key(exponential: float, log_weight: float) -> float:
    return log_positive(exponential) - log_weight


@jit_inline
def sample_weighted_key(context: SamplerContext, log_weight: float) -> float:
    """Return log(exponential / weight), which cannot overflow. It is infinite for a weight of zero."""
    return map_elements(compute_weighted_key, sample_standard_exponential(context), log_weight)
