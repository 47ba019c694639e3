"""The GPU lowering of the sampler operations. A thread draws a group of consecutive positions, which share blocks.

The lowering is speculative. Where a lane would diverge from its group (a rejected proposal, or another branch), it
gets a meaningless value and its bit in `Group.deferred_mask`. The kernel draws those lanes again afterwards, one at a
time, with the scalar lowering.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

from numba import types

from samebits.backends.cuda.intrinsics import map_tuple, select_item
from samebits.distributions.inversion_table import tabulate_cdf
from samebits.distributions.operations import (
    MAX_INVERSION_STEPS,
    StreamLocation,
    extract_bit_field,
    get_positions_per_block,
    materialize,
    read_bits,
    read_half_word,
    read_inversion_word,
    sample_by_inversion,
    sample_by_rejection,
    sample_pair,
    search_cdf_linear,
    select_sampler,
    split_context,
    split_loop,
)
from samebits.distributions.weighted import fill_guide_table, probe_guide_table, search_cdf, search_thresholds
from samebits.engines.counter_layout import CounterDomain
from samebits.engines.streams import Block, compute_block
from samebits.jit.casts import i32, i64, u32, u64
from samebits.jit.decorators import Implementation, JitFunction, NumbaType, is_named_tuple_type, jit_inline, overload
from samebits.jit.expressions import (
    TileExpression,
    get_first,
    get_second,
    iota,
    is_tile_expression,
    load_element,
    map_elements,
    select_value,
)
from samebits.jit.memory import get_pointer_address, offset_pointer
from samebits.math.primitives import as_pointer, unlikely

_GUIDE_BITS = 12
_THRESHOLDS_OFFSET, _GUIDE_OFFSET = 1, 1 + MAX_INVERSION_STEPS
TABLE_SIZE = _GUIDE_OFFSET + (1 << _GUIDE_BITS) // 2 + 1
"""The int64 words of an inversion table: its owner, the CDF's thresholds and the guide table.

