"""Derive the child streams of many integer labels."""

import functools

import numpy as np
from numba import types
from numpy.typing import NDArray

from samebits.backends.cpu.tile.vector_loop import PlanarLayout, store_elements
from samebits.engines.counter_layout import derive_child_stream
from samebits.engines.streams import EngineType, Stream, create_stream_prototype
from samebits.jit.compiler import ITEM_VECTOR, STREAM, Kernel, compile_kernel, get_vector_type, lazy_kernel
from samebits.jit.decorators import jit_inline
from samebits.jit.expressions import map_elements
from samebits.jit.memory import offset_arrays, offset_pointer
from samebits.math.primitives import cast_fields_like


@lazy_kernel(types.uint64[:, ::1], STREAM, ITEM_VECTOR)
def _store_child_streams(words: NDArray[np.uint64], parent: Stream, labels: NDArray[np.integer]) -> None:
    children = map_elements(derive_child_stream, parent, offset_pointer(labels, 0))
    store_elements(PlanarLayout(offset_pointer(words, 0), labels.size), labels.size, children)


def _widen_labels(labels: NDArray[np.integer]) -> NDArray[np.integer]:
    """Return `labels` as a contiguous and aligned vector of 64-bit integers. `np.require` takes a microsecond."""
    dtype = np.uint64 if labels.dtype.kind == "u" else np.int64
    return (
        labels if labels.dtype == dtype and labels.flags.c_contiguous and labels.flags.aligned else labels.astype(dtype)
    )


def derive_child_streams(parent: Stream, labels: NDArray[np.integer]) -> NDArray[np.uint64]:
    """Return a matrix whose column i holds the words of the child stream of `labels[i]`."""
    labels, words = _widen_labels(labels), np.empty((len(parent), labels.size), np.uint64)
    _store_child_streams(type(parent), labels.dtype)(words, parent, labels)
    return words


@jit_inline
def _derive_child_of_words(prototype: Stream, words: tuple[int, ...], label: int) -> Stream:
    return derive_child_stream(cast_fields_like(prototype, words), label)


@functools.cache
def _get_in_place_kernel(engine: EngineType, dtype: np.dtype[np.integer]) -> Kernel:
    prototype = create_stream_prototype(engine)

    def replace_by_children(rows: tuple[NDArray[np.uint64], ...], labels: NDArray[np.integer]) -> None:
        words = offset_arrays(rows, 0)
        children = map_elements(_derive_child_of_words, prototype, words, offset_pointer(labels, 0))
        store_elements(words, labels.size, children)

    signature = types.UniTuple(get_vector_type(np.uint64), len(prototype)), get_vector_type(dtype)
    return compile_kernel(replace_by_children, signature, str(engine))


def apply_integer_labels(engine: EngineType, streams: NDArray[np.uint64], labels: NDArray[np.integer]) -> None:
    """Replace the stream whose words are column i of `streams` by its child for `labels[i]`. Rows are contiguous."""
    labels = _widen_labels(labels)
    _get_in_place_kernel(engine, labels.dtype)(tuple(streams), labels)
