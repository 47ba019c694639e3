"""Calls through every interface, on one thread: the geometric mean of the ratios, and the minimum in parentheses."""

import collections
import re
import statistics
import timeit
from typing import NamedTuple

from benchmarks import sweep_calls
from benchmarks.sweep_cases import generate_cases
from benchmarks.timing import format_number, measure_calls, print_header, print_row

SIZES = (1, 100, 1000, 10**4, 10**6, 10**8)
QUICK_SIZES = SIZES[:-1]
MIN_TARGET_SIZE = 1000
"""From this size, the performance target of every interface is NumPy's time."""
INTERFACES_WITH_SMALL_TARGET = ("eager", "out=", "float32", "arrays", "other calls")
"""Below `MIN_TARGET_SIZE`, their performance target is twice NumPy's time."""


class Result(NamedTuple):
    call: str
    interface: str
    n: int
    seconds: float
    numpy_ratio: float
    fastest_ratio: float
    fastest_name: str


def _measure_case(calls, n):
    if n <= 10**7:
        return measure_calls(calls, repetitions=7, timeout=0.3, batch_duration=0.001)
    # A smaller size has compiled the calls. The first call may include page faults of a virtual machine's host.
    times = {name: timeit.timeit(call, number=1) for name, call in calls.items()}
    repeated = [name for index, name in enumerate(calls) if times[name] < 2 or not index]
    return times | {name: min(times[name], timeit.timeit(calls[name], number=1)) for name in repeated}


def _generate_results(sizes, is_selected, interface_names):
    for n in sizes:
        for call, interfaces, baselines in generate_cases(n, is_selected, interface_names):
            times = _measure_case(interfaces | baselines, n)
            fastest = min(baselines, key=times.get)
            numpy_time = times.get("NumPy", times[fastest])
            for interface in interfaces:
                seconds = times[interface]
                yield Result(call, interface, n, seconds, numpy_time / seconds, times[fastest] / seconds, fastest)


def _format_ratios(ratios):
    return f"{statistics.geometric_mean(ratios):.2f} ({min(ratios):.2f})" if ratios else ""


def _print_summary(title, results, field, sizes):
    ratios = collections.defaultdict(lambda: collections.defaultdict(list))
    for result in results:
        ratios[result.interface][result.n].append(getattr(result, field))
    print_header(title, *(f"{n:,}" for n in sizes))
    for interface, ratios_by_size in ratios.items():
        print_row(interface, *(_format_ratios(ratios_by_size[n]) for n in sizes))


def _print_results(title, results):
    print_header(title, "Interface", "Size", "Microseconds", "To NumPy", "To the fastest baseline")
    for result in results:
        ratios = f"{result.numpy_ratio:.2f}x", f"{result.fastest_ratio:.2f}x {result.fastest_name}"
        print_row(f"`{result.call}`", result.interface, f"{result.n:,}", format_number(result.seconds * 1e6), *ratios)


def _print_below_target(title, results, target_ratio):
    below_target = sorted((row for row in results if row.numpy_ratio < target_ratio), key=lambda row: row.numpy_ratio)
    _print_results(f"{title}: {len(below_target):,} of {len(results):,}", below_target)


def run_suite(sizes=None, only="", interfaces=sweep_calls.INTERFACES, worst=20, quick=False):
    def is_selected(call):
        return re.search(only, call) and (not quick or call in sweep_calls.QUICK_CALLS)

    sizes = sizes or (QUICK_SIZES if quick else SIZES)
    results = list(_generate_results(sizes, is_selected, interfaces))
    if quick or only:
        print("\nOnly these calls:", ", ".join(f"`{call}`" for call in dict.fromkeys(row.call for row in results)))
    _print_summary("To NumPy", results, "numpy_ratio", sizes)
    _print_summary("To the fastest baseline", results, "fastest_ratio", sizes)
    large = [row for row in results if row.n >= MIN_TARGET_SIZE]
    small = [row for row in results if row.n < MIN_TARGET_SIZE and row.interface in INTERFACES_WITH_SMALL_TARGET]
    _print_below_target(f"Behind NumPy from {MIN_TARGET_SIZE:,} values", large, 1.0)
    _print_below_target(f"Eager calls over twice NumPy's time below {MIN_TARGET_SIZE:,} values", small, 0.5)
    _print_results("Lowest ratios", sorted(results, key=lambda result: result.fastest_ratio)[:worst])
