"""The state of an engine: one array that holds a header and a block of precomputed outputs.

Engines differ only in how they generate the next block, so one compiled kernel serves all of them. Kernels hold the
GIL, which makes each call atomic on an engine that threads share.
"""

from typing import NamedTuple

import numpy as np
from numba import types
from numpy.typing import NDArray

from samebits.emulate import lehmer
from samebits.emulate.mersenne_twister import TWISTER_32, TWISTER_64, expand_seed, temper_words, twist_words
from samebits.jit.casts import i64, u64
from samebits.jit.compiler import HAS_GIL, get_vector_type, lazy_kernel
from samebits.jit.decorators import jit_function, jit_inline
from samebits.jit.memory import Pointer, memmove, offset_pointer
from samebits.math.primitives import unlikely

if not HAS_GIL:
    raise ImportError("samebits.emulate requires a Python with the GIL, got a free-threaded one")

type State = NDArray[np.uint64]
STATE = get_vector_type(np.uint64)

# Indices of the header: the declared minimum and maximum output, the outputs per block, the consumed outputs of the
# current block, and the generated blocks. The block follows, and then as many words of the recurrence's own state.
_MIN, _MAX, _BLOCK_SIZE, _CONSUMED_COUNT, _BLOCK_COUNT = range(5)
_HEADER_SIZE = 8


class EngineView(NamedTuple):
    """An engine inside a kernel. Its constants are loaded once, so that computations on them are loop-invariant."""

    state: Pointer[int]
    minimum: int
    max_value: int
    """The maximum of `draw_word`: the maximum output minus the minimum."""
    block_size: int


@jit_inline
def create_view(state: State) -> EngineView:
    return EngineView(offset_pointer(state, 0), state[_MIN], state[_MAX] - state[_MIN], i64(state[_BLOCK_SIZE]))


@jit_function
def _generate_block(state: Pointer[int]) -> None:
    """Replace the block of outputs by the next one. The block size identifies the recurrence."""
    size, outputs = i64(state[_BLOCK_SIZE]), offset_pointer(state, _HEADER_SIZE)
    words = offset_pointer(outputs, size)
    if size == TWISTER_32.state_size:
        twist_words(TWISTER_32, words)
        temper_words(TWISTER_32, words, outputs)
    elif size == TWISTER_64.state_size:
        twist_words(TWISTER_64, words)
        temper_words(TWISTER_64, words, outputs)
    else:
        lehmer.advance_block(words, outputs)
    state[_BLOCK_COUNT] += u64(1)


@jit_inline
def _get_next_index(engine: EngineView) -> int:
    """Return the index of the next output in the block. Blocks are generated on demand, as in the C++ engines."""
    consumed_count = i64(engine.state[_CONSUMED_COUNT])
    if unlikely(consumed_count >= engine.block_size):
        _generate_block(engine.state)
        return 0
    return consumed_count


@jit_inline
def draw_word(engine: EngineView) -> int:
    """Return the next output minus the declared minimum of `engine`."""
    index = _get_next_index(engine)
    engine.state[_CONSUMED_COUNT] = index + 1
    return u64(engine.state[_HEADER_SIZE + index] - engine.minimum)


@lazy_kernel(STATE, nogil=False)
def draw_output(state: State) -> int:
    engine = create_view(state)
    return draw_word(engine) + engine.minimum


@jit_function
def copy_outputs(engine: EngineView, target: Pointer[int], count: int) -> None:
    """Write the next `count` outputs to `target`."""
    copied_count = 0
    while copied_count < count:
        index = _get_next_index(engine)
        length = min(engine.block_size - index, count - copied_count)
        memmove(offset_pointer(target, copied_count), offset_pointer(engine.state, _HEADER_SIZE + index), length)
        engine.state[_CONSUMED_COUNT] = index + length
        copied_count += length


@lazy_kernel(STATE, get_vector_type(np.uint64), nogil=False)
def fill_outputs(state: State, out: NDArray[np.uint64]) -> None:
    copy_outputs(create_view(state), offset_pointer(out, 0), out.size)


@lazy_kernel(STATE, STATE, STATE, nogil=False)
def compare_and_restore(state: State, expected: State, saved: State) -> None:
    """Atomically replace `state` by `saved`, if it has produced as many outputs as `expected`."""
    if state[_BLOCK_COUNT] == expected[_BLOCK_COUNT] and state[_CONSUMED_COUNT] == expected[_CONSUMED_COUNT]:
        memmove(offset_pointer(state, 0), offset_pointer(saved, 0), state.size)


def _allocate_state(minimum: int, maximum: int, block_size: int) -> State:
    state = np.zeros(_HEADER_SIZE + 2 * block_size, np.uint64)
    state[_MIN], state[_MAX], state[_BLOCK_SIZE], state[_CONSUMED_COUNT] = minimum, maximum, block_size, block_size
    return state


@lazy_kernel(STATE, types.uint64, types.uint64, nogil=False)
def _seed_lehmer(state: State, multiplier: int, seed: int) -> None:
    lehmer.fill_powers(multiplier, offset_pointer(state, _HEADER_SIZE + lehmer.BLOCK_SIZE))
    state[_HEADER_SIZE + lehmer.BLOCK_SIZE - 1] = seed


def create_lehmer_state(minimum: int, multiplier: int, seed: int) -> State:
    """Return the state of a Lehmer generator that declares `minimum` as its smallest output."""
    state = _allocate_state(minimum, lehmer.MODULUS - 1, lehmer.BLOCK_SIZE)
    _seed_lehmer()(state, multiplier, seed % lehmer.MODULUS or 1)
    return state


@lazy_kernel(STATE, types.boolean, types.uint64, nogil=False)
def _seed_twister(state: State, is_64_bit: bool, seed: int) -> None:
    twister = TWISTER_64 if is_64_bit else TWISTER_32
    expand_seed(twister, offset_pointer(state, _HEADER_SIZE + twister.state_size), seed)


def create_twister_state(word_size: int, seed: int) -> State:
    """Return the state of the Mersenne Twister with a `word_size` of 32 or 64 bits."""
    state = _allocate_state(0, 2**word_size - 1, (TWISTER_64 if word_size == 64 else TWISTER_32).state_size)
    _seed_twister()(state, word_size == 64, seed)
    return state


@lazy_kernel(STATE, nogil=False)
def _temper_32(state: State) -> None:
    outputs = offset_pointer(state, _HEADER_SIZE)
    temper_words(TWISTER_32, offset_pointer(outputs, TWISTER_32.state_size), outputs)


def export_twister_state(state: State) -> tuple[NDArray[np.uint64], int]:
    """Return the words of a 32-bit twister, and the number consumed: 1 to 624, or 0 before the first twist."""
    return state[-TWISTER_32.state_size :], int(state[_CONSUMED_COUNT]) if state[_BLOCK_COUNT] else 0


def import_twister_state(words: NDArray[np.uint64], consumed_count: int) -> State:
    """Return the state for which `export_twister_state` returns `(words, consumed_count)`."""
    state = _allocate_state(0, 2**32 - 1, TWISTER_32.state_size)
    state[-TWISTER_32.state_size :] = words
    if consumed_count:
        state[_CONSUMED_COUNT], state[_BLOCK_COUNT] = consumed_count, 1
        _temper_32()(state)
    return state


def get_call_count(state: State) -> int:
    return (int(state[_BLOCK_COUNT]) - 1) * int(state[_BLOCK_SIZE]) + int(state[_CONSUMED_COUNT])
