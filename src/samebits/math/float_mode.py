"""The calling thread's floating-point mode. Other libraries enable flush-to-zero, which would change results."""

from llvmlite import ir
from numba import types

from samebits.jit.casts import u64
from samebits.jit.compiler import lazy_kernel
from samebits.jit.decorators import IntrinsicDefinition, NumbaType, intrinsic, jit_inline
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

_I32, _I64 = ir.IntType(32), ir.IntType(64)
_X86_FLAGS = 0xE040  # MXCSR: flush to zero, the rounding mode, and denormals are zero
_ARM_FLAGS = 0x1C00003  # FPCR: the same three, and alternate handling


def _targets_arm(builder: IRBuilder) -> bool:
    return bool(builder.module.triple.startswith(("aarch64", "arm64")))


def _emit_llvm_call(builder: IRBuilder, name: str, return_type: LlvmType, *arguments: LlvmValue) -> LlvmValue:
    function_type = ir.FunctionType(return_type, [argument.type for argument in arguments])
    return builder.call(cgutils.get_or_insert_function(builder.module, function_type, name), arguments)


def _emit_read_register(builder: IRBuilder) -> LlvmValue:
    if _targets_arm(builder):
        return _emit_llvm_call(builder, "llvm.aarch64.get.fpcr", _I64)
    slot = cgutils.alloca_once(builder, _I32)
    _emit_llvm_call(builder, "llvm.x86.sse.stmxcsr", ir.VoidType(), slot)
    return builder.zext(builder.load(slot), _I64)


def _emit_read_flags(builder: IRBuilder) -> LlvmValue:
    return builder.and_(_emit_read_register(builder), _I64(_ARM_FLAGS if _targets_arm(builder) else _X86_FLAGS))


@intrinsic
def _get_flags(typing_context: TypingContext) -> IntrinsicDefinition:
    return types.uint64(), lambda context, builder, signature, values: _emit_read_flags(builder)


@intrinsic
def _set_flags(typing_context: TypingContext, flags: NumbaType) -> IntrinsicDefinition:
    def codegen(context: TargetContext, builder: IRBuilder, signature: Signature, values: LlvmValues) -> LlvmValue:
        register = builder.or_(builder.xor(_emit_read_register(builder), _emit_read_flags(builder)), values[0])
        if _targets_arm(builder):
            _emit_llvm_call(builder, "llvm.aarch64.set.fpcr", ir.VoidType(), register)
        else:
            slot = cgutils.alloca_once_value(builder, builder.trunc(register, _I32))
            _emit_llvm_call(builder, "llvm.x86.sse.ldmxcsr", ir.VoidType(), slot)
        return context.get_dummy_value()

    return types.none(types.uint64), codegen


@jit_inline
def is_default_float_mode() -> bool:
    """Return whether this thread rounds to nearest with gradual underflow."""
    return bool(_get_flags() == u64(0))


@lazy_kernel(types.uint64, nogil=False)
def _swap_flags(flags: int) -> int:
    """Set the mode bits of the control register to `flags`, and return their previous value."""
    previous_flags: int = _get_flags()
    if previous_flags != flags:
        _set_flags(flags)
    return previous_flags


class DefaultFloatMode:
    """A context manager that sets round-to-nearest and gradual underflow, and restores the thread's mode on exit."""

    __slots__ = ("_previous_flags",)

    def __enter__(self) -> None:
        self._previous_flags = _swap_flags()(0)

    def __exit__(self, *exception: object) -> None:
        if self._previous_flags:
            _swap_flags()(self._previous_flags)
