"""Samples that are stratified or have given inclusion probabilities. The host draws their indices."""

from collections.abc import Callable
from typing import NamedTuple, Protocol

import numpy as np

from samebits.api.weights import Weights, validate_weights
from samebits.backends.cpu.backend import Cpu
from samebits.backends.cpu.kernels import inclusion, weights
from samebits.backends.cpu.kernels.batch_streams import create_parent_streams
from samebits.backends.cpu.kernels.grouping import group_indices
from samebits.backends.protocol import Array, Children
from samebits.engines.state import GeneratorState
from samebits.validation.arrays import to_numpy
from samebits.validation.ids import derive_child_streams
from samebits.validation.labels import derive_labelled_stream
from samebits.validation.outputs import allocate_array
from samebits.validation.populations import Population
from samebits.validation.strata import Strata, get_named_weights, validate_strata


class Design(Protocol):
    """The rule of a sample of `k` indices. Create it, and call `sample`, inside `Cpu.activate`."""

    k: int

    def sample(self, count: int, keep_order: bool, state: GeneratorState, children: Children | None) -> Array:
        """Return a matrix of `count` samples. The arguments are those of `Backend.sample`, for a counter engine."""

    def get_parameters(self) -> dict[str, Array]:
        """Return the numeric arrays that identify the design in a trace."""

    def is_in_support(self, samples: Array) -> bool:
        """Return whether each row of distinct indices has all that the design requires, and none that it excludes."""


def _respects_intervals(table: inclusion.IntervalTable, is_included: Array) -> bool:
    """Return whether the mask `is_included` has every element of probability 1, and none of probability 0."""
    lengths, steps = table[:, :-1], table[:, -1:]
    return bool(np.where(is_included, lengths > 0, lengths < steps).all())


def _create_mask(samples: Array, n: int) -> Array:
    is_included = np.zeros((len(samples), n), np.bool_)
    np.put_along_axis(is_included, samples, True, axis=1)
    return is_included


class InclusionDesign:
    """Includes element i with probability `min(1, c * weight[i])`, for the c at which these sum to `k`."""

    def __init__(self, k: int, inclusion_weights: Weights, cpu: Cpu) -> None:
        self.k, self._values, self._cpu = k, to_numpy(inclusion_weights._values), cpu
        if k > (positive_count := np.count_nonzero(self._values)):
            raise ValueError(f"expected {k} positive inclusion_weights for the sample, got only {positive_count}")
        self._table = inclusion.build_interval_table(self._values[None], k)

    def sample(self, count: int, keep_order: bool, state: GeneratorState, children: Children | None) -> Array:
        parents = None if children is None else create_parent_streams(children)
        return inclusion.sample(self._table, self.k, count, keep_order, state, self._cpu.threads, parents)

    def get_parameters(self) -> dict[str, Array]:
        return {"inclusion_weights": self._values}

    def is_in_support(self, samples: Array) -> bool:
        return _respects_intervals(self._table, _create_mask(samples, self._values.size))


class _SizeClass(NamedTuple):
    """The strata that have one size. They form one batch of samples, each of `k` elements."""

    k: int
    codes: Array
    indices: Array
    """A matrix with the ascending indices of one stratum in each row."""
    table: Array | None
    """The log weights or the `IntervalTable`, with a row for each stratum. None if there are no weights."""


