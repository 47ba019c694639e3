"""A thread pool for kernels that release the GIL. Numba's own pools fail under `fork` or concurrent callers."""

import collections
import contextlib
import functools
import itertools
import math
import os
import queue
import sys
import threading
import time
from _thread import LockType
from collections.abc import Callable
from pathlib import Path

from samebits.jit.compiler_thread import use_large_thread_stacks
from samebits.math.float_mode import DefaultFloatMode

MIN_THREADED_SIZE = 3 << 15
"""The smallest number of values for which waking a thread saves time."""
MIN_CHUNK_SIZE = 1 << 17
"""The smallest number of values per thread on more than two threads, which contend for the GIL between chunks."""
_MIN_FINAL_CHUNK_SIZE = 1 << 15
MAX_CHUNK_SIZE = 1 << 20
"""The largest number of values between two checks for Ctrl-C."""
_MIN_STALL_SECONDS, _MAX_BACKOFF_SECONDS, _BACKOFF_FACTOR = 0.0005, 0.2, 8
_get_busy_time = time.perf_counter if sys.platform == "win32" else time.thread_time
"""Windows updates a thread's CPU time only every 16 ms, so there only the wait for workers counts as a stall."""
THREAD_COUNT_VARIABLE = "SAMEBITS_NUM_THREADS"
_QUOTA_FILES = (["cpu.max"], ["cpu/cpu.cfs_quota_us", "cpu/cpu.cfs_period_us"])  # cgroup versions 2 and 1


@functools.cache
def read_cpu_quota(cgroup_directory: Path = Path("/sys/fs/cgroup")) -> int | None:
    """Return the container's CPU quota, rounded up to a number of cores, or None if it has none."""
    for names in _QUOTA_FILES:
        with contextlib.suppress(OSError, ValueError):
            quota, period = (int(field) for name in names for field in (cgroup_directory / name).read_text().split())
            if quota > 0:
                return math.ceil(quota / period)
    return None


def get_available_cpu_count() -> int:
    """Return the number of cores that `PYTHON_CPU_COUNT` or else the affinity mask, and the container's quota allow."""
    core_count = getattr(os, "process_cpu_count", os.cpu_count)() or 1  # scripts/gpu.sh runs on Python 3.12
    return min(core_count, read_cpu_quota() or core_count)


