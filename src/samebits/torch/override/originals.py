"""PyTorch's own CPU kernels of the replaced operators, which supply labels and check arguments."""

import functools
from collections.abc import Callable

import torch

type Kernel = Callable[..., object]

_CPU_KEYS = torch._C.DispatchKeySet(torch._C.DispatchKey.CPU)
_ORIGINALS: dict[str, Kernel] = {}


def get_kernel(qualified_name: str, dispatch_key: str) -> Kernel:
    """Return the kernel that serves `dispatch_key` now. It takes a key set, and then the operator's arguments."""
    kernel: Kernel = torch.library.get_kernel(qualified_name, dispatch_key).call_boxed
    return kernel


def save_original(name: str) -> None:
    """Keep the CPU kernel of the ATen operator `name` for `call_original`. Call this before replacing it."""
    _ORIGINALS[name] = functools.partial(get_kernel(f"aten::{name}", "CPU"), _CPU_KEYS)


def call_original(name: str, /, *arguments: object, **keywords: object) -> object:
    """Call PyTorch's own CPU kernel of `name`. A composite kernel dispatches its parts to any device."""
    return _ORIGINALS[name](*arguments, **keywords)


def _copy_to_cpu(tensor: torch.Tensor) -> torch.Tensor:
    """Return a copy with the strides of `tensor`, even if its elements overlap."""
    if not tensor.numel():
        return torch.empty(tensor.shape, dtype=tensor.dtype, device="cpu")
    extent = 1 + sum((length - 1) * stride for length, stride in zip(tensor.shape, tensor.stride(), strict=True))
    return tensor.as_strided((extent,), (1,)).to("cpu", copy=True).as_strided(tensor.shape, tensor.stride())


def _isolate(argument: object) -> object:
    if isinstance(argument, torch.Generator):
        return torch.Generator()
    return _copy_to_cpu(argument) if isinstance(argument, torch.Tensor) else argument


def check_with_original(name: str, /, *arguments: object, **keywords: object) -> None:
    """Raise the error that PyTorch's CPU kernel of `name` has for the arguments, if any. It gets copies of them."""
    call_original(name, *map(_isolate, arguments), **{key: _isolate(value) for key, value in keywords.items()})
