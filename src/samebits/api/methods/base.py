"""The base of all method families, and the types of their overloads.

A univariate method has three overloads: a number from an `Eager` generator for scalar arguments; an array of the
requested dtype from a `Dense` one; and otherwise the class's `ArrayT`, which is `LazyArray` for lazy draws.
"""

from typing import TYPE_CHECKING, Literal, TypedDict

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

from samebits.api.executors.protocol import Executor
from samebits.backends.protocol import Array
from samebits.validation.arrays import validate_counts

if TYPE_CHECKING:
    from typing_extensions import TypeVar

    FloatT = TypeVar("FloatT", bound=np.floating, default=np.float64)
    IntT = TypeVar("IntT", bound=np.integer | np.bool_, default=np.int64)
    BoolT = TypeVar("BoolT", bound=np.integer | np.bool_, default=np.bool_)
else:  # Python 3.12 has no default for a type variable, and only type checkers read these.
    FloatT = IntT = BoolT = np.generic


class Methods[KindT: str, ArrayT]:
    """`KindT` is the literal "eager", "keyed" or "lazy". Both type parameters only select overloads."""

    _executor: Executor

    def _validate_counts(self, value: ArrayLike, name: str) -> int | Array:
        """As `validate_counts`. An array on the generator's GPU stays there."""
        if type(value) is int and 0 <= value < 2**63:
            return value
        backend = self._executor.select_backend(value)
        if backend is self._executor.cpu:
            return validate_counts(value, name)
        with backend.activate(value):
            return validate_counts(value, name, backend)


type Eager = Methods[Literal["eager"], object]
type Dense = Methods[Literal["eager", "keyed"], object]
type Real = float | np.floating | np.integer
type DType[T: np.generic] = type[T] | np.dtype[T]


class NoOut(TypedDict, total=False):
    dtype: DTypeLike
    out: None


class Typed[T: np.generic](TypedDict, total=False):
    dtype: DType[T]
    out: NDArray[T] | None


class Untyped(TypedDict, total=False):
    dtype: DTypeLike
    out: object
