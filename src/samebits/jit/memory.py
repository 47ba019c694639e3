"""Raw pointers and bit scans for kernels. Unlike an array, a pointer brings no reference counting into a loop."""

import ctypes
from typing import Protocol

import numpy as np
from llvmlite import ir
from numba import types
from numpy.typing import NDArray

from samebits.jit.decorators import IntrinsicDefinition, NumbaType, intrinsic
from samebits.jit.numba_api import IRBuilder, LlvmValue, LlvmValues, Signature, TargetContext, TypingContext, cgutils

_I32, _I64 = ir.IntType(32), ir.IntType(64)


class Pointer[T](Protocol):
    """A raw pointer in compiled code. Indices are not checked, and a negative one does not wrap around."""

    def __getitem__(self, index: int, /) -> T: ...

    def __setitem__(self, index: int, value: T, /) -> None: ...


def get_array_address(array: NDArray[np.generic]) -> int:
    """Return the address of a writable, contiguous, non-empty `array`, three times as fast as `array.ctypes`."""
    return ctypes.addressof(ctypes.c_char.from_buffer(array))


def _emit_offset(
    context: TargetContext, builder: IRBuilder, base_type: NumbaType, base: LlvmValue, offset: LlvmValue
) -> LlvmValue:
    data = context.make_array(base_type)(context, builder, base).data if isinstance(base_type, types.Array) else base
    return builder.gep(data, [offset])


@intrinsic
def offset_pointer(typing_context: TypingContext, base: NumbaType, offset: NumbaType) -> IntrinsicDefinition:
    """Return a pointer to item `offset` of `base`, which is a pointer or a contiguous array."""

    def codegen(context: TargetContext, builder: IRBuilder, signature: Signature, arguments: LlvmValues) -> LlvmValue:
        return _emit_offset(context, builder, base, *arguments)

    return types.CPointer(base.dtype)(base, types.int64), codegen


@intrinsic
def get_pointer_address(typing_context: TypingContext, pointer: NumbaType) -> IntrinsicDefinition:
    """Return `pointer` as a uint64, which `map_elements` treats as a scalar."""
    return types.uint64(pointer), lambda context, builder, signature, arguments: builder.ptrtoint(arguments[0], _I64)


@intrinsic
def offset_arrays(typing_context: TypingContext, fields: NumbaType, offset: NumbaType) -> IntrinsicDefinition:
    """Return the tuple `fields`, with each array or pointer replaced by a pointer to its item `offset`."""
    result_type = types.Tuple([types.CPointer(f.dtype) if isinstance(f, types.Array) else f for f in fields])

    def codegen(context: TargetContext, builder: IRBuilder, signature: Signature, arguments: LlvmValues) -> LlvmValue:
        values = [
            _emit_offset(context, builder, field_type, value, arguments[1])
            if isinstance(field_type, types.Array | types.CPointer)
            else value
            for field_type, value in zip(fields, cgutils.unpack_tuple(builder, arguments[0]), strict=True)
        ]
        return context.make_tuple(builder, result_type, values)

    return result_type(fields, types.int64), codegen


@intrinsic
def load_strided(
    typing_context: TypingContext, prototype: NumbaType, pointer: NumbaType, stride: NumbaType
) -> IntrinsicDefinition:
    """Return a homogeneous tuple of the type of `prototype`, whose field j is `pointer[j * stride]`."""

    def codegen(context: TargetContext, builder: IRBuilder, signature: Signature, arguments: LlvmValues) -> LlvmValue:
        offsets = (builder.mul(arguments[2], _I64(field)) for field in range(len(prototype)))
        return context.make_tuple(builder, prototype, [builder.load(builder.gep(arguments[1], [i])) for i in offsets])

    return prototype(prototype, pointer, types.int64), codegen


@intrinsic
def memmove(
    typing_context: TypingContext, target: NumbaType, source: NumbaType, count: NumbaType
) -> IntrinsicDefinition:
    """Copy `count` items from the pointer `source` to the pointer `target`. The regions may overlap."""

    def codegen(context: TargetContext, builder: IRBuilder, signature: Signature, arguments: LlvmValues) -> LlvmValue:
        cgutils.raw_memmove(builder, *arguments, target.dtype.bitwidth // 8)
        return context.get_dummy_value()

    return types.none(target, target, types.int64), codegen


def emit_prefetch(builder: IRBuilder, pointer: LlvmValue) -> None:
    function_type = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, _I32, _I32, _I32])
    function = cgutils.get_or_insert_function(builder.module, function_type, "llvm.prefetch.p0")
    builder.call(function, [builder.bitcast(pointer, cgutils.voidptr_t), _I32(1), _I32(3), _I32(1)])


@intrinsic
def prefetch(typing_context: TypingContext, pointer: NumbaType) -> IntrinsicDefinition:
    """Start to fetch the cache line at `pointer`, for writing."""

    def codegen(context: TargetContext, builder: IRBuilder, signature: Signature, arguments: LlvmValues) -> LlvmValue:
        emit_prefetch(builder, arguments[0])
        return context.get_dummy_value()

    return types.none(pointer), codegen


@intrinsic
def compare_and_swap(
    typing_context: TypingContext, pointer: NumbaType, expected: NumbaType, desired: NumbaType
) -> IntrinsicDefinition:
    """Atomically store `desired` at `pointer` if the uint64 there equals `expected`, and return whether it did."""

    def codegen(context: TargetContext, builder: IRBuilder, signature: Signature, arguments: LlvmValues) -> LlvmValue:
        return builder.extract_value(builder.cmpxchg(*arguments, "monotonic"), 1)

    return types.boolean(pointer, types.uint64, types.uint64), codegen


@intrinsic
def get_zero_byte_mask(typing_context: TypingContext, pointer: NumbaType) -> IntrinsicDefinition:
    """Read 64 bytes at `pointer`, and return a uint64 whose bit j is set if byte j is zero."""

    def codegen(context: TargetContext, builder: IRBuilder, signature: Signature, arguments: LlvmValues) -> LlvmValue:
        vector_type = ir.VectorType(ir.IntType(8), 64)
        vector = builder.load(builder.bitcast(arguments[0], vector_type.as_pointer()), align=1)
        return builder.bitcast(builder.icmp_unsigned("==", vector, vector_type(None)), _I64)

    return types.uint64(pointer), codegen


@intrinsic
def count_trailing_zeros(typing_context: TypingContext, word: NumbaType) -> IntrinsicDefinition:
    """Return the index of the lowest set bit of the uint64 `word`, or 64 if it is zero."""

    def codegen(context: TargetContext, builder: IRBuilder, signature: Signature, arguments: LlvmValues) -> LlvmValue:
        return builder.cttz(arguments[0], cgutils.false_bit)

    return types.int64(types.uint64), codegen
