import numba
import numpy as np
import pytest

from samebits.engines.philox import philox
from tests import stream_port

# From Random123's test vectors (D. E. Shaw Research): counter, key, output.
KNOWN_ANSWERS = [
    "00000000 00000000 00000000 00000000 00000000 00000000 6627e8d5 e169c58d bc57ac4c 9b00dbd8",
    "ffffffff ffffffff ffffffff ffffffff ffffffff ffffffff 408f276d 41c83b0e a20bc7c6 6d5451fd",
    "243f6a88 85a308d3 13198a2e 03707344 a4093822 299f31d0 d16cfe09 94fdcceb 5001e420 24126ea1",
]
compiled = numba.njit(lambda c0, c1, c2, c3, key: philox(c0, c1, c2, c3, key))


@pytest.mark.parametrize("line", KNOWN_ANSWERS)
def test_philox_matches_random123_known_answers(line):
    words = [int(word, 16) for word in line.split()]
    a, b = compiled(*map(np.uint64, [*words[:4], words[4] | words[5] << 32]))
    assert [a % 2**32, a >> 32, b % 2**32, b >> 32] == words[6:]
    assert list(stream_port.philox(words[:4], words[4:6])) == words[6:]
