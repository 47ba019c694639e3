"""Every method keeps the contract: splitting, spelling and threads change nothing."""

import copy
import itertools
from unittest import mock

import numpy as np
import pytest
from hypothesis import example, given
from hypothesis import strategies as st

import samebits
from samebits.api.executors.eager import EagerExecutor
from tests.cases import CASES, MULTIVARIATE_CASES, SAMPLING_CASES, SEPARATELY_TESTED, Case, public_methods

every_case = pytest.mark.parametrize("case", CASES + MULTIVARIATE_CASES, ids=str)
positions = st.integers(0, 40) | st.builds(int.__sub__, st.sampled_from([2**32, 2**33, 2**36]), st.integers(0, 3000))
positions |= st.integers(0, 2**64 - 10**5)
lengths = st.integers(0, 40) | st.integers(1000, 2100)


def create_generator(position, threads=None):
    rng = samebits.default_rng(5, threads=threads)
    rng.position = position
    return rng


def assert_same_bits(one, other):
    one, other = np.asarray(one), np.asarray(other)
    assert (one.dtype, one.shape) == (other.dtype, other.shape)
    assert one.tobytes() == other.tobytes()


def test_every_method_has_cases():
    assert (
        public_methods()
        == {case.method for case in CASES + MULTIVARIATE_CASES} | set(SAMPLING_CASES) | SEPARATELY_TESTED
    )


@every_case
@given(position=positions, chunk_sizes=st.lists(lengths, min_size=1, max_size=3))
@example(position=0, chunk_sizes=[3, 7])
def test_split_draws_equal_one_draw(case, position, chunk_sizes):
    single_call, split = create_generator(position), create_generator(position)
    assert_same_bits(
        case(single_call, size=sum(chunk_sizes)), np.concatenate([case(split, size=n) for n in chunk_sizes])
    )
    assert single_call.state == split.state
    assert single_call.position == position + sum(chunk_sizes)


@every_case
@given(position=positions)
def test_scalar_draws_equal_an_array_draw(case, position):
    single_call, single = create_generator(position), create_generator(position)
    values = case(single_call, size=100)
    with mock.patch.object(EagerExecutor, "draw", side_effect=AssertionError("expected the scalar fast path")):
        assert_same_bits(values, np.array([case(single) for _ in values], values.dtype))
    assert single_call.state == single.state


@pytest.mark.parametrize("case", [case for case in CASES if case.arguments], ids=str)
@given(position=positions, rows=st.integers(1, 3), columns=lengths)
@pytest.mark.slow
def test_scalar_parameter_equals_an_array_of_it(case, position, rows, columns):
    shapes = itertools.cycle([(rows, columns), (columns,), (rows, 1)])
    arrays = tuple(np.full(shape, value) for value, shape in zip(case.arguments, shapes, strict=False))
    assert_same_bits(
        Case(case.method, arrays, None, case.keywords)(create_generator(position)),
        case(create_generator(position), size=(rows, columns)),
    )


@pytest.mark.parametrize("method", sorted({case.method for case in CASES if case.arguments}))
def test_each_value_follows_its_own_parameters(method, rng):
    """Elements that select different algorithms share a tile."""
    cases = [case for case in CASES if case.method == method and not case.keywords]
    picks = rng.integers(len(cases), size=3000)
    arrays = [np.array([cases[pick].arguments[i] for pick in picks], object) for i in range(len(cases[0].arguments))]
    expected = np.array([case(create_generator(7), size=picks.size) for case in cases])[picks, np.arange(picks.size)]
    assert_same_bits(getattr(create_generator(7), method)(*arrays), expected)


@every_case
@given(position=positions, shape=st.tuples(st.integers(1, 20), st.sampled_from([1, 10, 900])))
@example(position=0, shape=(20, 10))
def test_out_is_filled_by_logical_index(case, position, shape):
    expected = case(create_generator(position), size=shape)
    spaced = np.zeros((2 * shape[0], 3 * shape[1], *expected.shape[2:]), expected.dtype)
    unaligned = np.zeros(expected.nbytes + 1, np.uint8)[1:].view(expected.dtype).reshape(expected.shape)
    for out in (np.empty_like(expected), np.empty_like(expected, order="F"), spaced[::-2, 1::3], unaligned):
        assert case(create_generator(position), out=out) is out
        assert_same_bits(out, expected)
    spaced[::-2, 1::3] = 0
    assert not spaced.any()


