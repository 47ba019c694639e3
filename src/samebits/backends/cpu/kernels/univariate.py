"""The kernels of univariate distributions, compiled for each engine, dtype and combination of array parameters.

A kernel that takes a `state_address` reserves its own positions. It fails, and changes nothing, if a scalar parameter
is invalid, the position would overflow, or the floating-point mode is not the default. `is_array` says which
parameters are contiguous vectors with an item for each value.
"""

import functools
from collections.abc import Callable

import numba
import numpy as np
from numba import types
from numpy.typing import NDArray

from samebits.backends.cpu.tile.context import TILE_SIZE, allocate_arena, find_first_index
from samebits.backends.cpu.tile.runs import fill_run
from samebits.backends.cpu.tile.vector_loop import store_elements
from samebits.backends.protocol import Array, Parameter
from samebits.distributions.base import Distribution, are_parameters_valid
from samebits.distributions.explicit_locations import create_location
from samebits.distributions.operations import StreamLocation
from samebits.engines.state import POSITION, advance_counter, load_stream
from samebits.engines.streams import EngineType, create_stream_prototype
from samebits.jit.casts import u64
from samebits.jit.compiler import Kernel, compile_kernel, get_vector_type
from samebits.jit.decorators import NumbaType
from samebits.jit.expressions import load_element, map_elements
from samebits.jit.memory import offset_arrays, offset_pointer
from samebits.jit.scratch import allocate_scratch
from samebits.math.float_mode import is_default_float_mode
from samebits.math.primitives import cast_like


def _get_parameters_type(distribution: Distribution, is_array: tuple[bool, ...] | None = None) -> NumbaType:
    pairs = zip(distribution.dtypes, is_array or (False,) * len(distribution.dtypes), strict=True)
    return types.Tuple([get_vector_type(dtype) if flag else numba.from_dtype(dtype) for dtype, flag in pairs])


@functools.cache
def get_scalar_kernel(engine: EngineType, distribution: Distribution, dtype: np.dtype[np.generic]) -> Kernel:
    """Return the kernel `(state_address, parameters) -> value or None`. Releasing the GIL would cost more than it."""
    sampler, bounds, predicate = distribution.sampler, distribution.bounds, distribution.constraint.predicate
    value_prototype, stream_prototype = dtype.type(0), create_stream_prototype(engine)

    def draw_scalar(state_address: int, parameters: tuple[float, ...]) -> object:
        if is_default_float_mode() and are_parameters_valid(bounds, predicate, parameters):
            position, is_reserved = advance_counter(state_address, POSITION, 1)
            if is_reserved:
                location = StreamLocation(load_stream(state_address, stream_prototype), position, u64(0))
                return cast_like(value_prototype, sampler(location, *parameters))
        return None

    signature = (types.uint64, _get_parameters_type(distribution))
    return compile_kernel(draw_scalar, signature, f"{engine} {distribution.identity} {dtype}", nogil=False)


def create_fill_function(
    engine: EngineType, distribution: Distribution, dtype: np.dtype[np.generic], is_array: tuple[bool, ...]
) -> tuple[Callable[..., bool], tuple[NumbaType, ...]]:
    """Return the Python function and the signature that `get_fill_kernel` compiles."""
    sampler, bounds, predicate = distribution.sampler, distribution.bounds, distribution.constraint.predicate
    are_all_scalars, prototype = not any(is_array), create_stream_prototype(engine)

    def fill(out: Array, state_address: int, parameters: tuple[Parameter, ...]) -> bool:
        size, target, expressions = out.size, offset_pointer(out, 0), offset_arrays(parameters, 0)
        arena = allocate_arena()
        if not is_default_float_mode() or (
            are_all_scalars and not are_parameters_valid(bounds, predicate, load_element(expressions, 0))
        ):
            return False
        first, is_reserved = advance_counter(state_address, POSITION, size)
        if is_reserved:
            fill_run(target, size, sampler, load_stream(state_address, prototype), first, expressions, arena)
        return is_reserved

    return fill, (get_vector_type(dtype), types.uint64, _get_parameters_type(distribution, is_array))


@functools.cache
def get_fill_kernel(
    engine: EngineType, distribution: Distribution, dtype: np.dtype[np.generic], is_array: tuple[bool, ...]
) -> Kernel:
    """Return the kernel `(out, state_address, parameters) -> is_filled`. If a parameter is an array, it checks none."""
    function, signature = create_fill_function(engine, distribution, dtype, is_array)
    return compile_kernel(function, signature, f"{engine} {distribution.identity}")


@functools.cache
def get_check_kernel(distribution: Distribution, is_array: tuple[bool, ...]) -> Kernel:
    """Return the kernel `(count, parameters) -> index`, which finds the first invalid combination or returns -1."""
    bounds, predicate = distribution.bounds, distribution.constraint.predicate

    def find_invalid_index(count: int, parameters: tuple[Parameter, ...]) -> int:
        is_valid = allocate_scratch(False, TILE_SIZE)
        for start in range(0, count, TILE_SIZE):
            size, expressions = min(TILE_SIZE, count - start), offset_arrays(parameters, start)
            store_elements(is_valid, size, map_elements(are_parameters_valid, bounds, predicate, expressions))
            index = find_first_index(is_valid, size, False)
            if index >= 0:
                return start + index
        return -1

    signature = (types.int64, _get_parameters_type(distribution, is_array))
    return compile_kernel(find_invalid_index, signature, distribution.identity)


@functools.cache
def get_runs_kernel(engine: EngineType, distribution: Distribution, dtype: np.dtype[np.generic]) -> Kernel:
    """Return the kernel `(out, location_words, parameters)` of `fill.fill_runs`."""
    sampler, prototype = distribution.sampler, create_stream_prototype(engine)

    def fill_runs(out: Array, location_words: tuple[NDArray[np.uint64], ...], parameters: tuple[float, ...]) -> None:
        (run_count, length), words, arena = out.shape, offset_arrays(location_words, 0), allocate_arena()
        for i in range(run_count):
            first = create_location(prototype, load_element(words, i))
            fill_run(offset_pointer(out, i * length), length, sampler, first.stream, first.position, parameters, arena)

    words_type = types.UniTuple(get_vector_type(np.uint64), 1 + len(prototype))
    signature = (numba.from_dtype(dtype)[:, ::1], words_type, _get_parameters_type(distribution))
    return compile_kernel(fill_runs, signature, f"{engine} {distribution.identity}")
