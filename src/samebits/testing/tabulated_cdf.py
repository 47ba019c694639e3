"""A CDF table for distributions whose PMF SciPy sums again at every point, which for `zipf` may not terminate."""

from typing import Protocol

import numpy as np
from scipy import stats

from samebits.testing.inputs import FloatArray, RealArray

_MAX_TABLE_SIZE = 2**20


class DiscreteDistribution(Protocol):
    """The methods of a discrete SciPy distribution that tabulation uses."""

    def support(self) -> tuple[float, float]: ...

    def pmf(self, points: RealArray, /) -> FloatArray: ...


def requires_tabulation(distribution: DiscreteDistribution) -> bool:
    """Return whether `distribution` inherits SciPy's generic discrete CDF, and its support has a minimum."""
    family = getattr(distribution, "dist", distribution)
    return getattr(type(family), "_cdf", None) is stats.rv_discrete._cdf and bool(
        np.isfinite(distribution.support()[0])
    )


class TabulatedCdf:
    """The CDF of the first 2**20 values of `distribution`. Quantiles end with the table, so the rest forms one bin."""

    def __init__(self, distribution: DiscreteDistribution) -> None:
        self._minimum, maximum = distribution.support()
        width = float(maximum) - float(self._minimum)
        masses = distribution.pmf(self._minimum + np.arange(int(min(width + 1, _MAX_TABLE_SIZE))))
        total = float(masses.sum())
        if not total > 1e-3:
            raise ValueError(
                f"expected law to have a closed-form cdf, or a probability above 0.001 in its first {_MAX_TABLE_SIZE} "
                f"values, got a probability of {total:.3g}; pass a CDF"
            )
        masses, tail_mass = (masses / total, 0) if width < _MAX_TABLE_SIZE else (masses, max(1 - total, 0))
        # Each half is summed from its own end, where the terms are small.
        cdf, survival = masses.cumsum(), np.r_[masses[:0:-1].cumsum()[::-1], 0] + tail_mass
        self._table: FloatArray = np.r_[0, np.where(cdf < 0.5, cdf, 1 - survival)]

    def cdf(self, points: RealArray) -> FloatArray:
        indices = (np.floor(points.astype(np.float64) - self._minimum) + 1).clip(0, self._table.size - 1)
        probabilities: FloatArray = self._table[indices.astype(np.intp)]
        return probabilities

    def ppf(self, levels: FloatArray) -> RealArray:
        return self._minimum + self._table[1:-1].searchsorted(levels)
