"""Fill tensors in place. Each element takes one position. A shard or a meta tensor takes those of the global tensor."""

import sys

import numpy as np
import torch
from torch._compile import _disable_dynamo

from samebits.api.executors.counter import CounterExecutor
from samebits.api.executors.eager import EagerExecutor
from samebits.api.generator import Generator, has_random_access, require_generator
from samebits.distributions.base import Distribution
from samebits.distributions.half_precision import BERNOULLI_BITS
from samebits.distributions.registry import UNIVARIATE_METHODS
from samebits.torch.dtypes import (
    FLOAT_DTYPES,
    HALF_ROUNDINGS,
    UNSIGNED_DTYPES,
    check_float_dtype,
    get_bits_of_one,
    select_float_distribution,
)
from samebits.torch.limits import NO_LIMITS, Limits, compute_limits
from samebits.torch.replay import ADVICE, check_not_replayed
from samebits.torch.shards import BlockIndex, get_local_shard
from samebits.validation.devices import get_backend
from samebits.validation.outputs import check_no_overlap

_MAX_EAGER_TRACE_SIZE = 1 << 20
"""A format 1 trace records the fill of a larger 16-bit or Bernoulli tensor as a lazy draw."""
type Parameters = tuple[object, ...]


class _MarkOverwritten(torch.autograd.Function):
    """Tell autograd that a tensor was modified in place. Its gradient is zeroed if `is_overwritten`."""

    @staticmethod
    def forward(
        context: torch.autograd.function.FunctionCtx, tensor: torch.Tensor, is_overwritten: bool
    ) -> torch.Tensor:
        context.mark_dirty(tensor)
        context.is_overwritten = is_overwritten  # type: ignore[attr-defined]
        return tensor

    @staticmethod
    def backward(context: torch.autograd.function.FunctionCtx, gradient: torch.Tensor) -> tuple[torch.Tensor, None]:
        return torch.zeros_like(gradient) if context.is_overwritten else gradient, None  # type: ignore[attr-defined]


def _get_draw_dtype(method: str, dtype: torch.dtype) -> np.dtype:
    """Return the dtype of the public method's values that a tensor of `dtype` receives."""
    return np.dtype(np.bool_) if method == "bernoulli" else FLOAT_DTYPES.get(dtype, np.dtype(np.float32))


def _select_distribution(method: str, dtype: torch.dtype, limits: Limits) -> tuple[Distribution, Parameters, np.dtype]:
    """Return the distribution whose kernel writes elements of `dtype`, its extra parameters, and its output dtype."""
    if method == "bernoulli":
        return BERNOULLI_BITS, (get_bits_of_one(dtype),), np.dtype(f"u{dtype.itemsize}")
    return select_float_distribution(UNIVARIATE_METHODS[method].distribution, dtype, limits)


def _fill_by_kernel(
    local: torch.Tensor,
    shape: torch.Size,
    index: BlockIndex,
    rng: Generator,
    method: str,
    parameters: Parameters,
    limits: Limits,
) -> None:
    """Fill `local`, which is the block at `index` of a tensor of `shape`, with one kernel on its own device."""
    executor = rng._executor
    backend = get_backend(local.device, None) if local.is_cuda else executor.cpu
    target = local
    if not (local.is_cpu or local.is_cuda) or local.is_conj() or local.is_neg() or local.itemsize > 8:
        dtype = torch.bool if method == "bernoulli" else local.dtype  # No kernel can write `local`'s memory.
        target = torch.empty(local.shape, dtype=dtype, device=backend.name)
    distribution, extra_parameters, out_dtype = _select_distribution(method, target.dtype, limits)
    view = target.view(UNSIGNED_DTYPES[target.itemsize]) if out_dtype.kind == "u" else target
    out = view if view.is_cuda else np.from_dlpack(view)  # `numpy()` would make the storage non-resizable.
    if type(executor) is CounterExecutor and local.shape == shape:
        on_device = EagerExecutor(executor.state, executor.cpu, backend) if local.is_cuda else executor
        on_device.draw(distribution, parameters + extra_parameters, None, out_dtype, out)
    else:
        draw = getattr(rng.lazy, method)(*parameters, size=shape, dtype=_get_draw_dtype(method, local.dtype))._draw
        draw = draw._replace(distribution=distribution, parameters=draw.parameters + extra_parameters, dtype=out_dtype)
        draw.read_block(index, backend, out)
    if target is not local:
        local.copy_(target)


