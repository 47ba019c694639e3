"""The fast paths of lazy, keyed and categorical draws on the CPU. Each calls a kernel of the general path directly.

A fast path either completes the call or changes nothing. The general path then draws, or raises the specific error.
"""

import array
import functools
import itertools
import math
from collections.abc import Callable

import numpy as np

from samebits.api.executors.positions import release_positions
from samebits.api.executors.protocol import Argument
from samebits.api.executors.requests import NUMBER_TYPES, is_vector
from samebits.backends.cpu.backend import Cpu
from samebits.backends.cpu.kernels.categorical import sample_chunk
from samebits.backends.cpu.kernels.univariate import get_check_kernel, get_fill_kernel
from samebits.backends.protocol import Array, Children
from samebits.distributions.base import Distribution
from samebits.distributions.explicit_locations import with_explicit_locations
from samebits.engines.state import POSITION, GeneratorState
from samebits.engines.streams import EngineType, create_stream_prototype
from samebits.sampling.categorical import Matrix
from samebits.validation.logits import try_list_option, try_view_logits

FALLBACK_ERRORS = (TypeError, ValueError, OverflowError, MemoryError)
"""What a fast path may raise for an invalid argument, with the position unchanged."""
_MAX_SCATTERED_SIZE = 4096
"""The largest output for which an explicit position for each value costs less than finding runs of them."""
_MAX_CATEGORICAL_ROW_COUNT = 256
"""The largest batch for which options convert faster as lists than as arrays."""
_FULL_SLICE = slice(None)


@functools.cache
def _get_explicit_fill(
    engine: EngineType,
    distribution: Distribution,
    dtype: np.dtype,
    is_array: tuple[bool, ...],
    has_position_vector: bool,
    has_stream_vectors: bool,
) -> Callable[[Array, tuple[object, ...]], bool]:
    """Return `(out, (*parameters, position, *stream)) -> is_filled`. Its kernel advances a state that nothing reads."""
    is_array += (has_position_vector,) + (has_stream_vectors,) * len(engine._fields)
    kernel = get_fill_kernel(engine, with_explicit_locations(distribution, engine), dtype, is_array)
    state = GeneratorState(create_stream_prototype(engine))
    return lambda out, parameters: kernel(out, state.address, parameters)


def try_draw_keyed(
    distribution: Distribution,
    parameters: tuple[Argument, ...],
    shape: tuple[int, ...],
    dtype: np.dtype,
    children: Children,
    state: GeneratorState,
) -> Array | None:
    """Draw `shape` values for each of `children`. With an empty `shape`, a parameter may have a value for each."""
    (streams, offsets), count, is_array = children, math.prod(shape), (False,) * len(parameters)
    id_count = streams.shape[1]
    if not NUMBER_TYPES.issuperset(map(type, parameters)):
        is_array = tuple([type(value) not in NUMBER_TYPES for value in parameters])
        for value, parameter_dtype in itertools.compress(zip(parameters, distribution.dtypes, strict=True), is_array):
            if shape or not (is_vector(value, parameter_dtype) and value.size == id_count):
                return None
    if count != 1 and not 0 < id_count * count <= _MAX_SCATTERED_SIZE:
        return None
    if parameters and get_check_kernel(distribution, is_array)(id_count if True in is_array else 1, parameters) >= 0:
        return None
    fill = _get_explicit_fill(state.engine, distribution, dtype, is_array, count > 1 or offsets is not None, True)
    values = np.empty((id_count, *shape), dtype)
    first, is_filled = state.reserve_positions(count), False
    try:
        positions: Argument = first
        if count > 1:
            positions = np.arange(first, first + count, dtype=np.uint64)[None].repeat(id_count, 0).ravel()
            streams, offsets = streams.repeat(count, 1), None if offsets is None else offsets.repeat(count)
        if offsets is not None:
            positions = offsets.view(np.uint64) + positions
        is_filled = fill(values.ravel(), (*parameters, positions, *map(streams.__getitem__, range(len(streams)))))
    finally:
        if not is_filled:
            release_positions(state, first, count)
    return values if is_filled else None


