"""NumPy's indexing rules, for an array that has a shape and no memory."""

from typing import Any, NamedTuple

import numpy as np

from samebits.backends.protocol import Array, Backend
from samebits.validation.arrays import as_integer_or_array, get_min_max, to_numpy
from samebits.validation.scalars import format_value

type AxisIndex = int | range | Array


class Selection(NamedTuple):
    """The elements that an index selects from a source array."""

    shape: tuple[int, ...]
    """The shape of the result."""
    indices: list[AxisIndex]
    """For each source axis: an int, a range, or an int64 array that broadcasts against the result."""
    axes: list[int | None]
    """For each source axis that has a range, the corresponding axis of the result."""

    def compute_offsets(self, source_shape: tuple[int, ...]) -> tuple[int, tuple[int, ...], Array | None]:
        """Return `(first, strides, offsets)`, as in `Locations`, for C order over the leading axes `source_shape`."""
        first, strides, offsets, source_stride = 0, [0] * len(self.shape), None, 1
        for source_axis in range(len(source_shape) - 1, -1, -1):
            index = self.indices[source_axis]
            if isinstance(index, range):
                first += index.start * source_stride
                strides[self.axes[source_axis] or 0] = index.step * source_stride if len(index) > 1 else 0
            elif isinstance(index, int):
                first += index * source_stride
            else:
                offsets = index * source_stride if offsets is None else offsets + index * source_stride
            source_stride *= source_shape[source_axis]
        return first, tuple(strides), offsets

    def get_coordinates(self, source_axis: int, backend: Backend) -> int | Array:
        """Return the index along `source_axis` of each selected element, broadcastable against the result."""
        index = self.indices[source_axis]
        if not isinstance(index, range):
            return index
        coordinates: Array = backend.xp.arange(len(index)) * (index.step if len(index) > 1 else 0) + index.start
        return coordinates.reshape([-1 if axis == self.axes[source_axis] else 1 for axis in range(len(self.shape))])

    def select(self, parameter: Any, rank: int, backend: Backend, inner_axis_count: int = 0) -> Any:
        """Return the selected part of an array `parameter`, on `backend`, or as a number if it is one element.

        `parameter` broadcasts against the first `rank` source axes, and has `inner_axis_count` further axes.
        """
        array, outer_axis_count = backend.asarray(parameter), parameter.ndim - inner_axis_count
        lengths = dict(enumerate(array.shape[:outer_axis_count], rank - outer_axis_count))
        indices = {axis: self.indices[axis] if length != 1 else 0 for axis, length in lengths.items()}
        if all(isinstance(index, int | range) for index in indices.values()):  # Basic indexing gives a view.
            ranges = {axis: index for axis, index in indices.items() if isinstance(index, range)}
            slices = {axis: slice(r.start, r.stop if r.stop >= 0 else None, r.step) for axis, r in ranges.items()}
            result_lengths = {self.axes[axis]: len(index) for axis, index in ranges.items()}
            shape = [result_lengths.get(axis, 1) for axis in range(len(self.shape))] if ranges else []
            selected = array[*(indices | slices).values(), ...].reshape((*shape, *array.shape[outer_axis_count:]))
        else:
            selected = array[*(self.get_coordinates(axis, backend) if n != 1 else 0 for axis, n in lengths.items())]
        return selected if selected.ndim else selected.item()


def _convert_item(item: object, backend: Backend) -> int | Array:
    """Return an item of an index as an int, an integer array or a mask."""
    try:
        index = as_integer_or_array(item, "index", backend)
    except (TypeError, ValueError) as error:
        raise IndexError(str(error)) from None
    if isinstance(index, int) and to_numpy(item).dtype == bool:
        raise IndexError(f"expected an integer, a slice or an array, got index={format_value(item)}")
    return index


def slice_range(length: int, item: slice) -> range:
    """Return `range(length)[item]`. The bounds of `item` may be floats that hold integers."""
    try:
        return range(length)[item]
    except TypeError:
        bounds = (item.start, item.stop, item.step)
        return range(length)[slice(*(None if end is None else as_integer_or_array(end, "index") for end in bounds))]


def wrap_indices(index: int | Array, length: int, backend: Backend) -> int | Array:
    """Return `index` as an int or a new int64 array on `backend`, with negative values counted from `length`."""
    for extreme in get_min_max(index):
        if not -length <= extreme < length:
            raise IndexError(f"expected {-length} <= index < {length}, got index={format_value(extreme)}")
    if isinstance(index, int):
        return index % length
    indices = backend.asarray(index.astype(np.int64, order="C"))
    indices -= (indices < 0) * np.int64(-length)  # Unlike -length, length itself may not fit int64.
    return indices


def parse_index(key: object, shape: tuple[int, ...], backend: Backend) -> Selection:
    """Return what the NumPy index `key` selects from an array of `shape`. Index arrays are placed on `backend`."""
    items: list[Any] = []
    free_axis_count, ellipsis_count = len(shape), 0
    for item in key if isinstance(key, tuple) else (key,):
        if type(item) is slice or type(item) is int:
            free_axis_count -= 1
        elif item is Ellipsis:
            ellipsis_count += 1
        elif item is not None:
            item = _convert_item(item, backend)
            free_axis_count -= 1 if isinstance(item, int) or item.dtype != bool else item.ndim
        items.append(item)
    if free_axis_count < 0 or ellipsis_count > 1:
        raise IndexError(f"expected at most {len(shape)} indices and one ellipsis, got index={format_value(key)}")
    if free_axis_count and not ellipsis_count:
        items.append(Ellipsis)

    result: list[int] = []
    indices: list[Any] = []
    axes: list[int | None] = []
    advanced, has_arrays = [], False  # Each entry of `advanced` is (index in `items`, axis of the result).
    for item_index, item in enumerate(items):
        source_axis = len(indices)
        if type(item) is slice:
            try:
                indices.append(slice_range(shape[source_axis], item))
            except (TypeError, ValueError) as error:
                raise IndexError(f"expected a valid slice, got index={item}: {error}") from None
            axes.append(len(result))
            result.append(len(indices[-1]))
        elif item is Ellipsis:
            for length in shape[source_axis : source_axis + free_axis_count]:
                indices.append(range(length))
                axes.append(len(result))
                result.append(length)
        elif item is None:
            result.append(1)
        else:
            advanced.append((item_index, len(result)))
            has_arrays = has_arrays or not isinstance(item, int)
            if isinstance(item, int) or item.dtype != bool:
                indices.append(wrap_indices(item, shape[source_axis], backend))
            elif item.shape == shape[source_axis : source_axis + item.ndim]:
                indices += map(backend.asarray, item.nonzero())
            else:
                raise IndexError(f"expected a mask that matches the shape {shape}, got mask.shape={item.shape}")
            axes += [None] * (len(indices) - source_axis)
    if not has_arrays:
        return Selection(tuple(result), indices, axes)

    # Index arrays share their axes. Those replace the arrays if they are adjacent, and otherwise come first.
    shapes = [index.shape for index in indices if not isinstance(index, int | range)]
    try:
        joint_shape = np.broadcast_shapes(*shapes)
    except ValueError:
        raise IndexError(f"expected index arrays that broadcast together, got the shapes {shapes}") from None
    start = advanced[0][1] if advanced[-1][0] - advanced[0][0] == len(advanced) - 1 else 0
    padding = (1,) * (len(result) - start)
    return Selection(
        (*result[:start], *joint_shape, *result[start:]),
        [index if isinstance(index, int | range) else index.reshape(index.shape + padding) for index in indices],
        [axis if axis is None or axis < start else axis + len(joint_shape) for axis in axes],
    )
