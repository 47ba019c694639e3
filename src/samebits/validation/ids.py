"""Derive the child streams of many ids at once."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from samebits.backends.cpu.kernels import children
from samebits.backends.cpu.kernels.hashed_children import MIN_COMPILED_COUNT, HashedLabels, apply_hashed_labels
from samebits.backends.protocol import Array, Backend
from samebits.engines.seeding import TEXT_TAG, encode_text, hash_label, stream_to_bytes
from samebits.engines.state import GeneratorState
from samebits.engines.streams import EngineType
from samebits.validation.arrays import FRAME_LIBRARIES, as_integer_or_array, get_libraries, is_on_gpu, to_numpy
from samebits.validation.frames import is_lazy_or_grouped
from samebits.validation.id_columns import Column, IdNames, read_columns, repeat_label
from samebits.validation.labels import Label, flatten_label
from samebits.validation.populations import check_ordered
from samebits.validation.scalars import format_value

_BATCH_SIZE = 1 << 17
"""The number of ids that are converted at a time, which bounds the temporary memory."""


def _pack_integers(ids: Sequence[object]) -> Any:
    """Return `ids` as an integer vector if one holds them, or else as they are. NumPy would convert mixed items."""
    is_integer_list = ids and type(ids[0]) is int and set(map(type, ids)) == {int}
    return integers if is_integer_list and (integers := np.array(ids)).dtype.kind in "iu" else ids


def as_id_container(ids: Any, backend: Backend, name: str) -> Any:
    """Return `ids` as a list, a tuple, a NumPy vector, a frame library's container or a GPU vector of integers."""
    if isinstance(ids, str | bytes | bytearray) or hasattr(type(ids), "as_py"):  # NumPy would take each byte as an id.
        raise TypeError(f"expected a vector, got the single label {name}={format_value(ids)}")
    if isinstance(ids, Sequence) and not isinstance(ids, range):
        return _pack_integers(ids if isinstance(ids, list | tuple) else list(ids))
    if not isinstance(ids, np.ndarray):
        check_ordered(ids, name)
        if not FRAME_LIBRARIES.isdisjoint(get_libraries(ids)):
            if hasattr(ids, "__len__") and not is_lazy_or_grouped(ids):
                return ids
            raise TypeError(
                f"expected a vector or an eager frame, got type({name})={type(ids).__name__}: "
                "pass the key columns in place of a groupby, and evaluate an expression or a lazy frame first"
            )
        if is_on_gpu(ids) and ids.ndim == 1 and "int" in str(ids.dtype):
            return as_integer_or_array(ids, name, backend)
    vector = ids if isinstance(ids, np.ndarray) else to_numpy(ids)
    if vector.ndim != 1:
        raise TypeError(
            f"expected a vector, a list of tuples or an eager frame, got type({name})={type(ids).__name__} "
            f"with {vector.ndim} axes"
        )
    return vector


def _apply_columns(
    engine: EngineType, streams: NDArray[np.uint64], columns: Iterable[Column], max_threads: int | None
) -> None:
    """Replace each stream of `streams` by its descendant for the labels in `columns`."""
    for labels, indices in columns:
        selected = streams if indices is None else streams.take(indices, axis=1)
        if isinstance(labels, HashedLabels):
            apply_hashed_labels(engine, selected, labels, max_threads)
        else:
            children.apply_integer_labels(engine, selected, labels)
        if indices is not None:
            streams[:, indices] = selected


def _hash_few_texts(parent: GeneratorState, texts: Sequence[str]) -> NDArray[np.uint64]:
    """The fast path for a short list of strings, whose conversion to a column would take longer than its hashes."""
    parent_bytes, word_count = stream_to_bytes(parent.stream), len(parent.stream)
    digests = [hash_label(parent_bytes, TEXT_TAG, encode_text(text)) for text in texts]
    return np.array(digests, f"S{8 * word_count}").view(np.uint64).reshape(-1, word_count).T.copy()


def derive_child_streams(
    parent: GeneratorState, ids: Any, backend: Backend, max_threads: int | None = 1, name: str = "ids"
) -> Array:
    """Return the `Locations.child_streams` of the argument `name`, on the host or on the device of `backend`."""
    if type(ids) is list and len(ids) < MIN_COMPILED_COUNT and all(type(item) is str for item in ids):
        return _hash_few_texts(parent, ids)
    ids = _pack_integers(ids) if type(ids) is list else ids
    if backend.xp is np and type(ids) is np.ndarray and ids.ndim == 1 and ids.dtype.kind in "iu":
        return backend.derive_child_streams(parent.stream, ids)  # The fast path.
    with backend.activate(ids):
        ids = as_id_container(ids, backend, name)
        if (type(ids) is np.ndarray and ids.dtype.kind in "iu") or is_on_gpu(ids):
            return backend.derive_child_streams(parent.stream, backend.asarray(ids))
        streams = np.empty((len(parent.stream), len(ids)), np.uint64)
        for start in range(0, len(ids), _BATCH_SIZE):
            batch = slice(start, start + _BATCH_SIZE)
            columns = list(read_columns(getattr(ids, "iloc", ids)[batch], IdNames(name, start)))
            first_labels, first_indices = columns[0]
            if isinstance(first_labels, HashedLabels) or first_indices is not None:
                streams.T[batch] = np.array(parent.stream, np.uint64)
            else:
                streams[:, batch], columns = children.derive_child_streams(parent.stream, first_labels), columns[1:]
            _apply_columns(parent.engine, streams[:, batch], columns, max_threads)
    return streams


def derive_descendant_streams(
    engine: EngineType, parents: Array, labels: tuple[Label, ...], max_threads: int | None
) -> NDArray[np.uint64]:
    """Return the child for `labels` of each of `parents`, on the host. Both are as `Locations.child_streams`."""
    path, streams = flatten_label(labels), np.array(to_numpy(parents), order="C")
    for start in range(0, streams.shape[1], _BATCH_SIZE):
        batch = streams[:, start : start + _BATCH_SIZE]
        _apply_columns(engine, batch, [repeat_label(label, batch.shape[1]) for label in path], max_threads)
    return streams
