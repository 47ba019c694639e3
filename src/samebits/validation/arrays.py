"""Convert array arguments from any library to numeric arrays, and check their elements.

A function with a `backend` parameter leaves a GPU array on the device if `backend` is a GPU's, and then reads back only
a few scalars. Call it inside `backend.activate`. Otherwise the result is on the host.
"""

import hashlib
import math
import numbers
import sys
from collections import UserList, deque
from typing import TYPE_CHECKING, Any, TypeGuard

import numpy as np
from numpy.typing import NDArray

from samebits.backends.protocol import Array, Backend
from samebits.validation.scalars import as_integer, format_value, validate_integer

if TYPE_CHECKING:
    import torch

MIN_SUM_TOLERANCE = 2.0**-26
FRAME_LIBRARIES = frozenset({"pandas", "polars", "pyarrow"})
_REAL_CODES = "?bBhHiIlLqQefdg"
_REAL_DTYPE_CLASSES = frozenset(type(np.dtype(code)) for code in _REAL_CODES)
_SCALAR_TYPES = frozenset({bool, int, float, *(np.dtype(code).type for code in _REAL_CODES)})
_NESTED_TYPES = (list, tuple, deque, UserList)


def get_libraries(value: object) -> set[str]:
    """Return the top-level packages that define the class of `value` and its bases, without importing any."""
    return {cls.__module__.partition(".")[0] for cls in type(value).__mro__}


def is_tensor(value: object) -> "TypeGuard[torch.Tensor]":
    """Return whether `value` is a PyTorch tensor, without importing PyTorch."""
    return isinstance(value, getattr(sys.modules.get("torch"), "Tensor", ()))


def is_on_gpu(array: object) -> bool:
    """Return whether `array` is a CuPy array, a CUDA tensor or another array in GPU memory."""
    if type(array) is np.ndarray:
        return False
    return array.is_cuda if is_tensor(array) else hasattr(array, "__cuda_array_interface__")


def _detach_tensor(tensor: "torch.Tensor") -> "torch.Tensor":
    """Return `tensor` without its autograd history. Floats that NumPy lacks, such as bfloat16, become float32."""
    is_narrow = tensor.is_floating_point() and tensor.itemsize < 4 and str(tensor.dtype) != "torch.float16"
    return tensor.detach().float() if is_narrow else tensor.detach().resolve_neg()


def to_numpy(value: Any) -> Array:
    """Return `value` as a NumPy array on the host. This drops a mask, so use `as_real_array` for an argument."""
    if type(value) in (np.ndarray, list):
        return np.asarray(value)
    if is_tensor(value):  # Copy, because `numpy()` makes the storage that it shares permanently non-resizable.
        return _detach_tensor(value).to("cpu", copy=True).numpy()
    if is_on_gpu(value):
        for method in ("get", "copy_to_host"):  # CuPy and Numba
            if hasattr(value, method):
                return np.asarray(getattr(value, method)())
    return np.asarray(value)


def compute_digest(values: object) -> str:
    """Return the hexadecimal SHA-256 of `values`, as little-endian bytes in C order."""
    array = np.ascontiguousarray(to_numpy(values))
    return hashlib.sha256(array.astype(array.dtype.newbyteorder("<"), copy=False).data).hexdigest()


def _has_missing_values(value: object, array: Array) -> bool:
    """Return whether `value`, which NumPy converted to `array`, has a masked, null or None element."""
    if isinstance(value, np.ndarray) and np.ma.is_masked(value):
        return True
    if array.dtype == object:
        markers = (None, np.ma.masked, getattr(sys.modules.get("pandas"), "NA", None))
        return value is not None and any(item is marker for item in array.flat for marker in markers)
    libraries = get_libraries(value)
    # Most nulls become NaN, but those of a chunked Arrow dictionary become another element's value.
    if "pyarrow" in libraries and any(column.null_count for column in getattr(value, "columns", [value])):
        return True
    return array.dtype.kind == "f" and not libraries.isdisjoint(FRAME_LIBRARIES) and bool(np.isnan(array).any())


def _convert_foreign_arrays(value: Any, name: str) -> Any:
    """Replace each array in `value`, at any depth of nested lists, by a NumPy array with no missing element."""
    if type(value) in _SCALAR_TYPES:
        return value
    if isinstance(value, _NESTED_TYPES):
        if _SCALAR_TYPES.issuperset(map(type, value)):
            return value
        return [_convert_foreign_arrays(np.ma.masked if item is None else item, name) for item in value]
    array = to_numpy(value)
    if _has_missing_values(value, array):
        raise ValueError(f"expected no masked or missing value, got one in {name}: fill or drop it first")
    if array.dtype.isbuiltin == 2 and np.can_cast(array.dtype, np.float32):  # bfloat16 and the rest of ml_dtypes
        array = array.astype(np.float32)
    return array if array.ndim else array[()]


def _is_real_number(item: object) -> bool:
    return isinstance(item, numbers.Number | np.bool_) and not isinstance(item, complex)


