import copy
import pickle

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

import samebits
import samebits.trace
from tests.api.test_lazy import ONE_CASE_PER_METHOD
from tests.statistics import assert_independent

labels = st.lists(st.integers(-(2**63), 2**63 - 1), max_size=9) | st.lists(
    st.integers(-9, 2**64 - 1) | st.text(), max_size=5
)


@pytest.mark.parametrize("case", ONE_CASE_PER_METHOD.values(), ids=str)
@given(ids=labels, sizes=st.lists(st.sampled_from([2, 5, (2, 3)]), min_size=1, max_size=2))
@pytest.mark.slow
def test_successive_keyed_draws_equal_child_draws(case, ids, sizes):
    rng = samebits.default_rng(1)
    keyed, children = rng.keyed(ids), [rng.child(label) for label in ids]
    for size in sizes:
        assert case(keyed, size=size).tolist() == [case(child, size=size).tolist() for child in children]
    assert rng.position == 0


@pytest.mark.parametrize(
    "call",
    [
        *(
            f"{method}size={size})"
            for method in ("normal(1, 2, ", "poisson(3, ")
            for size in (None, 0, 1, 2000, 70_000)
        ),
        *["dirichlet([1, 2])", "bytes(5)", "choice(9)", "choice(['a', 'bc'], 4, p=[0.3, 0.7])", "sample(10**9, 3)"],
        *["sample('abcdef', 2)", "permutation(6)", "permuted([[1, 2], [3, 4]], axis=1)"],
    ],
)
def test_keyed_call_with_mixed_ids_equals_child_calls(call, rng):
    ids = [10, "a", -3]
    keyed, children = rng.keyed(ids), [rng.child(label) for label in ids]
    for _ in range(2):
        assert np.array_equal(eval(f"keyed.{call}"), [eval(f"child.{call}") for child in children])
    assert keyed.position == children[0].position


@pytest.mark.parametrize("count", [0, 3, 1500])
@pytest.mark.parametrize(
    "call",
    [
        *(f"permutation({x})" for x in (0, 1, 8, 25, "[[1, 2], [3, 4]], axis=1")),
        *(f"sample({n}, {k}, keep_order={keep})" for n, k in [(9, 0), (9, 7), (10**12, 5)] for keep in (0, 1)),
        *["sample(9, 2, size=2)", "sample(3, 2, weights=[1, 2, 3])", "sample(range(5, 50, 3), 4)"],
        *["choice(range(5, 50, 3))", "choice(9, replace=False)", "choice(9, (2, 2), replace=False, shuffle=False)"],
        *["choice(np.arange(24).reshape(2, 3, 4), axis=1)", "choice(np.arange(24).reshape(2, 3, 4), (5, 1), axis=2)"],
    ],
)
def test_keyed_sample_with_any_id_count_equals_child_samples(call, count, rng):
    keyed, reference_child = rng.keyed(np.arange(count)), rng.child("model")
    keyed.position = reference_child.position = 2**32 - 1
    values = eval(f"keyed.{call}")
    assert values.shape == (count, *np.shape(eval(f"reference_child.{call}")))
    assert keyed.position == reference_child.position
    for label in range(count)[::7]:
        child = rng.child(label)
        child.position = 2**32 - 1
        assert np.array_equal(values[label], eval(f"child.{call}"))


def create_children(rng, ids, positions):
    children = [rng.child(label) for label in ids]
    for child, position in zip(children, positions, strict=True):
        child.position = position
    return children


@pytest.mark.parametrize(
    "call",
    [
        *(f"normal(1, 2, size={size})" for size in (None, 0, 1, (2, 3), 500, 70_000)),
        *["dirichlet([1, 2])", "dirichlet([1, 2], 3)", "bytes(5)", "choice(9)", "permutation(6)", "permutation(30)"],
        *["sample(10**9, 3)", "sample(10**9, 9000)", "sample(9, 2, size=2)", "sample(9, 2, size=20)"],
        *["sample(3, 2, weights=[1, 2, 3])", "permuted(np.eye(3), axis=1)", "bijection(99)", "iter_sample(99, 4)"],
    ],
)
def test_keyed_call_with_position_vector_equals_child_calls(call, rng):
    ids, positions = range(9), [5, 0, 2**32 - 1, 2**63, 2**64 - 200_000, 1, 2, 3, 5]
    keyed, children = rng.keyed(ids), create_children(rng, ids, positions)
    keyed.position = positions
    for _ in range(2):
        for row, expected in zip(eval(f"keyed.{call}"), [eval(f"child.{call}") for child in children], strict=True):
            assert np.array_equal(*((list(row), list(expected)) if np.iterable(expected) else (row, expected)))
    assert keyed.position.tolist() == [child.position for child in children]


