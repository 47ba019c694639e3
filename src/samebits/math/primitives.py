"""Operations whose result is the same to the bit on every target. No other arithmetic depends on the target.

NVIDIA's compilers contract a*b+c by default, so every product, quotient and root of floats goes through a primitive,
which states its rounding mode in PTX and carries a comment for the PTX audit. Sums and differences need no primitive.
All operands have one width: mixing a float32 with a Python constant is a typing error, so write that constant with
`cast_like`.
"""

from collections.abc import Callable
from typing import TYPE_CHECKING, SupportsFloat

from llvmlite import ir
from numba import types

from samebits.jit.cpu import has_only_avx2
from samebits.jit.decorators import IntrinsicDefinition, NumbaType, intrinsic, is_gpu_target
from samebits.jit.memory import Pointer
from samebits.jit.numba_api import (
    IRBuilder,
    LlvmType,
    LlvmValue,
    LlvmValues,
    Signature,
    TargetContext,
    TypingContext,
    cgutils,
)

_PTX_INSTRUCTIONS = {"mul": "mul.rn", "div": "div.rn", "fma": "fma.rn", "sqrt": "sqrt.rn", "floor": "cvt.rmi.f64"}


def _emit_ptx(
    builder: IRBuilder, function_type: LlvmType, instruction: str, constraints: str, operands: LlvmValues
) -> LlvmValue:
    """Emit one PTX `instruction`. It is marked as pure, so that positions that share a block compute it once."""
    return builder.call(
        ir.InlineAsm(function_type, instruction, constraints, False), operands, attrs=("readnone", "nounwind")
    )


def _emit_rounded(operation: str, builder: IRBuilder, operands: LlvmValues) -> LlvmValue:
    """Emit the IEEE 754 `operation` on `operands`, in a form that the target cannot contract or approximate."""
    float_type = operands[0].type
    function_type = ir.FunctionType(float_type, [float_type] * len(operands))
    suffix, register = ("f64", "d") if isinstance(float_type, ir.DoubleType) else ("f32", "f")
    if is_gpu_target(builder):
        placeholders = ", ".join(f"${i}" for i in range(len(operands) + 1))
        constraints = "=" + ",".join(register * (len(operands) + 1))
        return _emit_ptx(
            builder,
            function_type,
            f"{_PTX_INSTRUCTIONS[operation]}.{suffix} {placeholders}; // strict",
            constraints,
            operands,
        )
    if operation in ("mul", "div"):
        return getattr(builder, "f" + operation)(*operands)
    function = cgutils.get_or_insert_function(builder.module, function_type, f"llvm.{operation}.{suffix}")
    return builder.call(function, operands)


def _define_float_operation(
    emit: Callable[[IRBuilder, LlvmValues], LlvmValue], *operand_types: NumbaType
) -> IntrinsicDefinition | None:
    if not isinstance(operand_types[0], types.Float) or len(set(operand_types)) > 1:
        return None
    return operand_types[0](*operand_types), lambda context, builder, signature, operands: emit(builder, operands)


def _define_arithmetic(operation: str, *operand_types: NumbaType) -> IntrinsicDefinition | None:
    return _define_float_operation(
        lambda builder, operands: _emit_rounded(operation, builder, operands), *operand_types
    )


def _define_selection(comparison: str, *operand_types: NumbaType) -> IntrinsicDefinition | None:
    return _define_float_operation(
        lambda builder, pair: builder.select(builder.fcmp_ordered(comparison, *pair), *pair), *operand_types
    )


@intrinsic
def _mul(typing_context: TypingContext, a: NumbaType, b: NumbaType) -> IntrinsicDefinition | None:
    return _define_arithmetic("mul", a, b)


@intrinsic
def _div(typing_context: TypingContext, a: NumbaType, b: NumbaType) -> IntrinsicDefinition | None:
    return _define_arithmetic("div", a, b)


@intrinsic
def _fma(typing_context: TypingContext, a: NumbaType, b: NumbaType, c: NumbaType) -> IntrinsicDefinition | None:
    return _define_arithmetic("fma", a, b, c)


@intrinsic
def _sqrt(typing_context: TypingContext, x: NumbaType) -> IntrinsicDefinition | None:
    return _define_arithmetic("sqrt", x)


@intrinsic
def _floor(typing_context: TypingContext, x: NumbaType) -> IntrinsicDefinition | None:
    return _define_arithmetic("floor", x) if x == types.float64 else None


