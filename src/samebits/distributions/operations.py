"""The operations that samplers are written in, and their scalar lowering.

A sampler is a `jit_inline` function `(context, *parameters) -> value`. In the scalar lowering, `context` is a
`StreamLocation`. A backend overloads the same operations for its own context, such as a tile of positions, where values
are tile expressions. So a sampler does all its arithmetic in functions that it passes to `map_elements` or to an
operation, and branches only through `select_sampler`.
"""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

from numba import types

from samebits.engines.counter_layout import (
    BLOCKS,
    HALF_WORDS,
    LOW_HALVES,
    MAX_ATTEMPTS,
    WORDS,
    BitField,
    CounterDomain,
    compute_subsampler_tag,
)
from samebits.engines.sequential import REJECTION_LIMIT_MESSAGE, Sequential, next_uint64
from samebits.engines.streams import Block, Stream, compute_block
from samebits.jit.casts import f64, u64
from samebits.jit.decorators import Implementation, JitFunction, NumbaType, is_named_tuple_type, jit_inline, overload
from samebits.jit.expressions import is_tile_expression, map_elements
from samebits.jit.memory import Pointer
from samebits.math.primitives import as_pointer, bit_width, cast_like, mul
from samebits.math.words import bits_to_uniform, concatenate_words

type SamplerContext = Any
"""The positions that a sampler draws for: a `StreamLocation`, or a context that a backend defines."""
type PairTransform[R] = Callable[[SamplerContext, tuple[int, int]], tuple[R, R]]
"""Maps the words of each pair to two values. It passes its context only to `split_loop`, and None is valid."""
MAX_INVERSION_STEPS = 384


class StreamLocation(NamedTuple):
    """The address of the random bits of one variate."""

    stream: Stream
    position: int
    tag: int


class SequentialTile(NamedTuple):
    """The context of `size` successive variates of a sequential engine. The CPU backend has its lowering."""

    stream: Sequential
    size: int
    arena: Pointer[int]


def is_sequential_tile(context_type: NumbaType) -> bool:
    return is_named_tuple_type(context_type, SequentialTile)


def sample_in_order(tile: SequentialTile, sampler: JitFunction, arguments: tuple[object, ...]) -> object:
    """Return the variates of `sampler` in the scalar lowering, for one element of `arguments` after another."""
    raise NotImplementedError("sample_in_order can only be called from compiled code")


def composite_sampler[F: JitFunction](sampler: F) -> F:
    """As `jit_inline`, for a `sampler` that calls `split_context` or reads twice, and returns at most four numbers.

    A sequential engine gives one variate all its words before the next variate starts. So a
    `SequentialTile` has no `split_context`, and runs `sampler` element by element.
    """

    def sample_elements(tile: SequentialTile, *parameters: float) -> object:
        return sample_in_order(tile, sampler, parameters)

    sample_elements.__qualname__ = f"{sampler.__qualname__}_in_order"
    overload(sampler)(lambda context, *parameters: sample_elements if is_sequential_tile(context) else sampler)
    return sampler


def sampler_operation[F: JitFunction](function: F) -> F:
    """Declare an operation whose body is its scalar lowering, for a first argument that is a `StreamLocation`."""
    overload(function)(lambda context, *operands: function if is_named_tuple_type(context, StreamLocation) else None)
    return function


def read_bits(context: SamplerContext, domain: CounterDomain) -> BitField:
    """Return the bit field of the position in the counter `domain`."""
    raise NotImplementedError("read_bits can only be called from compiled code")


def sample_pair[R](context: SamplerContext, domain: CounterDomain, transform: PairTransform[R]) -> R:
    """Return value `position % 2` of `transform`, for the bit fields of an even position and the next one."""
    raise NotImplementedError("sample_pair can only be called from compiled code")


