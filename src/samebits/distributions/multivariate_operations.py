"""The operations that only multivariate samplers use, and their scalar lowering."""

from collections.abc import Callable
from typing import Any, NamedTuple

from samebits.distributions.operations import SamplerContext, StreamLocation, sampler_operation
from samebits.engines.counter_layout import COMPONENT
from samebits.engines.streams import derive_stream
from samebits.jit.casts import u64
from samebits.jit.decorators import Implementation, NumbaType, is_named_tuple_type, jit_inline, overload
from samebits.jit.expressions import is_tile_expression, map_elements
from samebits.jit.memory import Pointer
from samebits.math.primitives import as_pointer

type Component = Any
"""A float64 or an int64, depending on the distribution."""
type ComponentSampler = Callable[[SamplerContext, float, float], float]


class ComponentBuffer(NamedTuple):
    """The memory of a variate. Component j is at `start[j * stride]`, and the variates of a tile are adjacent."""

    start: Pointer[Component]
    stride: int


class ParameterMatrix(NamedTuple):
    """A C-contiguous matrix of parameters, with a column for each component."""

    address: int
    """A tile expression, if each variate has its own matrix."""
    height: int
    width: int


@jit_inline
def _load_at_address[T](address: int, index: int, prototype: T) -> T:
    return as_pointer(address, prototype)[index]


@jit_inline
def load_parameter(table: ParameterMatrix, row: int, j: int, prototype: Component = 0.0) -> Component:
    """Return `table[row, j]`, read as the type of `prototype`."""
    return map_elements(_load_at_address, table.address, row * table.width + j, prototype)


@sampler_operation
def derive_component_context(context: SamplerContext, j: int) -> SamplerContext:
    """Return the same positions in the stream of component `j`. It invalidates all earlier tile expressions."""
    return StreamLocation(derive_stream(context.stream, u64(j), COMPONENT), context.position, context.tag)


@sampler_operation
def load_component(context: SamplerContext, components: ComponentBuffer, j: int) -> Component:
    """Return component `j` of the variate."""
    return components.start[j * components.stride]


@sampler_operation
def store_component(context: SamplerContext, components: ComponentBuffer, j: int, value: Component) -> None:
    """Set component `j` of the variate to `value`."""
    components.start[j * components.stride] = value


def any_element(context: SamplerContext, condition: bool) -> bool:
    """Return whether `condition` holds for any element. Code that it guards must be a no-op for the other elements."""
    return condition


overload(any_element)(lambda context, condition: None if is_tile_expression(condition) else any_element)


@sampler_operation
def for_each_element(
    context: SamplerContext,
    function: Callable[[ComponentBuffer, ParameterMatrix, tuple[int, int, int]], None],
    components: ComponentBuffer,
    table: ParameterMatrix,
    arguments: tuple[int, int, int],
) -> None:
    """Call `function(components, table, arguments)` for each element in turn, with no tile expression as argument."""
    function(components, table, arguments)


def sample_components(
    context: SamplerContext, sampler: ComponentSampler, components: ComponentBuffer, table: ParameterMatrix
) -> None:
    """Draw each component j from `sampler` with the parameters `table[0, j]` and `table[1, 0]`."""
    for j in range(table.width):
        value = sampler(derive_component_context(context, j), load_parameter(table, 0, j), load_parameter(table, 1, 0))
        store_component(context, components, j, value)


@overload(sample_components)
def _overload_sample_components(
    context: NumbaType, sampler: NumbaType, components: NumbaType, table: NumbaType
) -> Implementation:
    """A backend may vectorize over the components of another type of buffer."""
    return sample_components if is_named_tuple_type(components, ComponentBuffer) else None
