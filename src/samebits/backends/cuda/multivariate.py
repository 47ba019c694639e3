"""The kernel for multivariate distributions. A thread draws one variate at a time, with the scalar lowering."""

import functools
import math
from typing import Any

from samebits.backends.cuda.launcher import Launcher, ThreadFunction
from samebits.backends.cuda.operands import (
    Indices,
    LocationOperands,
    Operand,
    create_layout,
    dot,
    load_converted,
    load_location,
    unravel_index,
)
from samebits.backends.cuda.runtime import BLOCK_SIZE
from samebits.backends.protocol import Array, Locations
from samebits.distributions.multivariate import MultivariateDistribution, MultivariateParameters
from samebits.distributions.multivariate_operations import ComponentBuffer, ParameterMatrix
from samebits.engines.streams import EngineType, create_stream_prototype
from samebits.jit.decorators import jit_closure
from samebits.jit.memory import get_pointer_address, offset_pointer

_MAX_SCRATCH_SIZE = 1 << 26


@functools.cache
def _get_fill_function(engine: EngineType, distribution: MultivariateDistribution) -> ThreadFunction:
    sampler, stream_prototype = distribution.sampler, create_stream_prototype(engine)

    def fill(
        thread_index: int,
        thread_count: int,
        count: int,
        shape: Indices,
        locations: LocationOperands,
        operands: tuple[Operand, Operand, Any],
        table_shape: tuple[int, int],
        out_stride: int,
        scratch: Any,
        scratch_stride: int,
    ) -> None:
        """Threads beyond `scratch_stride` are idle, since they have no column of `scratch`."""
        (out, table, trials), (height, width) = operands, table_shape
        components, index = ComponentBuffer(offset_pointer(scratch, thread_index), scratch_stride), thread_index
        while index < count and thread_index < scratch_stride:
            coordinates = unravel_index(index, shape)
            address = get_pointer_address(offset_pointer(table.start, dot(table.strides, coordinates)))
            location = load_location(locations, stream_prototype, coordinates)
            sampler(
                location,
                components,
                ParameterMatrix(address, height, width),
                (load_converted((trials, 0), coordinates),),
            )
            variate = offset_pointer(out.start, dot(out.strides, coordinates))
            for j in range(width):
                variate[j * out_stride] = components.start[j * scratch_stride]
            index += min(thread_count, scratch_stride)

    return jit_closure(fill, engine, sampler.__qualname__)


def fill_multivariate(launcher: Launcher, parameters: MultivariateParameters, out: Array, locations: Locations) -> None:
    """Draw into `out`, whose last axis holds the components, with one launch."""
    if not out.size:
        return
    xp, (distribution, table, (trials,)) = launcher.xp, parameters
    if not isinstance(trials, int) and xp.may_share_memory(trials, out):
        trials = trials.copy()
    table, count = xp.ascontiguousarray(table), math.prod(out.shape[:-1])
    height, width = table.shape[-2:]
    layout = create_layout(out.shape[:-1], locations, [out[..., 0], table[..., 0, 0], trials])
    component_count = width + distribution.get_scratch_size(height, width)
    thread_count = max(min(count, _MAX_SCRATCH_SIZE // component_count, launcher.max_block_count * BLOCK_SIZE), 1)
    launcher.launch(
        _get_fill_function(type(locations.stream), distribution),
        count,
        layout.shape,
        layout.locations,
        tuple(layout.operands),
        (height, width),
        out.strides[-1] // out.itemsize,
        xp.empty(component_count * thread_count, distribution.component_dtype),
        thread_count,
        max_block_count=-(-thread_count // BLOCK_SIZE),
    )
