"""Validate `size`, and broadcast the shapes of parameters."""

from collections.abc import Iterable, Mapping

import numpy as np

from samebits.validation.scalars import IntegerLike, validate_integer

type Size = IntegerLike | Iterable[IntegerLike] | None
_NON_SHAPE_TYPES = (str, bytes, set, frozenset, dict)
_MAX_AXES = 62
"""NumPy allows 64. A keyed draw adds one axis for its ids, and a multivariate draw one for its components."""


def as_shape(size: object) -> tuple[int, ...]:
    """Return the shape that `size` requests, which is a length or an ordered iterable of lengths."""
    if type(size) is int or (type(size) is not tuple and (not np.iterable(size) or isinstance(size, _NON_SHAPE_TYPES))):
        return (validate_integer(size, "size"),)
    shape = tuple([validate_integer(length, "size") for length in size])
    if len(shape) > _MAX_AXES:
        raise ValueError(f"expected at most {_MAX_AXES} axes, got len(size)={len(shape)}")
    return shape


def resolve_shape(shapes: Mapping[str, tuple[int, ...]], size: Size, name: str = "size") -> tuple[int, ...]:
    """Return the shape of a draw whose parameters have `shapes`, by parameter name.

    That is `size`, to which they must broadcast, or their broadcast shape if `size` is None. `name` is the argument
    that `size` came from. Unlike `np.broadcast_shapes`, this accepts shapes that are too large for an array.
    """
    requested = None if size is None else as_shape(size)
    rank = max(map(len, shapes.values()), default=0) if requested is None else len(requested)
    result = [1] * rank if requested is None else list(requested)
    for shape in shapes.values():
        for axis, length in enumerate(shape, rank - len(shape)):
            if axis >= 0 and requested is None and result[axis] == 1:
                result[axis] = length
            elif axis < 0 or length not in (1, result[axis]):
                actual = ", ".join(f"{parameter}.shape={shape}" for parameter, shape in shapes.items() if shape)
                target = "together" if requested is None else f"to {name} {requested}"
                raise ValueError(f"expected parameters that broadcast {target}, got {actual}")
    return tuple(result)
