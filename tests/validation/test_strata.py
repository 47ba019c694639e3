"""The forms of `by` all give the sample of a plain list of labels."""

import copy
import datetime
import uuid

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

from samebits.validation import strata

CODES = [2, 0, 1, 1, 0, 2, 2, 0, 1, 0, 2, 1] * 2
TEXTS = [["", "Côte d'Ivoire", "FR"][code] for code in CODES]
FLAGS = [index < 12 for index in range(24)]
DATES = [datetime.date(2027, 1, 1 + code) for code in CODES]
UUIDS = [uuid.UUID(int=code) for code in CODES]
COLUMNS = {"row": range(24), "country": TEXTS, "^flag$": FLAGS, "size": [1.0 + index % 5 for index in range(24)]}
FRAMES = {
    "pandas": lambda: pd.DataFrame(COLUMNS, index=[5, 3] * 12),
    "pandas index": lambda: pd.DataFrame(COLUMNS).set_index("country"),
    "polars": lambda: pl.DataFrame(COLUMNS),
    "arrow table": lambda: pa.Table.from_batches(pa.table(COLUMNS).to_batches(5)),
    "arrow batch": lambda: pa.record_batch(COLUMNS),
    "records": lambda: np.rec.fromarrays([*map(list, COLUMNS.values())], names=list(COLUMNS)),
}


@pytest.fixture(params=["unbatched", "batched"], autouse=True)
def batch_size(request, monkeypatch):
    if request.param == "batched":
        monkeypatch.setattr(strata, "_BATCH_SIZE", 7)
        monkeypatch.setattr(strata, "_MIN_BATCHED_SIZE", 0)


@pytest.mark.parametrize("library", FRAMES)
@pytest.mark.parametrize(
    ("by", "labels"),
    [
        ("country", TEXTS),
        (["^flag$"], FLAGS),
        (("country", "^flag$"), list(zip(TEXTS, FLAGS, strict=True))),
        (CODES, CODES),
    ],
)
def test_frame_keeps_its_type_and_gives_the_rows_of_its_labels(library, by, labels, rng):
    frame, expected = FRAMES[library](), copy.copy(rng).sample(24, 3, by=labels)
    result = rng.sample(frame, 3, by=by)
    assert type(result) is type(frame)
    assert np.array_equal(result["row"], expected)


@pytest.mark.parametrize("library", FRAMES)
@pytest.mark.parametrize("name", ["weights", "inclusion_weights"])
@pytest.mark.parametrize("by", [None, FLAGS])
def test_weights_may_name_a_column(library, name, by, rng):
    expected = copy.copy(rng).sample(24, 3, by=by, **{name: COLUMNS["size"]})
    assert np.array_equal(rng.sample(FRAMES[library](), 3, by=by, **{name: "size"})["row"], expected)


@pytest.mark.parametrize(
    ("vector", "labels"),
    [
        (np.array(CODES, np.int8)[::-1], CODES[::-1]),
        (np.array(CODES, ">u4"), CODES),
        (np.array([2**64 - 1 - code for code in CODES], np.uint64), [2**64 - 1 - code for code in CODES]),
        (np.array(FLAGS), [*map(int, FLAGS)]),
        (np.array(CODES) * np.resize([1.0] * 4 + [-1.0], 24) * 0, [0] * 24),
        (np.array(CODES, np.float32), CODES),
        (pd.array(CODES, "Int64"), CODES),
        (np.array(TEXTS), TEXTS),
        (np.array(TEXTS, "T"), TEXTS),
        (pd.Series(TEXTS), TEXTS),
        (pd.Series(TEXTS, dtype=object), TEXTS),
        (pd.Categorical(TEXTS, ["unused", *sorted(set(TEXTS))]), TEXTS),
        (pd.MultiIndex.from_arrays([TEXTS, CODES]), list(zip(TEXTS, CODES, strict=True))),
        (pl.Series(TEXTS, dtype=pl.Categorical), TEXTS),
        (pa.array(TEXTS, pa.string_view()), TEXTS),
        (pa.chunked_array([pa.array(part).dictionary_encode() for part in (TEXTS[:2], TEXTS[2:])]), TEXTS),
        (pa.DictionaryArray.from_arrays(CODES, ["a", "b", "a"]), ["aba"[code] for code in CODES]),
        (pd.DataFrame({"a": pd.Categorical(TEXTS), "b": FLAGS}), list(zip(TEXTS, FLAGS, strict=True))),
        (pl.Series(DATES), [*map(str, DATES)]),
        ([*UUIDS[:12], *map(str, UUIDS[12:])], [*map(str, UUIDS)]),
    ],
)
def test_vector_of_any_library_equals_its_list(vector, labels, rng):
    assert np.array_equal(copy.copy(rng).sample(24, 3, by=vector), rng.sample(24, 3, by=labels))


