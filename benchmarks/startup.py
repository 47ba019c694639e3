"""Seconds from starting Python to the first normals, and CPU seconds of each first call with a cold cache."""

import os
import subprocess
import sys
import tempfile
import timeit

from benchmarks.timing import print_header, print_row

PROGRAM = "import samebits; samebits.default_rng(1).standard_normal(10**6)"

FIRST_CALLS = [
    "normal(size=1000)",
    "integers(0, 100, 1000)",
    "permutation(1000)",
    "choice(10**4, 100, replace=False)",
    "gamma(2.5, size=1000)",
    "poisson(4.0, 1000)",
    "dirichlet([1.0, 2.0, 3.0], 1000)",
]
FIRST_CALL_PROGRAM = """
import time, samebits
start = time.process_time()
samebits.default_rng(1).{}
print(time.process_time() - start)
"""


def measure_first_call(call, environment):
    """Return the CPU seconds of `call` in a new process with a cold cache, after the import of samebits."""
    with tempfile.TemporaryDirectory() as cache_directory:
        command = [sys.executable, "-c", FIRST_CALL_PROGRAM.format(call)]
        return float(subprocess.check_output(command, env=environment | {"NUMBA_CACHE_DIR": cache_directory}))


def measure_startup(environment):
    """Return the seconds that `PROGRAM` takes with a cold kernel cache and with a warm one, under `environment`."""
    with tempfile.TemporaryDirectory() as cache_directory:
        environment = environment | {"NUMBA_CACHE_DIR": cache_directory}
        cold_time, *warm_times = timeit.repeat(
            lambda: subprocess.run([sys.executable, "-c", PROGRAM], env=environment, check=True), repeat=4, number=1
        )
    return {"cold": cold_time, "warm": min(warm_times)}


def run_suite():
    print_header("Cache", "Seconds")
    for cache_state, seconds in measure_startup(os.environ).items():
        print_row(cache_state, f"{seconds:.2f}")
    print_header("First call", "CPU seconds")
    for call in FIRST_CALLS:
        print_row(f"`{call}`", f"{min(measure_first_call(call, os.environ) for _ in range(2)):.2f}")
