import numpy as np
import pytest

from tests import stream_port, streams


def test_uniforms_and_bytes_equal_engine_bits(rng):
    stream = streams.get_stream_bytes(rng)
    assert rng.random(50).tolist() == [(stream_port.read_bit_field(stream, i, 64, 1) >> 11) / 2**53 for i in range(50)]
    assert rng.random(50, "f4").tolist() == [
        (stream_port.read_bit_field(stream, i, 32, 2) >> 8) / 2**24 for i in range(50, 100)
    ]
    assert list(rng.bytes(50)) == [stream_port.read_bit_field(stream, i, 8, 3) for i in range(100, 150)]


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
def test_uniform_excludes_high_after_rounding(dtype, rng):
    step = float(np.finfo(dtype).eps)
    assert set(rng.uniform(1, 1 + step, 1000, dtype=dtype)) == {1}
    assert set(rng.uniform(-1 - step, -1, 1000, dtype=dtype)) == {-1 - step}
    assert set(rng.uniform(-float(np.finfo(dtype).smallest_subnormal), 0, 1000, dtype=dtype) < 0) == {True}
    assert set(rng.uniform(2, 2, 10, dtype=dtype)) == {2}


def test_float32_uniform_stays_within_float64_bounds(rng, assert_raises_without_advancing):
    values = rng.uniform(0.7, 0.7 + 1e-6, 10**4, dtype=np.float32).astype(float)
    assert 0.7 <= values.min() < values.max() < 0.7 + 1e-6
    assert_raises_without_advancing(lambda: rng.uniform(0.7, 0.7 + 1e-12, dtype=np.float32), "low and high")
