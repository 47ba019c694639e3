"""`sample` with `by`, `fraction` and `inclusion_weights`."""

import collections
import copy
import datetime
import itertools
import math
import tracemalloc
from fractions import Fraction

import numpy as np
import pandas as pd
import pytest

import samebits
from samebits import trace
from samebits.backends.cpu.kernels import inclusion
from tests import stream_port, streams
from tests.statistics import assert_outcomes, assert_proportion

LABELS = list("abacbbdacdcabdddceee")
WEIGHTS = np.array([1, 2, 0, 4, 5, 1, 1, 90, 2, 0, 3, 1, 7, 2, 2, 1, 1, 3, 1e-3, 1.0])
OPTIONS = [{}, {"weights": WEIGHTS}, {"inclusion_weights": WEIGHTS}]
DESIGNS = [{"by": LABELS} | options for options in OPTIONS] + OPTIONS[2:]


def format_options(options):
    return "+".join(options) or "uniform"


def sample_each_stratum(rng, labels, k=None, fraction=None, **weights):
    """The definition: a loop over the strata, each with a child generator."""
    groups, selected = collections.defaultdict(list), []
    for index, label in enumerate(labels):
        groups[label].append(index)
    for label, indices in groups.items():
        child = rng.child("samebits strata", label)
        child.position = rng.position
        options = {name: values[indices] for name, values in weights.items()}
        selected += child.sample(indices, k, fraction=fraction, **options)
    return sorted(selected)


def compute_inclusion_probabilities(weights, k):
    """Solve sum(min(1, c * weight)) = k in exact fractions, by making the heaviest weights certain one at a time."""
    remaining = sorted(map(Fraction, weights))
    while k and k * remaining[-1] >= sum(remaining):
        remaining, k = remaining[:-1], k - 1
    largest = max(remaining, default=-1)
    return [1 if w > largest else k and k * Fraction(w) / sum(remaining) for w in weights]


@pytest.mark.parametrize("options", OPTIONS, ids=format_options)
@pytest.mark.parametrize("amount", [{"k": 0}, {"k": 2}, {"k": 3}, {"fraction": 0.1}, {"fraction": 0.6}], ids=str)
def test_each_stratum_has_the_sample_of_its_child(amount, options, rng):
    rng.position = 2**32 - 1
    expected = sample_each_stratum(rng, LABELS, **amount, **options)
    assert rng.sample(20, by=LABELS, **amount, **options).tolist() == expected
    assert rng.position == 2**32


@pytest.mark.parametrize("name", [None, "weights", "inclusion_weights"])
def test_many_strata_of_equal_size_have_the_samples_of_their_children(name, rng):
    labels = np.random.default_rng(1).integers(-300, 300, 6000)
    options = {name: np.random.default_rng(2).lognormal(0, 2, 6000)} if name else {}
    expected = sample_each_stratum(rng, labels.tolist(), fraction=0.4, **options)
    assert rng.sample(6000, fraction=0.4, by=labels, **options).tolist() == expected


@pytest.mark.parametrize("name", [None, "weights", "inclusion_weights"])
def test_long_strata_on_threads_have_the_samples_of_their_children_on_one_thread(name, rng):
    labels = np.arange(2**20 + 2) % 3
    options = {name: np.random.default_rng(2).pareto(1.0, labels.size)} if name else {}
    single_threaded_rng = samebits.Generator.from_state(rng.state, threads=1)
    expected = sample_each_stratum(single_threaded_rng, labels.tolist(), 9000, **options)
    assert rng.sample(labels.size, 9000, by=labels, **options).tolist() == expected


@pytest.mark.parametrize("options", OPTIONS, ids=format_options)
def test_stratum_sample_is_independent_of_the_other_strata(options, rng):
    labels = np.array(LABELS)
    rows = np.concatenate([np.flatnonzero(labels == label) for label in "db"])
    all_strata = copy.copy(rng).sample(20, 2, by=labels, **options)
    two_strata = rng.sample(rows, 2, by=labels[rows], **{name: values[rows] for name, values in options.items()})
    assert sorted(two_strata) == [index for index in all_strata if labels[index] in "db"]


