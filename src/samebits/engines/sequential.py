"""The adapter for a sequential engine. It ignores indices and tags, and returns its next words."""

from typing import NamedTuple

from llvmlite import ir
from numba import types

from samebits.engines.pcg64 import fill_pcg64_words, next_pcg64_word
from samebits.engines.streams import Block, register_engine
from samebits.jit.casts import u64
from samebits.jit.decorators import IntrinsicDefinition, NumbaType, intrinsic, jit_function, jit_inline
from samebits.jit.memory import Pointer
from samebits.jit.numba_api import (
    IRBuilder,
    LlvmValue,
    LlvmValues,
    Signature,
    TargetContext,
    TypingContext,
    cgutils,
)

REJECTION_LIMIT_MESSAGE = "expected uniform words from engine, got too many rejected attempts: the engine seems stuck"
PYTHON_FUNCTION, PCG64_FUNCTION = u64(0), u64(1)
"""The values of `Sequential.function` whose `source` is a Python callable, and the address of a PCG64 state."""


class Sequential(NamedTuple):
    function: int
    """The address of a C function `uint64 (void *source)`, or `PYTHON_FUNCTION` or `PCG64_FUNCTION`."""
    source: int
    cached_normal_address: int
    """The address of a float64 that caches the second normal of a pair, or is NaN. If it is 0, nothing is cached."""


@intrinsic
def _call_c(typing_context: TypingContext, function: NumbaType, source: NumbaType) -> IntrinsicDefinition:
    """Return `function(source)`, for the address of a C function."""

    def codegen(context: TargetContext, builder: IRBuilder, signature: Signature, values: LlvmValues) -> LlvmValue:
        function_type = ir.FunctionType(ir.IntType(64), [cgutils.voidptr_t])
        return builder.call(
            builder.inttoptr(values[0], function_type.as_pointer()), [builder.inttoptr(values[1], cgutils.voidptr_t)]
        )

    return types.uint64(types.uint64, types.uint64), codegen


@intrinsic
def _call_python(typing_context: TypingContext, source: NumbaType) -> IntrinsicDefinition:
    """Return the result of the Python callable at `source`, which must fit uint64. Its exception propagates."""

    def codegen(context: TargetContext, builder: IRBuilder, signature: Signature, values: LlvmValues) -> LlvmValue:
        python = context.get_python_api(builder)
        gil = python.gil_ensure()
        result = python.call_function_objargs(builder.inttoptr(values[0], python.pyobj), [])
        with builder.if_then(cgutils.is_null(builder, result), likely=False):
            python.gil_release(gil)
            context.call_conv.return_exc(builder)
        word = python.long_as_ulonglong(result)
        python.decref(result)
        python.gil_release(gil)
        return word

    return types.uint64(types.uint64), codegen


@jit_inline
def next_uint64(stream: Sequential) -> int:
    """Return the engine's next word."""
    if stream.function == PCG64_FUNCTION:
        return next_pcg64_word(stream.source)
    is_python = stream.function == PYTHON_FUNCTION
    word: int = _call_python(stream.source) if is_python else _call_c(stream.function, stream.source)
    return word


@jit_function
def fill_words(stream: Sequential, words: Pointer[int], count: int) -> None:
    """Store the engine's next `count` words in `words`."""
    if stream.function == PCG64_FUNCTION:
        fill_pcg64_words(stream.source, words, count)
    else:
        for i in range(count):
            words[i] = next_uint64(stream)


def _read_block(stream: Sequential, index: int, tag: int) -> Block:
    return next_uint64(stream), next_uint64(stream)


register_engine(Sequential, _read_block, lambda stream, index, tag: stream)
