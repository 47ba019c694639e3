"""The methods whose variate is a vector. A variate takes one position, and forms the last axis of the result."""

# mypy: disable-error-code="overload-overlap"
import math
import warnings
from typing import Unpack, overload

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

from samebits.api.executors.protocol import Result
from samebits.api.methods.base import Dense, FloatT, IntT, Methods, Typed, Untyped
from samebits.api.weights import check_probability_sum, check_weights
from samebits.backends.protocol import Array, Backend
from samebits.distributions import multivariate
from samebits.distributions.multivariate import MultivariateParameters
from samebits.validation.arrays import as_real_array, check_elements, is_on_gpu, validate_counts
from samebits.validation.scalars import IntegerLike, format_value, validate_integer
from samebits.validation.shapes import Size


def _check_option(value: object, name: str, *options: str) -> None:
    if value not in options:
        raise ValueError(f"expected one of {', '.join(map(repr, options))}, got {name}={format_value(value)}")


def _check_axis_count(array: Array, name: str, axis_count: int) -> None:
    if array.ndim != axis_count:
        raise ValueError(f"expected {name}.ndim={axis_count}, got {name}.shape={array.shape}")


def _as_vectors(value: object, name: str, backend: Backend) -> Array:
    array = as_real_array(value, name, backend)
    if not array.ndim:
        raise ValueError(f"expected at least one axis, got {name}.shape=()")
    return array


def _as_finite_array(value: object, name: str, backend: Backend) -> Array:
    array = backend.astype(backend.asarray(_as_vectors(value, name, backend)), np.float64)
    check_elements(array, backend.xp.isfinite(array), name, "finite")
    return array


def _build_weight_table(weights: Array, name: str, backend: Backend) -> tuple[Array, float, float]:
    """Validate `weights`. Return `Backend.compute_suffix_sums` of them, without its flag."""
    table, is_non_negative, maximum, total = backend.compute_suffix_sums(weights, np.float64)
    if not is_non_negative or maximum == math.inf:
        check_weights(table[..., 0, :], name)
    return table, maximum, total


def _prepare_dirichlet(alpha: Array, backend: Backend) -> MultivariateParameters:
    """Validate `alpha`. The gammas are scaled, so that no sum overflows and none underflows before its proportion."""
    table, maximum, _ = _build_weight_table(alpha, "alpha", backend)
    if alpha.ndim == 1:
        if table.size and not maximum:
            raise ValueError("expected at least one positive element, got only zeros in alpha")
        table[1] = maximum if maximum < 1 else math.ldexp(1.0, 200 - math.frexp(maximum)[1])
        return MultivariateParameters(multivariate.SPARSE_DIRICHLET if maximum < 1 else multivariate.DIRICHLET, table)
    if table.size:
        maxima = table[..., 0, :].max(-1)
        check_elements(maxima, maxima > 0, "alpha.max(-1)", "positive")
        scales = backend.map_floats(multivariate.compute_signed_scale, maxima.ravel())
        table[..., 1, 0] = scales.reshape(maxima.shape)
    return MultivariateParameters(multivariate.BATCHED_DIRICHLET, table)


def _prepare_normal(mean: Array, factor: Array, backend: Backend) -> MultivariateParameters:
    """Return the parameters for `mean` and one `factor`, which a batch of means stores only once."""
    xp, (rank, width) = backend.xp, factor.shape
    if mean.ndim == 1:
        return MultivariateParameters(multivariate.MULTIVARIATE_NORMAL, xp.concatenate([mean[None], factor]))
    mean_count = math.prod(mean.shape[:-1])
    table = xp.concatenate([xp.full((1, width), float(rank)), factor, mean.reshape(mean_count, width)])
    rows = xp.arange(1 + rank, len(table), dtype=np.int64).reshape(mean.shape[:-1])
    return MultivariateParameters(multivariate.BATCHED_MULTIVARIATE_NORMAL, table, (rows,))


