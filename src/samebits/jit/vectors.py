"""Emit explicit LLVM vectors, for code that the loop vectorizer cannot produce."""

from collections.abc import Iterable

from llvmlite import ir

from samebits.jit.numba_api import IRBuilder, LlvmValue, LlvmValues

_I32 = ir.IntType(32)


def emit_shuffle(builder: IRBuilder, first: LlvmValue, second: LlvmValue, indices: Iterable[int]) -> LlvmValue:
    """Emit the vector of the lanes at `indices` of the concatenation of `first` and `second`."""
    lanes = list(indices)
    return builder.shuffle_vector(first, second, ir.VectorType(_I32, len(lanes))(lanes))


def emit_vector(builder: IRBuilder, values: LlvmValues, repeat_count: int = 1) -> LlvmValue:
    """Emit the vector of the scalars `values`, repeated `repeat_count` times."""
    vector = ir.VectorType(values[0].type, len(values))(None)
    for lane, value in enumerate(values):
        vector = builder.insert_element(vector, value, _I32(lane))
    return emit_shuffle(builder, vector, vector, [*range(len(values))] * repeat_count)


def emit_vector_stores(builder: IRBuilder, pointer: LlvmValue, vectors: LlvmValues) -> None:
    """Emit consecutive stores of `vectors` at `pointer`, which may have any type and alignment."""
    target = builder.bitcast(pointer, vectors[0].type.as_pointer())
    for offset, vector in enumerate(vectors):
        builder.store(vector, builder.gep(target, [_I32(offset)]), align=1)
