import copy

import dask.dataframe
import ml_dtypes
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.compute
import pytest
import torch

from samebits import Weights
from samebits.trace import record
from samebits.validation.populations import align_weights

VALUES = np.arange(100) * 3
CHUNKED = pa.chunked_array([VALUES[:10], VALUES[10:10], VALUES[10:95], VALUES[95:]])


class RecordingSequence:
    def __init__(self):
        self.reads = []

    def __len__(self):
        return 10**18

    def __getitem__(self, index):
        self.reads.append(index)
        return -index


POPULATIONS = {
    "array": (VALUES, np.ndarray),
    "range": (range(0, 300, 3), np.ndarray),
    "list": (VALUES.tolist(), list),
    "tuple": (tuple(VALUES.tolist()), list),
    "pandas series": (pd.Series(VALUES, index=np.arange(100)[::-1]), pd.Series),
    "pandas frame": (pd.DataFrame({"x": VALUES}, index=np.arange(100)[::-1]), pd.DataFrame),
    "pandas index": (pd.Index(VALUES), pd.Index),
    "polars series": (pl.Series(VALUES), pl.Series),
    "polars frame": (pl.DataFrame({"x": VALUES}), pl.DataFrame),
    "arrow array": (pa.array(VALUES), pa.Array),
    "arrow chunks": (CHUNKED, pa.ChunkedArray),
    "arrow table": (pa.table({"x": VALUES}), pa.Table),
    "arrow chunked table": (pa.table({"x": CHUNKED}), pa.Table),
}


@pytest.mark.parametrize("keep_order", [True, False])
@pytest.mark.parametrize("k", [0, 7, 100])
@pytest.mark.parametrize("name", POPULATIONS)
def test_sample_keeps_population_type(name, k, keep_order, rng):
    population, expected_type = POPULATIONS[name]
    expected = VALUES[copy.copy(rng).sample(100, k, keep_order=keep_order, size=3)]
    samples = [
        rng.sample(population, k, keep_order=keep_order),
        *rng.sample(population, k, keep_order=keep_order, size=2),
    ]
    for sampled, values in zip(samples, expected, strict=True):
        assert isinstance(sampled, expected_type)
        assert np.asarray(sampled).ravel().tolist() == values.tolist()


def test_sample_reads_only_sampled_elements(rng):
    population = RecordingSequence()
    sampled = rng.sample(population, 50)
    assert len(population.reads) == 50
    assert sampled == [-index for index in population.reads]


def test_sample_does_not_concatenate_arrow_chunks(rng):
    table, pool, default = (
        pa.table({"x": pa.chunked_array([np.arange(10**5)] * 20)}),
        pa.proxy_memory_pool(pa.default_memory_pool()),
        pa.default_memory_pool(),
    )
    pa.set_memory_pool(pool)
    try:
        assert len(rng.sample(table, 10)) == 10
    finally:
        pa.set_memory_pool(default)
    assert pool.max_memory() < 10**5


@pytest.mark.parametrize("keep_order", [True, False])
@pytest.mark.parametrize("k", [0, 7, 100])
@pytest.mark.parametrize("view", [pa.string_view(), pa.binary_view(), pa.list_(pa.string_view())], ids=str)
def test_sample_of_arrow_views_keeps_type(view, k, keep_order, rng):
    texts = [None if i % 9 == 0 else f"é{i}" * (i % 7) for i in range(100)]  # Short strings are inlined.
    column = pa.array([[text] for text in texts] if pa.types.is_list(view) else texts, view)
    chunks = pa.chunked_array([column[:10], column[10:10], column[10:]])
    table = pa.table({"x": CHUNKED, "text": chunks}, metadata={"source": "test"})
    batch = pa.record_batch({"x": VALUES, "text": column})
    for population in (column, pa.chunked_array([column]), chunks, table, batch):
        elements = population.to_pylist()
        expected = copy.copy(rng).sample(elements, k, keep_order=keep_order)
        sampled = rng.sample(population, k, keep_order=keep_order)
        assert type(sampled) is type(population)
        assert sampled.to_pylist() == expected
        if population is table or population is batch:
            assert sampled.schema.equals(population.schema, check_metadata=True)
        else:
            assert sampled.type == view


def test_sample_of_memmap_returns_rows(rng, tmp_path):
    np.save(tmp_path / "x.npy", VALUES.reshape(50, 2))
    sampled = copy.copy(rng).sample(np.load(tmp_path / "x.npy", mmap_mode="r"), 5)
    assert np.array_equal(sampled, VALUES.reshape(50, 2)[rng.sample(50, 5)])


