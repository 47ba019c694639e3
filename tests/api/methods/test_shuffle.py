import collections
import copy
import itertools
import math
import sys

import numpy as np
import pyarrow as pa
import pytest

import samebits
from samebits.backends.cpu.kernels.long_shuffles import get_draw_kernel
from samebits.backends.cpu.tile.context import TILE_SIZE
from tests import stream_port, streams
from tests.statistics import assert_outcomes


@pytest.mark.parametrize("n", [0, 1, 2, 12, 13, 129, 1024, 2500])
def test_permutation_follows_its_definition(n, rng):
    expected = stream_port.shuffle(streams.get_substream_bytes(rng), range(n))
    assert rng.permutation(n).tolist() == expected


@pytest.mark.parametrize("n", [2, 3, 5])
def test_all_orders_are_equally_likely(n, rng):
    orders = rng.permuted(np.tile(np.arange(n), (300_000, 1)), axis=1)
    assert_outcomes(orders, dict.fromkeys(itertools.permutations(range(n)), 1))


ARRAYS = {
    **{
        dtype: lambda dtype=dtype: np.arange(200).astype(dtype)
        for dtype in ("u1", "f2", ">i4", "c16", "U3", "S3", "O", "M8[s]", "T")
    },
    "records": lambda: np.array([(i, -i) for i in range(200)], "u1,f8"),
    "rows": lambda: np.arange(600).reshape(200, 3),
    "fortran": lambda: np.arange(600).reshape(3, 200).T,
    "strided": lambda: np.arange(400)[::-2],
    "empty rows": lambda: np.empty((200, 0)),
    "masked": lambda: np.ma.masked_greater(np.arange(200), 150),
}


@pytest.mark.parametrize("cls", ARRAYS)
def test_shuffle_moves_items_as_permutation_does(cls, rng):
    array = ARRAYS[cls]()
    expected = array[copy.copy(rng).permutation(200)].tolist()
    rng.shuffle(array)
    assert array.tolist() == expected
    assert rng.position == 1


@pytest.mark.parametrize("axis", [0, 1, -1])
def test_shuffle_and_permutation_along_an_axis_follow_the_order(axis, rng):
    array = np.arange(4 * 30 * 5).reshape(4, 30, 5)
    expected = array.take(copy.copy(rng).permutation(array.shape[axis]), axis)
    assert np.array_equal(copy.copy(rng).permutation(array, axis), expected)
    assert np.array_equal(array.ravel(), np.arange(array.size))
    rng.shuffle(array, axis)
    assert np.array_equal(array, expected)


@pytest.mark.parametrize("cls", [list, collections.deque, bytearray, lambda items: [[i, i] for i in items]])
def test_shuffle_of_a_mutable_sequence_follows_the_permutation(cls, rng):
    items, expected = cls(range(50)), cls(copy.copy(rng).permutation(50).tolist())
    rng.shuffle(items)
    assert items == expected


@pytest.mark.parametrize("dtype", [np.int16, object])
@pytest.mark.parametrize("axis", [None, 0, 1, -1])
def test_permuted_shuffles_each_slice_in_turn(axis, dtype, rng):
    array, reference_rng = np.arange(60).astype(dtype).reshape(3, 4, 5), copy.copy(rng)
    is_flat = axis is None
    expected = np.apply_along_axis(
        reference_rng.permutation, 0 if is_flat else axis, array.ravel() if is_flat else array
    )
    assert np.array_equal(copy.copy(rng).permuted(array, axis=axis), expected.reshape(array.shape))
    assert rng.permuted(array, axis=axis, out=array) is array
    assert np.array_equal(array, expected.reshape(array.shape))
    assert rng.position == reference_rng.position


def test_permuted_of_an_empty_array_keeps_its_shape(rng):
    for shape in [(0, 3), (3, 0)]:
        assert rng.permuted(np.empty(shape), axis=1).shape == shape


