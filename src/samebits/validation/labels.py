"""Convert a label to its canonical form, and derive the stream of the child that it names."""

import datetime
import decimal
import uuid

import numpy as np

from samebits.engines.counter_layout import CHILD, NEGATIVE_CHILD
from samebits.engines.seeding import BYTES_TAG, TEXT_TAG, encode_text, hash_label, stream_from_bytes, stream_to_bytes
from samebits.engines.state import GeneratorState
from samebits.engines.streams import Stream
from samebits.validation.scalars import format_value
from samebits.validation.seeds import as_exact_integer

type CanonicalLabel = int | str | bytes
type Label = CanonicalLabel | np.integer | uuid.UUID | datetime.date | np.datetime64 | tuple[Label, ...]
LABEL_TYPES = "an integer, a string, bytes, a UUID, a date or a tuple of those"
_MIN_DATE, _MAX_DATE = np.datetime64(datetime.date.min), np.datetime64(datetime.date.max)


def find_valid_dates(timestamps: np.ndarray | np.datetime64) -> np.ndarray:
    """Return whether each datetime64 is the start of a day in the years 1 to 9999, in a unit of at most a day."""
    days = timestamps.astype("M8[D]")
    has_valid_unit = np.datetime_data(timestamps.dtype)[0] not in ("Y", "M", "W")
    return np.asarray((days == timestamps) & (days >= _MIN_DATE) & (days <= _MAX_DATE) & has_valid_unit)


def _format_date(label: datetime.date | np.datetime64, name: str) -> str:
    """Return the ISO string of a date, or of a naive timestamp at midnight, which is how pandas holds a date."""
    if isinstance(label, np.datetime64):
        if find_valid_dates(label):
            return str(label.astype("M8[D]"))
    elif not isinstance(label, datetime.datetime):
        return datetime.date.isoformat(label)
    elif label.tzinfo is None and label == datetime.datetime.combine(label, datetime.time()):
        return label.date().isoformat()
    raise ValueError(
        f"expected a date in the years 1 to 9999, with no time of day or time zone, got {name}={label!r}: "
        "convert a timestamp to a date, an integer or a string"
    )


def _get_conversion_advice(label: object) -> str:
    """Return the end of the error message for a `label` of an unsupported type."""
    if isinstance(label, float | np.floating | decimal.Decimal):
        return f", as {label} is no integer: pass bin numbers, as from pd.qcut(x, 10, labels=False), or strings"
    return {
        "Interval": ": pass labels=False to pd.cut or pd.qcut, or convert the column with .astype(str)",
        "Period": ": convert the column with .astype(str)",
    }.get(type(label).__name__, "")


def flatten_label(label: object, name: str = "label") -> list[CanonicalLabel]:
    """Return the canonical labels that the argument `name` applies in order: one, unless it is a tuple."""
    if isinstance(label, str):
        return [label]
    if type(label) is not int:
        if isinstance(label, tuple):
            if not label:
                raise ValueError(f"expected at least one label, got {name}=()")
            return [item for field in label for item in flatten_label(field, name)]
        if isinstance(label, bytes | bytearray | memoryview):
            return [bytes(label)]
        if isinstance(label, uuid.UUID):
            return [uuid.UUID.__str__(label)]
        if isinstance(label, datetime.date | np.datetime64):
            return [_format_date(label, name)]
        is_integral_decimal = isinstance(label, decimal.Decimal) and label.is_finite() and label == label.to_integral()
        if isinstance(label, np.bool_) or (is_integral_decimal and label.adjusted() < 40):  # type: ignore[attr-defined]
            label = int(label)  # type: ignore[call-overload]
        try:
            label = as_exact_integer(label, name, LABEL_TYPES)
        except TypeError as error:
            raise TypeError(f"{error}{_get_conversion_advice(label)}") from None
    if not -(2**63) <= label < 2**64:
        raise ValueError(f"expected -2**63 <= {name} < 2**64, got {name}={format_value(label)}")
    return [label]


def derive_labelled_stream(parent: GeneratorState, label: CanonicalLabel) -> Stream:
    """Return the stream of the child of `parent` that `label` names."""
    if isinstance(label, int):
        return parent.derive(label % 2**64, NEGATIVE_CHILD if label < 0 else CHILD).stream
    type_tag, payload = (TEXT_TAG, encode_text(label)) if isinstance(label, str) else (BYTES_TAG, label)
    return stream_from_bytes(parent.engine, hash_label(stream_to_bytes(parent.stream), type_tag, payload))
