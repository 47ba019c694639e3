"""Factorize a covariance matrix in a fixed order of operations. The results of BLAS and LAPACK depend on the CPU."""

import numpy as np
from numba import types
from numpy.typing import NDArray

from samebits.backends.cpu.runtime.threads import MIN_CHUNK_SIZE
from samebits.distributions.tables import eliminate_pivots
from samebits.jit.compiler import lazy_kernel

_MATRIX = types.float64[:, ::1]
_eliminate_pivots = lazy_kernel(_MATRIX, _MATRIX, types.float64[::1], types.int64, types.int64)(eliminate_pivots)


def factorize_covariance(covariance: NDArray[np.float64]) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """Return the pivoted Cholesky factor F of `covariance`, and the upper triangle of `covariance - F.T @ F`.

    F has a row for each independent normal, so it has fewer rows than columns if `covariance` is singular.
    """
    size, residual, variances = len(covariance), np.triu(covariance).copy(order="C"), covariance.diagonal().copy()
    factor, pivots_per_call = np.empty((size, size)), max(64 * MIN_CHUNK_SIZE // max(size * size, 1), 1)
    rank = 0
    for start in range(0, size, pivots_per_call):  # Ctrl-C takes effect between calls
        stop = min(start + pivots_per_call, size)
        rank = _eliminate_pivots()(residual, factor, variances, start, stop)
        if rank < stop:
            break
    return factor[:rank], residual
