"""`Weights`: validated weights, and the tables that are built from them on first use."""

import math
import sys
from collections.abc import Callable
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from samebits.backends.protocol import Array, Backend
from samebits.distributions.base import Distribution
from samebits.distributions.weighted import MAX_WEIGHT_COUNT, WEIGHTED
from samebits.math.elementary import exp, log
from samebits.validation.arrays import (
    MIN_SUM_TOLERANCE,
    as_real_array,
    check_elements,
    get_min_max,
    get_sum_tolerance,
    to_numpy,
)
from samebits.validation.devices import get_array_backend
from samebits.validation.populations import align_weights
from samebits.validation.scalars import validate_integer

_MAX_LOG_GAP = 64.0
"""The logarithm of an exponential variate spans 41, so beyond this gap the heavier item always comes first."""
_PICKLE_FORMAT = 1


def check_probability_sum(total: float, probabilities: object, name: str, advice: str) -> None:
    """Raise a ValueError unless `total`, the sum of the caller's `probabilities`, is 1 within NumPy's tolerance."""
    if abs(total - 1) > MIN_SUM_TOLERANCE and abs(total - 1) > (tolerance := get_sum_tolerance(probabilities)):
        raise ValueError(f"expected {name} to sum to 1 within {tolerance:.2g}, got sum({name})={total}{advice}")


def check_weights(weights: Array, name: str) -> None:
    """Raise a ValueError that names the first element of `weights` that is negative or not finite."""
    check_elements(weights, (weights >= 0) & (weights < math.inf), name, "finite and at least 0")


def _as_vector(values: object, name: str, backend: Backend, copy: bool) -> Array:
    array = as_real_array(values, name, backend)
    if array.ndim != 1:
        advice = ": for an index from each row, use rng.categorical(logits), with log(p) for probabilities"
        raise ValueError(f"expected one axis, got {name}.shape={array.shape}{advice * (array.ndim > 1)}")
    is_usable = type(array) is np.ndarray and array.dtype == np.float64 and array.flags.carray
    return array if is_usable and not copy else backend.astype(array, np.float64)


def _get_labels(values: object) -> Any:
    """Return a pandas Series that maps each label of the Series `values` to its index plus 1, or None."""
    pandas = sys.modules.get("pandas")
    if pandas and isinstance(values, pandas.Series):
        return pandas.Series(np.arange(1, len(values) + 1), values.index)
    return None


