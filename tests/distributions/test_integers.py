import copy

import numba
import numpy as np
import pytest

from samebits.distributions.integers import _attempt_lemire_64_by_32
from tests import stream_port, streams
from tests.statistics import assert_frequencies, assert_proportion

INTEGER_DTYPES = [np.int8, np.uint8, np.int16, np.uint16, np.int32, np.uint32, np.int64, np.uint64, np.longlong]


@numba.njit
def attempt_lemire_64_by_32(max_value, word, exact_test):
    return _attempt_lemire_64_by_32(max_value, word, exact_test)


@pytest.mark.parametrize("n", [1, 2, 1000, 2**28 - 10**7, 2**28, 2**28 + 1, 2**32, 2**63 + 1, 2**64 - 1, 2**64])
def test_integers_equal_lemire_port(n, rng):
    expected = [stream_port.bounded_integer(streams.get_stream_bytes(rng), i, n) for i in range(1500)]
    assert rng.integers(n, size=1500, dtype=np.uint64).tolist() == expected


@pytest.mark.parametrize("dtype", INTEGER_DTYPES)
def test_integers_do_not_depend_on_dtype(dtype, rng):
    info = np.iinfo(dtype)
    offsets = copy.copy(rng).integers(info.max - info.min + 1, size=2000, dtype=np.uint64).tolist()
    for high, endpoint in [(info.max, True), (info.max + 1, False)]:
        values = copy.copy(rng).integers(info.min, high, 2000, dtype, endpoint)
        assert values.dtype == dtype
        assert values.tolist() == [info.min + offset for offset in offsets]


def test_scalar_result_types_match_numpy(rng):
    numpy_rng = np.random.default_rng(0)
    for dtype in (np.int64, np.uint8, int, bool, np.bool_, "i4"):
        assert type(rng.integers(2, dtype=dtype)) is type(numpy_rng.integers(2, dtype=dtype))
    for size in (None, (), 0):
        assert type(rng.random(size, np.float32)) is type(numpy_rng.random(size, np.float32))
    assert type(rng.normal(np.array(1.0))) is float


def test_integers_have_no_modulo_bias(rng):
    assert_proportion(rng.integers(0, 3 * 10**9, 10**6) < 1_294_967_296, 1_294_967_296 / 3e9)
    assert_proportion(rng.integers(0, 100, 10**6, np.uint8) < 56, 0.56)
    for n in (3 * 2**26, 3 * 2**61):  # without rejection, one residue would be 1.5 times as likely
        assert_frequencies(np.bincount(rng.integers(n, size=10**6) % 3))


def test_integers_with_64_bit_array_bounds_are_exact(rng):
    bounds = [2**63 + 1, 5, 2**64 - 1]
    assert rng.integers(bounds, bounds, dtype=np.uint64, endpoint=True).tolist() == bounds
    assert rng.integers([-1, 2**63 - 1], [0, 2**63]).tolist() == [-1, 2**63 - 1]


@pytest.mark.parametrize("range_size", [2**28 + 1, 10**9, 2**32 - 1])
def test_lemire_64_by_32_accepts_exactly_the_words_of_the_definition(range_size):
    """Random words reach the exact test once in 2**32, so these are near multiples of 2**64 / range_size."""
    words = [(-(-(value << 64) // range_size) + offset) % 2**64 for value in range(200) for offset in (-1, 0, 1, 20)]
    expected = [(word * range_size >> 64, word * range_size % 2**64 >= 2**64 % range_size) for word in words]
    assert {is_accepted for _, is_accepted in expected} == {True, False}
    for word, (value, is_accepted) in zip(words, expected, strict=True):
        arguments = np.uint64(range_size - 1), np.uint64(word)
        assert attempt_lemire_64_by_32(*arguments, True) == (value, is_accepted)
        assert attempt_lemire_64_by_32(*arguments, False) in [(value, is_accepted), (value, False)]