@sampler_operation
def sample_by_rejection[W, C, R](
    context: SamplerContext,
    source: Callable[[SamplerContext], W],
    attempt: Callable[[C, W, bool], tuple[R, bool]],
    constants: C,
) -> R:
    """Return the first value that `attempt(constants, source(context), exact_test)` accepts.

    `attempt` returns `(value, is_accepted)`. If `exact_test` is False, it may reject whatever its squeeze does not
    accept, and the attempt is then repeated with the exact test. `source` is a sampler with no parameters, subsamplers
    or rejection, and reads new bits for each attempt.
    """
    for attempt_index in range(MAX_ATTEMPTS):
        value, is_accepted = attempt(constants, source(get_attempt_location(context, attempt_index)), True)
        if is_accepted:
            break
    _check_attempt_limit(context.stream, is_accepted)
    return value


@sampler_operation
def select_sampler[C, R](
    context: SamplerContext,
    condition: bool,
    if_true: Callable[[SamplerContext, C], R],
    if_false: Callable[[SamplerContext, C], R],
    parameters: C,
) -> R:
    """Return the variate of the sampler `if_true` where `condition` holds, and that of `if_false` elsewhere."""
    return if_true(context, parameters) if condition else if_false(context, parameters)


@sampler_operation
def sample_by_inversion[C](
    context: SamplerContext, pmf_at_zero: float, pmf_ratio: Callable[[C, float], float], constants: C
) -> int:
    """Return a non-negative integer variate, where `pmf_ratio(constants, k)` is pmf(k + 1) / pmf(k).

    The PMF must be unimodal, and its rounded sum must stop growing within `MAX_INVERSION_STEPS` terms.
    """
    return search_cdf_linear(read_inversion_word(context), pmf_at_zero, pmf_ratio, constants)


def materialize[R](context: SamplerContext, value: R) -> R:
    """Return `value`. A tile expression is evaluated into memory now, and not in every loop that reads it."""
    return value


overload(materialize)(lambda context, value: None if is_tile_expression(value) else materialize)


def split_loop[R](context: SamplerContext, value: R) -> R:
    """Return `value`, with a hint to materialize it on a CPU that overlaps only short dependency chains."""
    return value


overload(split_loop)(lambda context, value: None if is_tile_expression(value) else split_loop)


@sampler_operation
def split_context(context: SamplerContext, number: int) -> SamplerContext:
    """Return the same positions with independent bits, for subsampler `number` (1 to 3) of a composite sampler."""
    return StreamLocation(context.stream, context.position, compute_subsampler_tag(context.tag, number))


@sampler_operation
def with_locations(context: SamplerContext, locations: StreamLocation) -> SamplerContext:
    """Return a context of the same size as `context` whose element i reads random bits from `locations[i]`."""
    return locations


@jit_inline
def read_block(context: SamplerContext) -> Block:
    """Return 128 random bits."""
    block: Block = read_bits(context, BLOCKS)
    return block


@jit_inline
def read_word(context: SamplerContext) -> int:
    """Return a random uint64."""
    word: int = read_bits(context, WORDS)
    return word


@jit_inline
def read_half_word(context: SamplerContext) -> int:
    """Return a random uint32."""
    half_word: int = read_bits(context, HALF_WORDS)
    return half_word


@jit_inline
def read_inversion_word(context: SamplerContext) -> int:
    """Return a random uint64 whose halves are in separate counter domains, so that a backend can skip the low one."""
    return map_elements(concatenate_words, read_half_word(context), read_bits(context, LOW_HALVES))


@jit_inline
def get_positions_per_block(domain: CounterDomain) -> int:
    return u64(128) // bit_width(domain.bit_field)


@jit_inline
def extract_bit_field(block: Block, position: int, domain: CounterDomain) -> BitField:
    """Return the bits of `block` that belong to `position` in `domain`."""
    bit_index = position % get_positions_per_block(domain) * bit_width(domain.bit_field)
    return cast_like(domain.bit_field, (block[1] if bit_index & u64(64) else block[0]) >> (bit_index & u64(63)))