@intrinsic
def _minimum(typing_context: TypingContext, a: NumbaType, b: NumbaType) -> IntrinsicDefinition | None:
    """Return `a if a < b else b`, so a NaN in `a` gives `b`."""
    return _define_selection("<", a, b)


@intrinsic
def _maximum(typing_context: TypingContext, a: NumbaType, b: NumbaType) -> IntrinsicDefinition | None:
    """Return `a if a > b else b`, so a NaN in `a` gives `b`."""
    return _define_selection(">", a, b)


@intrinsic
def _to_int(typing_context: TypingContext, x: NumbaType) -> IntrinsicDefinition:
    """Truncate `x` to int64. Targets differ out of range, so `x` is clamped first, and NaN gives -2**63."""

    def codegen(context: TargetContext, builder: IRBuilder, signature: Signature, operands: LlvmValues) -> LlvmValue:
        value = operands[0]
        for comparison, bound in ((">", value.type(-(2.0**63))), ("<", value.type(2.0**63 - 1024))):
            value = builder.select(builder.fcmp_ordered(comparison, value, bound), value, bound)
        return builder.fptosi(value, ir.IntType(64))

    return types.int64(types.float64), codegen


@intrinsic
def _get_signed_exponent(typing_context: TypingContext, word: NumbaType) -> IntrinsicDefinition:
    """Return the top 12 bits of the uint64 `word`, read as a signed integer, as a float64."""

    def codegen(context: TargetContext, builder: IRBuilder, signature: Signature, operands: LlvmValues) -> LlvmValue:
        i64, f64 = ir.IntType(64), ir.DoubleType()
        if is_gpu_target(builder) or not has_only_avx2():
            return builder.sitofp(builder.ashr(operands[0], i64(52)), f64)
        # AVX2 cannot convert an int64, so the field plus 2048 becomes the low bits of the float 2**52.
        biased = builder.xor(builder.lshr(operands[0], i64(52)), i64(0x4330000000000800))
        return builder.fsub(builder.bitcast(biased, f64), f64(2.0**52 + 2048))

    return types.float64(types.uint64), codegen


@intrinsic
def _polynomial(typing_context: TypingContext, x: NumbaType, coefficients: NumbaType) -> IntrinsicDefinition:
    """Evaluate `coefficients`, highest power first, at `x` by Horner's rule with fma."""

    def codegen(context: TargetContext, builder: IRBuilder, signature: Signature, operands: LlvmValues) -> LlvmValue:
        terms = cgutils.unpack_tuple(builder, operands[1])
        total, *rest = (context.cast(builder, term, coefficients.dtype, x) for term in terms)
        for term in rest:
            total = _emit_rounded("fma", builder, [total, operands[0], term])
        return total

    return x(x, coefficients), codegen


def _define_bitcast(source: NumbaType, target: NumbaType) -> IntrinsicDefinition:
    def codegen(context: TargetContext, builder: IRBuilder, signature: Signature, operands: LlvmValues) -> LlvmValue:
        return builder.bitcast(operands[0], context.get_value_type(target))

    return target(source), codegen


@intrinsic
def _to_bits(typing_context: TypingContext, x: NumbaType) -> IntrinsicDefinition:
    return _define_bitcast(x, types.uint64 if x.bitwidth == 64 else types.uint32)


@intrinsic
def _from_bits(typing_context: TypingContext, word: NumbaType) -> IntrinsicDefinition:
    return _define_bitcast(word, types.float64 if word.bitwidth == 64 else types.float32)


@intrinsic
def _cast_like(typing_context: TypingContext, prototype: NumbaType, value: NumbaType) -> IntrinsicDefinition:
    """Return `value` cast to the type of `prototype`."""
    return prototype(prototype, prototype), lambda context, builder, signature, operands: operands[1]


@intrinsic
def _cast_fields_like(typing_context: TypingContext, prototype: NumbaType, fields: NumbaType) -> IntrinsicDefinition:
    """Return the tuple `fields` as a named tuple of the type of `prototype`."""

    def codegen(context: TargetContext, builder: IRBuilder, signature: Signature, values: LlvmValues) -> LlvmValue:
        typed_fields = zip(cgutils.unpack_tuple(builder, values[1]), fields, prototype, strict=True)
        return context.make_tuple(builder, prototype, [context.cast(builder, *field) for field in typed_fields])

    return prototype(prototype, fields), codegen


