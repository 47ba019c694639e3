"""Time of a call on a GPU, beside PyTorch, both generators of CuPy, and JAX. Every call allocates its result."""

import functools
import math
import os
import re
import time
from statistics import geometric_mean

import numpy as np

import samebits
from benchmarks import tokens
from benchmarks.timing import print_header, print_row

SMALL_SIZE, LARGE_SIZE = 1024, 2**27
LIBRARIES = ("samebits", "PyTorch", "CuPy RandomState", "CuPy Generator", "JAX")
TORCH_F64 = "torch.empty(n, dtype=torch.float64, device='cuda')"
# Each row has an expression for each library. None is a call that the library lacks, and "same" repeats samebits'.
CALLS = {
    "random float32": (
        "rng.random(n, f32)",
        "torch.rand(n, device='cuda')",
        "rng.random_sample(n, f32)",
        "same",
        "jr.uniform(key, (n,), f32)",
    ),
    "random": ("rng.random(n)", f"{TORCH_F64}.uniform_()", "rng.random_sample(n)", "same", "jr.uniform(key, (n,))"),
    "uniform(-1, 2)": (
        "rng.uniform(-1, 2, n)",
        f"{TORCH_F64}.uniform_(-1, 2)",
        "same",
        "same",
        "jr.uniform(key, (n,), f64, -1, 2)",
    ),
    "standard_normal float32": (
        "rng.standard_normal(n, f32)",
        "torch.randn(n, device='cuda')",
        "same",
        "same",
        "jr.normal(key, (n,), f32)",
    ),
    "standard_normal": ("rng.standard_normal(n)", f"{TORCH_F64}.normal_()", "same", "same", "jr.normal(key, (n,))"),
    "normal(array, 1)": (
        "rng.normal(means, 1.0)",
        "torch.normal(torch_means, 1.0)",
        "rng.normal(means, 1.0, n)",
        None,
        "means + jr.normal(key, (n,))",
    ),
    "standard_exponential": (
        "rng.standard_exponential(n)",
        f"{TORCH_F64}.exponential_()",
        "same",
        "same",
        "jr.exponential(key, (n,))",
    ),
    "lognormal": (
        "rng.lognormal(0.0, 1.0, n)",
        f"{TORCH_F64}.log_normal_(0, 1)",
        "same",
        None,
        "jr.lognormal(key, 1.0, (n,))",
    ),
    "gumbel": ("rng.gumbel(0.0, 1.0, n)", None, "same", None, "jr.gumbel(key, (n,))"),
    "integers(0, 1000)": (
        "rng.integers(0, 1000, n)",
        "torch.randint(1000, (n,), device='cuda')",
        "rng.randint(0, 1000, n, np.int64)",
        "same",
        "jr.randint(key, (n,), 0, 1000)",
    ),
    "bernoulli(0.3)": (
        "rng.bernoulli(0.3, n)",
        "torch.empty(n, dtype=torch.bool, device='cuda').bernoulli_(0.3)",
        None,
        None,
        "jr.bernoulli(key, f32(0.3), (n,))",
    ),
    "standard_gamma(2.5)": (
        "rng.standard_gamma(2.5, n)",
        "torch._standard_gamma(torch_full(2.5))",
        "same",
        "same",
        "jr.gamma(key, 2.5, (n,))",
    ),
    "beta(2, 3)": ("rng.beta(2.0, 3.0, n)", None, "same", "same", None),
    "standard_t(5)": ("rng.standard_t(5.0, n)", None, "same", None, None),
    "poisson(4)": ("rng.poisson(4.0, n)", "torch.poisson(torch_full(4))", "same", "same", "jr.poisson(key, 4, (n,))"),
    "poisson(100)": (
        "rng.poisson(100.0, n)",
        "torch.poisson(torch_full(100))",
        "same",
        "same",
        "jr.poisson(key, 100, (n,))",
    ),
    "poisson(1000)": (
        "rng.poisson(1000.0, n)",
        "torch.poisson(torch_full(1000))",
        "same",
        "same",
        "jr.poisson(key, 1000, (n,))",
    ),
    "binomial(100, 0.3)": (
        "rng.binomial(100, 0.3, n)",
        "torch.binomial(torch_full(100), torch_full(0.3))",
        "same",
        "same",
        None,
    ),
    "choice(1000, p=w)": (
        "rng.choice(1000, n, p=weights)",
        "torch.multinomial(torch_weights, n, True)",
        "same",
        None,
        "jr.choice(key, 1000, (n,), p=weights)",
    ),
    "permutation": ("rng.permutation(n)", "torch.randperm(n, device='cuda')", "same", None, "jr.permutation(key, n)"),
    "sample(n, n // 16)": (
        "rng.sample(n, n // 16, keep_order=False)",
        "torch.randperm(n, device='cuda')[: n // 16]",
        "rng.permutation(n)[: n // 16]",
        None,
        None,
    ),
}


