"""One interface for the distributions that users pass: a SciPy distribution, an object with a `cdf`, or a CDF."""

from collections.abc import Callable
from typing import Any, Protocol

import numpy as np
from scipy import stats

from samebits.testing.inputs import FloatArray, RealArray
from samebits.testing.tabulated_cdf import TabulatedCdf, requires_tabulation
from samebits.validation.arrays import as_real_array
from samebits.validation.scalars import format_value

_UNIMODAL_FAMILIES = "binom boltzmann dlaplace geom hypergeom logser nbinom planck poisson randint skellam zipf zipfian"
_UNIMODAL_CLASSES = [type(getattr(stats, family)) for family in _UNIMODAL_FAMILIES.split()]

type RealFunction = Callable[..., object]
"""A function of an array of points, or of a single point."""


class SupportsCdf(Protocol):
    """An object with a `cdf` method. Its `ppf` or `icdf`, `pdf`, `pmf` and `support` are used if it has them."""

    @property
    def cdf(self) -> RealFunction: ...


type DistributionLike = SupportsCdf | RealFunction


def _evaluate_function(function: RealFunction, points: RealArray, name: str) -> RealArray:
    """Return `function(points)`, or call `function` on each point if it accepts only scalars."""
    try:
        results: Any = function(points)
    except (TypeError, ValueError, AttributeError):
        results = None
    if results is None or np.shape(results) != points.shape:
        results = [function(point) for point in points.tolist()]
    array = as_real_array(results, f"law.{name}(x)")
    if array.shape != points.shape:
        raise ValueError(f"expected a single distribution, got law.{name}(x).shape={array.shape[1:]} for a scalar x")
    return array


def next_float(points: RealArray, direction: int) -> RealArray:
    """Return the adjacent floats below (`direction` is -1) or above (1) `points`. Integers are returned unchanged."""
    return np.nextafter(points, direction * np.inf, dtype=points.dtype) if points.dtype.kind == "f" else points


class ReferenceDistribution:
    """Adapt `law`, a `DistributionLike` whose optional attributes are detected at run time."""

    def __init__(self, law: Any) -> None:
        self._cdf: RealFunction = getattr(law, "cdf", law)
        if not callable(self._cdf):
            raise TypeError(
                f"expected a SciPy distribution, an object with a cdf method or a CDF, got law={format_value(law)}"
            )
        if isinstance(law, stats.rv_continuous | stats.rv_discrete) and law.numargs:
            raise TypeError(f"expected a frozen distribution such as {law.name}({law.shapes}), got law={law.name}")
        self._source = law
        self._ppf: RealFunction | None = getattr(law, "ppf", None) or getattr(law, "icdf", None)
        self.support = law.support() if callable(getattr(law, "support", None)) else (-np.inf, np.inf)
        if np.shape(self.support) != (2,):
            raise ValueError(f"expected a single distribution, got law.support()={format_value(self.support)}")
        if np.isnan(np.array(self.support, float)).any():
            raise ValueError(f"expected valid parameters, got law.support()={tuple(map(float, self.support))}")
        if requires_tabulation(law):
            table = TabulatedCdf(law)
            self._cdf, self._ppf = table.cdf, table.ppf
        self.is_discrete = hasattr(law, "pmf")
        if self.is_discrete and hasattr(law, "pdf") and hasattr(law, "icdf"):
            # All of SciPy's newer classes have a pmf, and the discrete ones interpolate their CDF between atoms.
            self.is_discrete = bool(law.pmf(law.icdf(0.5)) > 0)
            if self.is_discrete:
                self._cdf = lambda points: law.cdf(np.floor(points))
        self.is_continuous = hasattr(law, "pdf") and not self.is_discrete
        self.is_unimodal = type(getattr(law, "dist", None)) in _UNIMODAL_CLASSES
        self.rounding_error = 2.0**-53
        """The rounding error of a probability near 1, in the least precise dtype that the CDF has returned."""

    def compute_quantiles(self, levels: FloatArray) -> RealArray | None:
        """Return the quantiles at `levels`, or None if the ppf is missing or fails (SciPy's `poisson`, large means)."""
        if self._ppf is None:
            return None
        try:
            points = _evaluate_function(self._ppf, levels, "ppf")
        except (ValueError, RuntimeError):  # raised by a root finder
            return None
        return None if np.isnan(points).any() else points

    def pdf(self, points: RealArray) -> RealArray:
        return _evaluate_function(self._source.pdf, points.astype(np.float64), "pdf")

    def pmf(self, points: RealArray) -> RealArray:
        return _evaluate_function(self._source.pmf, points, "pmf")

    def cdf(self, points: RealArray) -> FloatArray:
        arguments = points.astype(np.float64) if points.dtype.kind == "f" else points
        results = _evaluate_function(self._cdf, arguments, "cdf")
        if np.isnan(results).any():
            raise ValueError(f"expected a probability, got law.cdf({points[np.isnan(results)][0]})=nan")
        if results.dtype.kind == "f":
            self.rounding_error = max(self.rounding_error, float(np.finfo(results.dtype).eps) / 2)
        return results.astype(np.float64).clip(0, 1)

    def compute_cdf_bounds(self, bin_edges: RealArray) -> tuple[FloatArray, FloatArray]:
        """Return lower and upper bounds on the probability that a rounded value is at most each ascending edge."""
        low = self.cdf(next_float(bin_edges, -1))
        high = self.cdf(next_float(bin_edges, 1)) if bin_edges.dtype.kind == "f" else low
        decreases = np.flatnonzero(np.maximum.accumulate(low) - low > 1e-4)
        if decreases.size:
            raise ValueError(f"expected a non-decreasing law.cdf, got a decrease before x={bin_edges[decreases[0]]}")
        tolerance = max(1e-12, 8 * self.rounding_error)
        return np.minimum(low, high) - tolerance, np.maximum(low, high) + tolerance
