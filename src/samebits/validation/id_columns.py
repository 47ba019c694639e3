"""Convert the ids of any library to columns of canonical labels, without a Python object for each id where possible."""

import decimal
import sys
import uuid
from collections import defaultdict
from collections.abc import Iterator, Sequence
from operator import itemgetter
from typing import Any, NamedTuple, NoReturn

import numpy as np
from numpy.typing import NDArray

from samebits.backends.cpu.kernels.hashed_children import HashedLabels
from samebits.backends.protocol import Array
from samebits.engines.seeding import BYTES_TAG, TEXT_TAG, encode_text
from samebits.validation.arrays import get_libraries
from samebits.validation.frames import ArrowData, PandasData
from samebits.validation.labels import LABEL_TYPES, CanonicalLabel, find_valid_dates, flatten_label

_UUID_GROUPS = ((0, 8), (8, 12), (12, 16), (16, 20), (20, 32))
"""The ranges of a UUID's hexadecimal digits that hyphens separate."""


class Column(NamedTuple):
    """One label for each id, or for those at `indices`. The columns of a sequence apply in order."""

    labels: HashedLabels | NDArray[np.integer]
    indices: NDArray[np.int64] | None = None


class IdNames(NamedTuple):
    """Names the elements of a column in error messages, as in `ids[70]['tenant']`."""

    argument: str
    start: int
    fields: tuple[object, ...] = ()

    def format_name(self, index: int) -> str:
        return self.argument + "".join(f"[{key!r}]" for key in (self.start + int(index), *self.fields))


def _is_missing(value: object) -> bool:
    if isinstance(value, float | np.floating | np.datetime64 | decimal.Decimal):
        return str(value).lower() in ("nan", "nat")
    if isinstance(value, tuple):
        return any(map(_is_missing, value))
    pandas = sys.modules.get("pandas")
    return (
        value is None or value is np.ma.masked or (pandas is not None and (value is pandas.NA or value is pandas.NaT))
    )


def _raise_missing_error(names: IdNames, index: int, value: object = None) -> NoReturn:
    raise ValueError(f"expected no missing id, got {names.format_name(index)}={value}") from None


def _flatten_id(value: object, names: IdNames, index: int) -> list[CanonicalLabel]:
    """As `flatten_label`. The name of the id is formatted only for an error."""
    try:
        return flatten_label(value)
    except (TypeError, ValueError):
        if _is_missing(value):
            _raise_missing_error(names, index, value)
    return flatten_label(value, names.format_name(index))


def _split_by_lengths(type_tag: bytes, data: bytes | Array, lengths: Array) -> HashedLabels:
    stops = lengths.cumsum(dtype=np.int64)
    return HashedLabels(type_tag, np.frombuffer(data, np.uint8), stops - lengths, stops)


def _join_payloads(type_tag: bytes, payloads: Sequence[bytes]) -> HashedLabels:
    return _split_by_lengths(type_tag, b"".join(payloads), np.fromiter(map(len, payloads), np.int64, len(payloads)))


def _join_texts(texts: Sequence[str]) -> HashedLabels:
    """Encode all `texts` in one call, and find their bounds by a separator. Raise a TypeError if one is not a str."""
    data = np.frombuffer(encode_text("\0".join(texts) + "\0"), np.uint8)
    (stops,) = (data == 0).nonzero()
    if stops.size != len(texts):  # A text contains the separator.
        return _join_payloads(TEXT_TAG, list(map(encode_text, texts)))
    starts = np.zeros(stops.size, np.int64)
    starts[1:] = stops[:-1] + 1
    return HashedLabels(TEXT_TAG, data, starts, stops)


def _format_uuids(data: bytes | memoryview) -> HashedLabels:
    """Return the canonical strings of the UUIDs whose 16 bytes each are concatenated in `data`."""
    digits = np.frombuffer(data.hex().encode(), np.uint8).reshape(-1, 32)
    text = np.full((len(digits), 36), ord("-"), np.uint8)
    for hyphen_count, (start, stop) in enumerate(_UUID_GROUPS):
        text[:, start + hyphen_count : stop + hyphen_count] = digits[:, start:stop]
    return _split_by_lengths(TEXT_TAG, text, np.full(len(text), 36))


def _format_dates(days: NDArray[np.datetime64]) -> HashedLabels:
    """Return the ISO strings of `days`. If their range is shorter than their count, each day is formatted once."""
    indices, first, last = np.arange(days.size), days.min(), days.max()
    if (last - first).astype(np.int64) < days.size:
        indices, days = (days - first).view(np.int64), np.arange(first, last + np.timedelta64(1, "D"))
    return HashedLabels(TEXT_TAG, days.astype("S10").view(np.uint8), 10 * indices, 10 * indices + 10)


