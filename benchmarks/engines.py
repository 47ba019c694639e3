"""Nanoseconds per normal on other engines, on one thread."""

import importlib.util

import numpy as np

import samebits
from benchmarks.timing import print_comparison, print_header

N = 10**6


def run_suite():
    print_header("Engine", "Fastest baseline on such an engine", "samebits", "Ratio")
    secure_baselines = {}
    if importlib.util.find_spec("randompack"):
        import randompack

        randompack_rng = randompack.Rng("chacha20")
        secure_baselines["randompack ChaCha20"] = lambda: randompack_rng.normal(N)
    if importlib.util.find_spec("randomgen"):
        import randomgen

        aes_rng = np.random.Generator(randomgen.AESCounter(1))
        secure_baselines["NumPy on AES-CTR"] = lambda: aes_rng.standard_normal(N)
    if secure_baselines:
        chacha_rng = samebits.default_rng(engine="chacha20", threads=1)
        print_comparison("ChaCha20", lambda: chacha_rng.standard_normal(N), secure_baselines, 1e9 / N)
    rng, numpy_rng = samebits.default_rng(engine=np.random.PCG64(1)), np.random.default_rng(1)
    print_comparison("PCG64", lambda: rng.standard_normal(N), {"NumPy": lambda: numpy_rng.standard_normal(N)}, 1e9 / N)
