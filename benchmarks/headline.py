"""Nanoseconds per value for 10**6 values on two engines, against each row's fastest baseline, on one and all cores."""

import contextlib
import os
import re
import statistics
import sys

from benchmarks.baselines import N, create_samebits_calls, load_baselines
from benchmarks.timing import format_number, measure_calls, print_header, print_row

ENGINES = {"Philox": "philox", "ARS-7": "ars7"}
PERFORMANCE_TARGETS = {
    "random": 0.7,
    "random float32": 0.7,
    "standard_normal": 1.5,
    "standard_normal float32": 3,
    "standard_exponential": 1.8,
    "integers(0, 1000)": 2,
    "standard_gamma(2.5)": 2,
    "beta(2, 3)": 2,
    "poisson(4)": 1,
    "poisson(100)": 0.4,
    "binomial(100, 0.3)": 6,
    "permutation": 2.5,
    "sample(10**9, 10**6)": 4,
    "choice(1000, p=w)": 25,
}


@contextlib.contextmanager
def _pin_to_one_core():
    """Pin every thread to one core, since JAX has no setting for its thread count. Linux only."""
    cores = os.sched_getaffinity(0) if sys.platform == "linux" else set()

    def set_affinity(allowed_cores):
        for thread in os.listdir("/proc/self/task") if cores else ():
            with contextlib.suppress(ProcessLookupError):
                os.sched_setaffinity(int(thread), allowed_cores)

    set_affinity(set(sorted(cores)[:1]))
    try:
        yield
    finally:
        set_affinity(cores)


def _measure_case(row, baselines, threads):
    """Return the nanoseconds per value of each of `ENGINES` and the best `baselines`, and the fastest one's name."""
    estimates = measure_calls(baselines, repetitions=2)
    candidates = {name: baselines[name] for name in {"NumPy", *sorted(estimates, key=estimates.get)[:3]}}
    calls = {name: create_samebits_calls(threads, engine)[row] for name, engine in ENGINES.items()}
    times = measure_calls(calls | candidates, repetitions=60)
    return {name: time * 1e9 / N for name, time in times.items()}, min(candidates, key=times.get)


def run_suite(chart=None, only=""):
    libraries = load_baselines()
    series = [f"{engine}, {cores}" for cores in ("one core", "default threads") for engine in ENGINES]
    print_header("Call", "NumPy", "Fastest baseline", "Target", *series)
    ratios = {}
    for row in filter(re.compile(only).search, PERFORMANCE_TARGETS):
        baselines = {name: calls[row] for name, calls in libraries.items() if row in calls}
        threaded = _measure_case(row, baselines, threads=None)
        with _pin_to_one_core():
            serial_times, fastest = serial = _measure_case(row, baselines, threads=1)
        results = [(times[engine], times[name]) for times, name in (serial, threaded) for engine in ENGINES]
        ratios[row] = [baseline_time / time for time, baseline_time in results]
        print_row(
            f"`{row}`",
            format_number(serial_times["NumPy"]),
            f"{format_number(serial_times[fastest])} {fastest}",
            f"{PERFORMANCE_TARGETS[row]}x",
            *(f"{format_number(time)} ({baseline_time / time:.2f}x)" for time, baseline_time in results),
        )
    means = [statistics.geometric_mean(column) for column in zip(*ratios.values(), strict=True)]
    print_row("Geometric mean", "", "", "", *(f"{mean:.2f}x" for mean in means))
    if chart:
        from benchmarks.chart import save_chart

        save_chart(chart, series, ratios | {"Geometric mean": means})