@jit_inline
def get_attempt_location(location: StreamLocation, attempt_index: int) -> StreamLocation:
    """Return the location of the bits of attempt `attempt_index` of a rejection sampler at `location`."""
    return StreamLocation(location.stream, location.position, location.tag | u64(attempt_index))


@jit_inline
def extract_top_bits(word: int, domain: CounterDomain) -> BitField:
    """Return the bit field of `domain` that a sequential engine's `word` provides."""
    return cast_like(domain.bit_field, word >> (u64(64) - bit_width(domain.bit_field)))


@jit_inline
def search_cdf_linear[C](word: int, pmf_at_zero: float, pmf_ratio: Callable[[C, float], float], constants: C) -> int:
    """Return the first k whose CDF exceeds the uniform of `word`, or the last k that increases the rounded CDF."""
    u, pmf, cdf, k = bits_to_uniform(word), pmf_at_zero, pmf_at_zero, 0
    while cdf <= u:
        pmf = mul(pmf, pmf_ratio(constants, f64(k)))
        if not cdf + pmf > cdf:
            break
        cdf, k = cdf + pmf, k + 1
    return k


@overload(read_bits)
def _lower_read_bits(context: NumbaType, domain: NumbaType) -> Implementation:
    def read_full_block(context: StreamLocation, domain: CounterDomain) -> Block:
        return compute_block(context.stream, context.position, context.tag | domain.tag)

    def read_bit_field(context: StreamLocation, domain: CounterDomain) -> BitField:
        index = context.position // get_positions_per_block(domain)
        block = compute_block(context.stream, index, context.tag | domain.tag)
        return extract_bit_field(block, context.position, domain)

    def read_sequential(context: SamplerContext, domain: CounterDomain) -> BitField:
        return extract_top_bits(next_uint64(context.stream), domain)

    if not is_named_tuple_type(context, StreamLocation):
        return None
    if not isinstance(domain[1], types.Integer):
        return read_full_block
    return read_sequential if is_named_tuple_type(context[0], Sequential) else read_bit_field


@overload(sample_pair)
def _lower_sample_pair(context: NumbaType, domain: NumbaType, transform: NumbaType) -> Implementation:
    def select_by_parity(context: StreamLocation, domain: CounterDomain, transform: PairTransform[float]) -> float:
        position = context.position
        block = compute_block(context.stream, position // get_positions_per_block(domain), context.tag | domain.tag)
        even_word = extract_bit_field(block, position & ~u64(1), domain)
        odd_word = extract_bit_field(block, position | u64(1), domain)
        even, odd = transform(None, (even_word, odd_word))
        return odd if position & u64(1) else even

    def sample_with_cache(context: SamplerContext, domain: CounterDomain, transform: PairTransform[float]) -> float:
        """The pair is always float64, so that the cached normal can serve a draw of either width."""
        cached_normal = as_pointer(context.stream.cached_normal_address, 0.0)
        if context.stream.cached_normal_address and not math.isnan(cached_normal[0]):
            value, cached_normal[0] = cached_normal[0], math.nan
            return value
        value, next_value = transform(None, compute_block(context.stream, context.position, context.tag))
        if context.stream.cached_normal_address:
            cached_normal[0] = next_value
        return value

    if not is_named_tuple_type(context, StreamLocation):
        return None
    return sample_with_cache if is_named_tuple_type(context[0], Sequential) else select_by_parity


def _check_attempt_limit(stream: Stream, is_accepted: bool) -> None:
    """Raise for a stuck sequential engine. A counter engine never reaches `MAX_ATTEMPTS` with valid parameters."""
    if not is_accepted:
        raise RuntimeError(REJECTION_LIMIT_MESSAGE)


@overload(_check_attempt_limit)
def _lower_check_attempt_limit(stream: NumbaType, is_accepted: NumbaType) -> Implementation:
    return _check_attempt_limit if is_named_tuple_type(stream, Sequential) else lambda stream, is_accepted: None
