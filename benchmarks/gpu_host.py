"""Microseconds that a GPU call spends in Python, with stand-ins for CuPy's arrays and no launch. It needs no GPU."""

from types import SimpleNamespace
from unittest import mock

import numpy as np

import samebits
from benchmarks.timing import format_number, measure_calls, print_header, print_row
from samebits.backends.cuda import backend
from scripts.ptx.runtime import EmulatedRuntime

CALLS = {
    "random float32": "rng.random(1024, np.float32)",
    "normal(1.5, 3)": "rng.normal(1.5, 3.0, 1024)",
    "poisson(100)": "rng.poisson(100.0, 1024)",
    "a 32 x 32 lazy block": "lazy[64:96, 32:64]",
    "keyed normal, 1,024 ids": "keyed.normal()",
}


class ArrayMetadata:
    """What the backend reads of a CuPy array. The emulator's arrays are strict, which makes them slower than CuPy's."""

    __cuda_array_interface__, data = None, SimpleNamespace(ptr=4096)

    def __init__(self, shape, dtype):
        array = np.empty(shape, dtype)
        self.shape, self.strides, self.ndim, self.size = array.shape, array.strides, array.ndim, array.size
        self.dtype, self.itemsize = array.dtype, array.itemsize

    def __getitem__(self, index):
        return ArrayMetadata(self.shape[1:], self.dtype)


def upload(array):
    return array if isinstance(array, ArrayMetadata) else ArrayMetadata(array.shape, array.dtype)


class NonLaunchingRuntime(EmulatedRuntime):
    xp = SimpleNamespace(ndarray=ArrayMetadata, empty=ArrayMetadata, asarray=upload, ascontiguousarray=upload)
    view = staticmethod(upload)

    def load_kernel(self, name, get_ptx, get_cubin):
        return lambda block_count, parameters: None


def run_suite():
    print_header("Call", "Time")
    with mock.patch.object(backend, "get_gpu", return_value=backend.Gpu(NonLaunchingRuntime())):
        rng = samebits.default_rng(1, device="cuda")
        scope = {
            "np": np,
            "rng": rng,
            "lazy": rng.lazy.normal(size=(10**6, 10**6)),
            "keyed": rng.keyed(np.arange(1024)),
        }
        calls = {name: eval(f"lambda: {expression}", scope) for name, expression in CALLS.items()}
        for name, seconds in measure_calls(calls, repetitions=100).items():
            print_row(name, format_number(seconds * 1e6))