@pytest.mark.parametrize("keep_order", [True, False])
def test_all_stratified_outcomes_are_equally_likely(keep_order, rng):
    subsets = [tuple(sorted(rows)) for rows in itertools.product([0, 3], [1, 4], [2, 5, 6])]
    outcomes = subsets if keep_order else [order for rows in subsets for order in itertools.permutations(rows)]
    samples = rng.sample(7, 1, by=[7, 8, 9, 7, 8, 9, 9], keep_order=keep_order, size=200_000)
    assert_outcomes(samples, dict.fromkeys(outcomes, 1))


@pytest.mark.parametrize("keep_order", [True, False])
@pytest.mark.parametrize("options", DESIGNS, ids=format_options)
def test_size_equals_successive_calls(options, keep_order, rng):
    for size in [(0, 2), (1, 1), (2, 3)]:
        reference_rng = copy.copy(rng)
        samples = rng.sample(20, 2, size=size, keep_order=keep_order, **options)
        expected = [reference_rng.sample(20, 2, keep_order=keep_order, **options) for _ in range(math.prod(size))]
        assert samples.shape == (*size, 10 if "by" in options else 2)
        assert samples.ravel().tolist() == np.ravel(expected).tolist()
        assert rng.state == reference_rng.state


@pytest.mark.parametrize("size", [None, 2, 5])
@pytest.mark.parametrize("options", DESIGNS, ids=format_options)
def test_keyed_samples_equal_those_of_the_children(options, size, rng):
    keyed, population = rng.keyed([4, "x", -1]), np.arange(20) * 3
    keyed.position = [0, 9, 2]
    samples = keyed.sample(population, 2, size=size, keep_order=False, **options)
    for label, position, actual in zip([4, "x", -1], [0, 9, 2], samples, strict=True):
        child = rng.child(label)
        child.position = position
        assert np.array_equal(actual, child.sample(population, 2, size=size, keep_order=False, **options))
    assert keyed.position.tolist() == [position + (size or 1) for position in [0, 9, 2]]


@pytest.mark.parametrize("options", [DESIGNS[0], DESIGNS[-1]], ids=format_options)
def test_sequential_engine_keys_chacha20_for_each_sample(options):
    rng = samebits.default_rng(engine=np.random.PCG64(5))
    with pytest.raises(ValueError, match="expected"):
        rng.sample(20, 19, **options)
    for indices, key in zip(rng.sample(20, 2, size=2, **options), np.random.PCG64(5).random_raw((2, 4)), strict=True):
        state = {"format": 1, "engine": "chacha20", "stream": key.tobytes().hex(), "position": "0", "spawned": "0"}
        assert np.array_equal(indices, samebits.Generator.from_state(state).sample(20, 2, **options))


@pytest.mark.parametrize(
    ("weights", "k"),
    [
        ([5, 3, 2], 2),
        ([1, 0, 2, 3, 0, 4], 1),
        ([1, 100, 0, 30, 2, 3, 9], 4),
        ([1e300, 1e-300, 3e-300, 1.7e308, 1.7e308, 0.0], 4),
        ([5e-324, 1e-323, 1.0], 2),
        ([2, 0, 1, 7], 3),
    ],
)
def test_inclusion_rates_fit_their_targets(weights, k, rng):
    samples = rng.sample(len(weights), k, inclusion_weights=weights, size=300_000)
    assert (np.diff(samples) > 0).all()
    for index, probability in enumerate(compute_inclusion_probabilities(weights, k)):
        is_included = (samples == index).any(axis=1)
        if probability in (0, 1):
            assert (is_included == probability).all()
        else:
            assert_proportion(is_included, float(probability))


