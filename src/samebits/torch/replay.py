"""Detect the contexts in which PyTorch repeats or records a call. It cannot restore a samebits generator there."""

import torch
from torch._subclasses.fake_tensor import FakeTensor

ADVICE = "call PyTorch's own operator under samebits.torch.override_random instead"
_TRACING_MODES = [getattr(torch._C._TorchDispatchModeKey, name) for name in ("FAKE", "PROXY", "FUNCTIONAL")]


def _may_be_recomputing() -> bool:
    """Return whether a backward pass may be running a checkpointed function. A plain gradient hook is not one."""
    if torch._C._current_graph_task_id() < 0:
        return False
    has_saved_tensor_hooks = torch._C._autograd._top_saved_tensors_default_hooks(True) is not None
    is_in_custom_function = isinstance(torch._C._current_autograd_node(), torch.autograd.function.BackwardCFunction)
    return torch.is_grad_enabled() or has_saved_tensor_hooks or is_in_custom_function


def _find_replay_context(tensor: torch.Tensor) -> str | None:
    if torch._C._are_functorch_transforms_active():
        return "vmap or another torch.func transform"
    is_traced = torch._C._is_tracing() or any(map(torch._C._get_dispatch_mode, _TRACING_MODES))
    if is_traced or isinstance(tensor, FakeTensor):
        return "export, tracing or fake tensors"
    if tensor.is_cuda and torch.cuda.is_current_stream_capturing():
        return "CUDA graph capture"
    return "the recomputation of a backward pass" if _may_be_recomputing() else None


def check_not_replayed(tensor: torch.Tensor) -> None:
    """Raise a RuntimeError if a fill of `tensor` would now give a repeated value or a wrong gradient."""
    if context := _find_replay_context(tensor):
        raise RuntimeError(f"expected a fill with rng= that runs eagerly and once, got context={context!r}: {ADVICE}")
