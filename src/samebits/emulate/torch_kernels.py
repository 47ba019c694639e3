"""PyTorch's CPU kernels on mt19937. Like PyTorch, they call the system's math library for logarithms and sines."""

import math

import numpy as np
from numba import types
from numpy.typing import NDArray

from samebits.emulate.engine_state import STATE, EngineView, State, copy_outputs, create_view, draw_word
from samebits.emulate.operations import swap_items
from samebits.jit.casts import f32, f64, i32, i64, u64
from samebits.jit.compiler import ITEM_VECTOR, get_vector_type, lazy_kernel
from samebits.jit.decorators import jit_function, jit_inline
from samebits.jit.memory import Pointer, offset_pointer
from samebits.jit.scratch import allocate_scratch
from samebits.math.primitives import cast_like, select_by_bit_width
from samebits.math.words import WORD32_BITS

GROUP_SIZE = 16
"""A draw of at least this many normals generates them in groups of this size."""
_TILE_SIZE = 512
"""The number of values that are processed together: a multiple of `GROUP_SIZE`."""
_WORD_CAPACITY, _INDEX_CAPACITY = 2 * _TILE_SIZE, 8 * (_TILE_SIZE // 2)
_MIN_64_BIT_RANGE = u64(2**28)


@jit_inline
def _concatenate_words(high: int, low: int) -> int:
    return (high << WORD32_BITS) | low


@jit_inline
def _draw_64(engine: EngineView) -> int:
    return _concatenate_words(draw_word(engine), draw_word(engine))


@jit_inline
def _bits_to_uniform(word: int) -> float:
    return f64(i64(word & u64(2**53 - 1))) * 2.0**-53


@jit_inline
def _load_uniform_64(words: Pointer[int], i: int) -> float:
    return _bits_to_uniform(_concatenate_words(words[2 * i], words[2 * i + 1]))


@jit_inline
def _load_uniform_32(words: Pointer[int], i: int) -> float:
    return f32(i32(words[i] & u64(2**24 - 1))) * f32(2.0**-24)


@jit_function
def _write_uniforms(engine: EngineView, values: Pointer[float], count: int) -> None:
    words = allocate_scratch(u64(0), _WORD_CAPACITY)
    for start in range(0, count, _TILE_SIZE):
        tile, size = offset_pointer(values, start), min(_TILE_SIZE, count - start)
        copy_outputs(engine, words, size * select_by_bit_width(tile[0], 2, 1))
        for i in range(size):
            tile[i] = select_by_bit_width(tile[i], _load_uniform_64, _load_uniform_32)(words, i)


@lazy_kernel(STATE, ITEM_VECTOR, nogil=False)
def fill_uniforms(state: State, out: NDArray[np.floating]) -> None:
    _write_uniforms(create_view(state), offset_pointer(out, 0), out.size)


@lazy_kernel(STATE, get_vector_type(np.float64), get_vector_type(np.float64), nogil=False)
def fill_paired_normals(state: State, cached_normal: NDArray[np.float64], out: NDArray[np.float64]) -> None:
    """Fill `out` by Box-Muller. `cached_normal[0]` holds the second value of a pair, or NaN."""
    engine = create_view(state)
    for i in range(out.size):
        if math.isnan(cached_normal[0]):
            angle = math.tau * _bits_to_uniform(_draw_64(engine))
            radius = math.sqrt(-2.0 * math.log1p(-_bits_to_uniform(_draw_64(engine))))
            value, cached_normal[0] = radius * math.cos(angle), radius * math.sin(angle)
        else:
            value, cached_normal[0] = cached_normal[0], math.nan
        out[i] = value + 0.0  # PyTorch adds the mean, which clears the sign of a zero


@jit_function
def _write_normal_groups(engine: EngineView, values: Pointer[float], count: int) -> None:
    """Fill a tile of `count` `values` by Box-Muller, in their own dtype.

    The first half of a group supplies the radii and receives the cosines. The second supplies the angles and receives
    the sines. The system's sine branches on the octant, so sorting the angles by octant makes it three times as fast.
    """
    _write_uniforms(engine, values, count)
    zero, half, octant_capacity = cast_like(values[0], 0.0), GROUP_SIZE // 2, _TILE_SIZE // 2
    indices, lengths = allocate_scratch(i32(0), _INDEX_CAPACITY), allocate_scratch(i64(0), 8)
    for octant in range(8):
        lengths[octant] = 0
    for start in range(0, count, GROUP_SIZE):
        for j in range(start, start + half):
            values[j] = math.log(cast_like(zero, 1.0) - values[j])
            octant = i64(cast_like(zero, 8.0) * values[j + half])
            indices[octant * octant_capacity + lengths[octant]] = j
            lengths[octant] += 1
    for octant in range(8):
        for k in range(lengths[octant]):
            j = indices[octant * octant_capacity + k]
            radius = math.sqrt(cast_like(zero, -2.0) * values[j])
            angle = cast_like(zero, math.tau * f64(values[j + half]))
            values[j], values[j + half] = radius * math.cos(angle) + zero, radius * math.sin(angle) + zero


@lazy_kernel(STATE, ITEM_VECTOR, nogil=False)
def fill_grouped_normals(state: State, out: NDArray[np.floating]) -> None:
    """A final partial group discards its uniforms, and a complete group then overwrites the end of `out`."""
    engine, complete_size = create_view(state), out.size - out.size % GROUP_SIZE
    for start in range(0, complete_size, _TILE_SIZE):
        _write_normal_groups(engine, offset_pointer(out, start), min(_TILE_SIZE, complete_size - start))
    if complete_size < out.size:
        _write_uniforms(engine, offset_pointer(out, complete_size), out.size - complete_size)
        _write_normal_groups(engine, offset_pointer(out, out.size - GROUP_SIZE), i64(GROUP_SIZE))


@lazy_kernel(STATE, get_vector_type(np.uint64), types.uint64, types.uint64, nogil=False)
def fill_integers(state: State, out: NDArray[np.uint64], base: int, n: int) -> None:
    """Fill `out` with `base` plus an output modulo `n`, which has PyTorch's modulo bias."""
    engine = create_view(state)
    for i in range(out.size):
        out[i] = base + (draw_word(engine) if n < _MIN_64_BIT_RANGE else _draw_64(engine)) % n


@lazy_kernel(STATE, get_vector_type(np.int64), nogil=False)
def fill_small_permutation(state: State, out: NDArray[np.int64]) -> None:
    engine, order, n = create_view(state), offset_pointer(out, 0), out.size
    for i in range(n):
        order[i] = i
    for i in range(n - 1):
        swap_items(order, i, i + i64(draw_word(engine) % u64(n - i)))


@lazy_kernel(STATE, get_vector_type(np.int64), nogil=False)
def fill_large_permutation(state: State, out: NDArray[np.int64]) -> None:
    """Inside-out Fisher-Yates on 64-bit words."""
    engine, order = create_view(state), offset_pointer(out, 0)
    for i in range(out.size):
        order[i] = i
        swap_items(order, i, i64(_draw_64(engine) % u64(i + 1)))
