import gc
import importlib.util
import shutil

import pytest
from hypothesis import HealthCheck, Phase, settings

import samebits
from samebits.backends.cpu.runtime import threads
from samebits.backends.cuda.launcher import Launcher
from scripts.ptx.runtime import emulate_gpu
from tests.processes import python  # noqa: F401

gc.set_threshold(100_000)  # compiling makes millions of objects, which the default threshold scans repeatedly
threads._BACKOFF_FACTOR = 0  # on a busy machine, tests of many threads would otherwise run on one

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    max_examples=15,
    database=None,
    suppress_health_check=list(HealthCheck),
    phases=[Phase.generate],
)
settings.load_profile("seeded")


def pytest_itemcollected(item):
    if "host_gpu" in item.fixturenames or "host_gpu" in item.name:
        item.add_marker(pytest.mark.slow)


@pytest.fixture
def rng(request):
    """A generator seeded by the test's id, so that tests are statistically independent."""
    return samebits.default_rng(request.node.nodeid)


@pytest.fixture
def assert_raises_without_advancing(rng):
    """A function that asserts that `call()` raises one of `errors` matching `name`, and leaves `rng` unchanged."""

    def check(call, name, errors=(ValueError, TypeError)):
        initial_state = rng.state
        with pytest.raises(errors, match=name):
            call()
        assert rng.state == initial_state

    return check


@pytest.fixture
def host_gpu(monkeypatch):
    """Make device="cuda" run its PTX on the emulator, and return the emulated runtime."""
    if not (importlib.util.find_spec("numba_cuda") and shutil.which("gcc")):  # skips only a test that launches a kernel
        monkeypatch.setattr(Launcher, "_load_kernel", lambda *_: pytest.skip("the emulator needs numba-cuda and gcc"))
    with emulate_gpu() as runtime:
        yield runtime