@intrinsic
def _select_by_bit_width(
    typing_context: TypingContext, prototype: NumbaType, for_64: NumbaType, for_32: NumbaType
) -> IntrinsicDefinition:
    """Return `for_64` or `for_32`, according to the width of `prototype`. The two may differ in type."""
    index, result_type = (1, for_64) if prototype.bitwidth == 64 else (2, for_32)
    return result_type(prototype, for_64, for_32), lambda context, builder, signature, operands: operands[index]


@intrinsic
def _bit_width(typing_context: TypingContext, prototype: NumbaType) -> IntrinsicDefinition:
    return types.uint64(prototype), lambda context, builder, signature, operands: ir.IntType(64)(prototype.bitwidth)


@intrinsic
def _mul32(typing_context: TypingContext, a: NumbaType, b: NumbaType) -> IntrinsicDefinition:
    """Return the 64-bit product of the low 32 bits of `a` and `b`, which is one instruction on every target."""

    def codegen(context: TargetContext, builder: IRBuilder, signature: Signature, operands: LlvmValues) -> LlvmValue:
        i32, i64 = ir.IntType(32), ir.IntType(64)
        if is_gpu_target(builder):
            halves = [builder.trunc(operand, i32) for operand in operands]
            return _emit_ptx(builder, ir.FunctionType(i64, [i32, i32]), "mul.wide.u32 $0, $1, $2;", "=l,r,r", halves)
        return builder.mul(*(builder.and_(operand, i64(0xFFFFFFFF)) for operand in operands))

    return types.uint64(types.uint64, types.uint64), codegen


@intrinsic
def _unlikely(typing_context: TypingContext, condition: NumbaType) -> IntrinsicDefinition:
    """Return `condition`, with a hint to the optimizer that it is usually false."""

    def codegen(context: TargetContext, builder: IRBuilder, signature: Signature, values: LlvmValues) -> LlvmValue:
        function_type = ir.FunctionType(cgutils.bool_t, [cgutils.bool_t] * 2)
        expect = cgutils.get_or_insert_function(builder.module, function_type, "llvm.expect.i1")
        return builder.call(expect, [values[0], cgutils.false_bit])

    return types.boolean(types.boolean), codegen


@intrinsic
def _as_pointer(typing_context: TypingContext, address: NumbaType, prototype: NumbaType) -> IntrinsicDefinition:
    """Return `address`, an integer or a pointer, as a pointer to values of the type of `prototype`."""
    pointer_type = types.CPointer(prototype)

    def codegen(context: TargetContext, builder: IRBuilder, signature: Signature, values: LlvmValues) -> LlvmValue:
        convert = builder.bitcast if isinstance(address, types.CPointer) else builder.inttoptr
        return convert(values[0], context.get_value_type(pointer_type))

    return pointer_type(address, prototype), codegen


mul: Callable[[SupportsFloat, SupportsFloat], float] = _mul
div: Callable[[SupportsFloat, SupportsFloat], float] = _div
fma: Callable[[SupportsFloat, SupportsFloat, SupportsFloat], float] = _fma
sqrt: Callable[[SupportsFloat], float] = _sqrt
floor: Callable[[float], float] = _floor
minimum: Callable[[float, float], float] = _minimum
maximum: Callable[[float, float], float] = _maximum
to_int: Callable[[float], int] = _to_int
get_signed_exponent: Callable[[int], float] = _get_signed_exponent
polynomial: Callable[[float, tuple[float, ...]], float] = _polynomial
to_bits: Callable[[float], int] = _to_bits
from_bits: Callable[[int], float] = _from_bits
bit_width: Callable[[float], int] = _bit_width
mul32: Callable[[int, int], int] = _mul32
unlikely: Callable[[bool], bool] = _unlikely

if TYPE_CHECKING:

    def cast_like[T](prototype: T, value: float, /) -> T: ...
    def cast_fields_like[T](prototype: T, fields: tuple[int, ...], /) -> T: ...
    def select_by_bit_width[T](prototype: float, for_64: T, for_32: T, /) -> T: ...
    def as_pointer[T](address: object, prototype: T, /) -> Pointer[T]: ...

else:
    cast_like, cast_fields_like = _cast_like, _cast_fields_like
    select_by_bit_width, as_pointer = _select_by_bit_width, _as_pointer
