"""A likelihood ratio test, which detects a bias that is too small to show in any single bin.

For any distribution q of the counts, the ratio q(counts) / p(counts) has a mean of at most 1 under the true
distribution p. By Markov's inequality it reaches 1 / a with a probability of at most a, at every sample size. Here q is
a mixture of Dirichlet-multinomial distributions centred on p, whose variances exceed that of p by a range of factors.
So the test is sensitive to the same alternatives as a chi-square test.
"""

import numpy as np
from scipy import special

from samebits.testing.inputs import FloatArray, IntArray

_COMPONENT_COUNT = 12
_RELATIVE_ERROR = 2.0**-49


def compute_log_likelihood_ratio(counts: IntArray, lower: FloatArray, upper: FloatArray) -> float:
    """Return a lower bound on the log of the ratio, for a partition with probabilities from `lower` to `upper`.

    `upper` must be positive wherever `counts` is.
    """
    n, is_observed = int(counts.sum()), counts > 0
    # As p sums to 1, its log likelihood is n + sum(count log p - n p), and each term is largest at p = count / n.
    best_fit = np.clip(counts / n, lower, upper)
    null_log_likelihood = special.xlogy(counts, best_fit).sum() + n * (1 - best_fit.sum())
    midpoints = lower + upper
    counts, midpoints = counts[is_observed], midpoints[is_observed] / midpoints.sum()
    log_likelihoods = []
    for extra_variance in np.geomspace(4 / np.sqrt(lower.size), 64, _COMPONENT_COUNT):
        concentration = n / extra_variance
        alphas = np.maximum(concentration * midpoints, np.finfo(float).tiny)
        log_numerators = special.gammaln(np.r_[alphas + counts, concentration])
        log_denominators = special.gammaln(np.r_[alphas, concentration + n])
        error_bound = _RELATIVE_ERROR * (abs(log_numerators) + abs(log_denominators)).sum()
        log_likelihoods.append((log_numerators - log_denominators).sum() - error_bound)
    return float(special.logsumexp(log_likelihoods) - np.log(_COMPONENT_COUNT) - null_log_likelihood)