def _factorize_covariance(cov: Array, tol: float, backend: Backend) -> tuple[Array, bool]:
    """Return a factor of `cov`, and whether `cov` is symmetric and positive semidefinite within `tol`.

    NumPy accepts a matrix whose elements are each within tol * (1 + abs(cov)) of a positive semidefinite one. Adding
    n * tol * (1 + abs(variance)) to the diagonal makes any such matrix positive semidefinite, and twice that leaves a
    margin for rounding. Unlike LAPACK's eigenvalues, a factorization of that sum is the same on every machine.
    """
    limit = tol + tol * abs(cov)
    factor, residual = backend.factorize_covariance(cov)
    is_symmetric = abs(cov - cov.T) <= limit + limit.T
    if (is_symmetric & (abs(residual) <= limit)).all():
        return factor, True
    shift, shifted, diagonal = 2 * len(cov) * limit.diagonal(), cov.copy(), backend.xp.arange(len(cov))
    shifted[diagonal, diagonal] += shift
    shifted_factor, shifted_residual = backend.factorize_covariance(shifted)
    if not (is_symmetric & (abs(shifted_residual) <= limit)).all():
        return factor, False
    # A tiny pivot can amplify the error of the first factor beyond that of the shift.
    return factor if (residual * residual <= shift[:, None] * shift).all() else shifted_factor, True


