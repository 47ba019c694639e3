"""Validate the arguments of `sample` that divide a population into strata, or set the size of a sample."""

import numbers
from collections.abc import Callable, Hashable, Iterable
from fractions import Fraction
from typing import Any, NamedTuple

import numpy as np

from samebits.backends.cpu.backend import Cpu
from samebits.backends.cpu.kernels.grouping import Encoding, Indices, encode_labels
from samebits.backends.cpu.kernels.hashed_children import HashedLabels
from samebits.engines.seeding import TEXT_TAG
from samebits.validation.arrays import as_float_or_array, to_numpy
from samebits.validation.frames import get_category_codes, get_column_names, select_columns, split_columns
from samebits.validation.id_columns import Column, IdNames, read_columns
from samebits.validation.ids import as_id_container
from samebits.validation.populations import Population, find_label_indices, take_elements
from samebits.validation.scalars import format_value, validate_integer

_BATCH_SIZE = 1 << 20
"""The number of labels that are converted at a time, which bounds the temporary memory."""
_MIN_BATCHED_SIZE = 1 << 15
_NAMES = IdNames("by", 0)


class Strata(NamedTuple):
    """The strata of a population, numbered in the order in which they first appear."""

    codes: Indices
    """The stratum of each element."""
    labels: Any
    """The label of each stratum, in a container that `derive_child_streams` takes."""

    def format_label(self, code: int) -> str:
        fields: list[object] = []
        for labels, _ in read_columns(take_elements(self.labels, np.array([code])), _NAMES):
            if isinstance(labels, HashedLabels):
                payload = labels.data[labels.starts[0] : labels.stops[0]].tobytes()
                fields.append(payload.decode(errors="replace") if labels.type_tag == TEXT_TAG else payload)
            else:
                fields.append(labels.item())
        return repr(fields[0] if len(fields) == 1 else tuple(fields))


def _validate_fraction(fraction: Any) -> Fraction:
    """Return the argument `fraction` exactly. A float is its shortest decimal, so 0.29 is 29/100."""
    if isinstance(fraction, bool | np.bool_) or not isinstance(value := as_float_or_array(fraction, "fraction"), float):
        raise TypeError(f"expected a number, got fraction={format_value(fraction)}")
    if not 0 <= value <= 1:
        raise ValueError(f"expected 0 <= fraction <= 1, got fraction={format_value(fraction)}")
    if isinstance(fraction, numbers.Rational):
        return Fraction(int(fraction.numerator), int(fraction.denominator))
    number = to_numpy(fraction)
    return Fraction(np.format_float_scientific(number.flat[0] if number.dtype.char in "ef" else value))


def parse_sample_size(k: object, fraction: object) -> Callable[[int], int]:
    """Return the function from the size of a population or a stratum to that of its sample. A tie rounds to even."""
    if (k is None) == (fraction is None):
        raise TypeError(f"expected either k or fraction, got k={format_value(k)} and fraction={format_value(fraction)}")
    if k is None:
        ratio = _validate_fraction(fraction)
        return lambda n: round(ratio * n)
    sample_size = validate_integer(k, "k")
    return lambda n: sample_size


def _is_name(value: object) -> bool:
    return isinstance(value, str | bytes | int | np.integer)


def get_named_weights(weights: Any, population: Population, name: str) -> Any:
    """Return the column of `population` that the argument `name` names, or the argument itself if it is no string."""
    if not isinstance(weights, str) or not get_column_names(population):
        return weights
    return select_columns(population, [weights], name)


def _resolve_labels(by: Any, population: Population, n: int) -> Any:
    """Return the columns that `by` names, or its own labels in the order of `population`."""
    column_names = get_column_names(population)
    if _is_name(by):
        if not column_names:
            raise TypeError(
                f"expected a vector of labels for a population without columns, got by={format_value(by)} "
                f"and type(population)={type(population).__name__}"
            )
        return select_columns(population, [by], "by")
    if column_names and isinstance(by, list | tuple) and len(by) <= column_names.total():
        if isinstance(by, tuple) and all(map(_is_name, by)) and by in column_names:  # A column of a pandas MultiIndex.
            return select_columns(population, [by], "by")
        if len(by) != n or any(isinstance(item, Hashable) and item in column_names for item in by):
            return select_columns(population, list(by), "by")
    indices = find_label_indices(by, population, "by")
    if indices is not None and indices.min(initial=0) < 0:
        label = format_value(population.index[indices.argmin()])
        raise ValueError(f"expected the index of by to cover that of the population, got no label for {label}")
    return by if indices is None else take_elements(by, indices)


def _encode_columns(columns: Iterable[Column], count: int) -> Encoding:
    """Return the encoding of `count` labels, whose fields are in one or more `columns`."""
    result = None
    for column, indices in columns:
        encoding = encode_labels(column)
        if result is not None or indices is not None:
            keys = np.zeros(count, np.int64) if result is None else result.codes * (count + 1)
            keys[slice(None) if indices is None else indices] += encoding.codes + 1
            encoding = encode_labels(keys)
        result = encoding
    if result is None:
        raise ValueError("expected at least one column in by, got none")
    return result


def _encode_batches(labels: Any, n: int) -> Strata:
    """Encode each batch of `labels` without decoding its categories, and then merge the codes of equal labels."""
    codes, first_indices, code_count = np.empty(n, np.int64), [], 0
    batches = [slice(start, start + _BATCH_SIZE) for start in range(0, n, _BATCH_SIZE)]
    for batch in batches:
        vectors = map(get_category_codes, split_columns(getattr(labels, "iloc", labels)[batch]))
        encoding = _encode_columns([c for vector in vectors for c in read_columns(vector, _NAMES)], codes[batch].size)
        np.add(encoding.codes, code_count, out=codes[batch])
        first_indices.append(encoding.first_indices + batch.start)
        code_count += encoding.first_indices.size
    labels = take_elements(labels, np.concatenate(first_indices))
    merged = _encode_columns(read_columns(labels, _NAMES), code_count)
    for batch in batches:
        codes[batch] = merged.codes.take(codes[batch])
    return Strata(codes, take_elements(labels, merged.first_indices))


def validate_strata(by: Any, population: Population, n: int, cpu: Cpu) -> Strata:
    """Return the strata of the `n` elements of `population`. Two labels are equal if they name the same child."""
    labels = as_id_container(_resolve_labels(by, population, n), cpu, "by")
    if len(labels) != n:
        raise ValueError(f"expected a label for each of the population's {n} elements, got len(by)={len(labels)}")
    if not n:
        return Strata(np.empty(0, np.int64), [])
    dtype = getattr(labels, "dtype", None)
    if n < _MIN_BATCHED_SIZE or (isinstance(dtype, np.dtype) and dtype.kind in "biu"):  # Integers need no conversion.
        codes, first_indices = _encode_columns(read_columns(labels, _NAMES), n)
        return Strata(codes, take_elements(labels, first_indices))
    try:
        return _encode_batches(labels, n)
    except (TypeError, ValueError) as error:
        unlocated_error = error
    for start in range(0, n, _BATCH_SIZE):  # Raise that error again, with the label's index in `by`.
        list(read_columns(getattr(labels, "iloc", labels)[start : start + _BATCH_SIZE], IdNames("by", start)))
    raise unlocated_error
