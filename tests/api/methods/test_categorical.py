"""The arguments of `categorical`: shapes, layouts, libraries, keyed draws and errors."""

import copy
import re
import tracemalloc

import ml_dtypes
import numpy as np
import pandas as pd
import pytest

from samebits import Weights, default_rng
from samebits.trace import ReplayError, first_difference, record
from tests.sampling.categorical_reference import create_logits, create_row_options

LOGITS = create_logits(24, 300).astype(np.float32)


def assert_same_tokens(logits, expected_logits, **options):
    tokens = default_rng(1).categorical(logits, **options)
    assert (type(tokens), tokens.dtype) == (np.ndarray, np.int64)
    np.testing.assert_array_equal(tokens, default_rng(1).categorical(expected_logits, **options), strict=True)


def test_vector_gives_an_int_and_size_gives_an_array(rng):
    tokens = copy.copy(rng).categorical(LOGITS[0], size=(2, 3))
    scalars = [rng.categorical(LOGITS[0]) for _ in range(6)]
    assert (tokens.shape, tokens.ravel().tolist(), type(scalars[0])) == ((2, 3), scalars, int)


@pytest.mark.parametrize(
    ("batch_shape", "size", "temperature_shape"),
    [((24,), (3, 24), ()), ((24, 1), (24, 3), (3,)), ((4, 1, 6), None, (5, 1)), ((1, 24), None, (2, 1, 1))],
)
def test_rows_and_options_broadcast_in_c_order(batch_shape, size, temperature_shape, rng):
    logits, temperatures = LOGITS.reshape(*batch_shape, -1), default_rng(0).uniform(0.5, 2, temperature_shape)
    shape = size or np.broadcast_shapes(batch_shape, temperature_shape)
    rows = np.broadcast_to(logits, (*shape, 300)).reshape(-1, 300)
    expected = copy.copy(rng).categorical(rows, temperature=np.broadcast_to(temperatures, shape).ravel())
    tokens = rng.categorical(logits, temperature=temperatures, size=size)
    np.testing.assert_array_equal(tokens, expected.reshape(shape), strict=True)
    assert rng.position == tokens.size


@pytest.mark.parametrize("convert", [np.array, list, lambda values: np.repeat(values, 2)[::2].astype(np.float32)])
@pytest.mark.parametrize("shape", [(24, 300), (1, 300), (40, 5)])
def test_small_draw_equals_the_general_path(shape, convert, rng):
    logits, options = create_logits(*shape), create_row_options(shape[0])
    options = {name: convert(options[name].tolist()) for name in ("temperature", "top_k", "min_p")}
    reference_rng = copy.copy(rng)
    expected = reference_rng.categorical(logits, **options, size=shape[0])
    np.testing.assert_array_equal(rng.categorical(logits, **options), expected, strict=True)
    assert rng.position == reference_rng.position


def test_empty_batch_takes_no_position(rng):
    assert rng.categorical(np.empty((0, 5)), temperature=[]).shape == (0,)
    assert rng.categorical(LOGITS[:2], size=(0, 2)).shape == (0, 2)
    assert rng.keyed(np.arange(0)).categorical(LOGITS[0]).shape == (0,)
    assert rng.position == 0


@pytest.mark.parametrize("dtype", [np.float32, np.float16, ml_dtypes.bfloat16])
def test_layout_changes_no_value(dtype):
    cube = LOGITS.astype(dtype).reshape(4, 6, 300)
    unaligned = np.frombuffer(b"\0" + cube.tobytes(), dtype, offset=1).reshape(cube.shape)
    views = [cube[:, -1, :], cube[::-1, 1::2, 1:], cube.transpose(1, 0, 2), cube[..., ::-1], np.asfortranarray(cube)]
    for view in [*views, unaligned]:
        assert_same_tokens(view, view.astype(np.float64, order="C"), top_p=0.9)


