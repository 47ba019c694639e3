"""Convert between interleaved pairs and two planes, without moving a value between the halves of an AVX2 vector.

That permutes the pairs within each vector of a plane, and the opposite conversion restores their order. So it serves
only elementwise work between the two. LLVM's own conversions keep the order, at three times the cost.
"""

from llvmlite import ir
from numba import types

from samebits.jit.decorators import IntrinsicDefinition, NumbaType, intrinsic
from samebits.jit.numba_api import IRBuilder, LlvmValue, LlvmValues, Signature, TargetContext, TypingContext, cgutils
from samebits.jit.vectors import emit_shuffle, emit_vector_stores

_I64 = ir.IntType(64)
_VECTOR_BITS = 256


def _compute_plane_order(lane_count: int) -> list[int]:
    """Return the index in two vectors of pairs of each lane of the first plane, and then of the second."""
    half = lane_count // 2
    first_plane = [start + lane for start in (0, lane_count, half, lane_count + half) for lane in range(0, half, 2)]
    return first_plane + [index + 1 for index in first_plane]


def _emit_reordering(builder: IRBuilder, first: LlvmValue, second: LlvmValue, order: list[int]) -> LlvmValues:
    half = len(order) // 2
    return [emit_shuffle(builder, first, second, indices) for indices in (order[:half], order[half:])]


def emit_split_pairs(builder: IRBuilder, vectors: LlvmValues, bit_width: int) -> list[LlvmValues]:
    """Return the vectors of each plane, for an even number of `vectors` of pairs of `bit_width`-bit integers."""
    vector_type = ir.VectorType(ir.IntType(bit_width), _VECTOR_BITS // bit_width)
    vectors, order = [builder.bitcast(x, vector_type) for x in vectors], _compute_plane_order(vector_type.count)
    results = [_emit_reordering(builder, vectors[i], vectors[i + 1], order) for i in range(0, len(vectors), 2)]
    return list(zip(*results, strict=True))


@intrinsic
def merge_planes(
    typing_context: TypingContext, pairs: NumbaType, planes: NumbaType, count: NumbaType
) -> IntrinsicDefinition:
    """Copy `count` pairs, a multiple of 8, from the two pointers `planes` to the pointer `pairs`."""
    lane_count = _VECTOR_BITS // pairs.dtype.bitwidth
    order = list(map(_compute_plane_order(lane_count).index, range(2 * lane_count)))

    def codegen(context: TargetContext, builder: IRBuilder, signature: Signature, values: LlvmValues) -> LlvmValue:
        pointer_type = ir.VectorType(context.get_data_type(pairs.dtype), lane_count).as_pointer()
        with cgutils.for_range_slice(builder, _I64(0), values[2], _I64(lane_count)) as (index, _):
            first, second = (
                builder.load(builder.bitcast(builder.gep(plane, [index]), pointer_type), align=1)
                for plane in cgutils.unpack_tuple(builder, values[1])
            )
            target = builder.gep(values[0], [builder.shl(index, _I64(1))])
            emit_vector_stores(builder, target, _emit_reordering(builder, first, second, order))
        return context.get_dummy_value()

    return types.none(pairs, planes, types.int64), codegen
