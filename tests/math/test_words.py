import numba
import numpy as np
import pytest

from samebits.math import words
from tests.math.test_elementary import apply_compiled


@pytest.mark.parametrize(("word", "bits"), [(np.uint64, 53), (np.uint32, 24)])
def test_extreme_words_stay_inside_the_unit_interval(word, bits):
    extremes = np.array([0, np.iinfo(word).max], word)
    assert apply_compiled(words.bits_to_uniform, extremes).tolist() == [0, 1 - 2.0**-bits]
    assert apply_compiled(words.bits_to_open_uniform, extremes).tolist() == [2.0 ** -max(bits, 31), 1 - 2.0**-bits]


def test_mul_high_equals_python_integers():
    edges = [0, 1, 2**32 - 1, 2**32, 2**32 + 1, 2**63, 2**64 - 2**32, 2**64 - 1]
    values = np.r_[np.array(edges, np.uint64), np.random.default_rng(0).integers(2**64, size=200, dtype=np.uint64)]
    results = numba.vectorize(lambda a, b: words.mul_high(a, b))(values[:, None], values)
    assert results.tolist() == [[a * b >> 64 for b in values.tolist()] for a in values.tolist()]