def test_labels_of_different_types_are_different_strata(rng):
    labels = [1, "1", b"1", (1, 1), (1, "1"), -1, 2**64 - 1, "", b""] * 2
    assert sorted(rng.sample(18, 1, by=labels) % 9) == list(range(9))


def test_series_of_labels_is_aligned_with_a_pandas_population(rng, assert_raises_without_advancing):
    frame = pd.DataFrame(COLUMNS)
    subset, labels = frame.iloc[20:2:-1], frame.country
    assert copy.copy(rng).sample(subset, 2, by=labels).equals(rng.sample(subset, 2, by="country"))
    assert_raises_without_advancing(lambda: rng.sample(subset, 2, by=labels[:19]), "no label for 20")


def test_pandas_series_is_stratified_by_an_index_level(rng):
    series = pd.Series(range(24), pd.Index(TEXTS, name="country"), name="country")
    assert np.array_equal(copy.copy(rng).sample(series, 2, by="country"), rng.sample(24, 2, by=TEXTS))


@pytest.mark.parametrize("library", [pd.DataFrame, pl.DataFrame, pa.table])
def test_missing_label_or_column_is_named(library, rng, assert_raises_without_advancing):
    frame = library({"country": [*TEXTS[:17], None, *TEXTS[18:]], "x": CODES})
    assert_raises_without_advancing(lambda: rng.sample(frame, 1, by="country"), r"missing.*by\[17\]")
    assert_raises_without_advancing(lambda: rng.sample(frame, 1, by=["x", "country"]), r"by\[17\]\['country'\]")
    assert_raises_without_advancing(lambda: rng.sample(frame, 1, by=["x", "county"]), "columns .* got 'county'")
    assert_raises_without_advancing(lambda: rng.sample(frame, 1, by=[frame["x"]]), "column names in by")
    assert_raises_without_advancing(lambda: rng.sample(frame, 1, inclusion_weights="y"), "inclusion_weights to name")


@pytest.mark.parametrize(
    ("by", "message"),
    [
        (np.r_[np.ones(23), np.nan], r"missing.*by\[23\]"),
        (np.ma.masked_equal(CODES, 1), r"missing.*by\[2\]"),
        (pd.Categorical([*TEXTS[:23], None]), r"missing.*by\[23\]"),
        (pl.Series([*TEXTS[:23], None], dtype=pl.Categorical), r"missing.*by\[23\]"),
        (pa.DictionaryArray.from_arrays([0] * 23 + [1], ["a", None]), r"missing.*by\[23\]"),
        (pd.DataFrame(index=range(24)), "at least one column"),
        (np.array(CODES) / 2, r"by\[2\]"),
        (CODES[1:], r"len\(by\)=23"),
        ("country", "population without columns"),
        (set(range(24)), r"type\(by\)=set"),
        (np.zeros((24, 2), int), "2 axes"),
        (len, r"type\(by\)"),
    ],
)
def test_invalid_labels_raise_without_advancing(by, message, rng, assert_raises_without_advancing):
    assert_raises_without_advancing(lambda: rng.sample(24, 1, by=by), message)
