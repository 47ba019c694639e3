"""Draw into a tensor through the backend of its device. Element i in C order takes position i of the call's stream."""

import ctypes
import functools
import sys
from contextvars import ContextVar
from typing import NamedTuple

import numpy as np
import torch

from samebits.backends.cpu.backend import Cpu
from samebits.backends.cpu.kernels.categorical import sample_chunk
from samebits.backends.cpu.kernels.univariate import get_check_kernel, get_fill_kernel
from samebits.backends.protocol import Array, Backend, FastFill, Locations, Parameter
from samebits.distributions.base import Distribution
from samebits.engines.philox import Philox
from samebits.engines.state import GeneratorState
from samebits.torch.dtypes import UNSIGNED_DTYPES
from samebits.torch.shards import BlockIndex
from samebits.validation.devices import get_backend
from samebits.validation.indexing import parse_index
from samebits.validation.logits import describe_weights, try_view_logits
from samebits.validation.outputs import check_no_overlap

type Argument = int | float | torch.Tensor

_HostMemory = ctypes.c_char * (sys.maxsize >> 1)
_HOST = Cpu(1)
_MAX_HOST_FILL_SIZE = _HOST.max_fast_fill_size
_ARRAY_DTYPES: dict[torch.dtype, np.dtype] = {
    getattr(torch, name): np.dtype(name) for name in ("float64", "float32", "int64")
} | {unsigned: np.dtype(f"u{size}") for size, unsigned in UNSIGNED_DTYPES.items()}


class Shard(NamedTuple):
    """The block at `block_index` of a distributed tensor of `shape`."""

    shape: tuple[int, ...]
    block_index: BlockIndex


CURRENT_SHARD: ContextVar[Shard | None] = ContextVar("CURRENT_SHARD", default=None)
"""Set while an operator runs on the local part of a `DTensor`."""


def get_tensor_backend(tensor: torch.Tensor) -> Backend:
    """Return the backend of a CPU or CUDA `tensor`. On the CPU it has as many threads as PyTorch."""
    return Cpu(torch.get_num_threads()) if tensor.is_cpu else get_backend(tensor.device, None)


@functools.cache
def get_bits_dtype(dtype: torch.dtype) -> np.dtype:
    """Return the unsigned dtype that holds the bit patterns of `dtype`."""
    return _ARRAY_DTYPES[UNSIGNED_DTYPES[dtype.itemsize]]


def view_tensor(tensor: torch.Tensor, backend: Backend, dtype: np.dtype | None = None) -> Array:
    """Return an array that shares the memory of `tensor`, which must outlive it. An unsigned `dtype` views its bits."""
    dtype = _ARRAY_DTYPES[tensor.dtype] if dtype is None else dtype
    if not tensor.is_cpu:
        return backend.asarray(
            tensor.detach().view(UNSIGNED_DTYPES[dtype.itemsize] if dtype.kind == "u" else tensor.dtype)
        )
    # `numpy()` would make the storage non-resizable, and `from_dlpack` takes longer than a small fill.
    if not tensor.numel():
        return np.empty(tensor.shape, dtype)
    strides = None if tensor.is_contiguous() else [stride * dtype.itemsize for stride in tensor.stride()]
    return np.ndarray(tensor.shape, dtype, _HostMemory.from_address(tensor.data_ptr()), 0, strides)


def _locate(state: GeneratorState, shape: tuple[int, ...], backend: Backend) -> Locations:
    """Return the locations of an output of `shape`, which may have a last axis of real and imaginary parts."""
    shard = CURRENT_SHARD.get()
    if shard is None:
        return Locations(state.stream, 0)
    global_shape = shard.shape + shape[len(shard.shape) :]
    return Locations(state.stream, *parse_index(shard.block_index, global_shape, backend).compute_offsets(global_shape))


@functools.cache
def _get_fast_fill(backend: Backend, distribution: Distribution, dtype: np.dtype) -> FastFill:
    return backend.get_fast_fill(Philox, distribution, dtype)


def _view_vector(tensor: torch.Tensor, dtype: np.dtype, size: int) -> Array:
    return np.frombuffer(_HostMemory.from_address(tensor.data_ptr()), dtype, size)


