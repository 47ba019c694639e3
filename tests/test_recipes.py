"""The recipes of docs/records.md give equal values for any row order, partitioning and thread count."""

import types

import dask.dataframe as dd
import duckdb
import numpy as np
import pandas as pd
import polars as pl
import pytest

from tests.doc_blocks import ROOT, extract_blocks

BLOCKS = [code for _, code in extract_blocks((ROOT / "docs" / "records.md").read_text())]
ROW_COUNT = 30_000


@pytest.fixture(scope="module")
def page():
    namespace = {}
    exec("\n".join(BLOCKS), namespace)
    return types.SimpleNamespace(**namespace)


@pytest.fixture(scope="module")
def expected(page):
    indices = np.arange(ROW_COUNT)
    users = pd.DataFrame({"tenant": np.array(["acme", "é", ""])[indices % 3], "id": indices})
    frame = users.assign(**page.draw_columns(users))
    for tenant, number, is_test, noise in frame[::499].itertuples(index=False):
        child = page.rng.child(tenant, number)
        assert (is_test, noise) == (child.child("split").bernoulli(0.2), child.child("noise").normal())
    return frame


@pytest.fixture
def shuffled_users(expected, rng):
    return expected[["tenant", "id"]].take(rng.permutation(ROW_COUNT)).reset_index(drop=True)


def assert_same_rows(actual, expected):
    actual = actual.sort_values("id", ignore_index=True)
    pd.testing.assert_frame_equal(actual, expected, check_dtype=False, check_exact=True)


def test_polars_recipe_is_invariant_in_memory(page, shuffled_users, expected):
    result = page.add_columns_in_polars(pl.from_pandas(shuffled_users).lazy()).collect(engine="in-memory")
    assert_same_rows(result.to_pandas(), expected)


def test_polars_recipe_is_invariant_in_batches_on_more_threads(shuffled_users, expected, python, tmp_path):
    source, target, thread_count = tmp_path / "users.parquet", tmp_path / "result.parquet", pl.thread_pool_size() + 1
    shuffled_users.to_parquet(source, row_group_size=7001)
    program = f"""
batch_sizes, draw_batch = [], draw_columns
draw_columns = lambda ids: batch_sizes.append(len(ids)) or draw_batch(ids)
add_columns_in_polars(pl.scan_parquet({str(source)!r})).sink_parquet({str(target)!r}, engine="streaming")
print(pl.thread_pool_size(), max(batch_sizes))
"""
    output = python("\n".join([*BLOCKS[:3], program]), POLARS_MAX_THREADS=str(thread_count))
    pool_size, max_batch_size = map(int, output.split())
    assert pool_size == thread_count
    assert max_batch_size <= 7001
    assert_same_rows(pl.read_parquet(target).to_pandas(), expected)


@pytest.mark.parametrize(("thread_count", "row_group_size"), [(1, ROW_COUNT), (3, 7001)])
def test_duckdb_recipe_is_invariant(thread_count, row_group_size, page, shuffled_users, expected, tmp_path):
    shuffled_users.to_parquet(tmp_path / "users.parquet", row_group_size=row_group_size)
    page.connection.execute(f"SET threads = {thread_count}").unregister("users")
    page.connection.read_parquet(str(tmp_path / "users.parquet")).create_view("users")
    assert_same_rows(page.connection.sql(page.query).df(), expected)


def test_duckdb_recipe_raises_for_a_null_id(page):
    with pytest.raises(duckdb.Error, match="expected no missing id"):
        page.connection.sql("SELECT draw_columns('a', id) FROM (VALUES (1), (NULL)) AS users(id)").fetchall()


@pytest.mark.parametrize(("thread_count", "partition_count"), [(1, 1), (3, 17)])
def test_dask_recipe_is_invariant(thread_count, partition_count, page, shuffled_users, expected):
    frame = page.add_columns_in_dask(dd.from_pandas(shuffled_users, npartitions=partition_count))
    assert_same_rows(frame.compute(scheduler="threads", num_workers=thread_count), expected)


def test_jax_recipe_is_invariant_and_draws_in_every_call(page, rng):
    ids = rng.permutation(60)
    for step, batch_count in ((1, 1), (2, 1), (2, 3)):
        batches = [page.add_noise(np.zeros(len(batch)), step, batch) for batch in np.split(ids, batch_count)]
        expected = [page.rng.child("noise", step, i).normal(dtype=np.float32) for i in ids]
        assert np.concatenate(batches).tolist() == expected


def test_jax_truncates_ids_to_32_bits_as_the_page_warns(page):
    assert np.array_equal(*(page.add_noise(np.zeros(1), 1, np.array([number])) for number in (5, 2**32 + 5)))


def test_dask_needs_meta_as_the_page_states(page):
    draw_columns = page.draw_columns
    with pytest.raises(ValueError, match="expected no missing id"):
        dd.from_pandas(page.users, npartitions=1).map_partitions(lambda part: part.assign(**draw_columns(part)))
