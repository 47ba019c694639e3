import os
import pickle
import time

import dask
import numpy as np
import pytest
from distributed import Client, LocalCluster

import samebits

SHAPE = (600, 500)


def lazy():
    return samebits.default_rng(1).lazy.gamma(np.linspace(0.5, 3, SHAPE[1]), size=SHAPE)


def _exit_once(block, marker, block_id=None):
    if block_id == (3, 0) and not marker.exists():
        time.sleep(0.2)
        marker.touch()
        os._exit(1)
    return block


@pytest.mark.parametrize(("workers", "chunks"), [(1, (600, 123)), (2, (70, 500))])
@pytest.mark.slow
def test_cluster_with_a_failing_worker_gives_the_eager_values(workers, chunks, tmp_path):
    expected = samebits.default_rng(1).gamma(np.linspace(0.5, 3, SHAPE[1]), size=SHAPE)
    options = {"host": "127.0.0.1", "dashboard_address": None, "threads_per_worker": 1, "local_directory": tmp_path}
    with LocalCluster(n_workers=workers, **options) as cluster, Client(cluster):
        array = lazy().to_dask(chunks)
        assert np.array_equal(array.compute(), expected)
        if workers > 1:
            assert np.array_equal(array.map_blocks(_exit_once, tmp_path / "died", meta=array._meta).compute(), expected)
            assert (tmp_path / "died").exists()


def test_dask_slices_and_multivariate_chunks_equal_lazy_reads():
    assert np.array_equal(lazy().to_dask(77)[5:400:3, [7, 1]].compute(), lazy()[5:400:3, [7, 1]])
    rows = samebits.default_rng(1).lazy.dirichlet([1, 2, 3], 100)
    assert np.array_equal(rows.to_dask((30, 2)).compute(), rows)


def test_dask_names_are_deterministic_and_distinct(python):
    def name(seed=1, loc=0, chunks=10):
        return samebits.default_rng(seed).lazy.normal(loc, size=100).to_dask(chunks).name

    assert python("import samebits; print(samebits.default_rng(1).lazy.normal(0, size=100).to_dask(10).name)") == name()
    assert len({name(), name(seed=2), name(loc=1), name(loc=np.ones(100)), name(chunks=20)}) == 5


def test_dask_graph_holds_no_values_and_tasks_use_one_thread(monkeypatch):
    array = samebits.default_rng(1).lazy.normal(size=(10**6, 10**6)).to_dask(10**5)
    assert len(pickle.dumps(array)) < 10**4
    monkeypatch.setattr(
        "samebits.backends.cpu.runtime.threads.get_available_cpu_count", lambda: pytest.fail("a task asked for threads")
    )
    with dask.config.set(scheduler="threads"):
        assert array[:2000, :2000].compute().shape == (2000, 2000)
