"""Samples, shuffles and bijections on a GPU give the CPU's results."""

import itertools
import random

import numpy as np
import pytest

from samebits.backends.cuda import backend, sampling, sampling_tasks


@pytest.mark.parametrize("keep_order", [False, True])
@pytest.mark.parametrize(
    ("n", "k"),
    [(9, 0), (9, 9), (63, 32), (64, 32), (2**63, 5), (33, 33), (1000, 500), (1000, 700), (2**32, 99), (2**63, 99)],
)
@pytest.mark.parametrize("size", [None, 0, (7, 3)])
def test_sample_equals_cpu(n, k, size, keep_order, pair):
    pair.assert_equal(f"rng.sample({n}, {k}, size={size}, keep_order={keep_order})")


@pytest.mark.parametrize("keep_order", [False, True])
@pytest.mark.parametrize("k", [0, 1, 3, 400])
@pytest.mark.parametrize("size", [None, 9])
def test_weighted_sample_equals_cpu(k, size, keep_order, pair):
    pair.assert_equal(f"rng.sample(500, {k}, weights=array(np.arange(500) % 9), size={size}, keep_order={keep_order})")


@pytest.mark.parametrize(
    "call",
    [
        "sample(10**7, 10**5)",
        "sample(range(5, 500, 3), 10)",
        "sample(array(np.arange(30).reshape(10, 3)), 4, size=2)",
        "sample(4, 3, weights=samebits.Weights.from_log(array([0.0, -900, -1e30, -1e30])), size=9)",
        "sample(90, fraction=0.35)",
        "sample(array(np.arange(30) * 2.0), 2, by=array(np.arange(30) % 4), weights=array(np.arange(30)), size=2)",
        "sample(range(9), 4, inclusion_weights=samebits.Weights(array(np.arange(9.0))), keep_order=False)",
        "keyed(array([1, 2])).sample(6, 1, by=list('abcabc'))",
        "choice(50, (3, 4))",
        "choice(50, (3, 4), replace=False)",
        "choice(array(np.arange(6).reshape(2, 3)), 5, axis=1)",
        *(f"permutation({n})" for n in (0, 1, 2, 10**5)),
        "permutation(array(np.arange(12).reshape(3, 4)), axis=1)",
        *(f"permuted(array(np.arange(600.0).reshape(30, 20)), axis={axis})" for axis in (None, 0, 1)),
        *(f"bijection({n})[{index}]" for n in (7, 256, 10**9) for index in ("1:200:2", "array([3, -1])")),
        *(f"bijection({n}).inverse([0, 5])" for n in (7, 10**9)),
        *(
            f"keyed(array([1, 2])).{call}"
            for call in ("sample(50, 3)", "sample(99, 80)", "choice(9)", "choice(9, 2, False)", "permutation(5)")
        ),
        "keyed(array([1, 2])).sample(50, 3, size=5)",
        "keyed([1, 2]).sample(3, 2, weights=[1, 2, 3])",
    ],
)
def test_call_equals_cpu(call, pair):
    pair.assert_equal(f"rng.{call}")


def test_sample_with_too_few_candidates_draws_more(pair, monkeypatch):
    monkeypatch.setattr(sampling, "SURPLUS_DEVIATIONS", -12.0)
    pair.assert_equal("rng.sample(200, 50, size=50)")


def test_weighted_samples_in_several_chunks_equal_cpu(pair, monkeypatch):
    monkeypatch.setattr(sampling_tasks, "MAX_KEY_COUNT", 12)
    pair.assert_equal("rng.sample(5, 3, weights=[1, 2, 0, 4, 5], size=9)")


def test_weighted_selection_breaks_ties_by_index(pair):
    keys = np.array([[7, 2**40, 7, 3, 7, 2**40], [9, 9, 9, 9, 1, 9]], np.uint64)
    for k in (1, 3, 5):
        columns = sampling.select_smallest(backend.get_gpu(0).xp, pair.to_device(keys), k)
        assert np.array_equal(columns.get(), keys.argsort(kind="stable")[:, :k])


def test_parallel_swap_rule_gives_fisher_yates_under_any_interleaving():
    """The emulator runs each thread to its end, so this models the hardware's interleaving of single atomics."""
    scheduler = random.Random(1)
    for swap_indices in itertools.product(*(range(i + 1) for i in range(6))):
        expected = list(range(6))
        for i, j in enumerate(swap_indices):
            expected[i], expected[j] = expected[j], expected[i]
        for _ in range(10):
            order, pending = [-1] * 6, [(j, i) for i, j in enumerate(swap_indices)]
            while pending:
                index, item = pending.pop(scheduler.randrange(len(pending)))
                occupant, order[index] = order[index], max(order[index], item)
                if occupant >= 0:
                    pending.append((max(occupant, item), min(occupant, item)))
            assert order == expected