@pytest.mark.parametrize(
    "elements",
    [range(2**63), range(2**63 - 1, -(2**63), -3), range(10**30, 10**30 + 50), range(5, 6, 10**30), range(9, 0, -2)],
)
def test_sample_of_large_range_is_exact(elements, rng):
    n = elements.index(elements[-1]) + 1
    expected = [elements[i] for i in copy.copy(rng).sample(n, min(n, 20)).tolist()]
    assert rng.sample(elements, min(n, 20)).tolist() == expected


def test_empty_population_gives_empty_sample(rng):
    for population in (0, [], "", range(5, 0), np.empty((0, 2)), pd.DataFrame()):
        assert len(rng.sample(population, 0)) == 0
    assert rng.sample([], 0, weights=[]) == []
    assert rng.sample(5, 2, size=0).shape == (0, 2)
    assert rng.choice([], 0).shape == rng.choice(0, 0, p=[]).shape == rng.choice(0, 0, replace=False).shape == (0,)


def test_unordered_population_raises_without_advancing(rng, assert_raises_without_advancing):
    for population in ({1, 2}, frozenset("ab"), {1: 2}, iter([1, 2]), None):
        assert_raises_without_advancing(
            lambda population=population: rng.sample(population, 1), "population", TypeError
        )
    assert_raises_without_advancing(lambda: rng.choice({1, 2}), "order", TypeError)
    assert_raises_without_advancing(lambda: rng.reservoir({1, 2}, 1), "order", TypeError)


@pytest.mark.parametrize("replace", [True, False])
@pytest.mark.parametrize("size", [None, (), 2, (1, 2)])
@pytest.mark.parametrize(
    ("a", "axis"), [(5, 0), (range(5), 0), (list("abc"), 0), (np.ones((3, 4)), 0), (np.ones((3, 4)), -1)]
)
def test_choice_returns_same_type_and_shape_as_numpy(a, axis, size, replace, rng):
    actual, expected = (generator.choice(a, size, replace, axis=axis) for generator in (rng, np.random.default_rng(0)))
    assert type(actual) is type(expected)
    assert np.shape(actual) == np.shape(expected)


def test_choice_equals_integers_or_sample(rng, assert_raises_without_advancing):
    reference_rng = copy.copy(rng)
    assert np.array_equal(rng.choice(VALUES, 9), VALUES[reference_rng.integers(100, size=9)])
    assert np.array_equal(rng.choice(VALUES, 9, replace=False), reference_rng.sample(VALUES, 9, keep_order=False))
    assert np.array_equal(rng.choice(VALUES, 9, replace=False, shuffle=False), reference_rng.sample(VALUES, 9))
    assert_raises_without_advancing(lambda: rng.choice(3, 4, replace=False), "larger than the population")
    assert_raises_without_advancing(lambda: rng.choice([]), "an empty a")
    assert_raises_without_advancing(lambda: rng.choice("abc"), r"type\(a\)")


FRAME = pd.DataFrame({"x": [0, 1, 2], "y": [3, 4, 5]}, index=[9, 5, 3])


@pytest.mark.parametrize(
    ("weights", "population", "axis", "expected"),
    [
        (pd.Series([1, 2, 3], index=[3, 5, 9]), FRAME, 0, [3, 2, 1]),
        (pd.Series([1, 2, 3], index=[3, 5, 9]), FRAME.x, 0, [3, 2, 1]),
        (pd.Series([1, 2], index=["y", "x"]), FRAME, 1, [2, 1]),
        (pd.Series([1, None, 3], index=[3, 4, 9]), FRAME, 0, [3, 0, 1]),
        (pd.Series([1, 2], index=[3, 9]), FRAME.loc[[9, 3, 9]], 0, [2, 1, 2]),
        (pd.Series([1, 2, 3], index=[9, 3, 9]), FRAME.loc[[9, 3, 9]], 0, [1, 2, 3]),
        (pd.Series([1, 2, 3], index=[3, 5, 9]), [9, 5, 3], 0, [1, 2, 3]),
        ([1, 2, 3], FRAME, 0, [1, 2, 3]),
    ],
)
def test_series_of_weights_aligns_by_label_with_pandas_population(weights, population, axis, expected):
    assert list(align_weights(weights, population, "weights", axis)) == expected


@pytest.mark.parametrize(
    ("weights", "message"),
    [
        (pd.Series([1, 2, 3], index=[3, 3, 9]), "unique labels in p, got 3"),
        (pd.Series([1, 2, 3]), "share labels"),
        (pd.Series([1, None, 3], index=[3, 5, 9]), "missing value"),
    ],
)
def test_series_of_weights_that_cannot_align_raises(weights, message):
    with pytest.raises(ValueError, match=message):
        align_weights(weights, FRAME, "p")


