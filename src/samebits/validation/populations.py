"""Get the size of a population, align its weights, and take its elements by index."""

import sys
from collections.abc import Mapping, Set
from typing import Any

import numpy as np
from numpy.typing import NDArray

from samebits.backends.protocol import Array, Backend
from samebits.validation.arrays import FRAME_LIBRARIES, as_real_array, get_libraries
from samebits.validation.frames import is_lazy_or_grouped, take_from_arrow, take_from_pandas
from samebits.validation.scalars import format_value, validate_integer

type Population = Any
"""A count, a range, an array or frame of any library, or any object with a length and integer indexing."""
MAX_POPULATION_SIZE = 2**63
_NUMBER_TYPES = (int, float, np.number)


def is_count(population: object) -> bool:
    """Return whether `population` is a number n, which represents `range(n)`."""
    return isinstance(population, _NUMBER_TYPES) or (isinstance(population, np.ndarray) and not population.ndim)


def check_ordered(value: object, name: str) -> None:
    """Raise a TypeError if the argument `name` is a set, whose iteration order differs between runs."""
    if isinstance(value, Set) and not isinstance(value, type({}.keys()) | type({}.items())):
        raise TypeError(f"expected an ordered collection, got type({name})={type(value).__name__}: pass sorted({name})")


def get_population_size(population: Population, name: str = "population") -> int:
    """Return the number of elements of the argument `name`. Raise a TypeError if they cannot be read by index."""
    if is_count(population):
        return validate_integer(population, name, MAX_POPULATION_SIZE)
    if isinstance(population, range):  # len() overflows at 2**63.
        size = max(-((population.start - population.stop) // population.step), 0)
        return validate_integer(size, name, MAX_POPULATION_SIZE)
    if type(population) in (np.ndarray, list):
        return len(population)
    check_ordered(population, name)
    if is_lazy_or_grouped(population):
        advice = "compute or collect a lazy frame first, and pass by= in place of a groupby"
    elif isinstance(population, Mapping) or not (hasattr(population, "__len__") and hasattr(population, "__getitem__")):
        advice = "convert it to a list, or use reservoir"
    else:
        return len(population)
    raise TypeError(f"expected a length and integer indexing, got type({name})={type(population).__name__}: {advice}")


def find_label_indices(series: Any, population: object, name: str, axis: int = 0) -> NDArray[np.intp] | None:
    """Return the index in the argument `name` of each of `population`'s labels along `axis`, or -1 where it has none.

    Return None if elements match by position: unless both are a pandas Series or DataFrame, and their labels differ.
    """
    pandas = sys.modules.get("pandas")
    if not (pandas and all(isinstance(value, pandas.Series | pandas.DataFrame) for value in (series, population))):
        return None
    labels, advice = population.axes[axis], f"pass {name}.to_numpy() to match by position"  # type: ignore[attr-defined]
    if series.index.equals(labels):
        return None
    if not series.index.is_unique:
        duplicate = series.index[series.index.duplicated()][0]
        raise ValueError(f"expected unique labels in {name}, got {format_value(duplicate)} more than once: {advice}")
    indices: NDArray[np.intp] = series.index.get_indexer_for(labels)
    if indices.size and indices.max() < 0:
        raise ValueError(f"expected {name} to share labels with the population, got none in common: {advice}")
    return indices


def align_weights(weights: Any, population: object, name: str, axis: int = 0) -> Any:
    """Return `weights` in the order of `population`'s labels along `axis`, as `DataFrame.sample` aligns them.

    This applies to a pandas Series of weights with a Series or DataFrame as the population. A label that `weights`
    lacks has weight 0, and labels that `population` lacks are dropped. Any other `weights` are returned unchanged.
    """
    if not hasattr(weights, "iloc") or weights.ndim != 1:
        return weights
    if (indices := find_label_indices(weights, population, name, axis)) is None:
        return weights
    values = as_real_array(weights.iloc[indices[indices >= 0]], name)
    aligned = np.zeros(indices.size, values.dtype)
    aligned[indices >= 0] = values
    return aligned


def is_int64_range(population: object) -> bool:
    """Return whether `population` is a range whose step and elements all fit int64."""
    return isinstance(population, range) and all(
        -(2**63) <= value < 2**63 for value in (population.start, population.step, *population[-1:])
    )


def _take_from_range(population: range, indices: NDArray[np.int64]) -> Array:
    if is_int64_range(population):
        indices *= population.step  # The product may wrap, and the sum then wraps back.
        indices += population.start
        return indices
    return np.array([population[index] for index in indices.ravel().tolist()], object).reshape(indices.shape)


def take_elements(population: Population, indices: NDArray[np.int64], backend: Backend | None = None) -> Population:
    """Return the elements of `population` at `indices`, which are on `backend`'s device and may be overwritten.

    An array or a frame keeps its type, a count or a range gives an array, and anything else gives a list. For a frame
    or a list, each leading axis of `indices` adds an enclosing list.
    """
    if is_count(population):
        return indices
    if isinstance(population, range):
        return _take_from_range(population, indices)
    if backend is not None and backend.xp is not np:
        return backend.asarray(population)[indices]
    if isinstance(population, np.ndarray):
        return population[indices]
    libraries = get_libraries(population) & FRAME_LIBRARIES
    if not libraries and hasattr(population, "__dlpack__"):
        return population[indices]
    if indices.ndim > 1:
        return [take_elements(population, row) for row in indices]
    if "polars" in libraries:
        return population[indices]
    if libraries and hasattr(population, "take"):
        return (take_from_pandas if "pandas" in libraries else take_from_arrow)(population, indices)
    return [population[index] for index in indices.tolist()]
