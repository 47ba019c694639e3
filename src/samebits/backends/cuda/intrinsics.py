"""Intrinsics for GPU threads: tuples that stay in registers, vector stores and atomics."""

from llvmlite import ir
from numba import types

from samebits.jit.decorators import IntrinsicDefinition, NumbaType, emit_call, intrinsic
from samebits.jit.numba_api import IRBuilder, LlvmValue, LlvmValues, Signature, TargetContext, TypingContext, cgutils

MAX_VECTOR_BYTES = 16


@intrinsic
def map_tuple(
    typing_context: TypingContext, function: NumbaType, items: NumbaType, *shared: NumbaType
) -> IntrinsicDefinition:
    """Return `tuple(function(item, *shared) for item in items)`, unrolled. The items may differ in type."""
    result_type = types.Tuple(
        [typing_context.resolve_function_type(function, (item, *shared), {}).return_type for item in items]
    )

    def codegen(context: TargetContext, builder: IRBuilder, signature: Signature, values: LlvmValues) -> LlvmValue:
        item_values, shared_values = (cgutils.unpack_tuple(builder, value) for value in values[1:])
        results = [
            emit_call(context, builder, function, (item_type, *shared), [item, *shared_values])
            for item_type, item in zip(items, item_values, strict=True)
        ]
        return context.make_tuple(builder, result_type, results)

    return result_type(function, items, types.StarArgTuple.from_types(shared)), codegen


@intrinsic
def zip_tuples(typing_context: TypingContext, first: NumbaType, second: NumbaType) -> IntrinsicDefinition:
    """Return `tuple(zip(first, second))`."""
    result_type = types.Tuple([types.Tuple(pair) for pair in zip(first, second, strict=True)])

    def codegen(context: TargetContext, builder: IRBuilder, signature: Signature, values: LlvmValues) -> LlvmValue:
        pairs = zip(result_type, *(cgutils.unpack_tuple(builder, value) for value in values), strict=True)
        return context.make_tuple(
            builder, result_type, [context.make_tuple(builder, pair_type, pair) for pair_type, *pair in pairs]
        )

    return result_type(first, second), codegen


@intrinsic
def select_item(typing_context: TypingContext, items: NumbaType, index: NumbaType) -> IntrinsicDefinition:
    """Return `items[index]` of a homogeneous tuple, with no branch or bounds check."""

    def codegen(context: TargetContext, builder: IRBuilder, signature: Signature, values: LlvmValues) -> LlvmValue:
        selected, *others = cgutils.unpack_tuple(builder, values[0])
        for item_index, item in enumerate(others, 1):
            selected = builder.select(builder.icmp_signed("==", values[1], values[1].type(item_index)), item, selected)
        return selected

    return items.dtype(items, types.int64), codegen


@intrinsic
def allocate_register(typing_context: TypingContext, value: NumbaType) -> IntrinsicDefinition:
    """Return a pointer to a copy of `value` that lives until the caller returns. LLVM keeps it in a register."""
    return types.CPointer(value)(value), lambda context, builder, _, values: cgutils.alloca_once_value(builder, *values)


@intrinsic
def try_store_vector(typing_context: TypingContext, pointer: NumbaType, items: NumbaType) -> IntrinsicDefinition:
    """Store a tuple with the widest vector stores, if `pointer` is aligned for them. Return whether it is."""
    item_size = pointer.dtype.bitwidth // 8
    length = min(len(items), MAX_VECTOR_BYTES // item_size)
    alignment = length * item_size

    def codegen(context: TargetContext, builder: IRBuilder, signature: Signature, values: LlvmValues) -> LlvmValue:
        word, item_values = ir.IntType(64), cgutils.unpack_tuple(builder, values[1])
        misalignment = builder.and_(builder.ptrtoint(values[0], word), word(alignment - 1))
        is_aligned = builder.icmp_unsigned("==", misalignment, word(0))
        with builder.if_then(is_aligned, likely=True):
            for start in range(0, len(items), length):
                vector = ir.VectorType(item_values[0].type, length)(ir.Undefined)
                for lane, item in enumerate(item_values[start : start + length]):
                    vector = builder.insert_element(vector, item, ir.IntType(32)(lane))
                if item_size < 4:  # a PTX vector has at most four components
                    vector = builder.bitcast(
                        vector, ir.VectorType(ir.IntType(8 * min(alignment, 4)), -(-alignment // 4))
                    )
                target = builder.bitcast(builder.gep(values[0], [word(start)]), vector.type.as_pointer())
                builder.store(vector, target, align=alignment)
        return is_aligned

    return types.boolean(pointer, items), codegen


def _define_atomic(pointer: NumbaType, operation: str, operand_count: int) -> IntrinsicDefinition:
    def codegen(context: TargetContext, builder: IRBuilder, signature: Signature, values: LlvmValues) -> LlvmValue:
        if operation == "cmpxchg":
            return builder.extract_value(builder.cmpxchg(*values, "monotonic"), 0)
        return builder.atomic_rmw(operation, *values, "monotonic")

    return pointer.dtype(pointer, *[pointer.dtype] * operand_count), codegen


@intrinsic
def atomic_max(typing_context: TypingContext, pointer: NumbaType, value: NumbaType) -> IntrinsicDefinition:
    """Raise the integer at `pointer` to at least `value`, and return its previous value."""
    return _define_atomic(pointer, "max" if pointer.dtype.signed else "umax", 1)


@intrinsic
def atomic_add(typing_context: TypingContext, pointer: NumbaType, value: NumbaType) -> IntrinsicDefinition:
    """Add `value` to the integer at `pointer`, and return its previous value."""
    return _define_atomic(pointer, "add", 1)


@intrinsic
def atomic_compare_exchange(
    typing_context: TypingContext, pointer: NumbaType, expected: NumbaType, value: NumbaType
) -> IntrinsicDefinition:
    """Store `value` at `pointer` if it holds `expected`, and return its previous value."""
    return _define_atomic(pointer, "cmpxchg", 2)