class StratifiedDesign:
    """Stratum `label` has the sample that `child("samebits strata", label)` draws from it at the same position."""

    def __init__(
        self,
        strata: Strata,
        get_sample_size: Callable[[int], int],
        stratum_weights: Weights | None,
        is_inclusion: bool,
        cpu: Cpu,
    ) -> None:
        """`get_sample_size` maps a stratum's size to its k. `is_inclusion` tells how `stratum_weights` apply."""
        self._strata, self._is_inclusion, self._cpu = strata, is_inclusion, cpu
        sizes = np.bincount(strata.codes)
        distinct_sizes, class_numbers, class_counts = np.unique(sizes, return_inverse=True, return_counts=True)
        class_ks = [get_sample_size(size) for size in distinct_sizes.tolist()]
        self._sample_sizes = np.array(class_ks, np.int64)[class_numbers]
        self._check_counts(sizes, "elements")
        self.k, self._values = int(self._sample_sizes.sum()), None
        if stratum_weights is not None:
            self._values = to_numpy(stratum_weights._values if is_inclusion else stratum_weights._logs)
            positive_codes = strata.codes[self._values > (0.0 if is_inclusion else -np.inf)]
            name = "inclusion_weights" if is_inclusion else "weights"
            self._check_counts(np.bincount(positive_codes, minlength=sizes.size), f"positive {name}")

        codes_by_size, starts = sizes.argsort(), np.empty_like(sizes)
        starts[codes_by_size] = sizes[codes_by_size].cumsum() - sizes[codes_by_size]
        grouped, self._classes, first = group_indices(strata.codes, starts), list[_SizeClass](), 0
        for size, count, k in zip(distinct_sizes.tolist(), class_counts.tolist(), class_ks, strict=True):
            codes, first = codes_by_size[first : first + count], first + count
            if k:
                indices = grouped[starts[codes[0]] :][: count * size].reshape(count, size)
                table = None if self._values is None else self._values.take(indices)
                if table is not None and is_inclusion:
                    table = inclusion.build_interval_table(table, k)
                self._classes.append(_SizeClass(k, codes, indices, table))

    def _check_counts(self, counts: Array, description: str) -> None:
        """Raise a ValueError that names the first stratum for which `counts` is below the size of its sample."""
        (codes,) = (counts < self._sample_sizes).nonzero()
        if codes.size:
            code, others = int(codes[0]), f" ({codes.size} of {counts.size} strata have too few)" * (codes.size > 1)
            raise ValueError(
                f"expected at least k={self._sample_sizes[code]} {description} in each stratum, "
                f"got {counts[code]} in stratum {self._strata.format_label(code)}{others}"
            )

    def _draw(
        self, size_class: _SizeClass, rows: slice, count: int, state: GeneratorState, children: Children | None
    ) -> Array:
        """Return a matrix of `count` samples from the strata at `rows`: all from one stratum, or one from each."""
        (k, _, indices, table), cpu, n = size_class, self._cpu, size_class.indices.shape[1]
        if table is None:  # The order is irrelevant here, so take the one that needs neither a sort nor a shuffle.
            ranks = cpu.sample(n, k, count, 2 * k > n, state, children)
        else:
            sample = inclusion.sample if self._is_inclusion else weights.sample
            parents = None if children is None else create_parent_streams(children)
            ranks = sample(table[rows], k, count, True, state, cpu.threads, parents)
        ranks = ranks.reshape(count, k)
        if children is not None:
            ranks += np.arange(0, count * n, n)[:, None]
        return indices[rows].take(ranks)

    def _fill_samples(self, out: Array, keep_order: bool, state: GeneratorState) -> None:
        """Fill each row of `out` with a sample, at the next positions of `state`."""
        count, first, column = len(out), state.reserve_positions(len(out)), 0
        if not out.size:
            return
        parent = GeneratorState(derive_labelled_stream(state, "samebits strata"))
        streams = derive_child_streams(parent, self._strata.labels, self._cpu, self._cpu.threads)
        for size_class in self._classes:
            k, codes = size_class.k, size_class.codes
            children, block = Children(streams.take(codes, axis=1)), out[:, column : column + codes.size * k]
            if count < codes.size:  # One call for each position, or else one for each stratum.
                for offset in range(count):
                    position = GeneratorState(parent.stream, first + offset)
                    block[offset] = self._draw(size_class, slice(None), codes.size, position, children).ravel()
            else:
                for row, child in enumerate(children.create_states(state.engine, first)):
                    block[:, row * k : (row + 1) * k] = self._draw(size_class, slice(row, row + 1), count, child, None)
            column += codes.size * k
        out.sort()
        if not keep_order:
            self._cpu.shuffle_slices(out, count, self.k, GeneratorState(state.stream, first))

    def sample(self, count: int, keep_order: bool, state: GeneratorState, children: Children | None) -> Array:
        out = allocate_array((count, self.k), np.int64, np)
        if children is None:
            self._fill_samples(out, keep_order, state)
        else:
            for row, child in enumerate(children.create_states(state.engine, state.reserve_positions(1))):
                self._fill_samples(out[row : row + 1], keep_order, child)
        return out

    def get_parameters(self) -> dict[str, Array]:
        parameters = {"by": self._strata.codes, "stratum_k": self._sample_sizes}
        name = "inclusion_weights" if self._is_inclusion else "weights"
        return parameters if self._values is None else parameters | {name: self._values}

    def is_in_support(self, samples: Array) -> bool:
        is_included = _create_mask(samples, self._strata.codes.size)
        for k, _, indices, table in self._classes:
            mask = is_included[:, indices]
            if (mask.sum(axis=-1) != k).any():
                return False
            if table is not None and not (
                _respects_intervals(table, mask) if self._is_inclusion else (~mask | (table > -np.inf)).all()
            ):
                return False
        return True


def create_design(
    population: Population,
    n: int,
    get_sample_size: Callable[[int], int],
    by: object,
    successive_weights: object,
    inclusion_weights: object,
    cpu: Cpu,
) -> Design:
    """Validate the arguments of a `sample` that has `by` or `inclusion_weights`."""
    is_inclusion = inclusion_weights is not None
    if is_inclusion and successive_weights is not None:
        raise TypeError("expected weights or inclusion_weights, got both")
    name, values = ("inclusion_weights", inclusion_weights) if is_inclusion else ("weights", successive_weights)
    valid_weights = None
    if values is not None:
        values = get_named_weights(values, population, name)
        valid_weights = validate_weights(values, name, population, n, 0, lambda _: cpu)
    with cpu.activate():
        if by is None and valid_weights is not None:
            return InclusionDesign(get_sample_size(n), valid_weights, cpu)
        strata = validate_strata(by, population, n, cpu)
        return StratifiedDesign(strata, get_sample_size, valid_weights, is_inclusion, cpu)
