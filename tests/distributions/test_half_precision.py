import numba
import numpy as np
import pytest
import torch

import samebits
from samebits.distributions.half_precision import (
    BERNOULLI_BITS,
    round_to_bfloat16,
    round_to_float16,
    with_half_precision,
)
from samebits.distributions.normal import NORMAL
from samebits.distributions.uniform import UNIFORM


@pytest.mark.parametrize(
    ("round_to_half", "dtype"), [(round_to_float16, torch.float16), (round_to_bfloat16, torch.bfloat16)]
)
def test_rounding_equals_pytorch_at_every_tie_and_its_neighbors(round_to_half, dtype):
    @numba.njit
    def round_all(values, out):
        for index in range(values.size):
            out[index] = round_to_half(values[index])

    # Every tie of either type, subnormal or overflowing, is a float32 whose low 12 bits are zero.
    words = (np.arange(2**20, dtype=np.uint32) << 12)[:, None] + np.array([0, 1, 0xFFF], np.uint32)
    values = words.view(np.float32)[~np.isnan(words.view(np.float32))]
    actual = np.empty(values.size, np.uint16)
    round_all(values, actual)
    assert np.array_equal(actual, torch.from_numpy(values).to(dtype).view(torch.uint16).numpy())


@pytest.mark.parametrize(
    ("distribution", "parameters"),
    [
        (with_half_precision(NORMAL, round_to_float16), (0.0, 1e-4, -np.inf, np.inf)),
        (with_half_precision(UNIFORM, round_to_bfloat16), (0.0, 1.0, 0.0, 0.75)),
        (BERNOULLI_BITS, (0.3, 0x3C00)),
    ],
    ids=["float16", "bfloat16", "bernoulli"],
)
def test_gpu_fill_is_one_launch_with_cpu_values(distribution, parameters, host_gpu):
    expected, out = np.empty(1001, np.uint16), host_gpu.xp.empty(1001, np.uint16)
    for device, array in (("cpu", expected), ("cuda", out)):
        samebits.default_rng(1, device=device)._executor.draw(distribution, parameters, None, np.uint16, array)
    assert (host_gpu.counters.launch_count, host_gpu.counters.wait_count) == (1, 0)
    assert np.array_equal(out.get(), expected)
