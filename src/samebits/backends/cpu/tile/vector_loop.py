"""The loop that LLVM vectorizes: `store_elements` evaluates a tile expression and writes its elements to memory."""

from typing import NamedTuple

from llvmlite import ir
from numba import types

from samebits.engines.chacha import ChaCha
from samebits.jit.cpu import has_only_avx2
from samebits.jit.decorators import IntrinsicDefinition, NumbaType, intrinsic, is_named_tuple_type
from samebits.jit.expressions import (
    GatherExpression,
    InterleavedPairs,
    emit_element,
    emit_pair_addresses,
    get_element_type,
)
from samebits.jit.link_only import prefer_wide_vectors
from samebits.jit.memory import Pointer
from samebits.jit.numba_api import IRBuilder, LlvmValue, LlvmValues, Signature, TargetContext, TypingContext, cgutils

_INDEX = ir.IntType(64)


class PlanarLayout(NamedTuple):
    """A target of `store_elements` that receives field j of element i at `values[j * stride + i]`."""

    values: Pointer[int]
    stride: int


def _emit_store(
    context: TargetContext,
    builder: IRBuilder,
    target_type: NumbaType,
    target: LlvmValue,
    index: LlvmValue,
    element_type: NumbaType,
    element: LlvmValue,
) -> None:
    """Emit the store of `element` at `index` of `target`."""
    if isinstance(target_type, types.CPointer):
        converted = context.cast(builder, element, element_type, target_type.dtype)
        context.pack_value(builder, target_type.dtype, converted, builder.gep(target, [index], inbounds=True))
    elif is_named_tuple_type(target_type, PlanarLayout):
        start, stride = cgutils.unpack_tuple(builder, target)
        for field, value in enumerate(cgutils.unpack_tuple(builder, element)):
            builder.store(value, builder.gep(start, [builder.add(builder.mul(stride, _INDEX(field)), index)]))
    elif is_named_tuple_type(target_type, InterleavedPairs):
        for field, address in enumerate(emit_pair_addresses(builder, target, index)):
            builder.store(builder.extract_value(element, field), address)
    else:
        for field in range(len(target_type)):
            pointer, value = builder.extract_value(target, field), builder.extract_value(element, field)
            _emit_store(context, builder, target_type[field], pointer, index, element_type[field], value)


def _contains_type(numba_type: NumbaType, cls: type) -> bool:
    if isinstance(numba_type, types.CPointer):
        return _contains_type(numba_type.dtype, cls)
    if not isinstance(numba_type, types.BaseTuple):
        return False
    return is_named_tuple_type(numba_type, cls) or any(_contains_type(field, cls) for field in numba_type)


def _select_interleave_count(target: NumbaType, expression: NumbaType) -> int:
    """Return the vectors per iteration. Four hide the latency of Philox and of polynomials, unless registers spill.

    One ChaCha state takes sixteen registers. With the sixteen of AVX2, a loop that stores pairs does best with two.
    So does a loop over the few rejected elements of a tile, which then also compiles in half the time.
    """
    if _contains_type(expression, ChaCha):
        return 1
    is_pair_or_retry = is_named_tuple_type(target, InterleavedPairs) or _contains_type(expression, GatherExpression)
    return 2 if has_only_avx2() and is_pair_or_retry else 4


def _add_loop_hints(builder: IRBuilder, blocks: list[ir.Block], back_edge: LlvmValue, interleave_count: int) -> None:
    """Annotate the loop of `blocks` for the vectorizer. A global LLVM option would also change the user's code."""
    module = builder.module
    hints = [
        module.add_metadata(
            [ir.MetaDataString(module, "llvm.loop.interleave.count"), ir.IntType(32)(interleave_count)]
        ),
        module.add_metadata([ir.MetaDataString(module, "llvm.loop.unroll.disable")]),
    ]
    loop_id = module.add_metadata([ir.MetaDataString(module, module.get_unique_name("loop")), *hints])
    loop_id.operands = (loop_id, *hints)  # LLVM requires the first operand to be a self-reference
    back_edge.set_metadata("llvm.loop", loop_id)
    for block in blocks:  # iterations are independent, which LLVM cannot prove of raw pointers
        for instruction in block.instructions:
            if isinstance(instruction, ir.LoadInstr | ir.StoreInstr | ir.CallInstr):
                instruction.set_metadata("llvm.mem.parallel_loop_access", loop_id)
    prefer_wide_vectors(builder.function)


@intrinsic
def store_elements(
    typing_context: TypingContext, target: NumbaType, count: NumbaType, expression: NumbaType
) -> IntrinsicDefinition:
    """Store the first `count` elements of `expression` in `target`.

    `target` is a pointer, an `InterleavedPairs`, a `PlanarLayout`, or a tuple with a pointer for each field.
    """
    element_type = get_element_type(typing_context, expression)

    def codegen(context: TargetContext, builder: IRBuilder, signature: Signature, arguments: LlvmValues) -> LlvmValue:
        target_value, count_value, expression_value = arguments
        with builder.if_then(builder.icmp_signed(">", count_value, _INDEX(0))):
            preheader, header = builder.block, builder.append_basic_block()
            builder.branch(header)
            builder.position_at_end(header)
            index = builder.phi(_INDEX)
            element = emit_element(context, builder, expression, expression_value, index)
            _emit_store(context, builder, target, target_value, index, element_type, element)
            next_index = builder.add(index, _INDEX(1), flags=["nsw", "nuw"])
            index.add_incoming(_INDEX(0), preheader)
            index.add_incoming(next_index, builder.block)
            loop_blocks = builder.function.blocks[builder.function.blocks.index(header) :]
            exit_block = builder.append_basic_block()
            back_edge = builder.cbranch(builder.icmp_signed("<", next_index, count_value), header, exit_block)
            _add_loop_hints(builder, loop_blocks, back_edge, _select_interleave_count(target, expression))
            builder.position_at_end(exit_block)
        return context.get_dummy_value()

    return types.none(target, types.int64, expression), codegen


@intrinsic
def get_element_prototype(typing_context: TypingContext, expression: NumbaType) -> IntrinsicDefinition:
    """Return a zero of the type of the elements of `expression`."""
    element_type = get_element_type(typing_context, expression)
    return element_type(expression), lambda context, *_: context.get_constant_null(element_type)