def repeat_label(label: CanonicalLabel, count: int) -> Column:
    """Return the column that has `label` for each of `count` ids."""
    if isinstance(label, int):
        return Column(np.full(count, label, np.int64 if label < 2**63 else np.uint64))
    type_tag, payload = (TEXT_TAG, encode_text(label)) if isinstance(label, str) else (BYTES_TAG, label)
    return Column(
        HashedLabels(
            type_tag, np.frombuffer(payload, np.uint8), np.zeros(count, np.int64), np.full(count, len(payload))
        )
    )


def _read_mixed_items(items: Sequence[object], names: IdNames) -> Iterator[Column]:
    """Convert each item, and yield a column for each depth in a tuple and each type of canonical label."""
    groups = defaultdict[tuple[int, str], dict[int, Any]](dict)
    for index, item in enumerate(items):
        for depth, label in enumerate(_flatten_id(item, names, index)):
            if isinstance(label, int):
                groups[depth, "int64" if label < 2**63 else "uint64"][index] = label
            else:
                groups[depth, "text" if isinstance(label, str) else "bytes"][index] = label
    for (_, label_type), group in sorted(groups.items()):
        labels, indices = list(group.values()), np.fromiter(group, np.int64) if len(group) < len(items) else None
        if label_type == "text":
            yield Column(_join_texts(labels), indices)
        else:
            yield Column(
                _join_payloads(BYTES_TAG, labels) if label_type == "bytes" else np.array(labels, label_type), indices
            )


def _read_items(items: Sequence[Any], names: IdNames) -> Iterator[Column]:
    try:
        texts = _join_texts(items)
    except TypeError:
        item_types = set(map(type, items))
    else:
        yield Column(texts)
        return
    if item_types == {int} and (integers := np.array(items)).dtype.kind in "iu":
        yield Column(integers)
    elif item_types == {bytes}:
        yield Column(_join_payloads(BYTES_TAG, items))
    elif item_types == {uuid.UUID}:
        yield Column(_format_uuids(b"".join([item.bytes for item in items])))
    elif all(issubclass(cls, tuple) for cls in item_types) and items[0] and len(set(map(len, items))) == 1:
        yield from _read_fields([(j, list(map(itemgetter(j), items))) for j in range(len(items[0]))], names)
    else:
        yield from _read_mixed_items(items, names)


def _read_fields(fields: Sequence[tuple[object, object]], names: IdNames) -> Iterator[Column]:
    """Yield the columns of a frame, a struct or tuples. `fields` holds the key and the values of each."""
    if not fields:
        raise ValueError(f"expected at least one column in {names.argument}, got none")
    for key, values in fields:
        yield from read_columns(values, names._replace(fields=(*names.fields, key)))


def _read_numpy(array: Array, names: IdNames) -> Iterator[Column]:
    if array.dtype.names is not None:
        yield from _read_fields([(name, array[name]) for name in array.dtype.names], names)
        return
    if array.ndim != 1 or array.dtype.kind not in "biufMOSUTV":
        raise TypeError(
            f"expected {LABEL_TYPES}, got {names.format_name(0)} of dtype {array.dtype}, shape {array.shape[1:]}"
        )
    if np.ma.is_masked(array):
        _raise_missing_error(names, int(np.ma.getmaskarray(array).argmax()), "masked")
    array = np.asarray(array)
    if array.dtype.kind in "biu":
        yield Column(array.astype(np.uint8) if array.dtype == bool else array)
    elif array.dtype.kind == "f":
        with np.errstate(invalid="ignore"):
            is_exact = (array == np.floor(array)) & (abs(array) < min(2 ** (np.finfo(array.dtype).nmant + 1), 2**63))
        if is_exact.all():
            yield Column(array.astype(np.int64))
        else:  # In pandas, a missing integer turns its column into floats, so it is the cause of any lost digits.
            if (is_missing := np.isnan(array)).any():
                _raise_missing_error(names, int(is_missing.argmax()), np.nan)
            yield from _read_mixed_items(list(array), names)
    elif array.dtype.kind == "M":
        index = int(find_valid_dates(array).argmin())
        _flatten_id(array[index], names, index)  # It raises if any date is invalid.
        yield Column(_format_dates(array.astype("M8[D]")))
    else:
        yield from _read_items(array.tolist(), names)


def _decode_arrow(array: ArrowData) -> ArrowData:
    """Return the Arrow `array` without dictionary and run-end encoding, and with 64-bit offsets if it has strings."""
    import pyarrow

    if pyarrow.types.is_dictionary(array.type):
        values = array.dictionary
        if values.type in (pyarrow.string_view(), pyarrow.binary_view()):  # `take` lacks these, so take the views.
            validity, views, *data = values.buffers()
            taken = pyarrow.Array.from_buffers(pyarrow.binary(16), len(values), [validity, views], offset=values.offset)
            taken = taken.take(array.indices)
            return _decode_arrow(pyarrow.Array.from_buffers(values.type, len(taken), taken.buffers() + data))
        return _decode_arrow(values.take(array.indices))
    if pyarrow.types.is_run_end_encoded(array.type):
        import pyarrow.compute

        return _decode_arrow(pyarrow.compute.run_end_decode(array))
    if array.type in (pyarrow.string(), pyarrow.string_view()):
        return array.cast(pyarrow.large_string())
    if array.type in (pyarrow.binary(), pyarrow.binary_view()) or pyarrow.types.is_fixed_size_binary(array.type):
        return array.cast(pyarrow.large_binary())
    return array


