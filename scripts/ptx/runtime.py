"""A stand-in for `samebits.backends.cuda.runtime.Runtime`, which audits each kernel's PTX and runs it on the CPU."""

import contextlib
import ctypes
import functools
import re
import subprocess
import tempfile
from pathlib import Path
from types import SimpleNamespace
from unittest import mock

from samebits.backends.cuda import backend, launcher
from samebits.jit.cache import load_or_build
from samebits.jit.cuda import compile_ptx, import_numba_cuda
from scripts.ptx.audit import find_inexact_instructions
from scripts.ptx.device_arrays import COUNTERS, XP, DeviceArray
from scripts.ptx.translation import translate_kernel

CAPABILITY = (9, 0)
PRODUCTS_PER_PHILOX_BLOCK = 20
_C_OPTIONS = "-O0 -w -fwrapv -ffp-contract=off -fno-strict-aliasing -shared -fPIC -xc - -lm"


def pretend_device_exists():
    """Return a context in which numba-cuda compiles device functions without asking the driver for a GPU."""
    import_numba_cuda()
    device = SimpleNamespace(compute_capability=CAPABILITY)
    return mock.patch("numba.cuda.dispatcher.get_current_device", return_value=device)


def _compile_without_device(*arguments):
    with pretend_device_exists():
        return compile_ptx(*arguments)


@functools.cache
def load_ptx(ptx):
    """Return a function `(parameters, block_count, block_size)` that runs `ptx` and counts its Philox blocks."""
    source, parameter_count = translate_kernel(ptx), len(re.findall(r"(?m)^\s*\.param ", ptx))
    with tempfile.TemporaryDirectory() as directory:
        path = Path(directory, "kernel.so")

        def compile_source():
            subprocess.run(["gcc", *_C_OPTIONS.split(), "-o", path], input=source, text=True, check=True)
            return path.read_bytes()

        path.write_bytes(load_or_build("emulated", (source, _C_OPTIONS), compile_source))
        library = ctypes.CDLL(str(path))

    def run_kernel(parameters, block_count, block_size):
        if len(parameters) != 8 * parameter_count:
            raise ValueError(f"expected {parameter_count} parameters of 8 bytes, got {len(parameters)} bytes")
        product_count = ctypes.c_uint64.in_dll(library, "philox_product_count")
        product_count.value = 0
        if library.launch(parameters, block_count, block_size):
            raise RuntimeError("misaligned memory access")
        return product_count.value / PRODUCTS_PER_PHILOX_BLOCK

    return run_kernel


class EmulatedRuntime:
    xp, index, capability, multiprocessor_count = XP, 0, CAPABILITY, 1

    def __init__(self):
        self.geometry = (3, 11)
        """The block count and block size of every launch. Few threads make each one loop."""
        self.counters, self.philox_block_count, self.launched_ptx = COUNTERS, 0.0, []
        self.edit_ptx = lambda ptx: ptx

    def reset_counters(self):
        self.counters.__init__()
        self.philox_block_count, self.launched_ptx = 0.0, []

    def activate(self, arrays):
        return None

    def get_current_index(self):
        return 0

    def get_stream_handle(self):
        return 0

    def view(self, array):
        if not isinstance(array, DeviceArray):
            raise TypeError(f"expected an array of the emulated GPU, got {type(array).__name__}")
        return array

    def load_kernel(self, name, get_ptx, get_cubin):
        with mock.patch.object(launcher, "compile_ptx", _compile_without_device):
            ptx = get_ptx()
        if instructions := find_inexact_instructions(ptx):
            raise AssertionError(f"expected only strict float arithmetic, got {instructions}")
        if f".entry {name}(" not in ptx or not get_cubin().startswith(b"\x7fELF"):
            raise AssertionError(f"expected PTX that assembles to a cubin with the entry point {name}")

        def launch(block_count, parameters):
            assert block_count > 0
            self.counters.launch_count += 1
            self.launched_ptx.append(ptx)
            self.philox_block_count += load_ptx(self.edit_ptx(ptx))(parameters, *self.geometry)

        return launch


@functools.cache
def _get_emulated_gpu():
    runtime = EmulatedRuntime()
    return runtime, backend.Gpu(runtime)


@contextlib.contextmanager
def emulate_gpu():
    """Make device="cuda" run on the emulator, and yield its runtime with default settings and zeroed counters."""
    runtime, gpu = _get_emulated_gpu()
    runtime.__init__()
    runtime.reset_counters()
    with mock.patch.object(backend, "get_gpu", return_value=gpu):
        yield runtime
