import copy
from decimal import Decimal
from fractions import Fraction

import numpy as np
import pytest

READ_ONLY = np.zeros(3)
READ_ONLY.flags.writeable = False
INVALID_LAST_ELEMENT = np.r_[np.ones(500_000), -1]
NAMESPACE = {"np": np, "nan": np.nan, "inf": np.inf, "Decimal": Decimal, "Fraction": Fraction} | globals()

INVALID_CALLS = {
    "size": [
        *(f"random({size})" for size in ["-1", "2.5", "'3'", "True", "(2, -1)", "[[1]]", "nan", "{2, 3}", "2**70"]),
        "random((2**40, 2**40))",
        "random(np.ma.array(3, mask=True))",
        "normal([1, 2], size=3)",
        "normal([[1], [2]], size=3)",
        "random(2, out=np.empty(3))",
    ],
    "dtype": [
        "random(dtype=int)",
        "random(3, 'float16')",
        "random(3, 'x')",
        "random(3, '>f8')",
        "integers(5, dtype=float)",
    ],
    "out": [
        "random(out=[0.0])",
        "random(out=np.empty(3, 'f4'))",
        "random(out=READ_ONLY)",
        "integers(5, out=np.empty(3))",
        "normal([1, 2], out=np.empty(3))",
        "random(out=np.lib.stride_tricks.as_strided(np.zeros(1), (3,), (0,)))",
        "random(out=np.lib.stride_tricks.sliding_window_view(np.zeros(5), 3, writeable=True))",
        "random(out=np.ma.array([1.0, 2.0], mask=[0, 1]))",
    ],
    "loc": [f"normal({loc})" for loc in ["nan", "inf", "'1'", "None", "1j", "10**400", "[1, nan]", "[[1], [1, 2]]"]],
    "scale": [
        "normal(0, np.ma.masked)",
        "normal(0, [np.ma.array([1.0, 2.0], mask=[0, 1])])",
        "normal(0, [1.0, np.ma.masked])",
        "normal(0, -1)",
        "normal(0, -1, 0)",
        "normal(0, -1, 10**6)",
        "exponential(INVALID_LAST_ELEMENT)",
        "normal([1, 2], [1, 2, 3])",
    ],
    "low": [
        "integers(5, 5)",
        "integers(0)",
        "integers([1, 7], 5)",
        "integers(-1, 5, dtype='u1')",
        "integers(0.5, 5)",
        "uniform(2, 1)",
    ],
    "high": [
        "integers(0, 257, dtype='u1')",
        "integers(0, 256, dtype='u1', endpoint=True)",
        "integers(0, 2**63 + 1)",
        "integers(0, [5, 2**64])",
        "integers(0, [3, 0], dtype='u8')",
        "integers(-2**63, -2**63)",
        "integers(0, 3, dtype=bool)",
        "integers(0, inf)",
        "integers(0, [2.5])",
        "uniform(-1e308, 1e308)",
    ],
    "length": [f"bytes({length})" for length in ["-1", "'4'", "nan", "inf", "1e300"]],
    "method": ["standard_exponential(method='x')"],
    "n_children": [f"spawn({n})" for n in ["-1", "nan", "inf", "1e300"]],
}


@pytest.mark.parametrize(("name", "call"), [(name, call) for name, calls in INVALID_CALLS.items() for call in calls])
def test_invalid_argument_is_named_without_advancing(name, call, rng, assert_raises_without_advancing):
    assert_raises_without_advancing(lambda: eval(f"rng.{call}", NAMESPACE, {"rng": rng}), rf"\b{name}\b")


def test_invalid_parameter_leaves_out_unmodified(rng, assert_raises_without_advancing):
    out = np.zeros(INVALID_LAST_ELEMENT.size)
    assert_raises_without_advancing(lambda: rng.exponential(INVALID_LAST_ELEMENT, out=out), "scale")
    assert not out.any()


def test_memory_error_does_not_advance(rng, assert_raises_without_advancing):
    for draw in (rng.random, rng.permutation, lambda n: rng.sample(2**63, n)):
        assert_raises_without_advancing(lambda draw=draw: draw(2**58), "allocate", MemoryError)


@pytest.mark.parametrize(
    ("variant", "canonical"),
    [
        ("random(1e3)", "random(1000)"),
        ("random([np.int8(2), 3.0])", "random((2, 3))"),
        ("random(np.array([2, 3]))", "random((2, 3))"),
        ("random(np.array(3), float)", "random(3)"),
        ("normal(np.float16(1), Fraction(1, 2), 3)", "normal(1.0, 0.5, 3)"),
        ("normal(Decimal('1.5'), True)", "normal(1.5, 1.0)"),
        ("normal(np.array([1, 2], '>i4'))", "normal([1.0, 2.0])"),
        ("integers(1e18, size=np.uint8(4))", "integers(10**18, size=4)"),
        ("integers(np.int8(-100), np.uint64(2**63), 4)", "integers(-100, 2**63, 4)"),
        ("integers([1e3, 1e18])", "integers([1000, 10**18])"),
        ("sample(1e18, np.int16(5))", "sample(10**18, 5)"),
        ("permutation(1e2)", "permutation(100)"),
    ],
)
def test_equivalent_argument_types_give_same_values(variant, canonical, rng):
    actual, expected = (eval(f"rng.{call}", NAMESPACE, {"rng": copy.copy(rng)}) for call in (variant, canonical))
    assert np.array_equal(actual, expected)


@pytest.mark.parametrize(
    ("name", "loc", "scale", "size"),
    [
        ("loc", np.zeros((1, 3)), 1.0, 3),
        ("loc", np.zeros(3), np.ones(4), None),
        ("loc", [[1, 2], [3]], 1.0, None),
        ("loc", ["1"], 1.0, None),
        ("loc", np.array([1j]), 1.0, None),
        ("loc", np.array([np.nan]), 1.0, 0),
        ("scale", np.zeros(3), -1, None),
        ("scale", 0.0, np.array([1, -1], np.int8), (5, 2)),
        ("size", np.zeros(3), 1.0, -3),
    ],
)
def test_invalid_small_array_parameter_is_named_without_advancing(
    name, loc, scale, size, rng, assert_raises_without_advancing
):
    assert_raises_without_advancing(lambda: rng.normal(loc, scale, size), name)


@pytest.mark.parametrize(
    ("call", "name"),
    [
        ("integers(0, 200, dtype='>i4')", "dtype"),
        ("choice(3, p=[None] * 3)", "p"),
        ("sample(3, 1, weights=np.ma.array([1, 1, 1e9], mask=[0, 0, 1]))", "weights"),
        ("normal(np.ma.masked)", "loc"),
    ],
)
def test_swapped_byte_order_or_missing_value_raises_value_error(call, name, rng, assert_raises_without_advancing):
    assert_raises_without_advancing(lambda: eval(f"rng.{call}", NAMESPACE, {"rng": rng}), rf"\b{name}\b", ValueError)
