import copy
import itertools
import math
import pickle
from fractions import Fraction
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from samebits import Weights, default_rng
from samebits.backends.cpu.kernels.weights import select_smallest_keys
from tests import stream_port, streams
from tests.engines.test_sequential import ScriptedEngine
from tests.statistics import assert_frequencies, assert_outcomes, assert_proportion

numpy_rng = np.random.default_rng(0)
WEIGHT_VECTORS = {
    "one": [3.0],
    "zeros around": [0, 0, 1, 0, 2, 0, 0],
    "even": np.ones(1024),
    "skewed": np.exp(numpy_rng.normal(0, 8, 3000)),
    "subnormal": [5e-324, 0, 1e-323],
    "huge": [1.7e308, 1e308, 1.7e308],
}


@pytest.mark.parametrize("name", WEIGHT_VECTORS)
def test_choice_inverts_the_cumulative_weights(name, rng):
    """With both guide tables, against exact fractions. Integers give the top 28 bits of each uniform."""
    cumulative = list(itertools.accumulate(map(Fraction, np.asarray(WEIGHT_VECTORS[name], float))))
    cdf, weights = np.array([float(total / cumulative[-1]) for total in cumulative]), Weights(WEIGHT_VECTORS[name])
    for size in (10, 10**6):
        top, chosen = copy.copy(rng).integers(2**28, size=size), rng.choice(len(weights), size, p=weights)
        minimum, maximum = cdf.searchsorted(top / 2**28, "right"), cdf.searchsorted((top + 1) / 2**28)
        assert ((minimum <= chosen) & (chosen <= maximum)).all()
        assert np.count_nonzero(minimum != maximum) <= size // 10**4


@pytest.mark.parametrize("name", WEIGHT_VECTORS)
def test_extreme_words_never_select_a_zero_weight(name):
    weights = Weights(WEIGHT_VECTORS[name])
    for draws, word in itertools.product((1, 2**16), (0, 2**64 - 1)):  # a coarse guide and a fine one
        chosen = default_rng(engine=ScriptedEngine([word] * 2 * draws)).choice(len(weights), draws, p=weights)
        assert np.all(np.asarray(WEIGHT_VECTORS[name])[chosen] > 0)


def test_trailing_zeros_among_millions_of_weights_are_never_selected(rng, assert_raises_without_advancing):
    p = np.r_[np.full(5_000_000, 2e-7), np.zeros(2_000_000)]
    assert rng.choice(7_000_000, 7_000_000, p=p).max() < 5_000_000
    assert set(rng.choice(2, 1000, p=[0, 1])) == {1}
    for word in (0, 2**64 - 1):
        scripted_rng = default_rng(engine=ScriptedEngine([word] * 12))
        assert scripted_rng.choice(7_000_000, 3, p=p).max() < 5_000_000
        assert scripted_rng.choice(2, 3, p=[0, 1]).tolist() == [1, 1, 1]
        assert scripted_rng.choice(2, p=[0, 1]) == scripted_rng.choice(2, replace=False, p=[0, 1]) == 1
    assert_raises_without_advancing(
        lambda: rng.choice(7_000_000, 7_000_000, replace=False, p=p), "positive weights.*only 5000000$", ValueError
    )
    assert_raises_without_advancing(
        lambda: rng.choice(2, 2, replace=False, p=[0, 1]), "positive weights.*only 1$", ValueError
    )


def test_more_than_2_pow_24_float32_weights_are_sampled_uniformly(rng):
    chosen = rng.choice(20_000_000, 500_000, replace=False, p=np.full(20_000_000, 5e-8, np.float32))
    assert np.unique(chosen).size == chosen.size
    assert_proportion(
        chosen >= 2**24, 1 - 2**24 / 2e7
    )  # the binomial's tails bound those of a draw without replacement


def test_weighted_sample_selects_the_smallest_keys(rng):
    stream, weights = streams.get_substream_bytes(rng), WEIGHT_VECTORS["skewed"]
    keys = [
        -math.log((stream_port.read_bit_field(stream, i, 64, 1) >> 11 | 1) / 2**53) / w for i, w in enumerate(weights)
    ]
    expected = sorted(range(3000), key=keys.__getitem__)[:700]
    assert copy.copy(rng).sample(3000, 700, weights=weights, keep_order=False).tolist() == expected
    assert rng.sample(3000, 700, weights=weights).tolist() == sorted(expected)


def test_equal_keys_are_ordered_by_index():
    keys = np.array([[2.0, 1, 2, 0, 2], [4, 3, 2, 1, 0]])
    assert select_smallest_keys(keys, 3, keep_order=False).tolist() == [[3, 1, 0], [4, 3, 2]]
    assert select_smallest_keys(keys, 3, keep_order=True).tolist() == [[0, 1, 3], [2, 3, 4]]


def test_each_draw_is_proportional_to_the_remaining_weights(rng):
    p = [0.5, 0.3, 0.2]
    rows = rng.sample(3, 2, weights=p, keep_order=False, size=10**6)
    assert_outcomes(rows, {(i, j): p[i] * p[j] / (1 - p[i]) for i, j in itertools.permutations(range(3), 2)})
    for item, included in enumerate([47 / 56, 0.675, 17 / 35]):
        assert_proportion((rows == item).any(axis=1), included)


