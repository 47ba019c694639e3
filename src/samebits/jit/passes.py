"""The Numba passes that samebits' functions need, in place of Numba's default pipeline.

A kernel consists of 30 to 100 small functions. The default pipeline spends most of its time on features that they do
not use, on a liveness analysis after each pass, and on reference counts of values that own no memory.
"""

import functools
import operator
from collections.abc import Callable
from types import CodeType
from typing import Any

from numba import extending, types
from numba.core import compiler, datamodel, ir, ir_utils, lowering, rewrites, ssa, typed_passes, untyped_passes
from numba.core.analysis import dead_branch_prune, rewrite_semantic_constants
from numba.core.targetconfig import ConfigStack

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


@functools.cache
def _owns_memory(numba_type: types.Type) -> bool:
    return bool(datamodel.default_manager[numba_type].contains_nrt_meminfo())


class _Lower(lowering.Lower):  # type: ignore[misc]
    def incref(self, numba_type: types.Type, value: LlvmValue) -> None:
        if _owns_memory(numba_type):
            super().incref(numba_type, value)

    def decref(self, numba_type: types.Type, value: LlvmValue) -> None:
        if _owns_memory(numba_type):
            super().decref(numba_type, value)

    def delvar(self, name: str) -> None:
        if _owns_memory(self.typeof(name)):
            super().delvar(name)

    def alloca_lltype(self, name: str, llvm_type: LlvmType, datamodel: object = None) -> LlvmValue:
        return cgutils.alloca_once(self.builder, llvm_type, name=name)  # with no debug information

    def debug_print(self, message: str) -> None:
        pass


class _Lowering(typed_passes.NativeLowering):  # type: ignore[misc]
    lowering_class = _Lower


def _create_extremum(comparison: Callable[[Any, Any], object]) -> object:
    """Return `min` or `max` of two or more numbers as an intrinsic. Numba compiles its own to machine code."""

    def select_extremum(typing_context: TypingContext, *operands: types.Type) -> tuple[Signature, object] | None:
        from numba.cpython.builtins import do_minmax

        if not all(isinstance(operand, types.Number | types.Boolean) for operand in operands):
            return None

        def codegen(context: TargetContext, builder: IRBuilder, signature: Signature, values: LlvmValues) -> LlvmValue:
            return do_minmax(context, builder, list(operands), cgutils.unpack_tuple(builder, values[0]), comparison)

        return typing_context.unify_types(*operands)(types.StarArgTuple.from_types(operands)), codegen

    return extending.intrinsic(select_extremum)


_MIN, _MAX = _create_extremum(operator.lt), _create_extremum(operator.gt)


def _replace_extrema(function_ir: ir.FunctionIR) -> None:
    for block in function_ir.blocks.values():
        for assignment in block.find_insts(ir.Assign):
            node = assignment.value
            if isinstance(node, ir.Global) and (node.value is min or node.value is max):
                node.name, node.value = "extremum", _MIN if node.value is min else _MAX


def _rewrite_constant_operands(state: compiler.StateDict) -> None:
    """Make constant indices, exponents and exceptions static."""
    blocks = state.func_ir.blocks
    for rewrite_class in rewrites.rewrite_registry.rewrites["before-inference"]:
        rewrite = rewrite_class(state)
        for label in blocks:
            while rewrite.match(state.func_ir, blocks[label], None, None):
                blocks[label] = rewrite.apply()


def _run_untyped_passes(state: compiler.StateDict) -> None:
    untyped_passes.TranslateByteCode().run_pass(state)
    untyped_passes.FixupArgs().run_pass(state)
    if any(isinstance(constant, CodeType) for constant in state.func_id.code.co_consts):
        untyped_passes.IRProcessing().run_pass(state)
        untyped_passes.InlineClosureLikes().run_pass(state)
    function_ir = state.func_ir
    rewrite_semantic_constants(function_ir, state.args)
    dead_branch_prune(function_ir, state.args)
    _replace_extrema(function_ir)
    _rewrite_constant_operands(state)
    untyped_passes.RewriteDynamicRaises().run_pass(state)
    ssa.reconstruct_ssa(function_ir)
    function_ir._definitions = ir_utils.build_definitions(function_ir.blocks)


def _run_typed_passes(state: compiler.StateDict) -> None:
    typed_passes.NopythonTypeInference().run_pass(state)
    function_ir = typed_passes.PreLowerStripPhis()._strip_phi_nodes(state.func_ir)
    function_ir._definitions = ir_utils.build_definitions(function_ir.blocks)
    if any(map(_owns_memory, state.typemap.values())):
        ir_utils.check_and_legalize_ir(function_ir, state.flags)  # it marks the end of each variable's lifetime
    _Lowering().run_pass(state)
    typed_passes.NoPythonBackend().run_pass(state)


class MinimalPipeline(compiler.CompilerBase):  # type: ignore[misc]
    """A `pipeline_class` without generators, `with`, `literal_unroll`, `inline="always"` or `prange`."""

    def _compile_core(self) -> compiler.CompileResult:
        with ConfigStack().enter(self.state.flags.copy()):
            _run_untyped_passes(self.state)
            _run_typed_passes(self.state)
        self.state.pipeline = None
        return self.state.cr
