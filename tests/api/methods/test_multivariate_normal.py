import numpy as np
import pytest

from samebits import default_rng


def compute_sample_covariance(rng, cov):
    return np.cov(rng.multivariate_normal(np.zeros(len(cov)), cov, 10**5).T)


@pytest.mark.parametrize("method", ["svd", "eigh", "cholesky"])
@pytest.mark.parametrize("cov", [[[1, 2], [2, 1]], [[1, 0.5], [0, 1]], [[1, 0], [0, -1e-6]]])
def test_invalid_cov_raises_by_default(cov, method, rng, assert_raises_without_advancing):
    assert_raises_without_advancing(
        lambda: rng.multivariate_normal([0, 0], cov, method=method), "cov", np.linalg.LinAlgError
    )
    with pytest.warns(RuntimeWarning, match="cov"):
        rng.multivariate_normal([0, 0], cov, check_valid="warn", method=method)
    rng.multivariate_normal([0, 0], cov, check_valid="ignore", method=method)
    assert rng.position == 2


@pytest.mark.parametrize("method", ["svd", "eigh"])
def test_cov_that_numpy_accepts_is_accepted(method, rng):
    numpy_rng, accepted_count = np.random.default_rng(0), 0
    for dimension in (2, 5, 50):
        for decimals in (7, 8, 9, 10) * 10:
            samples = numpy_rng.normal(size=(max(dimension // 5, 2), dimension)) * 10 ** numpy_rng.uniform(
                -4, 1, dimension
            )
            cov = np.cov(samples.T).round(decimals)
            try:
                numpy_rng.multivariate_normal(np.zeros(dimension), cov, check_valid="raise", method=method)
            except ValueError:
                continue
            rng.multivariate_normal(np.zeros(dimension), cov)
            accepted_count += 1
    assert accepted_count >= 60


def test_nearly_singular_cov_within_tol_gives_that_covariance(rng):
    rounded = np.cov(np.random.default_rng(0).normal(size=(50, 10))).round(10)
    tiny_pivot = np.array([[1e-20, 1e-5, 1e-5], [1e-5, 1, 0], [1e-5, 0, 1]])
    for cov in (rounded, tiny_pivot):
        assert np.linalg.eigvalsh(cov)[0] < 0
        # The standard error is at most sqrt(2 / 10**5) of the largest variance, so this is over 10 standard errors.
        assert abs(compute_sample_covariance(rng, cov) - cov).max() < 0.05 * cov.max()


@pytest.mark.parametrize(
    ("cov", "check_valid"),
    [
        ([[1, 1 + 1.5e-8], [1 + 1.5e-8, 1]], "raise"),
        ([[1, 1 + 2.5e-8], [1 + 2.5e-8, 1]], "raise"),  # Valid only after the shift, but its first factor is accurate.
        ([[1, 2], [2, 1]], "ignore"),
    ],
)
def test_cov_outside_the_erratum_gives_the_values_of_release_0_1_0(cov, check_valid):
    values = default_rng(1).multivariate_normal([0, 0], cov, check_valid=check_valid)
    assert values.tolist() == [-0.1554068520116364] * 2


@pytest.mark.parametrize("check_valid", ["raise", "warn", "ignore"])
def test_cov_with_a_tiny_pivot_gives_the_values_of_the_erratum(check_valid):
    """Release 0.1.0 gave [-1.554068520116364e-11, -0.1554068520116364], from a factor of rank 1."""
    values = default_rng(1).multivariate_normal([0, 0], [[1e-20, 1e-5], [1e-5, 1]], check_valid=check_valid)
    assert values.tolist() == [-3.1081370402331165e-05, -0.01645563597146659]
