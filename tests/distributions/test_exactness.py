"""Compare the samplers' formulas with mpmath, to find errors that are too small for a statistical test."""

import mpmath as mp
import numba
import numpy as np
import pytest

from samebits.distributions import binomial, gamma, hypergeometric, poisson
from samebits.distributions.geometric import compute_pmf_at_one, compute_pmf_ratio
from samebits.distributions.operations import MAX_INVERSION_STEPS, search_cdf_linear
from samebits.distributions.transformed_rejection import compute_log_pmf, transform_uniform

numpy_rng = np.random.default_rng(0)


def _log_choose(n, k):
    return mp.loggamma(n + 1) - mp.loggamma(k + 1) - mp.loggamma(n - k + 1)


REFERENCE_LOG_PMF = {
    poisson: lambda mean, k: k * mp.log(mean) - mean - mp.loggamma(k + 1),
    binomial: lambda t, k: _log_choose(t[0], k) + k * mp.log(t[1]) + (t[0] - k) * mp.log1p(-t[1]),
    hypergeometric: lambda t, k: _log_choose(t[0], k) + _log_choose(t[2] - t[0], t[1] - k) - _log_choose(t[2], t[1]),
}
CREATE_ENVELOPE = {
    poisson: poisson.create_poisson_envelope,
    binomial: binomial.create_binomial_envelope,
    hypergeometric: hypergeometric.create_hypergeometric_envelope,
}


def generate_parameters(family, means):
    for mean in means:
        fractions = np.minimum(10 ** numpy_rng.uniform(-2, 0, 2), 0.5)
        if family is poisson:
            yield mean
        elif family is binomial:
            yield int(mean / fractions[0]) + 1, fractions[0]
        else:
            color_count, sample_size = (int(mean / fraction) + 1 for fraction in fractions)
            yield color_count, sample_size, max(int(color_count * sample_size / mean), 2 * color_count, 2 * sample_size)


def compile_function(function):
    return numba.njit(lambda *arguments: function(*arguments))


@numba.njit
def compute_margins(envelope):
    """Return the minimum log-ratios of the envelope to the PMF, and of the PMF to the squeeze."""
    envelope_margin = squeeze_margin = np.inf
    for u in np.linspace(-0.4999, 0.4999, 20_001):
        unrounded, slope = transform_uniform(envelope, u)
        level = compute_log_pmf(envelope, np.floor(unrounded)) + np.log(slope / envelope.height)
        envelope_margin = min(envelope_margin, -level)
        if abs(u) <= 0.4301:
            squeeze_margin = min(squeeze_margin, level - np.log(envelope.squeeze))
    return envelope_margin, squeeze_margin


@pytest.mark.parametrize("family", REFERENCE_LOG_PMF, ids=lambda family: family.__name__)
def test_pmf_lies_between_squeeze_and_envelope(family):
    create_envelope, min_mean = compile_function(CREATE_ENVELOPE[family]), family.INVERSION_MEAN_LIMIT
    means = np.r_[
        min_mean + numpy_rng.uniform(0, 2, 500),
        min_mean * 10 ** numpy_rng.uniform(0, 2, 500),
        np.geomspace(1e4, 1e14, 50),
    ]
    margins = np.array(
        [compute_margins(create_envelope(parameters)) for parameters in generate_parameters(family, means)]
    )
    assert margins.min() > 0.001  # the grid of u can miss a tenth of that


@pytest.mark.parametrize(
    ("family", "parameter_sets"),
    [
        (poisson, [128.0, 1e4 + 0.3, 1e16, 9.2e18]),
        (binomial, [(256, 0.5), (10**6, 0.001), (2**63 - 1, 0.3), (2**62 + 12345, 1e-9)]),
        (hypergeometric, [(128, 128, 256), (700, 10**4, 10**5), (2**61 + 1, 2**61 + 77, 2**63 - 1)]),
    ],
)
def test_log_pmf_is_accurate_at_large_means(family, parameter_sets):
    create_envelope, log_pmf = compile_function(CREATE_ENVELOPE[family]), compile_function(compute_log_pmf)
    for parameters in parameter_sets:
        envelope = create_envelope(parameters)
        offsets = np.floor(envelope.excess + np.linspace(-7, 7, 29) * envelope.height / 3).tolist()
        with mp.workdps(60):
            differences = [
                log_pmf(envelope, offset) - REFERENCE_LOG_PMF[family](parameters, envelope.base + int(offset))
                for offset in offsets
            ]
            assert max(differences) - min(differences) < 1e-11


@pytest.mark.parametrize("family", REFERENCE_LOG_PMF, ids=lambda family: family.__name__)
def test_pmf_at_zero_is_accurate(family):
    parameter_sets = list(
        generate_parameters(family, family.INVERSION_MEAN_LIMIT * 10 ** numpy_rng.uniform(-2, 0, 200))
    )
    parameter_sets += {
        poisson: [1e-300],
        binomial: [(2**63 - 1, 1e-17), (1, 0.5)],
        hypergeometric: [(a, s, n) for n in range(2, 20) for a in range(1, n // 2 + 1) for s in (1, n // 2)]
        + [(2**33, 2**34, 2**62)],
    }[family]
    pmf_at_zero = compile_function(family.compute_pmf_at_zero)
    with mp.workdps(60):
        assert (
            max(
                abs(pmf_at_zero(parameters) / mp.exp(REFERENCE_LOG_PMF[family](parameters, 0)) - 1)
                for parameters in parameter_sets
            )
            < 1e-11
        )


def test_longest_inversion_fits_max_inversion_steps():
    poisson_ratio, poisson_first = poisson.compute_pmf_ratio, poisson.compute_pmf_at_zero

    @numba.njit
    def count_steps(word):
        """Halving the first PMF value keeps the CDF below the uniform, so the search runs to its end."""
        return search_cdf_linear(word, poisson_first(128.0) / 2, poisson_ratio, 128.0), search_cdf_linear(
            word, compute_pmf_at_one(0.9) / 2, compute_pmf_ratio, 0.9
        )

    assert (
        200 < min(count_steps(np.uint64(2**64 - 1))) <= max(count_steps(np.uint64(2**64 - 1))) < MAX_INVERSION_STEPS - 1
    )


@pytest.mark.parametrize("shape", [1.0, 2.5, 1e3, 1e8])
def test_gamma_acceptance_threshold_matches_paper(shape):
    attempt, constants = compile_function(gamma.attempt_gamma), compile_function(gamma.compute_gamma_constants)(shape)
    with mp.workdps(60):
        d = mp.mpf(shape) - mp.mpf(1) / 3
        for z in np.linspace(-2.4, 8, 105).tolist():
            cube = (1 + z / mp.sqrt(9 * d)) ** 3
            threshold = int((1 - mp.exp(z * z / 2 + d * (1 - cube + mp.log(cube)))) * 2**32)
            if threshold >= 1:
                assert not any(
                    attempt(constants, (z, np.uint32(threshold - 1)), exact_test)[1] for exact_test in (False, True)
                )
            if threshold + 1 < 2**32:
                assert attempt(constants, (z, np.uint32(threshold + 1)), True)[1]