@every_case
def test_thread_count_and_random_access_change_no_value(case, monkeypatch):
    monkeypatch.setattr("samebits.backends.cpu.runtime.threads.get_available_cpu_count", lambda: 5)
    expected = case(create_generator(3, threads=1), size=700_001)
    for threads in (2, 5):
        assert_same_bits(case(create_generator(3, threads), size=700_001), expected)
    folded = expected[:-1].reshape(700, 1000, *expected.shape[1:])
    assert_same_bits(case(create_generator(3), out=np.empty_like(folded, order="F")), folded)
    assert_same_bits(case(create_generator(3 + 654_321), size=10), expected[654_321:654_331])


@pytest.mark.parametrize(
    ("method", "arguments"), [(m, a) for m, calls in SAMPLING_CASES.items() for a in calls], ids=str
)
def test_sampling_call_takes_one_position(method, arguments):
    rng = create_generator(11)
    first, second = (list(getattr(rng, method)(*arguments)) for _ in range(2))
    assert rng.position == 13
    assert_same_bits(list(getattr(create_generator(11, threads=1), method)(*arguments)), first)
    assert_same_bits(list(getattr(create_generator(12), method)(*arguments)), second)


@given(position=positions, chunk_sizes=st.lists(lengths, max_size=4))
def test_split_bytes_equal_one_draw(position, chunk_sizes):
    single_call, split = create_generator(position), create_generator(position)
    assert single_call.bytes(sum(chunk_sizes)) == b"".join(split.bytes(n) for n in chunk_sizes)
    assert single_call.position == split.position == position + sum(chunk_sizes)


@pytest.mark.parametrize("p", [None, [0.1, 0, 0.2, 0.3, 0.4]])
@given(position=positions, chunk_sizes=st.lists(lengths, min_size=1, max_size=3))
def test_split_choices_equal_one_draw(p, position, chunk_sizes):
    single_call, split, single = (create_generator(position) for _ in range(3))
    values = single_call.choice(5, sum(chunk_sizes), p=p)
    assert_same_bits(values, np.concatenate([split.choice(5, n, p=p) for n in chunk_sizes]))
    assert values[:50].tolist() == [single.choice(5, p=p) for _ in values[:50]]
    assert single_call.state == split.state


@pytest.mark.parametrize("keep_order", [True, False])
@pytest.mark.parametrize(
    ("n", "k", "rows", "weighted"),
    [
        (10, 3, 10**5, False),
        (10, 8, 10**5, False),
        (10**9, 3, 10**5, False),
        (10**9, 10**4, 40, False),
        (10, 3, 10**5, True),
    ],
)
def test_many_samples_equal_single_ones(n, k, rows, weighted, keep_order):
    options = {"keep_order": keep_order, "weights": np.arange(n) if weighted else None}
    rng = create_generator(5)
    many = rng.sample(n, k, size=rows, **options)
    assert rng.position == 5 + rows
    assert_same_bits(create_generator(5, threads=1).sample(n, k, size=(2, rows // 2), **options).reshape(rows, k), many)
    for row in (0, 1, rows // 2, rows - 1):
        assert_same_bits(create_generator(5 + row).sample(n, k, **options), many[row])


def test_float32_normals_are_prefixes():
    longest = create_generator(0).standard_normal(2**22, np.float32)
    for n in (40_960, 40_961):
        assert_same_bits(create_generator(0).standard_normal(n, np.float32), longest[:n])


@pytest.mark.parametrize("block_count", [1, 2, 3, 8])
@pytest.mark.parametrize("axis", [0, 1])
def test_blocks_assemble_to_the_single_draw(axis, block_count):
    indices = np.arange(64 * 48).reshape(64, 48)
    blocks = [
        [create_generator(row[0]).standard_normal(row.size) for row in block]
        for block in np.array_split(indices, block_count, axis)
    ]
    single_call, lazy = (
        create_generator(0).standard_normal((64, 48)),
        create_generator(0).lazy.standard_normal((64, 48)),
    )
    assert_same_bits(np.concatenate(blocks, axis), single_call)
    slices = [slice(part[0], part[-1] + 1) for part in np.array_split(range(single_call.shape[axis]), block_count)]
    assert_same_bits(np.concatenate([lazy[:, cut] if axis else lazy[cut] for cut in slices], axis), single_call)


def test_parameter_overlapping_out_changes_no_value(rng):
    values = np.arange(300_001.0)
    expected = copy.copy(rng).normal(values[:-1].copy())
    assert_same_bits(rng.normal(values[:-1], out=values[1:]), expected)


def test_one_array_parameter_among_scalars_changes_no_value():
    assert_same_bits(
        create_generator(0).normal(1.5, np.full(3000, 3, np.int8)), create_generator(0).normal(1.5, 3, 3000)
    )
    assert_same_bits(
        create_generator(0).integers(-3, np.full(3000, 1000)), create_generator(0).integers(-3, 1000, 3000)
    )
