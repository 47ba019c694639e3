import copy
import itertools

import numpy as np
import pytest
from scipy import stats

import samebits
from samebits.engines import counter_layout
from tests.statistics import assert_independent

UNIFORM_SAMPLERS = {
    "random": lambda rng, n: rng.random(n),
    "random32": lambda rng, n: rng.random(n, np.float32),
    "normal": lambda rng, n: stats.norm.cdf(rng.standard_normal(n)),
    "normal32": lambda rng, n: stats.norm.cdf(rng.standard_normal(n, np.float32)),
    "exponential": lambda rng, n: np.exp(-rng.standard_exponential(n)),
    "integers": lambda rng, n: rng.integers(2**20, size=n) / 2**20,
    "bytes": lambda rng, n: (np.frombuffer(rng.bytes(n), np.uint8) + np.random.default_rng(0).random(n)) / 256,
}


@pytest.mark.parametrize(
    ("first_method", "second_method"), list(itertools.combinations_with_replacement(UNIFORM_SAMPLERS, 2))
)
def test_methods_share_no_bits_across_positions(first_method, second_method, rng):
    """Compare adjacent positions, and those that would read one block if two methods shared a counter domain."""
    u, v = (UNIFORM_SAMPLERS[name](copy.copy(rng), 2**19) for name in (first_method, second_method))
    assert_independent(u[:-1:2], v[1::2])
    assert_independent(u[1:-1:2], v[2::2])
    if first_method != second_method:
        for factor in (2, 4, 8):
            assert_independent(u[1 : 2**16], v[factor::factor][: 2**16 - 1])
            assert_independent(v[1 : 2**16], u[factor::factor][: 2**16 - 1])


def test_related_streams_are_independent(rng):
    generators = [rng, rng.child(0), rng.child(1), rng.child("a"), rng.child(0, 0), *rng.spawn(2)]
    generators += [samebits.default_rng(0), samebits.default_rng(1)]
    for u, v in itertools.combinations([generator.random(10**5) for generator in generators], 2):
        assert_independent(u, v)
    first_values = np.array([rng.child(i).random() for i in range(10**5)])
    assert_independent(first_values[::2], first_values[1::2])


def test_counter_domains_have_distinct_4_bit_tags():
    constants = {name: value for name, value in vars(counter_layout).items() if name.isupper() and name[0] != "_"}
    del constants["MAX_ATTEMPTS"]
    tags = [int(getattr(value, "tag", value)) for value in constants.values()]
    assert len(set(tags)) == len(tags) >= 10
    assert all(tag % 2**28 == 0 and tag < 2**32 for tag in tags)
