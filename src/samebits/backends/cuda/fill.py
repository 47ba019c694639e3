"""The one kernel that fills an array with a univariate distribution, for any strides, streams and positions."""

import functools
from typing import Any, NamedTuple

import numpy as np

from samebits.backends.cuda.intrinsics import (
    MAX_VECTOR_BYTES,
    allocate_register,
    map_tuple,
    try_store_vector,
    zip_tuples,
)
from samebits.backends.cuda.launcher import Extent, ThreadFunction
from samebits.backends.cuda.lowering import Group, evaluate_lanes
from samebits.backends.cuda.operands import (
    Indices,
    Layout,
    LocationOperands,
    Operand,
    dot,
    load_converted,
    load_location,
    unravel_index,
)
from samebits.distributions.base import Distribution
from samebits.distributions.operations import StreamLocation
from samebits.engines.streams import EngineType, Stream, create_stream_prototype
from samebits.jit.casts import i64, u32, u64
from samebits.jit.decorators import (
    Implementation,
    JitFunction,
    NumbaType,
    is_named_tuple_type,
    jit_closure,
    jit_inline,
    overload,
)
from samebits.jit.expressions import TileExpression, iota, map_elements
from samebits.jit.memory import count_trailing_zeros, offset_pointer
from samebits.math.primitives import cast_like

_MASK_BITS = 64
MAX_GROUP_SIZE = 8


class Grid(NamedTuple):
    """The index space in groups. A run along the last axis is cut where its positions are multiples of the size."""

    shape: Indices
    """The last axis counts the groups of a run."""
    run_length: int


