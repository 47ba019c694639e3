"""GCC's standard library. Bounds are inclusive, because the size of a range may not fit in 64 bits."""

from collections.abc import Callable

import numpy as np
from numba import types
from numpy.typing import NDArray

from samebits.emulate.engine_state import STATE, EngineView, State, create_view, draw_word
from samebits.emulate.engines import Engine
from samebits.emulate.operations import apply_selection_step, swap_items
from samebits.emulate.standard_library import IndexArray, StandardLibrary
from samebits.jit.casts import i64, u64
from samebits.jit.compiler import ITEM_VECTOR, get_vector_type, lazy_kernel
from samebits.jit.decorators import jit_function, jit_inline
from samebits.jit.memory import offset_pointer
from samebits.math.words import LOW32_MASK, WORD32_BITS, mul_high
from samebits.validation.scalars import IntegerLike, as_integer, format_value

_VERSIONS = range(9, 17)
_MIN_LEMIRE_VERSION = 11


@jit_inline
def _draw_by_multiplication(engine: EngineView, n: int) -> int:
    """Return an integer below `n` from a 32-bit or 64-bit engine: the high word of output * n (Lemire 2019)."""
    while True:
        word = draw_word(engine)
        low = (word * n) & engine.max_value
        if low >= n or low >= (engine.max_value - n + u64(1)) % n:
            return (word * n) >> WORD32_BITS if engine.max_value == LOW32_MASK else mul_high(word, n)


@jit_inline
def _draw_by_division(engine: EngineView, n: int) -> int:
    bucket_size = engine.max_value // n
    while True:
        value = draw_word(engine) // bucket_size
        if value < n:
            return value


@jit_inline
def _draw_one_digit(engine: EngineView, max_value: int, use_lemire: bool) -> int:
    """Return an integer up to `max_value`, which is at most `engine.max_value`."""
    if max_value == engine.max_value:
        return draw_word(engine)
    return (
        _draw_by_multiplication(engine, max_value + u64(1))
        if use_lemire
        else _draw_by_division(engine, max_value + u64(1))
    )


@jit_inline
def _append_low_digit(
    draw_high_digits: Callable[[EngineView, int, bool], int], engine: EngineView, max_value: int, use_lemire: bool
) -> int:
    """Return an integer up to `max_value` whose last digit is one output. Reject it if it is too large or overflows."""
    radix = engine.max_value + u64(1)
    while True:
        high = radix * u64(draw_high_digits(engine, max_value // radix, use_lemire))
        value = high + draw_word(engine)
        if high <= value <= max_value:
            return value


@jit_inline
def _draw_two_digits(engine: EngineView, max_value: int, use_lemire: bool) -> int:
    if max_value <= engine.max_value:
        return _draw_one_digit(engine, max_value, use_lemire)
    return _append_low_digit(_draw_one_digit, engine, max_value, use_lemire)


@jit_function
def _draw_three_digits(engine: EngineView, max_value: int, use_lemire: bool) -> int:
    """libstdc++ recurses. Three digits cover 64 bits, because every engine here has more than 30."""
    return _append_low_digit(_draw_two_digits, engine, max_value, use_lemire)


@jit_inline
def _draw_integer(engine: EngineView, max_value: int, use_lemire: bool) -> int:
    return (
        _draw_one_digit(engine, max_value, use_lemire)
        if max_value <= engine.max_value
        else _draw_three_digits(engine, max_value, use_lemire)
    )


@jit_inline
def _can_draw_pairs(engine: EngineView, n: int) -> bool:
    return n > 0 and engine.max_value // u64(n) >= u64(n)


@jit_inline
def _draw_pair(engine: EngineView, first_size: int, second_size: int, use_lemire: bool) -> tuple[int, int]:
    """Return integers below `first_size` and `second_size`, from one integer below their product."""
    combined = _draw_one_digit(engine, u64(first_size) * u64(second_size) - u64(1), use_lemire)
    return i64(combined // u64(second_size)), i64(combined % u64(second_size))


@lazy_kernel(STATE, types.boolean, get_vector_type(np.uint64), types.uint64, types.uint64, nogil=False)
def _fill_integers(state: State, use_lemire: bool, out: NDArray[np.uint64], base: int, max_value: int) -> None:
    engine = create_view(state)
    for i in range(out.size):
        out[i] = base + _draw_integer(engine, max_value, use_lemire)


@lazy_kernel(STATE, types.boolean, ITEM_VECTOR, nogil=False)
def _shuffle_vector(state: State, use_lemire: bool, array: NDArray[np.signedinteger]) -> None:
    engine, items, n = create_view(state), offset_pointer(array, 0), array.size
    first_paired_index = n
    if _can_draw_pairs(engine, n):
        first_paired_index = 1 if n % 2 else 2
    for i in range(1, first_paired_index):
        swap_items(items, i, i64(_draw_integer(engine, u64(i), use_lemire)))
    for i in range(first_paired_index, n, 2):
        first, second = _draw_pair(engine, i + 1, i + 2, use_lemire)
        swap_items(items, i, first)
        swap_items(items, i + 1, second)


@lazy_kernel(STATE, types.boolean, get_vector_type(np.int64), types.int64, nogil=False)
def _select_indices(state: State, use_lemire: bool, out: IndexArray, n: int) -> None:
    engine, selected, k = create_view(state), offset_pointer(out, 0), out.size
    selected_count, index = 0, 0
    if _can_draw_pairs(engine, n):
        while selected_count < k and index + 1 < n:
            first, second = _draw_pair(engine, n - index, n - index - 1, use_lemire)
            selected_count = apply_selection_step(selected, k, selected_count, index, first)
            if selected_count < k:
                selected_count = apply_selection_step(selected, k, selected_count, index + 1, second)
            index += 2
    while selected_count < k:
        selected_count = apply_selection_step(
            selected, k, selected_count, index, _draw_integer(engine, u64(n - 1 - index), use_lemire)
        )
        index += 1


class Libstdcxx(StandardLibrary):
    """The algorithms of libstdc++ for a 64-bit target, on `engine`. `version` is GCC's major version, from 9 to 16."""

    def __init__(self, engine: Engine, version: IntegerLike = _VERSIONS[-1]) -> None:
        super().__init__(engine)
        self._version = as_integer(version, "version")
        if self._version not in _VERSIONS:
            raise ValueError(
                f"expected {_VERSIONS[0]} <= version <= {_VERSIONS[-1]}, got version={format_value(version)}"
            )
        self._lemire = self._version >= _MIN_LEMIRE_VERSION and engine.max - engine.min + 1 in (2**32, 2**64)

    @property
    def version(self) -> int:
        return self._version

    def _fill_integers(self, state: State, out: NDArray[np.uint64], a: int, b: int, cpp_type: np.dtype) -> None:
        _fill_integers()(state, self._lemire, out, a % 2**64, b - a)

    def _shuffle_vector(self, state: State, items: NDArray[np.signedinteger]) -> None:
        _shuffle_vector(items.dtype)(state, self._lemire, items)

    def _select_indices(self, state: State, out: IndexArray, n: int) -> None:
        _select_indices()(state, self._lemire, out, n)

    def __repr__(self) -> str:
        return f"Libstdcxx({self._engine!r}, version={self._version})"
