import math
import sys

import numba
import numpy as np
import pytest

from samebits.jit.compiler import create_dispatcher
from samebits.jit.decorators import jit_inline


@pytest.mark.parametrize(
    "operands",
    [(3, -2, 7), (np.uint64(2**64 - 1), np.uint64(1), np.uint32(5)), (1.5, math.nan, 2), (math.nan, 1.0, 2.0)],
)
def test_min_and_max_equal_pythons(operands):
    def get_extrema(a, b, c):
        return min(a, b, c), max(a, b, c), min(a, b), max(b, c)

    np.testing.assert_equal(create_dispatcher(get_extrema)(*operands), get_extrema(*operands))


@jit_inline
def _select_array(first, second, is_first):
    return first if is_first else second


def test_arrays_in_callees_are_neither_leaked_nor_freed():
    def sum_first_items(values):
        total = 0.0
        for i in range(4):
            total += _select_array(values, values[1:], i % 2 == 0)[0]
        return total, _select_array(values, values, True)

    values = np.array([1.0, 10.0])
    for compiled in create_dispatcher(sum_first_items), numba.njit(sum_first_items):
        compiled(values)
        reference_count = sys.getrefcount(values)
        for _ in range(10):
            assert compiled(values)[0] == 22.0
        assert sys.getrefcount(values) == reference_count
