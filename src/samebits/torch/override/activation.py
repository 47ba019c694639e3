"""Turn the override on and off. PyTorch's dispatcher is global, so it holds for all threads of the process."""

import contextlib
import multiprocessing
import threading
from collections.abc import Callable, Iterator

from samebits.torch.override.checkpointing import patch_checkpointing
from samebits.torch.override.compilation import patch_compilation
from samebits.torch.override.cuda_state import patch_cuda_state
from samebits.torch.override.dynamo import hide_from_dynamo
from samebits.torch.override.patches import patch_when_imported, replace_items
from samebits.torch.override.registry import replace_kernels

_LOCK = threading.RLock()
_INSTALLED = contextlib.ExitStack()
_OWNERS: set[object] = set()
"""A token for each open context, and `_PROCESS` after `enable`. The override is installed while there is one."""
_PROCESS = object()


class _EnableOnUnpickle:
    """`multiprocessing` copies its process configuration to each child, and pickles it unless it forks."""

    def __reduce__(self) -> tuple[Callable[[], "_EnableOnUnpickle"], tuple[()]]:
        return _enable_in_child, ()


def _enable_in_child() -> _EnableOnUnpickle:
    enable()
    return _EnableOnUnpickle()


def _patch_dtensor() -> contextlib.AbstractContextManager[object]:
    from samebits.torch.override.dtensor import patch_dtensor

    return patch_dtensor()


@hide_from_dynamo
def _add_owner(owner: object) -> None:
    with _LOCK:
        if not _OWNERS:
            with contextlib.ExitStack() as stack:
                stack.enter_context(replace_kernels())
                stack.enter_context(patch_compilation())
                stack.enter_context(patch_cuda_state())
                stack.enter_context(patch_checkpointing(override_random))
                stack.enter_context(patch_when_imported("torch.distributed.tensor", _patch_dtensor))
                configuration = multiprocessing.current_process()._config  # type: ignore[attr-defined]
                stack.enter_context(replace_items(configuration, {"samebits": _EnableOnUnpickle()}))
                _INSTALLED.push(stack.pop_all())
        _OWNERS.add(owner)


@hide_from_dynamo
def _remove_owner(owner: object) -> None:
    with _LOCK:
        _OWNERS.discard(owner)
        if not _OWNERS:
            _INSTALLED.close()


def enable() -> None:
    """Make PyTorch's random operators take their values from samebits until `disable`. A second call does nothing."""
    _add_owner(_PROCESS)


def disable() -> None:
    """Undo `enable`. The override stays on inside any open `override_random`."""
    _remove_owner(_PROCESS)


@contextlib.contextmanager
def override_random() -> Iterator[None]:
    """Make PyTorch's random operators take their values from samebits, in a `with` block or a decorated function.

    The values then depend only on the seed of `torch.manual_seed` or `generator=` and on the order of the calls, and
    not on the CPU, the GPU, the thread count or the sharding. Contexts nest. The override holds for all threads, and
    for the child processes that `multiprocessing` starts meanwhile.
    """
    owner = object()
    _add_owner(owner)
    try:
        yield
    finally:
        _remove_owner(owner)
