"""The one-pass loops of `reservoir`, which hold no more than k items of their input."""

import heapq
import itertools
import math
import operator
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any, NoReturn

import numpy as np

from samebits.api.weights import Weights
from samebits.backends.cpu.kernels import streaming
from samebits.backends.cpu.kernels.weights import map_floats
from samebits.engines.state import GeneratorState
from samebits.math.elementary import log
from samebits.math.float_mode import DefaultFloatMode
from samebits.validation.arrays import as_float_or_array, as_real_array, is_on_gpu, to_numpy
from samebits.validation.populations import align_weights, check_ordered
from samebits.validation.scalars import format_value

_KEY_MARGIN = 1e-9
"""It exceeds the difference between the C library's logarithm and ours, so only ours can affect a result."""
_END = object()
_NUMBER_TYPES = frozenset({float, int, bool, np.float64, np.float32, np.int64, np.int32})


def fill_reservoir[T](items: Iterator[T], k: int, substream: GeneratorState) -> list[T]:
    slots = list(enumerate(itertools.islice(items, k)))
    if len(slots) == k > 0:
        for arrival, (skip, slot) in enumerate(streaming.iterate_replacements(k, substream), k):
            selected = list(itertools.islice(items, skip, min(skip + 1, 2**63 - 1)))
            if not selected:
                break
            slots[slot] = arrival, selected.pop()
    return [item for _, item in sorted(slots, key=operator.itemgetter(0))]


def _pair_with_weights[T](items: Iterator[T], weights: Iterator[object]) -> Iterator[tuple[T, object]]:
    """`zip(items, weights, strict=True)`, with errors that name the arguments and no Python code for each item."""

    def raise_shortage_error() -> NoReturn:
        raise ValueError("expected a weight for each item of iterable, got fewer weights than items")

    def check_exhausted() -> Iterator[tuple[T, object]]:
        if next(weights, _END) is not _END:
            raise ValueError("expected a weight for each item of iterable, got more weights than items")
        yield from ()

    padded_weights = itertools.chain(weights, iter(raise_shortage_error, _END))
    return itertools.chain(zip(items, padded_weights, strict=False), check_exhausted())


def iterate_weighted_items[T](
    iterable: Iterable[T], items: Iterator[T], weights: Any
) -> tuple[Iterator[tuple[T, Any]], bool]:
    """Return an iterator of each of `items` with its unvalidated weight, and whether those weights are logarithms."""
    if callable(weights):
        return ((item, weights(item)) for item in items), False
    if isinstance(weights, Weights):
        weights = weights if weights._labels is None else weights._align(iterable, "weights", 0)
        return _pair_with_weights(items, iter(to_numpy(weights._logs).data)), True
    check_ordered(weights, "weights")
    if hasattr(weights, "__array__") or is_on_gpu(weights):
        weights = as_real_array(align_weights(weights, iterable, "weights"), "weights")
        if weights.ndim != 1:
            raise ValueError(f"expected one axis, got weights.shape={weights.shape}")
    if isinstance(weights, Mapping | str) or not isinstance(weights, Iterable):
        advice = ": pass weights.get to look up each item" * isinstance(weights, Mapping)
        raise TypeError(f"expected a function or an iterable of numbers, got weights={format_value(weights)}{advice}")
    if weights is items:
        raise ValueError("expected separate iterators, got the same one as iterable and weights: pass a function")
    return _pair_with_weights(items, iter(weights)), False


def _validate_weight(weight: object, index: int) -> float:
    name = f"weights[{index}]"
    value = as_float_or_array(weight, name)
    if not isinstance(value, float):
        raise TypeError(f"expected a number, got {name}={format_value(weight)}")
    if not 0 <= value < math.inf:
        raise ValueError(f"expected weights to be finite and at least 0, got {name}={value}")
    return value


def fill_weighted_reservoir[T](
    pairs: Iterator[tuple[T, Any]], has_logs: bool, k: int, substream: GeneratorState
) -> list[T]:
    """Keep the `k` items with the smallest `sample_weighted_key`. The arguments come from `iterate_weighted_items`."""
    heap: list[tuple[float, int, T]] = []  # Keys and indices are negated, so that the first entry leaves first.
    max_key, buffer = math.inf, np.empty(1)
    estimate_log: Callable[[float], float] = float if has_logs else math.log
    with DefaultFloatMode():
        noise = itertools.chain.from_iterable(streaming.iterate_log_exponential_batches(substream))
        for index, (item, weight), log_exponential in zip(itertools.count(), pairs if k else (), noise):
            if not has_logs:
                if not (type(weight) in _NUMBER_TYPES and 0 <= weight < 1e38):
                    weight = _validate_weight(weight, index)
                if not weight:
                    continue
            if log_exponential - estimate_log(weight) < max_key + _KEY_MARGIN:
                buffer[0] = weight
                key = log_exponential - (weight if has_logs else map_floats(log, buffer).item())
                if key < max_key:
                    (heapq.heappush if len(heap) < k else heapq.heapreplace)(heap, (-key, -index, item))
                    max_key = -heap[0][0] if len(heap) == k else math.inf
    return [item for _, _, item in sorted(heap, key=operator.itemgetter(1), reverse=True)]
