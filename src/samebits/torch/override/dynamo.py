"""Hide functions from Dynamo, without importing it.

Where a compiled function falls back to eager mode, Dynamo tries to compile each Python frame, even that of a kernel.
"""

from collections.abc import Callable

from torch._C._dynamo.eval_frame import _FrameAction, _FrameExecStrategy, set_code_exec_strategy


def hide_from_dynamo[F: Callable[..., object]](function: F) -> F:
    """Make Dynamo skip the frames of `function` and of everything that it calls. This adds no cost to a call."""
    set_code_exec_strategy(function.__code__, _FrameExecStrategy(_FrameAction.SKIP, _FrameAction.SKIP))
    return function
