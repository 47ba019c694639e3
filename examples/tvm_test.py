"""The TVM test, rewritten: its sampler is unbiased for any seed and any C++ library, and its trace replays.

Run it with `pytest examples/tvm_test.py --samebits-seeds 1000`.
"""

from collections import Counter

import pytest

from samebits import trace
from samebits.emulate import Libcxx, Libstdcxx, TvmEngine
from samebits.testing import assert_frequencies

CANDIDATES = [-2, -1, 2, 5, 6, 8, 9, 17]
DRAWS = 400


def sample_schedule(rng):
    return [CANDIDATES[rng.choice(len(CANDIDATES))] for _ in range(DRAWS)]


def test_recorded_decisions_are_uniform_and_replay(samebits_rng):
    rng = trace.record(samebits_rng)
    locations = sample_schedule(rng)
    assert_frequencies(Counter(CANDIDATES[call.decision] for call in rng.trace), set(CANDIDATES))
    assert sample_schedule(rng.trace.replay()) == locations


@pytest.mark.parametrize("library", [Libstdcxx, Libcxx])
def test_uniform_int_of_each_library_is_uniform(library, samebits_rng):
    indices = library(TvmEngine(samebits_rng.integers(1, 2**31 - 1))).uniform_int(0, len(CANDIDATES) - 1, DRAWS)
    assert_frequencies(Counter(CANDIDATES[index] for index in indices), set(CANDIDATES))
