import tracemalloc

import numpy as np
import pytest

import samebits

N = 4 * 10**6
COLUMN, FORTRAN = np.ones((2000, 1), np.float32), np.empty((2000, 2000), order="F")


@pytest.mark.parametrize(
    ("draw", "output_size"),
    [
        (lambda rng: rng.normal(size=N), 8 * N),
        (lambda rng: rng.normal(COLUMN, COLUMN.T), 8 * N),
        (lambda rng: rng.integers(7, size=N, dtype=np.uint8), N),
        (lambda rng: rng.random(out=FORTRAN), 0),
        (lambda rng: rng.bytes(N), N),
        (lambda rng: rng.permutation(N), 8 * N),
        (lambda rng: rng.shuffle(FORTRAN.T), 0),
        (lambda rng: rng.sample(10**12, N), 8 * N),
    ],
)
def test_large_draw_allocates_little_beyond_its_output(draw, output_size):
    rng = samebits.default_rng(1, threads=2)
    draw(rng)
    tracemalloc.start()
    draw(rng)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert output_size <= peak < output_size + 2**19
