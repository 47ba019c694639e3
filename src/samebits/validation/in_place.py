"""Reorder a caller's container in place, so that no exception or interrupt can lose an item."""

from collections import deque
from collections.abc import MutableSequence, Sequence

import numpy as np
from numpy.typing import NDArray

from samebits.backends.protocol import Array
from samebits.validation.outputs import check_no_overlap

_MAX_RESTORE_ATTEMPTS = 8
"""Consecutive failures after which an index counts as read-only, and therefore as unmodified."""


def check_shuffleable(array: Array, name: str) -> None:
    """Raise unless the items of the NumPy or CuPy `array` can be moved along an axis. `name` is the argument's name."""
    if not array.ndim:
        raise TypeError(f"expected an array with at least one axis, got {name}.ndim=0")
    if not getattr(array.flags, "writeable", True):
        raise ValueError(f"expected a writeable array, got a read-only {name}")
    if getattr(array, "hardmask", False):
        raise ValueError(f"expected a soft mask, got {name} with a hard mask: call {name}.soften_mask() first")
    if not array.flags.c_contiguous:
        check_no_overlap(array.shape, array.strides, array.itemsize, name)


def reorder_array(array: Array, order: NDArray[np.int64]) -> None:
    """Replace `array[i]` by the previous `array[order[i]]`, where `order` is a permutation."""
    reordered = array[order]
    try:
        array[...] = reordered
    except BaseException:
        array[...] = reordered  # A masked array assigns its data and its mask in separate steps.
        raise


def _restore_items[T](sequence: MutableSequence[T], items: Sequence[T], count: int) -> None:
    """Write the first `count` of `items` back to `sequence`, and resume after any exception."""
    index = failure_count = 0
    while index < count:
        try:
            while index < count:
                sequence[index] = items[index]
                index, failure_count = index + 1, 0
        except BaseException:
            failure_count += 1
            if failure_count == _MAX_RESTORE_ATTEMPTS:
                index, failure_count = index + 1, 0


def reorder_sequence[T](sequence: MutableSequence[T], order: NDArray[np.int64], name: str) -> None:
    """Replace `sequence[i]` by the previous `sequence[order[i]]`, where `order` is a permutation.

    After an exception, `sequence` has either its previous order or the new one. `name` is the argument's name.
    """
    if len(sequence) != order.size:
        raise RuntimeError(f"{name} changed its length during the shuffle, from {order.size} to {len(sequence)}")
    items = np.fromiter(sequence, object, order.size)
    reordered = items.take(order).tolist()
    if type(sequence) is list:  # This assignment and the next are single C calls, which no signal handler interrupts.
        sequence[:] = reordered
    elif type(sequence) is deque:
        deque.__init__(sequence, reordered, sequence.maxlen)
    else:
        index = 0
        try:
            for index, item in enumerate(reordered):
                sequence[index] = item
        except BaseException:
            _restore_items(sequence, items.tolist(), index + 1)
            raise
