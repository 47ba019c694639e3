"""The methods for samples and shuffled copies, which ordinary and keyed draws share."""

# mypy: disable-error-code="overload-overlap"
import functools
import itertools
import math
from collections.abc import Sequence
from decimal import Decimal
from fractions import Fraction
from typing import TypedDict, Unpack, overload

import numpy as np
from numpy.lib.array_utils import normalize_axis_index
from numpy.typing import ArrayLike, NDArray

from samebits.api.bijection import Bijection
from samebits.api.designs import Design, create_design
from samebits.api.executors.protocol import Argument, Finish, Result, SampleRequest, SamplingExecutor, keep_indices
from samebits.api.executors.requests import view_output
from samebits.api.methods.base import Eager, Methods, Real
from samebits.api.weights import Weights, validate_weights
from samebits.backends.cpu.kernels import shuffles, streaming
from samebits.backends.protocol import Array, Backend
from samebits.validation.arrays import to_numpy
from samebits.validation.frames import is_lazy_or_grouped
from samebits.validation.in_place import check_shuffleable, reorder_array
from samebits.validation.outputs import validate_out
from samebits.validation.populations import (
    MAX_POPULATION_SIZE,
    Population,
    check_ordered,
    get_population_size,
    is_count,
    is_int64_range,
    take_elements,
)
from samebits.validation.scalars import IntegerLike, as_integer, validate_integer
from samebits.validation.shapes import Size, as_shape
from samebits.validation.strata import get_named_weights, parse_sample_size

_MAX_INDEX_COUNT = 2**59
"""No int64 array can be longer."""


class _SampleOptions(TypedDict, total=False):
    fraction: Real | Fraction | Decimal | None
    by: object
    keep_order: bool
    weights: ArrayLike | Weights | None
    inclusion_weights: ArrayLike | Weights | None


def _create_size_error(k: int, n: int, name: str) -> ValueError:
    return ValueError(f"expected a sample no larger than the population of {n}, got {name}={k}")


def _as_array(value: Argument, name: str, backend: Backend) -> Array:
    """Return `value` as an array on `backend`, which may share its memory. A masked array keeps its mask."""
    if type(value) is np.ndarray or isinstance(value, np.ma.MaskedArray):
        return value
    if type(value) is not list:
        check_ordered(value, name)
        if not hasattr(value, "__array__") and is_lazy_or_grouped(value):
            get_population_size(value, name)  # Raises the TypeError.
    if backend.xp is np:
        return to_numpy(value)
    with backend.activate(value):
        return backend.asarray(np.asarray(value) if isinstance(value, range) else value)


def _take_one(population: Population, axis: int, indices: int | Array) -> Result:
    """Return the element of `population` at the only index in `indices`."""
    index = indices if isinstance(indices, int) else indices.item()
    if type(population) is np.ndarray and population.ndim:
        return population.take(index, axis)
    if isinstance(population, range):
        return take_elements(population, np.array([index]))[0]
    return index if is_count(population) else population[(slice(None),) * axis + (index,)]


def _order_with(array: object, backend: Backend, finish: Finish) -> Finish:
    """Return `finish`, ordered with the caller's work on its GPU `array`."""

    def finish_in_order(indices: Array) -> Result:
        with backend.activate(array):
            return finish(indices)

    return finish_in_order


def _store_slices(axis: int, out: object, target: Array | None, backend: Backend, slices: Array) -> Result:
    """Move the last axis of `slices` back to the negative `axis`. Return that, or write it to `out` via `target`."""
    if axis != -1:
        slices = slices.transpose(_get_moveaxis_order(slices.ndim - 1, slices.ndim + axis, slices.ndim))
    if target is None:
        return slices
    with backend.activate(out):
        target[...] = backend.asarray(slices)
    return out


@functools.cache
def _get_moveaxis_order(source: int, target: int, axis_count: int) -> tuple[int, ...]:
    """Return the transposition that `np.moveaxis` applies. That function takes longer than a small shuffle."""
    axes = [axis for axis in range(axis_count) if axis != source]
    return *axes[:target], source, *axes[target:]


