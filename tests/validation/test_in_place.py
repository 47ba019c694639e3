import collections
import signal

import numpy as np
import pytest

from samebits.validation.in_place import reorder_sequence

INTERRUPT_PROGRAM = """
import array, collections, random, signal, sys, time
import numpy as np, samebits

N = 20_000
OPERATIONS = {
    "list": (lambda: list(range(N)), "rng.shuffle(x)"),
    "deque": (lambda: collections.deque(range(N)), "rng.shuffle(x)"),
    "UserList": (lambda: collections.UserList(range(N)), "rng.shuffle(x)"),
    "array": (lambda: array.array("q", range(N)), "rng.shuffle(x)"),
    "ndarray": (lambda: np.arange(N), "rng.shuffle(x)"),
    "columns": (lambda: np.arange(N).reshape(2, -1), "rng.shuffle(x, 1)"),
    "strided": (lambda: np.arange(N)[::-1], "rng.shuffle(x)"),
    "masked": (lambda: np.ma.masked_less(np.arange(N), N // 2), "rng.shuffle(x)"),
    "permuted": (lambda: np.arange(N).reshape(2, -1), "rng.permuted(x, axis=1, out=x)"),
}
rng, delays = samebits.default_rng(1), random.Random(1)
signal.signal(signal.SIGALRM, signal.default_int_handler)
for name, (create, source) in OPERATIONS.items():
    x, call = create(), compile(source, name, "eval")
    eval(call)
    start = time.perf_counter()
    eval(call)
    duration = min(time.perf_counter() - start, 0.01)
    for _ in range(40):
        try:
            signal.setitimer(signal.ITIMER_REAL, delays.uniform(1e-5, 2 * duration))
            while True:
                eval(call)
        except KeyboardInterrupt:
            pass
        assert np.array_equal(np.sort(np.asarray(x), axis=None), np.arange(N)), name
        assert name != "masked" or np.array_equal(x.mask, x.data < N // 2)
print(len(OPERATIONS))
"""


@pytest.mark.skipif(not hasattr(signal, "setitimer"), reason="needs an interval timer")
def test_in_place_operations_interrupted_at_random_times_lose_no_item(python):
    assert python(INTERRUPT_PROGRAM) == "9"


@pytest.mark.parametrize("failing_writes", [{0}, {4}, {4, 5, 7}])
def test_sequence_whose_writes_are_interrupted_is_restored(failing_writes):
    class InterruptedList(collections.UserList):
        write_count = -1

        def __setitem__(self, index, item):
            self.write_count += 1
            if self.write_count in failing_writes:
                raise KeyboardInterrupt
            super().__setitem__(index, item)

    items = InterruptedList(range(9))
    with pytest.raises(KeyboardInterrupt):
        reorder_sequence(items, np.arange(9)[::-1], "x")
    assert items == list(range(9))
