"""The values of `categorical` on the CPU."""

import copy
from typing import NamedTuple

import ml_dtypes
import numpy as np
import pytest

from samebits import Weights, default_rng
from samebits.api.executors.eager import EagerExecutor
from samebits.backends.cpu.backend import Cpu
from samebits.engines.state import GeneratorState
from samebits.engines.streams import register_engine
from tests.sampling.categorical_reference import OPTION_SETS, create_logits, create_row_options, filter_logits
from tests.statistics import assert_frequencies


def sample_each_row(rng, logits, **options):
    weights = [Weights.from_log(filter_logits(row, **options)) for row in logits]
    return [rng.sample(len(row), 1, weights=row)[0] for row in weights]


@pytest.mark.parametrize("options", OPTION_SETS, ids=str)
@pytest.mark.parametrize("n", [1, 2, 11, 48, 49, 513, 5001])
def test_each_row_equals_a_weighted_sample_of_the_filtered_logits(n, options, rng):
    logits, reference_rng = create_logits(70, n), copy.copy(rng)
    assert rng.categorical(logits, **options).tolist() == sample_each_row(reference_rng, logits, **options)
    assert rng.position == 70


@pytest.mark.parametrize("engine", ["chacha20", "ars7"])
@pytest.mark.parametrize("n", [11, 1201])
def test_keyed_rows_of_other_engines_equal_their_weighted_samples(n, engine):
    rng, logits = default_rng(2**200, engine=engine), create_logits(35, n)
    expected = [sample_each_row(rng.child(i), [row])[0] for i, row in enumerate(logits)]
    assert rng.keyed(np.arange(35)).categorical(logits).tolist() == expected


@pytest.mark.parametrize("options", OPTION_SETS, ids=str)
@pytest.mark.parametrize("n", [12, 600])
def test_frequencies_fit_the_filtered_softmax(n, options, rng):
    logits = (create_logits(1, n)[0] * 4).round() / 4
    logits[::5] = -np.inf
    weights = np.exp(filter_logits(logits, **options))
    counts = np.bincount(rng.categorical(logits, **options, size=20_000), minlength=n)
    assert not counts[weights == 0].any()
    if np.count_nonzero(weights) > 1:
        assert_frequencies(counts[weights > 0], weights[weights > 0] / weights.sum())


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({"top_k": 3}, {1, 2, 3}),
        ({"top_k": 4, "top_p": 0.5}, {1, 2}),
        ({"top_k": 4, "top_p": 0.5000001}, {1, 2, 3}),
        ({"top_k": 99}, {1, 2, 3, 4, 5}),
        ({"min_p": 1.0}, {1, 2, 3, 4, 5}),
        ({"temperature": 0}, {1}),
        ({"temperature": 5e-324}, {1, 2, 3, 4, 5}),
        ({"temperature": 1.7e308}, {1, 2, 3, 4, 5}),
    ],
)
def test_ties_at_a_cutoff_go_to_the_lower_index(options, expected, rng):
    assert set(rng.categorical([-np.inf, -0.0, 0.0, -0.0, 0.0, 0.0], **options, size=500)) == expected


@pytest.mark.parametrize(
    ("n", "k"), [(11, 9), (48, 20), (100, 13), (1600, 2), (1600, 4), (1600, 9), (1600, 60), (1600, 300)]
)
def test_top_k_retains_exactly_the_first_k_in_rank_order(n, k, rng):
    indices = np.arange(n)
    adjacent_floats, all_exponents = (
        1 + indices % 37 * 2.0**-52,
        np.ldexp((-1.0) ** indices, indices * 37 % 2000 - 1074),
    )
    for row in [*create_logits(7, n), adjacent_floats, all_exponents]:
        expected = np.flatnonzero(np.isfinite(filter_logits(row, 1e300, top_k=k)))
        tokens = rng.categorical(row, temperature=1e300, top_k=k, size=25 * k)  # The retained ones are equally likely.
        np.testing.assert_array_equal(np.unique(tokens), expected)


@pytest.mark.parametrize("dtype", [np.float32, np.float16, ml_dtypes.bfloat16])
@pytest.mark.parametrize("n", [11, 1300])
def test_narrow_dtype_equals_its_exact_float64_values(n, dtype, rng):
    logits, options = create_logits(84, n).astype(dtype), create_row_options(84)
    for arguments in ({}, options):
        expected = copy.copy(rng).categorical(logits.astype(np.float64), **arguments)
        np.testing.assert_array_equal(rng.categorical(logits, **arguments), expected)


@pytest.mark.parametrize("dtype", [np.float16, ml_dtypes.bfloat16])
def test_every_finite_16_bit_value_is_ordered_like_its_float32(dtype, rng):
    values = np.arange(2**16, dtype=np.uint16).view(dtype)
    values = values[np.isfinite(values.astype(np.float32))]
    logits = np.stack([values, np.roll(values, 1)], 1)
    for options in ({}, {"top_k": 1}):
        expected = logits.astype(np.float32).argmax(1)
        np.testing.assert_array_equal(rng.categorical(logits, temperature=0, **options), expected)


@pytest.mark.parametrize("n", [11, 4000])
def test_row_depends_on_no_other_row_or_thread_count(n, monkeypatch):
    monkeypatch.setattr("samebits.backends.cpu.runtime.threads.get_available_cpu_count", lambda: 3)
    row_count = 500_000 // n
    logits, all_options = create_logits(row_count, n), create_row_options(row_count)
    for options in (all_options, {name: all_options[name] for name in ("temperature", "min_p")}):
        tokens = default_rng(1).categorical(logits, **options)
        np.testing.assert_array_equal(default_rng(1, threads=1).categorical(logits, **options), tokens)
        rng = default_rng(1)
        rng.position = first = row_count - 100
        for row in range(first, row_count):
            assert rng.categorical(logits[row], **{name: x[row] for name, x in options.items()}) == tokens[row]


def test_slightly_different_logits_nearly_always_give_the_same_index(rng):
    logits = create_logits(2000, 300)
    perturbed = logits + np.random.default_rng(0).normal(0, 1e-3, logits.shape)
    assert (copy.copy(rng).categorical(logits) == rng.categorical(perturbed)).mean() > 0.99


class ConstantWords(NamedTuple):
    even: int
    odd: int


register_engine(ConstantWords, lambda stream, index, tag: (stream.even, stream.odd), lambda stream, index, tag: stream)


@pytest.mark.parametrize("words", [(0, 0), (0, 2**64 - 1), (2**64 - 1, 0), (2**64 - 1, 2**64 - 1)])
@pytest.mark.parametrize("n", [11, 1100])
def test_extreme_words_never_give_a_masked_or_filtered_index(n, words):
    executor, logits = EagerExecutor(GeneratorState(ConstantWords(*words)), Cpu(1), Cpu(1)), create_logits(35, n)
    gumbels = np.resize([-np.log(-np.log(1 - 2.0**-53 if word else 2.0**-53)) for word in words], n)
    for options in [(1.0, 0, 1.0, 0.0), (1.0, 0, 1.0, 0.2), (1.0, 3, 1.0, 0.0), (1.0, 0, 0.8317, 0.0)]:
        expected = [(filter_logits(row, *options) + gumbels).argmax() for row in logits]
        assert executor.draw_categorical(logits, options, None).tolist() == expected