def test_choice_includes_items_at_the_documented_rates(rng):
    rows = np.array([rng.choice(3, 2, replace=False, p=[0.5, 0.3, 0.2]) for _ in range(10_000)])
    for item, included in enumerate([0.8393, 0.6750, 0.4857]):
        assert_proportion((rows == item).any(axis=1), included)
    page = " ".join((Path(__file__).parents[2] / "docs/sampling.md").read_text(encoding="utf-8").split())
    assert "not proportional" in page
    assert "0.8393, 0.6750 and 0.4857" in page


def test_smaller_weighted_sample_is_a_prefix_of_a_larger_one(rng):
    few, more = (copy.copy(rng).choice(100, k, replace=False, p=np.arange(1, 101) / 5050) for k in (20, 40))
    assert np.array_equal(few, more[:20])


def test_extremely_skewed_weights_are_sampled_in_order(rng):
    assert rng.sample(4, 3, weights=[1e-150, 0, 5e-324, 1e300], keep_order=False).tolist() == [3, 0, 2]


@pytest.mark.parametrize("mask", [-2000, -1e9, -1e30, -1.7e308])
def test_masked_logits_are_equally_likely_among_themselves(mask, rng):
    weights = Weights.from_log([mask, 1000 + math.log(3), -np.inf, mask, 1000])
    assert_frequencies(np.bincount(rng.choice(5, 10**5, p=weights), minlength=5), [0, 0.75, 0, 0, 0.25])
    expected = {(1, 4, 0, 3): 3, (1, 4, 3, 0): 3, (4, 1, 0, 3): 1, (4, 1, 3, 0): 1}
    assert_outcomes(rng.sample(5, 4, weights=weights, keep_order=False, size=10**5), expected)


def test_weights_copy_their_input_and_survive_pickling(rng):
    source = np.array([1.0, 2, 3])
    for weights in (Weights(source), Weights.from_log([0, -900, -901])):
        expected = copy.copy(rng).choice(3, 99, p=weights), copy.copy(rng).sample(3, 2, weights=weights, size=99)
        source[0] = 100
        for table in (weights, pickle.loads(pickle.dumps(weights)), copy.deepcopy(weights)):
            assert np.array_equal(copy.copy(rng).choice(3, 99, p=table), expected[0])
            assert np.array_equal(copy.copy(rng).sample(3, 2, weights=table, size=99), expected[1])


@pytest.mark.parametrize(
    ("weights", "cause"),
    [
        ([0.5, -0.5, 1], r"\[1\]=-0.5"),
        ([0.5, np.nan, 0.5], r"\[1\]=nan"),
        ([np.inf, 0, 0], r"\[0\]=inf"),
        ([0, 0, 0], "only zeros"),
        ([0.5, 0.5], r"len\(\w+\)=2"),
        ([[1, 0, 0]], "one axis"),
        (["a", "b", "c"], "real number"),
    ],
)
def test_invalid_weights_raise_without_advancing(weights, cause, rng, assert_raises_without_advancing):
    assert_raises_without_advancing(lambda: rng.choice(3, p=weights), rf"(?=.*\bp\b).*{cause}")
    assert_raises_without_advancing(lambda: rng.sample(3, 1, weights=weights), rf"(?=.*\bweights\b).*{cause}")


def test_invalid_sums_and_logits_raise_without_advancing(rng, assert_raises_without_advancing):
    assert_raises_without_advancing(lambda: rng.choice(3, 2, replace=False, p=[0, 1, 0]), "positive weights.*only 1$")
    for p in ([0.2, 0.3, 0.4], [1e308] * 3):
        assert_raises_without_advancing(lambda p=p: rng.choice(3, p=p), "sum to 1")
    for logits in ([0, np.nan], [0, np.inf], [-np.inf]):
        assert_raises_without_advancing(lambda logits=logits: Weights.from_log(logits), "logits")
    assert rng.choice(3, p=np.full(3, 1 / 3, np.float32)) in range(3)


@pytest.mark.parametrize("p", [[], Weights([])])
def test_empty_weights_allow_an_empty_choice(p, rng, assert_raises_without_advancing):
    assert rng.choice(0, 0, p=p).shape == (0,)
    assert_raises_without_advancing(lambda: rng.choice(0, 0, p=[1.0]), r"len\(p\)=1")


@pytest.mark.parametrize("convert", [lambda series: series, Weights, lambda series: Weights.from_log(np.log(series))])
@pytest.mark.filterwarnings("ignore:divide by zero")
def test_series_of_weights_aligns_with_the_population_by_label(convert, rng):
    frame = pd.DataFrame({"label": [9, 5, 3]}, index=[9, 5, 3])
    weights = pickle.loads(pickle.dumps(convert(pd.Series([1.0, 0, 0], index=[3, 5, 9]))))
    assert rng.sample(frame, 1, weights=weights).index.tolist() == [3]
    assert rng.choice(frame.label, p=weights) == 3
    assert rng.keyed([1, 2]).choice(frame.label, p=weights).tolist() == [3, 3]
