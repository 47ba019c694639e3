import re

import llvmlite.binding
import numpy as np
import pytest

from samebits.backends.cpu.kernels.univariate import create_fill_function
from samebits.distributions import exponential, gamma, integers, normal, poisson, uniform
from samebits.distributions.explicit_locations import with_explicit_locations
from samebits.engines.ars import Ars
from samebits.engines.philox import Philox
from samebits.jit.compiler import create_dispatcher
from samebits.math.aes import get_aes_block_count

PHILOX, SQUARE_ROOT, DIVISION = r"pmuludq|umull", r"sqrtp[sd]|fsqrt\S*\s+v", r"divp[sd]|fdiv\S*\s+v"


def get_inner_loops(distribution, dtype, is_array, engine=Philox):
    """Return the assembly of each innermost loop of a fill kernel."""
    function, signature = create_fill_function(
        engine, distribution, np.dtype(dtype), (is_array,) * len(distribution.parameters)
    )
    dispatcher = create_dispatcher(function)
    dispatcher.compile(signature)
    return [
        body
        for _, body in re.findall(r"(?s)\n(\.?LBB\w+):((?:(?!\n\.?LBB).)*?)\s\1\b", dispatcher.inspect_asm(signature))
    ]


@pytest.mark.parametrize(
    ("distribution", "dtype", "is_array", "instructions"),
    [
        (uniform.RANDOM, "f8", False, [PHILOX, r"subpd|fsub\S*\s+v"]),
        (uniform.RANDOM.float32, "f4", False, [PHILOX, r"cvtu?dq2ps|cvtf\S*\s+v"]),
        (normal.NORMAL, "f8", False, [PHILOX, SQUARE_ROOT, DIVISION]),
        (normal.NORMAL.float32, "f4", True, [PHILOX, SQUARE_ROOT, DIVISION]),
        (exponential.EXPONENTIAL, "f8", True, [PHILOX, DIVISION]),
        (gamma.STANDARD_GAMMA, "f8", False, [SQUARE_ROOT, r"(?s)\A(?!.*(div|sqrt)).*(cmp\w+pd|fcmgt\S*\s+v)"]),
        (poisson.POISSON, "i8", True, [r"(?s)(?=.*(divpd|fdiv\S*\s+v))(?=.*(pmuludq|umull))"]),
        (integers.SIGNED, "i8", False, [PHILOX, r"(?s)\A(?!.*p(xor|ternlog)).*pmul|umull"]),
    ],
)
def test_inner_loops_of_fill_kernels_are_vectorized(distribution, dtype, is_array, instructions):
    bodies = get_inner_loops(distribution, dtype, is_array)
    for instruction in instructions:
        assert any(re.search(instruction, body) for body in bodies), instruction


@pytest.mark.skipif(not get_aes_block_count(), reason="requires AES instructions")
def test_ars_at_explicit_locations_leaves_the_transform_vectorized():
    bodies = get_inner_loops(with_explicit_locations(normal.STANDARD_NORMAL, Ars), "f8", True, Ars)
    for instruction in (r"aesenc|aese\b", SQUARE_ROOT, DIVISION):
        assert any(re.search(instruction, body) for body in bodies), instruction


@pytest.mark.skipif(not llvmlite.binding.get_host_cpu_features().get("avx512dq"), reason="requires AVX-512")
def test_loops_in_non_inlined_functions_use_512_bit_vectors_on_intel(python):
    """The boost of a small gamma shape is a loop with a quotient and no engine, inlined into a `jit_function`."""
    program = f"""
import runpy
namespace = runpy.run_path({__file__!r})
bodies = namespace["get_inner_loops"](namespace["gamma"].STANDARD_GAMMA, "f8", False)
print(max(body.count("vdivpd\\t%ymm") for body in bodies), max(body.count("vdivpd\\t%zmm") for body in bodies))
"""
    ymm_count, zmm_count = map(int, python(program, NUMBA_CPU_NAME="icelake-server").split())
    assert ymm_count < 4 <= zmm_count  # only a remainder, which is not interleaved, may use 256 bits
