"""Validate the arguments of `categorical`, and describe the caller's logits in place."""

import functools
import math
import sys
from typing import Any, NamedTuple

import numpy as np

from samebits.backends.protocol import Array, Backend
from samebits.sampling.categorical import DEFAULT_OPTIONS, FLOAT_FORMATS, Matrix
from samebits.validation.arrays import as_float_or_array, as_real_array, check_elements, is_tensor, to_numpy
from samebits.validation.shapes import Size, as_shape, resolve_shape

OPTION_NAMES = ("temperature", "top_k", "top_p", "min_p")
_NO_ADDRESSES = (0,) * len(OPTION_NAMES)
_NUMBER_TYPES = frozenset({int, float})


class Logits(NamedTuple):
    """An array on a backend whose last axis is contiguous, in one of the `FLOAT_FORMATS`."""

    array: Any
    """An array of the backend, or a tensor."""
    address: int
    shape: tuple[int, ...]
    strides: tuple[int, ...]
    """In bytes."""
    float_format: int


class CategoricalRequest(NamedTuple):
    """A draw whose shapes and scalar options are valid. The backend validates the elements of its arrays."""

    matrix: Matrix
    shape: tuple[int, ...]
    logits: Logits
    options: tuple[float | Array, ...]
    buffers: list[Array]
    """The other arrays that `matrix` has the addresses of."""


@functools.cache
def _get_float_format(dtype: Any) -> int | None:
    """Return the entry of `FLOAT_FORMATS` for a dtype of NumPy or PyTorch, if it has one."""
    return FLOAT_FORMATS.get(str(dtype).removeprefix("torch."))


def try_view_logits(array: Any, backend: Backend) -> Logits | None:
    """Describe `array` without a copy, or return None if it is on another device or has another dtype or layout."""
    if type(array) is backend.xp.ndarray:
        address = array.ctypes.data if backend.xp is np else backend.get_address(array)
        itemsize, shape, strides = array.itemsize, array.shape, array.strides
    elif _is_plain_tensor(array) and (array.is_cpu if backend.xp is np else str(array.device) == backend.name):
        address, itemsize, shape = array.data_ptr(), array.itemsize, tuple(array.shape)
        strides = tuple([stride * itemsize for stride in array.stride()])
    else:
        return None
    if (
        (float_format := _get_float_format(array.dtype)) is None
        or not address
        or math.gcd(address, *strides) % itemsize
    ):
        return None
    is_contiguous = not shape or shape[-1] <= 1 or strides[-1] == itemsize
    return Logits(array, address, shape, strides, float_format) if is_contiguous else None


def _is_plain_tensor(value: Any) -> bool:
    """Return whether `value` is a strided tensor whose memory holds its values."""
    torch: Any = sys.modules.get("torch")
    is_plain_type = is_tensor(value) and (type(value) is torch.Tensor or type(value) is torch.nn.Parameter)
    return is_plain_type and value.layout is torch.strided and not value.is_neg()


def try_list_option(value: Any, row_count: int) -> list[float] | None:
    """Return the items of `value` if it is a list, an array or a tensor of `row_count` numbers on the host."""
    if (type(value) is np.ndarray and value.dtype.kind in "iuf") or (_is_plain_tensor(value) and value.is_cpu):
        value = value.tolist() if value.shape == (row_count,) else None
    is_valid = type(value) is list and len(value) == row_count and _NUMBER_TYPES.issuperset(map(type, value))
    return value if is_valid else None


def view_logits(value: Any, backend: Backend) -> Logits:
    """Return the argument `logits` on `backend`. It is copied only if kernels cannot read it in place."""
    logits = try_view_logits(value, backend)
    if logits is None and type(value) is backend.xp.ndarray and value.dtype.type.__name__ == "bfloat16":
        logits = try_view_logits(value.copy(), backend)
    if logits is None:
        array = backend.asarray(as_real_array(value, "logits", backend))
        if (logits := try_view_logits(array, backend)) is None:
            dtype_name = "float32" if array.dtype.kind == "f" and array.itemsize <= 4 else "float64"
            array = backend.astype(array, getattr(np, dtype_name))
            address = backend.get_address(array) if array.size else 0
            logits = Logits(array, address, array.shape, array.strides, FLOAT_FORMATS[dtype_name])
    if not (logits.shape and logits.shape[-1]):
        raise ValueError(f"expected a last axis with at least one category, got logits.shape={logits.shape}")
    return logits


def _check_option(name: str, value: float | Array) -> None:
    """Raise the error for what `are_options_valid` rejects. An array is on the host."""
    if name == "temperature":
        is_valid, expected = (value >= 0) & (value < math.inf), "finite and at least 0"
    elif name == "top_k":
        is_valid = (value >= 0) & (value < math.inf) & (np.floor(value) == value)
        expected = "a positive integer, or 0 for no limit"
    else:
        is_valid, expected = (value >= 0) & (value <= 1), "from 0 to 1"
    if not is_valid.all() if isinstance(is_valid, np.ndarray) else not is_valid:
        check_elements(np.asarray(value), np.asarray(is_valid), name, expected)


