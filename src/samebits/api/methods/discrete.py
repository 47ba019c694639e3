"""The methods for discrete distributions."""

# mypy: disable-error-code="overload-overlap"
from typing import Unpack, overload

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

from samebits.api.executors.protocol import Result
from samebits.api.methods.base import BoolT, Dense, Eager, IntT, Methods, NoOut, Real, Typed, Untyped
from samebits.distributions import binomial, geometric, hypergeometric, poisson, zipf
from samebits.validation.shapes import Size


class DiscreteMethods[KindT: str, ArrayT](Methods[KindT, ArrayT]):
    @overload
    def bernoulli(self: Eager, p: Real, size: None = ...) -> bool: ...
    @overload
    def bernoulli(self: Eager, p: Real, size: None = ..., **_: Unpack[NoOut]) -> int: ...
    @overload
    def bernoulli(self: Dense, p: ArrayLike, size: Size = ..., **_: Unpack[Typed[BoolT]]) -> NDArray[BoolT]: ...
    @overload
    def bernoulli(self, p: ArrayLike, size: Size = ..., **_: Unpack[Untyped]) -> ArrayT: ...
    def bernoulli(self, p: ArrayLike, size: Size = None, *, dtype: DTypeLike = np.bool_, out: object = None) -> Result:
        """True with probability `p`, rounded up to a multiple of 2**-53. `dtype` may be any integer type.

        Limits: 0 <= p <= 1. Method: `random() < p`.
        """
        return self._executor.draw(binomial.BERNOULLI, (p,), size, dtype, out)

    @overload
    def binomial(self: Eager, n: Real, p: Real, size: None = ..., **_: Unpack[NoOut]) -> int: ...
    @overload
    def binomial(
        self: Dense, n: ArrayLike, p: ArrayLike, size: Size = ..., **_: Unpack[Typed[IntT]]
    ) -> NDArray[IntT]: ...
    @overload
    def binomial(self, n: ArrayLike, p: ArrayLike, size: Size = ..., **_: Unpack[Untyped]) -> ArrayT: ...
    def binomial(
        self, n: ArrayLike, p: ArrayLike, size: Size = None, *, dtype: DTypeLike = np.int64, out: object = None
    ) -> Result:
        """The number of successes in `n` trials of probability `p`.

        Limits: 0 <= n < 2**63 and 0 <= p <= 1. Method: inversion while the rarer outcome has a mean below 128, and then
        Hoermann (1993).
        """
        return self._executor.draw(binomial.BINOMIAL, (self._validate_counts(n, "n"), p), size, dtype, out)

    @overload
    def poisson(self: Eager, lam: Real = ..., size: None = ..., **_: Unpack[NoOut]) -> int: ...
    @overload
    def poisson(self: Dense, lam: ArrayLike = ..., size: Size = ..., **_: Unpack[Typed[IntT]]) -> NDArray[IntT]: ...
    @overload
    def poisson(self, lam: ArrayLike = ..., size: Size = ..., **_: Unpack[Untyped]) -> ArrayT: ...
    def poisson(
        self, lam: ArrayLike = 1.0, size: Size = None, *, dtype: DTypeLike = np.int64, out: object = None
    ) -> Result:
        """PMF lam**k exp(-lam) / k!.

        Limits: 0 <= lam <= 9.223372e18. Method: inversion below 128, and then Hoermann (1993).
        """
        return self._executor.draw(poisson.POISSON, (lam,), size, dtype, out)

    @overload
    def negative_binomial(self: Eager, n: Real, p: Real, size: None = ..., **_: Unpack[NoOut]) -> int: ...
    @overload
    def negative_binomial(
        self: Dense, n: ArrayLike, p: ArrayLike, size: Size = ..., **_: Unpack[Typed[IntT]]
    ) -> NDArray[IntT]: ...
    @overload
    def negative_binomial(self, n: ArrayLike, p: ArrayLike, size: Size = ..., **_: Unpack[Untyped]) -> ArrayT: ...
    def negative_binomial(
        self, n: ArrayLike, p: ArrayLike, size: Size = None, *, dtype: DTypeLike = np.int64, out: object = None
    ) -> Result:
        """The number of failures before `n` successes of probability `p`. `n` need not be an integer.

        Limits: n > 0, 0 < p <= 1, and (n + 9.43 sqrt(n) + 44.4) (1 - p) / p <= 9.223372e18, so that values fit int64.
        Method: a Poisson count by Hoermann (1993), with a gamma mean.
        """
        return self._executor.draw(poisson.NEGATIVE_BINOMIAL, (n, p), size, dtype, out)

    @overload
    def hypergeometric(
        self: Eager, ngood: Real, nbad: Real, nsample: Real, size: None = ..., **_: Unpack[NoOut]
    ) -> int: ...
    @overload
    def hypergeometric(
        self: Dense, ngood: ArrayLike, nbad: ArrayLike, nsample: ArrayLike, size: Size = ..., **_: Unpack[Typed[IntT]]
    ) -> NDArray[IntT]: ...
    @overload
    def hypergeometric(
        self, ngood: ArrayLike, nbad: ArrayLike, nsample: ArrayLike, size: Size = ..., **_: Unpack[Untyped]
    ) -> ArrayT: ...
    def hypergeometric(
        self,
        ngood: ArrayLike,
        nbad: ArrayLike,
        nsample: ArrayLike,
        size: Size = None,
        *,
        dtype: DTypeLike = np.int64,
        out: object = None,
    ) -> Result:
        """The number of good items in a sample without replacement.

        Limits: nsample <= ngood + nbad < 2**63. Method: inversion while the rarest category has a mean below 64, and
        then transformed rejection by Hoermann (1993).
        """
        return self._executor.draw(
            hypergeometric.HYPERGEOMETRIC,
            (
                self._validate_counts(ngood, "ngood"),
                self._validate_counts(nbad, "nbad"),
                self._validate_counts(nsample, "nsample"),
            ),
            size,
            dtype,
            out,
        )

    @overload
    def geometric(self: Eager, p: Real, size: None = ..., **_: Unpack[NoOut]) -> int: ...
    @overload
    def geometric(self: Dense, p: ArrayLike, size: Size = ..., **_: Unpack[Typed[IntT]]) -> NDArray[IntT]: ...
    @overload
    def geometric(self, p: ArrayLike, size: Size = ..., **_: Unpack[Untyped]) -> ArrayT: ...
    def geometric(self, p: ArrayLike, size: Size = None, *, dtype: DTypeLike = np.int64, out: object = None) -> Result:
        """The number of trials up to and including the first success: PMF (1 - p)**(k - 1) p.

        Limits: 4.81e-18 <= p <= 1, so that values fit int64. Method: inversion.
        """
        return self._executor.draw(geometric.GEOMETRIC, (p,), size, dtype, out)

    @overload
    def logseries(self: Eager, p: Real, size: None = ..., **_: Unpack[NoOut]) -> int: ...
    @overload
    def logseries(self: Dense, p: ArrayLike, size: Size = ..., **_: Unpack[Typed[IntT]]) -> NDArray[IntT]: ...
    @overload
    def logseries(self, p: ArrayLike, size: Size = ..., **_: Unpack[Untyped]) -> ArrayT: ...
    def logseries(self, p: ArrayLike, size: Size = None, *, dtype: DTypeLike = np.int64, out: object = None) -> Result:
        """PMF proportional to p**k / k, for k >= 1.

        Limits: 0 <= p < 1. Method: inversion below 0.9, and then Kemp (1981).
        """
        return self._executor.draw(geometric.LOGSERIES, (p,), size, dtype, out)

    @overload
    def zipf(self: Eager, a: Real, size: None = ..., **_: Unpack[NoOut]) -> int: ...
    @overload
    def zipf(self: Dense, a: ArrayLike, size: Size = ..., **_: Unpack[Typed[IntT]]) -> NDArray[IntT]: ...
    @overload
    def zipf(self, a: ArrayLike, size: Size = ..., **_: Unpack[Untyped]) -> ArrayT: ...
    def zipf(self, a: ArrayLike, size: Size = None, *, dtype: DTypeLike = np.int64, out: object = None) -> Result:
        """PMF proportional to k**-a, for 1 <= k < 2**63.

        Limits: a > 1. Method: Devroye (1986).
        """
        return self._executor.draw(zipf.ZIPF, (a,), size, dtype, out)
