"""The steps of a Fisher-Yates shuffle, for swap indices that are already drawn. An item has `width` units."""

from samebits.jit.casts import i64
from samebits.jit.decorators import JitFunction, jit_inline
from samebits.jit.expressions import TileExpression, load_element
from samebits.jit.memory import Pointer, offset_pointer, prefetch

_PREFETCH_DISTANCE = 128


@jit_inline
def swap_items(units: Pointer[int], i: int, j: int, width: int) -> None:
    item, other_item = offset_pointer(units, i * width), offset_pointer(units, j * width)
    for unit in range(width):
        item[unit], other_item[unit] = other_item[unit], item[unit]


@jit_inline
def insert_index(indices: Pointer[int], i: int, j: int, width: int) -> None:
    """Set `indices[i] = i` and swap it with `indices[j]`: a step of the inside-out shuffle."""
    indices[i] = indices[j]
    indices[j] = i


@jit_inline
def apply_swaps(
    swap: JitFunction, units: Pointer[int], width: int, steps: TileExpression, swap_indices: TileExpression, count: int
) -> None:
    """Call `swap(units, steps[i], swap_indices[i], width)` for each i below `count`, in ascending order."""
    prefetch_count = min(_PREFETCH_DISTANCE, count)
    for i in range(prefetch_count):
        prefetch(offset_pointer(units, i64(load_element(swap_indices, i)) * width))
    for i in range(count - prefetch_count):
        prefetch(offset_pointer(units, i64(load_element(swap_indices, i + _PREFETCH_DISTANCE)) * width))
        swap(units, i64(load_element(steps, i)), i64(load_element(swap_indices, i)), width)
    for i in range(count - prefetch_count, count):
        swap(units, i64(load_element(steps, i)), i64(load_element(swap_indices, i)), width)
