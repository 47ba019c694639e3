"""Inversion reads a half word, and reads the low 32 bits only if a CDF threshold has the same high bits."""

import copy
import math

import numpy as np
import pytest
from scipy import stats

from tests import stream_port, streams


def compute_uniform(rng, position):
    stream = streams.get_stream_bytes(rng)
    return (
        (
            stream_port.read_bit_field(stream, position, 32, 2) << 32
            | stream_port.read_bit_field(stream, position, 32, 6)
        )
        >> 11
    ) / 2**53


@pytest.mark.parametrize("size", [20, 300, 3000])
def test_inversion_returns_quantile_of_its_uniform(size, rng):
    u, weights = [compute_uniform(rng, position) for position in range(size)], np.arange(1, 1001) / 500500
    assert copy.copy(rng).poisson(100, size).tolist() == stats.poisson(100).ppf(u).tolist()
    assert copy.copy(rng).binomial(40, 0.3, size).tolist() == stats.binom(40, 0.3).ppf(u).tolist()
    assert rng.choice(1000, size, p=weights).tolist() == weights.cumsum().searchsorted(u, "right").tolist()


@pytest.mark.parametrize("position", [0, 5, 1030])
@pytest.mark.parametrize("value", [0, 1])
def test_low_half_word_decides_near_a_threshold(position, value, rng):
    threshold = compute_uniform(rng, position) + (-1) ** value * 2**-46
    for draw in (
        lambda rng, size: rng.choice(2, size, p=[threshold, 1 - threshold]),
        lambda rng, size: rng.poisson(-math.log(threshold), size),
        lambda rng, size: rng.poisson(np.full(size or 1, -math.log(threshold))),
    ):
        assert draw(copy.copy(rng), 2000)[position] == value
        scalar_rng = copy.copy(rng)
        scalar_rng.position = position
        assert draw(scalar_rng, None) == value
