"""Strided arrays as kernel arguments: the host merges their axes, and a thread indexes them in place."""

import functools
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numba import types

from samebits.backends.cuda.intrinsics import map_tuple
from samebits.backends.cuda.launcher import Extent, Unsigned
from samebits.backends.protocol import Array, Locations, Parameter, get_c_strides
from samebits.distributions.operations import StreamLocation
from samebits.engines.philox import Philox
from samebits.engines.streams import Stream
from samebits.jit.casts import u64
from samebits.jit.decorators import (
    Implementation,
    IntrinsicDefinition,
    NumbaType,
    intrinsic,
    is_named_tuple_type,
    jit_inline,
    overload,
)
from samebits.jit.numba_api import IRBuilder, LlvmValue, LlvmValues, Signature, TargetContext, TypingContext, cgutils
from samebits.math.primitives import cast_fields_like, cast_like

type Indices = tuple[int, ...]
NO_LOCATIONS = Locations(Philox(0, 0), 0)
"""For the layout of a kernel that draws nothing."""
_SCALAR_CONVERSIONS = {"f": float, "i": int, "u": Unsigned}


class Operand(NamedTuple):
    """The element at `coordinates` is `start[dot(strides, coordinates)]`."""

    start: Any
    """A GPU array on the host, and a pointer in a kernel."""
    strides: Indices


class LocationOperands(NamedTuple):
    """`Locations` as a kernel argument."""

    strides: Indices
    offsets: "int | Operand"
    first: int
    stream_words: "tuple[int | Operand, ...]"


class Layout(NamedTuple):
    """A kernel's index space, which has at least one axis, and its arguments over that space."""

    shape: Indices
    locations: LocationOperands
    operands: "list[int | float | Operand]"
    has_consecutive_positions: bool
    """Whether the last axis runs along consecutive positions of one stream."""


def convert_stream(stream: Stream) -> Stream:
    """Return `stream` with words that a kernel receives as uint64."""
    return stream._make(map(Unsigned, stream))


def convert_parameters(parameters: Sequence[Parameter], dtypes: Sequence[np.dtype[np.generic]]) -> list[Parameter]:
    """Give each scalar the Python type that a kernel receives as its dtype, and widen float16, which Numba lacks."""
    return [
        _SCALAR_CONVERSIONS[dtype.kind](value)
        if isinstance(value, int | float | np.generic)
        else value.astype(np.float32)
        if value.dtype.char == "e"
        else value
        for value, dtype in zip(parameters, dtypes, strict=True)
    ]


def _merge_axes(
    shape: Indices, position_strides: Indices | None, arrays: tuple[tuple[Indices, Indices, int], ...]
) -> tuple[Indices, tuple[Indices, ...]]:
    """Drop axes of length 1, and merge neighbors that the positions and all arrays traverse as one axis.

    `arrays` has the shape, byte strides and item size of each array. Return the new shape, and the new strides in
    elements, of the positions and then of each array.
    """
    rows = [position_strides or get_c_strides(shape)]
    for lengths, strides, item_size in arrays:
        element_strides = (
            0 if length == 1 else stride // item_size for length, stride in zip(lengths, strides, strict=True)
        )
        rows.append((0,) * (len(shape) - len(lengths)) + tuple(element_strides))
    axes: list[tuple[int, Indices]] = []
    for axis, length in enumerate(shape):
        if length > 1:
            strides = tuple(row[axis] for row in rows)
            if axes and axes[-1][1] == tuple(stride * length for stride in strides):
                length *= axes.pop()[0]
            axes.append((length, strides))
    lengths, columns = zip(*axes or [(1, (1,) + (0,) * len(arrays))], strict=True)
    return tuple(map(Extent, lengths)), tuple(tuple(map(Extent, row)) for row in zip(*columns, strict=True))


def create_layout(shape: Indices, locations: Locations, values: Sequence[Parameter]) -> Layout:
    """Return the layout of `values`, which are scalars or arrays that broadcast to the non-empty `shape`."""
    stream, first, position_strides, offsets, child_streams = locations
    arrays: list[Array] = [value for value in values if not isinstance(value, int | float)]
    descriptions = [(array.shape, array.strides, array.itemsize) for array in arrays]
    if offsets is not None:
        descriptions.append((offsets.shape, offsets.strides, 8))
    if child_streams is not None:
        descriptions.append(((shape[0],) + (1,) * (len(shape) - 1), (1,) * len(shape), 1))
    merged_shape, (position_strides, *all_strides) = _merge_axes(shape, position_strides, tuple(descriptions))
    has_consecutive_positions = position_strides[-1] == 1 and not any(row[-1] for row in all_strides[len(arrays) :])
    strides = iter(all_strides)
    operands = [value if isinstance(value, int | float) else Operand(value, next(strides)) for value in values]
    location_operands = LocationOperands(
        position_strides,
        0 if offsets is None else Operand(offsets, next(strides)),
        Unsigned(first),
        tuple(map(Unsigned, stream))
        if child_streams is None
        else tuple([Operand(child_streams[word], all_strides[-1]) for word in range(len(stream))]),
    )
    return Layout(merged_shape, location_operands, operands, has_consecutive_positions)


@intrinsic
def unravel_index(typing_context: TypingContext, index: NumbaType, shape: NumbaType) -> IntrinsicDefinition:
    """Return the coordinates of a flat `index` in C order."""

    def codegen(context: TargetContext, builder: IRBuilder, signature: Signature, values: LlvmValues) -> LlvmValue:
        remainder, coordinates = values[0], []
        for length in cgutils.unpack_tuple(builder, values[1])[:0:-1]:
            quotient = builder.udiv(remainder, length)
            coordinates.append(builder.sub(remainder, builder.mul(quotient, length)))
            remainder = quotient
        return context.make_tuple(builder, shape, [remainder, *coordinates[::-1]])

    return shape(types.int64, shape), codegen


@intrinsic
def dot(typing_context: TypingContext, strides: NumbaType, coordinates: NumbaType) -> IntrinsicDefinition:
    """Return the sum of the products of two tuples of int64."""

    def codegen(context: TargetContext, builder: IRBuilder, signature: Signature, values: LlvmValues) -> LlvmValue:
        products = map(builder.mul, *(cgutils.unpack_tuple(builder, value) for value in values))
        return functools.reduce(builder.add, products)

    return types.int64(strides, coordinates), codegen


def load_operand(operand: int | float | Operand, coordinates: Indices) -> Any:
    """Return the element of an `Operand` at `coordinates`, or a scalar as it is."""
    raise NotImplementedError("only compiled code can load an operand")


@overload(load_operand)
def _lower_load_operand(operand: NumbaType, coordinates: NumbaType) -> Implementation:
    if is_named_tuple_type(operand, Operand):
        return lambda operand, coordinates: operand.start[dot(operand.strides, coordinates)]
    return lambda operand, coordinates: operand


@jit_inline
def load_converted[T](operand_and_prototype: tuple[Operand, T], coordinates: Indices) -> T:
    """Return an element of an operand, in the type of the prototype."""
    value: T = cast_like(operand_and_prototype[1], load_operand(operand_and_prototype[0], coordinates))
    return value


@jit_inline
def load_location(locations: LocationOperands, stream_prototype: Stream, coordinates: Indices) -> StreamLocation:
    """Return the location of the variate at `coordinates`."""
    stream = cast_fields_like(stream_prototype, map_tuple(load_operand, locations.stream_words, coordinates))
    offset = dot(locations.strides, coordinates) + load_operand(locations.offsets, coordinates)
    return StreamLocation(stream, locations.first + u64(offset), u64(0))
