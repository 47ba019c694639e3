"""The methods for uniforms, integers, normals and exponentials."""

# mypy: disable-error-code="overload-overlap"
from typing import Unpack, overload

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

from samebits.api.executors.protocol import Result
from samebits.api.methods.base import Dense, DType, Eager, FloatT, IntT, Methods, NoOut, Real, Typed, Untyped
from samebits.distributions.exponential import EXPONENTIAL, STANDARD_EXPONENTIAL
from samebits.distributions.integers import SIGNED
from samebits.distributions.normal import NORMAL, STANDARD_NORMAL
from samebits.distributions.uniform import RANDOM, UNIFORM
from samebits.validation.arrays import as_integer_or_array
from samebits.validation.bounds import validate_integer_bounds
from samebits.validation.outputs import validate_dtype
from samebits.validation.scalars import format_value
from samebits.validation.shapes import Size, as_shape


class BasicMethods[KindT: str, ArrayT](Methods[KindT, ArrayT]):
    @overload
    def random(self: Eager, size: None = ..., dtype: DTypeLike = ..., out: None = ...) -> float: ...
    @overload
    def random(
        self: Dense, size: Size = ..., dtype: DType[FloatT] = ..., out: NDArray[FloatT] | None = ...
    ) -> NDArray[FloatT]: ...
    @overload
    def random(self, size: Size = ..., dtype: DTypeLike = ..., out: object = ...) -> ArrayT: ...
    def random(self, size: Size = None, dtype: DTypeLike = np.float64, out: object = None) -> Result:
        """Uniform on [0, 1): a multiple of 2**-53, or of 2**-24 in float32."""
        return self._executor.draw(RANDOM, (), size, dtype, out)

    @overload
    def uniform(self: Eager, low: Real = ..., high: Real = ..., size: None = ..., **_: Unpack[NoOut]) -> float: ...
    @overload
    def uniform(
        self: Dense, low: ArrayLike = ..., high: ArrayLike = ..., size: Size = ..., **_: Unpack[Typed[FloatT]]
    ) -> NDArray[FloatT]: ...
    @overload
    def uniform(
        self, low: ArrayLike = ..., high: ArrayLike = ..., size: Size = ..., **_: Unpack[Untyped]
    ) -> ArrayT: ...
    def uniform(
        self,
        low: ArrayLike = 0.0,
        high: ArrayLike = 1.0,
        size: Size = None,
        *,
        dtype: DTypeLike = np.float64,
        out: object = None,
    ) -> Result:
        """Uniform on [low, high). The result is never `high`, even after rounding, unless that equals `low`.

        Limits: high - low is finite and at least 0. In float32, the interval contains a float32.
        """
        return self._executor.draw(UNIFORM, (low, high), size, dtype, out)

    @overload
    def integers(
        self: Eager,
        low: Real,
        high: Real | None = ...,
        size: None = ...,
        dtype: DType[IntT] = ...,
        endpoint: bool = ...,
        *,
        out: None = ...,
    ) -> IntT: ...
    @overload
    def integers(
        self: Eager,
        low: Real,
        high: Real | None = ...,
        size: None = ...,
        dtype: DTypeLike = ...,
        endpoint: bool = ...,
        *,
        out: None = ...,
    ) -> Result: ...
    @overload
    def integers(
        self: Dense,
        low: ArrayLike,
        high: ArrayLike | None = ...,
        size: Size = ...,
        dtype: DType[IntT] = ...,
        endpoint: bool = ...,
        *,
        out: NDArray[IntT] | None = ...,
    ) -> NDArray[IntT]: ...
    @overload
    def integers(
        self,
        low: ArrayLike,
        high: ArrayLike | None = ...,
        size: Size = ...,
        dtype: DTypeLike = ...,
        endpoint: bool = ...,
        *,
        out: object = ...,
    ) -> ArrayT: ...
    def integers(
        self,
        low: ArrayLike,
        high: ArrayLike | None = None,
        size: Size = None,
        dtype: DTypeLike = np.int64,
        endpoint: bool = False,
        *,
        out: object = None,
    ) -> Result:
        """Exactly uniform on [low, high), or on [0, low) if `high` is None. `endpoint` includes the upper bound.

        Limits: the values fit `dtype`, on which they do not otherwise depend. Method: Lemire (2019).
        """
        if high is None:
            low, high = 0, low
        executor = self._executor
        if dtype is np.int64 and type(low) is type(high) is int and -(2**63) <= low < high < 2**63:
            value = executor.draw(SIGNED, (low, high, 0 if endpoint else 1), size, dtype, out)
            return np.int64(value) if type(value) is int else value
        result_dtype, backend = validate_dtype(dtype, SIGNED.output), executor.backend
        if size is not None and not (type(size) is int and size):
            size = as_shape(size)
            if 0 in size and np.any(as_integer_or_array(low, "low") >= as_integer_or_array(high, "high")):
                high, endpoint = low, True  # As in NumPy, an empty draw accepts an empty range.
        if backend is executor.cpu:
            distribution, parameters = validate_integer_bounds(low, high, result_dtype, endpoint)
        else:
            with backend.activate(low, high):
                distribution, parameters = validate_integer_bounds(low, high, result_dtype, endpoint, backend)
        value = executor.draw(distribution, parameters, size, result_dtype, out)
        return result_dtype.type(value) if isinstance(value, int) and not (dtype is int or dtype is bool) else value

    @overload
    def standard_normal(self: Eager, size: None = ..., dtype: DTypeLike = ..., out: None = ...) -> float: ...
    @overload
    def standard_normal(
        self: Dense, size: Size = ..., dtype: DType[FloatT] = ..., out: NDArray[FloatT] | None = ...
    ) -> NDArray[FloatT]: ...
    @overload
    def standard_normal(self, size: Size = ..., dtype: DTypeLike = ..., out: object = ...) -> ArrayT: ...
    def standard_normal(self, size: Size = None, dtype: DTypeLike = np.float64, out: object = None) -> Result:
        """Normal with mean 0 and standard deviation 1.

        Limits: values are within 8.6 of zero (6.6 in float32). Method: Box and Muller (1958).
        """
        return self._executor.draw(STANDARD_NORMAL, (), size, dtype, out)

    @overload
    def normal(self: Eager, loc: Real = ..., scale: Real = ..., size: None = ..., **_: Unpack[NoOut]) -> float: ...
    @overload
    def normal(
        self: Dense, loc: ArrayLike = ..., scale: ArrayLike = ..., size: Size = ..., **_: Unpack[Typed[FloatT]]
    ) -> NDArray[FloatT]: ...
    @overload
    def normal(
        self, loc: ArrayLike = ..., scale: ArrayLike = ..., size: Size = ..., **_: Unpack[Untyped]
    ) -> ArrayT: ...
    def normal(
        self,
        loc: ArrayLike = 0.0,
        scale: ArrayLike = 1.0,
        size: Size = None,
        *,
        dtype: DTypeLike = np.float64,
        out: object = None,
    ) -> Result:
        """Normal: `loc + scale * standard_normal()`. Limits: both are finite, and scale >= 0."""
        return self._executor.draw(NORMAL, (loc, scale), size, dtype, out)

    @overload
    def standard_exponential(
        self: Eager, size: None = ..., dtype: DTypeLike = ..., method: str = ..., out: None = ...
    ) -> float: ...
    @overload
    def standard_exponential(
        self: Dense, size: Size = ..., dtype: DType[FloatT] = ..., method: str = ..., out: NDArray[FloatT] | None = ...
    ) -> NDArray[FloatT]: ...
    @overload
    def standard_exponential(
        self, size: Size = ..., dtype: DTypeLike = ..., method: str = ..., out: object = ...
    ) -> ArrayT: ...
    def standard_exponential(
        self, size: Size = None, dtype: DTypeLike = np.float64, method: str = "zig", out: object = None
    ) -> Result:
        """Density exp(-x), above 0 and up to 36.8 (21.5 in float32). Method: inversion, for either `method`."""
        if method not in ("zig", "inv"):
            raise ValueError(f"expected 'zig' or 'inv', got method={format_value(method)}")
        return self._executor.draw(STANDARD_EXPONENTIAL, (), size, dtype, out)

    @overload
    def exponential(self: Eager, scale: Real = ..., size: None = ..., **_: Unpack[NoOut]) -> float: ...
    @overload
    def exponential(
        self: Dense, scale: ArrayLike = ..., size: Size = ..., **_: Unpack[Typed[FloatT]]
    ) -> NDArray[FloatT]: ...
    @overload
    def exponential(self, scale: ArrayLike = ..., size: Size = ..., **_: Unpack[Untyped]) -> ArrayT: ...
    def exponential(
        self, scale: ArrayLike = 1.0, size: Size = None, *, dtype: DTypeLike = np.float64, out: object = None
    ) -> Result:
        """Exponential: `scale * standard_exponential()`. Limits: scale is finite and at least 0."""
        return self._executor.draw(EXPONENTIAL, (scale,), size, dtype, out)
