"""The headline calls in each library that is installed. Every call allocates its result."""

import sys

import numpy as np

import samebits

N = 10**6
WEIGHTS = np.arange(1, 1001) / 500500


def _create_generator_calls(rng):
    return {
        "random": lambda: rng.random(N),
        "random float32": lambda: rng.random(N, np.float32),
        "standard_normal": lambda: rng.standard_normal(N),
        "standard_normal float32": lambda: rng.standard_normal(N, np.float32),
        "standard_exponential": lambda: rng.standard_exponential(N),
        "integers(0, 1000)": lambda: rng.integers(0, 1000, N),
        "standard_gamma(2.5)": lambda: rng.standard_gamma(2.5, N),
        "beta(2, 3)": lambda: rng.beta(2, 3, N),
        "poisson(4)": lambda: rng.poisson(4, N),
        "poisson(100)": lambda: rng.poisson(100, N),
        "binomial(100, 0.3)": lambda: rng.binomial(100, 0.3, N),
        "permutation": lambda: rng.permutation(N),
        "choice(1000, p=w)": lambda: rng.choice(1000, N, p=WEIGHTS),
    }


def create_samebits_calls(threads, engine="philox"):
    rng = samebits.default_rng(1, engine=engine, threads=threads)
    return _create_generator_calls(rng) | {"sample(10**9, 10**6)": lambda: rng.sample(10**9, N)}


def _load_numpy():
    rng = np.random.default_rng(1)
    sample = {"sample(10**9, 10**6)": lambda: np.sort(rng.choice(10**9, N, replace=False, shuffle=False))}
    yield "NumPy", _create_generator_calls(rng) | sample


def _load_randompack():
    import randompack

    rng = randompack.Rng()
    yield (
        "randompack",
        {
            "random": lambda: rng.unif(N),
            "random float32": lambda: rng.unif(N, dtype=np.float32),
            "standard_normal": lambda: rng.normal(N),
            "standard_normal float32": lambda: rng.normal(N, dtype=np.float32),
            "standard_exponential": lambda: rng.exp(N),
            "integers(0, 1000)": lambda: rng.int(0, 999, size=N),
            "standard_gamma(2.5)": lambda: rng.gamma(N, shape=2.5),
            "beta(2, 3)": lambda: rng.beta(N, a=2, b=3),
            "permutation": lambda: rng.perm(N),
            "sample(10**9, 10**6)": lambda: rng.sample(10**9, N),
        },
    )


def _create_mkl_calls(rng):
    return {
        "random": lambda: rng.random_sample(N),
        "standard_normal": lambda: rng.standard_normal(N),
        "standard_exponential": lambda: rng.standard_exponential(N),
        "integers(0, 1000)": lambda: rng.randint(0, 1000, N),
        "standard_gamma(2.5)": lambda: rng.standard_gamma(2.5, N),
        "beta(2, 3)": lambda: rng.beta(2, 3, N),
        "poisson(4)": lambda: rng.poisson(4, N),
        "poisson(100)": lambda: rng.poisson(100, N),
        "binomial(100, 0.3)": lambda: rng.binomial(100, 0.3, N),
        "permutation": lambda: rng.permutation(N),
        "choice(1000, p=w)": lambda: rng.choice(1000, N, p=WEIGHTS),
    }


def _load_mkl_random():
    import mkl_random

    for engine in ("MT19937", "SFMT19937", "MT2203", "R250", "MCG31", "MCG59", "PHILOX4X32X10", "ARS5"):
        yield f"mkl_random {engine}", _create_mkl_calls(mkl_random.MKLRandomState(1, brng=engine))


def _load_torch():
    import torch

    def create_tensor(value):
        return torch.full((N,), value, dtype=torch.float64)

    shape, four, hundred, probability = map(create_tensor, (2.5, 4, 100, 0.3))
    weights = torch.tensor(WEIGHTS)
    yield (
        "PyTorch",
        {
            "random": lambda: torch.rand(N, dtype=torch.float64),
            "random float32": lambda: torch.rand(N),
            "standard_normal": lambda: torch.randn(N, dtype=torch.float64),
            "standard_normal float32": lambda: torch.randn(N),
            "standard_exponential": lambda: torch.empty(N, dtype=torch.float64).exponential_(),
            "integers(0, 1000)": lambda: torch.randint(1000, (N,)),
            "standard_gamma(2.5)": lambda: torch._standard_gamma(shape),
            "poisson(4)": lambda: torch.poisson(four),
            "poisson(100)": lambda: torch.poisson(hundred),
            "binomial(100, 0.3)": lambda: torch.binomial(hundred, probability),
            "permutation": lambda: torch.randperm(N),
            "choice(1000, p=w)": lambda: torch.multinomial(weights, N, replacement=True),
        },
    )


def _load_jax():
    import jax
    from jax import random

    jax.config.update("jax_enable_x64", True)
    key = random.key(1)
    draws = {
        "random": lambda key: random.uniform(key, (N,)),
        "random float32": lambda key: random.uniform(key, (N,), np.float32),
        "standard_normal": lambda key: random.normal(key, (N,)),
        "standard_normal float32": lambda key: random.normal(key, (N,), np.float32),
        "standard_exponential": lambda key: random.exponential(key, (N,)),
        "integers(0, 1000)": lambda key: random.randint(key, (N,), 0, 1000),
        "poisson(4)": lambda key: random.poisson(key, 4, (N,)),
        "poisson(100)": lambda key: random.poisson(key, 100, (N,)),
        "permutation": lambda key: random.permutation(key, N),
        "choice(1000, p=w)": lambda key: random.choice(key, 1000, (N,), p=WEIGHTS),
    }
    compiled = {name: jax.jit(draw) for name, draw in draws.items()}
    yield "JAX", {name: lambda draw=draw: draw(key).block_until_ready() for name, draw in compiled.items()}


def load_baselines():
    """Return the calls of each installed library, by library name and then by row."""
    libraries = {}
    for load_library in (_load_numpy, _load_randompack, _load_mkl_random, _load_torch, _load_jax):
        try:
            libraries.update(load_library())
        except ImportError as error:
            print(f"Skipping {load_library.__name__.removeprefix('_load_')}: {error}", file=sys.stderr)
    return libraries