def test_invalid_shuffle_arguments_raise_without_advancing(rng, assert_raises_without_advancing):
    for x in ((1, 2), "ab", {1: 2}, {1}, np.broadcast_to(1, 3), np.array(1)):
        assert_raises_without_advancing(lambda x=x: rng.shuffle(x), r"\bx\b")
    for x in (-1, 2.5, {1, 2}, "abc"):
        assert_raises_without_advancing(lambda x=x: rng.permutation(x), r"\bx\b")
    for x in (np.nan, np.inf, -np.inf, 1e300, 2**63):
        assert_raises_without_advancing(lambda x=x: rng.permutation(x), r"\bx\b", ValueError)
    assert_raises_without_advancing(lambda: rng.shuffle(np.ones(3), 1), "axis")
    assert_raises_without_advancing(lambda: rng.permuted(np.ones(3), out=np.ones(4)), "out")
    assert_raises_without_advancing(lambda: rng.permuted(np.ones(3), out=np.ma.ones(3)), "out")
    assert_raises_without_advancing(lambda: rng.sample(5, 2, size=(1,) * 70), "size")


def test_swap_indices_around_the_word_size_threshold_follow_the_definition(rng):
    stream, swap_indices = rng._executor.state.stream, np.empty(TILE_SIZE, np.uint64)
    assert 2**28 % TILE_SIZE == 0
    for start in (2**28 - TILE_SIZE, 2**28):
        expected = [
            stream_port.bounded_integer(streams.get_stream_bytes(rng), i, i + 1, subsampler=1)
            for i in range(start, start + TILE_SIZE)
        ]
        get_draw_kernel(type(stream), swap_indices.dtype)(stream, start, swap_indices)
        assert swap_indices.tolist() == expected