def _split_power_of_two(exponent: int) -> tuple[float, float]:
    """Return two factors of 2**exponent, which may itself be too large for a float."""
    return math.ldexp(1.0, exponent // 2), math.ldexp(1.0, exponent - exponent // 2)


class Weights:
    """Non-negative weights with any sum, to pass as `p=` or `weights=` in many calls.

    `weights` is a vector, which is copied. A GPU array stays on its GPU, and a pandas Series keeps its labels. With
    replacement, each item's probability is accurate to 2**-52. Without replacement, every positive weight counts,
    however small.
    """

    _labels: Any = None
    _is_from_log = False

    def __init__(self, weights: ArrayLike) -> None:
        self._initialize(weights, "weights", get_array_backend(weights), copy=True)
        self._labels = _get_labels(weights)

    def _initialize(self, weights: object, name: str, backend: Backend, copy: bool) -> Self:
        """Validate `weights`, and keep them on `backend`, which computes all tables."""
        with backend.activate(weights):
            self._values = values = _as_vector(weights, name, backend, copy)
            minimum, self._maximum = get_min_max(values) or (0.0, 0.0)
            if not (minimum >= 0 and self._maximum < math.inf):
                check_weights(values, name)
            if values.size and not self._maximum:
                raise ValueError(f"expected at least one positive weight, got only zeros in {name}")
            if minimum > 0:
                self._positive_count = values.size
        self._backend = backend
        self._tables: dict[tuple[str, int], tuple[tuple[int, ...], list[Array]]] = {}
        return self

    @classmethod
    def from_log(cls, logits: ArrayLike) -> Self:
        """Return weights proportional to exp(logits), computed without overflow. A logit of -inf is a weight of 0."""
        backend = get_array_backend(logits)
        xp = backend.xp
        with backend.activate(logits), np.errstate(over="ignore"):
            values = _as_vector(logits, "logits", backend, copy=False)
            _, maximum = get_min_max(values) or (0.0, 0.0)
            if not maximum < math.inf:
                check_elements(values, values < math.inf, "logits", "finite or -inf")
            if maximum == -math.inf:
                raise ValueError("expected at least one finite logit, got only -inf in logits")
            is_finite, logs = values > -math.inf, values - maximum
            self = cls.__new__(cls)._initialize(backend.map_floats(exp, logs), "logits", backend, copy=False)
            if (is_finite & (logs < -1e6)).any():
                # Beside a mask such as -1e30, the random part of a sort key would round away. Narrow such gaps.
                levels, level_indices = xp.unique(values[is_finite], return_inverse=True)
                gaps = xp.minimum(levels - xp.concatenate([levels[:1], levels[:-1]]), _MAX_LOG_GAP)
                logs[is_finite] = -backend.compute_suffix_sums(gaps, np.float64)[0][1][level_indices]
        self._logs, self._labels, self._is_from_log = logs, _get_labels(logits), True
        return self

    def __len__(self) -> int:
        return self._values.size

    def __repr__(self) -> str:
        return f"<samebits.Weights of {len(self)} items>"

    def __getstate__(self) -> dict[str, Any]:
        logs = to_numpy(self._logs) if self._is_from_log else None
        return {"format": _PICKLE_FORMAT, "values": to_numpy(self._values), "logs": logs, "labels": self._labels}

    def __setstate__(self, state: dict[str, Any]) -> None:
        if state["format"] != _PICKLE_FORMAT:
            raise ValueError(f"expected pickled Weights of format {_PICKLE_FORMAT}, got format {state['format']}")
        self._initialize(state["values"], "weights", get_array_backend(None), copy=False)
        self._labels = state.get("labels")
        if state["logs"] is not None:
            self._logs, self._is_from_log = _as_vector(state["logs"], "logits", self._backend, copy=False), True

    def _align(self, population: object, name: str, axis: int) -> "Weights":
        """Return these weights in the order of the labels of `population`, if both have labels."""
        indices = align_weights(self._labels, population, name, axis)
        if indices is self._labels:
            return self
        if self._is_from_log:
            return Weights.from_log(np.append(-math.inf, self._logs)[indices])
        return Weights(np.append(0.0, self._values)[indices])

    @cached_property
    def _logs(self) -> Array:
        with self._backend.activate():
            return self._backend.map_floats(log, self._values)

    def _get_logs(self, backend: Backend) -> Array:
        return self._logs if backend is self._backend else backend.asarray(self._logs)

    @cached_property
    def _positive_count(self) -> int:
        with self._backend.activate():
            return int(self._backend.xp.count_nonzero(self._logs > -math.inf if self._is_from_log else self._values))

    @cached_property
    def _fixed_point(self) -> tuple[int, int]:
        """An exponent that scales the weights to integers with a sum near 2**61, and that sum, exact in any order."""
        backend, values = self._backend, self._values
        with backend.activate():
            exponent = 62 - values.size.bit_length() - math.frexp(self._maximum)[1]
            upper_bound = backend.sum_fixed_point(values, _split_power_of_two(exponent)) + values.size
            exponent += 62 - upper_bound.bit_length()
            return exponent, backend.sum_fixed_point(values, _split_power_of_two(exponent))

    @cached_property
    def _cdf_thresholds(self) -> Array:
        exponent, total = self._fixed_point
        return self._backend.compute_cdf_thresholds(self._values, _split_power_of_two(exponent), total)

    def _get_distribution(self, backend: Backend, draw_count: int) -> tuple[Distribution, tuple[int, ...]]:
        """Return the distribution of an index, and its parameters on `backend`.

        A larger guide table shortens the search and changes no value, so its size grows with `draw_count`.
        """
        size_bits = validate_integer(self._values.size, "len(p)", MAX_WEIGHT_COUNT).bit_length()
        bit_count = max(size_bits - 1, min(size_bits + 6, draw_count.bit_length() - 4, 16), 1)
        key = backend.name, bit_count
        if key not in self._tables:
            with self._backend.activate():
                thresholds = self._cdf_thresholds
                guide = self._backend.build_guide_table(thresholds, bit_count)
            arrays = [backend.asarray(thresholds), backend.asarray(guide)]
            # Never replace an entry: a kernel on another thread may be reading its arrays by address.
            self._tables.setdefault(key, ((*map(backend.get_address, arrays), 32 - bit_count), arrays))
        return WEIGHTED, self._tables[key][0]


def validate_weights(
    weights: object, name: str, population: object, n: int, axis: int, select_backend: Callable[[object], Backend]
) -> Weights:
    """Return the argument `name` as `Weights` for the `n` elements of `population` along `axis`.

    An array passed as "p" must sum to 1. `select_backend` returns the backend that keeps an array.
    """
    if isinstance(weights, Weights):
        result = weights if weights._labels is None else weights._align(population, name, axis)
    else:
        weights = align_weights(weights, population, name, axis)
        result = Weights.__new__(Weights)._initialize(weights, name, select_backend(weights), copy=False)
    if result._values.size != n:
        raise ValueError(f"expected a weight for each of the population's {n} elements, got len({name})={len(result)}")
    if name == "p" and n and not isinstance(weights, Weights):
        exponent, fixed_total = result._fixed_point
        scales = _split_power_of_two(-exponent)
        advice = ": pass samebits.Weights(p) for unnormalized weights"
        check_probability_sum(fixed_total * scales[0] * scales[1], weights, name, advice)
    return result
