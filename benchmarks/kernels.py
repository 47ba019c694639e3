"""Nanoseconds per normal in a user's compiled loop, against Numba's own `np.random.normal`."""

import functools

import numba
import numpy as np

import samebits
from benchmarks.timing import format_number, measure_calls, print_header, print_row
from samebits import kernel

N = 10**6


def _create_fill_loop(draw):
    @numba.njit
    def run_loop(out, stream):
        for i in range(out.size):
            out[i] = draw(stream, i, 0.0, 1.0)

    return run_loop


def _create_recurrence_loop(draw):
    @numba.njit
    def run_loop(out, stream):
        level = 0.0
        for i in range(out.size):
            level = 0.99 * level + draw(stream, i, 0.0, 1.0)
            out[i] = level

    return run_loop


def run_suite():
    out, stream = np.empty(N), samebits.default_rng(1).reserve(N)
    numba_normal = numba.njit(lambda stream, i, loc, scale: np.random.normal(loc, scale))
    print_header("Loop", "Numba", "samebits", "Ratio")
    for title, create_loop in [("fill an array", _create_fill_loop), ("a recurrence", _create_recurrence_loop)]:
        loops = {"Numba": create_loop(numba_normal), "samebits": create_loop(kernel.normal)}
        calls = {name: functools.partial(loop, out, stream) for name, loop in loops.items()}
        numba_time, samebits_time = measure_calls(calls).values()
        ratio = numba_time / samebits_time
        print_row(title, format_number(numba_time * 1e9 / N), format_number(samebits_time * 1e9 / N), f"{ratio:.2f}x")
