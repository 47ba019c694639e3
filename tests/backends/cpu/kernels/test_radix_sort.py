import numpy as np
import pytest

from samebits.backends.cpu.kernels.radix_sort import sort_values


@pytest.mark.parametrize("thread_count", [1, 3])
@pytest.mark.parametrize("size", [1, 1000, 2**15, 2**15 + 1, 300_001])
@pytest.mark.parametrize("n", [1, 2, 5000, 10**7, 2**28 + 1, 10**9, 2**32])
def test_uniform_and_skewed_values_are_sorted(n, size, thread_count):
    uniform_values = np.random.default_rng(size).integers(n, size=size, dtype=np.uint32)
    for values in (uniform_values, uniform_values >> 14, np.full(size, n - 1, np.uint32)):
        memory = np.concatenate([np.zeros_like(values), values, [np.uint32(7)]])
        sort_values(memory[size:-1], memory[:size], n, thread_count)
        assert np.array_equal(memory[size:-1], np.sort(values))
        assert memory[-1] == 7
