"""Users' kernels through their PTX, and evidence that the emulator and the audit can fail."""

import re
import struct

import numba
import numpy as np
import pytest
from numba import types

import samebits
from samebits import golden, kernel
from samebits.jit.cuda import assemble_cubin, import_numba_cuda
from scripts import verify_ptx
from scripts.ptx.audit import find_inexact_instructions
from scripts.ptx.runtime import CAPABILITY, load_ptx, pretend_device_exists
from tests.cases import CASES

pytest.importorskip("numba_cuda", reason="numba-cuda is installed only on Linux with Python 3.14")
cuda = import_numba_cuda()
FIRST_CASES = {case.method: case for case in reversed(CASES)}


def compile_user_kernel(function, argument_types, fastmath=False):
    with pretend_device_exists():
        return cuda.compile_ptx(function, types.void(*argument_types), cc=CAPABILITY, fastmath=fastmath)[0]


def run_user_kernel(function, out, stream, parameters, fastmath):
    """Audit and run `function(out, stream, parameters)` with a thread for each row of `out`."""
    ptx = compile_user_kernel(function, map(numba.typeof, (out, stream, parameters)), fastmath)
    assert find_inexact_instructions(ptx) == []
    assert assemble_cubin(ptx, CAPABILITY).startswith(b"\x7fELF")
    array_fields = (0, 0, out.size, out.itemsize, out.ctypes.data, *out.shape, *out.strides)
    packed = struct.pack(f"{len(array_fields) + len(stream)}Q", *array_fields, *stream)
    load_ptx(ptx)(packed + b"".join(np.array(value).tobytes() for value in parameters), len(out), 1)


@pytest.mark.parametrize(
    ("method", "fastmath"), [*((method, True) for method in FIRST_CASES), ("normal", False), ("gamma", False)]
)
def test_user_kernel_equals_generator(method, fastmath):
    draw, arguments = getattr(kernel, method), FIRST_CASES[method].arguments
    expected = getattr(samebits.default_rng(1), method)(*arguments, size=500)

    def fill(out, stream, parameters):
        out[cuda.grid(1)] = draw(stream, cuda.grid(1), *parameters)

    out = np.empty_like(expected)
    run_user_kernel(fill, out, samebits.default_rng(1).reserve(500), arguments, fastmath)
    assert out.tobytes() == expected.tobytes()


@pytest.mark.parametrize("fastmath", [False, True])
def test_user_kernel_with_children_samples_and_bijections_equals_generator(fastmath):
    def fill(out, stream, parameters):
        i, (n,) = cuda.grid(1), parameters
        child = kernel.child(stream, i)
        kernel.sample_into(child, 0, n, out[i])
        out[i, 0] = kernel.bijection(child, 1, n, i) + kernel.integers(child, 2, 10, endpoint=True)

    rng, out = samebits.default_rng(1), np.empty((9, 5), np.int64)
    run_user_kernel(fill, out, rng.reserve(1), (1000,), fastmath)
    for i, row in enumerate(out.tolist()):
        child = rng.child(i)
        indices = list(child.iter_sample(1000, 5))
        assert row == [child.bijection(1000)[i] + child.integers(10, endpoint=True), *indices[1:]]


def multiply_add(values):
    values[0] = values[0] * 1.1 + 0.3


def divide(values):
    values[0] = 1.1 / values[0]


@pytest.mark.parametrize(("function", "opcode"), [(multiply_add, "fma.rn.f64"), (divide, "div.rn.f64")])
def test_audit_reports_arithmetic_that_no_primitive_emitted(function, opcode):
    assert find_inexact_instructions(compile_user_kernel(function, [types.float64[::1]])) == [opcode]


def split_fma(ptx):
    return re.sub(
        r"fma\.rn\.f64 (\S+), (\S+), (\S+), (\S+);", r"mul.rn.f64 %split0, \2, \3; add.f64 \1, %split0, \4;", ptx
    )


def test_digest_check_fails_for_a_split_fma(host_gpu):
    case = next(case for case in golden.load_cases(core=True) if case["method"] == "standard_normal")
    assert golden.compute_case_digest(case, "cuda") == case["sha256"]
    host_gpu.edit_ptx = split_fma
    assert golden.compute_case_digest(case, "cuda") != case["sha256"]


def test_verify_ptx_exits_with_1_if_a_digest_differs(monkeypatch, capsys):
    case = next(case for case in golden.load_cases(core=True) if case["method"] == "random")
    monkeypatch.setattr(golden, "load_cases", lambda: [case, case | {"sha256": "0"}])
    assert verify_ptx.main(["--jobs", "1"]) == 1
    assert "1 of 2 digests match, 1 of them through PTX." in capsys.readouterr().out
