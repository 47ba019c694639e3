"""The compile options, and the decorators that apply them."""

import hashlib
from collections.abc import Callable, Iterable
from typing import Any, cast

from numba import extending, types

from samebits.jit.link_only import LinkOnly
from samebits.jit.numba_api import IRBuilder, LlvmValue, LlvmValues, Signature, TargetContext, TypingContext, cgutils

type NumbaType = types.Type
type JitFunction = Callable[..., Any]
"""A function that compiled code calls, whose types Numba infers for each caller."""
type Codegen = Callable[[TargetContext, IRBuilder, Signature, LlvmValues], LlvmValue]
type IntrinsicDefinition = tuple[Signature, Codegen]
"""What an intrinsic returns: its signature, and the function that emits its code."""
type Implementation = JitFunction | None
"""What an overload returns: the function to compile, or None if it does not apply to the argument types."""

# A callee inherits its caller's fastmath, unless it sets the option itself and does not have inline="always".
JIT_OPTIONS = {"error_model": "numpy", "fastmath": False}


def overload[F: JitFunction](function: JitFunction, *, inline: bool = True) -> Callable[[F], F]:
    """Decorate a function that maps argument types to an `Implementation` of `function`, on the CPU and on CUDA."""

    def register(select_implementation: F) -> F:
        options = {"forceinline": inline, **JIT_OPTIONS}
        cpu_options = {"pipeline_class": LinkOnly, "no_cfunc_wrapper": True, **options}
        extending.overload(function, jit_options=cpu_options, strict=False, target="cpu")(select_implementation)
        extending.overload(function, jit_options=options, strict=False, target="cuda")(select_implementation)
        return select_implementation

    return register


def jit_inline[F: JitFunction](function: F) -> F:
    """Let compiled code on any target call `function`. It is inlined, so that loops around it vectorize."""
    overload(function)(lambda *argument_types: function)
    return function


def jit_closure[F: JitFunction](function: F, *key_parts: object) -> F:
    """As `jit_inline`, for a closure. `key_parts` identify its captured values, and make its symbol name unique."""
    function.__qualname__ += "_" + hashlib.sha256(repr(key_parts).encode()).hexdigest()[:24]
    return jit_inline(function)


def jit_function[F: JitFunction](function: F) -> F:
    """As `jit_inline` without forced inlining, for a `function` that contains a loop."""
    overload(function, inline=False)(lambda *argument_types: function)
    return function


def intrinsic(definition: Callable[..., IntrinsicDefinition | None]) -> JitFunction:
    """Define a function by the LLVM code that it emits. `definition` returns None to reject the argument types."""
    return cast(JitFunction, extending.intrinsic(definition))


def is_gpu_target(builder: IRBuilder) -> bool:
    return bool(builder.module.triple.startswith("nvptx"))


def emit_call(
    context: TargetContext,
    builder: IRBuilder,
    function: NumbaType,
    argument_types: Iterable[NumbaType],
    arguments: LlvmValues,
) -> LlvmValue:
    """Emit a call of a `jit_inline` function from an intrinsic, and return its result.

    `function` is resolved again, since Numba stores one implementation for each signature, possibly another target's.
    """
    signature = context.typing_context.resolve_function_type(function, tuple(argument_types), {})
    return context.get_function(function, signature)(builder, arguments)


@intrinsic
def repeat_unrolled(
    typing_context: TypingContext, function: NumbaType, count: NumbaType, state: NumbaType
) -> IntrinsicDefinition | None:
    """Return `state` after a constant `count` of `state = function(state)`.

    An inner loop would not vectorize on the CPU. On a GPU it stays a loop, which compiles ChaCha20 five times faster.
    """
    if not isinstance(count, types.IntegerLiteral):
        return None

    def codegen(context: TargetContext, builder: IRBuilder, signature: Signature, arguments: LlvmValues) -> LlvmValue:
        value = arguments[2]
        if is_gpu_target(builder):
            slot = cgutils.alloca_once_value(builder, value)
            with cgutils.for_range(builder, context.get_constant(types.int32, count.literal_value)):
                builder.store(emit_call(context, builder, function, [state], [builder.load(slot)]), slot)
            return builder.load(slot)
        for _ in range(count.literal_value):
            value = emit_call(context, builder, function, [state], [value])
        return value

    return state(function, count, state), codegen


def is_named_tuple_type(numba_type: NumbaType, cls: type) -> bool:
    """Return whether `numba_type` is the type of an instance of the named tuple class `cls`."""
    return isinstance(numba_type, types.BaseNamedTuple) and numba_type.instance_class is cls
