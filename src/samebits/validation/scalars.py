"""Validate integer arguments, and format values for error messages."""

import math
import operator
import reprlib

import numpy as np
import numpy.ma  # NumPy would import it on first use, which overflows a 64 KiB thread stack.

type IntegerLike = int | float | np.integer
"""An integer, or a float such as 1e6 that holds one."""


def format_value(value: object) -> str:
    """Return a short repr of `value` for an error message."""
    if isinstance(value, int) and value.bit_length() > 256:
        return f"<integer of {value.bit_length()} bits>"
    return reprlib.repr(value.item() if isinstance(value, np.generic) else value)


def as_integer(value: object, name: str) -> int:
    """Return the argument `name` as an int. Raise a ValueError for a fraction, and a TypeError for a non-number."""
    if type(value) is int:
        return value
    if isinstance(value, float | np.floating):
        if not (math.isfinite(value) and value == int(value)):
            raise ValueError(f"expected an integer, got {name}={format_value(value)}")
        return int(value)
    if isinstance(value, np.ndarray) and np.ma.is_masked(value):
        raise ValueError(f"expected an integer, got {name}=masked")
    try:
        return operator.index(value)  # type: ignore[arg-type]
    except TypeError:
        raise TypeError(f"expected an integer, got {name}={format_value(value)}") from None


def validate_integer(value: object, name: str, maximum: int = 2**63 - 1, minimum: int = 0) -> int:
    """As `as_integer`, but reject a bool, and raise a ValueError unless `minimum <= value <= maximum`."""
    if type(value) is int and minimum <= value <= maximum:
        return value
    number = as_integer(value, name)
    if isinstance(value, bool):
        raise TypeError(f"expected an integer, got {name}={value}")
    if not minimum <= number <= maximum:
        bound = f">= {minimum}" if number < minimum else f"<= {maximum}"
        raise ValueError(f"expected {name} {bound}, got {name}={format_value(number)}")
    return number
