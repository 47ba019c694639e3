"""Vitter's (1987) sequential sample: how many elements to skip before the next one that is selected.

`population_size` and `sample_size` count the elements that remain to be visited and to be selected.

Each skip reads a new block, addressed by the number of selected elements and the attempt. So `compute_minimum_uniform`
does not depend on earlier skips, and a backend can vectorize it.

The paper's skip is a float, which has no random low bits in a large population. Here they come from the block.
"""

import numpy as np
from numpy.typing import NDArray

from samebits.distributions.exponential import bits_to_exponential
from samebits.distributions.integers import sample_bounded_uint64
from samebits.distributions.operations import StreamLocation, read_block, sample_by_rejection, split_context
from samebits.engines.streams import Block, Stream
from samebits.jit.casts import f64, i64, u64
from samebits.jit.decorators import jit_inline
from samebits.math.elementary import exp, expm1
from samebits.math.primitives import div, fma, mul, to_int
from samebits.math.words import bits_to_open_uniform, randomize_low_bits, split_unused_bits

ALPHA_INVERSE = u64(13)
"""The paper's 1 / alpha. Method A is used while `population_size // ALPHA_INVERSE <= sample_size`."""


@jit_inline
def compute_minimum_uniform(block: Block, sample_size: int) -> float:
    """Return a variate that is distributed as the minimum of `sample_size` uniforms."""
    return -expm1(-div(bits_to_exponential(block[0]), f64(sample_size)))


@jit_inline
def _sample_method_a(population_size: int, sample_size: int, u: float) -> int:
    """Return the skip for the uniform `u`, by a linear search of the survival function."""
    skip, survival = u64(0), div(f64(population_size - sample_size), f64(population_size))
    while survival > u:
        skip += u64(1)
        survival = mul(survival, div(f64(population_size - sample_size - skip), f64(population_size - skip)))
    return skip


@jit_inline
def _compute_pmf_ratio(population_size: int, sample_size: int, skip: int) -> float:
    """Return P(skip) / P(0), by the shorter of its two products."""
    term_count, gap = min(skip, sample_size - u64(1)), max(skip, sample_size - u64(1))
    ratio = 1.0
    for term in range(i64(term_count)):
        denominator = population_size - u64(1) - u64(term)
        ratio = mul(ratio, div(f64(denominator - gap), f64(denominator)))
    return ratio


@jit_inline
def attempt_skip(
    population_size: int, sample_size: int, block: Block, minimum_uniform: float, exact_test: bool
) -> tuple[int, bool]:
    """Return `(skip, is_accepted)` for one attempt of method D or A. Requires sample_size >= 2.

    `minimum_uniform` is `compute_minimum_uniform(block, sample_size)`.
    """
    if population_size // ALPHA_INVERSE <= sample_size:
        return _sample_method_a(population_size, sample_size, bits_to_open_uniform(block[0])), True
    skip_limit = population_size - sample_size + u64(1)
    population, exponent = f64(population_size), f64(sample_size - u64(1))
    skip = u64(to_int(mul(population, minimum_uniform)))
    u, extra_bits = split_unused_bits(block)

    # The paper's squeeze is u <= (skip_limit / population) (1 - shortfall)**exponent. Bernoulli's inequality gives
    # the lower bound 1 - exponent * shortfall, which needs no power.
    shortfall = div(div(f64(skip), f64(skip_limit)) - minimum_uniform, 1.0 - minimum_uniform)
    is_accepted = mul(u, population) <= mul(f64(skip_limit), fma(-exponent, shortfall, 1.0))
    if exact_test and not is_accepted and skip < skip_limit:
        # The envelope is (1 - minimum_uniform)**exponent.
        envelope = exp(-mul(bits_to_exponential(block[0]), div(exponent, f64(sample_size))))
        is_accepted = mul(mul(u, population), envelope) <= mul(
            f64(skip_limit), _compute_pmf_ratio(population_size, sample_size, skip)
        )
    randomized_skip = randomize_low_bits(skip, div(population, f64(sample_size)), extra_bits)
    return randomized_skip, is_accepted and skip < skip_limit and randomized_skip < skip_limit


@jit_inline
def _attempt_skip_from_block(sizes: tuple[int, int], block: Block, exact_test: bool) -> tuple[int, bool]:
    return attempt_skip(sizes[0], sizes[1], block, compute_minimum_uniform(block, sizes[1]), exact_test)


@jit_inline
def sample_skip(location: StreamLocation, population_size: int, sample_size: int) -> int:
    """Return the next skip. `location` is in the substream, and its position is the number of selected elements."""
    if sample_size == u64(1):
        return sample_bounded_uint64(split_context(location, 1), population_size - u64(1))
    return sample_by_rejection(location, read_block, _attempt_skip_from_block, (population_size, sample_size))


@jit_inline
def sample_into(substream: Stream, n: int, out: NDArray[np.int64]) -> None:
    """Fill `out` with an ascending sample of range(n). It needs no scratch memory, so a GPU thread can run it."""
    index = u64(0)
    for selected_count in range(len(out)):
        location = StreamLocation(substream, u64(selected_count), u64(0))
        index += sample_skip(location, u64(n) - index, u64(len(out) - selected_count))
        out[selected_count] = index
        index += u64(1)