def measure_seconds(call, synchronize, timeout=0.25):
    """Return the least mean time of a batch of queued calls, including the wait for the last one."""

    def time_batch(call_count):
        synchronize(None)
        start = time.perf_counter()
        for _ in range(call_count):
            result = None  # frees the memory for the next call
            result = call()
        synchronize(result)
        return (time.perf_counter() - start) / call_count

    time_batch(1)  # compiles
    best, deadline = time_batch(1), time.perf_counter() + timeout
    for _ in range(8):
        if time.perf_counter() + best > deadline:
            break
        best = min(best, time_batch(max(min(int(0.01 / best), 200), 1)))
    return best


def create_calls(expressions, n):
    """Return a function for each library that has the call."""
    import cupy
    import jax
    import torch

    weights = cupy.arange(1, 1001) / 500500
    means = cupy.linspace(0, 1, n if "means" in expressions[0] else 1)
    scope = {"np": np, "f32": np.float32, "f64": np.float64, "n": n, "torch": torch, "jr": jax.random}
    scope |= {"means": means, "weights": weights}
    scope |= {"torch_means": torch.as_tensor(means), "torch_weights": torch.as_tensor(weights)}
    scope["torch_full"] = functools.cache(lambda value: torch.full((n,), value, dtype=torch.float64, device="cuda"))
    generators = samebits.default_rng(1, device="cuda"), None, cupy.random.RandomState(1), cupy.random.default_rng(1)
    calls = {
        library: eval(f"lambda: {expressions[0] if expression == 'same' else expression}", scope | {"rng": generator})
        for library, expression, generator in zip(LIBRARIES, expressions, generators, strict=False)
        if expression
    }
    if expressions[-1]:
        compiled = jax.jit(eval(f"lambda key, means, weights: {expressions[-1]}", scope))
        calls["JAX"] = functools.partial(
            compiled, jax.random.key(1), *map(jax.numpy.asarray, (means.get(), weights.get()))
        )
    return calls


def compare_libraries(n, unit, names):
    import cupy
    import torch

    def synchronize(result):
        getattr(result, "block_until_ready", cupy.cuda.runtime.deviceSynchronize)()

    print_header(f"{n:,} values, {unit}", "Plain fill", *LIBRARIES, "Fastest peer / samebits")
    ratios, scale = [], {"ms": 1e3, "µs": 1e6}[unit]
    for name in names:
        calls = create_calls(CALLS[name], n)
        fill_seconds = measure_seconds(functools.partial(calls["samebits"]().fill, 1), synchronize)
        seconds = {library: measure_seconds(call, synchronize) for library, call in calls.items()}
        ratios.append(min(seconds.get(library, math.inf) for library in LIBRARIES[1:]) / seconds["samebits"])
        times = [fill_seconds, *map(seconds.get, LIBRARIES)]
        print_row(f"`{name}`", *(f"{value * scale:.3g}" if value else "" for value in times), f"{ratios[-1]:.2f}x")
        cupy.get_default_memory_pool().free_all_blocks()
        torch.cuda.empty_cache()
    print_row("Geometric mean", *[""] * (len(LIBRARIES) + 1), f"{geometric_mean(ratios):.2f}x")


def compare_categorical(names):
    import torch

    rng = samebits.default_rng(1, device="cuda")
    print_header("`categorical`, 64 x 128,000 float32 unless noted", "samebits, µs", "PyTorch", "Ratio")
    for name in names:
        *description, options = tokens.CASES[name]
        logits = tokens.create_logits(*description, "cuda")
        samebits_time, baseline_time = (
            measure_seconds(functools.partial(call, logits, **options), lambda _: torch.cuda.synchronize()) * 1e6
            for call in (rng.categorical, tokens.sample_with_torch)
        )
        print_row(name, f"{samebits_time:.0f}", f"{baseline_time:.0f}", f"{baseline_time / samebits_time:.2f}x")


def run_suite(only=""):
    os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
    import jax
    import torch

    jax.config.update("jax_enable_x64", True)
    print(torch.cuda.get_device_name())
    if names := [name for name in CALLS if re.search(only, name)]:
        compare_libraries(LARGE_SIZE, "ms", names)
        compare_libraries(SMALL_SIZE, "µs", names)
    if names := [name for name in tokens.CASES if re.search(only, f"categorical {name}")]:
        compare_categorical(names)