def _as_numeric_array(value: Any, name: str, expected: str, backend: Backend | None) -> Array:
    """Return `value` as an array of a real dtype, or of Python numbers. `expected` describes one element."""
    if backend is not None and backend.xp is not np and is_on_gpu(value):
        source = _detach_tensor(value) if is_tensor(value) else value
        with backend.activate(source):  # A widened tensor is new work on PyTorch's stream.
            array = backend.asarray(source)
    else:
        converted = _convert_foreign_arrays(value, name)
        try:
            array = np.asarray(converted)
        except ValueError:
            raise ValueError(f"expected a rectangular array, got {name}={format_value(value)}") from None
    if array.dtype.kind not in "biuf" and (array.dtype != object or not all(map(_is_real_number, array.flat))):
        raise TypeError(f"expected {expected} or an array of them, got {name}={format_value(value)}")
    return array


def as_real_array(value: object, name: str, backend: Backend | None = None) -> Array:
    """Return the argument `name` as an array of a bool, integer or float dtype, which may share memory with `value`.

    Raise a ValueError if an element is masked or missing, and a TypeError if one is not a real number.
    """
    if type(value) is np.ndarray and type(value.dtype) in _REAL_DTYPE_CLASSES:
        return value
    array = _as_numeric_array(value, name, "a real number", backend)
    try:
        return array.astype(np.float64) if array.dtype.hasobject else array
    except OverflowError:
        raise ValueError(f"expected a value within the range of float64, got {name}={format_value(value)}") from None


def as_float_or_array(value: object, name: str, backend: Backend | None = None) -> float | Array:
    """As `as_real_array`, but return a float if `value` has no axes."""
    if type(value) is float:
        return value
    array = as_real_array(value, name, backend)
    return array if array.ndim else float(array)


def as_integer_or_array(value: object, name: str, backend: Backend | None = None) -> int | Array:
    """Return the argument `name` as an int, or as an array of a bool or integer dtype.

    Floats that hold integers are accepted. If no dtype holds the values, the result is a host array of Python ints.
    """
    if type(value) is int:
        return value
    if isinstance(value, np.integer):
        return int(value)
    if type(value) is np.ndarray and value.dtype.kind in "biu" and value.ndim:
        return value
    array = _as_numeric_array(value, name, "an integer", backend)
    is_nested = isinstance(value, _NESTED_TYPES)
    if array.dtype.kind == "f":
        xp = np
        if backend is not None and is_on_gpu(array):
            xp, array = backend.xp, backend.astype(array, np.float64)
        check_elements(array, array == xp.floor(array), name, "an integer")
        # NumPy converts a list that mixes large integers with other numbers to float64, which rounds them.
        if (abs(array) < np.float64(2**53 if is_nested else 2**63)).all():
            array = array.astype(np.int64)
    if array.dtype.kind in "fO":
        items = np.array(_convert_foreign_arrays(value if is_nested else array, name), object)
        array = np.array([as_integer(item, name) for item in items.flat], object).reshape(array.shape)
    return array if array.ndim else int(array.item())


def validate_counts(value: object, name: str, backend: Backend | None = None) -> int | Array:
    """As `as_integer_or_array`, but raise a ValueError unless every element is from 0 to 2**63 - 1."""
    if type(value) is int and 0 <= value < 2**63:
        return value
    counts = as_integer_or_array(value, name, backend)
    for extreme in get_min_max(counts):
        validate_integer(int(extreme), name)
    return counts.astype(np.int64) if isinstance(counts, np.ndarray) and counts.dtype.hasobject else counts


def get_min_max(values: int | Array) -> tuple[Any, ...]:
    """Return the minimum and maximum of `values` as Python numbers, or () if it is empty. A NaN element is both."""
    if isinstance(values, int):
        return (values,)
    if not values.size:
        return ()
    if type(values) is np.ndarray and values.flags.carray:  # These have a fifth of the overhead, but copy other arrays.
        return values.item(values.argmin()), values.item(values.argmax())
    return values.min(keepdims=True).item(), values.max(keepdims=True).item()


def check_elements(values: Array, is_valid: NDArray[np.bool_], name: str, expected: str) -> None:
    """Raise a ValueError that names the first element of `values` for which `is_valid` is False.

    `expected` completes the phrase "expected `name` to be".
    """
    if not is_valid.all():
        index = np.unravel_index(int(is_valid.argmin()), is_valid.shape)
        subscript = f"[{', '.join(map(str, index))}]" if index else ""
        raise ValueError(f"expected {name} to be {expected}, got {name}{subscript}={values[index]}")


def get_sum_tolerance(probabilities: Any) -> float:
    """Return how far from 1 the sum of `probabilities` may be: the square root of their dtype's epsilon, as in NumPy.

    Pass the caller's own array, since `as_real_array` widens bfloat16.
    """
    if isinstance(probabilities, _NESTED_TYPES):
        probabilities = as_real_array(probabilities, "probabilities")
    dtype = (probabilities if is_tensor(probabilities) or is_on_gpu(probabilities) else np.asarray(probabilities)).dtype
    library = "torch" if is_tensor(probabilities) else "ml_dtypes" if dtype.isbuiltin == 2 else "numpy"
    try:
        return max(math.sqrt(sys.modules[library].finfo(dtype).eps), MIN_SUM_TOLERANCE)
    except (TypeError, ValueError):  # not a float dtype
        return MIN_SUM_TOLERANCE
