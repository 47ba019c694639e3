import copy
import itertools
import pickle

import numba
import numpy as np
import pytest

from samebits.sampling.feistel import create_grid
from tests.statistics import assert_frequencies, assert_independent, assert_outcomes, assert_proportion

SIZES = [*range(10), *(2**b + d for b in (8, 9, 16, 32, 53, 62) for d in (-1, 0, 1)), 2**63 - 1, 2**63]


@pytest.mark.parametrize("n", SIZES)
def test_inverse_of_any_size_returns_the_index(n, rng):
    order = rng.bijection(n)
    for part in (slice(70_000), slice(-1000, None)):
        values = order[part]
        assert all(0 <= value < n for value in values.tolist())
        assert order.inverse(values).tolist() == list(range(n)[part])
    if n:
        assert order.inverse(order[n - 1]) == n - 1
        assert order[order.inverse(n - 1)] == n - 1


@pytest.mark.parametrize("n", [n for n in SIZES if n > 256])
def test_feistel_domain_exceeds_n_by_less_than_one_row(n):
    bits, rows = numba.njit(lambda n: create_grid(n))(np.uint64(n))
    assert 16 <= rows <= 2**31
    assert 4 <= bits <= 32
    assert (rows - 1) << bits < n <= rows << bits


def test_all_orders_of_five_are_equally_likely(rng):
    assert_outcomes([rng.bijection(5)[:] for _ in range(60_000)], dict.fromkeys(itertools.permutations(range(5)), 1))


@numba.njit
def is_odd(order):
    swaps = 0
    for i in range(order.size):
        while order[i] != i:
            j = order[i]
            order[i], order[j], swaps = order[j], j, swaps + 1
    return swaps % 2


@pytest.mark.parametrize("n", [2, 256, 257, 272, 512, 1000, 1024, 4096])
def test_half_of_all_orders_are_odd(n, rng):
    assert_proportion([is_odd(rng.bijection(n)[:]) for _ in range(10_000)], 0.5)


@pytest.mark.parametrize("n", [256, 257, 512])
def test_pairs_are_uniform_over_keys(n, rng):
    """Items that share a row or a column of the grid are the last that a Feistel network separates."""
    orders = np.array([rng.bijection(n)[:] for _ in range(40_000)])
    for column in (0, n - 1):
        assert_frequencies(np.bincount(orders[:, column], minlength=n))
    for distance in (1, 16):
        first, second = orders[:, 0], orders[:, distance]
        assert_frequencies(np.bincount((first - second) % n, minlength=n)[1:])


def test_large_bijection_is_uniform_and_independent(rng):
    order = rng.bijection(10**9)
    for values in (order[: 10**6], order[-(10**6) :], order[:: 2**15], order.inverse(np.arange(10**6))):
        assert_frequencies(np.bincount(values // 10**8, minlength=10))
        assert_independent(values[:-1:2] / 1e9, values[1::2] / 1e9)


@pytest.mark.parametrize("n", [100, 9000])
def test_bijection_indexing_equals_array_indexing(n, rng):
    order = rng.bijection(n)
    array = np.array(list(order))
    assert sorted(array) == list(range(len(order)))
    indices = [
        3,
        -1,
        np.uint8(7),
        slice(None),
        slice(5, 2),
        slice(None, None, -7),
        slice(2, 10**30, 10**30),
        [],
        [[1, -2]],
    ]
    for index in (*indices, np.arange(12, dtype=np.int8).reshape(3, 4).T):
        assert np.array_equal(order[index], array[index])
        assert np.shape(order[index]) == np.shape(array[index])
    assert np.array_equal(np.asarray(order), array)
    assert list(reversed(order)) == array[::-1].tolist()
    assert (n - 1 in order, n in order, "a" in order) == (True, False, False)
    for reference_rng in (pickle.loads(pickle.dumps(order)), copy.deepcopy(order)):
        assert np.array_equal(reference_rng[:], array)


def test_indexing_does_not_modify_or_share_the_index_array(rng):
    order, indices = rng.bijection(1000), np.arange(5)
    order[indices][:] = 0
    assert indices.tolist() == [0, 1, 2, 3, 4]
    assert rng.bijection(2**63)[np.array([-1, -(2**63)])].min() >= 0


def test_slice_on_many_threads_equals_small_slices(rng):
    order = rng.bijection(10**12)
    assert np.array_equal(order[: 10**6], np.concatenate([order[i : i + 10**4] for i in range(0, 10**6, 10**4)]))


def test_strided_slices_for_different_rank_counts_cover_all_indices(rng):
    order = rng.bijection(10_000)
    seen = np.empty(10_000, int)
    for rank in range(2):
        seen[rank:3336:2] = order[rank:3336:2]
    for rank in range(3):
        seen[3336 + rank :: 3] = order[3336 + rank :: 3]
    assert np.array_equal(seen, order[:])


def test_invalid_bijection_arguments_raise_without_advancing(rng, assert_raises_without_advancing):
    order = rng.bijection(1000)
    for index in (1000, -1001, [0, 1000], [2**70], (1, 2)):
        assert_raises_without_advancing(lambda index=index: order[index], "index", IndexError)
    for index in (1.5, "a", np.ones(1000, bool)):
        assert_raises_without_advancing(lambda index=index: order[index], "index")
    assert_raises_without_advancing(lambda: order.inverse(-1), "value")
    assert_raises_without_advancing(lambda: rng.bijection(2**63 + 1), "got n=")
    huge = rng.bijection(2**63)
    assert_raises_without_advancing(lambda: huge[:], "too long")