def _locate_rows(logits: Logits, shape: tuple[int, ...]) -> int | Array:
    """Return the byte stride of the rows of `logits`, broadcast to `shape`, or else a host vector of their offsets."""
    axes = zip(logits.shape[-2::-1], logits.strides[-2::-1], strict=True)
    strides = [stride if length > 1 else 0 for length, stride in axes] + [0] * (len(shape) + 1 - len(logits.shape))
    row_stride, row_count = 0, 1
    for length, stride in zip(shape[::-1], strides, strict=True):
        if row_count == 1:
            row_stride = stride
        elif length > 1 and stride != row_stride * row_count:
            coordinates = np.indices(shape, np.int64, sparse=True)[::-1]
            return np.ravel(sum(index * stride for index, stride in zip(coordinates, strides, strict=True)))
        row_count *= length
    return row_stride


def describe_weights(weights: Logits) -> Matrix:
    """Return the `Matrix` of a vector or a matrix of valid `weights`."""
    _, address, shape, strides, float_format = weights
    return Matrix(address, strides[0], 0, shape[-1], float_format, 1, DEFAULT_OPTIONS, _NO_ADDRESSES)


def _check_id_axis(shapes: dict[str, tuple[int, ...]], result_shape: tuple[int, ...]) -> None:
    """Require all axes of a keyed result or none. Broadcasting would align a row for each id with `size` instead."""
    for name, shape in shapes.items():
        if shape and len(shape) != len(result_shape):
            argument = name.partition("[")[0]
            advice = f"pass {argument}[:, None] if its first axis is that of the ids, or else {argument}[None]"
            raise ValueError(
                f"expected an axis for each of (len(ids), *size)={result_shape}, got {name}.shape={shape}: "
                f"{advice if len(shape) < len(result_shape) else f'pass size={shape[1:]}'}"
            )


def prepare_categorical(
    value: Any, arguments: tuple[Any, ...], size: Size, backend: Backend, batch_shape: tuple[int, ...]
) -> CategoricalRequest:
    """Validate the logits `value`, and the `arguments` for `OPTION_NAMES`. Call it inside `backend.activate`."""
    logits, options = view_logits(value, backend), list(DEFAULT_OPTIONS)
    shapes = {"logits[..., 0]": logits.shape[:-1]}
    for index, (name, argument) in enumerate(zip(OPTION_NAMES, arguments, strict=True)):
        if argument is not DEFAULT_OPTIONS[index]:
            option = options[index] = as_float_or_array(argument, name, backend)  # type: ignore[assignment]
            if isinstance(option, float):
                _check_option(name, option)
            else:
                shapes[name] = option.shape
    if batch_shape:
        _check_id_axis(shapes, batch_shape + (() if size is None else as_shape(size)))
    shape = logits.shape[:-1]
    if size is not None or len(shapes) > 1 or (batch_shape and batch_shape != shape):
        shape = resolve_shape(shapes, batch_shape + as_shape(size) if size is not None else batch_shape or None)
    scalars, addresses, buffers, row_stride, row_offsets_address = list(DEFAULT_OPTIONS), list(_NO_ADDRESSES), [], 0, 0
    if math.prod(shape):
        for index, option in enumerate(options):
            if isinstance(option, float):
                scalars[index] = option
            else:
                buffers.append(_spread_option(option, shape, backend))
                addresses[index] = backend.get_address(buffers[-1])
        rows = _locate_rows(logits, shape)
        if isinstance(rows, int):
            row_stride = rows
        else:
            buffers.append(backend.asarray(rows))
            row_offsets_address = backend.get_address(buffers[-1])
    layout = logits.address, row_stride, row_offsets_address, logits.shape[-1], logits.float_format
    return CategoricalRequest(
        Matrix(*layout, 0, tuple(scalars), tuple(addresses)), shape, logits, tuple(options), buffers
    )


def _spread_option(option: Array, shape: tuple[int, ...], backend: Backend) -> Array:
    """Return a contiguous float64 array of `shape` on `backend`."""
    if isinstance(option, np.ndarray):
        return backend.asarray(np.full(shape, option, np.float64))
    if option.shape == shape and option.dtype == np.float64 and option.flags.c_contiguous:
        return option
    return backend.astype(backend.xp.broadcast_to(option, shape), np.float64)


def create_row_error(request: CategoricalRequest, row_index: int) -> ValueError:
    """Return the error for the row that a backend rejected, or raise that of an invalid option."""
    for name, option in zip(OPTION_NAMES, request.options, strict=True):
        _check_option(name, to_numpy(option))
    batch_shape = request.logits.shape[:-1]
    coordinates = np.unravel_index(row_index, request.shape)[len(request.shape) - len(batch_shape) :]
    index = tuple(int(coordinate) % length for coordinate, length in zip(coordinates, batch_shape, strict=True))
    values, subscript = to_numpy(request.logits.array[index]).astype(np.float64), "".join(f"{i}, " for i in index)
    is_valid = values < math.inf
    if is_valid.all():
        return ValueError(f"expected a finite logit in each row, got only -inf in logits[{subscript}:]")
    column = is_valid.argmin()
    return ValueError(f"expected logits to be finite or -inf, got logits[{subscript}{column}]={values[column]}")
