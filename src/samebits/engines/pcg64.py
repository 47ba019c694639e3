"""PCG64 (O'Neill, 2014), which is NumPy's default engine, on the state of a `numpy.random.PCG64` in place.

It returns the words of that object's C function, at half the cost of calling it.
"""

import ctypes

import numpy as np
from llvmlite import ir
from numba import types

from samebits.jit.casts import u64
from samebits.jit.decorators import IntrinsicDefinition, NumbaType, intrinsic, jit_inline
from samebits.jit.memory import Pointer
from samebits.jit.numba_api import IRBuilder, LlvmValue, LlvmValues, Signature, TargetContext, TypingContext
from samebits.math.primitives import as_pointer

PCG_DEFAULT_MULTIPLIER_128 = 0x2360ED051FC65DA44385DF649FCCF645
_I64, _I128 = ir.IntType(64), ir.IntType(128)


def find_pcg64_state(bit_generator: np.random.BitGenerator) -> int | None:
    """Return the address of the 128-bit state and increment of a PCG64, low words first.

    Return None for another engine or layout. NumPy puts the high words first where its compiler has no 128-bit type.
    """
    if type(bit_generator) is not np.random.PCG64:
        return None
    address = ctypes.c_size_t.from_address(bit_generator.ctypes.state_address).value
    with bit_generator.lock:
        state, words = bit_generator.state["state"], list((ctypes.c_uint64 * 4).from_address(address))
    expected_words = [state[name] >> shift & 2**64 - 1 for name in ("state", "inc") for shift in (0, 64)]
    is_unambiguous = words[0] != words[1] or words[2] != words[3]  # Equal halves would match either order.
    return address if words == expected_words and is_unambiguous else None


@intrinsic
def _advance_state(typing_context: TypingContext, state: NumbaType, increment: NumbaType) -> IntrinsicDefinition:
    """Return `state * multiplier + increment` modulo 2**128. Each is a pair of uint64, low word first."""

    def codegen(context: TargetContext, builder: IRBuilder, signature: Signature, pairs: LlvmValues) -> LlvmValue:
        def concatenate(pair: LlvmValue) -> LlvmValue:
            low, high = (builder.zext(builder.extract_value(pair, index), _I128) for index in range(2))
            return builder.or_(low, builder.shl(high, _I128(64)))

        product = builder.mul(concatenate(pairs[0]), _I128(PCG_DEFAULT_MULTIPLIER_128))
        total = builder.add(product, concatenate(pairs[1]))
        halves = [builder.trunc(half, _I64) for half in (total, builder.lshr(total, _I128(64)))]
        return context.make_tuple(builder, state, halves)

    return types.UniTuple(types.uint64, 2)(state, increment), codegen


@jit_inline
def _compute_output(state: tuple[int, int]) -> int:
    """XSL RR: the XOR of the halves, rotated right by the top six bits."""
    word, rotation = state[0] ^ state[1], state[1] >> u64(58)
    return (word >> rotation) | (word << ((u64(64) - rotation) & u64(63)))


@jit_inline
def next_pcg64_word(address: int) -> int:
    """Advance the state at `address`, and return its output."""
    fields = as_pointer(address, (u64(0), u64(0)))
    fields[0] = state = _advance_state(fields[0], fields[1])
    return _compute_output(state)


@jit_inline
def fill_pcg64_words(address: int, words: Pointer[int], count: int) -> None:
    """Store `count` results of `next_pcg64_word` in `words`, with the state in registers."""
    fields = as_pointer(address, (u64(0), u64(0)))
    state, increment = fields[0], fields[1]
    for i in range(count):
        state = _advance_state(state, increment)
        words[i] = _compute_output(state)
    fields[0] = state
