"""Draw multivariate variates: a component at a time for a tile of them, or by scalar code if they are few."""

import copy
import functools
import math

import numpy as np
from numba import types

from samebits.backends.cpu.runtime.threads import MIN_CHUNK_SIZE, get_thread_count, parallel_for
from samebits.backends.cpu.tile import runs  # noqa: F401  (registers the vectorized lowering)
from samebits.backends.cpu.tile.context import (
    TILE_SIZE,
    Arena,
    allocate_arena,
    create_consecutive_tile,
)
from samebits.backends.cpu.tile.multivariate_operations import WideComponentBuffer
from samebits.backends.protocol import Array, Parameter
from samebits.distributions.multivariate import MultivariateDistribution, MultivariateParameters
from samebits.distributions.multivariate_operations import ComponentBuffer, ParameterMatrix
from samebits.distributions.operations import StreamLocation
from samebits.engines.sequential import Sequential
from samebits.engines.state import POSITION, GeneratorState, advance_counter, load_stream
from samebits.engines.streams import EngineType, create_stream_prototype
from samebits.jit.casts import i64, u64
from samebits.jit.compiler import Kernel, compile_kernel, get_vector_type
from samebits.jit.decorators import JitFunction, jit_inline
from samebits.jit.expressions import TileExpression, load_element, map_elements
from samebits.jit.memory import get_pointer_address, offset_arrays, offset_pointer
from samebits.math.float_mode import is_default_float_mode

_MAX_SCALAR_VARIATES = 3
_MIN_VECTORIZED_WIDTH = 24
"""The number of components from which it pays to vectorize across the components of one variate."""
_MAX_BUFFER_SIZE = 1 << 15
"""Items in the component buffer of a tile, which should stay in the CPU's cache."""


@jit_inline
def _draw_variate(
    sampler: JitFunction,
    location: StreamLocation,
    max_count: int,
    components: ComponentBuffer,
    matrix: ParameterMatrix,
    per_variate: TileExpression,
    arena: Arena,
) -> int:
    """As `_draw_tile`, for one variate by scalar code."""
    first_matrix = ParameterMatrix(load_element(matrix.address, 0), matrix.height, matrix.width)
    sampler(location, components, first_matrix, load_element(per_variate, 0))
    return 1


@jit_inline
def _draw_wide_variate(
    sampler: JitFunction,
    location: StreamLocation,
    max_count: int,
    components: ComponentBuffer,
    matrix: ParameterMatrix,
    per_variate: TileExpression,
    arena: Arena,
) -> int:
    """As `_draw_tile`, for one variate whose components are vectorized."""
    wide_components: TileExpression = WideComponentBuffer(components.start, 1, arena)
    return _draw_variate(sampler, location, 1, wide_components, matrix, per_variate, arena)


@jit_inline
def _draw_tile(
    sampler: JitFunction,
    location: StreamLocation,
    max_count: int,
    components: ComponentBuffer,
    matrix: ParameterMatrix,
    per_variate: TileExpression,
    arena: Arena,
) -> int:
    """Draw at most `max_count` variates from `location` on into `components`, and return their number."""
    tile = create_consecutive_tile(location.stream, location.position, max_count, arena)
    sampler(tile, components, matrix, per_variate)
    return tile.size


@jit_inline
def _offset_address(address: int, byte_offset: int) -> int:
    return i64(address) + byte_offset


@functools.cache
def _get_fill_kernel(
    engine: EngineType, distribution: MultivariateDistribution, is_array: tuple[bool, ...], draw: JitFunction
) -> Kernel:
    """Return the kernel `(out, buffer, tables, (height, width, stride), per_variate, state_address) -> is_filled`.

    `per_variate` starts with the byte offset of a variate's matrix in `tables`, and `is_array` says which of its fields
    are vectors. The kernel fails if the position would overflow, or the floating-point mode is not the default.
    """
    sampler, prototype = distribution.sampler, create_stream_prototype(engine)

    def fill_variates(
        out: Array,
        buffer: Array,
        tables: Array,
        layout: tuple[int, int, int],
        per_variate: tuple[Parameter, ...],
        state_address: int,
    ) -> bool:
        (height, width, stride), arena, start = layout, allocate_arena(), 0
        count, out_pointer = out.size // width, offset_pointer(out, 0)
        tables_address, stream = get_pointer_address(offset_pointer(tables, 0)), load_stream(state_address, prototype)
        components = ComponentBuffer(offset_pointer(buffer, 0), stride)
        if not is_default_float_mode():
            return False
        first, is_reserved = advance_counter(state_address, POSITION, count)
        while is_reserved and start < count:
            fields, location = offset_arrays(per_variate, start), StreamLocation(stream, first + u64(start), u64(0))
            matrix = ParameterMatrix(map_elements(_offset_address, tables_address, fields[0]), height, width)
            size = draw(sampler, location, min(count - start, stride), components, matrix, fields[1:], arena)
            target = offset_pointer(out_pointer, start * width)
            for i in range(size):
                for j in range(width):
                    target[i * width + j] = components.start[j * stride + i]
            start += size
        return is_reserved

    vector_types = [get_vector_type(distribution.component_dtype)] * 3
    per_variate_type = types.Tuple([get_vector_type(np.int64) if flag else types.int64 for flag in is_array])
    signature = (*vector_types, types.UniTuple(types.int64, 3), per_variate_type, types.uint64)
    return compile_kernel(fill_variates, signature, f"{engine} {sampler.__qualname__} {draw.__name__}")


