"""Dropout, with the mask of `bernoulli_` and one rounding of the product on every device."""

import functools
import operator
from collections.abc import Callable

import numpy as np
import torch
from torch.autograd.function import FunctionCtx

from samebits.distributions.torch_operators import MASK, get_dropout
from samebits.engines.state import GeneratorState
from samebits.engines.streams import Stream
from samebits.torch.dtypes import check_float_dtype
from samebits.torch.override.draws import draw, draw_from_scalars, get_bits_dtype
from samebits.torch.override.dynamo import hide_from_dynamo
from samebits.torch.override.guards import check_not_capturing
from samebits.torch.override.originals import Kernel, call_original
from samebits.torch.override.streams import take_stream

_DROPOUTS = {getattr(torch, name): get_dropout(name) for name in ("float64", "float32", "float16", "bfloat16")}
_UINT8 = np.dtype(np.uint8)
_PLAIN_KEY_NAMES = ("CPU", "CUDA", "AutogradCPU", "AutocastCPU", "AutocastCUDA", "ADInplaceOrView", "BackendSelect")
_OTHER_KEYS = ~functools.reduce(
    operator.or_, (torch._C.DispatchKeySet(getattr(torch._C.DispatchKey, name)).raw_repr() for name in _PLAIN_KEY_NAMES)
)
"""The bits of a dispatch key set that stand for another device, a layout, a subclass, a mode or a transform."""


def _get_scale(keep_probability: float) -> float:
    return 1 / keep_probability if keep_probability else 0.0


def _apply_mask(tensor: torch.Tensor, keep_probability: float, stream: Stream) -> torch.Tensor:
    """Return `tensor` times the scaled mask of `stream`, with one kernel."""
    out, dtype = torch.empty_like(tensor), tensor.dtype
    arguments = tensor, keep_probability, _get_scale(keep_probability)
    draw(out, get_bits_dtype(dtype), _DROPOUTS[dtype], arguments, GeneratorState(stream), is_checked=True)
    return out


def _draw_mask(mask: torch.Tensor, keep_probability: float, stream: Stream) -> torch.Tensor:
    draw_from_scalars(mask, _UINT8, MASK, (keep_probability, 1), GeneratorState(stream))
    return mask


def _drop_with_mask(
    tensor: torch.Tensor, keep_probability: float, generator: torch.Generator | None, mask_dtype: torch.dtype
) -> tuple[torch.Tensor, torch.Tensor]:
    check_float_dtype(tensor.dtype, "input")
    if not 0 <= keep_probability <= 1:
        raise ValueError(f"expected a dropout probability in [0, 1], got p={1 - keep_probability}")
    stream = take_stream(generator).stream
    mask = _draw_mask(torch.empty_like(tensor, dtype=mask_dtype), keep_probability, stream)
    return _apply_mask(tensor, keep_probability, stream), mask


def _apply_native_dropout(tensor: torch.Tensor, p: float, train: bool | None) -> tuple[torch.Tensor, torch.Tensor]:
    if train is False:
        return tensor.clone(), torch.ones_like(tensor, dtype=torch.bool)
    return _drop_with_mask(tensor, 1 - p, None, torch.bool)


def _apply_fused_dropout(
    tensor: torch.Tensor, keep_probability: float, generator: torch.Generator | None = None
) -> tuple[torch.Tensor, torch.Tensor]:
    return _drop_with_mask(tensor, keep_probability, generator, torch.uint8)


def _is_plain(tensor: torch.Tensor) -> bool:
    """Return whether `tensor` is ordinary memory, and no mode, transform or tracer must see the operators on it."""
    keys = torch._C._dispatch_keys(tensor).raw_repr() | torch._C._dispatch_tls_local_include_set().raw_repr()
    return not keys & _OTHER_KEYS and torch.autograd.forward_ad._current_level < 0


class _Dropout(torch.autograd.Function):
    """Dropout that stores no mask. It is linear and diagonal, so its gradient is the same dropout."""

    @staticmethod
    def forward(context: FunctionCtx, tensor: torch.Tensor, keep_probability: float, stream: Stream) -> torch.Tensor:
        context.arguments = keep_probability, stream  # type: ignore[attr-defined]
        return _apply_mask(tensor, keep_probability, stream)

    @staticmethod
    @hide_from_dynamo
    def backward(context: FunctionCtx, gradient: torch.Tensor) -> tuple[torch.Tensor, None, None]:
        keep_probability, stream = context.arguments  # type: ignore[attr-defined]
        if _is_plain(gradient):
            return _apply_plain_dropout(gradient, keep_probability, stream), None, None
        with torch._C._DisableTorchDispatch(), torch._C._DisableFuncTorch():
            mask = torch.empty(gradient.shape, dtype=torch.bool, device=gradient.device)
            _draw_mask(mask, keep_probability, stream)
        return gradient * mask * _get_scale(keep_probability), None, None


_record_dropout: Callable[..., torch.Tensor] = super(torch.autograd.Function, _Dropout).apply
"""`_Dropout.apply` without its handling of `torch.func` transforms, which `_is_plain` has excluded."""


def _apply_plain_dropout(tensor: torch.Tensor, keep_probability: float, stream: Stream) -> torch.Tensor:
    if tensor.is_cuda:
        check_not_capturing("aten::dropout")
    if tensor.requires_grad and torch.is_grad_enabled():
        return _record_dropout(tensor, keep_probability, stream)
    return _apply_mask(tensor, keep_probability, stream)


def _apply_dropout(tensor: torch.Tensor, p: float, train: bool) -> object:
    if not (train and 0 < p <= 1 and tensor.dtype in _DROPOUTS):
        return call_original("dropout", tensor, p, train)  # It returns `tensor` or raises, or draws by `bernoulli_`.
    if _is_plain(tensor):
        return _apply_plain_dropout(tensor, 1 - p, take_stream(None).stream)
    return torch.native_dropout(tensor, p, train)[0]


def _apply_dropout_in_place(tensor: torch.Tensor, p: float, train: bool) -> torch.Tensor:
    result = torch.dropout(tensor, p, train)
    return tensor.copy_(result) if train and p else tensor


KERNELS: dict[str, Kernel] = {"native_dropout": _apply_native_dropout, "_fused_dropout": _apply_fused_dropout}
COMPOSITE_KERNELS: dict[str, Kernel] = {"dropout": _apply_dropout, "dropout_": _apply_dropout_in_place}
