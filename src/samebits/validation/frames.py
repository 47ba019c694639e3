"""Take rows and columns from frames. A library is imported only once one of its objects has been passed."""

import sys
from collections import Counter
from collections.abc import Hashable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from samebits.validation.arrays import FRAME_LIBRARIES, get_libraries
from samebits.validation.scalars import format_value

type ArrowData = Any
"""An Arrow Array, ChunkedArray, RecordBatch or Table."""
type PandasData = Any
"""A pandas Series, DataFrame, Index or ExtensionArray."""


def is_lazy_or_grouped(value: object) -> bool:
    """Return whether `value` is a frame library's object whose indexing does not select rows, such as a groupby."""
    libraries = get_libraries(value)
    if "pandas" in libraries:
        pandas = sys.modules["pandas"]
        return not isinstance(
            value, pandas.Series | pandas.DataFrame | pandas.Index | pandas.api.extensions.ExtensionArray
        )
    if "polars" in libraries:
        return not hasattr(value, "__len__")
    return "dask" in libraries and not hasattr(value, "chunks")


def is_frame(value: object) -> bool:
    """Return whether `value` is an eager table of pandas, Polars or Arrow."""
    return not FRAME_LIBRARIES.isdisjoint(get_libraries(value)) and len(getattr(value, "shape", ())) == 2


def get_column_names(frame: Any) -> Counter[Hashable]:
    """Return the number of columns with each name in a frame or a structured array. It is empty for other objects.

    A named level of a pandas index counts, unless a column has its name.
    """
    if isinstance(frame, np.ndarray):
        return Counter(frame.dtype.names if frame.ndim == 1 else None)
    libraries = get_libraries(frame) & FRAME_LIBRARIES
    if "pandas" not in libraries:
        return Counter(getattr(frame, "column_names" if "pyarrow" in libraries else "columns", ()) if libraries else ())
    names = Counter(frame.columns if frame.ndim == 2 else ())
    levels = frame.index.names if hasattr(frame, "iloc") else ()
    return names + Counter(level for level in levels if level is not None and level not in names)


def select_columns(frame: Any, names: list[Any], argument: str) -> Any:
    """Return the columns `names`, which the caller's `argument` lists: as a vector if there is one, or else a frame."""
    counts, libraries = get_column_names(frame), get_libraries(frame)
    for name in names:
        if not isinstance(name, Hashable):
            raise TypeError(
                f"expected column names in {argument}, got a {type(name).__name__}: combine vectors in a frame"
            )
        if counts[name] != 1:
            raise ValueError(
                f"expected {argument} to name one of the columns {format_value(list(counts))}, "
                f"got {format_value(name)}, which names {counts[name]}"
            )
    names = list(dict.fromkeys(names))
    is_pandas = "pandas" in libraries
    levels = [name for name in names if frame.ndim == 1 or name not in frame.columns] if is_pandas else []
    if len(names) == 1:
        return frame.index.get_level_values(names[0]) if levels else frame[names[0]]
    if is_pandas:
        frame = frame if frame.ndim == 2 else frame.to_frame().iloc[:, :0]
        return (frame.reset_index(levels) if levels else frame).loc[:, names]
    if "polars" in libraries:  # Its `select` would read some names as patterns.
        return type(frame)([frame.get_column(name) for name in names])
    return frame.select(names) if "pyarrow" in libraries else frame[names]


def split_columns(data: Any) -> list[Any]:
    """Return the columns of a frame, or `[data]` if it is a vector."""
    if len(getattr(data, "shape", ())) != 2:
        return [data]
    libraries = get_libraries(data)
    if "pandas" in libraries:
        return [column for _, column in data.items()]
    return list(data.get_columns() if "polars" in libraries else data.columns)


def get_category_codes(vector: Any) -> Any:
    """Return the integer codes of a categorical `vector`, or any other as it is. Equal codes imply equal values."""
    libraries = get_libraries(vector)
    if "pandas" in libraries:
        return getattr(vector, "array", vector).codes if vector.dtype.name == "category" else vector
    if "polars" in libraries:
        polars = sys.modules["polars"]
        return vector.to_physical() if vector.dtype in (polars.Categorical, polars.Enum) else vector
    if "pyarrow" in libraries and hasattr(vector.type, "index_type") and len(getattr(vector, "chunks", [vector])) == 1:
        return getattr(vector, "chunks", [vector])[0].indices  # Each chunk has a dictionary of its own.
    return vector


def _take_by_chunk(data: ArrowData, indices: NDArray[np.int64]) -> ArrowData:
    """Call Arrow's `take` on one chunk at a time, because it would first concatenate all the chunks of a column."""
    import pyarrow

    is_table = isinstance(data, pyarrow.Table)
    chunks = data.to_batches() if is_table else getattr(data, "chunks", ())
    if len(chunks) < 2 or not indices.size:
        return data.take(indices) if indices.size else data.slice(0, 0)
    sorted_indices, inverse = np.unique(indices, return_inverse=True)
    starts = np.cumsum([0, *map(len, chunks)])
    groups = np.split(sorted_indices, sorted_indices.searchsorted(starts[1:-1]))
    parts = [
        chunk.take(group - start) for chunk, group, start in zip(chunks, groups, starts, strict=False) if group.size
    ]
    return (pyarrow.Table.from_batches if is_table else pyarrow.chunked_array)(parts).take(inverse)


def take_from_arrow(data: ArrowData, indices: NDArray[np.int64]) -> ArrowData:
    """Return `data.take(indices)`, also for types that Arrow's `take` lacks: views and run-end encodings."""
    import pyarrow

    try:
        return _take_by_chunk(data, indices)
    except pyarrow.ArrowNotImplementedError:
        if isinstance(data, pyarrow.Table | pyarrow.RecordBatch):
            return data.from_arrays([take_from_arrow(column, indices) for column in data.columns], schema=data.schema)
    if "run_end_encoded" in str(data.type):  # At any depth. Arrow builds no array from such scalars.
        rows = [data.slice(index, 1) for index in indices.tolist()]
        elements = pyarrow.concat_arrays([chunk for row in rows for chunk in getattr(row, "chunks", [row])])
    else:  # Slices of a view type would each keep all of its buffers.
        scalars = (data[index] for index in indices.tolist())
        elements = pyarrow.array([scalar if scalar.is_valid else None for scalar in scalars], data.type)
    return pyarrow.chunked_array([elements]) if isinstance(data, pyarrow.ChunkedArray) else elements


def take_from_pandas(data: PandasData, indices: NDArray[np.int64]) -> PandasData:
    """Return `data.take(indices)`, also if a column or the index has an Arrow type that Arrow's `take` lacks."""
    pandas = sys.modules["pandas"]
    try:
        return data.take(indices)
    except NotImplementedError:
        if isinstance(data, pandas.arrays.ArrowExtensionArray):
            return type(data)(take_from_arrow(data.__arrow_array__(), indices))
    if isinstance(data, pandas.Index):
        return pandas.Index(take_from_pandas(data.array, indices), name=data.name)
    if isinstance(data, pandas.Series):
        result = pandas.Series(take_from_pandas(data.array, indices), dtype=data.dtype, name=data.name)
    else:
        columns = [take_from_pandas(column, indices).reset_index(drop=True) for _, column in data.items()]
        result = pandas.concat(columns, axis=1).set_axis(data.columns, axis=1)
    return result.set_axis(take_from_pandas(data.index, indices)).__finalize__(data)