def _read_arrow(data: ArrowData, names: IdNames) -> Iterator[Column]:
    import pyarrow

    if isinstance(data, pyarrow.Table | pyarrow.RecordBatch):
        yield from _read_fields(list(zip(data.column_names, data.columns, strict=True)), names)
        return
    chunks = [_decode_arrow(chunk) for chunk in getattr(data, "chunks", [data]) if len(chunk)]
    array = chunks[0] if len(chunks) == 1 else pyarrow.concat_arrays(chunks)
    if array.null_count:
        _raise_missing_error(names, int(array.is_null().to_numpy(zero_copy_only=False).argmax()))
    arrow_type, start, stop = array.type, array.offset, array.offset + len(array)
    if arrow_type in (pyarrow.large_string(), pyarrow.large_binary()):
        _, offset_buffer, payloads = array.buffers()
        offsets = np.require(np.frombuffer(offset_buffer, np.int64, stop + 1)[start:], requirements="A")
        type_tag = TEXT_TAG if arrow_type == pyarrow.large_string() else BYTES_TAG
        yield Column(HashedLabels(type_tag, np.frombuffer(payloads or b"", np.uint8), offsets[:-1], offsets[1:]))
    elif getattr(arrow_type, "extension_name", None) == "arrow.uuid":
        yield Column(_format_uuids(memoryview(array.buffers()[1])[16 * start : 16 * stop]))
    elif pyarrow.types.is_struct(arrow_type):
        yield from _read_fields(list(zip(arrow_type.names, array.flatten(), strict=True)), names)
    elif isinstance(arrow_type, pyarrow.BaseExtensionType) or getattr(arrow_type, "tz", None):
        _raise_type_error(arrow_type, names)
    else:
        yield from _read_numpy(array.to_numpy(zero_copy_only=False), names)


def _raise_type_error(dtype: object, names: IdNames) -> NoReturn:
    """Reject a column whose conversion to NumPy would drop a part of its meaning, such as a time zone."""
    raise TypeError(
        f"expected {LABEL_TYPES}, with no time zone, got {names.format_name(0)} of type {dtype}: "
        "convert the column to dates, integers or strings"
    )


def _read_pandas(data: PandasData, names: IdNames) -> Iterator[Column]:
    pandas = sys.modules["pandas"]
    if isinstance(data, pandas.DataFrame):
        return _read_fields(list(data.items()), names)
    if isinstance(data, pandas.MultiIndex):
        return _read_fields([(level, data.get_level_values(level)) for level in range(data.nlevels)], names)
    array: PandasData = getattr(data, "array", data)
    if isinstance(array, pandas.arrays.ArrowExtensionArray):
        return _read_arrow(array.__arrow_array__(), names)
    if not isinstance(array, pandas.arrays.NumpyExtensionArray) and (is_missing := np.asarray(array.isna())).any():
        _raise_missing_error(names, int(is_missing.argmax()), array[int(is_missing.argmax())])
    if isinstance(array, pandas.Categorical):
        return _read_pandas(array.categories.take(array.codes), names)
    return _read_numpy(np.asarray(array), names)


def _read_polars(data: Any, names: IdNames) -> Iterator[Column]:
    """Polars does not depend on PyArrow, so this uses its own methods."""
    polars = sys.modules["polars"]
    if isinstance(data, polars.DataFrame):
        return _read_fields(list(data.to_dict().items()), names)
    if data.null_count():
        _raise_missing_error(names, data.is_null().arg_max())
    if data.dtype == polars.Struct:
        return _read_polars(data.struct.unnest(), names)
    if data.dtype in (polars.String, polars.Categorical, polars.Enum):
        texts = data.cast(polars.String).str
        lengths = texts.len_bytes().to_numpy()
        return iter([Column(_split_by_lengths(TEXT_TAG, texts.join("").cast(polars.Binary).item(), lengths))])
    if getattr(data.dtype, "time_zone", None) or isinstance(data.dtype, polars.BaseExtension):
        _raise_type_error(data.dtype, names)
    if data.dtype in (polars.Int128, polars.UInt128):  # NumPy would round these to floats.
        return _read_items(data.to_list(), names)
    return _read_numpy(data.to_numpy(), names)


def read_columns(ids: Any, names: IdNames) -> Iterator[Column]:
    """Return the columns of the non-empty `ids`: a list, or a vector or frame of NumPy, pandas, Polars or Arrow."""
    if isinstance(ids, list | tuple):
        return _read_items(ids, names)
    if isinstance(ids, np.ndarray):
        return _read_numpy(ids, names)
    libraries = get_libraries(ids)
    return (_read_pandas if "pandas" in libraries else _read_polars if "polars" in libraries else _read_arrow)(
        ids, names
    )
