"""CDFs in mpmath, written from the definitions, for the cases in which SciPy has none or loses accuracy."""

import mpmath as mp
import numpy as np


class ReferenceDistribution:
    def __init__(self, cdf, low=-mp.inf, high=mp.inf):
        self._cdf, self._low, self._high = cdf, low, high

    def cdf(self, values):
        with mp.workdps(60):
            points = map(mp.mpf, values.tolist())
            return np.array([0 if x <= self._low else 1 if x >= self._high else float(self._cdf(x)) for x in points])


def integers(low, high):
    return ReferenceDistribution(lambda x: (x - low + 1) / (high - low), low - 1, high - 1)


def nearly_normal(mean, variance, step=0):
    """For a variance above 1e12, where the skewness moves the CDF by less than 1e-6. `mean` may be a function."""
    return ReferenceDistribution(
        lambda x: mp.ncdf((x + step / 2 - (mean() if callable(mean) else mean)) / mp.sqrt(variance))
    )


def gamma(shape, scale=1):
    return ReferenceDistribution(lambda x: mp.gammainc(shape, 0, x / scale, regularized=True), 0)


def log_gamma(shape):
    return ReferenceDistribution(lambda x: mp.gammainc(shape, 0, mp.exp(x), regularized=True), high=700)


def _beta_cdf(a, b, odds):
    if odds < 1:
        return mp.betainc(a, b, 0, odds / (1 + odds), regularized=True)
    return 1 - mp.betainc(b, a, 0, 1 / (1 + odds), regularized=True)


def beta(a, b):
    return ReferenceDistribution(lambda x: _beta_cdf(a, b, x / (1 - x)), 0, 1)


def f(dfnum, dfden):
    return ReferenceDistribution(lambda x: _beta_cdf(mp.mpf(dfnum) / 2, mp.mpf(dfden) / 2, x * dfnum / dfden), 0)


def student(df):
    return ReferenceDistribution(lambda x: (1 + mp.sign(x) * _beta_cdf(0.5, mp.mpf(df) / 2, x * x / df)) / 2)


def lognormal(mean, sigma):
    return ReferenceDistribution(lambda x: mp.ncdf((mp.log(x) - mean) / sigma), 0)


def wald(mean, scale):
    def cdf(x):
        root = mp.sqrt(scale / x)
        return mp.ncdf(root * (x / mean - 1)) + mp.exp(2 * mp.mpf(scale) / mean) * mp.ncdf(-root * (x / mean + 1))

    return ReferenceDistribution(cdf, 0)


def vonmises(mu, kappa):
    """By its Fourier series, on [-pi, pi]."""
    with mp.workdps(30):
        terms = {j: mp.besseli(j, kappa) / mp.besseli(0, kappa) / j for j in range(1, 80)}

    def integral(x):
        return x / (2 * mp.pi) + sum(term * mp.sin(j * (x - mu)) for j, term in terms.items()) / mp.pi

    return ReferenceDistribution(lambda x: integral(x) - integral(-mp.pi), -mp.pi, mp.pi)


def truncated_normal(lower, upper, loc=0, scale=1):
    def cdf(x):
        sign = -1 if lower > loc else 1
        low, middle, high = (mp.ncdf(sign * (mp.mpf(point) - loc) / scale) for point in (lower, x, upper))
        return (middle - low) / (high - low)

    return ReferenceDistribution(cdf, lower, upper)


def geometric(p):
    return ReferenceDistribution(lambda k: -mp.expm1(k * mp.log1p(-p)), 0)


def logseries(p):
    """The sum beyond k is the integral of t**k / (1 - t) from 0 to p. Here 1 - t = exp(-s)."""
    upper_limit = -mp.log1p(-mp.mpf(p))
    breakpoints = mp.linspace(0, upper_limit, 12)
    return ReferenceDistribution(
        lambda k: 1 - mp.quad(lambda s: mp.exp(k * mp.log1p(-mp.exp(-s))), breakpoints, maxdegree=3) / upper_limit, 0
    )


def zipf(a):
    return ReferenceDistribution(lambda k: (mp.zeta(a) - mp.zeta(a, k + 1)) / (mp.zeta(a) - mp.zeta(a, 2**63)), 0)