The owner is the bitwise complement of the tag of the one inversion that the table serves, or 0.
"""


class TableBuilder(NamedTuple):
    """In `Group.table`, makes the first inversion with scalar constants write its table. The host runs that."""

    words: Any


class Group(NamedTuple):
    """The sampler context of one GPU thread."""

    location: StreamLocation
    """Of lane 0. The position is a multiple of the number of lanes."""
    lanes: tuple[int, ...]
    """`(0, 1, ...)`. Its length is a power of two, and is part of the type."""
    deferred_mask: Any
    """A pointer to a uint32 with a bit for each lane."""
    table: Any
    """A pointer to an inversion table, a `TableBuilder`, or `()` for none."""


def _is_group(context: NumbaType) -> bool:
    return is_named_tuple_type(context, Group)


@jit_inline
def _load_lane(lane: int, expression: TileExpression) -> Any:
    return load_element(expression, lane)


@jit_inline
def evaluate_lanes(group: Group, expression: TileExpression) -> tuple[Any, ...]:
    """Return the value of `expression` in each lane."""
    values: tuple[Any, ...] = map_tuple(_load_lane, group.lanes, expression)
    return values


@jit_inline
def _select_lane(values: tuple[Any, ...], lane: int) -> Any:
    return select_item(values, lane)


@jit_inline
def _as_expression(values: tuple[Any, ...]) -> TileExpression:
    return map_elements(_select_lane, values, iota(0))


@jit_inline
def _get_lane_location(first: StreamLocation, lane: int) -> StreamLocation:
    return StreamLocation(first.stream, first.position | u64(lane), first.tag)


@jit_inline
def _get_locations(group: Group) -> TileExpression:
    return map_elements(_get_lane_location, group.location, iota(0))


@jit_inline
def _defer_lane(lane: int, deferred_mask: Any, is_valid: TileExpression) -> int:
    deferred_mask[0] |= u32(not load_element(is_valid, lane)) << u32(lane)
    return lane


@jit_inline
def _defer_unless(group: Group, is_valid: TileExpression) -> None:
    map_tuple(_defer_lane, group.lanes, group.deferred_mask, is_valid)


@overload(materialize)
def _lower_materialize(context: NumbaType, value: NumbaType) -> Implementation:
    if not (_is_group(context) and is_tile_expression(value)):
        return None
    return lambda context, value: _as_expression(evaluate_lanes(context, value))


overload(split_loop)(lambda context, value: split_loop if _is_group(context) else None)


@overload(split_context)
def _lower_split_context(context: NumbaType, number: NumbaType) -> Implementation:
    def split(context: Group, number: int) -> Group:
        return Group(split_context(context.location, number), context.lanes, context.deferred_mask, context.table)

    return split if _is_group(context) else None


@jit_inline
def _compute_shared_block(index: int, first: StreamLocation, domain: CounterDomain) -> Block:
    block_index = first.position // get_positions_per_block(domain) | u64(index)
    return compute_block(first.stream, block_index, first.tag | domain.tag)


def _count_blocks(context: NumbaType, domain: NumbaType) -> int:
    return max(len(context[1]) * int(domain[1].bitwidth) // 128, 1)


@jit_inline
def _extract_lane(blocks: tuple[Block, ...], first_position: int, domain: CounterDomain, lane: int) -> int:
    block = select_item(blocks, u64(lane) // get_positions_per_block(domain))
    value: int = extract_bit_field(block, first_position | u64(lane), domain)
    return value


@overload(read_bits)
def _lower_read_bits(context: NumbaType, domain: NumbaType) -> Implementation:
    if not _is_group(context):
        return None
    if not isinstance(domain[1], types.Integer):
        return lambda context, domain: materialize(context, map_elements(read_bits, _get_locations(context), domain))
    block_count = _count_blocks(context, domain)

    def read_shared_blocks(context: Group, domain: CounterDomain) -> TileExpression:
        blocks = map_tuple(_compute_shared_block, context.lanes[:block_count], context.location, domain)
        return map_elements(_extract_lane, blocks, context.location.position, domain, iota(0))

    return read_shared_blocks


@jit_inline
def _transform_pair(
    even_lane: int, blocks: tuple[Block, ...], first_position: int, domain: CounterDomain, function: JitFunction
) -> Any:
    even_position = first_position & ~u64(1)
    even = _extract_lane(blocks, even_position, domain, even_lane)
    return function(None, (even, _extract_lane(blocks, even_position, domain, even_lane + 1)))


@jit_inline
def _select_from_pairs(pairs: tuple[tuple[float, float], ...], first_position: int, lane: int) -> float:
    value: float = select_item(select_item(pairs, lane >> u64(1)), (first_position | lane) & u64(1))
    return value


@overload(sample_pair)
def _lower_sample_pair(context: NumbaType, domain: NumbaType, function: NumbaType) -> Implementation:
    if not _is_group(context):
        return None
    block_count = _count_blocks(context, domain)

    def transform_shared_blocks(context: Group, domain: CounterDomain, function: JitFunction) -> TileExpression:
        blocks = map_tuple(_compute_shared_block, context.lanes[:block_count], context.location, domain)
        pairs = map_tuple(_transform_pair, context.lanes[::2], blocks, context.location.position, domain, function)
        return map_elements(_select_from_pairs, pairs, context.location.position, iota(0))

    return transform_shared_blocks


@overload(sample_by_rejection)
def _lower_rejection(context: NumbaType, source: NumbaType, attempt: NumbaType, constants: NumbaType) -> Implementation:
    def attempt_once(
        context: Group, source: JitFunction, attempt: JitFunction, constants: TileExpression
    ) -> TileExpression:
        attempts = materialize(context, map_elements(attempt, constants, source(context), False))
        _defer_unless(context, map_elements(get_second, attempts))
        return map_elements(get_first, attempts)

    return attempt_once if _is_group(context) else None


@jit_inline
def _are_equal(a: bool, b: bool) -> bool:
    return a == b


@overload(select_sampler)
def _lower_select_sampler(
    context: NumbaType, condition: NumbaType, first: NumbaType, second: NumbaType, parameters: NumbaType
) -> Implementation:
    def branch(
        context: Group, condition: bool, first: JitFunction, second: JitFunction, parameters: TileExpression
    ) -> TileExpression:
        if condition:
            return materialize(context, first(context, parameters))
        return materialize(context, second(context, parameters))

    def follow_first_lane(
        context: Group, condition: Any, first: JitFunction, second: JitFunction, parameters: TileExpression
    ) -> TileExpression:
        """A lane that needs the other branch borrows the parameters of lane 0, so that its work is bounded."""
        first_condition = load_element(condition, 0)
        is_following = materialize(context, map_elements(_are_equal, condition, first_condition))
        _defer_unless(context, is_following)
        borrowed = map_elements(select_value, is_following, parameters, load_element(parameters, 0))
        return select_sampler(context, first_condition, first, second, materialize(context, borrowed))

    if not _is_group(context):
        return None
    return follow_first_lane if is_tile_expression(condition) else branch


@jit_inline
def _search_table(location: StreamLocation, half_word: int, thresholds: int, guide: int, shift: int) -> int:
    index, is_resolved = probe_guide_table(half_word, guide, shift)
    if unlikely(not is_resolved):
        index = search_thresholds(location, half_word, as_pointer(thresholds, 0), index)
    return index


@overload(search_cdf)
def _lower_search_cdf(context: NumbaType, thresholds: NumbaType, guide: NumbaType, shift: NumbaType) -> Implementation:
    def search(context: Group, thresholds: int, guide: int, shift: int) -> TileExpression:
        indices = map_elements(
            _search_table, _get_locations(context), read_half_word(context), thresholds, guide, shift
        )
        return materialize(context, indices)

    return search if _is_group(context) else None


@overload(sample_by_inversion)
def _lower_inversion(context: NumbaType, first: NumbaType, ratio: NumbaType, constants: NumbaType) -> Implementation:
    def search_linear(
        context: Group, first: TileExpression, ratio: Callable[..., float], constants: TileExpression
    ) -> Any:
        counts = map_elements(search_cdf_linear, read_inversion_word(context), first, ratio, constants)
        return materialize(context, counts)

    def search_table(context: Group, first: float, ratio: Callable[..., float], constants: TileExpression) -> Any:
        if unlikely(context.table[0] != ~i64(context.location.tag)):  # the table serves another inversion
            _defer_unless(context, False)
            return _as_expression(context.lanes)
        thresholds = get_pointer_address(offset_pointer(context.table, _THRESHOLDS_OFFSET))
        guide = get_pointer_address(offset_pointer(context.table, _GUIDE_OFFSET))
        return search_cdf(context, thresholds, guide, u64(32 - _GUIDE_BITS))

    def build_table(context: Group, first: float, ratio: Callable[..., float], constants: TileExpression) -> Any:
        words = context.table.words
        if not words[0]:
            words[0], thresholds = ~i64(context.location.tag), offset_pointer(words, _THRESHOLDS_OFFSET)
            guide = as_pointer(offset_pointer(words, _GUIDE_OFFSET), i32(0))
            fill_guide_table(guide, _GUIDE_BITS, thresholds, tabulate_cdf(thresholds, first, ratio, constants))
        return _as_expression(context.lanes)

    if not _is_group(context):
        return None
    if is_tile_expression(first) or is_tile_expression(constants) or context[3] == types.Tuple(()):
        return search_linear
    return build_table if is_named_tuple_type(context[3], TableBuilder) else search_table
