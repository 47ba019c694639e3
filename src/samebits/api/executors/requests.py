"""Validate the arguments of a draw. Eager, lazy and keyed draws all start here, inside `backend.activate`."""

import sys
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.typing import DTypeLike

from samebits.api.executors.protocol import Argument
from samebits.backends.protocol import Array, Backend, Parameter
from samebits.distributions.base import Distribution
from samebits.distributions.multivariate import MultivariateParameters
from samebits.validation.arrays import as_float_or_array, is_tensor
from samebits.validation.outputs import validate_dtype, validate_out
from samebits.validation.shapes import Size, as_shape, resolve_shape

NUMBER_TYPES = frozenset({float, int, np.float64, np.float32, np.int64, np.int32})
SIZE_TYPES = frozenset({int, tuple, np.int64})
"""The types of scalar parameters, and of `size`, that the fast paths take."""


class Request[ParametersT](NamedTuple):
    """A valid draw, whose arrays are on its backend."""

    parameters: ParametersT
    shape: tuple[int, ...]
    """The shape of the variates, without the component axis of a multivariate draw."""
    dtype: np.dtype
    out: Array | None


class Cache[K, V](dict[K, V]):
    """A dict that computes missing values. A hit takes half the time of one in `functools.cache`."""

    def __init__(self, compute: Callable[[K], V]) -> None:
        self._compute = compute

    def __missing__(self, key: K) -> V:
        value = self[key] = self._compute(key)
        return value


def select_variant(distribution: Distribution, dtype: DTypeLike) -> tuple[Distribution, np.dtype]:
    """Validate `dtype`. Return the variant of `distribution` that produces it, and the NumPy dtype."""
    result_dtype = validate_dtype(dtype, distribution.output)
    return distribution.get_variant(result_dtype), result_dtype


VARIANTS = Cache[Distribution, Cache[DTypeLike, tuple[Distribution, np.dtype]]](
    lambda distribution: Cache(lambda dtype: select_variant(distribution, dtype))
)
"""`select_variant` for the fast paths. An unhashable `dtype` raises a TypeError."""


def is_vector(array: Argument, dtype: DTypeLike) -> bool:
    """Return whether a kernel can take `array` as a vector of `dtype`."""
    return type(array) is np.ndarray and array.ndim == 1 and array.dtype == dtype and array.flags.carray


def view_output(out: Argument, backend: Backend) -> Argument:
    """Return the array through which `backend` overwrites the caller's `out`, which must be on its device."""
    if backend.xp is np:
        return out
    if is_tensor(out):
        sys.modules["torch"].autograd.graph.increment_version(out)  # Autograd must detect the write.
        return backend.asarray(out.detach())
    _, is_read_only = (getattr(out, "__cuda_array_interface__", None) or {}).get("data", (0, False))  # As in JAX.
    if is_read_only or not getattr(getattr(out, "flags", None), "writeable", True):
        raise ValueError("expected a writeable array, got a read-only out")
    return backend.asarray(out)


def _resolve_output(
    shapes: dict[str, tuple[int, ...]],
    size: Size,
    dtype: np.dtype,
    out: Argument,
    backend: Backend,
    batch_shape: tuple[int, ...],
    component_shape: tuple[int, ...] = (),
) -> tuple[tuple[int, ...], Array | None]:
    """Return the shape of the variates, to which the parameters' `shapes` broadcast, and the validated `out`."""
    if size is not None:
        shape = batch_shape + as_shape(size)
    elif out is not None:
        shape = batch_shape + np.shape(out)[len(batch_shape) : np.ndim(out) - len(component_shape)]
    elif batch_shape or not shapes:
        shape = batch_shape
    else:
        return resolve_shape(shapes, None), None
    if out is not None:
        out = validate_out(view_output(out, backend), shape + component_shape, dtype, backend.xp)
    if any(shapes.values()):
        resolve_shape(shapes, shape, "out" if size is None and out is not None else "size")
    return shape, out


def prepare_request(
    variant: Distribution,
    arguments: tuple[Argument, ...],
    size: Size,
    dtype: np.dtype,
    out: Argument,
    backend: Backend,
    batch_shape: tuple[int, ...] = (),
) -> Request[tuple[Parameter, ...]]:
    """Validate the arguments of `Executor.draw`. `variant` and `dtype` are the result of `select_variant`."""
    parameters, shapes = [], {}
    for (name, parameter_range), value in zip(variant.parameters.items(), arguments):  # noqa: B905 (strict= is slow)
        if parameter_range.dtype is np.float64 and type(value) is not float:
            value = as_float_or_array(value, name, backend)
        if not isinstance(value, (int, float)):
            value = backend.asarray(value)
            shapes[name] = value.shape
        parameters.append(value)
    shape, out = _resolve_output(shapes, size, dtype, out, backend, batch_shape)
    request = Request(tuple(parameters), shape, dtype, out)
    if parameters:
        backend.check_parameters(variant, request.parameters)
    return request


def prepare_multivariate_request(
    parameters: MultivariateParameters,
    size: Size,
    dtype: DTypeLike,
    out: Argument,
    backend: Backend,
    batch_shape: tuple[int, ...] = (),
) -> Request[MultivariateParameters]:
    """Validate the arguments of `Executor.draw_multivariate`."""
    distribution, table, (trials,) = parameters
    dtype = validate_dtype(dtype, distribution.output)
    shape, out = _resolve_output(parameters.shapes, size, dtype, out, backend, batch_shape, table.shape[-1:])
    trials = trials if isinstance(trials, int) else backend.asarray(trials)
    return Request(MultivariateParameters(distribution, backend.asarray(table), (trials,)), shape, dtype, out)
