import copy
import itertools
import math
import tracemalloc

import mpmath as mp
import numba
import numpy as np
import pytest

from samebits.distributions.operations import StreamLocation
from samebits.engines.philox import Philox
from samebits.jit.casts import u64
from samebits.sampling import vitter
from tests import streams
from tests.reference_distributions import ReferenceDistribution
from tests.statistics import assert_distribution, assert_frequencies, assert_outcomes


@numba.njit
def draw_sorted_samples(key, word, n, out):
    for row in range(len(out)):
        vitter.sample_into(Philox(key + u64(row), word), n, out[row])
    return out


@numba.njit
def draw_first_skips(n, k, count):
    return np.array(
        [np.int64(vitter.sample_skip(StreamLocation(Philox(n, u64(1)), u64(i), u64(0)), n, k)) for i in range(count)]
    )


@pytest.mark.parametrize(
    ("n", "k"), [(0, 0), (9, 9), (9, 1), (10**4, 9000), (70_000, 5000), (10**5, 5000), (10**9, 9000), (2**63, 9000)]
)
def test_iter_sample_equals_sample_into(n, k, rng):
    word, key = divmod(int.from_bytes(streams.get_substream_bytes(rng), "little"), 2**64)
    values = list(rng.iter_sample(n, k))
    assert values == draw_sorted_samples(u64(key), u64(word), u64(n), np.empty((1, k), np.int64))[0].tolist()
    assert all(type(value) is int for value in values)
    assert all(a < b for a, b in itertools.pairwise([-1, *values, n]))


@pytest.mark.parametrize(("n", "k"), [(5, 2), (7, 4), (38, 2), (39, 2), (60, 2), (51, 3), (52, 3)])
def test_all_subsets_are_equally_likely(n, k):
    """Method D starts at n = 13 (k + 1)."""
    rows = draw_sorted_samples(u64(0), u64(n), u64(n), np.empty((2 * 10**6, k), np.int64))
    assert_outcomes(rows, dict.fromkeys(itertools.combinations(range(n), k), 1))


def get_first_skip_distribution(n, k):
    return ReferenceDistribution(lambda skip: 1 - mp.binomial(n - skip - 1, k) / mp.binomial(n, k))


@pytest.mark.parametrize(
    ("n", "k"),
    [(1200, 100), (1400, 100), (70, 4), (10**6, 1000), (2**28, 2), (2**63, 2), (2**63, 10**6), (2**63, 2**59)],
)
def test_first_skip_follows_its_distribution(n, k):
    assert_distribution(draw_first_skips(u64(n), u64(k), 4 * 10**6), get_first_skip_distribution(n, k))


def test_iter_sample_takes_its_position_at_once_and_uses_constant_memory(rng):
    list(rng.iter_sample(10, 2))
    reference_rng = copy.copy(rng)
    tracemalloc.start()
    indices = rng.iter_sample(2**63, 2**50)
    assert rng.position == 2
    rng.state = rng.child(1).state
    last = next(itertools.islice(indices, 10**5, None))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 200_000
    assert last == next(itertools.islice(reference_rng.iter_sample(2**63, 2**50), 10**5, None))


@pytest.mark.parametrize(("n", "k"), [(2, 1), (5, 2), (7, 5), (12, 1)])
def test_reservoir_subsets_are_equally_likely_and_in_order(n, k, rng):
    rows = [rng.reservoir(iter(range(n)), k) for _ in range(40_000)]
    assert_outcomes(rows, dict.fromkeys(itertools.combinations(range(n), k), 1))


def test_reservoir_of_a_long_stream_is_uniform(rng):
    retained = np.array([rng.reservoir(range(10**6), 5000) for _ in range(40)])
    assert (np.diff(retained) > 0).all()
    assert_frequencies(np.bincount(retained.ravel() // 10**5))
    assert_frequencies([np.sum(retained < 5000), np.sum(retained >= 5000)], [0.005, 0.995])


def test_reservoir_holds_only_k_items(rng):
    class Item:
        alive = peak_count = 0

        def __init__(self):
            Item.alive += 1
            Item.peak_count = max(Item.peak_count, Item.alive)

        def __del__(self):
            Item.alive -= 1

    assert len(rng.reservoir((Item() for _ in range(10**4)), 10)) == 10
    assert Item.peak_count <= 13


def test_reservoir_of_a_short_iterable_returns_all_items(rng, assert_raises_without_advancing):
    assert rng.reservoir([None, 2], 10**18) == rng.reservoir([None, 2], 2) == [None, 2]
    assert rng.reservoir([], 3) == rng.reservoir(itertools.count(), 0) == []
    assert_raises_without_advancing(lambda: rng.reservoir(5, 1), "iterable")
    assert_raises_without_advancing(lambda: rng.reservoir([], math.inf), "got k=inf")
