import itertools
import os
import sys
import threading
import time
import weakref
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import samebits
from samebits.backends.cpu.kernels import fill
from samebits.backends.cpu.runtime import threads


def test_thread_count_is_the_smallest_limit(monkeypatch, rng, assert_raises_without_advancing):
    monkeypatch.delenv(threads.THREAD_COUNT_VARIABLE, raising=False)
    monkeypatch.setattr(threads, "get_available_cpu_count", lambda: 8)
    assert [threads.get_thread_count(max_threads, 10**8) for max_threads in (None, 1, 3, 100)] == [8, 1, 3, 8]
    assert [threads.get_thread_count(None, size) for size in (1000, 9 * 10**4, 10**5, 10**6)] == [1, 1, 2, 7]
    monkeypatch.setenv(threads.THREAD_COUNT_VARIABLE, " 2\r")
    assert [threads.get_thread_count(max_threads, 10**8) for max_threads in (None, 1, 3)] == [2, 1, 2]
    monkeypatch.setenv(threads.THREAD_COUNT_VARIABLE, "many")
    assert_raises_without_advancing(lambda: rng.random(10**6), threads.THREAD_COUNT_VARIABLE)


@pytest.mark.parametrize(
    ("files", "quota"),
    [
        ({"cpu.max": "150000 100000\n"}, 2),
        ({"cpu.max": "max 100000\n"}, None),
        ({"cpu/cpu.cfs_quota_us": "300000\n", "cpu/cpu.cfs_period_us": "100000\n"}, 3),
        ({"cpu/cpu.cfs_quota_us": "-1\n", "cpu/cpu.cfs_period_us": "100000\n"}, None),
    ],
)
def test_cpu_quota_is_read_from_either_cgroup_version(files, quota, tmp_path):
    (tmp_path / "cpu").mkdir()
    for name, text in files.items():
        (tmp_path / name).write_text(text)
    assert threads.read_cpu_quota(tmp_path) == quota


@pytest.mark.skipif(
    not hasattr(os, "sched_setaffinity") or threads.get_available_cpu_count() < 2,
    reason="requires affinity and 2 cores",
)
def test_pool_follows_the_affinity_and_works_at_exit(python):
    program = """
import atexit, os, threading, samebits
cores, rng = sorted(os.sched_getaffinity(0)), samebits.default_rng(1)
for count in (1, 2):
    os.sched_setaffinity(0, cores[:count])
    rng.random(10**7)
    print(threading.active_count())
atexit.register(lambda: print(rng.random(10**6).size))
"""
    assert python(program, **{threads.THREAD_COUNT_VARIABLE: ""}).split() == ["1", "2", "1000000"]


@pytest.mark.parametrize("thread_count", [1, 2, 8])
def test_parallel_for_processes_each_chunk_exactly_once(thread_count):
    for _ in range(20):
        chunks = []
        threads.parallel_for(lambda *chunk: chunks.append(chunk), 2000, thread_count, threads.MAX_CHUNK_SIZE)  # noqa: B023
        assert sorted(chunks) == [(index, index + 1) for index in range(2000)]


@pytest.mark.skipif(os.name != "posix", reason="requires POSIX signals")
def test_ctrl_c_while_joining_waits_for_the_running_chunk(python):
    program = """
import signal, threading, time
from samebits.backends.cpu.runtime.threads import parallel_for
has_worker_started, finished = threading.Event(), []

def process_chunk(start, stop):
    if threading.current_thread() is threading.main_thread():
        has_worker_started.wait()
    else:
        has_worker_started.set()
        time.sleep(0.2)
        signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)
        time.sleep(0.2)
        finished.append(start)

signal.signal(signal.SIGINT, signal.default_int_handler)
try:
    parallel_for(process_chunk, 2, 2)
except KeyboardInterrupt:
    print(bool(finished))
"""
    assert python(program) == "True"


def test_exception_in_a_worker_reaches_the_caller():
    has_worker_started, caller = threading.Event(), threading.current_thread()

    def process_chunk(start, stop):
        if threading.current_thread() is not caller:
            has_worker_started.set()
            raise ZeroDivisionError
        has_worker_started.wait(60)

    with pytest.raises(ZeroDivisionError):
        threads.parallel_for(process_chunk, 2, 2)


def test_python_cpu_count_limits_the_threads(python):
    program = "import samebits, threading; samebits.default_rng(1).random(10**7); print(threading.active_count())"
    assert python(program, PYTHON_CPU_COUNT="1") == "1"


