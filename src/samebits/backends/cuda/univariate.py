"""Check parameters and launch the fill kernel, on the general path and on the fast path."""

import contextlib
import functools
import math
import operator
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, TypeGuard

import numpy as np

from samebits.backends.cpu.kernels.fill import check_parameters as check_host_parameters
from samebits.backends.cuda.fill import MAX_GROUP_SIZE, create_grid, get_fill_function, get_group_size
from samebits.backends.cuda.host_kernels import get_reserve_kernel, get_table_kernel
from samebits.backends.cuda.intrinsics import atomic_max, map_tuple, zip_tuples
from samebits.backends.cuda.launcher import (
    Extent,
    Kernel,
    Launcher,
    ThreadFunction,
    Unsigned,
    flatten_arguments,
    get_address,
)
from samebits.backends.cuda.lowering import TABLE_SIZE
from samebits.backends.cuda.operands import (
    NO_LOCATIONS,
    Indices,
    convert_parameters,
    create_layout,
    load_converted,
    unravel_index,
)
from samebits.backends.cuda.runtime import BLOCK_SIZE
from samebits.backends.protocol import Array, FastFill, Locations, Parameter
from samebits.distributions.base import Distribution, are_parameters_valid
from samebits.engines.streams import EngineType, create_stream_prototype
from samebits.jit.decorators import jit_closure

_SCALAR_TYPES = frozenset({int, float, bool, np.float64, Unsigned})
_MAX_PLAN_COUNT = 1024
_PLANS: dict[tuple[object, ...], "FillPlan"] = {}


def _are_scalars(parameters: Sequence[Parameter]) -> TypeGuard[list[float]]:
    return _SCALAR_TYPES.issuperset(map(type, parameters))


@functools.cache
def _get_check_task(distribution: Distribution) -> ThreadFunction:
    bounds, predicate = distribution.bounds, distribution.constraint.predicate
    prototypes = tuple(dtype.type(0) for dtype in distribution.dtypes)

    def check(index: int, count: int, remaining_count: Any, shape: Indices, operands: tuple[Any, ...]) -> None:
        parameters = map_tuple(load_converted, zip_tuples(operands, prototypes), unravel_index(index, shape))
        if not are_parameters_valid(bounds, predicate, parameters):
            atomic_max(remaining_count, count - index)

    return jit_closure(check, distribution.identity)


def check_parameters(launcher: Launcher, distribution: Distribution, parameters: Sequence[Parameter]) -> None:
    """Raise the error for the first invalid combination of `parameters`. For arrays, this waits for one integer."""
    if _are_scalars(parameters):
        check_host_parameters(distribution, tuple(parameters))
        return
    parameters = convert_parameters(parameters, distribution.dtypes)
    xp, shape = launcher.xp, np.broadcast_shapes(*[getattr(parameter, "shape", ()) for parameter in parameters])
    if not (count := math.prod(shape)):
        return
    layout, remaining_count = create_layout(shape, NO_LOCATIONS, parameters), xp.zeros(1, np.int64)
    launcher.run(_get_check_task(distribution), count, count, remaining_count, layout.shape, tuple(layout.operands))
    if (index := count - remaining_count.item()) < count:
        coordinates = np.unravel_index(index, shape)
        values = [
            p if isinstance(p, int | float) else xp.broadcast_to(p, shape)[coordinates].item() for p in parameters
        ]
        raise distribution.create_parameter_error(values)


@functools.lru_cache(maxsize=64)
def _get_table(
    launcher: Launcher, stream_handle: int, distribution: Distribution, parameters: tuple[float, ...]
) -> Array:
    """Upload an inversion table. Each CUDA stream has its own copy, so the upload precedes every use."""
    table = np.zeros(TABLE_SIZE, np.int64)
    get_table_kernel(distribution)(table, parameters)
    return launcher.xp.asarray(table)


class FillPlan(NamedTuple):
    """The part of a launch that depends only on the shapes, strides and types of its arguments."""

    kernel: Kernel
    block_count: int
    extents: tuple[int, ...]
    interleave: Callable[[tuple[float, ...]], tuple[float, ...]]
    """Puts `(*extents, *other_arguments)` into the order of the kernel's parameters."""