def _fill_local(
    local: torch.Tensor,
    shape: torch.Size,
    index: BlockIndex,
    rng: Generator,
    method: str,
    parameters: Parameters,
    limits: Limits,
) -> None:
    """As `_fill_by_kernel`, for any generator. Sequential engines and traces must be given the public method's call."""
    dtype = _get_draw_dtype(method, local.dtype)
    is_native = local.is_cpu and dtype.kind == "f" and local.dtype in FLOAT_DTYPES and not local.is_neg()
    is_traced_eagerly = type(rng._executor) is not CounterExecutor and (
        is_native or (local.is_cpu and local.numel() <= _MAX_EAGER_TRACE_SIZE)
    )
    if local.shape == shape and (is_traced_eagerly or not has_random_access(rng)):
        out = np.from_dlpack(local) if is_native else np.empty(shape, dtype)
        getattr(rng, method)(*parameters, dtype=dtype, out=out)
        if not is_native:
            values = torch.from_numpy(out)
            local.copy_(values if limits is NO_LIMITS else values.clamp_(*limits))
    elif local.is_meta or not local.numel():
        getattr(rng.lazy, method)(*parameters, size=shape, dtype=dtype)
    else:
        _fill_by_kernel(local, shape, index, rng, method, parameters, limits)


def _fill_eagerly[T: torch.Tensor](tensor: T, rng: Generator, method: str, parameters: Parameters) -> T:
    """Validate `tensor`, fill it with `getattr(rng, method)(*parameters)`, and update its autograd history."""
    require_generator(rng)
    if not isinstance(tensor, torch.Tensor):
        raise TypeError(f"expected a torch.Tensor, got type(tensor)={type(tensor).__name__}")
    if tensor.layout != torch.strided:
        raise TypeError(f"expected a dense tensor, got tensor.layout={tensor.layout}")
    if method != "bernoulli":
        check_float_dtype(tensor.dtype, "tensor")
    check_not_replayed(tensor)
    limits: Limits = NO_LIMITS
    if tensor.dtype in HALF_ROUNDINGS and method in ("uniform", "truncated_normal"):
        limits = compute_limits(tensor.dtype, parameters[0], parameters[1], is_b_excluded=method == "uniform")
    local, index = get_local_shard(tensor)
    if not local.is_contiguous():
        check_no_overlap(local.shape, local.stride(), 1, "tensor")
    # A leaf or its view is initialized as under `no_grad`. The result of an operation loses its dependence on inputs.
    is_computed = torch.is_grad_enabled() and (tensor if tensor._base is None else tensor._base).grad_fn is not None
    if is_computed and tensor._base is not None:
        _MarkOverwritten.apply(tensor, False)  # Raises, before any change, for a view that autograd cannot modify.
    _fill_local(local, tensor.shape, index, rng, method, parameters, limits)
    if is_computed:
        _MarkOverwritten.apply(tensor, True)
    torch.autograd.graph.increment_version(tensor)
    return tensor


_fill_without_dynamo = _disable_dynamo(_fill_eagerly)
"""Its first call imports Dynamo, which takes seconds."""


def _fill[T: torch.Tensor](tensor: T, rng: Generator, method: str, parameters: Parameters) -> T:
    """As `_fill_eagerly`. Under `torch.compile` it is a graph break, which `fullgraph=True` reports with `ADVICE`."""
    if torch.compiler.is_dynamo_compiling():
        torch._dynamo.graph_break(msg=f"A fill with rng= cannot be part of a graph: {ADVICE}")
    fill = _fill_without_dynamo if "torch._dynamo" in sys.modules else _fill_eagerly
    return fill(tensor, rng, method, parameters)


def uniform_[T: torch.Tensor](tensor: T, a: float = 0.0, b: float = 1.0, *, rng: Generator) -> T:
    """Fill `tensor` with `rng.uniform(a, b)`, and return it. No value is rounded up to `b`, in any dtype."""
    return _fill(tensor, rng, "uniform", (a, b))


def normal_[T: torch.Tensor](tensor: T, mean: float = 0.0, std: float = 1.0, *, rng: Generator) -> T:
    """Fill `tensor` with `rng.normal(mean, std)`, and return it."""
    return _fill(tensor, rng, "normal", (mean, std))


def trunc_normal_[T: torch.Tensor](
    tensor: T, mean: float = 0.0, std: float = 1.0, a: float = -2.0, b: float = 2.0, *, rng: Generator
) -> T:
    """Fill `tensor` with `rng.truncated_normal(a, b, mean, std)`, and return it.

    As in `torch.nn.init`, `a` and `b` are absolute bounds, not multiples of `std`.
    """
    return _fill(tensor, rng, "truncated_normal", (a, b, mean, std))


def bernoulli_[T: torch.Tensor](tensor: T, p: float | torch.Tensor = 0.5, *, rng: Generator) -> T:
    """Fill `tensor`, of any dtype, with `rng.bernoulli(p)` as ones and zeros, and return it."""
    return _fill(tensor, rng, "bernoulli", (p,))
