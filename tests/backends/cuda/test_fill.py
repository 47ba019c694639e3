"""Distributions on a GPU give the CPU's bytes, for any layout of the output, the parameters and the positions."""

import numpy as np
import pytest

import samebits
from samebits import golden
from samebits.backends.protocol import Locations
from samebits.distributions.base import COUNT, INT64, Distribution
from samebits.distributions.operations import split_context
from samebits.distributions.poisson import POISSON
from samebits.engines.philox import Philox
from samebits.jit.decorators import jit_inline
from samebits.jit.expressions import map_elements
from samebits.validation.devices import get_backend

SAMPLE_POISSON = POISSON.sampler


@pytest.mark.parametrize(
    "call",
    [
        "random(n, 'f4')",
        "standard_normal(n)",
        "standard_normal(n, 'f4')",
        "integers(0, 2**28 - 10**7, n)",
        "integers(0, 100, n, 'u1')",
        "standard_gamma(1.0, n)",
        "poisson(100, n)",
    ],
)
def test_fill_at_any_offset_and_size_equals_cpu(call, pair):
    for position in (0, 1, 2, 3, 7, 2**34 - 2, 2**64 - 5003):
        for n in (0, 1, 3, 4, 9, 5001):
            pair.gpu.position = pair.cpu.position = position
            pair.assert_equal(f"rng.{call}", n=n)


@pytest.mark.parametrize("dtype", ["f4", "f8"])
@pytest.mark.parametrize(
    "view", ["[1:]", "[2:-1]", "[::3]", "[::-1]", ".reshape(20, 10).T", ".reshape(20, 10)[:, 1:8]"]
)
def test_fill_of_strided_view_writes_only_the_view(view, dtype, pair):
    pair.assert_equal(
        f"[base := array(np.ones(200, dtype)), rng.standard_normal(dtype=dtype, out=base{view})][0]", dtype=dtype
    )


@pytest.mark.parametrize("geometry", [(1, 1), (1, 32), (7, 37), (32, 256)])
def test_launch_geometry_does_not_change_values(geometry, host_gpu):
    host_gpu.geometry = geometry
    for draw in (lambda rng: rng.standard_gamma(1.0, 40_961), lambda rng: rng.dirichlet([0.5, 2.0], 999)):
        assert np.array_equal(draw(samebits.default_rng(3, device="cuda")).get(), draw(samebits.default_rng(3)))


@pytest.mark.parametrize("method", ["normal", "integers", "gamma", "binomial", "hypergeometric", "truncated_normal"])
def test_array_parameters_across_all_branches_equal_cpu(method, pair):
    calls = [
        case["arguments"]
        for case in golden.load_cases(core=True)
        if case["method"] == method and len(case["keywords"]) == 1 and case["engine"] == "philox"
    ]
    columns = [np.tile(column, 51) for column in zip(*(call for call in calls if call[1] != 2**63), strict=True)]
    pair.assert_equal(f"rng.{method}(*columns)", columns=columns)
    pair.assert_equal(f"rng.{method}(*map(array, columns))", columns=columns)


@pytest.mark.parametrize(
    "call",
    [
        "standard_normal(2**20 + 1, 'f4')",
        "normal(array(np.arange(3.0)), array(np.arange(1, 51)[:, None]))",
        "normal(array(np.arange(70.0))[::-2], 2.0, (3, 35))",
        "normal(loc := array(np.arange(99.0)), 1.0, out=loc[::-1])",
        "exponential(array(np.float32([1e-40, 1])))",
        "exponential(array(np.float16([6e-8, 1])))",
        "exponential(np.array([1, 2], '>f8'))",
        "poisson(array(np.linspace(0, 300, 999)))",
        "binomial(array(np.arange(99.0)), 0.25)",
        "negative_binomial(90.0, 0.42, 999)",
        "bernoulli(0.3, 999)",
        "choice(3, 999, p=array([0.2, 0.3, 0.5]))",
        "choice(9000, 99_999, p=samebits.Weights(array(np.arange(9000) % 7 * np.arange(9000.0) ** 3)))",
        "choice(3, 999, p=samebits.Weights.from_log(array([0.0, -1e30, 1.0])))",
    ],
)
def test_univariate_call_equals_cpu(call, pair):
    pair.assert_equal(f"rng.{call}")


