"""One entry of a trace, its JSON form, and the comparison of two traces."""

import itertools
import math
import reprlib
from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np

from samebits.validation.arrays import compute_digest, to_numpy
from samebits.validation.labels import Label, flatten_label

type Json = Any
type ChildPath = list[int | str | list[int | str]]
type Position = int | list[int] | str | None
"""A list if keyed ids each have a position, or the digest of a long one. None on a sequential engine."""
MAX_STORED_VALUES = 256
"""A trace stores the digest of an array with more values."""


def serialize_labels(labels: tuple[Label, ...]) -> ChildPath:
    """Return the entries of `Call.child` for `child(*labels)`."""
    return [
        ["bytes", label.hex()] if isinstance(label, bytes) else str(label) if isinstance(label, str) else label
        for label in flatten_label(labels)
    ]


def _format_label(label: Json) -> str:
    if not isinstance(label, list):
        return f".child({label!r})"
    return f".spawn()[{label[1]}]" if label[0] == "spawn" else f".child({bytes.fromhex(label[1])!r})"


class Call(NamedTuple):
    child: ChildPath
    """The labels from the recorded generator to the one that drew. A spawned child is `["spawn", index]`.

    A bytes label is `["bytes", hexadecimal digits]`, and every other label has its canonical form.
    """
    method: str
    parameters: dict[str, Json]
    position: Position
    site: str
    decision: Json
    """The values drawn, or the indices of a sample or a shuffle. None if there is only a digest."""
    digest: str | None

    def __str__(self) -> str:
        path = "".join(map(_format_label, self.child))
        arguments = ", ".join(f"{name}={reprlib.repr(value)}" for name, value in self.parameters.items())
        result = f"digest {self.digest[:16]}" if self.digest else reprlib.repr(self.decision)
        position = reprlib.repr(self.position)
        return f"rng{path}.{self.method}({arguments}) at position {position} gave {result}, at {self.site}"


def is_keyed_sample(call: Call) -> bool:
    """Return whether `call` is a keyed sample or shuffle, whose digest may cover only the ids."""
    return call.digest is not None and ("keyed" in call.parameters or not call.parameters)


def is_same_request(first: Call, second: Call) -> bool:
    """Return whether two calls have the same generator, method and parameters.

    Release 0.1.0 stored no parameters for keyed samples, so those match any.
    """
    if first.child != second.child or first.method != second.method:
        return False
    if is_keyed_sample(first) and is_keyed_sample(second) and not (first.parameters and second.parameters):
        return True
    return first.parameters == second.parameters


def to_json_value(value: object) -> Json:
    """Return a number or a small array as JSON holds it, with non-finite floats as strings. A large array is None."""
    if type(value) is int or (type(value) is float and math.isfinite(value)):
        return value
    array = to_numpy(value)
    if array.size > MAX_STORED_VALUES:
        return None
    if array.dtype.kind in "biu":
        return array.tolist()
    array = array.astype(np.float64)
    if not math.isfinite(sum(array.ravel().tolist())):
        return np.where(np.isfinite(array), array.astype(object), array.astype(str)).tolist()
    return array.tolist()


def serialize_parameter(value: object) -> Json:
    """Return a parameter as a JSON value, or as its shape and digest if it is large."""
    json_value = value if type(value) is str else to_json_value(value)
    if json_value is not None:
        return json_value
    array = to_numpy(value)
    return f"shape {array.shape}, digest {compute_digest(array.astype(np.float64))}"


def _is_label(label: object) -> bool:
    match label:
        case ["spawn", index]:
            return type(index) is int
        case ["bytes", str(digits)]:
            return bytes.fromhex(digits).hex() == digits
    return type(label) in (int, str)


def parse_call(entry: Json) -> Call:
    """Return the `Call` for an entry of a trace file. Raise a TypeError or a ValueError if it is malformed."""
    call = Call(**entry)
    field_types: tuple[Any, ...] = (list, str, dict, int | list | str | None, str, object, str | None)
    for name, value, field_type in zip(Call._fields, call, field_types, strict=True):
        if not isinstance(value, field_type) or (name == "child" and not all(map(_is_label, call.child))):
            raise TypeError(f"expected a valid {name}, got {name}={reprlib.repr(value)}")
    if (call.decision is None) == (not call.digest):
        raise ValueError(f"expected either a decision or a digest, got digest={reprlib.repr(call.digest)}")
    np.array(call.decision, np.float64)  # Raises unless it is a rectangular array of numbers.
    return call


class Difference(NamedTuple):
    index: int  # type: ignore[assignment]
    first: Call | None
    second: Call | None
    """None if that run had ended."""

    def __str__(self) -> str:
        first, second = (call or "the run had ended" for call in (self.first, self.second))
        return f"The runs diverge at call {self.index}:\n  first: {first}\n  second: {second}"


def first_difference(a: Iterable[Call], b: Iterable[Call]) -> Difference | None:
    """Return the first call at which the traces `a` and `b` differ in anything but the call site, or None."""
    for index, (first, second) in enumerate(itertools.zip_longest(a, b)):
        if not (first and second and is_same_request(first, second)) or any(
            getattr(first, field) != getattr(second, field) for field in ("position", "decision", "digest")
        ):
            return Difference(index, first, second)
    return None