@pytest.mark.parametrize("shape", [(7, 3), (8, 1), (8, 3), (2100, 24), (9, 25), (10**5, 3)])
def test_many_short_slices_equal_single_permutations(shape, rng):
    reference_rng, rows = copy.copy(rng), rng.permuted(np.broadcast_to(np.arange(shape[1]), shape), axis=1)
    assert rng.position == shape[0]
    for index in range(shape[0])[:: -(shape[0] // 50 + 1)]:
        reference_rng.position = index
        assert rows[index].tolist() == reference_rng.permutation(shape[1]).tolist()


@pytest.mark.parametrize("dtype", ["u1", "f8", "U3", "c16"])
@pytest.mark.parametrize(
    ("shape", "axis"), [((700, 5), 1), ((3, 2000), 1), ((90, 4, 7), 1), ((2, 3, 4), -1), ((0, 3), 1)]
)
def test_shuffle_along_a_later_axis_follows_the_permutation(shape, axis, dtype, rng):
    array = (np.arange(math.prod(shape)) % 251).reshape(shape).astype(dtype)
    expected = array.take(copy.copy(rng).permutation(shape[axis]), axis)
    rng.shuffle(array, axis)
    assert np.array_equal(array, expected)


@pytest.mark.parametrize("cls", [list, collections.deque, type("Subclass", (list,), {})])
@pytest.mark.parametrize("n", [0, 1, 3000])
def test_shuffle_of_a_sequence_keeps_reference_counts(cls, n, rng):
    objects = [object() for _ in range(n)]
    items, order = cls(objects), copy.copy(rng).permutation(n)
    counts = list(map(sys.getrefcount, objects))
    rng.shuffle(items)
    assert list(map(sys.getrefcount, objects)) == counts
    assert list(items) == [objects[i] for i in order]


def test_list_shuffle_without_the_gil_uses_no_pointer_kernel(rng, monkeypatch):
    monkeypatch.setattr("samebits.api.methods.single_stream.HAS_GIL", False)
    monkeypatch.setattr("samebits.api.methods.single_stream.lists", None)
    monkeypatch.setattr("samebits.api.executors.counter.lists", None)
    items, expected = list(range(50)), copy.copy(rng).permutation(50).tolist()
    rng.shuffle(items)
    assert items == expected


@pytest.mark.parametrize("engine", ["philox", "chacha20"])
@pytest.mark.parametrize("n", [0, 7, 2**20, 2**20 + 1])
def test_short_and_long_lists_follow_the_permutation(engine, n):
    rng, items = samebits.default_rng(2**200, engine=engine), list(range(n))
    reference_rng = copy.copy(rng)
    rng.shuffle(items)
    assert items == reference_rng.permutation(n).tolist()
    assert rng.position == reference_rng.position


@pytest.mark.parametrize("cls", [list, collections.deque])
def test_sequence_resized_during_shuffle_raises_and_keeps_its_items(cls):
    class ResizingEngine:
        def next_uint64(self):
            items.append(0)
            return 2**63 + 2**40

    items = cls([1, 2, 3])
    with pytest.raises(RuntimeError, match="changed its length"):
        samebits.default_rng(engine=ResizingEngine()).shuffle(items)
    assert list(items) == [1, 2, 3, 0, 0, 0]


def test_shuffle_at_the_last_position_raises_and_changes_nothing(rng, assert_raises_without_advancing):
    rng.position, items, names = 2**64 - 1, np.arange(5), list(range(5))
    for call in (lambda: rng.shuffle(items), lambda: rng.permutation(5), lambda: rng.multinomial(3, [0.5, 0.5])):
        assert_raises_without_advancing(call, "position")
    assert_raises_without_advancing(lambda: rng.shuffle(names), "position")
    assert items.tolist() == names == [0, 1, 2, 3, 4]


@pytest.mark.parametrize("axis", [0, 1])
def test_shuffle_of_some_fields_leaves_the_other_fields(axis, rng):
    records = np.zeros((30, 30), "i8,i8,i8")
    records["f0"] = records["f1"] = before = np.arange(900).reshape(30, 30)
    expected = before.take(copy.copy(rng).permutation(30), axis)
    rng.shuffle(records[["f0", "f2"]], axis)
    assert np.array_equal(records["f0"], expected)
    assert np.array_equal(records["f1"], before)


def test_shuffle_of_a_hard_masked_array_raises(rng, assert_raises_without_advancing):
    array = np.ma.masked_greater(np.arange(20), 15).harden_mask()
    assert_raises_without_advancing(lambda: rng.shuffle(array), "hard mask")
    assert array.data.tolist() == list(range(20))


@pytest.mark.parametrize("axis", [0, 1])
@pytest.mark.parametrize("array", [np.empty((9, 0)), np.empty((0, 9)), np.empty((9, 9), [])])
def test_recording_a_shuffle_of_no_bytes_changes_no_later_value(array, axis):
    plain, other = (samebits.default_rng(engine=np.random.PCG64(1)) for _ in range(2))
    recorded = samebits.trace.record(other)
    plain.shuffle(array, axis)
    recorded.shuffle(array, axis)
    assert plain.random() == recorded.random()


def test_permutation_of_a_shared_buffer_returns_a_copy(rng):
    class Wrapper:
        def __array__(self, dtype=None, copy=None):
            return buffer

    buffer = np.arange(50)
    for x in (Wrapper(), pa.chunked_array([buffer])):
        expected = copy.copy(rng).permutation(50)
        assert np.array_equal(rng.permutation(x), expected)
        assert buffer.tolist() == list(range(50))


@pytest.mark.parametrize("call", ["permutation(x)", "permuted(x)", "choice(x, 9, replace=False)"])
def test_copy_of_a_masked_array_keeps_its_mask(call, rng):
    result = eval(f"rng.{call}", {"rng": rng, "x": np.ma.masked_greater(np.arange(9), 6)})
    assert sorted(result.compressed()) == list(range(7))


def test_shuffle_of_overlapping_windows_raises(rng, assert_raises_without_advancing):
    windows = np.lib.stride_tricks.sliding_window_view(np.arange(9), 3, writeable=True)
    assert_raises_without_advancing(lambda: rng.shuffle(windows), "overlapping x")