def test_inclusion_rates_fit_their_targets_in_each_stratum(rng):
    samples = rng.sample(20, 2, by=LABELS, inclusion_weights=WEIGHTS, size=100_000)
    for label in set(LABELS):
        rows = np.flatnonzero(np.array(LABELS) == label)
        for index, probability in zip(rows, compute_inclusion_probabilities(WEIGHTS[rows], 2), strict=True):
            assert_proportion((samples == index).any(axis=1), float(probability))


@pytest.mark.parametrize("sigma", [0.0, 1.0, 5.0, 150.0])
@pytest.mark.parametrize("k", [1, 40, 299, 300])
def test_intervals_sum_to_k_steps_and_match_the_exact_probabilities(sigma, k):
    weights = np.random.default_rng(k).lognormal(0, sigma, 300)
    *lengths, step = inclusion.build_interval_table(weights[None], k)[0].tolist()
    assert sum(lengths) == k * step
    assert max(lengths) <= step
    for length, probability in zip(lengths, compute_inclusion_probabilities(weights, k), strict=True):
        assert abs(Fraction(length, step) - probability) < 1e-15


def test_equal_inclusion_weights_make_all_ordered_outcomes_equally_likely(rng):
    samples = rng.sample(5, 3, inclusion_weights=[2] * 5, keep_order=False, size=300_000)
    assert_outcomes(samples, dict.fromkeys(itertools.permutations(range(5), 3), 1))


def test_order_of_an_inclusion_sample_is_uniform_and_does_not_change_its_elements(rng):
    ascending = copy.copy(rng).sample(20, 4, inclusion_weights=WEIGHTS, size=100_000)
    shuffled = rng.sample(20, 4, inclusion_weights=WEIGHTS, keep_order=False, size=100_000)
    assert np.array_equal(np.sort(shuffled), ascending)
    assert_outcomes(shuffled.argsort(), dict.fromkeys(itertools.permutations(range(4)), 1))


def test_large_inclusion_sample_follows_the_definition(rng):
    weights = np.random.default_rng(1).pareto(0.7, 3000).tolist()
    expected = stream_port.sample_by_inclusion(streams.get_substream_bytes(rng), weights, 900, keep_order=False)
    assert rng.sample(3000, 900, inclusion_weights=samebits.Weights(weights), keep_order=False).tolist() == expected


@pytest.mark.parametrize(
    ("fraction", "n", "k"),
    [
        *[(0.29, 100, 29), (0.1, 30, 3), (0.07, 100, 7), (1 / 3, 9, 3), (0, 9, 0), (1, 9, 9), (0.5, 0, 0)],
        *[(0.5, 5, 2), (0.5, 7, 4), (0.35, 90, 32), (0.545, 100, 54), (np.float32(0.35), 10, 4)],
        *[(Fraction(1, 6), 9, 2), (1e-18, 2**63, 9), (5e-324, 9, 0)],
    ],
)
def test_fraction_is_rounded_from_its_decimal_digits(fraction, n, k, rng):
    assert np.array_equal(copy.copy(rng).sample(n, fraction=fraction), rng.sample(n, k))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"k": 4, "by": LABELS}, "at least k=4 elements in each stratum, got 3 in stratum 'e'$"),
        ({"k": 5, "by": LABELS}, r"got 4 in stratum 'a' \(4 of 5 strata"),
        ({"k": 2, "by": [(datetime.date(2027, 1, 9), i) for i in range(20)]}, r"stratum \('2027-01-09', 0\)"),
        ({"fraction": 1, "by": LABELS, "weights": WEIGHTS}, "k=4 positive weights .* got 3 in stratum 'a'"),
        ({"fraction": 1, "by": LABELS, "inclusion_weights": WEIGHTS}, "positive inclusion_weights .* stratum 'a'"),
        ({"k": 19, "inclusion_weights": WEIGHTS}, "19 positive inclusion_weights .* only 18"),
        ({"k": 1, "inclusion_weights": -WEIGHTS}, r"inclusion_weights\[0\]=-1"),
        ({"k": 1, "inclusion_weights": [1, 2]}, r"len\(inclusion_weights\)=2"),
        ({"k": 1, "inclusion_weights": WEIGHTS, "weights": WEIGHTS}, "got both"),
        ({"k": 1, "by": WEIGHTS}, r"by\[18\].* 0.001 is no integer: pass bin numbers"),
        ({"k": 1, "by": pd.cut(WEIGHTS, 2)}, r"by\[0\].*pass labels=False to pd.cut"),
        ({"k": 1, "by": pd.period_range("2020", periods=20, freq="M")}, r"by\[0\].*astype\(str\)"),
        ({"k": 1, "by": pd.Series(WEIGHTS).groupby(LABELS)}, r"type\(by\)=SeriesGroupBy: pass the key columns"),
        ({"k": -1, "by": LABELS}, "k=-1"),
        ({"k": 1, "by": LABELS, "size": 2**60}, "too many"),
        ({}, "either k or fraction"),
        ({"k": 1, "fraction": 0.5}, "either k or fraction"),
        *(({"fraction": value}, "fraction") for value in (1.5, -0.1, math.nan, "0.5", True, [0.5])),
    ],
)
def test_invalid_arguments_raise_without_advancing(arguments, message, rng, assert_raises_without_advancing):
    assert_raises_without_advancing(lambda: rng.sample(20, **arguments), message)