def get_group_size(distribution: Distribution, item_size: int) -> int:
    """Return the lanes of a group: at least one vector store, and enough to use all of a block of half words."""
    return min(max(MAX_VECTOR_BYTES // item_size, 1 if distribution.branch_free else 4), MAX_GROUP_SIZE)


def create_grid(layout: Layout, group_size: int) -> Grid:
    """Return the grid of a layout whose last axis has consecutive positions, or of any layout for a size of 1."""
    *outer_shape, run_length = layout.shape
    strides, offsets, first, _ = layout.locations
    are_runs_aligned = type(offsets) is int and not any(stride % group_size for stride in strides[:-1])
    max_skipped_lanes = first % group_size if are_runs_aligned else group_size - 1
    return Grid((*outer_shape, Extent(-(-(max_skipped_lanes + run_length) // group_size))), run_length)


@jit_inline
def _locate_group(
    group_index: int, grid: Grid, locations: LocationOperands, stream_prototype: Stream, lanes: Indices
) -> tuple[StreamLocation, Indices, int]:
    """Return the location of lane 0, the coordinates of its run, and its index in the run, which may be negative."""
    coordinates = unravel_index(group_index, grid.shape)
    if len(lanes) == 1:
        return load_location(locations, stream_prototype, coordinates), coordinates[:-1], coordinates[-1]
    stream, run_position, tag = load_location(locations, stream_prototype, coordinates[:-1] + (0,))  # noqa: RUF005
    position = (run_position // u64(len(lanes)) + u64(coordinates[-1])) * u64(len(lanes))
    return StreamLocation(stream, position, tag), coordinates[:-1], i64(position - run_position)


@jit_inline
def _load_lane_parameter(parameter: tuple[Operand, Any], run: Indices, start: int, run_length: int, lane: int) -> Any:
    """A lane outside the run reads the nearest element, so that its parameters are valid too."""
    return load_converted(parameter, run + (max(min(start + i64(lane), run_length - 1), 0),))  # noqa: RUF005


def _get_parameter_expression(parameter: tuple[Any, Any], run: Indices, start: int, run_length: int) -> TileExpression:
    raise NotImplementedError("only compiled code has expressions")


@overload(_get_parameter_expression)
def _lower_parameter(parameter: NumbaType, run: NumbaType, start: NumbaType, run_length: NumbaType) -> Implementation:
    if not is_named_tuple_type(parameter[0], Operand):
        return lambda parameter, run, start, run_length: parameter[0]
    return lambda parameter, run, start, run_length: map_elements(
        _load_lane_parameter, parameter, run, start, run_length, iota(0)
    )


@jit_inline
def _convert[T](prototype: T, value: float) -> T:
    converted: T = cast_like(prototype, value)
    return converted


@jit_inline
def _store_lane(lane_and_value: tuple[int, Any], run_start: Any, stride: int, start: int, run_length: int) -> int:
    lane, value = lane_and_value
    if u64(start + lane) < u64(run_length):
        run_start[(start + lane) * stride] = value
    return lane


@jit_inline
def _store_group(out: Operand, run: Indices, start: int, run_length: int, lanes: Indices, values: Any) -> None:
    run_start = offset_pointer(out.start, dot(out.strides, run + (0,)))  # noqa: RUF005
    is_contiguous = (len(lanes) > 1) & (out.strides[-1] == 1) & (start >= 0) & (start <= run_length - len(lanes))
    if not (is_contiguous and try_store_vector(offset_pointer(run_start, start), values)):
        map_tuple(_store_lane, zip_tuples(lanes, values), run_start, out.strides[-1], start, run_length)


@functools.cache
def get_fill_function(
    engine: EngineType, distribution: Distribution, dtype: np.dtype[Any], group_size: int
) -> ThreadFunction:
    """Return a thread function `(..., group_count, grid, out, table, locations, operands)`.

    A thread draws groups until its mask of deferred lanes is full, and only then draws those lanes. The threads of a
    warp then have similar numbers of them, which they work off together.
    """
    sampler: JitFunction = distribution.sampler
    stream_prototype, prototypes = create_stream_prototype(engine), tuple(t.type(0) for t in distribution.dtypes)
    out_prototype = np.uint8(0) if dtype.kind == "b" else dtype.type(0)
    lanes, groups_per_mask = tuple(range(group_size)), _MASK_BITS // group_size

    def fill(
        thread_index: int,
        thread_count: int,
        group_count: int,
        grid: Grid,
        out: Operand,
        table: Any,
        locations: LocationOperands,
        operands: tuple[Any, ...],
    ) -> None:
        parameters, group_mask = zip_tuples(operands, prototypes), allocate_register(u32(0))
        group_index = thread_index
        while group_index < group_count:
            first_group_index, deferred_mask, slot = group_index, u64(0), 0
            while slot < groups_per_mask and group_index < group_count:
                location, run, start = _locate_group(group_index, grid, locations, stream_prototype, lanes)
                group, group_mask[0] = Group(location, lanes, group_mask, table), 0
                values = sampler(group, *map_tuple(_get_parameter_expression, parameters, run, start, grid.run_length))
                converted = evaluate_lanes(group, map_elements(_convert, out_prototype, values))
                _store_group(out, run, start, grid.run_length, lanes, converted)
                deferred_mask |= u64(group_mask[0]) << u64(slot * group_size)
                group_index, slot = group_index + thread_count, slot + 1
            while deferred_mask:
                bit = u64(count_trailing_zeros(deferred_mask))
                deferred_mask &= deferred_mask - u64(1)
                deferred_index = first_group_index + i64(bit // u64(group_size)) * thread_count
                location, run, start = _locate_group(deferred_index, grid, locations, stream_prototype, lanes)
                lane = bit % u64(group_size)
                coordinates = run + (start + i64(lane),)  # noqa: RUF005
                if u64(coordinates[-1]) < u64(grid.run_length):
                    location = StreamLocation(location.stream, location.position | lane, location.tag)
                    value = sampler(location, *map_tuple(load_converted, parameters, coordinates))
                    out.start[dot(out.strides, coordinates)] = _convert(out_prototype, value)

    return jit_closure(fill, engine, distribution.identity, dtype.name, group_size)
