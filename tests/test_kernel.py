import copy
import inspect
import itertools
import math

import numba
import numpy as np
import pytest
from numba.core.errors import TypingError

import samebits
from examples import monte_carlo
from samebits import kernel
from samebits.distributions.registry import UNIVARIATE_METHODS
from scripts.ptx.audit import find_inexact_instructions
from tests.cases import CASES, public_methods


def compile_fill(draw, **options):
    @numba.njit(**options)
    def fill(out, stream, parameters):
        for i in numba.prange(out.size):
            out[i] = draw(stream, i, *parameters)
        return out

    return fill


@pytest.mark.parametrize("options", [{}, {"fastmath": True}], ids=["strict", "fastmath"])
@pytest.mark.parametrize("method", UNIVARIATE_METHODS)
@pytest.mark.slow
def test_kernel_function_equals_array_api(method, options, rng):
    fill = compile_fill(getattr(kernel, method), **options)
    rng.position = 2**32 - 501
    for case in CASES:
        dtype = case.keywords.get("dtype")
        if case.method == method and (method != "integers" or (not dtype and case.arguments[1] < 2**63)):
            expected = case(copy.copy(rng), size=2000)
            arguments = (*case.arguments, np.dtype(dtype)) if dtype else case.arguments
            assert fill(np.empty_like(expected), rng.reserve(2000), arguments).tobytes() == expected.tobytes(), case


@numba.njit
def draw_gammas(stream, indices, labels, scales):
    out = np.empty(indices.size)
    for j in range(out.size):
        out[j] = kernel.gamma(kernel.child(stream, labels[j]), indices[j], 2.5, scale=scales[j])
    return out


