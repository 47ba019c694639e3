import copy
import pickle

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra import numpy as hnp

import samebits
from tests.cases import CASES, MULTIVARIATE_CASES, Case

ONE_CASE_PER_METHOD = {(case.method, case.keywords.get("dtype")): case for case in reversed(CASES + MULTIVARIATE_CASES)}
shapes = hnp.array_shapes(min_dims=0, max_dims=3, min_side=0, max_side=5) | st.tuples(
    st.integers(1, 4), st.integers(30, 90)
)


@st.composite
def mixed_indices(draw, shape):
    """Index arrays among slices, integers, new axes and an ellipsis."""
    key = []
    for n in shape:
        arrays = hnp.arrays(int, st.sampled_from([(2,), (1,), (3, 1)]), elements=st.integers(-n, n - 1))
        key.append(draw(st.slices(n) | st.integers(-n, n - 1) | arrays))
    for extra in draw(st.lists(st.sampled_from([None, ...]), max_size=2, unique=True)):
        key.insert(draw(st.integers(0, len(key))), extra)
    return tuple(key)


def indices(shape):
    basic = hnp.basic_indices(shape, allow_newaxis=True)
    return basic | mixed_indices(shape) | hnp.arrays(bool, shape[:2]) if shape and all(shape) else basic


def assert_lazy_equals_eager(case, shape, data):
    eager, lazy = samebits.default_rng(1), samebits.default_rng(1)
    eager.position = lazy.position = data.draw(st.sampled_from([0, 3, 2**32 - 7, 2**64 - 1000]))
    expected, array = case(eager, size=shape), case(lazy.lazy, size=shape)
    assert eager.state == lazy.state
    assert (array.shape, array.dtype) == (expected.shape, expected.dtype)
    key = data.draw(indices(expected.shape))
    assert np.shape(array[key]) == np.shape(expected[key])
    assert array[key].tobytes() == expected[key].tobytes()


@pytest.mark.parametrize("case", ONE_CASE_PER_METHOD.values(), ids=str)
@given(shape=hnp.array_shapes(max_dims=3), data=st.data())
@pytest.mark.slow
def test_lazy_read_of_every_method_equals_eager_draw(case, shape, data):
    assert_lazy_equals_eager(case, shape, data)


@pytest.mark.parametrize(
    "case",
    [Case("normal", (1.0, 2.0), None), Case("integers", (7, 2**28 - 10**7), None), MULTIVARIATE_CASES[0]],
    ids=str,
)
@settings(max_examples=500)
@given(shape=shapes, data=st.data())
def test_lazy_read_with_any_shape_and_index_equals_eager_draw(case, shape, data):
    assert_lazy_equals_eager(case, shape, data)


@settings(max_examples=200)
@given(shape=shapes.filter(all), data=st.data())
def test_lazy_read_with_array_parameters_equals_eager_draw(shape, data):
    parameter_shape = data.draw(st.integers(0, len(shape)).map(lambda skip: shape[skip:]))
    parameter_shape = tuple(data.draw(st.sampled_from([1, n])) for n in parameter_shape)
    values = np.arange(np.prod(parameter_shape, dtype=int)).reshape(parameter_shape)
    assert_lazy_equals_eager(Case("normal", (values, 2.0), None), shape, data)
    pvals = np.stack([values + 1, values * 0 + 1], -1) / (values[..., None] + 2)
    assert_lazy_equals_eager(Case("multinomial", (values + 5, pvals), None), shape, data)


def test_huge_lazy_array_copies_parameters_and_pickles_without_values(rng):
    reference_rng, loc = copy.copy(rng), np.arange(4.0)
    array = rng.lazy.normal(loc, size=(2**30, 2**30, 4))
    loc[:] = 9
    assert rng.position == array.size == 2**62
    reference_rng.position = 2**62 - 8
    expected = reference_rng.normal(np.arange(4.0), size=(2, 4))
    assert len(pickle.dumps(array)) < 600
    assert np.array_equal(pickle.loads(pickle.dumps(array))[-1, -2:], expected)


def test_small_lazy_blocks_equal_reads_by_index_arrays(rng):
    rng.position = 2**64 - 2**62 - 1
    array = rng.lazy.normal(1, 2, size=(2**20, 2**21, 2**21))
    for key in (
        np.s_[-1:, -1:, -3:],
        np.s_[-2:, -2:, -2:],
        np.s_[5 :: 2**19, 7 :: 2**70, 9:40:3],
        np.s_[:2, 1:2, 4::-1],
    ):
        axes = [np.array(range(length)[item]) for length, item in zip(array.shape, key, strict=True)]
        assert np.array_equal(array[key], array[np.ix_(*axes)])
    assert array[np.int64(-1), -1, -1] == array[[-1], -1, -1][0]


def test_large_lazy_slices_equal_eager_draw(rng):
    expected, array = copy.copy(rng).gamma(0.5, size=(6, 10**5)), rng.lazy.gamma(0.5, size=(6, 10**5))
    assert np.array_equal(array, expected)
    for key in (np.s_[::2], np.s_[:, 5:60_000], np.s_[:, ::-1]):
        assert np.array_equal(array[key], expected[key])


def test_lazy_read_on_gpu_equals_cpu(host_gpu):
    arrays = [samebits.default_rng(1, device=device).lazy for device in ("cuda", "cpu")]
    for draw in (lambda lazy: lazy.normal([1, 2, 3], size=(9, 3)), lambda lazy: lazy.dirichlet([1, 2, 3], 9)):
        on_gpu, on_cpu = map(draw, arrays)
        assert np.array_equal(on_gpu[::2, [2, 0]].get(), on_cpu[::2, [2, 0]])


def test_invalid_lazy_arguments_raise_without_advancing(rng, assert_raises_without_advancing):
    assert_raises_without_advancing(lambda: rng.lazy.normal(0, -1, 10), "scale")
    assert_raises_without_advancing(lambda: rng.lazy.normal(size=2**62 + 1), "size")
    assert_raises_without_advancing(lambda: rng.lazy.normal([1, 2], size=3), "broadcast")
    assert_raises_without_advancing(lambda: rng.lazy.normal(out=np.empty(3)), "out")
    assert_raises_without_advancing(lambda: rng.lazy.permutation(5), "use bijection", AttributeError)
    assert_raises_without_advancing(lambda: rng.lazy.bytes(5), "use lazy.integers")
    array = rng.lazy.random((3, 4))
    for key in (3, (0, -5), (0, 0, 0), 0.5, "a", ([0, 1], [0, 1, 2]), np.ones(4, bool), (..., ...), True):
        assert_raises_without_advancing(lambda key=key: array[key], "ind|mask", IndexError)


@pytest.mark.parametrize("bounds", [([-1e18, 0], 10), (0, [2**63, 5])])
def test_lazy_integers_with_mixed_bounds_equal_eager_draw(bounds, rng):
    assert copy.copy(rng).lazy.integers(*bounds)[0] == rng.integers(*bounds)[0]