def test_other_containers_equal_a_float_array():
    for logits in (LOGITS.tolist(), pd.DataFrame(LOGITS), LOGITS.astype(">f4"), LOGITS.astype(np.longdouble)):
        assert_same_tokens(logits, LOGITS)
    integers = np.arange(48).reshape(6, 8) % 3
    assert_same_tokens(integers, integers.astype(float), top_k=pd.Series([1, 2, 3, 4, 5, 0]))


def test_tensor_equals_an_array_of_its_values():
    torch = pytest.importorskip("torch")
    options = {
        "temperature": torch.linspace(0, 2, 4).bfloat16(),
        "top_k": torch.tensor([0, 5, 9, 2]).int(),
    }
    for dtype in (torch.float64, torch.float32, torch.float16, torch.bfloat16):
        cube = torch.from_numpy(LOGITS).to(dtype).view(4, 6, 300).requires_grad_()
        for view in (cube[:, -1, :], cube[:, 0, ::2], cube[0, 0].expand(4, 300), cube[:, 0]._neg_view()[:, -1:]):
            assert_same_tokens(view, view.detach().double().resolve_neg().numpy(), **options)


@pytest.mark.parametrize("dtype", ["float32", "float16", "bfloat16"])
def test_strided_rows_are_not_copied(dtype, rng):
    array = np.zeros((8, 2, 50_000), dtype)
    array.flags.writeable = False
    for logits in (array[:, -1, :], pytest.importorskip("torch").from_numpy(array.astype("f4"))[:, -1, :]):
        rng.categorical(logits)
        tracemalloc.start()
        rng.categorical(logits, top_k=40, top_p=0.9)
        peak_size = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        assert peak_size < 50_000


@pytest.mark.parametrize(("n", "size"), [(300, None), (300, 3), (10, 4)])
@pytest.mark.parametrize("has_positions", [False, True])
def test_keyed_row_equals_the_child_at_its_position(has_positions, n, size, rng):
    ids, logits = [f"request {i}" for i in range(24)], create_logits(24, n)
    steps = np.array([2**63 + 5, *range(23)] if has_positions else [9] * 24, np.uint64)
    options = create_row_options(24) if n > 10 else {}
    keyed, column = rng.keyed(ids), (slice(None),) + (None,) * bool(size)
    keyed.position = steps if has_positions else 9
    tokens = keyed.categorical(logits[column], **{name: x[column] for name, x in options.items()}, size=size)
    np.testing.assert_array_equal(keyed.position, steps + np.uint64(size or 1))
    for row, label in enumerate(ids):
        child = rng.child(label)
        child.position = int(steps[row])
        expected = child.categorical(logits[row], **{name: x[row] for name, x in options.items()}, size=size)
        np.testing.assert_array_equal(tokens[row], expected)


@pytest.mark.parametrize("dtype", [np.float64, np.float32, np.float16, ml_dtypes.bfloat16])
@pytest.mark.parametrize("n", [10, 1100])
@pytest.mark.parametrize("value", [np.nan, -np.nan, np.inf, -np.inf])
def test_invalid_row_is_named_and_takes_no_position(value, n, dtype, rng, assert_raises_without_advancing):
    logits = np.zeros((5, 8, n), dtype)
    logits[3:, 2, slice(None) if value < 0 else n - 3] = value
    message = "only -inf in logits[3, 2, :]" if value < 0 else f"logits[3, 2, {n - 3}]={value}"
    for options in ({}, {"temperature": 0}, {"top_k": 1, "size": (2, 5, 8)}):
        assert_raises_without_advancing(lambda: rng.categorical(logits, **options), re.escape(message), ValueError)  # noqa: B023


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("temperature", [-1.0, np.inf, np.nan]),
        ("top_k", [-1, 2.5, np.inf, np.nan]),
        ("top_p", [-0.1, 1.1, np.nan]),
        ("min_p", [-0.1, 1.1, np.nan]),
    ],
)
def test_invalid_option_is_named_and_takes_no_position(name, values, rng, assert_raises_without_advancing):
    for value in values:
        for argument, subscript in ((value, "="), ([1] * 39 + [value], r"\[39\]=")):
            arguments = {"logits": np.zeros((40, 3)), name: argument}
            assert_raises_without_advancing(lambda: rng.categorical(**arguments), name + subscript, ValueError)  # noqa: B023


