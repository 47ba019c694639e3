"""Validate `dtype` and `out`, and allocate results."""

from collections.abc import Sequence
from typing import Any, cast

import numpy as np
from numpy.typing import DTypeLike

from samebits.backends.protocol import Array
from samebits.distributions.base import OutputDtypes
from samebits.validation.scalars import format_value


def allocate_array(shape: tuple[int, ...], dtype: DTypeLike, xp: Any = np) -> Array:
    """Return an uninitialized array from the array module `xp`."""
    try:
        return cast("Array", xp.empty(shape, dtype))
    except ValueError:
        raise ValueError(f"expected a size that an array can have, got size={shape}, which is too large") from None


def validate_dtype(dtype: DTypeLike, output: OutputDtypes) -> np.dtype:
    """Return `dtype` as a NumPy dtype, if it is one of `output` in native byte order."""
    try:
        result = np.dtype(dtype)
    except (TypeError, ValueError, SyntaxError):
        raise TypeError(f"expected {output.description}, got dtype={format_value(dtype)}") from None
    if result.char not in output.codes:
        raise TypeError(f"expected {output.description}, got dtype={result}")
    if not result.isnative:  # NumPy's methods raise these two types.
        raise (TypeError if result.kind == "f" else ValueError)(f"expected native byte order, got dtype={result}")
    return result


def check_no_overlap(shape: Sequence[int], strides: Sequence[int], itemsize: int, name: str) -> None:
    """Raise a ValueError if two elements of the array `name` share memory. `strides` and `itemsize` have one unit."""
    if 0 in shape:
        return
    extent = itemsize
    for stride, length in sorted(zip(map(abs, strides), shape, strict=True)):
        if length > 1 and stride < extent:
            break
        extent += stride * (length - 1)
    else:
        return  # Each axis steps over all the axes with smaller strides, as in any slice or transpose.
    # Two overlapping elements first differ along some axis. Shift them to index 0 and beyond it. No memory is read.
    view = np.lib.stride_tricks.as_strided(np.empty(1, f"S{itemsize}"), shape, strides)
    for axis in range(len(shape)):
        prefix = (slice(1),) * axis
        if np.shares_memory(view[*prefix, :1], view[*prefix, 1:]):
            raise ValueError(
                f"expected elements that do not share memory, got an overlapping {name} "
                f"with shape={tuple(shape)} and strides={tuple(strides)}"
            )


def validate_out(out: Any, shape: tuple[int, ...], dtype: np.dtype, xp: Any = np) -> Any:
    """Return `out` as a plain array of the module `xp`, if it is writeable and has the result's `shape` and `dtype`."""
    if not isinstance(out, xp.ndarray):
        raise TypeError(
            f"expected a NumPy array, or a GPU array for a generator on a GPU, got type(out)={type(out).__name__}"
        )
    if out.dtype != dtype:
        raise TypeError(f"expected the result's dtype {dtype}, got out.dtype={out.dtype}")
    if xp is np and not out.flags.writeable:
        raise ValueError("expected a writeable array, got a read-only out")
    if type(out) is not xp.ndarray and np.ma.is_masked(out):
        raise ValueError("expected no masked element, got one in out, whose mask would hide the result")
    if not out.flags.c_contiguous:
        check_no_overlap(out.shape, out.strides, out.itemsize, "out")
    if shape != out.shape:
        raise ValueError(f"expected the result's size {shape}, got out.shape={out.shape}")
    return xp.asarray(out)
