"""Microseconds per call on one thread, in a baseline checkout and in this one. Above 1, this checkout is faster."""

import contextlib
import os
import re
import statistics
import subprocess
import sys
import timeit
from pathlib import Path

import numpy as np

import samebits
from benchmarks.baselines import create_samebits_calls
from benchmarks.startup import FIRST_CALLS, measure_first_call, measure_startup
from benchmarks.timing import format_number, measure_timers, print_header, print_row

ROOT = Path(__file__).resolve().parents[1]
MAX_SLOWDOWN = 1.1
STARTUP_REPETITIONS = 3
EXPRESSIONS = {
    "Scalar calls": [
        "rng.random()",
        "rng.normal(1.3, 2.7)",
        "rng.integers(7919)",
        "rng.gamma(2.5)",
        "rng.poisson(17.0)",
        "rng.choice(50)",
    ],
    "100 values": [
        "rng.random(100)",
        "rng.normal(1.3, 2.7, 100)",
        "rng.standard_normal(out=out)",
        "rng.integers(0, 7919, 100)",
        "rng.gamma(2.5, size=100)",
        "rng.poisson(17.0, 100)",
        "rng.normal(parameters, parameters)",
        "rng.poisson(parameters)",
        "rng.sample(10**6, 100)",
        "rng.permutation(100)",
        "rng.choice(50, 100)",
        "rng.choice(100, 100, p=probabilities)",
        "rng.shuffle(items)",
        "rng.multinomial(900, probabilities)",
        "rng.dirichlet(parameters)",
        "lazy[1000:1100]",
        "rng.keyed(ids).normal()",
    ],
}
"""They use only the public interface, so they run in every release."""
HEADLINE_GROUP = "10**6 values"


def list_cases(pattern):
    """Return the names of the benchmark cases that match `pattern`, by group."""
    groups = EXPRESSIONS | {HEADLINE_GROUP: create_samebits_calls(threads=1)}
    return {group: [name for name in names if re.search(pattern, name)] for group, names in groups.items()}


def run_worker(checkout, pattern):
    """Compile the cases that match `pattern`. Then answer each input line "COUNT NAME" with the seconds for it."""
    if not Path(samebits.__file__).is_relative_to(Path(checkout, "src")):
        raise RuntimeError(f"expected samebits from {checkout}, got samebits.__file__={samebits.__file__}")
    rng, parameters = samebits.default_rng(1, threads=1), np.linspace(1.5, 9.5, 100)
    scope = {
        "rng": rng,
        "parameters": parameters,
        "probabilities": parameters / parameters.sum(),
        "out": np.empty(100),
        "items": list(range(100)),
        "ids": np.arange(100) * 7,
        "lazy": rng.lazy.normal(size=10**9),
    }
    calls = create_samebits_calls(threads=1)
    calls |= {text: eval(f"lambda: {text}", scope) for texts in EXPRESSIONS.values() for text in texts}
    timers = {name: timeit.Timer(calls[name]) for names in list_cases(pattern).values() for name in names}
    for timer in timers.values():
        timer.timeit(2)
    print("ready", flush=True)
    for line in sys.stdin:
        call_count, name = line.strip().split(" ", 1)
        print(timers[name].timeit(int(call_count)), flush=True)


def read_reply(worker):
    if not (line := worker.stdout.readline()):
        raise RuntimeError(f"expected a reply from the worker for {worker.args[-2]}, got exit status {worker.wait()}")
    return line


class WorkerTimer:
    """The `timeit.Timer` of the case `name` in the process `worker`."""

    def __init__(self, worker, name):
        self.worker, self.name = worker, name

    def timeit(self, call_count):
        print(call_count, self.name, file=self.worker.stdin, flush=True)
        return float(read_reply(self.worker))


def create_environment(checkout):
    return os.environ | {"PYTHONPATH": str(checkout / "src")}


@contextlib.contextmanager
def start_workers(checkouts, pattern):
    """Yield a worker process for each of `checkouts`, by name. They compile concurrently, and then share one core."""
    with contextlib.ExitStack() as stack:
        workers = {}
        for name, checkout in checkouts.items():
            command = [sys.executable, "-m", "benchmarks.regression", str(checkout), pattern]
            pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
            process = subprocess.Popen(command, cwd=ROOT, env=create_environment(checkout), **pipes)
            workers[name] = stack.enter_context(process)
        for worker in workers.values():
            read_reply(worker)
            if sys.platform == "linux":
                os.sched_setaffinity(worker.pid, {max(os.sched_getaffinity(0))})
        yield workers


def print_group(title, measurements):
    """Print a table of `measurements`, which yields `(name, times)`, and return the ratios by name."""
    print_header(title, "Baseline", "This checkout", "Ratio")
    ratios = {}
    for name, times in measurements:
        ratios[name] = times["baseline"] / times["current"]
        print_row(f"`{name}`", *(format_number(seconds * 1e6) for seconds in times.values()), f"{ratios[name]:.2f}x")
    print_row("Geometric mean", "", "", f"{statistics.geometric_mean(ratios.values()):.2f}x")
    return ratios


def measure_cases(workers, names):
    for name in names:
        timers = {key: WorkerTimer(worker, name) for key, worker in workers.items()}
        yield name, measure_timers(timers, repetitions=200, timeout=1.5)


def measure_startups(checkouts):
    repetitions = [
        {key: measure_startup(create_environment(checkout)) for key, checkout in checkouts.items()}
        for _ in range(STARTUP_REPETITIONS)
    ]
    for state in ("cold", "warm"):
        yield f"{state} start", {key: min(times[key][state] for times in repetitions) for key in checkouts}


def measure_first_calls(checkouts):
    environments = {key: create_environment(checkout) for key, checkout in checkouts.items()}
    for call in FIRST_CALLS:
        repetitions = [{key: measure_first_call(call, value) for key, value in environments.items()} for _ in range(2)]
        yield f"first {call}", {key: min(times[key] for times in repetitions) for key in checkouts}


def run_suite(baseline, only=""):
    checkouts, ratios = {"baseline": baseline.resolve(), "current": ROOT}, {}
    with start_workers(checkouts, only) as workers:
        for group, names in list_cases(only).items():
            if names:
                ratios |= print_group(group, measure_cases(workers, names))
    if re.search(only, "cold start") or re.search(only, "warm start"):
        ratios |= print_group("Startup", measure_startups(checkouts))
    if re.search(only, "first calls"):
        ratios |= print_group("First calls", measure_first_calls(checkouts))
    slower = [f"`{name}`" for name, ratio in ratios.items() if ratio < 1 / MAX_SLOWDOWN]
    print(
        f"\n{len(slower)} of {len(ratios)} cases are more than {MAX_SLOWDOWN - 1:.0%} slower:",
        ", ".join(slower) or "none",
    )


if __name__ == "__main__":
    run_worker(*sys.argv[1:])
