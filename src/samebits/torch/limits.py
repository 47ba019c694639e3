"""The limits that keep a value within its distribution's bounds when it is rounded to 16 bits."""

import math

import torch

from samebits.validation.arrays import as_float_or_array

type Limits = tuple[float, float]
NO_LIMITS = -math.inf, math.inf


def _round_up(bound: float, dtype: torch.dtype, is_strict: bool = False) -> float:
    """Return the smallest value of `dtype` that is at least `bound`, or above it if `is_strict`."""
    nearest = torch.tensor(bound, dtype=torch.float64, device="cpu").to(dtype)
    is_too_low = nearest.item() <= bound if is_strict else nearest.item() < bound
    return (torch.nextafter(nearest, torch.full_like(nearest, math.inf)) if is_too_low else nearest).item()


def compute_limits(dtype: torch.dtype, a: object, b: object, is_b_excluded: bool) -> Limits:
    """Return the smallest and largest values of the 16-bit `dtype` from `a` to `b`."""
    low, high = as_float_or_array(a, "a"), as_float_or_array(b, "b")
    if not (isinstance(low, float) and isinstance(high, float)):
        raise TypeError(f"expected numbers as a and b for a tensor of {dtype}, got an array")
    if is_b_excluded and max(-low, high) > torch.finfo(dtype).max:
        raise ValueError(f"expected a and b within the range of {dtype}, got a={low}, b={high}")
    if not low < high:
        return NO_LIMITS
    min_value, max_value = _round_up(low, dtype), -_round_up(-high, dtype, is_b_excluded)
    if min_value > max_value:
        raise ValueError(f"expected a and b to enclose a value of {dtype}, got a={low}, b={high}")
    return min_value, max_value