@pytest.mark.parametrize(
    "call",
    [
        "dirichlet([1, 2], out=array(np.zeros((2, 9), 'f4')).T, dtype='f4')",
        "dirichlet([0.01] * 3, 1000, dtype='f4')",
        "dirichlet(array([0.5, 2.0, 0.0]), 9)",
        "dirichlet(array([[0.5, 2.0, 0.0], [0.01, 0.3, 0.9], [1e300, 1, 3e299]]), (9, 3))",
        "multivariate_normal(array([[1.0, 2, 3], [0, -5, 9]]), [[1.0, 1, 0], [1, 1, 0], [0, 0, 2]], (9, 2))",
        "multinomial([[2], [500]], [[0.5, 0.5], [0.1, 0.9]])",
        "multinomial(array([[2], [500]]), array([[0.5, 0.5], [0.1, 0.9]]))",
        "multivariate_hypergeometric(array([900, 8, 0, 400]), 600, 9)",
        "multivariate_normal(array(np.arange(10.0)), array(np.eye(10) * 0.3 + 0.7), 9)",
        "multivariate_normal(array([1.0, 2, 3]), array([[1.0, 1, 0], [1, 1, 0], [0, 0, 2]]), 9)",
    ],
)
def test_multivariate_call_equals_cpu(call, pair):
    pair.assert_equal(f"rng.{call}")


@pytest.mark.parametrize(
    "call",
    [
        *(
            f"lazy.normal(size=(10**6 + 1, 10**6 + 1))[{key}]"
            for key in (
                "5:37, 3:36",
                "9:0:-2, :20",
                ":30, 7",
                "3, 99:0:-3",
                "array([5, -1, 5]), 3:40",
                "[1, 2], [3, 4]",
            )
        ),
        "lazy.standard_gamma(1.0, (99, 101))[3:50, 5:77]",
        "lazy.normal(array(np.arange(101.0)), size=(99, 101))[3:50, 5:77]",
        "lazy.dirichlet([1, 2, 3], (99, 9))[3:50, 2, 1:]",
        "keyed(array([5, -1, 2**62])).normal()",
        "keyed(array(np.arange(50, dtype='u2'))[::2]).normal(size=19)",
        "keyed(array([5, -1, 2**62])).child('a', 1).normal()",
        "keyed(['a', 7]).poisson(4, (3, 5))",
        "keyed(array([1, 2])).normal(array([[1.0], [2.0]]), size=3)",
        "keyed(array([1, 2])).multinomial(5, [0.5, 0.5])",
    ],
)
def test_lazy_or_keyed_draw_equals_cpu(call, pair):
    pair.assert_equal(f"rng.{call}")


@pytest.mark.parametrize(
    "call", ["normal()", "normal(size=19)", "multinomial(5, [0.5, 0.5])", "sample(50, 3, size=2)", "permutation(5)"]
)
def test_keyed_draw_with_position_vector_equals_cpu(call, pair):
    on_gpu, on_cpu = pair.gpu.keyed(pair.to_device([1, 2, 3])), pair.cpu.keyed([1, 2, 3])
    for positions in (np.array([7, 0, 2**63 + 1], np.uint64), np.array([1, 2, 3])):
        on_gpu.position, on_cpu.position = pair.to_device(positions), positions
        assert np.array_equal(eval(f"on_gpu.{call}").get(), eval(f"on_cpu.{call}"))
        assert np.array_equal(on_gpu.position, on_cpu.position)


@pytest.mark.parametrize("call", ["standard_normal(999)", "keyed(array([1, -2])).integers(2**28 - 10**7, size=99)"])
def test_ars_draw_equals_cpu(call, pair):
    pair.assert_equal(f"samebits.default_rng(3, engine='ars7', device=rng.device).{call}")


def test_keyed_chacha20_draw_equals_cpu(pair):
    pair.assert_equal(
        "samebits.default_rng(2**200, engine='chacha20', device=rng.device).keyed(array([1, 2])).random(9)"
    )


@jit_inline
def subtract(a, b):
    return a - b


@jit_inline
def sample_skellam(context, a, b):
    return map_elements(
        subtract, SAMPLE_POISSON(split_context(context, 1), a), SAMPLE_POISSON(split_context(context, 2), b)
    )


def test_second_inversion_of_a_sampler_does_not_use_the_table_of_the_first(pair):
    mean = COUNT._replace(dtype=np.float64)
    skellam = Distribution(sample_skellam, {"a": mean, "b": mean}, output=INT64, uses_inversion=True)
    outputs = []
    for backend in (get_backend("cuda", None), get_backend("cpu", 1)):
        with backend.activate():
            outputs.append(backend.allocate(999, np.dtype(np.int64)))
            backend.fill(skellam, (3.0, 50.0), outputs[-1], Locations(Philox(1, 2), 0))
    assert np.array_equal(outputs[0].get(), outputs[1])


def test_invalid_parameter_raises_and_changes_nothing(pair):
    state, out = pair.gpu.state, pair.to_device(np.zeros(3))
    for scale, shown in [(-1, "-1"), ([1, -2, -3], "-2"), (pair.to_device([1, np.nan, -1]), "nan")]:
        with pytest.raises(ValueError, match=f"scale.*{shown}"):
            pair.gpu.normal(0, scale, out=out)
    with pytest.raises(ValueError, match="scale"):
        pair.gpu.normal(0, -1, 3)
    assert pair.gpu.state == state
    assert not out.any()