RUN = np.arange(700)
READ_AHEAD_PATTERNS = {
    "stride 3": (3 * RUN, 0, 1.0),
    "stride 4": (4 * RUN, 0, 1.0),
    "repeated": (RUN // 3, 0, 1.0),
    "restarted": (RUN % 150, 0, 1.0),
    "descending": (RUN[::-1], 0, 1.0),
    "streams change": (RUN, RUN // 100 % 2, 1.0),
    "parameter changes": (RUN, 0, 1.0 + RUN // 100),
    "sign of zero changes": (RUN, 0, np.where(RUN < 50, 0.0, -0.0)),
}


@pytest.mark.parametrize("pattern", READ_AHEAD_PATTERNS.values(), ids=READ_AHEAD_PATTERNS)
def test_read_ahead_equals_array_api_for_any_order_of_calls(pattern, rng):
    indices, labels, scales = map(np.array, np.broadcast_arrays(*pattern))
    expected = np.empty(RUN.size)
    for j, (index, label, scale) in enumerate(zip(indices.tolist(), labels.tolist(), scales.tolist(), strict=True)):
        child = rng.child(label)
        child.position = index
        expected[j] = child.gamma(2.5, scale)
    assert draw_gammas(rng.reserve(0), indices, labels, scales).tobytes() == expected.tobytes()


def test_read_ahead_stops_at_the_end_of_the_reservation_and_of_the_stream(rng):
    fill = compile_fill(kernel.poisson)
    for first in (5, 2**64 - 101):
        rng.position = first
        expected = copy.copy(rng).poisson(17.0, 100).tolist()
        assert fill(np.empty(200, np.int64), rng.reserve(100), (17.0,)).tolist() == expected + [-1] * 100


def test_kernel_with_read_ahead_loads_from_numba_cache(python, tmp_path):
    (tmp_path / "user_kernel.py").write_text("""
import numba, samebits

@numba.njit(cache=True)
def sum_counts(stream):
    total = 0
    for i in range(500):
        total += samebits.kernel.poisson(stream, i, 17.0)
    return total
""")
    program = f"""
import sys; sys.path.insert(0, {str(tmp_path)!r})
import samebits, user_kernel
total = user_kernel.sum_counts(samebits.default_rng(1).reserve(500))
print(total == samebits.default_rng(1).poisson(17.0, 500).sum(), len(user_kernel.sum_counts.stats.cache_hits))
"""
    assert [python(program), python(program)] == ["True 0", "True 1"]


def test_prange_result_does_not_depend_on_thread_count(python):
    """It runs in a subprocess, since Numba's threads do not survive the forks of other tests."""
    program = """
import numba, numpy as np, samebits

@numba.njit(parallel=True, fastmath=True)
def fill(out, stream):
    for i in numba.prange(out.size):
        out[i] = samebits.kernel.beta(stream, i, 0.5, 2.0)
    return out

for threads in (1, 2, 3):
    numba.set_num_threads(threads)
    values = fill(np.empty(10_001), samebits.default_rng(1).reserve(10_001))
    print(np.array_equal(values, samebits.default_rng(1).beta(0.5, 2, 10_001)))
"""
    assert python(program, NUMBA_NUM_THREADS="3").split() == ["True"] * 3


def test_keywords_defaults_and_integer_arguments_equal_array_api(rng):
    @numba.njit
    def draw(s):
        floats = kernel.normal(s, 0), kernel.normal(s, 1, scale=3), kernel.random(s, 2, dtype=np.float32)
        return floats, kernel.integers(s, 3, 6), kernel.integers(s, 4, 1, 6, dtype=np.uint8, endpoint=True)

    reference_rng = copy.copy(rng)
    floats = reference_rng.normal(), reference_rng.normal(scale=3), reference_rng.random(dtype=np.float32)
    assert draw(rng.reserve(5)) == (floats, reference_rng.integers(6), reference_rng.integers(1, 7))
    assert rng.state == reference_rng.state
    assert list(inspect.signature(kernel.gamma).parameters) == ["stream", "i", "shape", "scale", "dtype"]


def test_child_sample_and_bijection_equal_array_api(rng):
    reference_rng, stream = copy.copy(rng), rng.reserve(3)
    for label in (5, -5, np.uint64(2**64 - 1)):
        assert kernel.normal(kernel.child(stream, label), 7) == rng.child(label).normal(size=8)[7]
    out = np.empty(50, np.int64)
    kernel.sample_into(stream, 0, 10**18, out)
    assert out.tolist() == list(reference_rng.iter_sample(10**18, 50))
    for i, n in [(1, 256), (2, 257)]:
        order = reference_rng.bijection(n)
        assert [kernel.bijection(stream, i, n, index) for index in range(n)] == list(order)
        assert kernel.bijection(stream, i, n, order[9], inverse=True) == 9


def test_invalid_arguments_give_invalid_result(rng):
    stream, out = rng.reserve(2), np.zeros(4, np.int64)
    floats = [kernel.gamma(stream, 0, -1.0), kernel.gamma(stream, 0, math.nan), kernel.gamma(stream, 2, 1.0)]
    assert np.isnan(floats).all()
    assert [kernel.zipf(stream, 0, 1.0), kernel.zipf(stream, -1, 2.0), kernel.bijection(stream, 0, 5, 5)] == [-1] * 3
    assert kernel.zipf(kernel.child(stream, 0), -2, 2.0) == -1
    assert kernel.binomial(stream, 0, np.uint64(2**63), 0.5) == -1
    assert [kernel.integers(stream, 0, 7, high) for high in (7, -(2**63))] == [7, 7]
    kernel.sample_into(stream, 0, 3, out)
    assert out.tolist() == [-1] * 4


@pytest.mark.parametrize(
    ("dtype", "minimum", "maximum"),
    [(np.int8, -128, 127), (np.bool_, 0, 1), (np.int64, -(2**63), 2**63 - 1), (np.uint64, 0, 2**64 - 1)],
)
def test_integers_equal_array_api_or_give_clamped_low(dtype, minimum, maximum, rng):
    stream = copy.copy(rng).reserve(1)
    bounds = [-(2**63), -129, -128, -1, 0, 1, 2, 127, 128, 200, 2**63 - 1, 2**63, 2**63 + 1, 2**64 - 1]
    for low, high, endpoint in itertools.product(bounds, bounds, (False, True)):
        is_valid = minimum <= low <= high - (not endpoint) <= maximum
        expected = copy.copy(rng).integers(low, high, dtype=dtype, endpoint=endpoint) if is_valid else low
        actual = kernel.integers(stream, 0, low, high, dtype, endpoint)
        assert actual == min(max(int(expected), minimum), maximum), (low, high, endpoint)


@pytest.mark.parametrize(("dtype", "max_size", "invalid_result"), [(np.int32, 2**31, -1), (np.uint8, 256, 255)])
def test_sample_into_narrow_out_never_truncates(dtype, max_size, invalid_result, rng):
    stream, out = copy.copy(rng).reserve(1), np.zeros(5, dtype)
    kernel.sample_into(stream, 0, max_size, out)
    assert out.tolist() == list(rng.iter_sample(max_size, 5))
    for n in (max_size + 1, 10**12, -1):
        out[:] = 0
        kernel.sample_into(stream, 0, n, out)
        assert out.tolist() == [invalid_result] * 5


@pytest.mark.parametrize(
    ("call", "name"),
    [
        ("child(stream, 1.5)", "label"),
        ("child((1, 2, 3, 4), 1)", "stream"),
        ("random(stream, 0.5)", "i"),
        ("normal(stream, 0, 1j)", "loc"),
        ("binomial(stream, 0, 2.5, 0.5)", "n"),
        ("poisson(stream, 0, 1.0, np.int8)", "dtype"),
        ("integers(stream, 0, 2.5)", "low"),
        ("integers(stream, 0, 0, 2.5)", "high"),
        ("integers(stream, 0, 0, 9, np.float32)", "dtype"),
        ("bijection(stream, 0, 9.5, 1)", "n"),
        ("bijection(stream, 0, 9, 1.5)", "index"),
        ("sample_into(stream, 0, 9.5, np.zeros(2, int))", "n"),
        ("sample_into(stream, 0, 9, np.zeros(2, np.float32))", "out"),
        ("sample_into(stream, 0, 9, np.zeros((2, 2), int))", "out"),
    ],
)
def test_argument_of_wrong_type_raises_typing_error(call, name, rng):
    with pytest.raises(TypingError, match=rf"expected .*, got {name}\b"):
        eval(f"kernel.{call}", {"kernel": kernel, "np": np, "stream": rng.reserve(1)})


def test_cuda_kernel_checks_argument_types_and_narrow_dtypes(rng):
    from tests.backends.cuda.test_ptx import run_user_kernel

    def draw(out, stream, parameters):
        label, n = parameters
        child = kernel.child(stream, label)
        kernel.sample_into(child, 0, n, out[0])
        out[0, 0] = kernel.integers(child, 0, 7, n, dtype=np.int8)

    out, stream = np.zeros((1, 3), np.int32), rng.reserve(0)
    run_user_kernel(draw, out, stream, (5, 128), False)
    assert out[0].tolist() == [rng.child(5).integers(7, 128), *list(rng.child(5).iter_sample(128, 3))[1:]]
    run_user_kernel(draw, out, stream, (5, 10**12), False)
    assert out[0].tolist() == [7, -1, -1]
    with pytest.raises(TypingError, match="expected an integer, got label of type float64"):
        run_user_kernel(draw, out, stream, (1.5, 128), False)


def test_signatures_match_registry_and_generator():
    assert {name for name in vars(kernel) if name in public_methods()} == {*UNIVARIATE_METHODS, "child", "bijection"}
    for method, entry in UNIVARIATE_METHODS.items():
        actual = inspect.signature(getattr(kernel, method)).parameters
        expected = inspect.signature(getattr(samebits.Generator, method)).parameters
        assert list(actual)[: 3 + len(entry.parameter_names)] == ["stream", "i", *entry.parameter_names, "dtype"]
        assert entry.default_dtype is expected["dtype"].default
        for name in entry.parameter_names:
            assert actual[name].default == expected[name].default
            assert (actual[name].annotation is kernel.Real) == (entry.distribution.parameters[name].dtype is np.float64)


def test_calls_with_jit_disabled_equal_array_api(python):
    program = """
import numba, numpy as np, samebits
from samebits import kernel

@numba.njit
def draw(stream, out):
    kernel.sample_into(stream, 0, 100, out)
    uniform = kernel.random(kernel.child(stream, 7), 0, dtype=np.float32)
    return kernel.mul(uniform, np.float32(2)), kernel.integers(stream, 1, high=9, low=2)

rng, out = samebits.default_rng(1), np.empty(3, np.int64)
actual = draw(samebits.default_rng(1).reserve(2), out)
print(out.tolist() == list(rng.iter_sample(100, 3)), end=" ")
print(actual == (2 * rng.child(7).random(dtype="f4"), rng.integers(2, 9)))
"""
    assert python(program, NUMBA_DISABLE_JIT="1") == "True True"


def test_example_equals_array_api():
    rng, paths = samebits.default_rng(1), 50
    payoffs = numba.njit(lambda stream: [monte_carlo.compute_payoff(stream, path) for path in range(paths)])(
        rng.reserve(0)
    )
    for path, payoff in enumerate(payoffs):
        steps = rng.child(path).lognormal(monte_carlo.DRIFT, monte_carlo.VOLATILITY, monte_carlo.STEPS)
        assert payoff == max(np.cumprod(np.r_[100, steps]).max() - 100, 0)


def test_example_runs_and_compiles_for_cuda(python):
    assert "CPU" in python("import runpy; runpy.run_path('examples/monte_carlo.py', run_name='__main__')")
    from tests.backends.cuda.test_ptx import CAPABILITY, assemble_cubin, compile_user_kernel, cuda

    argument_types = (numba.float64[::1], numba.typeof(samebits.default_rng(1).reserve(0)))
    ptx = compile_user_kernel(monte_carlo.create_gpu_kernel(cuda), argument_types)
    assert find_inexact_instructions(ptx) == []
    assert assemble_cubin(ptx, CAPABILITY).startswith(b"\x7fELF")
