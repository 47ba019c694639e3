"""Nanoseconds per call for samples and shuffles, on one thread."""

import functools
import importlib.util

import numpy as np

import samebits
from benchmarks.timing import format_number, measure_calls, print_comparison, print_header, print_row

WEIGHTS = np.arange(1, 10**6 + 1) / (10**6 * (10**6 + 1) / 2)
SIZES = ["10**6, 100", "10**12, 10**4", "2 * 10**6, 10**6", "10**7, 9 * 10**6"]
NUMPY_BASELINES = {
    call: f"choice({sizes}, replace=False)"
    for sizes in SIZES
    for call in (f"sample({sizes})", f"choice({sizes}, replace=False)")
} | {"permutation(10**8)": "permutation(10**8)", "bijection(10**9)[: 10**6]": "random(10**6)"}
"""For each samebits call, the NumPy call that it is compared with."""


def _consume_iterator(indices):
    for _ in indices:
        pass


def run_suite():
    rng, numpy_rng = samebits.default_rng(1, threads=1), np.random.default_rng(1)
    print_header("Call", "Fastest baseline", "samebits", "Ratio")
    for text, numpy_text in NUMPY_BASELINES.items():
        baselines = {"NumPy": eval(f"lambda: rng.{numpy_text}", {"rng": numpy_rng})}
        print_comparison(f"`{text}`", eval(f"lambda: rng.{text}", {"rng": rng}), baselines, 1e9)

    baselines = {"NumPy choice": lambda: numpy_rng.choice(10**9, 10**6, replace=False)}
    title = "a loop over `iter_sample(10**9, 10**6)`"
    print_comparison(title, lambda: _consume_iterator(rng.iter_sample(10**9, 10**6)), baselines, 1e9)
    baselines = {"NumPy": lambda: numpy_rng.choice(10**6, 10**4, replace=False, p=WEIGHTS)}
    if importlib.util.find_spec("torch"):
        import torch

        tensor = torch.tensor(WEIGHTS)
        baselines["PyTorch"] = lambda: torch.multinomial(tensor, 10**4)
    title = "10**4 from 10**6 weights"
    print_comparison(title, lambda: rng.choice(10**6, 10**4, replace=False, p=WEIGHTS), baselines, 1e9)

    methods = {
        "`sample`": rng.sample,
        "`sample`, in the order drawn": lambda n, k: rng.sample(n, k, keep_order=False),
        "`iter_sample`, in a Python loop": lambda n, k: _consume_iterator(rng.iter_sample(n, k)),
        "`bijection`, then sort": lambda n, k: rng.bijection(n)[:k].sort(),
    }
    print("\nNanoseconds per item:")
    print_header("n", "k", *methods)
    for log_n, log_k in [(7, 5), (9, 5), (12, 5), (18, 5), (9, 6), (9, 7)]:
        n, k = 10**log_n, 10**log_k
        times = measure_calls({name: functools.partial(method, n, k) for name, method in methods.items()})
        print_row(f"10**{log_n}", f"10**{log_k}", *(format_number(seconds * 1e9 / k) for seconds in times.values()))
