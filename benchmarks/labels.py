"""Milliseconds for `rng.keyed(ids)`, which derives a stream for each id, on one thread unless stated."""

import datetime
import hashlib
import uuid

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa

import samebits
from benchmarks.timing import format_number, measure_calls, print_header, print_row

_ID_COUNT = 10**6


def _hash_in_python(texts):
    return [hashlib.blake2b(text.encode(), digest_size=12).digest() for text in texts]


def run_suite():
    rng, threaded_rng = samebits.default_rng(1, threads=1), samebits.default_rng(1)
    numbers = rng.integers(10**12, size=_ID_COUNT)
    texts = [f"user-{number}" for number in numbers.tolist()]
    arrow_texts, keyed = pa.array(texts), rng.keyed(numbers)
    uuids = pa.Array.from_buffers(pa.uuid(), _ID_COUNT, [None, pa.py_buffer(rng.integers(2**63, size=2 * _ID_COUNT))])
    categories = pd.Series(pd.Categorical.from_codes(numbers % 1000, texts[:1000]))
    cases = {
        "10**6 integers, NumPy": numbers,
        "10**6 strings, Arrow": arrow_texts,
        "10**7 strings, Arrow": pa.concat_arrays([arrow_texts] * 10),
        "10**6 strings, list": texts,
        "10**7 strings, list": texts * 10,
        "10**6 strings, pandas": pd.Series(arrow_texts, dtype="str"),
        "10**6 strings, Polars": pl.Series(arrow_texts),
        "10**6 strings, pandas categorical": categories,
        "10**6 UUIDs, Arrow": uuids,
        "10**6 UUIDs, list": [uuid.UUID(int=number << 64) for number in numbers[:1000].tolist()] * 1000,
        "10**6 dates, NumPy": np.datetime64(datetime.date(2000, 1, 1)) + (numbers % 10**4).astype("m8[D]"),
        "10**6 rows of a category and an integer, pandas": pd.DataFrame({"tenant": categories, "id": numbers}),
        "10**5 strings of 0 to 1,000 bytes, Arrow": pa.array(["x" * (n % 1001) for n in numbers[: 10**5].tolist()]),
        "1,000 strings, list": texts[:1000],
        "64 strings, list": texts[:64],
    }
    calls = {title: lambda ids=ids: rng.keyed(ids) for title, ids in cases.items()}
    calls["10**6 strings, Arrow, all threads"] = lambda: threaded_rng.keyed(arrow_texts)
    calls["10**6 ids, `keyed.child('split')`"] = lambda: keyed.child("split")
    calls["Baseline: `hashlib.blake2b` of 10**6 strings in a list"] = lambda: _hash_in_python(texts)
    print_header("Ids", "Time")
    for title, call in calls.items():
        print_row(title, format_number(measure_calls({title: call}, repetitions=5, timeout=0.5)[title] * 1e3))
