import platform
import signal
import threading
import time

import numpy as np
import pytest


@pytest.mark.parametrize(
    "draw",
    [
        lambda rng, n: rng.standard_exponential(n, np.float32),
        lambda rng, n: rng.permutation(n // 2),
        lambda rng, n: rng.sample(n, n // 2),
    ],
)
def test_ctrl_c_stops_a_long_draw_early(draw, rng, request):
    """The peak resident memory shows that most of the output was never written."""
    resource = pytest.importorskip("resource")
    handler = signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job ignores it
    request.addfinalizer(lambda: signal.signal(signal.SIGINT, handler))
    draw(rng, 10**6)
    initial_peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    timer = threading.Timer(0.05, signal.raise_signal, [signal.SIGINT])
    with pytest.raises(KeyboardInterrupt):  # noqa: PT012
        timer.start()
        draw(rng, 2 * 10**9)
        time.sleep(10)
    bytes_per_unit = 1 if platform.system() == "Darwin" else 1024
    assert (resource.getrusage(resource.RUSAGE_SELF).ru_maxrss - initial_peak) * bytes_per_unit < 4e9
    assert rng.random(10**6).size == 10**6
