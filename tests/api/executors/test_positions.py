import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import numpy as np
import pytest

from samebits import default_rng
from samebits.api.executors import counter
from samebits.trace import ReplayError, record


class UnreadablePopulation:
    """Calls `on_read`, and then raises, when an element is read."""

    def __init__(self, on_read):
        self.on_read = on_read

    def __len__(self):
        return 5

    def __getitem__(self, index):
        self.on_read()
        raise OSError("unreadable")


@contextmanager
def start_failing_sample(rng):
    """Reserve one position on another thread. Yield a function that makes that sample fail, and waits for it."""
    has_reserved, may_fail = threading.Event(), threading.Event()
    population = UnreadablePopulation(lambda: (has_reserved.set(), may_fail.wait(300)))
    with ThreadPoolExecutor(1) as pool:
        future = pool.submit(rng.sample, population, 1)
        assert has_reserved.wait(300)
        try:
            yield lambda: (may_fail.set(), future.exception(300))
        finally:
            may_fail.set()


def test_failed_sample_does_not_release_the_position_of_a_later_draw(rng):
    with start_failing_sample(rng):
        rng.random()
    assert rng.position == 2


def test_fast_path_that_read_a_released_position_does_not_release_a_later_draw(rng, monkeypatch):
    """The call reads position 1, another thread releases to 0, the call takes 0, and `rng.random` takes 1."""
    sample = counter.sample
    with start_failing_sample(rng) as fail_other_sample:
        monkeypatch.setattr(counter, "sample", lambda *arguments: (fail_other_sample(), sample(*arguments))[1])
        with pytest.raises(OSError, match="unreadable"):
            rng.sample(UnreadablePopulation(rng.random), 1)
    assert rng.position == 2


def test_recording_that_read_a_released_position_does_not_release_a_later_draw(rng):
    class Mean:
        """It is converted once before the draw takes position 0, and once afterwards for the trace."""

        def __array__(self, dtype=None, copy=None):
            fail_other_sample()
            if rng.position == 0:
                return np.array(0.0)
            rng.random()
            raise OSError("unreadable")

    with start_failing_sample(rng) as fail_other_sample, pytest.raises(OSError, match="unreadable"):
        record(rng).normal(Mean())
    assert rng.position == 2


def test_successive_failures_each_restore_the_position(rng, assert_raises_without_advancing):
    for _ in range(3):
        assert_raises_without_advancing(lambda: rng.sample(UnreadablePopulation(int), 1), "unreadable", OSError)


@pytest.mark.parametrize(
    ("is_keyed", "call"),
    [
        *((is_keyed, call) for is_keyed in (False, True) for call in ("random(3)", "sample(5, 2)", "bijection(5)")),
        (False, "reserve(3)"),
        (False, "lazy.random(3)"),
    ],
)
def test_replay_error_restores_the_position(is_keyed, call):
    replay = record(default_rng(1)).trace.replay()
    source = replay.keyed([1, 2]) if is_keyed else replay
    with pytest.raises(ReplayError, match="the trace ends"):
        eval(f"source.{call}")
    assert source.position == 0
