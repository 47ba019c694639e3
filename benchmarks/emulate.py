"""Nanoseconds per item for 10**6 items, on one thread: `samebits.emulate` against the libraries that it emulates."""

import ctypes
import functools
import importlib.util
import subprocess
import tempfile
from pathlib import Path

import numpy as np

from benchmarks.timing import format_number, measure_calls, print_header, print_row
from samebits.emulate import MT19937, MT19937_64, Libcxx, Libstdcxx, MinstdRand, TorchGenerator

N = 10**6
COMPILERS = {"libstdc++": (Libstdcxx, ["g++"]), "libc++": (Libcxx, ["clang++", "-stdlib=libc++"])}
ENGINES = {"minstd_rand": MinstdRand, "mt19937": MT19937, "mt19937_64": MT19937_64}
TORCH_CALLS = [
    "rand(N)",
    "rand(N, dtype=float64)",
    "randn(N)",
    "randn(N, dtype=float64)",
    "randint(0, 1000, (N,))",
    "randint(0, 10**12, (N,))",
    "randperm(N)",
]

_HEADER = """
#include <algorithm>
#include <cstdint>
#include <random>
"""
_FUNCTIONS = """
static std::NAME NAME_engine(1);
extern "C" void NAME_uniform_int(int64_t* items, int64_t* out, int64_t n, int64_t b) {
  std::uniform_int_distribution<int64_t> distribution(0, b);
  for (int64_t i = 0; i < n; ++i) out[i] = distribution(NAME_engine);
}
extern "C" void NAME_shuffle(int64_t* items, int64_t* out, int64_t n, int64_t) {
  std::shuffle(items, items + n, NAME_engine);
}
extern "C" void NAME_sample(int64_t* items, int64_t* out, int64_t n, int64_t k) {
  std::sample(items, items + n, out, k, NAME_engine);
}
"""


def _compile_loops(compiler):
    """Return the C++ library's loops, compiled at -O2, or None if `compiler` cannot build them."""
    source = _HEADER + "".join(_FUNCTIONS.replace("NAME", name) for name in ENGINES)
    with tempfile.TemporaryDirectory() as build_directory:
        path = Path(build_directory) / "loops.so"
        options = ["-std=c++17", "-O2", "-shared", "-fPIC", "-fvisibility-inlines-hidden", "-xc++", "-", "-o", path]
        try:
            subprocess.run([*compiler, *options], input=source.encode(), check=True)
        except (FileNotFoundError, subprocess.CalledProcessError):
            return None
        return ctypes.CDLL(str(path))


def _print_comparison(title, original, emulated):
    times = measure_calls({"original": original, "samebits": emulated}, timeout=1.0)
    ratio = times["original"] / times["samebits"]
    print_row(title, *(format_number(seconds * 1e9 / N) for seconds in times.values()), f"{ratio:.2f}x")


def _compare_with_cpp(title, emulation, loops):
    items, out = np.arange(N), np.empty(N, np.int64)
    print_header("Engine and call", title, "samebits", "Ratio")
    for name, engine in ENGINES.items():
        library = emulation(engine(1))
        for text, call, arguments, cpp_argument in [
            ("uniform_int(0, 999, N)", "uniform_int", (0, 999, N), 999),
            ("uniform_int(0, 10**12, N)", "uniform_int", (0, 10**12, N), 10**12),
            ("shuffle(items)", "shuffle", (items,), 0),
            ("sample(items, 1000)", "sample", (items, 1000), 1000),
        ]:
            loop = getattr(loops, f"{name}_{call}")
            original = functools.partial(
                loop, items.ctypes, out.ctypes, ctypes.c_int64(N), ctypes.c_int64(cpp_argument)
            )
            _print_comparison(f"{name} `{text}`", original, functools.partial(getattr(library, call), *arguments))


def _compare_with_torch():
    import torch

    torch.set_num_threads(1)
    print_header("Call", "PyTorch", "samebits", "Ratio")
    for call in TORCH_CALLS:
        calls = [
            eval(f"lambda: source.{call}", {"source": source, "float64": float64, "N": N})
            for source, float64 in [(torch, torch.float64), (TorchGenerator(1), np.float64)]
        ]
        _print_comparison(f"`{call}`", *calls)


def run_suite():
    for title, (emulation, compiler) in COMPILERS.items():
        if loops := _compile_loops(compiler):
            _compare_with_cpp(title, emulation, loops)
        else:
            print(f"\nSkipping {title}: `{' '.join(compiler)}` cannot build a program")
    if importlib.util.find_spec("torch"):
        _compare_with_torch()
    else:
        print("\nSkipping PyTorch: it is not installed")