class SamplingMethods[KindT: str, IteratorT, BijectionT](Methods[KindT, Array]):
    """`IteratorT` and `BijectionT` are the results of `iter_sample` and `bijection`: lists, for keyed draws."""

    _executor: SamplingExecutor

    def _select_backend(self, population: Population) -> Backend:
        """Return the backend that holds `population`. For a count or a range, that is the generator's own."""
        executor = self._executor
        if executor.backend is executor.cpu or is_count(population) or is_int64_range(population):
            return executor.backend
        return executor.select_backend(population)

    def _select_index_backend(self, backend: Backend, weights: Weights) -> Backend:
        """Return the backend that draws indices for a population on `backend`. Weights on a GPU stay there."""
        return backend if weights._backend.xp is np else self._executor.backend

    def _sample_indices(
        self,
        method: str,
        backend: Backend,
        n: int,
        k: int,
        count: int,
        keep_order: bool,
        weights: Weights | None,
        finish: Finish,
        design: Design | None = None,
    ) -> Result:
        if k > n:
            raise _create_size_error(k, n, "size" if method == "choice" else "k")
        if (count or 1) * (k or 1) > _MAX_INDEX_COUNT:
            raise ValueError(f"expected samples that fit an array, got too many indices: size={count} and k={k}")
        if weights is not None:
            backend = self._select_index_backend(backend, weights)
            if k > weights._positive_count:
                raise ValueError(f"expected {k} positive weights for the sample, got only {weights._positive_count}")
        return self._executor.sample(
            SampleRequest(method, backend, n, k, count, bool(keep_order), weights, design), finish
        )

    def _take(
        self, population: Population, shape: tuple[int, ...], axis: int | None, backend: Backend, indices: Array
    ) -> Result:
        """Return the elements of `population` at `indices`, whose shape for each stream is `shape`.

        With an `axis`, `population` is an array on `backend`. Otherwise this is `take_elements`.
        """
        batch_shape = self._executor.batch_shape
        if type(indices) is not np.ndarray and backend is self._executor.cpu:
            indices = backend.asarray(indices)  # They were drawn where the weights are.
        if axis is None:
            shape = batch_shape + shape
            return take_elements(population, indices if indices.shape == shape else indices.reshape(shape), backend)
        elements = population.take(indices if indices.ndim == 1 else indices.ravel(), axis)
        if batch_shape or len(shape) != 1:
            elements = elements.reshape(population.shape[:axis] + batch_shape + shape + population.shape[axis + 1 :])
        return elements.transpose(_get_moveaxis_order(axis, 0, elements.ndim)) if batch_shape else elements

    @overload
    def sample(
        self,
        population: IntegerLike | range,
        k: IntegerLike | None = ...,
        *,
        size: Size = ...,
        **options: Unpack[_SampleOptions],
    ) -> NDArray[np.int64]: ...
    @overload
    def sample[T: np.generic](
        self,
        population: NDArray[T],
        k: IntegerLike | None = ...,
        *,
        size: Size = ...,
        **options: Unpack[_SampleOptions],
    ) -> NDArray[T]: ...
    @overload
    def sample[T](
        self: Eager,
        population: Sequence[T],
        k: IntegerLike | None = ...,
        *,
        size: None = ...,
        **options: Unpack[_SampleOptions],
    ) -> list[T]: ...
    @overload
    def sample(
        self, population: object, k: IntegerLike | None = ..., *, size: Size = ..., **options: Unpack[_SampleOptions]
    ) -> Result: ...
    def sample(
        self,
        population: Population,
        k: IntegerLike | None = None,
        *,
        fraction: Real | Fraction | Decimal | None = None,
        by: Argument = None,
        keep_order: bool = True,
        weights: ArrayLike | Weights | None = None,
        inclusion_weights: ArrayLike | Weights | None = None,
        size: Size = None,
    ) -> Result:
        """Return `k` distinct elements, and read only those. Without weights, all subsets are exactly equally likely.

        `population` is a count up to 2**63, a range, an array, a frame, or anything with a length and indexing. Arrays
        and frames keep their type, counts and ranges give arrays, and the rest give lists. Elements keep their order,
        or with `keep_order=False` come in random order. `size` requests many independent samples, each of which takes
        one position.

        - `fraction` replaces `k` by `round(fraction * n)`, computed exactly from its decimal digits.
        - `by` takes that many from each stratum. It is a column name, a list of them, or a label for each element. A
          stratum's sample depends only on its label and its own elements.
        - With `weights`, each draw is proportional to the remaining weights, and `keep_order=False` is the order drawn,
          unless `by` is given.
        - With `inclusion_weights`, element i is included with probability `min(1, c * inclusion_weights[i])`, for the c
          at which these sum to `k`. Method: Hartley and Rao (1962). Either weights may be a column name.
        """
        executor = self._executor
        if (
            type(population) is int
            and type(k) is int
            and fraction is by is weights is inclusion_weights is size is None
            and 0 <= k <= population <= MAX_POPULATION_SIZE
            and k <= _MAX_INDEX_COUNT
        ):
            request = SampleRequest("sample", executor.backend, population, k, 1, bool(keep_order), None)
            return executor.sample(request, keep_indices)
        n, shape = get_population_size(population), () if size is None else as_shape(size)
        if by is not None or inclusion_weights is not None:
            get_sample_size = parse_sample_size(k, fraction)
            design = create_design(population, n, get_sample_size, by, weights, inclusion_weights, executor.cpu)
            return self._sample_by_design(population, n, design, shape, keep_order)
        k = validate_integer(k, "k") if fraction is None and k is not None else parse_sample_size(k, fraction)(n)
        if weights is not None:
            weights = get_named_weights(weights, population, "weights")
            weights = validate_weights(weights, "weights", population, n, 0, executor.select_backend)
        backend = self._select_backend(population)
        finish: Finish = functools.partial(self._take, population, (*shape, k), None, backend)
        if backend is not executor.cpu:
            finish = _order_with(population, backend, finish)
        return self._sample_indices("sample", backend, n, k, math.prod(shape), keep_order, weights, finish)

    def _sample_by_design(
        self, population: Population, n: int, design: Design, shape: tuple[int, ...], keep_order: bool
    ) -> Result:
        backend = self._select_backend(population)

        def finish(indices: Array) -> Result:
            with backend.activate(population):
                return self._take(population, (*shape, design.k), None, backend, backend.asarray(indices))

        cpu = self._executor.cpu
        return self._sample_indices("sample", cpu, n, design.k, math.prod(shape), keep_order, None, finish, design)

    def iter_sample(self, n: IntegerLike, k: IntegerLike) -> IteratorT:
        """Return an iterator of `k` distinct integers below `n`, ascending, in O(1) memory. It takes its position now.

        Limits: n <= 2**63. Each gap's probability has a relative error of about 1e-7. Method: Vitter (1987).
        """
        n, k = validate_integer(n, "n", MAX_POPULATION_SIZE), validate_integer(k, "k", MAX_POPULATION_SIZE)
        if k > n:
            raise _create_size_error(k, n, "k")
        iterator: IteratorT = self._executor.derive_substream(
            "iter_sample",
            {"n": n, "k": k},
            lambda substream: itertools.chain.from_iterable(streaming.iterate_index_batches(n, k, substream)),
        )
        return iterator

    def bijection(self, n: IntegerLike) -> BijectionT:
        """Return a permutation of range(n), for n up to 2**63, that stores nothing and can be indexed and inverted."""
        n, executor = validate_integer(n, "n", MAX_POPULATION_SIZE), self._executor
        bijection: BijectionT = executor.derive_substream(
            "bijection", {"n": n}, lambda substream: Bijection(n, substream.stream, executor.cpu, executor.backend)
        )
        return bijection

    @overload
    def choice(
        self: Eager,
        a: IntegerLike,
        size: None = ...,
        replace: bool = ...,
        p: ArrayLike | Weights | None = ...,
        axis: int = ...,
        shuffle: bool = ...,
    ) -> int: ...
    @overload
    def choice(
        self: Eager,
        a: object,
        size: None = ...,
        replace: bool = ...,
        p: ArrayLike | Weights | None = ...,
        axis: int = ...,
        shuffle: bool = ...,
    ) -> Result: ...
    @overload
    def choice(
        self,
        a: IntegerLike,
        size: Size = ...,
        replace: bool = ...,
        p: ArrayLike | Weights | None = ...,
        axis: int = ...,
        shuffle: bool = ...,
    ) -> NDArray[np.int64]: ...
    @overload
    def choice[T: np.generic](
        self,
        a: NDArray[T],
        size: Size = ...,
        replace: bool = ...,
        p: ArrayLike | Weights | None = ...,
        axis: int = ...,
        shuffle: bool = ...,
    ) -> NDArray[T]: ...
    @overload
    def choice(
        self,
        a: object,
        size: Size = ...,
        replace: bool = ...,
        p: ArrayLike | Weights | None = ...,
        axis: int = ...,
        shuffle: bool = ...,
    ) -> Array: ...
    def choice(
        self,
        a: Population,
        size: Size = None,
        replace: bool = True,
        p: ArrayLike | Weights | None = None,
        axis: int = 0,
        shuffle: bool = True,
    ) -> Result:
        """Return elements of the array `a` along `axis`, or of `range(a)`, in the shape `size`.

        `p` is probabilities that sum to 1, or `Weights`. With `replace=False` this is `sample`: in the order drawn, or
        in the population's order if `shuffle` is False.
        """
        executor, population, array_axis = self._executor, a, None
        backend = executor.backend if executor.backend is executor.cpu else self._select_backend(a)
        if type(a) is int:
            n = validate_integer(a, "a", MAX_POPULATION_SIZE)
        elif not (type(a) is np.ndarray and a.ndim) and (is_count(a) or isinstance(a, range)):
            n = get_population_size(a, "a")
        else:
            a = _as_array(a, "a", backend)
            if not a.ndim and a.dtype.kind in "iu":
                return self.choice(int(a), size, replace, p, shuffle=shuffle)
            if not a.ndim:
                raise ValueError(f"expected a count, a sequence or an array, got type(a)={type(population).__name__}")
            array_axis = normalize_axis_index(as_integer(axis, "axis"), a.ndim)
            n = a.shape[array_axis]
        shape = None if size is None else as_shape(size)
        k = 1 if shape is None else math.prod(shape)
        if k and not n:
            raise ValueError(f"expected a population with at least one element, got an empty a and size={size}")
        weights = None
        if p is not None:
            weights = validate_weights(p, "p", population, n, array_axis or 0, executor.select_backend)
            weights = weights if n else None
        finish: Finish
        if shape is None and not executor.batch_shape:
            backend = executor.cpu
            finish = keep_indices if type(a) is int and replace else functools.partial(_take_one, a, array_axis or 0)
        elif type(a) is int and (replace or (shape is not None and len(shape) == 1)):
            finish = keep_indices
        else:
            finish = functools.partial(self._take, a, shape or (), array_axis, backend)
        if backend is not executor.cpu:
            finish = _order_with(population, backend, finish)
        if not replace:
            return self._sample_indices("choice", backend, n, k, 1, not shuffle, weights, finish)
        backend = backend if weights is None else self._select_index_backend(backend, weights)
        return executor.choose(backend, n, weights, shape, finish)

    def _validate_permuted_out(self, out: Argument, x: Array) -> tuple[Array, Backend]:
        """Return the array through which `permuted` writes `x` to `out`, and its backend."""
        if self._executor.batch_shape:
            raise TypeError(f"expected out=None for a keyed draw, got type(out)={type(out).__name__}")
        if isinstance(out, np.ma.MaskedArray) or isinstance(x, np.ma.MaskedArray):
            raise TypeError("expected no masked array as x or out when out is given, since its mask would not move")
        backend = self._executor.select_backend(out)
        target = view_output(out, backend)
        is_wider = isinstance(target, backend.xp.ndarray) and np.can_cast(x.dtype, target.dtype)
        return validate_out(target, x.shape, target.dtype if is_wider else x.dtype, backend.xp), backend

    @overload
    def permuted[A: Array](self, x: ArrayLike, *, axis: int | None = ..., out: A) -> A: ...
    @overload
    def permuted[T: np.generic](self, x: NDArray[T], *, axis: int | None = ..., out: None = ...) -> NDArray[T]: ...
    @overload
    def permuted(self, x: ArrayLike, *, axis: int | None = ..., out: object = ...) -> Array: ...
    def permuted(self, x: ArrayLike, *, axis: int | None = None, out: object = None) -> Result:
        """Return `x` with each slice along `axis` shuffled independently, in `out` or in a new array.

        Each slice takes one position. If `axis` is None, all elements form one slice.
        """
        executor = self._executor
        backend = executor.cpu if type(x) is np.ndarray else executor.select_backend(x)
        array = x if type(x) is np.ndarray else _as_array(x, "x", backend)
        target, out_backend = (None, backend) if out is None else self._validate_permuted_out(out, array)
        if axis is None:
            count, n, axis = None if array.size else 1, array.size, -1
        else:
            axis = normalize_axis_index(as_integer(axis, "axis"), array.ndim) - array.ndim
            if axis != -1:
                array = array.transpose(_get_moveaxis_order(array.ndim + axis, array.ndim - 1, array.ndim))
            count, n = math.prod(array.shape[:-1]), array.shape[-1]
        if type(array) is np.ndarray and executor.try_shuffle_slices(
            array := array.copy(), 1 if count is None else count, n
        ):
            return _store_slices(axis, out, target, out_backend, array)
        store = functools.partial(_store_slices, axis, out, target, out_backend)
        finish = functools.partial(self._take_from_slices, array, count, backend, store)
        return executor.permute("permuted", backend, n, count, _order_with(x, backend, finish))

    def _take_from_slices(
        self, slices: Array, count: int | None, backend: Backend, store: Finish, orders: Array
    ) -> Result:
        """Apply `orders` along the last axis of `count` slices, or to all elements if `count` is None."""
        if count is not None:
            orders += backend.xp.arange(count)[:, None] * orders.shape[-1]
        return store(slices.take(orders).reshape(self._executor.batch_shape + slices.shape))

    @overload
    def permutation(self, x: IntegerLike, axis: int = ...) -> NDArray[np.int64]: ...
    @overload
    def permutation[T: np.generic](self, x: NDArray[T], axis: int = ...) -> NDArray[T]: ...
    @overload
    def permutation(self, x: object, axis: int = ...) -> Array: ...
    def permutation(self, x: Population, axis: int = 0) -> Result:
        """Return a shuffled `arange(x)` for an integer `x`, or a copy of the array `x` shuffled along `axis`."""
        executor = self._executor
        if type(x) is not np.ndarray or not x.ndim or executor.batch_shape:
            if type(x) is int or is_count(x):
                if type(x) is not int and isinstance(x, float | np.floating) and not x.is_integer():
                    raise np.exceptions.AxisError(f"expected an integer or an array with at least one axis, got x={x}")
                n = validate_integer(x, "x", _MAX_INDEX_COUNT)
                return executor.permute("permutation", executor.backend, n, None, keep_indices)
            backend, source = self._select_backend(x), x
            x = _as_array(x, "x", backend)
            if type(x) is not np.ndarray or executor.batch_shape:
                axis = normalize_axis_index(as_integer(axis, "axis"), x.ndim, "x")
                finish = functools.partial(self._take, x, (x.shape[axis],), axis, backend)
                return executor.permute(
                    "permutation", backend, x.shape[axis], None, _order_with(source, backend, finish)
                )
        result = x.copy()
        self._shuffle_array("permutation", result, axis, executor.cpu)
        return result

    def _shuffle_array(self, method: str, array: Array, axis: int, backend: Backend) -> None:
        """Shuffle `array` along `axis` in place, by the route that needs the least memory."""
        executor, axis = self._executor, normalize_axis_index(as_integer(axis, "axis"), array.ndim, "x")
        items = array.swapaxes(0, axis) if axis else array
        if executor.try_shuffle_slices(items, 1, len(items)):
            return
        check_shuffleable(array, "x")
        if not array.size:
            executor.permute(method, backend, 0, 1, keep_indices)
        elif shuffles.can_move_as_bytes(array):
            executor.permute(method, backend, len(items), None, functools.partial(shuffles.reorder, array, axis))
        else:
            executor.permute(method, backend, len(items), None, functools.partial(reorder_array, items))
