"""Release the positions of a failed call, without releasing any that another thread has drawn from."""

import os
import threading

from samebits.engines.state import POSITION, GeneratorState

type Checkpoint = tuple[int, int | None]
"""A position that was read before a reservation, and the state's release count at that time."""

_RELEASE_COUNTS: dict[int, int] = {}
"""By `GeneratorState.address`. Only changes matter, so a later state at the same address continues the count."""
_lock = threading.RLock()


def _reset_lock() -> None:
    global _lock
    _lock = threading.RLock()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_reset_lock)


def release_positions(state: GeneratorState, first: int, count: int) -> None:
    """Call `state.release_positions`, and count the release for `restore_checkpoint`."""
    with _lock:
        state.release_positions(first, count)
        _RELEASE_COUNTS[state.address] = _RELEASE_COUNTS.get(state.address, 0) + 1


def get_checkpoint(state: GeneratorState) -> Checkpoint:
    """Return what `restore_checkpoint` needs, for a caller that does not learn which positions it reserves."""
    release_count = _RELEASE_COUNTS.get(state.address)  # Read first, so that it reveals any release after the position.
    return state.words[POSITION], release_count


def restore_checkpoint(state: GeneratorState, checkpoint: Checkpoint, count: int) -> None:
    """Undo the reservation of `count` positions after `checkpoint`, unless another call has used `state` since.

    After another call's release, the reservation may have started below the checkpoint, so it stays.
    """
    first, release_count = checkpoint
    with _lock:
        if _RELEASE_COUNTS.get(state.address) == release_count:
            release_positions(state, first, count)