@pytest.mark.parametrize("thread_count", [1, 2, 5])
@pytest.mark.parametrize("values_per_item", [0, 1, 1000, 10**7])
@pytest.mark.parametrize("item_count", [1, 2, 7, 1001])
def test_chunks_cover_the_range_within_the_size_limit(item_count, values_per_item, thread_count):
    chunks = []
    threads.parallel_for(lambda *chunk: chunks.append(chunk), item_count, thread_count, values_per_item)
    assert list(itertools.chain.from_iterable(itertools.starmap(range, sorted(chunks)))) == list(range(item_count))
    assert all(
        stop - start == 1 or 0 <= (stop - start) * values_per_item <= threads.MAX_CHUNK_SIZE for start, stop in chunks
    )


def test_caller_does_not_wait_for_busy_workers_or_leave_its_output_in_their_queue():
    pool, may_finish, chunks = threads._get_pool(), threading.Event(), []
    pool.submit(may_finish.wait, [threading.Lock() for _ in range(pool._worker_count or 1)])
    try:
        out = np.empty(2)
        reference = weakref.ref(out)
        threads.parallel_for(lambda start, stop, out=out: chunks.append((start, threading.get_ident())), 2, 2)
        del out
        assert reference() is None
    finally:
        may_finish.set()
    assert chunks == [(0, threading.get_ident()), (1, threading.get_ident())]


def test_small_loops_avoid_workers_after_a_stall(monkeypatch):
    monkeypatch.setattr(threads, "_MAX_BACKOFF_SECONDS", 60)
    monkeypatch.setattr(threads, "_BACKOFF_FACTOR", 10**6)
    has_worker_started, start_time, chunks = threading.Event(), time.perf_counter(), []

    def stall_worker(start, stop):
        if start:
            has_worker_started.set()
            time.sleep(2 * (time.perf_counter() - start_time) + 0.5)
        has_worker_started.wait(60)

    threads.parallel_for(stall_worker, 2, 2)
    try:
        for values_per_item in (1, threads.MAX_CHUNK_SIZE // 2 + 1):
            threads.parallel_for(lambda *chunk: chunks.append(chunk), 2, 2, values_per_item)
    finally:
        threads._get_pool().backoff_deadline = 0
    assert [chunks[0], *sorted(chunks[1:])] == [(0, 2), (0, 1), (1, 2)]


@pytest.mark.skipif(sys.platform == "win32", reason="requires a precise time.thread_time")
def test_descheduled_caller_counts_as_a_stall(monkeypatch):
    monkeypatch.setattr(threads, "_MAX_BACKOFF_SECONDS", 60)
    monkeypatch.setattr(threads, "_BACKOFF_FACTOR", 10**6)
    monkeypatch.setattr(threads._get_pool(), "backoff_deadline", 0)
    assert not threads.are_cores_busy()
    threads.parallel_for(lambda start, stop: start or time.sleep(0.2), 2, 2)
    assert threads.are_cores_busy()


def test_fill_that_is_too_fast_for_threads_runs_on_one(rng, monkeypatch):
    thread_counts = []

    def record_thread_count(process_chunk, item_count, thread_count):
        thread_counts.append(thread_count)
        process_chunk(0, item_count)

    monkeypatch.delenv(threads.THREAD_COUNT_VARIABLE, raising=False)
    monkeypatch.setattr(threads, "get_available_cpu_count", lambda: 2)
    monkeypatch.setattr(fill, "parallel_for", record_thread_count)
    for min_seconds in (0, 1000):
        monkeypatch.setattr(fill, "_MAX_SERIAL_SIZES", {})
        monkeypatch.setattr(fill, "_MIN_THREADED_SECONDS", min_seconds)
        rng.random(10**5)
        rng.random(10**5)
    assert thread_counts == [2, 2, 2, 1]


def test_concurrent_callers_get_the_values_of_one_thread(monkeypatch):
    def draw(seed, thread_count):
        rng = samebits.default_rng(seed, threads=thread_count)
        return np.concatenate([rng.random(10**5), rng.permutation(3 * 10**5), rng.sample(10**9, 3 * 10**5)])

    monkeypatch.setattr(threads, "get_available_cpu_count", lambda: 3)
    with ThreadPoolExecutor(4) as executor:
        for seed, values in enumerate(executor.map(draw, range(12), [3] * 12)):
            assert np.array_equal(values, draw(seed, 1))


@pytest.mark.skipif(not hasattr(os, "fork"), reason="requires fork")
def test_forked_child_starts_its_own_workers(python):
    program = """
import os, threading
from samebits.backends.cpu.runtime.threads import MAX_CHUNK_SIZE, parallel_for

def run_on_two_threads():
    barrier = threading.Barrier(2, timeout=60)
    parallel_for(lambda start, stop: barrier.wait(), 2, 2, MAX_CHUNK_SIZE)

run_on_two_threads()
if not os.fork():
    run_on_two_threads()
    os._exit(0)
print(os.wait()[1])
"""
    assert python(program) == "0"