@pytest.mark.parametrize(
    "create_population",
    [
        lambda: FRAME.groupby("x"),
        lambda: FRAME.groupby("x").y,
        lambda: FRAME.set_axis(pd.date_range("2020", periods=3)).resample("D"),
        lambda: dask.dataframe.from_pandas(FRAME, 2),
        lambda: dask.dataframe.from_pandas(FRAME, 2).x,
        lambda: pl.from_pandas(FRAME).lazy(),
        lambda: pl.from_pandas(FRAME).group_by("x"),
    ],
    ids=["groupby", "series groupby", "resampler", "dask frame", "dask series", "polars lazy frame", "polars groupby"],
)
def test_grouped_or_lazy_frame_raises_type_error(create_population, rng, assert_raises_without_advancing):
    assert_raises_without_advancing(lambda: rng.sample(create_population(), 1), "population.*lazy frame", TypeError)


TEXTS = [None if index % 9 == 0 else f"text {index // 3}" * 3 for index in range(30)]
RUNS = pyarrow.compute.run_end_encode(pa.array(TEXTS))
COLUMNS_WITHOUT_TAKE = {
    "string_view": pa.array(TEXTS, pa.string_view()),
    "run ends": RUNS,
    "sliced chunks of run ends": pa.chunked_array([RUNS[4:], RUNS[:0], RUNS[:4]]),
    "nested run ends": pa.StructArray.from_arrays([RUNS], ["text"]),
}


@pytest.mark.parametrize("k", [0, 7])
@pytest.mark.parametrize("name", COLUMNS_WITHOUT_TAKE)
def test_column_that_arrow_cannot_take_is_sampled_in_arrow_and_pandas(name, k, rng):
    column, indices = COLUMNS_WITHOUT_TAKE[name], copy.copy(rng).sample(30, k, keep_order=False)
    expected = [column.to_pylist()[index] for index in indices]
    frame = pd.DataFrame({"text": pd.arrays.ArrowExtensionArray(column), "x": VALUES[:30].astype(object)})
    frame = frame.set_axis(np.arange(30) // 2).rename_axis("label")
    sampled_column, table, series, sampled_frame = (
        copy.copy(rng).sample(population, k, keep_order=False)
        for population in (column, pa.table({"text": column}), frame.text, frame)
    )
    for sampled in (
        sampled_column,
        table["text"],
        series.array.__arrow_array__(),
        sampled_frame.text.array.__arrow_array__(),
    ):
        assert (sampled.type, sampled.to_pylist()) == (column.type, expected)
    assert series.name == "text"
    pd.testing.assert_index_equal(series.index, frame.index.take(indices))
    pd.testing.assert_series_equal(sampled_frame.x, frame.x.take(indices))


def test_sample_and_choice_match_weights_by_label(rng):
    weights = pd.Series([1, 0, 0], index=[3, 5, 9])
    assert rng.sample(FRAME, 1, weights=weights).index.tolist() == [3]
    assert rng.choice(FRAME.x, p=weights) == FRAME.x[3]


@pytest.mark.parametrize(
    "convert", [torch.Tensor.requires_grad_, lambda p: p.float().numpy().astype(ml_dtypes.bfloat16)]
)
def test_bfloat16_probabilities_are_checked_at_their_own_precision(convert, rng):
    p = torch.full((3,), 1 / 3, dtype=torch.bfloat16)
    assert p.double().sum() > 1.001
    assert rng.choice(3, p=convert(p)) in range(3)


@pytest.mark.parametrize(
    "convert", [torch.Tensor.requires_grad_, lambda values: values.float().numpy().astype(ml_dtypes.bfloat16)]
)
@pytest.mark.parametrize(
    "draw",
    [
        lambda rng, values: rng.normal(values),
        lambda rng, values: rng.normal(list(values)),
        lambda rng, values: rng.sample(3, 2, weights=values, size=9),
        lambda rng, values: rng.choice(3, 99, p=Weights.from_log(values)),
    ],
    ids=["parameter", "list of scalars", "weights", "logits"],
)
def test_bfloat16_argument_gives_the_values_of_float64(draw, convert, rng):
    values = [0.5, 1.25, 2.0]
    expected, argument = draw(copy.copy(rng), values), convert(torch.tensor(values, dtype=torch.bfloat16))
    assert np.array_equal(draw(record(copy.copy(rng)), argument), expected)
    assert np.array_equal(draw(rng, argument), expected)
