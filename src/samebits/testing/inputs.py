"""Validation of the probabilities that users pass, and the array types of this package."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from samebits.validation.arrays import as_float_or_array, as_real_array, check_elements, get_sum_tolerance
from samebits.validation.scalars import format_value

type FloatArray = NDArray[np.float64]
type IntArray = NDArray[np.int64]
type RealArray = NDArray[Any]
"""An array of any integer or floating-point dtype. The dtype determines the rounding tolerance."""

MAX_SAMPLE_SIZE = 10**12
_MIN_PROBABILITY = 1e-100


def validate_probability(value: float, name: str) -> float:
    """Return the argument `name` as a float in [1e-100, 1)."""
    probability = as_float_or_array(value, name)
    if not isinstance(probability, float):
        raise TypeError(f"expected a scalar, got {name}={format_value(value)}")
    if not _MIN_PROBABILITY <= probability < 1:
        raise ValueError(f"expected {_MIN_PROBABILITY} <= {name} < 1, got {name}={format_value(value)}")
    return probability


class Probabilities(NamedTuple):
    """The normalized probability of each bin, and bounds on its value before it was rounded to its dtype."""

    nominal: FloatArray
    lower: FloatArray
    upper: FloatArray


def validate_probabilities(value: ArrayLike, name: str) -> Probabilities:
    """Return the argument `name`, an array that sums to 1, with its rounding bounds."""
    array = as_real_array(value, name)
    if not array.ndim or not array.size:
        raise ValueError(f"expected an array with a probability for each bin, got {name}={format_value(value)}")
    check_elements(array, np.isfinite(array) & (array >= 0), name, "finite and non-negative")
    total = array.sum(dtype=np.float64)
    tolerance = get_sum_tolerance(value)  # the square root of the original dtype's epsilon
    if abs(total - 1) > tolerance:
        raise ValueError(f"expected {name} to sum to 1, got sum({name})={total}")
    nominal = array.astype(np.float64) / total
    epsilon = max(tolerance**2, 2.0**-50)
    return Probabilities(nominal, nominal * (1 - epsilon), np.minimum(nominal * (1 + epsilon), 1))


def align_with_probs(value: Any, probs: Any, name: str) -> ArrayLike:
    """Return the argument `name` in the label order of `probs` if both are pandas objects, and unchanged otherwise."""
    if hasattr(value, "reindex_like") and hasattr(probs, "reindex_like") and value.ndim == probs.ndim:
        for labels, expected in zip(value.axes, probs.axes, strict=True):
            is_permutation = labels.is_unique and expected.is_unique and labels.symmetric_difference(expected).empty
            if not (labels.equals(expected) or is_permutation):
                raise ValueError(
                    f"expected {name} to have the labels of probs, {format_value(list(expected))}, "
                    f"got {format_value(list(labels))}"
                )
        value = value.reindex_like(probs)
    aligned: ArrayLike = value
    return aligned