def _select_lowering(engine: EngineType, distribution: MultivariateDistribution, count: int, width: int) -> JitFunction:
    """Return the function that draws `count` variates fastest. Each has its own kernel, so a call compiles one."""
    if engine is Sequential:
        return _draw_variate
    if distribution.vectorizes_components and width >= max(_MIN_VECTORIZED_WIDTH, min(4 * count, TILE_SIZE)):
        return _draw_wide_variate
    return _draw_variate if count <= _MAX_SCALAR_VARIATES else _draw_tile


def _call_kernel(
    draw: JitFunction,
    parameters: MultivariateParameters,
    out: Array,
    per_variate: tuple[Parameter, ...],
    state: GeneratorState,
) -> bool:
    """Select the tile size, and fill the flat vector `out` from `state`. Return `is_filled`."""
    distribution, table, _ = parameters
    kernel = _get_fill_kernel(state.engine, distribution, tuple([type(f) is not int for f in per_variate]), draw)
    height, width = table.shape[-2:]
    stride, items_per_variate = 1, width + distribution.get_scratch_size(height, width)
    if draw is _draw_tile:  # not a power of two, or all components of a variate would map to the same cache sets
        stride = min(out.size // width, TILE_SIZE - 32, max(_MAX_BUFFER_SIZE // items_per_variate, 32) // 64 * 64 + 32)
    buffer = np.empty(items_per_variate * stride, out.dtype)
    is_filled: bool = kernel(out, buffer, table.ravel(), (height, width, stride), per_variate, state.address)
    return is_filled


def try_fill_multivariate_small(parameters: MultivariateParameters, out: Array, state: GeneratorState) -> bool:
    """Fill a new `out` with one kernel call, and return whether that succeeded.

    `parameters` has one matrix, and one per-variate field that is an int or an int64 vector.
    """
    width = out.shape[-1]
    draw = _select_lowering(state.engine, parameters.distribution, out.size // width, width)
    return _call_kernel(draw, parameters, out.ravel(), (0, *parameters.per_variate), state)


def fill_multivariate(
    parameters: MultivariateParameters, out: Array, state: GeneratorState, max_threads: int | None
) -> None:
    """Draw into `out`, whose last axis holds the components. Each variate takes the next position of `state`.

    The thread must be in the default floating-point mode.
    """
    parameters = parameters._replace(table=np.ascontiguousarray(parameters.table))
    shape, width, dtype = out.shape[:-1], out.shape[-1], parameters.distribution.component_dtype
    fields = (parameters.get_table_addresses(0), *map(copy.copy, parameters.per_variate))  # `out` may overlap them
    broadcast_fields = [f if isinstance(f, int) or f.shape == shape else np.broadcast_to(f, shape) for f in fields]
    flat_out = out.ravel() if out.flags.carray and out.dtype == dtype else None
    count, batch_size = math.prod(shape), max(MIN_CHUNK_SIZE // max(width, 1), 256)
    draw = _select_lowering(state.engine, parameters.distribution, min(count, batch_size), width)
    thread_count, stream, first = get_thread_count(max_threads, out.size), state.stream, state.reserve_positions(count)

    def process_chunk(chunk_start: int, chunk_stop: int) -> None:
        chunk_state = GeneratorState(stream, first + chunk_start)
        for start in range(chunk_start, chunk_stop, batch_size):
            stop = min(start + batch_size, chunk_stop)
            items = slice(start * width, stop * width)
            values = np.empty((stop - start) * width, dtype) if flat_out is None else flat_out[items]
            per_variate = [
                f if isinstance(f, int) else f.flat[start:stop].astype(np.int64, copy=False) for f in broadcast_fields
            ]
            if not _call_kernel(draw, parameters, values, tuple(per_variate), chunk_state):
                raise AssertionError("the multivariate kernel failed on reserved positions")
            if flat_out is None:
                out.flat[items] = values

    parallel_for(process_chunk, count if width else 0, thread_count, width)
