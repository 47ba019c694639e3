"""The calls that `samebits compile` makes: for each method, they reach every CPU kernel that it can select.

They use the public interface, so a kernel is compiled with exactly the types that a user's call gives it.
"""

import functools
import itertools
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np

from samebits import Generator, Weights, default_rng, golden
from samebits.api.keyed import Keyed
from samebits.backends.cpu.kernels import long_shuffles, swaps
from samebits.distributions.registry import ENTRIES, UNIVARIATE_METHODS

type Workload = Callable[[str], object]
"""A function of an engine's name that makes calls. Calls that share compiled subroutines are in one workload."""
type _Calls = Callable[[Any], object]
"""A function that makes calls on a `Generator` or a `Keyed`."""

_SEED = "a seed that is long enough for every engine"
_LARGE_SIZE = 1 << 19
"""A number of values that is beyond every fast path, and that threads share."""
_SIZES = (None, 3, 3000, _LARGE_SIZE)
"""A scalar, a short run, a long run and a threaded fill."""
_LAZY_SHAPE = (4, 4096)
_LAZY_INDICES = (
    (1, 2),
    1,
    np.s_[:],
    np.s_[:2, 2],
    np.s_[:, 2],
    np.s_[:, :3],
    np.s_[:, :3000],
    [0, 2],
    ([0, 2], [1, 5]),
)
_ITEM_DTYPES = (np.int8, np.int16, np.int32, np.int64)
"""A shuffle moves every other dtype as one of these."""
_WIDTHS = (2, 32)
"""Component counts below and above that from which one variate is vectorized."""
_MULTIVARIATE_ARGUMENTS: dict[str, list[tuple[list[Any], int]]] = {
    "dirichlet": [
        *(([np.full(width, 2.0)], 1) for width in _WIDTHS),
        *(([np.full(shape, 0.2)], 0) for width in _WIDTHS for shape in (width, (1, width))),
    ],
    "multinomial": [([9, [0.5, 0.5]], 2)],
    "multivariate_hypergeometric": [([[5, 6], 3], 0)],
    "multivariate_normal": [
        *(([np.zeros(width), np.eye(width)], 1) for width in _WIDTHS),
        *(([np.zeros((1, width)), np.eye(width)], 0) for width in _WIDTHS),
    ],
}
"""Arguments for each algorithm and for a batch of one, and how many of the first may have a value for each variate."""


def _create_generator(engine: str, threads: int | None = None) -> Generator:
    return default_rng(_SEED, engine=engine, threads=threads)


def _generate_keyed(rng: Generator, id_counts: Sequence[int]) -> Iterator[Keyed]:
    """For each of `id_counts`, yield a `Keyed` with a shared position, and one with a position for each id."""
    for id_count in id_counts:
        keyed = rng.keyed(np.arange(id_count))
        yield keyed
        keyed.position = np.arange(id_count)
        yield keyed


def _draw_in_every_form(method: str, arguments: Sequence[Any], is_array: Sequence[bool], engine: str) -> None:
    """Make eager, lazy and keyed draws in each dtype. An argument whose `is_array` is true varies between variates."""
    rng = _create_generator(engine)
    large_size = _LARGE_SIZE // max(map(np.size, arguments[:1]), default=1)
    codes = next(entry.distribution.output.codes for entry in ENTRIES if entry.method == method)

    def draw(source: object, size: int | tuple[int, ...] | None, dtype: np.dtype, id_shape: tuple[int, ...]) -> Any:
        shape = id_shape + (() if size is None else (size,) if isinstance(size, int) else size)
        values = [
            np.full(shape + np.shape(value), value) if flag else value
            for value, flag in itertools.zip_longest(arguments, is_array)
        ]
        return getattr(source, method)(*values, size=size, dtype=dtype.type)

    for dtype in dict.fromkeys(map(np.dtype, codes)):
        for size in (*_SIZES[:-1], large_size):
            draw(rng, size, dtype, ())
            for keyed in _generate_keyed(rng, (1, 2) if size == large_size else (1, 2, 40)):
                draw(keyed, size, dtype, (len(keyed),))
        lazy_array = draw(rng.lazy, _LAZY_SHAPE, dtype, ())
        for index in _LAZY_INDICES:
            lazy_array[index]


def _generate_distribution_workloads(method: str, arguments: Sequence[object], array_count: int) -> Iterator[Workload]:
    """Yield a workload for each subset of the first `array_count` of `arguments` that is passed as arrays."""
    for is_array in itertools.product((False, True), repeat=array_count):
        yield functools.partial(_draw_in_every_form, method, arguments, is_array)


def _call_on_every_source(method: str, make_calls: _Calls, engine: str) -> None:
    """Call `make_calls` with and without threads, on a generator and on each form of `Keyed` that has `method`."""
    for threads in (1, None):
        rng = _create_generator(engine, threads)
        for source in itertools.chain([rng], _generate_keyed(rng, (1, 2) if threads else ())):
            if hasattr(source, method):
                make_calls(source)


def _call_bytes(source: Any) -> None:
    for length in _SIZES[1:]:
        source.bytes(length)


def _list_weights(n: int) -> list[object]:
    """Return each form of `n` weights. The last has a gap that `Weights.from_log` narrows."""
    return [np.full(n, 1 / n), Weights(np.ones(n)), Weights.from_log(np.append(np.zeros(n - 1), -1e30))]


