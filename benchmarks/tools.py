"""Microseconds that recording adds to a call, and seconds for `false_alarm_rate`."""

import functools
import timeit

import samebits
from benchmarks.timing import format_number, measure_calls, print_header, print_row


def run_suite():
    print_header("Call", "Added by recording")
    for call in ("random()", "integers(10)", "normal(1.0, 2.0, 10)", "choice(8)", "permutation(10)"):
        generators = {"plain": samebits.default_rng(1), "recording": samebits.trace.record(samebits.default_rng(1))}
        times = measure_calls({name: eval(f"lambda: rng.{call}", {"rng": rng}) for name, rng in generators.items()})
        print_row(f"`{call}`", format_number((times["recording"] - times["plain"]) * 1e6))
    print_header("`false_alarm_rate` with 100 equal bins", "Seconds")
    for n, low, high in [(10**5, 900, 1100), (10**5, 100, 2400), (10**7, 98_000, 102_000)]:
        seconds = timeit.timeit(
            functools.partial(samebits.testing.false_alarm_rate, n, [0.01] * 100, low, high), number=1
        )
        print_row(f"`n={n}, low={low}, high={high}`", format_number(seconds))
