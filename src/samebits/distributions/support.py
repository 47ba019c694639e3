"""Building blocks of support predicates, which run in NumPy and not in a kernel.

A predicate takes `value` and then the distribution's parameters by name, all as arrays that broadcast. `value` has the
dtype of the draw if that is a float. Integer arrays hold Python ints, so their arithmetic cannot overflow. It returns
where `value` is possible, and must accept everything that the sampler can return.
"""

from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike, NDArray

type Values = NDArray[np.float64]
type Mask = NDArray[np.bool_]
type SupportPredicate = Callable[..., ArrayLike]


def is_within(value: Values, low: ArrayLike, high: ArrayLike = np.inf) -> Mask:
    """Return where `low <= value <= high`. The bounds are not rounded to the dtype of `value`."""
    return (np.asarray(low) <= value) & (value <= np.asarray(high))


def is_constant_if(is_degenerate: Mask, value: Values, constant: ArrayLike) -> Mask:
    """Return where `value` equals `constant`, rounded to its dtype, or where `is_degenerate` is False."""
    return np.where(is_degenerate, value == np.asarray(constant).astype(value.dtype), True)


def is_real(value: Values, **parameters: Values) -> Mask:
    return is_within(value, -np.inf)


def is_non_negative(value: Values, **parameters: Values) -> Mask:
    return is_within(value, 0)


def is_in_unit_interval(value: Values, **parameters: Values) -> Mask:
    return is_within(value, 0, 1)


def is_in_scale_support(value: Values, **parameters: Values) -> Mask:
    """The support of a non-negative variate that is 0 if any of its parameters is."""
    is_possible = is_within(value, 0)
    for parameter in parameters.values():
        is_possible = is_possible & is_constant_if(parameter == 0, value, 0)
    return is_possible


def is_in_loc_scale_support(value: Values, loc: Values, scale: Values) -> Mask:
    return is_constant_if(scale == 0, value, loc)
