"""`map_elements`, which lets one sampler serve a single position and a tile of positions.

In a tile, a value that differs between elements is a *tile expression*: a pointer to stored values, or one of the lazy
forms below, which a backend evaluates in a vector loop or in registers. A tuple of tile expressions is a tile
expression of tuples. Any other value is the same for every element.
"""

from typing import TYPE_CHECKING, Any, NamedTuple

from numba import types

from samebits.jit.casts import u64
from samebits.jit.decorators import (
    IntrinsicDefinition,
    JitFunction,
    NumbaType,
    emit_call,
    intrinsic,
    is_named_tuple_type,
    jit_inline,
)
from samebits.jit.numba_api import (
    IRBuilder,
    LlvmValue,
    LlvmValues,
    Signature,
    TargetContext,
    TypingContext,
    cgutils,
)

if TYPE_CHECKING:
    from collections.abc import Callable

type TileExpression = Any
"""Type checkers see a tile expression as one of its elements, so no static type describes it."""


class MapExpression(NamedTuple):
    """Element i is `function` applied to element i of each of `arguments`."""

    function: JitFunction
    arguments: tuple[TileExpression, ...]


class IotaExpression(NamedTuple):
    """Element i is `start + i`, as a uint64."""

    start: int


class GatherExpression(NamedTuple):
    """Element i is element `indices[i]` of `source`."""

    source: TileExpression
    indices: TileExpression


class InterleavedPairs(NamedTuple):
    """Element i is `(values[2 * i], values[2 * i + 1])`."""

    values: TileExpression


@jit_inline
def iota(start: int) -> TileExpression:
    """Return the tile expression whose element i is `start + i`."""
    return IotaExpression(u64(start))


@jit_inline
def get_first[R](fields: tuple[R, ...]) -> R:
    """Return `fields[0]`. It is for `map_elements`, since a tile expression of tuples cannot be indexed."""
    return fields[0]


@jit_inline
def get_second[R](fields: tuple[R, ...]) -> R:
    return fields[1]


@jit_inline
def select_value[T](condition: bool, if_true: T, if_false: T) -> T:
    return if_true if condition else if_false


def is_plain_tuple(numba_type: NumbaType) -> bool:
    return isinstance(numba_type, types.Tuple | types.UniTuple)


def is_tile_expression(numba_type: NumbaType) -> bool:
    """Return whether a value of `numba_type` can differ between the elements of a tile."""
    if is_plain_tuple(numba_type):
        return any(map(is_tile_expression, numba_type))
    return isinstance(numba_type, types.CPointer) or any(
        is_named_tuple_type(numba_type, cls)
        for cls in (MapExpression, IotaExpression, GatherExpression, InterleavedPairs)
    )


if TYPE_CHECKING:

    def map_elements[*Arguments, R](function: Callable[[*Arguments], R], *arguments: *Arguments) -> R:
        """Return `function(*arguments)`: evaluated now, or a `MapExpression` if an argument is a tile expression."""

else:

    @intrinsic
    def map_elements(typing_context: TypingContext, function: NumbaType, *arguments: NumbaType) -> IntrinsicDefinition:
        if any(map(is_tile_expression, arguments)):
            result_type = types.NamedTuple((function, types.Tuple(arguments)), MapExpression)
        else:
            result_type = typing_context.resolve_function_type(function, arguments, {}).return_type

        def codegen(context: TargetContext, builder: IRBuilder, signature: Signature, values: LlvmValues) -> LlvmValue:
            operands = cgutils.unpack_tuple(builder, values[1])
            if is_named_tuple_type(result_type, MapExpression):
                return context.make_tuple(
                    builder, result_type, [values[0], context.make_tuple(builder, result_type[1], operands)]
                )
            return emit_call(context, builder, function, arguments, operands)

        return result_type(function, types.StarArgTuple.from_types(arguments)), codegen


def get_element_type(typing_context: TypingContext, expression: NumbaType) -> NumbaType:
    """Return the type of the elements of an expression of the type `expression`. A scalar is its own element."""
    if isinstance(expression, types.CPointer):
        return expression.dtype
    if is_plain_tuple(expression):
        return types.Tuple([get_element_type(typing_context, field) for field in expression])
    if is_named_tuple_type(expression, MapExpression):
        argument_types = tuple(get_element_type(typing_context, expression[1]))
        return typing_context.resolve_function_type(expression[0], argument_types, {}).return_type
    if is_named_tuple_type(expression, GatherExpression):
        return get_element_type(typing_context, expression[0])
    if is_named_tuple_type(expression, InterleavedPairs):
        return types.UniTuple(expression[0].dtype, 2)
    return types.uint64 if is_named_tuple_type(expression, IotaExpression) else expression


def emit_pair_addresses(builder: IRBuilder, pairs: LlvmValue, index: LlvmValue) -> LlvmValues:
    even = builder.gep(
        builder.extract_value(pairs, 0), [builder.shl(index, index.type(1), flags=["nsw"])], inbounds=True
    )
    return [even, builder.gep(even, [index.type(1)], inbounds=True)]


def emit_element(
    context: TargetContext, builder: IRBuilder, source_type: NumbaType, source: LlvmValue, index: LlvmValue
) -> LlvmValue:
    """Emit the evaluation of element `index` of the expression `source`, and return its value."""

    def load_field(field: int, index: LlvmValue) -> LlvmValue:
        return emit_element(context, builder, source_type[field], builder.extract_value(source, field), index)

    if isinstance(source_type, types.CPointer):
        return context.unpack_value(builder, source_type.dtype, builder.gep(source, [index], inbounds=True))
    if is_plain_tuple(source_type):
        fields = [load_field(field, index) for field in range(len(source_type))]
        return context.make_tuple(builder, get_element_type(context.typing_context, source_type), fields)
    if is_named_tuple_type(source_type, MapExpression):
        argument_types = get_element_type(context.typing_context, source_type[1])
        arguments = cgutils.unpack_tuple(builder, load_field(1, index))
        return emit_call(context, builder, source_type[0], argument_types, arguments)
    if is_named_tuple_type(source_type, GatherExpression):
        return load_field(0, context.cast(builder, load_field(1, index), source_type[1].dtype, types.int64))
    if is_named_tuple_type(source_type, InterleavedPairs):
        return cgutils.pack_array(builder, [builder.load(a) for a in emit_pair_addresses(builder, source, index)])
    if is_named_tuple_type(source_type, IotaExpression):
        return builder.add(builder.extract_value(source, 0), index)
    return source


@intrinsic
def load_element(typing_context: TypingContext, expression: NumbaType, index: NumbaType) -> IntrinsicDefinition:
    """Return element `index` of `expression`."""

    def codegen(context: TargetContext, builder: IRBuilder, signature: Signature, arguments: LlvmValues) -> LlvmValue:
        return emit_element(context, builder, expression, *arguments)

    return get_element_type(typing_context, expression)(expression, types.int64), codegen