@pytest.mark.parametrize(
    ("call", "message"),
    [
        ("categorical(1.0)", r"logits.shape=\(\)"),
        ("categorical(np.empty((3, 0)))", r"logits.shape=\(3, 0\)"),
        ("categorical(['a'])", "logits="),
        ("categorical([1j])", "logits="),
        ("categorical(np.ma.array([1.0, 2.0], mask=[0, 1]))", "masked"),
        ("categorical(np.ones((3, 2)), top_p=[0.5, 0.5])", r"top_p.shape=\(2,\)"),
        ("categorical(np.ones((3, 2)), size=4)", r"size \(4,\)"),
        ("categorical(np.ones((2, 2)), top_p=np.ma.array([1.0, 1.0], mask=[0, 1]))", "masked"),
        ("categorical(np.ones((2, 2)), top_k=np.ones(2, 'm8[ns]'))", "top_k="),
        ("categorical(np.ones(2), top_k=10**400)", "top_k="),
        ("categorical(np.array([0, np.nan]))", r"logits\[1\]=nan"),
        ("categorical([1.0], temperature=None)", "temperature=None"),
        ("keyed([1, 2]).categorical(np.ones((3, 2)))", r"\(3,\)"),
        ("keyed([1, 2]).categorical(np.ones((2, 5)), size=2)", r"pass logits\[:, None\]"),
        ("keyed([1, 2]).categorical(np.ones((2, 1, 5)), top_k=[1, 2], size=2)", r"pass top_k\[:, None\]"),
        ("keyed([1, 2]).categorical(np.ones((2, 3, 5)))", r"pass size=\(3,\)"),
        ("choice(2, p=np.full((3, 2), 0.5))", r"p.shape=\(3, 2\).*categorical"),
        ("sample(2, 1, weights=Weights(np.ones((3, 2))))", "categorical"),
        ("sample(2, 1, weights=Weights.from_log(np.ones((3, 2))))", "categorical"),
    ],
)
def test_invalid_arguments_raise_without_advancing(call, message, rng, assert_raises_without_advancing):
    assert_raises_without_advancing(lambda: eval(f"rng.{call}", {"rng": rng, "np": np, "Weights": Weights}), message)


def test_lazy_and_sequential_generators_name_an_alternative(rng):
    with pytest.raises(AttributeError, match=r"rng\.position"):
        rng.lazy.categorical(LOGITS)
    with pytest.raises(TypeError, match="counter engine"):
        default_rng(engine=np.random.PCG64(1)).categorical(LOGITS)


def run_program(rng, temperature=0.5):
    logits = np.array([0, 1, 1, 1, -np.inf, -4], ml_dtypes.bfloat16)
    return [
        rng.categorical(logits, temperature=temperature),
        rng.categorical(logits, top_k=2),
        rng.categorical(logits, top_p=0.7),
        rng.categorical(logits, min_p=0.1),
        rng.keyed([5, 6]).categorical(logits, temperature=[0, 1]).tolist(),
        rng.categorical(LOGITS, size=(20, 24)).tolist(),
    ]


def test_trace_records_the_tokens_and_the_options():
    first, second = record(default_rng(1)), record(default_rng(1))
    assert run_program(first) == run_program(default_rng(1)) == run_program(first.trace.replay())
    run_program(second, temperature=0.6)
    assert [call.method for call in first.trace] == ["categorical"] * 6
    assert first_difference(first.trace, second.trace).index == 0


@pytest.mark.parametrize(
    ("index", "valid", "invalid"), [(0, 5, 4), (0, 0, 6), (1, 2, 3), (2, 3, 0), (3, 0, 5), (4, [1, 5], [2, 5])]
)
def test_replay_accepts_only_a_token_that_the_filters_retain(index, valid, invalid):
    run_program(rng := record(default_rng(1)))
    assert run_program(rng.trace.with_decision(index, valid).replay())[index] == valid
    with pytest.raises(ReplayError, match="outside its support"):
        run_program(rng.trace.with_decision(index, invalid).replay())
