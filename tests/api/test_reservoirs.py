"""`reservoir` with weights and frames. tests/sampling/test_streaming.py has the uniform one."""

import copy
import itertools
import math
import weakref
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import samebits
from samebits import trace
from tests.statistics import assert_outcomes


@pytest.mark.parametrize("k", [0, 1, 7, 4000])
@pytest.mark.parametrize("sigma", [0.0, 1.0, 150.0])
def test_weighted_reservoir_equals_weighted_sample(k, sigma, rng):
    weights = np.random.default_rng(k).lognormal(0, sigma, 6000) * (np.arange(6000) % 5 > 0)
    weights[1] = 5e-324
    expected = copy.copy(rng).sample(6000, k, weights=weights).tolist()
    for form in (weights, iter(weights.tolist()), weights.item, samebits.Weights(weights)):
        assert copy.copy(rng).reservoir(iter(range(6000)), k, weights=form) == expected


def test_weighted_reservoir_draws_in_proportion_to_the_remaining_weights(rng):
    weights = [5, 0, 3, Decimal(2), True]
    pairs = itertools.combinations([(0, 5), (2, 3), (3, 2), (4, 1)], 2)
    outcomes = {(i, j): a * b / (11 - a) + a * b / (11 - b) for (i, a), (j, b) in pairs}
    assert_outcomes([rng.reservoir(range(5), 2, weights=weights) for _ in range(10_000)], outcomes)


def test_weighted_reservoir_returns_only_items_of_positive_weight(rng):
    assert rng.reservoir("abcd", 10**18, weights=[1, 0, 1e-320, 0]) == ["a", "c"]
    assert rng.reservoir("ab", 2, weights=samebits.Weights.from_log([-math.inf, -1e9])) == ["b"]
    assert rng.reservoir("", 1, weights=[]) == rng.reservoir(itertools.count(), 0, weights=float) == []
    assert rng.position == 4


def test_series_of_weights_is_aligned_with_a_series_of_items(rng):
    items, weights = pd.Series(["a", "b", "c"]), pd.Series([1.0, 0.0], [2, 0])
    assert (
        rng.reservoir(items, 2, weights=weights) == rng.reservoir(items, 2, weights=samebits.Weights(weights)) == ["c"]
    )


def test_weighted_reservoir_holds_only_k_items(rng):
    live_items, counts = weakref.WeakValueDictionary(), []

    def generate_items():
        for index in range(5000):
            counts.append(len(live_items))
            yield live_items.setdefault(index, np.zeros(1))

    assert len(rng.reservoir(generate_items(), 10, weights=len)) == 10
    assert max(counts) <= 12


def test_weighted_reservoir_replays_on_a_sequential_engine():
    def create_generator():
        return samebits.default_rng(engine=np.random.PCG64(5))

    recorder = trace.record(create_generator())
    expected = recorder.reservoir(range(99), 5, weights=float)
    assert recorder.trace.replay(create_generator()).reservoir(range(99), 5, weights=float) == expected
    with pytest.raises(trace.ReplayError, match="is another call"):
        recorder.trace.replay(create_generator()).reservoir(range(99), 5)


@pytest.mark.parametrize(
    ("weights", "message"),
    [
        *(([1, 1, value], r"weights\[2\]") for value in (-1, math.nan, math.inf, None, "1", [1], 10**400)),
        ([1, 1], "fewer weights"),
        ([1] * 4, "more weights"),
        (np.ones((3, 1)), "one axis"),
        (np.ma.masked_equal([1, 2, 3], 2), "masked"),
        ({0: 1, 1: 1, 2: 1}, "weights.get"),
        ({1, 2, 3}, "ordered"),
        (2.0, "weights=2.0"),
    ],
)
def test_invalid_weights_raise_without_advancing(weights, message, rng, assert_raises_without_advancing):
    assert_raises_without_advancing(lambda: rng.reservoir(range(3), 1, weights=weights), message)


@pytest.mark.parametrize("create_frame", [pd.DataFrame, pl.DataFrame, pa.table])
def test_reservoir_rejects_a_frame_and_accepts_its_column(create_frame, rng, assert_raises_without_advancing):
    frame = create_frame({"a": [1, 2, 3], "b": [4, 5, 6]})
    assert_raises_without_advancing(lambda: rng.reservoir(frame, 2), "frame")
    assert len(rng.reservoir(frame["a"], 3)) == 3