@pytest.mark.parametrize(
    "container", [tuple, np.int32, np.float64, pd.Series, lambda x: np.array(x[::-1], ">u2")[::-1]]
)
def test_position_vector_is_copied_from_any_container(container, rng):
    keyed = rng.keyed([1, 2, 3])
    keyed.position = container([4, 0, 9])
    assert (keyed.position.tolist(), keyed.position.dtype) == ([4, 0, 9], np.uint64)
    assert repr(keyed) == "<samebits.Keyed: 3 ids at positions [4, 0, 9]>"
    with pytest.raises(ValueError, match="read-only"):
        keyed.position[0] = 1
    keyed.position = 4
    assert repr(keyed) == "<samebits.Keyed: 3 ids at position 4>"
    assert keyed.random().tolist() == [child.random() for child in create_children(rng, [1, 2, 3], [4] * 3)]


def test_failed_call_or_assignment_keeps_position_vector(rng):
    keyed, positions = rng.keyed([1, 2]), [3, 2**64 - 3]
    keyed.position = positions
    for invalid in ([1], [[1, 2]], [1, -1], [1, 2**64], [1, 1.5], [1, None], [True, False], True, "12", -1):
        with pytest.raises((TypeError, ValueError), match="position"):
            keyed.position = invalid
    with pytest.raises(ValueError, match="position as floats that may have lost digits"):
        keyed.position = np.array([2**60, 0], np.uint64) + np.array([1, 1], np.int64)
    for call in ("random(3)", "sample(9, 2, size=3)", "normal(0, -1)", "sample(UnreadableList([1, 2]), 1)"):
        with pytest.raises((ValueError, ZeroDivisionError), match=r"position \+ count|scale|division"):
            eval(f"keyed.{call}")
    assert keyed.position.tolist() == positions
    keyed.random(2)
    assert keyed.position.tolist() == [5, 2**64 - 1]


class UnreadableList(list):
    def __getitem__(self, index):
        return 1 / 0


@pytest.mark.parametrize("id_count", [2, 300])
def test_trace_records_position_vector(id_count, rng, tmp_path):
    def run(generator, last_position):
        keyed = generator.keyed(range(id_count))
        keyed.position = [2**60 + 9] * (id_count - 1) + [last_position]
        keyed.sample(["a", "b"], 1)
        return generator.trace

    trace = run(samebits.trace.record(rng), 2**60)
    assert trace[0].position == [2**60 + 9, 2**60] if id_count == 2 else isinstance(trace[0].position, str)
    trace.save(tmp_path / "trace.json")
    loaded = samebits.trace.Trace.load(tmp_path / "trace.json")
    assert samebits.trace.first_difference(trace, run(loaded.replay(), 2**60)) is None
    with pytest.raises(samebits.trace.ReplayError, match="has other values"):
        run(loaded.replay(), 2**60 + 1)


@pytest.mark.parametrize("call", ["permutation(8)", "sample(500, 8)"])
def test_keyed_sample_on_many_threads_equals_child_samples(call, monkeypatch):
    monkeypatch.setattr("samebits.backends.cpu.runtime.threads.get_available_cpu_count", lambda: 3)
    values = eval(f"samebits.default_rng(1).keyed(np.arange(10**5)).{call}")
    for label in (0, 40_000, 10**5 - 1):
        assert np.array_equal(values[label], eval(f"samebits.default_rng(1).child({label}).{call}"))


def test_keyed_parameters_broadcast_against_ids_and_size(rng):
    loc, scale, ids = np.arange(3.0), np.arange(1.0, 5), [7, 8, 9]
    assert rng.keyed(ids).normal(loc).tolist() == [rng.child(i).normal(m) for i, m in zip(ids, loc, strict=True)]
    expected = [rng.child(i).normal(m, scale) for i, m in zip(ids, loc, strict=True)]
    assert np.array_equal(rng.keyed(ids).normal(loc[:, None], scale, 4), expected)
    assert np.array_equal(rng.keyed(ids).normal(loc[:, None], scale, out=np.empty((4, 3)).T), expected)
    assert np.array_equal(
        rng.keyed(ids).multinomial(ids, [0.5, 0.5]), [rng.child(i).multinomial(i, [0.5, 0.5]) for i in ids]
    )


@pytest.mark.parametrize("ids", [[10, 2**53 + 1, -4], ["x", "é", "10"]])
@pytest.mark.parametrize(
    "container",
    [tuple, np.array, pd.Series, pd.array, pd.Categorical, pl.Series, pa.array, lambda x: pa.chunked_array([x])],
)
def test_ids_in_any_container_select_the_same_children(container, ids, rng):
    assert rng.keyed(container(ids)).random().tolist() == [rng.child(label).random() for label in ids]


def test_keyed_values_depend_only_on_their_id(rng):
    assert np.array_equal(
        rng.keyed([10, 20, 30, 40]).normal(size=16)[[3, 0]], rng.keyed(np.uint8([40, 10])).normal(size=16)
    )
    u = stats.norm.cdf(rng.keyed(np.arange(200_000)).normal(size=16))
    for lag in range(-2, 3):
        assert_independent(u[::2, 2:14].ravel(), u[1::2, 2 + lag : 14 + lag].ravel())


