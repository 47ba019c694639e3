"""Microseconds per call on one thread and on the default threads. The ratio is the gain from threads."""

import samebits
from benchmarks.timing import format_number, measure_calls, print_header, print_row

CALLS = (
    "random(n)",
    "random(n, 'float32')",
    "standard_normal(n)",
    "standard_gamma(2.5, n)",
    "permutation(n)",
    "sample(10**9, n)",
    "sample(10**12, n)",
)
EXPONENTS = (5, 6, 7)


def run_suite():
    generators = {threads: samebits.default_rng(1, threads=threads) for threads in (1, None)}
    print_header("Call", "n", "One thread", "Default threads", "Ratio")
    for text in CALLS:
        for exponent in EXPONENTS:
            calls = {
                threads: eval(f"lambda: rng.{text}", {"rng": rng, "n": 10**exponent})
                for threads, rng in generators.items()
            }
            times = [seconds * 1e6 for seconds in measure_calls(calls, repetitions=30, timeout=1.5).values()]
            print_row(f"`{text}`", f"10**{exponent}", *map(format_number, times), f"{times[0] / times[1]:.2f}x")