def test_empty_population_has_no_strata(rng):
    assert rng.sample([], 3, by=[]) == rng.sample([], 0, inclusion_weights=[]) == []
    assert rng.position == 2


@pytest.mark.parametrize(
    ("options", "valid", "invalid"),
    [
        ({"k": 1, "by": list("abab")}, [[0, 3], [1, 2]], [[0, 2], [3, 0], [0, 4]]),
        ({"k": 1, "by": list("abab"), "weights": [0, 1, 1, 1]}, [[1, 2], [2, 3]], [[0, 1], [1, 3]]),
        ({"k": 2, "inclusion_weights": [0, 1, 9, 1]}, [[1, 2], [2, 3]], [[0, 2], [1, 3]]),
        ({"fraction": 0.5, "by": list("aaab"), "inclusion_weights": [9, 1, 1, 1]}, [[0, 1], [0, 2]], [[1, 2], [0, 3]]),
    ],
)
def test_replay_accepts_only_decisions_that_the_design_can_give(options, valid, invalid, rng, tmp_path):
    recorder = trace.record(copy.copy(rng))
    expected = rng.sample(4, **options).tolist()
    assert recorder.sample(4, **options).tolist() == expected
    recorder.trace.save(tmp_path / "trace.json")
    recorded = trace.Trace.load(tmp_path / "trace.json")
    assert recorded.replay().sample(4, **options).tolist() == expected
    for decision in valid:
        assert recorded.with_decision(0, decision).replay().sample(4, **options).tolist() == decision
    for decision in invalid:
        with pytest.raises(trace.ReplayError, match="outside its support"):
            recorded.with_decision(0, decision).replay().sample(4, **options)
    with pytest.raises(trace.ReplayError, match="is another call"):
        recorded.replay().sample(4, 1, by=list("aabb"))


def test_large_and_keyed_stratified_samples_replay(rng):
    def draw(generator):
        samples = [
            source.sample(2000, fraction=0.5, by=np.arange(2000) % 7) for source in (generator, generator.keyed([1]))
        ]
        return np.vstack(samples).tolist()

    recorder = trace.record(copy.copy(rng))
    assert draw(recorder) == draw(recorder.trace.replay()) == draw(rng)


def test_memory_of_a_stratified_sample_is_linear(rng):
    def measure_peak(n):
        labels = np.arange(n) % (n // 100)
        tracemalloc.start()
        rng.sample(n, 5, by=labels)
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return peak

    rng.sample(200, 5, by=np.arange(200) % 2)
    assert measure_peak(3 * 10**6) < 32 * 3 * 10**6