def get_thread_count(max_threads: int | None, value_count: int) -> int:
    """Return the number of threads that should compute `value_count` values, which is at most `max_threads`."""
    if value_count < MIN_THREADED_SIZE or max_threads == 1:
        return 1
    if setting := os.environ.get(THREAD_COUNT_VARIABLE, "").strip():
        if not (setting.isdecimal() and int(setting)):
            raise ValueError(f"expected an integer of at least 1, got {THREAD_COUNT_VARIABLE}={setting!r}")
        max_threads = min(int(setting), max_threads or int(setting))
    thread_count = min(get_available_cpu_count(), max(value_count // MIN_CHUNK_SIZE, 2))
    return min(thread_count, max_threads or thread_count)


class _Pool:
    """Daemon threads that block on a queue of tasks. They start on demand."""

    def __init__(self) -> None:
        self._tasks: queue.SimpleQueue[tuple[LockType, Callable[[], None]]] = queue.SimpleQueue()
        self._worker_count = 0
        self.backoff_deadline = -math.inf
        """The `time.perf_counter()` until which small loops run on the calling thread alone."""

    def _run_worker(self) -> None:
        with DefaultFloatMode():  # a thread inherits the mode of its creator
            while True:
                lock, task = self._tasks.get()
                with lock:
                    task()
                del task

    def submit(self, task: Callable[[], None], locks: list[LockType]) -> None:
        """Queue a call of `task` for each of `locks`, which a worker holds during that call. `task` must not raise.

        A call may start late or never, so a caller waits for the running ones by acquiring the locks.
        """
        if self._worker_count < len(locks):
            # `start` raises at interpreter exit, and at the system's thread limit. The context holds a lock.
            with contextlib.suppress(RuntimeError), use_large_thread_stacks():
                while self._worker_count < len(locks):
                    threading.Thread(target=self._run_worker, name="samebits-worker", daemon=True).start()
                    self._worker_count += 1
        for lock in locks[: self._worker_count]:
            self._tasks.put((lock, task))

    def record_loop(self, start_time: float, busy_seconds: float) -> None:
        """Back off if the caller of a loop from `start_time` has waited much longer than its `busy_seconds`.

        The system has then preempted it or a worker, and a time slice is far longer than a small loop.
        """
        now = time.perf_counter()
        stall_seconds = now - start_time - 2 * busy_seconds
        if stall_seconds > _MIN_STALL_SECONDS:
            self.backoff_deadline = now + min(_BACKOFF_FACTOR * stall_seconds, _MAX_BACKOFF_SECONDS)


_get_pool = functools.cache(_Pool)

if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_get_pool.cache_clear)


def are_cores_busy() -> bool:
    """Return whether a thread has recently stalled, so that small loops should run on the calling thread alone."""
    return time.perf_counter() < _get_pool().backoff_deadline


@functools.lru_cache(16)
def _split_range(item_count: int, thread_count: int, values_per_item: int) -> tuple[tuple[int, int], ...]:
    """Return the chunks of guided self-scheduling: each is one thread's fraction of the remaining items, within bounds.

    The small chunks at the end let the other threads make up for one that starts late.
    """
    even_size, max_size = -(-item_count // thread_count), max(MAX_CHUNK_SIZE // values_per_item, 1)
    min_size = min(max(even_size // 4, _MIN_FINAL_CHUNK_SIZE // values_per_item, 1), even_size)
    bounds = [0]
    while remaining_count := item_count - bounds[-1]:
        size = min(max(remaining_count // thread_count, min_size), max_size, remaining_count)
        bounds.append(bounds[-1] + size)
    return tuple(itertools.pairwise(bounds))


def parallel_for(
    process_chunk: Callable[[int, int], object], item_count: int, thread_count: int, values_per_item: int = 1
) -> None:
    """Call `process_chunk(start, stop)` once for each chunk of `range(item_count)`, on `thread_count` threads.

    The calling thread is one of them, and takes the first chunk. It waits only for chunks that have started. After an
    exception, no chunk starts, and the running ones finish first. Chunks may all run on one thread, in ascending order,
    and `process_chunk` may get the whole range if it has at most `MAX_CHUNK_SIZE` values.
    """
    thread_count, is_small = min(thread_count, item_count), item_count * values_per_item <= MAX_CHUNK_SIZE
    if item_count <= 1 or (is_small and (thread_count <= 1 or are_cores_busy())):
        if item_count:
            process_chunk(0, item_count)
        return
    pool, start_time, initial_busy_time = _get_pool(), time.perf_counter(), _get_busy_time()
    # Unlike an iterator, a deque is thread-safe without the GIL.
    chunks = collections.deque(_split_range(item_count, thread_count, values_per_item or 1))
    locks = [threading.Lock() for _ in range(thread_count - 1)]
    errors: list[BaseException] = []

    def process_remaining_chunks() -> None:
        try:
            while chunks:
                try:
                    start, stop = chunks.popleft()
                except IndexError:
                    return
                process_chunk(start, stop)  # noqa: F821
        except BaseException as error:
            chunks.clear()
            errors.append(error)

    def join_workers() -> None:
        chunks.clear()
        for lock in locks:
            with lock:
                pass

    try:
        with DefaultFloatMode():
            first_chunk = chunks.popleft()
            pool.submit(process_remaining_chunks, locks)
            process_chunk(*first_chunk)
            process_remaining_chunks()
        busy_seconds = _get_busy_time() - initial_busy_time
        join_workers()
        pool.record_loop(start_time, busy_seconds)
    except BaseException:
        join_workers()  # also after Ctrl-C during the first join, so that no thread writes once the call has ended
        raise
    finally:
        del process_chunk  # a queued task must not keep the output alive
    if errors:
        errors.sort(key=lambda error: not isinstance(error, Exception))  # Ctrl-C takes precedence
        del errors[:-1]
        raise errors.pop()  # a local variable would form a reference cycle with the traceback
