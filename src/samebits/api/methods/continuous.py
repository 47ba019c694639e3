"""The methods for continuous distributions. Parameters must be finite unless a method says otherwise."""

# mypy: disable-error-code="overload-overlap"
from typing import Unpack, overload

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

from samebits.api.executors.protocol import Result
from samebits.api.methods.base import Dense, DType, Eager, FloatT, Methods, NoOut, Real, Typed, Untyped
from samebits.distributions import beta, gamma, noncentral, transforms, triangular, truncated_normal, vonmises
from samebits.validation.shapes import Size


class ContinuousMethods[KindT: str, ArrayT](Methods[KindT, ArrayT]):
    @overload
    def standard_gamma(
        self: Eager, shape: Real, size: None = ..., dtype: DTypeLike = ..., out: None = ...
    ) -> float: ...
    @overload
    def standard_gamma(
        self: Dense, shape: ArrayLike, size: Size = ..., dtype: DType[FloatT] = ..., out: NDArray[FloatT] | None = ...
    ) -> NDArray[FloatT]: ...
    @overload
    def standard_gamma(
        self, shape: ArrayLike, size: Size = ..., dtype: DTypeLike = ..., out: object = ...
    ) -> ArrayT: ...
    def standard_gamma(
        self, shape: ArrayLike, size: Size = None, dtype: DTypeLike = np.float64, out: object = None
    ) -> Result:
        """Density proportional to x**(shape - 1) exp(-x).

        Limits: shape >= 0. A small shape correctly underflows to zeros, 47.5% of them at 0.001: see `log_gamma`.
        Method: Marsaglia and Tsang (2000).
        """
        return self._executor.draw(gamma.STANDARD_GAMMA, (shape,), size, dtype, out)

    @overload
    def gamma(self: Eager, shape: Real, scale: Real = ..., size: None = ..., **_: Unpack[NoOut]) -> float: ...
    @overload
    def gamma(
        self: Dense, shape: ArrayLike, scale: ArrayLike = ..., size: Size = ..., **_: Unpack[Typed[FloatT]]
    ) -> NDArray[FloatT]: ...
    @overload
    def gamma(self, shape: ArrayLike, scale: ArrayLike = ..., size: Size = ..., **_: Unpack[Untyped]) -> ArrayT: ...
    def gamma(
        self,
        shape: ArrayLike,
        scale: ArrayLike = 1.0,
        size: Size = None,
        *,
        dtype: DTypeLike = np.float64,
        out: object = None,
    ) -> Result:
        """Density proportional to x**(shape - 1) exp(-x / scale).

        Limits: shape >= 0 and scale >= 0. Method: Marsaglia and Tsang (2000).
        """
        return self._executor.draw(gamma.GAMMA, (shape, scale), size, dtype, out)

    @overload
    def log_gamma(self: Eager, shape: Real, size: None = ..., **_: Unpack[NoOut]) -> float: ...
    @overload
    def log_gamma(self: Dense, shape: ArrayLike, size: Size = ..., **_: Unpack[Typed[FloatT]]) -> NDArray[FloatT]: ...
    @overload
    def log_gamma(self, shape: ArrayLike, size: Size = ..., **_: Unpack[Untyped]) -> ArrayT: ...
    def log_gamma(
        self, shape: ArrayLike, size: Size = None, *, dtype: DTypeLike = np.float64, out: object = None
    ) -> Result:
        """The logarithm of a standard gamma variate, which stays finite where the variate rounds to zero.

        Limits: shape > 0. Method: Marsaglia and Tsang (2000).
        """
        return self._executor.draw(gamma.LOG_GAMMA, (shape,), size, dtype, out)

    @overload
    def chisquare(self: Eager, df: Real, size: None = ..., **_: Unpack[NoOut]) -> float: ...
    @overload
    def chisquare(self: Dense, df: ArrayLike, size: Size = ..., **_: Unpack[Typed[FloatT]]) -> NDArray[FloatT]: ...
    @overload
    def chisquare(self, df: ArrayLike, size: Size = ..., **_: Unpack[Untyped]) -> ArrayT: ...
    def chisquare(
        self, df: ArrayLike, size: Size = None, *, dtype: DTypeLike = np.float64, out: object = None
    ) -> Result:
        """Twice a gamma variate of shape df / 2.

        Limits: df > 0. Method: Marsaglia and Tsang (2000).
        """
        return self._executor.draw(gamma.CHISQUARE, (df,), size, dtype, out)

    @overload
    def beta(self: Eager, a: Real, b: Real, size: None = ..., **_: Unpack[NoOut]) -> float: ...
    @overload
    def beta(
        self: Dense, a: ArrayLike, b: ArrayLike, size: Size = ..., **_: Unpack[Typed[FloatT]]
    ) -> NDArray[FloatT]: ...
    @overload
    def beta(self, a: ArrayLike, b: ArrayLike, size: Size = ..., **_: Unpack[Untyped]) -> ArrayT: ...
    def beta(
        self, a: ArrayLike, b: ArrayLike, size: Size = None, *, dtype: DTypeLike = np.float64, out: object = None
    ) -> Result:
        """Density proportional to x**(a - 1) (1 - x)**(b - 1) on [0, 1].

        Limits: a > 0 and b > 0. Method: a ratio of gammas by Marsaglia and Tsang (2000).
        """
        return self._executor.draw(beta.BETA, (a, b), size, dtype, out)

    @overload
    def f(self: Eager, dfnum: Real, dfden: Real, size: None = ..., **_: Unpack[NoOut]) -> float: ...
    @overload
    def f(
        self: Dense, dfnum: ArrayLike, dfden: ArrayLike, size: Size = ..., **_: Unpack[Typed[FloatT]]
    ) -> NDArray[FloatT]: ...
    @overload
    def f(self, dfnum: ArrayLike, dfden: ArrayLike, size: Size = ..., **_: Unpack[Untyped]) -> ArrayT: ...
    def f(
        self,
        dfnum: ArrayLike,
        dfden: ArrayLike,
        size: Size = None,
        *,
        dtype: DTypeLike = np.float64,
        out: object = None,
    ) -> Result:
        """The ratio of two chi-square variates, each divided by its degrees of freedom.

        Limits: both are above 0, and one is at least 1e-300. Method: gammas by Marsaglia and Tsang (2000).
        """
        return self._executor.draw(beta.F, (dfnum, dfden), size, dtype, out)

    @overload
    def noncentral_chisquare(self: Eager, df: Real, nonc: Real, size: None = ..., **_: Unpack[NoOut]) -> float: ...
    @overload
    def noncentral_chisquare(
        self: Dense, df: ArrayLike, nonc: ArrayLike, size: Size = ..., **_: Unpack[Typed[FloatT]]
    ) -> NDArray[FloatT]: ...
    @overload
    def noncentral_chisquare(
        self, df: ArrayLike, nonc: ArrayLike, size: Size = ..., **_: Unpack[Untyped]
    ) -> ArrayT: ...
    def noncentral_chisquare(
        self, df: ArrayLike, nonc: ArrayLike, size: Size = None, *, dtype: DTypeLike = np.float64, out: object = None
    ) -> Result:
        """Chi-square with df + 2 N degrees of freedom, where N is Poisson with mean nonc / 2.

        Limits: df > 0 and nonc >= 0. Method: that mixture, by Hoermann (1993) and Marsaglia and Tsang (2000).
        """
        return self._executor.draw(noncentral.NONCENTRAL_CHISQUARE, (df, nonc), size, dtype, out)

    @overload
    def noncentral_f(
        self: Eager, dfnum: Real, dfden: Real, nonc: Real, size: None = ..., **_: Unpack[NoOut]
    ) -> float: ...
    @overload
    def noncentral_f(
        self: Dense, dfnum: ArrayLike, dfden: ArrayLike, nonc: ArrayLike, size: Size = ..., **_: Unpack[Typed[FloatT]]
    ) -> NDArray[FloatT]: ...
    @overload
    def noncentral_f(
        self, dfnum: ArrayLike, dfden: ArrayLike, nonc: ArrayLike, size: Size = ..., **_: Unpack[Untyped]
    ) -> ArrayT: ...
    def noncentral_f(
        self,
        dfnum: ArrayLike,
        dfden: ArrayLike,
        nonc: ArrayLike,
        size: Size = None,
        *,
        dtype: DTypeLike = np.float64,
        out: object = None,
    ) -> Result:
        """As `f`, with a noncentral chi-square in the numerator.

        Limits: those of `f`, and nonc >= 0. Method: a Poisson mixture, by Hoermann (1993) and Marsaglia and Tsang
        (2000).
        """
        return self._executor.draw(noncentral.NONCENTRAL_F, (dfnum, dfden, nonc), size, dtype, out)

    @overload
    def standard_t(self: Eager, df: Real, size: None = ..., **_: Unpack[NoOut]) -> float: ...
    @overload
    def standard_t(self: Dense, df: ArrayLike, size: Size = ..., **_: Unpack[Typed[FloatT]]) -> NDArray[FloatT]: ...
    @overload
    def standard_t(self, df: ArrayLike, size: Size = ..., **_: Unpack[Untyped]) -> ArrayT: ...
    def standard_t(
        self, df: ArrayLike, size: Size = None, *, dtype: DTypeLike = np.float64, out: object = None
    ) -> Result:
        """Student's t: density proportional to (1 + x**2 / df)**(-(df + 1) / 2).

        Limits: df > 0. Method: the polar formula of Bailey (1994).
        """
        return self._executor.draw(transforms.STANDARD_T, (df,), size, dtype, out)

    @overload
    def standard_cauchy(self: Eager, size: None = ..., **_: Unpack[NoOut]) -> float: ...
    @overload
    def standard_cauchy(self: Dense, size: Size = ..., **_: Unpack[Typed[FloatT]]) -> NDArray[FloatT]: ...
    @overload
    def standard_cauchy(self, size: Size = ..., **_: Unpack[Untyped]) -> ArrayT: ...
    def standard_cauchy(self, size: Size = None, *, dtype: DTypeLike = np.float64, out: object = None) -> Result:
        """Density 1 / (pi (1 + x**2)).

        Limits: values are within 6e15 of zero. Method: the tangent of a uniform angle.
        """
        return self._executor.draw(transforms.STANDARD_CAUCHY, (), size, dtype, out)

    @overload
    def laplace(self: Eager, loc: Real = ..., scale: Real = ..., size: None = ..., **_: Unpack[NoOut]) -> float: ...
    @overload
    def laplace(
        self: Dense, loc: ArrayLike = ..., scale: ArrayLike = ..., size: Size = ..., **_: Unpack[Typed[FloatT]]
    ) -> NDArray[FloatT]: ...
    @overload
    def laplace(
        self, loc: ArrayLike = ..., scale: ArrayLike = ..., size: Size = ..., **_: Unpack[Untyped]
    ) -> ArrayT: ...
    def laplace(
        self,
        loc: ArrayLike = 0.0,
        scale: ArrayLike = 1.0,
        size: Size = None,
        *,
        dtype: DTypeLike = np.float64,
        out: object = None,
    ) -> Result:
        """Density proportional to exp(-abs(x - loc) / scale).

        Limits: scale >= 0. Method: inversion, and a random sign.
        """
        return self._executor.draw(transforms.LAPLACE, (loc, scale), size, dtype, out)

    @overload
    def logistic(self: Eager, loc: Real = ..., scale: Real = ..., size: None = ..., **_: Unpack[NoOut]) -> float: ...
    @overload
    def logistic(
        self: Dense, loc: ArrayLike = ..., scale: ArrayLike = ..., size: Size = ..., **_: Unpack[Typed[FloatT]]
    ) -> NDArray[FloatT]: ...
    @overload
    def logistic(
        self, loc: ArrayLike = ..., scale: ArrayLike = ..., size: Size = ..., **_: Unpack[Untyped]
    ) -> ArrayT: ...
    def logistic(
        self,
        loc: ArrayLike = 0.0,
        scale: ArrayLike = 1.0,
        size: Size = None,
        *,
        dtype: DTypeLike = np.float64,
        out: object = None,
    ) -> Result:
        """CDF 1 / (1 + exp(-(x - loc) / scale)).

        Limits: scale >= 0. Method: inversion.
        """
        return self._executor.draw(transforms.LOGISTIC, (loc, scale), size, dtype, out)

    @overload
    def gumbel(self: Eager, loc: Real = ..., scale: Real = ..., size: None = ..., **_: Unpack[NoOut]) -> float: ...
    @overload
    def gumbel(
        self: Dense, loc: ArrayLike = ..., scale: ArrayLike = ..., size: Size = ..., **_: Unpack[Typed[FloatT]]
    ) -> NDArray[FloatT]: ...
    @overload
    def gumbel(
        self, loc: ArrayLike = ..., scale: ArrayLike = ..., size: Size = ..., **_: Unpack[Untyped]
    ) -> ArrayT: ...
    def gumbel(
        self,
        loc: ArrayLike = 0.0,
        scale: ArrayLike = 1.0,
        size: Size = None,
        *,
        dtype: DTypeLike = np.float64,
        out: object = None,
    ) -> Result:
        """CDF exp(-exp(-(x - loc) / scale)).

        Limits: scale >= 0. Method: inversion.
        """
        return self._executor.draw(transforms.GUMBEL, (loc, scale), size, dtype, out)

    @overload
    def lognormal(self: Eager, mean: Real = ..., sigma: Real = ..., size: None = ..., **_: Unpack[NoOut]) -> float: ...
    @overload
    def lognormal(
        self: Dense, mean: ArrayLike = ..., sigma: ArrayLike = ..., size: Size = ..., **_: Unpack[Typed[FloatT]]
    ) -> NDArray[FloatT]: ...
    @overload
    def lognormal(
        self, mean: ArrayLike = ..., sigma: ArrayLike = ..., size: Size = ..., **_: Unpack[Untyped]
    ) -> ArrayT: ...
    def lognormal(
        self,
        mean: ArrayLike = 0.0,
        sigma: ArrayLike = 1.0,
        size: Size = None,
        *,
        dtype: DTypeLike = np.float64,
        out: object = None,
    ) -> Result:
        """The exponential of a normal with mean `mean` and standard deviation `sigma`.

        Limits: sigma >= 0. Method: Box and Muller (1958).
        """
        return self._executor.draw(transforms.LOGNORMAL, (mean, sigma), size, dtype, out)

    @overload
    def rayleigh(self: Eager, scale: Real = ..., size: None = ..., **_: Unpack[NoOut]) -> float: ...
    @overload
    def rayleigh(
        self: Dense, scale: ArrayLike = ..., size: Size = ..., **_: Unpack[Typed[FloatT]]
    ) -> NDArray[FloatT]: ...
    @overload
    def rayleigh(self, scale: ArrayLike = ..., size: Size = ..., **_: Unpack[Untyped]) -> ArrayT: ...
    def rayleigh(
        self, scale: ArrayLike = 1.0, size: Size = None, *, dtype: DTypeLike = np.float64, out: object = None
    ) -> Result:
        """CDF 1 - exp(-(x / scale)**2 / 2).

        Limits: scale >= 0. Method: inversion.
        """
        return self._executor.draw(transforms.RAYLEIGH, (scale,), size, dtype, out)

    @overload
    def pareto(self: Eager, a: Real, size: None = ..., **_: Unpack[NoOut]) -> float: ...
    @overload
    def pareto(self: Dense, a: ArrayLike, size: Size = ..., **_: Unpack[Typed[FloatT]]) -> NDArray[FloatT]: ...
    @overload
    def pareto(self, a: ArrayLike, size: Size = ..., **_: Unpack[Untyped]) -> ArrayT: ...
    def pareto(self, a: ArrayLike, size: Size = None, *, dtype: DTypeLike = np.float64, out: object = None) -> Result:
        """Pareto II (Lomax): CDF 1 - (1 + x)**-a.

        Limits: a > 0. Method: inversion.
        """
        return self._executor.draw(transforms.PARETO, (a,), size, dtype, out)

    @overload
    def power(self: Eager, a: Real, size: None = ..., **_: Unpack[NoOut]) -> float: ...
    @overload
    def power(self: Dense, a: ArrayLike, size: Size = ..., **_: Unpack[Typed[FloatT]]) -> NDArray[FloatT]: ...
    @overload
    def power(self, a: ArrayLike, size: Size = ..., **_: Unpack[Untyped]) -> ArrayT: ...
    def power(self, a: ArrayLike, size: Size = None, *, dtype: DTypeLike = np.float64, out: object = None) -> Result:
        """CDF x**a on [0, 1].

        Limits: a > 0. Method: inversion.
        """
        return self._executor.draw(transforms.POWER, (a,), size, dtype, out)

    @overload
    def weibull(self: Eager, a: Real, size: None = ..., **_: Unpack[NoOut]) -> float: ...
    @overload
    def weibull(self: Dense, a: ArrayLike, size: Size = ..., **_: Unpack[Typed[FloatT]]) -> NDArray[FloatT]: ...
    @overload
    def weibull(self, a: ArrayLike, size: Size = ..., **_: Unpack[Untyped]) -> ArrayT: ...
    def weibull(self, a: ArrayLike, size: Size = None, *, dtype: DTypeLike = np.float64, out: object = None) -> Result:
        """CDF 1 - exp(-x**a).

        Limits: a >= 0, and 0 gives zeros, as in NumPy. Method: inversion.
        """
        return self._executor.draw(transforms.WEIBULL, (a,), size, dtype, out)

    @overload
    def wald(self: Eager, mean: Real, scale: Real, size: None = ..., **_: Unpack[NoOut]) -> float: ...
    @overload
    def wald(
        self: Dense, mean: ArrayLike, scale: ArrayLike, size: Size = ..., **_: Unpack[Typed[FloatT]]
    ) -> NDArray[FloatT]: ...
    @overload
    def wald(self, mean: ArrayLike, scale: ArrayLike, size: Size = ..., **_: Unpack[Untyped]) -> ArrayT: ...
    def wald(
        self, mean: ArrayLike, scale: ArrayLike, size: Size = None, *, dtype: DTypeLike = np.float64, out: object = None
    ) -> Result:
        """Inverse Gaussian: density proportional to x**-1.5 exp(-scale (x - mean)**2 / (2 mean**2 x)).

        Limits: mean > 0 and scale > 0. Method: Michael, Schucany and Haas (1976).
        """
        return self._executor.draw(transforms.WALD, (mean, scale), size, dtype, out)

    @overload
    def triangular(self: Eager, left: Real, mode: Real, right: Real, size: None = ..., **_: Unpack[NoOut]) -> float: ...
    @overload
    def triangular(
        self: Dense, left: ArrayLike, mode: ArrayLike, right: ArrayLike, size: Size = ..., **_: Unpack[Typed[FloatT]]
    ) -> NDArray[FloatT]: ...
    @overload
    def triangular(
        self, left: ArrayLike, mode: ArrayLike, right: ArrayLike, size: Size = ..., **_: Unpack[Untyped]
    ) -> ArrayT: ...
    def triangular(
        self,
        left: ArrayLike,
        mode: ArrayLike,
        right: ArrayLike,
        size: Size = None,
        *,
        dtype: DTypeLike = np.float64,
        out: object = None,
    ) -> Result:
        """A density that rises linearly from `left` to `mode`, and falls linearly to `right`.

        Limits: left <= mode <= right, and right - left is finite and above 0. Method: inversion.
        """
        return self._executor.draw(triangular.TRIANGULAR, (left, mode, right), size, dtype, out)

    @overload
    def vonmises(self: Eager, mu: Real, kappa: Real, size: None = ..., **_: Unpack[NoOut]) -> float: ...
    @overload
    def vonmises(
        self: Dense, mu: ArrayLike, kappa: ArrayLike, size: Size = ..., **_: Unpack[Typed[FloatT]]
    ) -> NDArray[FloatT]: ...
    @overload
    def vonmises(self, mu: ArrayLike, kappa: ArrayLike, size: Size = ..., **_: Unpack[Untyped]) -> ArrayT: ...
    def vonmises(
        self, mu: ArrayLike, kappa: ArrayLike, size: Size = None, *, dtype: DTypeLike = np.float64, out: object = None
    ) -> Result:
        """Density proportional to exp(kappa cos(x - mu)) on [-pi, pi].

        Limits: abs(mu) <= 1e15 and kappa >= 0. Method: Best and Fisher (1979).
        """
        return self._executor.draw(vonmises.VONMISES, (mu, kappa), size, dtype, out)

    @overload
    def truncated_normal(
        self: Eager, lower: Real, upper: Real, loc: Real = ..., scale: Real = ..., size: None = ..., **_: Unpack[NoOut]
    ) -> float: ...
    @overload
    def truncated_normal(
        self: Dense,
        lower: ArrayLike,
        upper: ArrayLike,
        loc: ArrayLike = ...,
        scale: ArrayLike = ...,
        size: Size = ...,
        **_: Unpack[Typed[FloatT]],
    ) -> NDArray[FloatT]: ...
    @overload
    def truncated_normal(
        self,
        lower: ArrayLike,
        upper: ArrayLike,
        loc: ArrayLike = ...,
        scale: ArrayLike = ...,
        size: Size = ...,
        **_: Unpack[Untyped],
    ) -> ArrayT: ...
    def truncated_normal(
        self,
        lower: ArrayLike,
        upper: ArrayLike,
        loc: ArrayLike = 0.0,
        scale: ArrayLike = 1.0,
        size: Size = None,
        *,
        dtype: DTypeLike = np.float64,
        out: object = None,
    ) -> Result:
        """A normal conditioned on [lower, upper]. The bounds are in the output's units, and may be infinite.

        Limits: lower <= upper; scale > 0; loc, scale and the number of scales from loc to the interval are at most
        1e300. Method: Robert (1995).
        """
        return self._executor.draw(truncated_normal.TRUNCATED_NORMAL, (lower, upper, loc, scale), size, dtype, out)
