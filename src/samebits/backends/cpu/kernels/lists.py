"""Shuffle a plain list by moving its pointers. Every route through the list API is slower than NumPy's shuffle."""

import functools

import numpy as np
from numba import types
from numpy.typing import NDArray

from samebits.backends.cpu.kernels.shuffles import shuffle_items
from samebits.backends.cpu.tile.context import allocate_arena
from samebits.engines.state import POSITION, advance_counter, load_stream
from samebits.engines.streams import EngineType, create_stream_prototype
from samebits.jit.casts import u64
from samebits.jit.compiler import Kernel, compile_kernel, get_vector_type, lazy_kernel
from samebits.jit.decorators import jit_inline
from samebits.jit.memory import Pointer
from samebits.math.primitives import as_pointer
from samebits.sampling.definitions import derive_substream

_OBJECT_HEADER_SIZE = object.__basicsize__
"""In CPython's `PyListObject`, the length and the address of the pointers follow the header of an object.

Kernels move those pointers while they hold the GIL, so they touch no item and no reference count.
"""
_MAX_DIRECT_LENGTH = 2**20
"""A shuffle of this length never runs a signal handler, which could resize the list while its pointers move."""


@jit_inline
def _load_list(address: int) -> tuple[Pointer[int], int]:
    """Return the item pointers and the length of the list at `address`."""
    fields = as_pointer(address + u64(_OBJECT_HEADER_SIZE), 0)
    return as_pointer(fields[1], 0), fields[0]


@functools.cache
def get_list_shuffle_kernel(engine: EngineType) -> Kernel:
    """Return the fast path `(id(items), state_address) -> is_shuffled`, for an engine that runs no Python code."""
    prototype = create_stream_prototype(engine)

    def shuffle_list(list_address: int, address: int) -> bool:
        items, length = _load_list(list_address)
        position, is_reserved = (
            advance_counter(address, POSITION, 1) if length <= _MAX_DIRECT_LENGTH else (u64(0), False)
        )
        if is_reserved:
            shuffle_items(
                items, length, 1, derive_substream(load_stream(address, prototype), position), allocate_arena()
            )
        return is_reserved

    return compile_kernel(shuffle_list, (types.uint64, types.uint64), str(engine), nogil=False)


@lazy_kernel(types.uint64, get_vector_type(np.int64), nogil=False)
def _reorder(list_address: int, order: NDArray[np.int64]) -> bool:
    items, length = _load_list(list_address)
    if length != order.size:
        return False
    for i in range(length):
        order[i] = items[order[i]]
    for i in range(length):
        items[i] = order[i]
    return True


def reorder(items: list[object], order: NDArray[np.int64]) -> None:
    """Replace `items[i]` by the previous `items[order[i]]`. This overwrites `order`."""
    if not _reorder()(id(items), order):
        raise RuntimeError(f"x changed its length during the shuffle, from {order.size} to {len(items)}")
