"""`categorical` beside PyTorch's recipes for the same distribution, on float32 logits unless noted."""

import functools
import math
import re
import tracemalloc

import numpy as np

import samebits
from benchmarks.timing import format_number, measure_calls, print_comparison, print_header, print_row

SHAPE = (64, 128_000)
FLAT, PEAKED = 1.0, 8.0
"""Standard deviations of normal logits. `top_p=0.9` keeps 61% of a flat row, and a few tokens of a peaked one."""
CASES = {
    "flat": (SHAPE, FLAT, "float32", {}),
    "peaked": (SHAPE, PEAKED, "float32", {}),
    "flat, top_p=0.9": (SHAPE, FLAT, "float32", {"top_p": 0.9}),
    "peaked, top_p=0.9": (SHAPE, PEAKED, "float32", {"top_p": 0.9}),
    "flat, top_p=0.1": (SHAPE, FLAT, "float32", {"top_p": 0.1}),
    "flat, top_k=50": (SHAPE, FLAT, "float32", {"top_k": 50}),
    "flat, top_k=5,000": (SHAPE, FLAT, "float32", {"top_k": 5000}),
    "flat, top_k=50,000": (SHAPE, FLAT, "float32", {"top_k": 50_000}),
    "flat, float16": (SHAPE, FLAT, "float16", {}),
    "flat, bfloat16": (SHAPE, FLAT, "bfloat16", {}),
    "flat, 1,000 x 1,000": ((1000, 1000), FLAT, "float32", {}),
    "flat, 1,000 x 1,000, top_k=5": ((1000, 1000), FLAT, "float32", {"top_k": 5}),
    "flat, 10,000 x 100": ((10_000, 100), FLAT, "float32", {}),
    "flat, 100,000 x 10": ((100_000, 10), FLAT, "float32", {}),
    "flat, 100,000 x 10, top_k=9": ((100_000, 10), FLAT, "float32", {"top_k": 9}),
}


def create_logits(shape, deviation, dtype, device="cpu"):
    import torch

    values = samebits.default_rng(0).normal(0.0, deviation, shape, dtype="float32")
    return torch.from_numpy(values).to(device, getattr(torch, dtype))


def sample_with_torch(logits, top_k=None, top_p=None):
    """The usual recipes: `topk` or a sort, a softmax and `multinomial`."""
    if top_k is None and top_p is None:
        return logits.softmax(-1).multinomial(1)
    values, indices = logits.sort(descending=True) if top_k is None else logits.topk(top_k, sorted=top_p is not None)
    probabilities = values.softmax(-1)
    if top_p is not None:
        probabilities.masked_fill_(probabilities.cumsum(-1) - probabilities > top_p, 0.0)
    return indices.gather(-1, probabilities.multinomial(1))


def _sample_with_numpy(numpy_rng, logits):
    weights = np.exp(logits - logits.max())
    return numpy_rng.choice(logits.size, p=weights / weights.sum())


def _print_small_calls(rng, n):
    import torch

    rows, temperatures = create_logits((8, n), FLAT, "float32"), torch.linspace(0.5, 1.5, 8)
    row, ids, numpy_rng = rows[0], np.arange(8), np.random.default_rng(1)
    baselines = {
        "PyTorch": functools.partial(sample_with_torch, row),
        "NumPy": functools.partial(_sample_with_numpy, numpy_rng, row.numpy()),
    }
    print_comparison(f"{n:,}, array", functools.partial(rng.categorical, row.numpy()), baselines, 1e6)
    print_comparison(f"{n:,}, tensor", functools.partial(rng.categorical, row), baselines, 1e6)
    print_comparison(
        f"8 x {n:,}, tensor, `keyed(ids)`, a temperature for each row",
        lambda: rng.keyed(ids).categorical(rows, temperature=temperatures),
        {"PyTorch": lambda: sample_with_torch(rows / temperatures[:, None])},
        1e6,
    )


def _print_scaling():
    print_header("Flat logits", "Options", "One thread, ns an entry", "All threads", "Peak memory, KB")
    rngs = {threads: samebits.default_rng(1, threads=threads) for threads in (1, None)}
    values = create_logits(10 * math.prod(SHAPE), FLAT, "float32")
    for shape in (SHAPE, (10 * SHAPE[0], SHAPE[1]), (SHAPE[0], 10 * SHAPE[1])):
        logits = values[: math.prod(shape)].view(shape)
        for options in ({}, {"top_p": 0.9}):
            calls = {threads: functools.partial(rng.categorical, logits, **options) for threads, rng in rngs.items()}
            times = [format_number(t * 1e9 / logits.numel()) for t in measure_calls(calls, timeout=0.5).values()]
            tracemalloc.start()
            calls[1]()
            peak_size = tracemalloc.get_traced_memory()[1]
            tracemalloc.stop()
            print_row("{:,} x {:,}".format(*shape), str(options), *times, format_number(peak_size / 1000))


def run_suite(only=""):
    import torch

    thread_count, rng = torch.get_num_threads(), samebits.default_rng(1, threads=1)
    torch.set_num_threads(1)
    print_header("64 x 128,000 unless noted, one thread", "PyTorch, ns an entry", "samebits", "Ratio")
    for name in filter(re.compile(only).search, CASES):
        *description, options = CASES[name]
        logits = create_logits(*description)
        calls = {call: functools.partial(call, logits, **options) for call in (sample_with_torch, rng.categorical)}
        baseline_time, samebits_time = (t * 1e9 / logits.numel() for t in measure_calls(calls, timeout=1.0).values())
        print_row(name, *map(format_number, (baseline_time, samebits_time)), f"{baseline_time / samebits_time:.1f}x")
    if re.search(only, "small calls"):
        print_header("Small calls, one thread", "Fastest baseline, µs", "samebits", "Ratio")
        for n in (10, 1000, 50_257):
            _print_small_calls(rng, n)
    torch.set_num_threads(thread_count)
    if re.search(only, "scaling"):
        _print_scaling()
