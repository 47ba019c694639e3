"""Recompute a checkpointed function with the random kernels of its forward pass, or raise.

A forward pass inside the override is recomputed under it, even after its context has ended. One outside cannot be
recomputed inside, since the override holds for all threads.
"""

import contextlib
import functools
import weakref
from collections.abc import Callable, Iterator

import torch.utils.checkpoint

from samebits.torch.override.patches import Patch, replace_attribute

type Function = Callable[..., object]
_WRAPPED_FUNCTIONS = weakref.WeakSet[Function]()


def _wrap_argument(function: Function, index: int, create_context: Patch) -> Function:
    """Return `function`, with its callable argument `index` made to run inside `create_context()`."""

    @functools.wraps(function)
    def call_function(*arguments: Function, **keywords: object) -> object:
        def run_in_context(*inputs: object, **named_inputs: object) -> object:
            with create_context():
                return arguments[index](*inputs, **named_inputs)

        _WRAPPED_FUNCTIONS.add(run_in_context)
        return function(*arguments[:index], run_in_context, *arguments[index + 1 :], **keywords)

    return call_function


def _check_recomputation(function: Function, get_stored_function: Callable[..., Function]) -> Function:
    """Return `function`, made to raise unless `get_stored_function(*arguments)` was wrapped by its forward pass."""

    @functools.wraps(function)
    def call_function(*arguments: object) -> object:
        if get_stored_function(*arguments) not in _WRAPPED_FUNCTIONS:
            raise RuntimeError(
                "expected a checkpointed forward pass that ran under samebits.torch.override_random, like its "
                "backward pass, got one that ran outside: its masks cannot be recomputed"
            )
        return function(*arguments)

    return call_function


@contextlib.contextmanager
def patch_checkpointing(create_context: Patch) -> Iterator[None]:
    """Both kinds of checkpointing store the function to recompute when the forward pass runs."""
    module = torch.utils.checkpoint
    forward = _wrap_argument(module.CheckpointFunction.forward, 1, create_context)
    create_frame = _wrap_argument(module._CheckpointFrame.__init__, 1, create_context)
    backward = _check_recomputation(module.CheckpointFunction.backward, lambda context, *_: context.run_function)
    create_hook = _check_recomputation(module._recomputation_hook.__init__, lambda _, frame, *__: frame().recompute_fn)
    with (
        replace_attribute(module.CheckpointFunction, "backward", staticmethod(backward)),
        replace_attribute(module._recomputation_hook, "__init__", create_hook),
        replace_attribute(module.CheckpointFunction, "forward", staticmethod(forward)),
        replace_attribute(module._CheckpointFrame, "__init__", create_frame),
    ):
        yield
