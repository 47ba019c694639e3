import functools
from typing import NamedTuple

import numpy as np
import pytest

import samebits
from samebits.backends.cuda import backend


@functools.cache
def has_gpu():
    try:
        samebits.default_rng(device="cuda")
    except RuntimeError:
        return False
    return True


@pytest.fixture
def real_gpu():
    if not has_gpu():
        pytest.skip("needs a GPU")


@pytest.fixture
def no_gpu():
    if has_gpu():
        pytest.skip("needs a machine without a GPU")


class GeneratorPair(NamedTuple):
    """Two generators in the same state."""

    gpu: samebits.Generator
    cpu: samebits.Generator

    def to_device(self, values):
        return backend.get_gpu(0).xp.asarray(np.array(values))

    def assert_equal(self, expression, **variables):
        """Evaluate `expression` of `rng` on both devices, in which `array(values)` is an array on that device."""
        actual = eval(
            expression, {"np": np, "samebits": samebits, "rng": self.gpu, "array": self.to_device, **variables}
        )
        expected = eval(expression, {"np": np, "samebits": samebits, "rng": self.cpu, "array": np.array, **variables})
        assert (actual.dtype, actual.shape) == (expected.dtype, expected.shape)
        assert actual.get().tobytes() == expected.tobytes()
        assert self.gpu.state == self.cpu.state


@pytest.fixture(params=["host_gpu", pytest.param("real_gpu", marks=pytest.mark.gpu)])
def pair(request):
    """Run a test on the emulator, and again on the hardware if there is any."""
    request.getfixturevalue(request.param)
    return GeneratorPair(samebits.default_rng(3, device="cuda"), samebits.default_rng(3))