def _call_choice(source: Any) -> None:
    for weights, size in itertools.product([None, *_list_weights(4)], _SIZES):
        source.choice(4, size, p=weights)
    _call_sample(source)


def _call_sample(source: Any) -> None:
    counts = [(10, 3), (10, 8), (_LARGE_SIZE, _LARGE_SIZE - 1), (2 * _LARGE_SIZE, _LARGE_SIZE)]
    counts += itertools.product((2**26, 2**30, 2**32, 2**63), (3, 10**4, _LARGE_SIZE))
    for keep_order in (True, False):
        for n, k in counts:
            source.sample(n, k, keep_order=keep_order)
        source.sample(10, 3, keep_order=keep_order, size=_LARGE_SIZE)
        for weights in (*_list_weights(4), *_list_weights(_LARGE_SIZE)):
            source.sample(len(weights), 3, keep_order=keep_order, weights=weights)  # type: ignore[arg-type]
        for k in (1, 3):
            source.sample(8, k, keep_order=keep_order, by=np.arange(8) % 2)


def _call_categorical(source: Any) -> None:
    for column_count, size in itertools.product((4, 4096), (None, 40)):
        source.categorical(np.zeros(column_count), size=size)


def _generate_arrays() -> Iterator[Any]:
    """Yield arrays with few and many, short and long slices, for each size of item."""
    shapes = [(5,), (40, 5), (5, 40), (_LARGE_SIZE // 8, 8), (4 * _LARGE_SIZE,)]
    return (np.zeros(shape, dtype) for shape in shapes for dtype in (*_ITEM_DTYPES, np.complex128))


def _call_permutation(source: Any) -> None:
    for n in (5, 4 * _LARGE_SIZE):
        source.permutation(n)
    for array in _generate_arrays():
        for axis in range(array.ndim):
            source.permutation(array, axis)


def _call_permuted(source: Any) -> None:
    for array in _generate_arrays():
        for axis in (None, *range(array.ndim)):
            source.permuted(array, axis=axis)
    source.permuted(np.zeros((40, 5), object), axis=1)


def _call_shuffle(source: Any) -> None:
    for items in ([0] * 5, [0] * (4 * _LARGE_SIZE), bytearray(5), np.zeros(5, object)):
        source.shuffle(items)
    for array in _generate_arrays():
        for axis in range(array.ndim):
            source.shuffle(array, axis)


def _compile_huge_shuffles(engine: str) -> None:
    """Compile the kernels for more than 2**28 items directly, since a public call would need gigabytes."""
    index_dtype = np.dtype(np.uint64)
    long_shuffles.get_draw_kernel(_create_generator(engine)._executor.state.engine, index_dtype)
    long_shuffles.get_swap_kernel(swaps.insert_index, np.dtype(np.int64), index_dtype)
    for dtype in _ITEM_DTYPES:
        long_shuffles.get_swap_kernel(swaps.swap_items, np.dtype(dtype), index_dtype)


def _call_bijection(source: Any) -> None:
    for result in (source.bijection(5), source.bijection(10**9)):
        for bijection in result if isinstance(result, list) else [result]:
            bijection.inverse(bijection[:_LARGE_SIZE])


def use_generator(engine: str) -> None:
    """Reach the kernels that belong to no method: those of labels, positions and `bit_generator`."""
    rng = _create_generator(engine)
    rng.child(1, -1, "label")
    rng.spawn(1)
    rng.reserve(1)
    rng.bit_generator.random_raw(1)
    rng.bit_generator.seed_seq.generate_state(1)
    rng._executor.state.release_positions(0, rng.position)  # as a call does that fails after its reservation
    for id_count in (1, 40, _LARGE_SIZE):
        for dtype in (np.int64, np.uint64):
            rng.keyed(np.arange(id_count, dtype=dtype)).child(1, 2**63)
        rng.keyed([("label", b"label")] * id_count).child("label")


def _compute_digests(cases: list[golden.GoldenCase], engine: str) -> None:
    for case in cases:
        golden.compute_case_digest(case | {"engine": engine, "seed": _SEED})


_SAMPLING_CALLS: dict[str, _Calls] = {
    "bijection": _call_bijection,
    "bytes": _call_bytes,
    "categorical": _call_categorical,
    "choice": _call_choice,
    "permutation": _call_permutation,
    "permuted": _call_permuted,
    "sample": _call_sample,
    "shuffle": _call_shuffle,
}


@functools.cache
def get_workloads() -> dict[str, list[Workload]]:
    """Return the workloads of each method that has golden digests, which include the calls of those digests."""
    workloads = {}
    all_cases = [case for case in golden.load_cases() if case["engine"] == "philox"]
    for method in sorted({case["method"] for case in all_cases}):
        cases = [case for case in all_cases if case["method"] == method]
        variants = _MULTIVARIATE_ARGUMENTS.get(method, [])
        if method in UNIVARIATE_METHODS:
            arguments = [0, 2] if method == "integers" else cases[0]["arguments"]  # those bounds fit every dtype
            variants = [(arguments, len(arguments))]
        workloads[method] = [w for variant in variants for w in _generate_distribution_workloads(method, *variant)]
        if method in _SAMPLING_CALLS:
            workloads[method].append(functools.partial(_call_on_every_source, method, _SAMPLING_CALLS[method]))
        if method in ("choice", "permutation", "permuted", "sample", "shuffle"):
            workloads[method].append(_compile_huge_shuffles)
        if not variants:
            workloads[method].append(functools.partial(_compute_digests, cases))
    return workloads
