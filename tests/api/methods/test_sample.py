import copy
import itertools
import tracemalloc

import numpy as np
import pytest

import samebits
from samebits.backends.cpu.kernels import samples
from tests import stream_port, streams
from tests.distributions.test_parameter_ranges import FLOATS, INTEGERS
from tests.statistics import assert_frequencies, assert_outcomes

ALGORITHMS = {"bitmap": (10**6, 10**9), "hash": (2, 10**9), "sort": (2, 1)}


@pytest.fixture(params=ALGORITHMS)
def algorithm(request, monkeypatch):
    for name, value in zip(("MAX_BITMAP_RATIO", "MIN_SORT_SIZE"), ALGORITHMS[request.param], strict=True):
        monkeypatch.setattr(samples, name, value)


@pytest.mark.parametrize("keep_order", [True, False])
@pytest.mark.parametrize(
    ("n", "k"),
    [
        *[
            (0, 0),
            (5, 0),
            (1, 1),
            (7, 3),
            (8, 4),
            (8, 5),
            (64, 64),
            (65, 64),
            (3000, 1400),
            (3000, 1600),
            (10**5, 3000),
        ],
        *[(2**28, 100), (2**28 + 1, 100), (2**32 - 1, 100), (2**32, 100), (2**32 + 1, 100), (2**63, 1100)],
    ],
)
@pytest.mark.usefixtures("algorithm")
def test_every_implementation_follows_the_definition(n, k, keep_order, rng):
    expected = stream_port.sample(streams.get_substream_bytes(rng), n, k, keep_order)
    assert rng.sample(n, k, keep_order=keep_order).tolist() == expected


@pytest.mark.parametrize(("n", "k"), [(10**7, 300_000), (10**9, 10**6), (2**32, 300_000), (2**33, 10**6)])
def test_large_sample_by_sort_equals_sample_by_hash_table(n, k, rng, monkeypatch):
    monkeypatch.setattr(samples, "_MAX_SORT_CHUNK_SIZE", 10**5)
    assert np.array_equal(copy.copy(rng).sample(n, k), np.sort(rng.sample(n, k, keep_order=False)))


@pytest.mark.parametrize("keep_order", [True, False])
@pytest.mark.parametrize(("n", "k"), [(5, 2), (5, 3), (4, 4), (6, 3), (6, 4), (64, 2), (65, 2)])
def test_all_outcomes_are_equally_likely(n, k, keep_order, rng):
    outcomes = (itertools.combinations if keep_order else itertools.permutations)(range(n), k)
    assert_outcomes(rng.sample(n, k, keep_order=keep_order, size=10**6), dict.fromkeys(outcomes, 1))


@pytest.mark.parametrize("method", ["sample", "iter_sample"])
@pytest.mark.parametrize(("n", "k"), [(2**60, 1), (2**53, 2), (2**63, 3)])
def test_low_bits_of_indices_in_huge_populations_are_uniform(n, k, method, rng):
    rows = np.array([list(getattr(rng, method)(n, k)) for _ in range(50_000)])
    for column in (*rows.T, *np.diff(rows).T):
        assert_frequencies(np.bincount(column % 2, minlength=2))
        assert_frequencies(np.bincount(column % 128, minlength=128))


def test_memory_does_not_grow_with_the_population(rng):
    def peak(n):
        rng.sample(n, 10**5)
        tracemalloc.start()
        rng.sample(n, 10**5)
        peak_count = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return peak_count

    peaks = [peak(10**power) for power in (7, 9, 12, 18)]
    assert max(peaks) < 1.25 * min(peaks)


@pytest.mark.parametrize(
    ("call", "n", "k"),
    [
        *(
            (f"rng.{call.format(n=n, k=k)}", n, k)
            for call in ("sample({n}, {k})", "iter_sample({n}, {k})", "choice({n}, {k}, replace=False)")
            for n, k in [("x", "1"), ("9", "x")]
        ),
        ("rng.choice(x, 1)", "x", "1"),
        ("rng.sample(2, 1, weights=[x, 1])", "2", "1"),
        ("rng.choice(2, 1, p=[x, 1])", "2", "1"),
        ("rng.reservoir(range(9), x)", "9", "min(x, 9)"),
        ("rng.bijection(x)[:3]", "x", "min(x, 3)"),
    ],
)
def test_special_parameter_values_raise_or_give_a_valid_sample(call, n, k, rng):
    accepted = []
    for x in FLOATS + INTEGERS:
        try:
            chosen = [int(index) for index in eval(call)]
        except ValueError:
            continue
        accepted.append(x)
        population, expected_size = eval(n), eval(k)
        assert len(chosen) == len(set(chosen)) == expected_size, x
        assert all(0 <= index < population for index in chosen), x
    assert accepted
    assert all(0 <= x < np.inf for x in accepted)


def test_invalid_sample_arguments_raise_without_advancing(rng, assert_raises_without_advancing):
    for method in (rng.sample, rng.iter_sample):
        assert_raises_without_advancing(lambda method=method: method(3, 4), "larger than the population")
        assert_raises_without_advancing(lambda method=method: method(3, -1), "got k=-1")
        assert_raises_without_advancing(lambda method=method: method(2**63 + 1, 1), "<= 9223372036854775808")
    assert_raises_without_advancing(lambda: rng.sample(2**63, 2**62), "too many")
    assert_raises_without_advancing(lambda: rng.sample(5, 2, size=-1), "size")


def test_batch_of_shuffled_complements_on_a_sequential_engine_equals_single_samples():
    batch_rng, single_rng = (samebits.default_rng(engine=np.random.PCG64(1)) for _ in range(2))
    expected = [single_rng.sample(9, 7, keep_order=False).tolist() for _ in range(10)]
    assert batch_rng.sample(9, 7, keep_order=False, size=10).tolist() == expected
