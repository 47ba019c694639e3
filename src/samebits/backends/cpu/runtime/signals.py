"""Ctrl-C inside a long kernel that cannot be split into chunks."""

from llvmlite import ir
from numba import types

from samebits.jit.decorators import IntrinsicDefinition, intrinsic, jit_inline
from samebits.jit.numba_api import IRBuilder, LlvmValue, LlvmValues, Signature, TargetContext, TypingContext, cgutils


@intrinsic
def _run_signal_handlers(typing_context: TypingContext) -> IntrinsicDefinition:
    def codegen(context: TargetContext, builder: IRBuilder, signature: Signature, arguments: LlvmValues) -> LlvmValue:
        python_api, function_type = context.get_python_api(builder), ir.FunctionType(ir.IntType(32), [])
        function = cgutils.get_or_insert_function(builder.module, function_type, "PyErr_CheckSignals")
        gil_state = python_api.gil_ensure()
        has_raised = cgutils.is_not_null(builder, builder.call(function, []))
        python_api.gil_release(gil_state)
        with builder.if_then(has_raised, likely=False):
            context.call_conv.return_exc(builder)
        return context.get_dummy_value()

    return types.none(), codegen


@jit_inline
def check_signals(previous_count: int, count: int) -> None:
    """Run signal handlers, which may raise, if a loop passed a multiple of 2**22 from `previous_count` to `count`.

    Numba leaks the arrays that are live at an exception, so the caller must hold pointers only.
    """
    if (previous_count ^ count) >> 22:
        _run_signal_handlers()
