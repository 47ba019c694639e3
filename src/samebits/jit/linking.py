"""Emit code into a user's compiled function, and call a cached kernel from there."""

from collections.abc import Callable

from llvmlite import ir
from numba import extending, types
from numba.core.typing.templates import infer_global, make_intrinsic_template

from samebits.jit.compiler import Kernel, get_compile_result
from samebits.jit.decorators import IntrinsicDefinition, JitFunction, NumbaType, intrinsic
from samebits.jit.numba_api import IRBuilder, LlvmValue, LlvmValues, Signature, TargetContext, TypingContext, cgutils


def register_cpu_intrinsic(function: JitFunction, definition: Callable[..., IntrinsicDefinition | None]) -> None:
    """Make `definition` the CPU's implementation of `function`. Later overloads apply where it returns None.

    Unlike an overload, an intrinsic emits its code in the calling function, so it can allocate in that frame.
    """
    template = make_intrinsic_template(function, definition, function.__name__, kwargs={"target": "cpu"})
    infer_global(function, types.Function(template))


class _Freeze(ir.Instruction):  # type: ignore[misc]
    """LLVM's `freeze`, which replaces poison by an arbitrary value. llvmlite's builder lacks it."""

    def descr(self, buffer: list[str]) -> None:
        buffer.append(f"freeze {self.type} {self.operands[0].get_reference()}\n")


def emit_is_unchanged(builder: IRBuilder, scalars: LlvmValues) -> LlvmValue:
    """Return whether the numbers among `scalars` have the same bits as when this code last ran in the same frame.

    The first result in a frame is arbitrary. That lets LLVM remove the comparison of a loop-invariant number.
    """
    is_unchanged = cgutils.true_bit
    for scalar in scalars:
        if isinstance(scalar.type, ir.FloatType | ir.DoubleType):
            scalar = builder.bitcast(scalar, ir.IntType(32 if isinstance(scalar.type, ir.FloatType) else 64))
        if isinstance(scalar.type, ir.IntType):
            with builder.goto_entry_block():
                previous = builder.alloca(scalar.type)
                builder.store(ir.FormattedConstant(scalar.type, "poison"), previous)
            is_unchanged = builder.and_(is_unchanged, builder.icmp_unsigned("==", builder.load(previous), scalar))
            builder.store(scalar, previous)
    frozen = _Freeze(builder.block, cgutils.bool_t, "freeze", [is_unchanged])
    builder._insert(frozen)
    return frozen


class KernelType(types.Opaque):  # type: ignore[misc]
    """The Numba type of one kernel from `compile_kernel`. Its value is a dummy."""

    def __init__(self, kernel: Kernel) -> None:
        self.result = get_compile_result(kernel)
        super().__init__(self.result.fndesc.qualname)


extending.register_model(KernelType)(extending.models.OpaqueModel)


@intrinsic
def try_fill_by_kernel(
    typing_context: TypingContext, kernel: NumbaType, out: NumbaType, size: NumbaType, arguments: NumbaType
) -> IntrinsicDefinition:
    """Return `kernel(vector, *arguments)` for the vector of `size` items at the pointer `out`, or False if it raises.

    The kernel's code is linked into the caller, which therefore stays valid in Numba's own cache.
    """
    result = kernel.result
    vector_type, *argument_types = result.signature.args

    def codegen(context: TargetContext, builder: IRBuilder, signature: Signature, values: LlvmValues) -> LlvmValue:
        vector = context.make_array(vector_type)(context, builder)
        item_size = context.get_constant(types.intp, vector_type.dtype.bitwidth // 8)
        context.populate_array(
            vector, data=values[1], shape=[values[2]], strides=[item_size], itemsize=item_size, meminfo=None
        )
        operands = [vector._getvalue(), *cgutils.unpack_tuple(builder, values[3])]
        context.add_linking_libs([result.library])
        status, is_filled = context.call_internal_no_propagate(builder, result.fndesc, result.signature, operands)
        return builder.select(status.is_ok, is_filled, cgutils.false_bit)

    return types.boolean(kernel, out, types.intp, types.Tuple(argument_types)), codegen
