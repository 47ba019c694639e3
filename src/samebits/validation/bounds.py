"""Validate the bounds of `integers`."""

import functools

import numpy as np

from samebits.backends.protocol import Array, Backend
from samebits.distributions.base import Distribution, get_integer_limits
from samebits.distributions.integers import SIGNED, UNSIGNED
from samebits.validation.arrays import as_integer_or_array, get_min_max
from samebits.validation.scalars import format_value

_get_dtype_range = functools.cache(get_integer_limits)


def _validate_bound(value: object, name: str, dtype: np.dtype, excluded: int, backend: Backend | None) -> int | Array:
    """Return `value` as an int or an integer array, such that `value - excluded` is within the range of `dtype`."""
    bound, (minimum, maximum) = as_integer_or_array(value, name, backend), _get_dtype_range(dtype)
    for extreme in get_min_max(bound):
        if not minimum <= extreme - excluded <= maximum:
            raise ValueError(
                f"expected {minimum + excluded} <= {name} <= {maximum + excluded} for {dtype}, "
                f"got {name}={format_value(extreme)}"
            )
    if isinstance(bound, int):
        return bound
    # Kernels use 64 bits. An exclusive bound one above that range wraps, and wraps back when the kernel subtracts 1.
    if bound.dtype == object:
        bound = (bound % 2**64).astype(np.uint64)
    return (
        bound.astype(np.uint64, copy=False).view(np.int64) if dtype.kind != "u" and bound.dtype.char in "LQ" else bound
    )


def validate_integer_bounds(
    low: object, high: object, dtype: np.dtype, endpoint: bool, backend: Backend | None = None
) -> tuple[Distribution, tuple[int | Array, int | Array, int]]:
    """Return the distribution for `dtype` and its parameters `(low, high, excluded)`.

    `excluded` is 1 if `high` is exclusive, and otherwise 0. `backend` is as in `as_integer_or_array`.
    """
    excluded = 0 if endpoint else 1
    lower = _validate_bound(low, "low", dtype, 0, backend)
    upper = _validate_bound(high, "high", dtype, excluded, backend)
    if type(upper) is int and upper > _get_dtype_range(dtype)[1]:
        upper, excluded = upper - 1, 0
    return (UNSIGNED if dtype.kind == "u" else SIGNED), (lower, upper, excluded)
