import tracemalloc
from collections import deque
from datetime import UTC, date, datetime
from decimal import Decimal
from uuid import UUID

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.compute as pc
import pytest

import samebits
from samebits.engines.seeding import ENGINES, STREAM_BYTES
from tests import stream_port
from tests.streams import get_stream_bytes

TEXTS = ["ann", "", "é€😀", "a\0b", "more than twelve bytes " * 9, "ann", "10"]
INTEGERS = [5, -1, 2**53 + 1, 0, -(2**63), 5, 2**63 - 1]
BYTES = [b"ann", b"", b"\xff\0", b"\0", b"more than twelve bytes " * 9, b"ann", b"10"]
UUIDS = [UUID(int=i * (2**128 - 1) // 13) for i in (0, 1, 13, 5, 7, 1, 2)]
DATES = [date(2024, 2, day) for day in (29, 28, 27, 29, 28, 28)] + [date(1969, 12, 31)]
ROWS = list(zip(TEXTS, INTEGERS, DATES, strict=True))
COLUMNS = {"tenant": TEXTS, "id": INTEGERS, "day": DATES}


def split_into_chunks(array):
    return pa.chunked_array([array[:2], array[:0], array[2:3], array[3:]])


def slice_from_longer(array):
    return pa.concat_arrays([array[3:], array]).slice(len(array) - 3)


GENERIC_CONTAINERS = [
    "values",
    "deque(values)",
    "pd.Series(values, index=range(7, 0, -1))",
    "pd.Index(values)",
    "pd.Series(values, dtype='category')",
    "pd.DataFrame({'id': values})",
    "pl.Series(values)",
    "pa.array(values)",
    "slice_from_longer(pa.array(values))",
    "split_into_chunks(pa.array(values))",
    "pd.arrays.ArrowExtensionArray(pa.array(values))",
]
ENCODED_CONTAINERS = [
    "pa.array(values).dictionary_encode()",
    "pa.chunked_array([pa.array(part).dictionary_encode() for part in (values[:3], values[3:])])",
    "pc.run_end_encode(pa.array(values))",
]
CASES = {
    "TEXTS": [
        *ENCODED_CONTAINERS,
        *(f"np.array(values, {dtype})" for dtype in ("'U'", "'T'", "object")),
        *(f"slice_from_longer(pa.array(values, pa.{name}()))" for name in ("large_string", "string_view")),
        *(f"pl.Series(values, dtype={dtype})" for dtype in ("pl.Categorical", "pl.Enum(sorted(set(values)))")),
        "pa.chunked_array(pl.Series(values, dtype=pl.Categorical))",
        "pa.DictionaryArray.from_arrays(range(7), pa.array(['x', *values, None], pa.string_view())[1:])",
        "pl.concat([pl.Series(['x', *values[:3]]), pl.Series(values[3:])], rechunk=False)[1:]",
        "pd.array(values, 'string[python]')",
    ],
    "INTEGERS": [
        *ENCODED_CONTAINERS,
        "np.array(values, '>i8')",
        "np.ma.array(values)",
        "pd.array(values, 'Int64')",
        "pl.Series(values, dtype=pl.Int128)",
        "pl.Series(values, dtype=pl.Decimal(38, 0))",
        "pa.array(map(Decimal, values), pa.decimal128(38, 0))",
    ],
    "BYTES": [
        *ENCODED_CONTAINERS,
        "list(map(bytearray, values))",
        *(f"pa.array(values, pa.{name}())" for name in ("large_binary", "binary_view")),
    ],
    "UUIDS": ["pa.DictionaryArray.from_arrays(range(7), pa.array(values))", "[*values[:6], str(values[6])]"],
    "DATES": [
        *ENCODED_CONTAINERS,
        *(f"np.array(values, 'M8[{unit}]')" for unit in ("D", "s", "ns")),
        "pd.to_datetime(values)",
        "pl.Series(values).to_pandas()",
        "pl.Series(values).cast(pl.Datetime)",
        "pa.array(values, pa.date64())",
        "pa.array(values).cast(pa.timestamp('us'))",
    ],
}
ROW_CONTAINERS = [
    "values",
    "pd.Series(values)",
    "pd.Series(values, dtype='category')",
    "pd.MultiIndex.from_tuples(values)",
    "pd.DataFrame(COLUMNS).astype({'tenant': 'category', 'id': 'Int64', 'day': 'M8[s]'})",
    "pd.DataFrame(values, columns=['same'] * 3)",
    "pd.DataFrame(COLUMNS).to_records(index=False)",
    "pl.DataFrame(COLUMNS)",
    "pl.DataFrame(COLUMNS).to_struct()",
    "pa.table(COLUMNS)",
    "pa.record_batch(COLUMNS)",
    "slice_from_longer(pa.record_batch(COLUMNS).to_struct_array())",
    "[(tenant, (number, day)) for tenant, number, day in values]",
]


def get_keyed_streams(keyed):
    return [words.tobytes()[: STREAM_BYTES[keyed._executor.state.engine]] for words in keyed._child_streams.T]


def compute_expected_streams(rng, ids):
    """Return the streams that the port of the stream page gives for `ids`, which are labels or flat tuples."""
    paths = [item if isinstance(item, tuple) else (item,) for item in ids]
    paths = [[str(label) if isinstance(label, UUID | date) else label for label in path] for path in paths]
    return [stream_port.derive_child(get_stream_bytes(rng), *path) for path in paths]


@pytest.mark.parametrize(
    ("name", "container"),
    [
        *((name, container) for name, containers in CASES.items() for container in GENERIC_CONTAINERS + containers),
        *(("ROWS", container) for container in ROW_CONTAINERS),
    ],
)
def test_ids_in_any_container_select_the_streams_of_their_labels(name, container, rng, monkeypatch):
    values = globals()[name]
    ids, expected = eval(container, globals() | {"values": values}), compute_expected_streams(rng, values)
    assert get_keyed_streams(rng.keyed(ids)) == expected
    monkeypatch.setattr("samebits.validation.ids._BATCH_SIZE", 3)
    monkeypatch.setattr("samebits.backends.cpu.kernels.hashed_children.MIN_COMPILED_COUNT", 0)
    assert get_keyed_streams(rng.keyed(ids)) == expected


@pytest.mark.parametrize("engine", ENGINES)
def test_mixed_ids_and_tuples_of_any_length_select_the_streams_of_their_labels(engine):
    rng = samebits.default_rng(2**200, engine=engine)
    ids = [1, "1", b"1", -1, 2**64 - 1, (1,), ("\ud800", -2), (3, b"", 2**63), UUIDS[1], (DATES[0], 7), date.min]
    assert get_keyed_streams(rng.keyed(ids)) == compute_expected_streams(rng, ids)
    assert get_keyed_streams(rng.keyed(TEXTS)) == compute_expected_streams(rng, TEXTS)


@pytest.mark.parametrize(
    ("ids", "labels"),
    [
        (np.array([3.0, -0.0, -2047.0], np.float16), [3, 0, -2047]),
        (pd.Series([2.0**53 - 1]), [2**53 - 1]),
        (np.array([True, False]), [1, 0]),
        (pd.array([True, False]), [1, 0]),
        (pl.Series([2**64 - 1], dtype=pl.UInt64), [2**64 - 1]),
        (pa.array([b"abcdefgh12345678"], pa.binary(16)), [b"abcdefgh12345678"]),
        (np.array([b"ab", b"c"]), [b"ab", b"c"]),
        (np.array(["0001-01-01", "9999-12-31"], "M8[D]"), ["0001-01-01", "9999-12-31"]),
        (pa.array(["", ""]), ["", ""]),
        (("\ud83d", "\ude00"), ["\ud83d", "\ude00"]),
        (deque([1, "a"]), [1, "a"]),
        (pd.Categorical([1, 1], categories=[0.5, 1]), [1, 1]),
        *((empty, []) for empty in ([], pa.chunked_array([], pa.string()), pl.Series([]), pd.DataFrame({"a": []}))),
    ],
    ids=type,
)
def test_edge_case_ids_select_the_streams_of_their_labels(ids, labels, rng):
    assert get_keyed_streams(rng.keyed(ids)) == compute_expected_streams(rng, labels)


@pytest.mark.parametrize("name", ["TEXTS", "INTEGERS", "BYTES", "UUIDS", "DATES"])
@pytest.mark.parametrize("container", GENERIC_CONTAINERS)
def test_missing_id_in_a_later_batch_raises_with_its_index(name, container, rng, monkeypatch):
    monkeypatch.setattr("samebits.validation.ids._BATCH_SIZE", 3)
    values = [None if index == 4 else globals()[name][0] for index in range(7)]
    with pytest.raises(ValueError, match=r"expected no missing id, got ids\[4\]"):
        rng.keyed(eval(container, globals() | {"values": values}))


@pytest.mark.parametrize(
    ("ids", "message"),
    [
        (pa.DictionaryArray.from_arrays([1, 0], [None, "a"]), r"missing id, got ids\[1\]="),
        (pa.chunked_array(pl.Series(["a", None], dtype=pl.Categorical)), r"missing id, got ids\[1\]="),
        (pc.run_end_encode(pa.array([1, None])), r"missing id, got ids\[1\]="),
        (pa.array([{"a": 1}, None]), r"missing id, got ids\[1\]="),
        (pl.Series([{"a": 1}, {"a": None}]), r"missing id, got ids\[1\]\['a'\]="),
        (pd.DataFrame({"a": [1, 2], "b": ["x", None]}), r"missing id, got ids\[1\]\['b'\]="),
        (pd.MultiIndex.from_tuples([("a", 2**60), ("b", None)]), r"missing id, got ids\[1\]\[1\]="),
        (pd.to_datetime(["2020-01-01", None]), r"missing id, got ids\[1\]=NaT"),
        ([(1, 2), (1, pd.NA)], r"missing id, got ids\[1\]\[1\]="),
        ([1, (1, pd.NaT)], r"missing id, got ids\[1\]="),
        ([1, Decimal("NaN")], r"missing id, got ids\[1\]="),
        (pd.to_datetime(["2020-01-01 00:00", "2020-01-01 00:01"]), r"time of day.*ids\[1\]"),
        (pl.Series([datetime(2020, 1, 1), datetime(2020, 1, 1, 1)]), r"time of day.*ids\[1\]"),
        *(
            (make([datetime(2020, 1, 1, tzinfo=UTC)]), r"time zone.*ids\[0\]")
            for make in (pd.Series, pl.Series, pa.array)
        ),
        *((make(pd.period_range("2020", periods=1, freq="D")), r"ids\[0\]") for make in (pd.Series, pa.array)),
        *((make(np.array([1], "m8[ns]")), r"ids\[0\]") for make in (np.array, pd.Series, pl.Series, pa.array)),
        *((make([[1], [2]]), r"ids\[0\]") for make in (list, pl.Series, pa.array)),
        (pl.Series([[1], [2]], dtype=pl.Array(pl.Int64, 1)), r"ids\[0\]"),
        (pl.Series([1, 2**64], dtype=pl.Int128), r"ids\[1\] < 2\*\*64"),
        (np.array([1, 2**24], np.float32), r"ids\[1\] as a float that may have lost digits"),
        (np.array([1, np.inf]), r"ids\[1\]"),
        ([(), ()], r"at least one label, got ids\[0\]"),
        (pd.DataFrame(index=[1, 2]), "at least one column"),
        (pl.LazyFrame({"a": [1]}), "eager frame"),
        (pd.DataFrame({"a": [1, 1, 2]}).groupby("a"), "key columns in place of a groupby"),
        (pl.col("a"), "evaluate an expression"),
        (pa.scalar("ab"), "vector"),
        (bytearray(b"ab"), "vector"),
    ],
    ids=type,
)
def test_invalid_id_raises_with_its_name_and_the_cause(ids, message, rng, assert_raises_without_advancing):
    assert_raises_without_advancing(lambda: rng.keyed(ids), message)


def test_temporary_memory_does_not_grow_with_the_id_count(rng, monkeypatch):
    monkeypatch.setattr("samebits.validation.ids._BATCH_SIZE", 1000)
    ids = ["x" * 100] * 100_000
    rng.keyed(ids[:1000])
    tracemalloc.start()
    rng.keyed(ids)
    peak_size = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak_size < 1.5 * 16 * len(ids)


def test_polars_ids_need_no_pyarrow(python):
    program = """
import sys
sys.modules["pyarrow"] = None
import polars as pl, samebits
frame, rng = pl.DataFrame({"a": ["x"], "b": [b"y"]}), samebits.default_rng(1)
print(rng.keyed(frame)._child_streams.tobytes()[:12].hex())
"""
    assert python(program) == samebits.default_rng(1).child("x", b"y").state["stream"]
