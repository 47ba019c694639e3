"""Tests for all engines. They share the samplers, so one distribution for each sampler operation is enough."""

import copy
import itertools
import pickle
import random

import numpy as np
import pytest
import randomgen
from scipy import stats

from samebits import default_rng, emulate
from tests.cases import MULTIVARIATE_CASES, Case
from tests.statistics import assert_distribution, assert_outcomes


class SplitMix:
    def __init__(self):
        self.state = 0

    def next_uint64(self):
        self.state = word = (self.state + 0x9E3779B97F4A7C15) % 2**64
        for shift, factor in [(30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)]:
            word = (word ^ word >> shift) * factor % 2**64
        return np.uint64(word ^ word >> 31)


ENGINES = {
    "philox": lambda: default_rng(1),
    "chacha20": lambda: default_rng(2**200, engine="chacha20"),
    "PCG64": lambda: default_rng(engine=np.random.PCG64(1)),
    "NumPy MT19937": lambda: default_rng(engine=np.random.MT19937(1)),
    "AES-CTR": lambda: default_rng(engine=randomgen.AESCounter(1)),
    "random.Random": lambda: default_rng(engine=random.Random(1)),
    "minstd_rand": lambda: default_rng(engine=emulate.MinstdRand(1)),
    "mt19937": lambda: default_rng(engine=emulate.MT19937(1)),
    "the user's": lambda: default_rng(engine=SplitMix()),
}
OPERATION_CASES = [
    Case("random", (), stats.uniform()),
    Case("normal", (1.5, 3.0), stats.norm(1.5, 3)),
    Case("normal", (1.5, 3.0), stats.norm(1.5, 3)).float32(),
    Case("integers", (0, 2**28 - 10**7), stats.randint(0, 2**28 - 10**7)),
    Case("zipf", (3.0,), stats.zipf(3)),
    Case("noncentral_f", (0.5, 9.0, 255.0), stats.ncf(0.5, 9, 255)),
]
every_engine = pytest.mark.parametrize("create_rng", ENGINES.values(), ids=ENGINES)


@every_engine
@pytest.mark.parametrize("case", OPERATION_CASES, ids=str)
def test_values_follow_reference_distribution(case, create_rng):
    assert_distribution(case(create_rng(), size=30_000), case.reference)


@every_engine
@pytest.mark.parametrize("case", [*OPERATION_CASES, MULTIVARIATE_CASES[0]], ids=str)
def test_split_and_strided_draws_equal_one_draw(case, create_rng):
    unsplit, split = create_rng(), create_rng()
    expected = case(unsplit, size=2400)
    scalars = np.array([case(split) for _ in range(5)], expected.dtype)
    strided = case(split, out=np.empty((2390, *expected.shape[1:]), expected.dtype)[::-2])
    assert np.concatenate([scalars, strided, case(split, size=1200)]).tobytes() == expected.tobytes()
    assert unsplit.random() == split.random()


@every_engine
def test_array_parameters_equal_scalar_calls(create_rng):
    nonc = np.tile([250.0, 260, 1e19, 0], 300)
    scalar_rng = create_rng()
    expected = [scalar_rng.noncentral_f(0.5, 9, value) for value in nonc]
    assert create_rng().noncentral_f(np.full(1200, 0.5), 9, nonc).tolist() == expected


@every_engine
def test_samples_and_shuffles_follow_their_distributions(create_rng):
    rng = create_rng()
    assert_outcomes(
        rng.sample(5, 3, keep_order=False, size=3000), dict.fromkeys(itertools.permutations(range(5), 3), 1)
    )
    assert_outcomes(
        rng.permuted(np.tile([0, 1, 2], (3000, 1)), axis=1), dict.fromkeys(itertools.permutations(range(3)), 1)
    )
    assert_outcomes(rng.sample(2, 1, weights=[1, 3], size=3000), {(0,): 1, (1,): 3})
    assert_outcomes(rng.choice(2, (3000, 1), p=[0.25, 0.75]), {(0,): 1, (1,): 3})
    assert np.array_equal(copy.copy(rng).sample(10**6, 9000), np.sort(rng.sample(10**6, 9000, keep_order=False)))
    assert sorted(rng.permutation(50)) == sorted(rng.bijection(50)) == list(rng.iter_sample(50, 50)) == list(range(50))
    assert len(rng.reservoir(range(99), 3)) == len(rng.bytes(3)) == 3


@every_engine
def test_copies_continue_the_stream(create_rng):
    rng = create_rng()
    rng.normal()
    copies = [copy.copy(rng), copy.deepcopy(rng), pickle.loads(pickle.dumps(rng))]
    expected = rng.normal(size=3).tolist()
    assert [copied.normal(size=3).tolist() for copied in copies] == [expected] * 3
