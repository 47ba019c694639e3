"""`samebits compile`: run the workloads in worker processes, so that their kernels are stored in the cache."""

import contextlib
import multiprocessing
import os
import signal
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import ProcessPoolExecutor, as_completed

from llvmlite import binding
from tqdm import tqdm

from samebits.backends.cpu.runtime.threads import THREAD_COUNT_VARIABLE, get_available_cpu_count
from samebits.cli.workloads import Workload, get_workloads, use_generator
from samebits.jit import cache
from samebits.jit.portable_targets import TARGETS, Target

_AES_ENGINES = {"ars7"}
"""The engines whose kernels need a variant for each set of AES instructions."""
_MAX_WORKLOADS_PER_WORKER = 12
"""Numba never frees compiled code, so a new worker bounds the memory."""

type _Task = tuple[Workload, str]


def _select_variants(target: str, engine: str) -> list[Target | None]:
    """Return the variants of `target` to compile `engine` for, fastest first. None is this CPU.

    The workloads run the code that they compile, so this CPU must support each variant.
    """
    if target == "native":
        return [None]
    variants, features = TARGETS[target], binding.get_host_cpu_features().flatten()
    variants, required = (variants, variants[-2]) if engine in _AES_ENGINES else (variants[-1:], variants[-1])
    if missing := ", ".join(required.list_missing_features(features)):
        raise ValueError(f"expected a CPU that can run {engine} for target={target}, got one without {missing}")
    return [variant for variant in variants if not variant.list_missing_features(features)]


@contextlib.contextmanager
def _override_environment(variables: Mapping[str, str]) -> Iterator[None]:
    original = os.environ.copy()
    os.environ.update(variables)
    try:
        yield
    finally:
        os.environ.clear()
        os.environ.update(original)


def _initialize_worker() -> None:
    cache.is_precompiling = True
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # The parent ends the workers.


def _run_tasks(tasks: Sequence[_Task], variant: Target | None, job_count: int, progress: "tqdm[None]") -> None:
    """Run `tasks` in new processes, whose environment selects Numba's target and permits the threaded algorithms."""
    variables = {THREAD_COUNT_VARIABLE: "2", "PYTHON_CPU_COUNT": "2"}
    if variant:
        variables |= {"NUMBA_CPU_NAME": variant.cpu_name, "NUMBA_CPU_FEATURES": variant.features}
    context = multiprocessing.get_context("spawn")
    with (
        _override_environment(variables),
        ProcessPoolExecutor(
            job_count, context, _initialize_worker, max_tasks_per_child=_MAX_WORKLOADS_PER_WORKER
        ) as pool,
    ):
        try:
            for future in as_completed([pool.submit(*task) for task in tasks]):
                future.result()
                progress.update()
        except BaseException:
            pool.terminate_workers()
            raise


def precompile(methods: Sequence[str], engines: Sequence[str], target: str, job_count: int | None) -> None:
    """Store the kernels of `methods`, or of all methods if there are none, for each of `engines`."""
    workloads_by_method = get_workloads()
    for method in methods:
        if method not in workloads_by_method:
            raise ValueError(f"expected one of {', '.join(workloads_by_method)}, got method={method!r}")
    workloads = [
        use_generator,
        *(w for m in dict.fromkeys(methods or workloads_by_method) for w in workloads_by_method[m]),
    ]
    tasks_by_variant: dict[Target | None, list[_Task]] = {}
    for engine in sorted(
        set(engines), key=lambda engine: engine not in _AES_ENGINES
    ):  # so the fastest variant is first
        for variant in _select_variants(target, engine):
            tasks_by_variant.setdefault(variant, []).extend((workload, engine) for workload in workloads)
    directory = cache.find_output_directory()
    with tqdm(total=sum(map(len, tasks_by_variant.values())), desc="Compiling", unit="task") as progress:
        for variant, tasks in tasks_by_variant.items():
            _run_tasks(tasks, variant, job_count or get_available_cpu_count(), progress)
    sizes = [path.stat().st_size for path in directory.glob("*.bin")]
    print(f"{directory} holds {len(sizes)} kernels in {sum(sizes) / 1e6:.1f} MB.")
