"""LLVM's standard library. Bounds are inclusive, because the size of a range may not fit in 64 bits."""

from typing import NamedTuple

import numpy as np
from numba import types
from numpy.typing import NDArray

from samebits.emulate.engine_state import STATE, EngineView, State, create_view, draw_word
from samebits.emulate.operations import apply_selection_step, swap_items
from samebits.emulate.standard_library import IndexArray, StandardLibrary
from samebits.jit.casts import i64, u64
from samebits.jit.compiler import ITEM_VECTOR, get_vector_type, lazy_kernel
from samebits.jit.decorators import jit_function, jit_inline
from samebits.jit.memory import offset_pointer


class BitLayout(NamedTuple):
    """How `std::independent_bits_engine` builds a number from the low bits of several outputs."""

    high_bit: int
    """The layout applies to every `max_value` whose highest set bit is this."""
    call_count: int
    narrow_call_count: int
    """The number of initial calls that contribute `bit_count` bits each. The others contribute one more."""
    bit_count: int


@jit_inline
def _get_bit_length(word: int) -> int:
    length = 0
    while word:
        word >>= u64(1)
        length += 1
    return length


@jit_inline
def _create_mask(bit_count: int) -> int:
    return ~u64(0) >> u64(64 - bit_count)


@jit_inline
def _count_rejected(engine: EngineView, bit_count: int) -> int:
    """Return how many outputs lie above the last multiple of 2**bit_count, and are therefore rejected."""
    return (engine.max_value + u64(1)) & _create_mask(bit_count)


@jit_function
def _create_layout(engine: EngineView, max_value: int) -> BitLayout:
    """Apply [rand.adapt.ibits] of the C++ standard: the fewest calls, or one more if many outputs are rejected."""
    width = _get_bit_length(max_value)
    if not width:
        return BitLayout(u64(0), 0, 0, 0)
    bits_per_call = _get_bit_length(engine.max_value) - (engine.max_value & (engine.max_value + u64(1)) != u64(0))
    call_count = (width + bits_per_call - 1) // bits_per_call
    rejected_count = _count_rejected(engine, width // call_count)
    if rejected_count > (engine.max_value + u64(1) - rejected_count) // u64(call_count):
        call_count += 1
    return BitLayout(u64(1) << u64(width - 1), call_count, call_count - width % call_count, width // call_count)


@jit_inline
def _draw_low_bits(engine: EngineView, bit_count: int) -> int:
    while True:
        word = draw_word(engine)
        if word <= engine.max_value - _count_rejected(engine, bit_count):
            return word & _create_mask(bit_count)


@jit_inline
def _draw_integer(engine: EngineView, max_value: int, layout: BitLayout) -> int:
    """Draw the bits of an integer, most significant first, until it is at most `max_value`. 0 consumes no output."""
    if not layout.call_count:
        return u64(0)
    while True:
        value = _draw_low_bits(engine, layout.bit_count)
        for call_index in range(1, layout.call_count):
            bit_count = layout.bit_count + (call_index >= layout.narrow_call_count)
            value = (value << u64(bit_count)) | _draw_low_bits(engine, bit_count)
        if value <= max_value:
            return value


@jit_inline
def _update_layout(engine: EngineView, max_value: int, layout: BitLayout) -> BitLayout:
    """Return the layout for `max_value`, which may have decreased since `layout` was created."""
    return layout if max_value >= layout.high_bit else _create_layout(engine, max_value)


@lazy_kernel(STATE, get_vector_type(np.uint64), types.uint64, types.uint64, nogil=False)
def _fill_integers(state: State, out: NDArray[np.uint64], base: int, max_value: int) -> None:
    engine = create_view(state)
    layout = _create_layout(engine, max_value)
    for i in range(out.size):
        out[i] = base + _draw_integer(engine, max_value, layout)


@lazy_kernel(STATE, ITEM_VECTOR, nogil=False)
def _shuffle_vector(state: State, array: NDArray[np.signedinteger]) -> None:
    engine, items, n = create_view(state), offset_pointer(array, 0), array.size
    layout = _create_layout(engine, u64(n))
    for i in range(n - 1):
        max_value = u64(n - 1 - i)
        layout = _update_layout(engine, max_value, layout)
        swap_items(items, i, i + i64(_draw_integer(engine, max_value, layout)))


@lazy_kernel(STATE, get_vector_type(np.int64), types.int64, nogil=False)
def _select_indices(state: State, out: IndexArray, n: int) -> None:
    engine, selected, k = create_view(state), offset_pointer(out, 0), out.size
    selected_count, index, layout = 0, 0, _create_layout(engine, u64(n))
    while selected_count < k:
        max_value = u64(n - 1 - index)
        layout = _update_layout(engine, max_value, layout)
        selected_count = apply_selection_step(
            selected, k, selected_count, index, _draw_integer(engine, max_value, layout)
        )
        index += 1


class Libcxx(StandardLibrary):
    """The algorithms of libc++, the standard library of Clang on macOS, on `engine`."""

    def _fill_integers(self, state: State, out: NDArray[np.uint64], a: int, b: int, cpp_type: np.dtype) -> None:
        """For the full range of a 32-bit or 64-bit type, libc++ casts the bits to that type and does not add `a`."""
        is_cast = cpp_type.itemsize >= 4 and b - a + 1 == 1 << 8 * cpp_type.itemsize
        _fill_integers()(state, out, 0 if is_cast else a % 2**64, b - a)
        if is_cast and a == -(2**31):  # Extend the sign in place, since nothing may fail after the draw.
            out ^= 2**31
            out -= 2**31

    def _shuffle_vector(self, state: State, items: NDArray[np.signedinteger]) -> None:
        _shuffle_vector(items.dtype)(state, items)

    def _select_indices(self, state: State, out: IndexArray, n: int) -> None:
        _select_indices()(state, out, n)

    def __repr__(self) -> str:
        return f"Libcxx({self._engine!r})"