def try_draw_categorical(
    value: Argument, options: tuple[Argument, ...], cpu: Cpu, children: Children | None, state: GeneratorState
) -> Array | int | None:
    """Draw from a vector or a matrix of logits, which has a row for each of `children` if there are any."""
    logits = try_view_logits(value, cpu)
    if logits is None or not 0 < len(logits.shape) <= 2:
        return None
    _, address, shape, strides, float_format = logits
    row_count, n = shape if len(shape) == 2 else (1, shape[0])
    if not (n and row_count <= _MAX_CATEGORICAL_ROW_COUNT and 0 < row_count * n <= cpu.max_fast_fill_size):
        return None
    addresses: tuple[int, ...] = (0,) * len(options)
    scalars, buffers = options, []
    if not NUMBER_TYPES.issuperset(map(type, options)):
        for index, option in enumerate(options):
            if type(option) not in NUMBER_TYPES:
                if len(shape) == 1 or (items := try_list_option(option, row_count)) is None:
                    return None
                buffers.append(array.array("d", items))
                scalars = (*scalars[:index], 0.0, *scalars[index + 1 :])
                addresses = (*addresses[:index], buffers[-1].buffer_info()[0], *addresses[index + 1 :])
    count, child_fields = row_count, (1, 0, 0)
    if children is not None:
        streams, offsets = children
        if shape[:-1] != streams.shape[1:]:
            return None
        count, child_fields = 1, (row_count, streams.ctypes.data, 0 if offsets is None else offsets.ctypes.data)
    matrix, indices = (
        Matrix(address, strides[0], 0, n, float_format, 0, scalars, addresses),
        np.empty(row_count, np.int64),
    )
    first, is_filled = state.reserve_positions(count), False
    try:
        is_filled = sample_chunk(matrix, indices, 0, (state.stream, first, count, *child_fields)) < 0
    finally:
        if not is_filled:
            release_positions(state, first, count)
    return (indices if len(shape) == 2 else indices.item()) if is_filled else None


def try_read_lazy(
    distribution: Distribution,
    parameters: tuple[Argument, ...],
    shape: tuple[int, ...],
    dtype: np.dtype,
    start: GeneratorState,
    key: object,
    max_size: int,
) -> Array | None:
    """Read at most `max_size` values of a lazy draw with scalar `parameters`, at integers and ascending slices."""
    items = key if type(key) is tuple else () if key is Ellipsis else (key,)
    axis_stride = math.prod(shape)
    if len(items) > len(shape) or not axis_stride:
        return None
    first, extent, lengths, strides = start.words[POSITION], 1, [], []
    for axis, length in enumerate(shape):
        item, axis_stride = items[axis] if axis < len(items) else _FULL_SLICE, axis_stride // length
        if type(item) is slice:
            index, stop, step = item.indices(length)
            if index >= stop or step < 0:
                return None
            lengths.append(count := (stop - index - 1) // step + 1)
            strides.append(stride := step * axis_stride)
            extent += (count - 1) * stride
        elif (type(item) is int or type(item) is np.int64) and -length <= item < length:
            index = int(item) % length
        else:
            return None
        first += index * axis_stride
    size, is_array = math.prod(lengths), (False,) * len(parameters)
    if size > (max_size if size == extent else _MAX_SCATTERED_SIZE):
        return None
    values = np.empty(size, dtype)
    if size == extent:  # The positions ascend, so they are consecutive.
        state = GeneratorState(start.stream, first)
        is_filled = get_fill_kernel(start.engine, distribution, dtype, is_array)(values, state.address, parameters)
    else:
        positions: Array = np.arange(first, first + lengths[0] * strides[0], strides[0], dtype=np.uint64)
        for axis in range(1, len(lengths)):
            positions = positions[..., None] + np.arange(
                0, lengths[axis] * strides[axis], strides[axis], dtype=np.uint64
            )
        fill = _get_explicit_fill(start.engine, distribution, dtype, is_array, True, False)
        is_filled = fill(values, (*parameters, positions.ravel(), *start.stream))
    return (values if len(lengths) == 1 else values.reshape(lengths)) if is_filled else None
