"""The methods that only a single stream offers in this form: they consume or overwrite an input, or return bytes."""

import functools
import io
from collections.abc import Callable, Iterable, Iterator, MutableSequence
from typing import Literal, SupportsFloat

import numpy as np

from samebits.api.bijection import Bijection
from samebits.api.executors.protocol import Argument
from samebits.api.executors.requests import view_output
from samebits.api.methods.categorical import CategoricalMethods
from samebits.api.methods.sampling import SamplingMethods
from samebits.api.reservoirs import fill_reservoir, fill_weighted_reservoir, iterate_weighted_items
from samebits.api.weights import Weights
from samebits.backends.cpu.kernels import lists
from samebits.distributions.uniform import BYTE
from samebits.jit.compiler import HAS_GIL
from samebits.validation.frames import is_frame
from samebits.validation.in_place import check_shuffleable, reorder_sequence
from samebits.validation.populations import check_ordered
from samebits.validation.scalars import IntegerLike, format_value, validate_integer


class SingleStreamMethods(
    SamplingMethods[Literal["eager"], Iterator[int], Bijection], CategoricalMethods[Literal["eager"]]
):
    def bytes(self, length: IntegerLike) -> bytes:
        """Return `length` uniform bytes, each of which takes one position."""
        buffer = io.BytesIO(bytes(validate_integer(length, "length", 2**62)))  # getvalue() then needs no copy.
        self._executor.draw(BYTE, (), None, np.uint8, np.frombuffer(buffer.getbuffer(), np.uint8))
        return buffer.getvalue()

    def reservoir[T](
        self,
        iterable: Iterable[T],
        k: IntegerLike,
        *,
        weights: Callable[[T], SupportsFloat] | Iterable[SupportsFloat] | Weights | None = None,
    ) -> list[T]:
        """Return `k` items of an `iterable` of unknown length, in their order, or all of them if there are fewer.

        It makes one pass, in O(k) memory. Method: algorithm L of Li (1994).

        `weights` is a function of an item, or an iterable with a weight for each. On a counter engine the result then
        equals that of `sample` with these weights. Items of weight 0 are left out, even if fewer than `k` remain.
        """
        check_ordered(iterable, "iterable")
        if is_frame(iterable):
            raise TypeError("expected an iterable of rows, got a frame, which yields its columns: use sample")
        k = validate_integer(k, "k")
        try:
            items = iter(iterable)
        except TypeError:
            raise TypeError(f"expected an iterable, got type(iterable)={type(iterable).__name__}") from None
        parameters, fill = {"k": k}, functools.partial(fill_reservoir, items, k)
        if weights is not None:
            parameters["weighted"] = True
            fill = functools.partial(fill_weighted_reservoir, *iterate_weighted_items(iterable, items, weights), k)
        sample: list[T] = self._executor.derive_substream("reservoir", parameters, fill)
        return sample

    def shuffle(self, x: Argument, axis: int = 0) -> None:
        """Shuffle the array `x` along `axis`, or the mutable sequence `x`, in place.

        Item i becomes the previous item `permutation(len(x))[i]`. After an interrupt, `x` still holds all its items.
        """
        executor = self._executor
        if type(x) is list and axis == 0 and HAS_GIL:
            if not executor.try_shuffle_list(x):
                executor.permute("shuffle", executor.cpu, len(x), None, functools.partial(lists.reorder, x))
        elif isinstance(x, np.ndarray):
            if not x.ndim:
                check_shuffleable(x, "x")
            self._shuffle_array("shuffle", x, axis, executor.cpu)
        elif x is not None and (backend := executor.select_backend(x)) is not executor.cpu:
            with backend.activate(x):
                self._shuffle_array("shuffle", view_output(x, backend), axis, backend)
        elif not isinstance(x, MutableSequence):
            # The items of a tensor are views, and those of a frame have labels, so swapping them would lose data.
            raise TypeError(f"expected an array or a mutable sequence, got type(x)={type(x).__name__}: use permutation")
        elif axis != 0:
            raise NotImplementedError(f"expected axis=0 unless x is an array, got axis={format_value(axis)}")
        else:
            executor.permute("shuffle", executor.cpu, len(x), None, functools.partial(reorder_sequence, x, name="x"))