@pytest.mark.parametrize("count", [0, 3, 700])
@pytest.mark.parametrize("labels", [("split",), (-1,), (2**64 - 1, b"", ("é", 3))], ids=str)
def test_keyed_child_equals_children_of_each_id_at_position_0(labels, count, rng, monkeypatch):
    monkeypatch.setattr("samebits.validation.ids._BATCH_SIZE", 600)
    keyed = rng.keyed(range(count))
    keyed.position = np.arange(count)
    assert keyed.child(*labels).random().tolist() == [rng.child(i, *labels).random() for i in range(count)]
    assert np.array_equal(keyed.position, np.arange(count))
    keyed.position = 0
    assert keyed.random().tolist() == [rng.child(i).random() for i in range(count)]


def test_keyed_children_with_different_labels_are_independent(rng, assert_raises_without_advancing):
    keyed = rng.keyed(np.arange(100_000))
    assert_independent(keyed.child("a").random(), keyed.child("b").random())
    assert_independent(keyed.child(0).random(), keyed.random())
    assert_raises_without_advancing(lambda: keyed.child(["a"]), "label")


@pytest.mark.parametrize("position", [4, [2**63 + 1, 2]])
def test_keyed_copies_advance_independently(position, rng):
    keyed = rng.keyed([1, "a"])
    keyed.position = position
    keyed.random(3)
    copies = [pickle.loads(pickle.dumps(keyed)), copy.copy(keyed)]
    expected = keyed.random(2)
    assert all(np.array_equal(reference_rng.random(2), expected) for reference_rng in copies)


def test_keyed_draw_on_gpu_equals_cpu(host_gpu):
    on_gpu, on_cpu = (samebits.default_rng(1, device=device).keyed([5, "a"]) for device in ("cuda", "cpu"))
    assert np.array_equal(on_gpu.normal(size=40).get(), on_cpu.normal(size=40))


@pytest.mark.parametrize(
    "ids",
    [
        [1, None],
        [1.0, np.nan],
        pd.array([1, None]),
        pd.Series(["a", None]),
        pa.array([1, None]),
        pl.Series(["a", None]),
        np.ma.masked_equal([1, 2], 2),
    ],
    ids=type,
)
def test_missing_id_raises_with_its_index(ids, rng, assert_raises_without_advancing):
    assert_raises_without_advancing(lambda: rng.keyed(ids), r"missing id, got ids\[1\]")


def test_invalid_keyed_arguments_raise_without_advancing(rng, assert_raises_without_advancing):
    for ids in (
        "abc",
        5,
        {1, 2},
        [1.5],
        [2**64],
        np.ones((2, 2), int),
        np.array([2.0**60]),
        [[1]],
        np.array(["2020"], "M8[Y]"),
    ):
        assert_raises_without_advancing(lambda ids=ids: rng.keyed(ids), "ids")
    keyed = rng.keyed([1, 2])
    for call in (lambda: keyed.normal(0, [1, -1]), lambda: keyed.normal([1, 2, 3]), lambda: keyed.sample(3, 4)):
        assert_raises_without_advancing(call, "scale|loc|population")
    assert keyed.position == 0
    assert_raises_without_advancing(lambda: keyed.shuffle([1]), "use permutation", AttributeError)


def test_keyed_elements_keep_their_dtype_and_mask(rng, assert_raises_without_advancing):
    for population in (np.array([1, 2, 3, "a"], object), np.array([2**60 + 1, 2**63 + 1], object)):
        assert rng.keyed(range(12)).choice(population).tolist() == [rng.child(i).choice(population) for i in range(12)]
    masked = np.ma.masked_equal([1, -999, 3], -999)
    assert [row.tolist() for row in rng.keyed([1, 2]).sample(masked, 3)] == [[1, None, 3]] * 2
    assert_raises_without_advancing(lambda: rng.keyed([1, 2]).permuted([1, 2], out=np.empty(2, int)), "out")


def test_keyed_pickle_with_read_only_buffers_samples_equally(rng):
    buffers, keyed = [], rng.keyed([7])
    saved = pickle.dumps(keyed, protocol=5, buffer_callback=buffers.append)
    loaded = pickle.loads(saved, buffers=[bytes(buffer.raw()) for buffer in buffers])
    assert np.array_equal(loaded.sample(50, 3), keyed.sample(50, 3))
    assert np.array_equal(loaded.permutation(5), keyed.permutation(5))


def test_long_permutations_at_different_positions_equal_those_of_the_children(rng):
    keyed = rng.keyed([0, 1])
    keyed.position = [3, 9]
    for label, (position, actual) in enumerate(zip([3, 9], keyed.permutation(2**18), strict=True)):
        child = rng.child(label)
        child.position = position
        assert np.array_equal(actual, child.permutation(2**18))
