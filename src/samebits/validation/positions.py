"""Validate the position of a keyed generator."""

import numpy as np

from samebits.backends.protocol import Array
from samebits.engines.state import MAX_POSITION
from samebits.validation.arrays import as_integer_or_array, get_min_max
from samebits.validation.scalars import format_value, validate_integer


def validate_positions(position: object, id_count: int) -> int | Array:
    """Return `position` as an int, or as a uint64 vector on the host with an element for each of `id_count` ids."""
    positions = position if isinstance(position, bool) else as_integer_or_array(position, "position")
    if isinstance(positions, int):
        return validate_integer(positions, "position", MAX_POSITION)
    if positions.dtype.kind == "b":
        raise TypeError(f"expected integers, got position={format_value(position)}")
    if positions.shape != (id_count,):
        raise ValueError(f"expected one position for each of {id_count} ids, got position.shape={positions.shape}")
    if "float" in str(getattr(position, "dtype", "")) and positions.max(initial=0) >= 2**53:
        raise ValueError(
            "expected exact integers, got position as floats that may have lost digits: "
            "NumPy converts a sum of uint64 and int64 to float64, so add uint64 values"
        )
    for extreme in get_min_max(positions):
        validate_integer(extreme, "position", MAX_POSITION)
    return positions.astype(np.uint64)
