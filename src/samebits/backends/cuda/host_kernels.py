"""The CPU kernels that prepare a launch with scalar parameters."""

import functools
from typing import Any

import numba
import numpy as np
from numba import types

from samebits.backends.cuda.intrinsics import allocate_register
from samebits.backends.cuda.launcher import SOURCE_DIGEST
from samebits.backends.cuda.lowering import Group, TableBuilder
from samebits.distributions.base import Distribution, are_parameters_valid
from samebits.distributions.operations import StreamLocation
from samebits.engines.philox import Philox
from samebits.engines.state import POSITION, advance_counter, load_stream
from samebits.engines.streams import EngineType, create_stream_prototype
from samebits.jit.casts import u32, u64
from samebits.jit.compiler import Kernel, compile_kernel, get_vector_type
from samebits.jit.decorators import NumbaType
from samebits.jit.memory import offset_pointer
from samebits.math.float_mode import is_default_float_mode


def _get_parameter_types(distribution: Distribution) -> NumbaType:
    return types.Tuple([numba.from_dtype(dtype) for dtype in distribution.dtypes])


@functools.cache
def get_reserve_kernel(engine: EngineType, distribution: Distribution) -> Kernel:
    """Return a kernel `(state_address, count, parameters)` that validates `parameters` and reserves `count` positions.

    Its result is `(first_position, *stream_words, *parameters)`, or None if it reserved nothing.
    """
    bounds, predicate, stream_prototype = (
        distribution.bounds,
        distribution.constraint.predicate,
        create_stream_prototype(engine),
    )

    def reserve(state_address: int, count: int, parameters: tuple[float, ...]) -> tuple[float, ...] | None:
        if is_default_float_mode() and are_parameters_valid(bounds, predicate, parameters):
            first, is_reserved = advance_counter(state_address, POSITION, count)
            if is_reserved:
                return (first,) + load_stream(state_address, stream_prototype)[:] + parameters  # noqa: RUF005
        return None

    signature = (types.uint64, types.uint64, _get_parameter_types(distribution))
    return compile_kernel(reserve, signature, f"{SOURCE_DIGEST} {engine} {distribution.identity}", nogil=False)


@functools.cache
def get_table_kernel(distribution: Distribution) -> Kernel:
    """Return a kernel `(table, parameters)` that writes the inversion table of valid `parameters` into zeros."""
    sampler, stream = distribution.sampler, create_stream_prototype(Philox)

    def build_table(table: Any, parameters: tuple[float, ...]) -> None:
        builder = TableBuilder(offset_pointer(table, 0))
        sampler(Group(StreamLocation(stream, u64(0), u64(0)), (0,), allocate_register(u32(0)), builder), *parameters)

    signature = (get_vector_type(np.int64), _get_parameter_types(distribution))
    return compile_kernel(build_table, signature, f"{SOURCE_DIGEST} {distribution.identity}")
