"""Exact tail probabilities of a binomial count whose success probability lies between `lower` and `upper`."""

import numpy as np
from numpy.typing import ArrayLike
from scipy import stats

from samebits.testing.inputs import FloatArray, IntArray, RealArray


def compute_tail_probabilities(
    low: ArrayLike, high: ArrayLike, n: int, lower: ArrayLike, upper: ArrayLike
) -> tuple[FloatArray, FloatArray]:
    """Return upper bounds on P(count <= low) and P(count >= high), for `n` draws."""
    return stats.binom.cdf(low, n, lower), stats.binom.sf(np.subtract(high, 1), n, upper)


def compute_max_violation_probability(low: RealArray, high: RealArray, n: int, probs: FloatArray) -> float:
    """Return the maximum, over all bins, of the probability of a count below `low` or above `high`."""
    return float(np.add(*compute_tail_probabilities(low - 1, high + 1, n, probs, probs)).max())


def find_accepted_range(n: int, lower: FloatArray, upper: FloatArray, level: float) -> tuple[IntArray, IntArray]:
    """Return the minimum and maximum count of each bin whose tail probability exceeds `level`, by bisection."""
    (lower, upper), inverse = np.unique([lower, upper], axis=1, return_inverse=True)
    rejected = np.array([[-1], [n + 1]]).repeat(lower.size, axis=1)
    accepted = np.array([[n], [0]]).repeat(lower.size, axis=1)
    while (abs(accepted - rejected) > 1).any():
        middle = (accepted + rejected) // 2
        is_accepted = np.array(compute_tail_probabilities(middle[0], middle[1], n, lower, upper)) > level
        accepted, rejected = np.where(is_accepted, middle, accepted), np.where(is_accepted, rejected, middle)
    return accepted[0, inverse.ravel()], accepted[1, inverse.ravel()]
