"""Kernels that raise where samebits cannot supply the values, so that PyTorch's stream is never used silently."""

import functools

import torch

from samebits.torch.override.originals import Kernel, get_kernel


@functools.cache
def get_argument_indices(qualified_name: str) -> dict[str, int]:
    """Return the index of each argument of an operator, by name."""
    name, _, overload = qualified_name.partition(".")
    return {argument.name: index for index, argument in enumerate(torch._C._get_schema(name, overload).arguments)}


def get_argument(qualified_name: str, name: str, arguments: tuple[object, ...]) -> object:
    """Return the positional argument `name` of a kernel's call. It is None if the call left it at its default."""
    index = get_argument_indices(qualified_name)[name]
    return arguments[index] if index < len(arguments) else None


def check_not_capturing(qualified_name: str) -> None:
    """Raise during CUDA graph capture, which would record one stream and repeat its values at each replay."""
    if torch.cuda.is_current_stream_capturing():
        raise RuntimeError(
            f"expected no CUDA graph capture under samebits.torch.override_random, got operator={qualified_name} "
            "during a capture"
        )


def create_rejecting_kernel(qualified_name: str, dispatch_key: str, expected: str) -> Kernel:
    """Return a kernel that always raises. `expected` describes what the override supports."""

    def reject_call(*arguments: object, **keywords: object) -> object:
        raise RuntimeError(
            f"expected {expected} under samebits.torch.override_random, got operator={qualified_name}, "
            f"device={dispatch_key}"
        )

    return reject_call


def create_fused_kernel(qualified_name: str, dispatch_key: str) -> Kernel:
    """Return a kernel that takes a key set, and calls the current fused kernel unless the call has dropout."""
    indices = get_argument_indices(qualified_name)
    dropout_name = "dropout_p" if "dropout_p" in indices else "dropout"
    has_kernel = torch._C._dispatch_has_computed_kernel_for_dispatch_key(qualified_name, dispatch_key)
    original = get_kernel(qualified_name, dispatch_key) if has_kernel else None

    def apply_without_dropout(keys: torch._C.DispatchKeySet, *arguments: object, **keywords: object) -> object:
        p = get_argument(qualified_name, dropout_name, arguments)
        if p and ("train" not in indices or get_argument(qualified_name, "train", arguments)):
            raise RuntimeError(
                f"expected no dropout in a fused kernel under samebits.torch.override_random, got {dropout_name}={p}, "
                f"operator={qualified_name}: call scaled_dot_product_attention or the RNN module instead"
            )
        if original is None:
            raise NotImplementedError(f"expected a device that has {qualified_name}, got device={dispatch_key}")
        return original(keys, *arguments, **keywords)

    return apply_without_dropout