def _get_view_dtype(tensor: torch.Tensor, parameter_dtype: np.dtype) -> np.dtype:
    """An unsigned parameter takes the bit patterns of its tensor, and any other takes the values."""
    return parameter_dtype if parameter_dtype.kind == "u" else _ARRAY_DTYPES[tensor.dtype]


def _try_draw_small(
    out: torch.Tensor,
    dtype: np.dtype,
    distribution: Distribution,
    arguments: tuple[Argument, ...],
    state: GeneratorState,
    is_checked: bool,
) -> bool:
    """The fast path of `draw` for a small, contiguous CPU tensor. It changes nothing if it returns False."""
    size, flags = out.numel(), []
    values: list[Parameter] = []
    for value, parameter_dtype in zip(arguments, distribution.dtypes):  # noqa: B905  (strict= is slow)
        if isinstance(value, (float, int)):
            values.append(value)
            flags.append(False)
        elif value.is_contiguous() and value.numel() == size:
            vector = _view_vector(value, _get_view_dtype(value, parameter_dtype), size)
            values.append(vector if parameter_dtype.kind == "u" else vector.astype(parameter_dtype))
            flags.append(True)
        else:
            return False
    parameters, is_array = tuple(values), tuple(flags)
    if not is_checked and parameters and get_check_kernel(distribution, is_array)(size, parameters) >= 0:
        return False
    kernel = get_fill_kernel(Philox, distribution, dtype, is_array)
    is_filled: bool = kernel(_view_vector(out, dtype, size), state.address, parameters)
    return is_filled


def try_sample_small(out: torch.Tensor, weights: torch.Tensor, state: GeneratorState) -> bool:
    """The fast path of `Backend.sample_categorical` for small, valid CPU `weights`. Return whether it filled `out`."""
    if not (weights.is_cpu and weights.numel() <= _MAX_HOST_FILL_SIZE and (rows := try_view_logits(weights, _HOST))):
        return False
    indices = _view_vector(out, _ARRAY_DTYPES[torch.int64], row_count := out.numel())
    return sample_chunk(describe_weights(rows), indices, 0, (state.stream, 0, row_count, 1, 0, 0)) < 0


def draw(
    out: torch.Tensor,
    dtype: np.dtype,
    distribution: Distribution,
    arguments: tuple[Argument, ...],
    state: GeneratorState,
    *,
    is_checked: bool = False,
) -> None:
    """Fill `out`, viewed as `dtype`, with one kernel. `state` must be at position 0, and may be advanced.

    A tensor among `arguments` is on the device of `out` and broadcasts to it. One that an unsigned parameter takes does
    not overlap `out`. Unless `is_checked`, an invalid argument raises a ValueError.
    """
    size = out.numel()
    if not size:
        return
    if not out.is_contiguous():
        check_no_overlap(out.shape, out.stride(), 1, "tensor")
    elif (
        size <= _MAX_HOST_FILL_SIZE
        and out.is_cpu
        and CURRENT_SHARD.get() is None
        and _try_draw_small(out, dtype, distribution, arguments, state, is_checked)
    ):
        return
    backend = get_tensor_backend(out)
    with backend.activate(out):
        parameters = tuple(
            view_tensor(value, backend, _get_view_dtype(value, parameter_dtype))
            if isinstance(value, torch.Tensor)
            else value
            for value, parameter_dtype in zip(arguments, distribution.dtypes, strict=True)
        )
        if parameters and not is_checked:
            backend.check_parameters(distribution, parameters)
        backend.fill(distribution, parameters, view_tensor(out, backend, dtype), _locate(state, out.shape, backend))


def draw_from_scalars(
    out: torch.Tensor, dtype: np.dtype, distribution: Distribution, parameters: tuple[float, ...], state: GeneratorState
) -> None:
    """As `draw`, through the backend's `FastFill` for a contiguous tensor."""
    size = out.numel()
    if size and out.is_contiguous() and CURRENT_SHARD.get() is None:
        if not out.is_cpu:
            backend = get_tensor_backend(out)
            with backend.activate(out):
                vector = view_tensor(out, backend, dtype).ravel()
                if _get_fast_fill(backend, distribution, dtype)(vector, state.address, parameters):
                    return
        elif size <= _MAX_HOST_FILL_SIZE:
            vector = _view_vector(out, dtype, size)
            if _get_fast_fill(_HOST, distribution, dtype)(vector, state.address, parameters):
                return
    draw(out, dtype, distribution, parameters, state)