class MultivariateMethods[KindT: str, ArrayT](Methods[KindT, ArrayT]):
    @overload
    def dirichlet(self: Dense, alpha: ArrayLike, size: Size = ..., **_: Unpack[Typed[FloatT]]) -> NDArray[FloatT]: ...
    @overload
    def dirichlet(self, alpha: ArrayLike, size: Size = ..., **_: Unpack[Untyped]) -> ArrayT: ...
    def dirichlet(
        self, alpha: ArrayLike, size: Size = None, *, dtype: DTypeLike = np.float64, out: object = None
    ) -> Result:
        """Proportions that sum to 1, with density proportional to the product of x[j]**(alpha[j] - 1).

        The leading axes of `alpha` broadcast against `size`. Limits: each row is finite, at least 0 and not all zero.
        Method: gammas by Marsaglia and Tsang (2000), divided by their sum, and in logarithms if a row is all below 1.
        """
        backend = self._executor.select_backend(alpha)
        with backend.activate(alpha):
            parameters = _prepare_dirichlet(_as_vectors(alpha, "alpha", backend), backend)
        return self._executor.draw_multivariate(parameters, size, dtype, out)

    @overload
    def multinomial(
        self: Dense, n: ArrayLike, pvals: ArrayLike, size: Size = ..., **_: Unpack[Typed[IntT]]
    ) -> NDArray[IntT]: ...
    @overload
    def multinomial(self, n: ArrayLike, pvals: ArrayLike, size: Size = ..., **_: Unpack[Untyped]) -> ArrayT: ...
    def multinomial(
        self, n: ArrayLike, pvals: ArrayLike, size: Size = None, *, dtype: DTypeLike = np.int64, out: object = None
    ) -> Result:
        """The number of `n` trials in each category. `n` broadcasts against the leading axes of `pvals`.

        Limits: 0 <= n < 2**63, and pvals sum to 1 along the last axis, to half the digits of their dtype. Method: a
        binomial for each category (Davis, 1993), or a choice for each trial if there are no more than categories.
        """
        executor = self._executor
        if out is None and dtype is np.int64 and (values := executor.try_draw_multinomial(n, pvals, size)) is not None:
            return values
        backend = executor.select_backend(pvals)
        with backend.activate(pvals):
            array = as_real_array(pvals, "pvals", backend)
            if not (array.ndim and array.shape[-1]):
                raise ValueError(f"expected at least one category on the last axis, got pvals.shape={array.shape}")
            table, _, total = _build_weight_table(array, "pvals", backend)
        check_probability_sum(total, pvals, "pvals", ": give the last category its probability" if total < 1 else "")
        parameters = MultivariateParameters(multivariate.MULTINOMIAL, table, (self._validate_counts(n, "n"),))
        return executor.draw_multivariate(parameters, size, dtype, out)

    @overload
    def multivariate_hypergeometric(
        self: Dense,
        colors: ArrayLike,
        nsample: IntegerLike,
        size: Size = ...,
        method: str = ...,
        **_: Unpack[Typed[IntT]],
    ) -> NDArray[IntT]: ...
    @overload
    def multivariate_hypergeometric(
        self, colors: ArrayLike, nsample: IntegerLike, size: Size = ..., method: str = ..., **_: Unpack[Untyped]
    ) -> ArrayT: ...
    def multivariate_hypergeometric(
        self,
        colors: ArrayLike,
        nsample: IntegerLike,
        size: Size = None,
        method: str = "marginals",
        *,
        dtype: DTypeLike = np.int64,
        out: object = None,
    ) -> Result:
        """The count of each color in a sample of `nsample` items without replacement. `colors` has the totals.

        Limits: nsample <= sum(colors) < 2**63. Method: a hypergeometric for each color, for either `method`.
        """
        _check_option(method, "method", "marginals", "count")
        backend, nsample = self._executor.select_backend(colors), validate_integer(nsample, "nsample")
        with backend.activate(colors):
            counts = backend.xp.asarray(validate_counts(colors, "colors", backend), np.int64)
            _check_axis_count(counts, "colors", 1)
            table, _, maximum, _ = backend.compute_suffix_sums(counts, np.int64)
            if maximum * counts.size < 2**63:
                total = sum(table[:, :1].ravel().tolist())
            else:  # The sums of the high and the low halves cannot overflow.
                total = (int((counts >> 32).sum()) << 32) + int((counts & 0xFFFFFFFF).sum())
        if nsample > validate_integer(total, "sum(colors)"):
            raise ValueError(f"expected nsample <= sum(colors), got nsample={nsample} and sum(colors)={total}")
        parameters = MultivariateParameters(multivariate.MULTIVARIATE_HYPERGEOMETRIC, table, (nsample,))
        return self._executor.draw_multivariate(parameters, size, dtype, out)

    @overload
    def multivariate_normal(
        self: Dense,
        mean: ArrayLike,
        cov: ArrayLike,
        size: Size = ...,
        check_valid: str = ...,
        tol: float = ...,
        *,
        method: str = ...,
        **_: Unpack[Typed[FloatT]],
    ) -> NDArray[FloatT]: ...
    @overload
    def multivariate_normal(
        self,
        mean: ArrayLike,
        cov: ArrayLike,
        size: Size = ...,
        check_valid: str = ...,
        tol: float = ...,
        *,
        method: str = ...,
        **_: Unpack[Untyped],
    ) -> ArrayT: ...
    def multivariate_normal(
        self,
        mean: ArrayLike,
        cov: ArrayLike,
        size: Size = None,
        check_valid: str = "raise",
        tol: float = 1e-8,
        *,
        method: str = "svd",
        dtype: DTypeLike = np.float64,
        out: object = None,
    ) -> Result:
        """Normals with the vector `mean` and the covariance matrix `cov`, which may be singular.

        `mean` may have leading axes, which broadcast against `size` and share `cov`.

        Limits: both are finite, and `cov` is symmetric and positive semidefinite within `tol`, absolute plus relative.
        Otherwise this raises `numpy.linalg.LinAlgError`. With `check_valid` "warn" or "ignore", it draws from a valid
        matrix with no larger variances instead. Method: Cholesky with pivoting, for every `method`.
        """
        _check_option(method, "method", "svd", "eigh", "cholesky")
        _check_option(check_valid, "check_valid", "warn", "raise", "ignore")
        backend = self._executor.select_backend(cov if type(cov) is not np.ndarray and is_on_gpu(cov) else mean)
        with backend.activate(mean, cov), np.errstate(over="ignore", invalid="ignore"):
            means, matrix = _as_finite_array(mean, "mean", backend), _as_finite_array(cov, "cov", backend)
            if matrix.shape != means.shape[-1:] * 2:
                raise ValueError(f"expected cov.shape={means.shape[-1:] * 2} to match mean, got {matrix.shape}")
            factor, is_valid = _factorize_covariance(matrix, tol, backend)
            parameters = _prepare_normal(means, factor, backend)
        if not is_valid and check_valid != "ignore":
            message = f"expected a symmetric positive-semidefinite cov, got one that is not within tol={tol}"
            if check_valid == "raise":
                raise np.linalg.LinAlgError(message)
            warnings.warn(message, RuntimeWarning, stacklevel=2)
        return self._executor.draw_multivariate(parameters, size, dtype, out)
