"""Milliseconds for lazy and keyed draws on one thread, and for PyTorch and Dask at their default threads."""

import importlib.util
import timeit

import numpy as np

import samebits
from benchmarks.timing import format_number, measure_calls, measure_timers, print_header, print_row


def _print_comparison(title, call, baseline_name, baseline):
    times = [seconds * 1e3 for seconds in measure_calls({"baseline": baseline, "samebits": call}).values()]
    print_row(title, baseline_name, *map(format_number, times), f"{times[0] / times[1]:.2f}x")


SMALL_CALLS = [
    *(
        "lazy[5000, 7]",
        "lazy[5000, 7:107]",
        "lazy[5000:5004, 7:9]",
        "lazy[[5000, 9], 7]",
        "rng.lazy.normal(size=(9, 9))",
    ),
    *("keyed.normal()", "keyed.normal(size=16)", "keyed.normal(means)", "keyed.choice(50)", "stepped.normal()"),
    *("keyed.permutation(8)", "rng.keyed([17, 4, 99])", "rng.keyed(ids)"),
]


def print_small_calls():
    rng, ids = samebits.default_rng(1), np.array([17, 4, 99])
    scope = {"rng": rng, "ids": ids, "means": ids / 2, "lazy": rng.lazy.normal(size=(10**9, 10**9))}
    scope |= {"keyed": rng.keyed(ids), "stepped": rng.keyed(ids)}
    scope["stepped"].position = [5, 0, 2]
    print_header("Small call, for three ids", "Microseconds")
    for call, seconds in measure_timers({call: timeit.Timer(call, globals=scope) for call in SMALL_CALLS}).items():
        print_row(f"`{call}`", format_number(seconds * 1e6))


def run_suite():
    print_small_calls()
    rng, numpy_rng, ids = samebits.default_rng(1, threads=1), np.random.default_rng(1), np.arange(10**6) * 7
    lazy = rng.lazy.normal(size=(10**9, 10**9))
    print_header("Call", "Baseline", "Baseline time", "samebits", "Ratio")
    _print_comparison(
        "a 1000 x 1000 block of 10**9 x 10**9",
        lambda: lazy[777:1777, 12345:13345],
        "samebits, eager",
        lambda: rng.normal(size=(1000, 1000)),
    )
    _print_comparison(
        "a keyed normal for 10**6 ids",
        lambda: rng.keyed(ids).normal(),
        "NumPy, unkeyed",
        lambda: numpy_rng.standard_normal(10**6),
    )
    threaded_rng = samebits.default_rng(1)
    if importlib.util.find_spec("torch"):
        import torch

        for dtype in (torch.float64, torch.float32, torch.bfloat16):
            tensor = torch.empty(2048, 2048, dtype=dtype)
            _print_comparison(
                f"`normal_`, 2048 x 2048 {dtype}",
                lambda tensor=tensor: samebits.torch.normal_(tensor, rng=threaded_rng),
                "PyTorch",
                tensor.normal_,
            )
    if importlib.util.find_spec("dask"):
        import dask.array

        samebits_sum = threaded_rng.lazy.normal(size=(8000, 8000)).to_dask(2000).sum()
        dask_sum = dask.array.random.default_rng(1).normal(size=(8000, 8000), chunks=2000).sum()
        _print_comparison(
            "the sum of 8000 x 8000 normals in Dask", samebits_sum.compute, "`dask.array.random`", dask_sum.compute
        )