def _create_plan(
    launcher: Launcher, distribution: Distribution, parameters: Sequence[Parameter], out: Array, locations: Locations
) -> FillPlan:
    parameters = convert_parameters(parameters, distribution.dtypes)
    layout = create_layout(out.shape, locations, [out, *parameters])
    group_size = get_group_size(distribution, out.itemsize)
    if not layout.has_consecutive_positions or (len(layout.shape) > 1 and layout.shape[-1] < group_size):
        group_size = 1
    grid, (out_operand, *operands) = create_grid(layout, group_size), layout.operands
    table = launcher.xp.empty(1, np.int64) if distribution.uses_inversion and _are_scalars(parameters) else ()
    count, values = Extent(math.prod(grid.shape)), list[float]()
    signature = flatten_arguments((count, grid, out_operand, table, layout.locations, tuple(operands)), values)
    kernel = launcher.get_kernel(
        get_fill_function(type(locations.stream), distribution, out.dtype, group_size), signature
    )
    order = np.argsort([type(value) is not Extent for value in values], kind="stable").argsort().tolist()
    extents = tuple(value for value in values if type(value) is Extent)
    return FillPlan(
        kernel, min(-(-count // BLOCK_SIZE), launcher.max_block_count), extents, operator.itemgetter(*order)
    )


def fill(
    launcher: Launcher, distribution: Distribution, parameters: Sequence[Parameter], out: Any, locations: Locations
) -> None:
    """Draw into `out` with one launch. `parameters` are valid, and broadcast to `out`."""
    if not out.size:
        return
    stream, first, position_strides, offsets, child_streams = locations
    key = [
        launcher,
        distribution,
        type(stream),
        first % MAX_GROUP_SIZE,
        position_strides,
        out.shape,
        out.strides,
        out.dtype,
    ]
    arguments = [out.data.ptr]
    if not _are_scalars(parameters):
        parameters = [
            p.copy() if not isinstance(p, (int, float)) and launcher.xp.may_share_memory(p, out) else p
            for p in convert_parameters(parameters, distribution.dtypes)
        ]
    if distribution.uses_inversion and _are_scalars(parameters):
        table = _get_table(launcher, launcher.runtime.get_stream_handle(), distribution, tuple(parameters))
        arguments.append(get_address(table))
    stream_words = list(stream)
    if child_streams is not None:
        stream_words = [get_address(child_streams) + word * 8 * child_streams.shape[1] for word in range(len(stream))]
    for value in (0 if offsets is None else offsets, first, *stream_words, *parameters):
        is_scalar = isinstance(value, (int, float))
        arguments.append(value if is_scalar else get_address(value))  # type: ignore[arg-type]
        key.append(None if is_scalar else (value.shape, value.strides, value.dtype))  # type: ignore[union-attr]
    plan = _PLANS.get(plan_key := (*key, child_streams is None))
    if plan is None:
        if len(_PLANS) >= _MAX_PLAN_COUNT:
            _PLANS.clear()
        plan = _PLANS[plan_key] = _create_plan(launcher, distribution, parameters, out, locations)
    plan.kernel.launch(plan.block_count, plan.kernel.pack(*plan.interleave((*plan.extents, *arguments))))


def create_fast_fill(
    launcher: Launcher, engine: EngineType, distribution: Distribution, dtype: np.dtype[np.generic]
) -> FastFill:
    """Return a fast path that launches the kernel of `fill` for a contiguous vector, with its layout written out."""
    runtime, reserve = launcher.runtime, get_reserve_kernel(engine, distribution)
    with runtime.activate(()) or contextlib.nullcontext():
        zeros, locations = [0] * len(distribution.dtypes), Locations(create_stream_prototype(engine), 0)
        launch, pack = _create_plan(launcher, distribution, zeros, launcher.xp.empty(1, dtype), locations).kernel
    group_size, parameters_start = get_group_size(distribution, dtype.itemsize), 1 + len(engine._fields)
    uses_inversion, max_block_count = distribution.uses_inversion, launcher.max_block_count

    def fill_vector(out: Any, state_address: int, parameters: tuple[float, ...]) -> bool:
        size = out.size
        if not size or runtime.get_current_index() != runtime.index:
            return False
        reserved = reserve(state_address, size, parameters)
        if reserved is None:
            return False
        count = -(-(reserved[0] % group_size + size) // group_size)
        if uses_inversion:
            table = _get_table(launcher, runtime.get_stream_handle(), distribution, reserved[parameters_start:])
            packed = pack(count, count, size, out.data.ptr, 1, get_address(table), 1, 0, *reserved)
        else:
            packed = pack(count, count, size, out.data.ptr, 1, 1, 0, *reserved)
        launch(min(-(-count // BLOCK_SIZE), max_block_count), packed)
        return True

    return fill_vector
