import copy
import itertools
import math

import mpmath as mp
import numpy as np
import pytest
from scipy import stats

import samebits
from samebits.backends.cpu.kernels.covariance import factorize_covariance
from tests import reference_distributions
from tests.distributions.test_parameter_ranges import FLOATS, INTEGERS
from tests.statistics import assert_distribution, assert_frequencies, assert_outcomes, assert_proportion

SAMPLE_SIZE = 10**6
numpy_rng = np.random.default_rng(0)


@pytest.mark.parametrize(
    "alpha", [[1, 2, 3], [0.5, 2, 0.1], [0.999, 0.3, 0.5], [0.01] * 3, [1e-3, 1, 1], [1e-310, 3e-310, 2e-310]]
)
def test_dirichlet_marginals_and_ratios_follow_beta(alpha, rng):
    variates = rng.dirichlet(alpha, SAMPLE_SIZE)
    np.testing.assert_allclose(variates.sum(axis=1), 1, rtol=1e-15)
    for j, parameter in enumerate(alpha):
        marginal = np.minimum(variates[:, j], 1 - 1e-9)  # A component near 1 is only accurate to a few ulp.
        reference = reference_distributions.beta(parameter, sum(alpha) - parameter)
        reference._high = 1 - 1e-9
        assert_distribution(marginal, reference)
    if min(alpha) >= 0.3:
        assert_distribution(
            variates[:, 1] / (variates[:, 1] + variates[:, 2]), reference_distributions.beta(*alpha[1:])
        )


def test_dirichlet_is_correct_for_extreme_alpha(rng):
    zero_probability = float(mp.betainc(0.01, 0.02, 0, mp.mpf(2) ** -1075, regularized=True))
    for column in rng.dirichlet([0.01] * 3, SAMPLE_SIZE).T:
        assert_proportion(column == 0, zero_probability)
    variates = rng.dirichlet([1e-4, 0, 1e-4], SAMPLE_SIZE)
    assert not variates[:, 1].any()
    assert_proportion(variates[:, 0] > 0.5, 0.5)
    for column in variates.T[::2]:  # P(component > uniform) is the mean of the component.
        assert_proportion(column > rng.random(SAMPLE_SIZE), 0.5)
    assert_distribution(
        rng.dirichlet([1e20, 1e20, 0.5], SAMPLE_SIZE)[:, 0], reference_distributions.nearly_normal(0.5, 0.25 / 2e20)
    )
    assert rng.dirichlet([1.7e308] * 4).tolist() == [0.25] * 4
    assert (rng.dirichlet([]).shape, rng.dirichlet([0.3]).tolist()) == ((0,), [1])


def list_compositions(n, category_count):
    return [row for row in itertools.product(range(n + 1), repeat=category_count) if sum(row) == n]


def test_multinomial_follows_its_pmf(rng):
    p = [0.7, 0.05, 0.15, 0.1]
    for n in (1, 3, 4, 5):  # Up to 4 trials use one search each.
        assert_outcomes(
            rng.multinomial(n, p, SAMPLE_SIZE),
            {row: stats.multinomial.pmf(row, n, p) for row in list_compositions(n, 4)},
        )
    variates = rng.multinomial(2000, p, SAMPLE_SIZE)
    for column, probability in [*zip(variates.T, p, strict=True), (variates[:, 1] + variates[:, 3], 0.15)]:
        assert_distribution(column, stats.binom(2000, probability))


def test_multinomial_with_few_trials_follows_pvals(rng):
    p = numpy_rng.dirichlet(np.ones(301)) * (np.arange(301) % 3 > 0)
    variates = rng.multinomial(7, p / p.sum(), 10**5)
    assert_frequencies(variates.sum(axis=0), p / p.sum())
    assert_distribution(variates[:, :100].sum(axis=1), stats.binom(7, p[:100].sum() / p.sum()))


def test_multinomial_tile_with_both_algorithms_equals_scalar_calls(rng):
    n, p, reference_rng = numpy_rng.integers(12, size=2000), np.array([0, 0.1, 0.2, 0, 0.7]), copy.copy(rng)
    assert rng.multinomial(n, p).tolist() == [reference_rng.multinomial(trials, p).tolist() for trials in n.tolist()]


@pytest.mark.parametrize("alpha", [[0.5, 2.0, 0.0], [0.5, 0.01, 0.0]])
@pytest.mark.parametrize("width", [24, 900, 3000])
def test_dirichlet_vectorized_over_components_equals_scalar_lowering(alpha, width, rng, host_gpu):
    alpha, reference_rng = np.resize(alpha, width), copy.copy(rng)
    variates = np.array([rng.dirichlet(alpha) for _ in range(5)])
    assert variates.tobytes() == reference_rng.dirichlet(alpha, out=np.empty((5, width))).tobytes()
    reference_rng = samebits.Generator.from_state(
        reference_rng.state | {"position": "0"}, device="cuda"
    )  # the element driver
    assert variates.tobytes() == reference_rng.dirichlet(alpha, 5).get().tobytes()


def test_multinomial_is_exact_for_zero_and_tiny_pvals(rng, assert_raises_without_advancing):
    for n, p in [(1, [1 / 3, 1 / 3, 1 / 3, 0]), (10**9, [0.9, 0.1, 0]), (2**63 - 1, [0, 0.5, 0.5, 0, 0])]:
        variates = rng.multinomial(n, np.float32(p), 10**4)
        assert (variates.sum(axis=1) == n).all()
        assert not variates[:, np.equal(p, 0)].any()
    assert_distribution(rng.multinomial(10**18, [1, 2e-18], SAMPLE_SIZE)[:, 1], stats.poisson(2))
    assert rng.multinomial(7, [1]).tolist() == [7]
    assert_raises_without_advancing(
        lambda: rng.multinomial(1000, [0.2, 0.3, 0]), r"got sum\(pvals\)=0\.5.*give the last category"
    )


def test_multinomial_broadcasts_as_numpy_does(rng):
    n, p = np.arange(0, 3000, 10).reshape(-1, 1), numpy_rng.dirichlet([1, 1, 1], 4)
    reference_rng = copy.copy(rng)
    variates = rng.multinomial(n, p, (2, 300, 4))
    assert variates.shape == numpy_rng.multinomial(n, p, (2, 300, 4)).shape
    assert variates.tolist() == [
        [[reference_rng.multinomial(i, q).tolist() for q in p] for i in n[:, 0]] for _ in range(2)
    ]


def test_multivariate_hypergeometric_follows_its_pmf(rng):
    colors = [4, 0, 2, 5]
    weights = {row: math.prod(map(math.comb, colors, row)) for row in list_compositions(6, 4)}
    assert_outcomes(rng.multivariate_hypergeometric(colors, 6, SAMPLE_SIZE), weights)
    colors = [900, 2000, 700]
    for column, parameter in zip(rng.multivariate_hypergeometric(colors, 1500, SAMPLE_SIZE).T, colors, strict=True):
        assert_distribution(column, stats.hypergeom(3600, parameter, 1500))
    assert rng.multivariate_hypergeometric([2**62, 2**62 - 1], 2**63 - 1).tolist() == [2**62, 2**62 - 1]


def create_gram_matrix(size, rank):
    factor = numpy_rng.normal(size=(size, rank))
    return factor @ factor.T


_GRID = np.linspace(0, 1, 60)
COVARIANCES = {
    "equal": np.eye(5) * 0.3 + 0.7,
    "singular": create_gram_matrix(6, 2),
    "wide": create_gram_matrix(21, 21),
    "scaled": create_gram_matrix(4, 4) * np.outer(*[[1e-100, 1, 1e100, 0]] * 2),
    "smooth kernel": np.exp(-((_GRID - _GRID[:, None]) ** 2)),
    "zero": np.zeros((2, 2)),
}


@pytest.mark.parametrize("name", COVARIANCES)
def test_cholesky_factor_reproduces_covariance(name):
    cov = COVARIANCES[name]
    factor, scale = factorize_covariance(cov)[0], np.sqrt(cov.diagonal())
    assert (abs(factor.T @ factor - cov) <= 1e-12 * np.outer(scale, scale)).all()


@pytest.mark.parametrize("name", ["equal", "singular", "wide", "smooth kernel"])
def test_multivariate_normal_projections_are_normal(name, rng):
    cov = COVARIANCES[name]
    mean = np.arange(len(cov))
    variates = rng.multivariate_normal(mean, cov, SAMPLE_SIZE, check_valid="raise")
    for direction in (np.eye(len(cov))[-1], *numpy_rng.normal(size=(3, len(cov)))):
        assert_distribution(variates @ direction, stats.norm(mean @ direction, np.sqrt(direction @ cov @ direction)))


def test_singular_covariance_gives_variates_in_its_subspace(rng):
    variates = rng.multivariate_normal([0, 0, 5], [[2, -2, 0], [-2, 2, 0], [0, 0, 0]], 1000)
    np.testing.assert_allclose(variates[:, 0], -variates[:, 1], rtol=1e-15)
    assert (variates[:, 2] == 5).all()


def test_noise_in_a_singular_covariance_is_not_magnified():
    cov = COVARIANCES["smooth kernel"].astype(np.float32).astype(float)
    factor = factorize_covariance(cov)[0]
    assert abs(factor.T @ factor - cov).max() < 1e-6


@pytest.mark.parametrize("cov", [[[1, 2], [2, 1]], [[1, 0.5], [0, 1]], [[-1, 0], [0, 1]], [[0, 1], [1, 0]]])
def test_invalid_covariance_follows_check_valid(cov, rng, assert_raises_without_advancing):
    message = "expected a symmetric positive-semidefinite cov"
    assert_raises_without_advancing(lambda: rng.multivariate_normal([0, 0], cov), message, np.linalg.LinAlgError)
    assert_raises_without_advancing(lambda: rng.multivariate_normal([0, 0], cov, check_valid="raise"), message)
    with pytest.warns(RuntimeWarning, match=message):
        rng.multivariate_normal([0, 0], cov, check_valid="warn")
    assert np.isfinite(rng.multivariate_normal([0, 0], cov, check_valid="ignore")).all()


def test_float32_variates_equal_rounded_float64(rng):
    assert copy.copy(rng).dirichlet([1, 2], 9, dtype="f4").tolist() == rng.dirichlet([1, 2], 9).astype("f4").tolist()


@pytest.mark.parametrize(
    ("name", "call"),
    [
        *(("alpha", f"dirichlet({alpha})") for alpha in ("[1, -1]", "[np.nan]", "[np.inf]", "[0, 0]", "1")),
        *(("alpha", f"dirichlet({alpha})") for alpha in ("[[1, 2], [0, 0]]", "[[1, 2], [1, -1]]", "[[1, 2]] * 3, 2")),
        *(
            ("pvals", f"multinomial(1, {p})")
            for p in ("[]", "1", "[1.5, -0.5]", "[np.nan, 1]", "[0.8, 0.8]", "[1e308] * 3")
        ),
        *(("n", f"multinomial({n}, [1.0])") for n in ("-1", "0.5", "2**63", "[1, 2**63]", "np.array([1, -1])")),
        ("size", "multinomial(1, [1.0], -1)"),
        ("n", "multinomial([1, 2, 3], [[1], [1]])"),
        *(("colors", f"multivariate_hypergeometric({c}, 1)") for c in ("[-1, 5]", "[1.5]", "3", "[2**62] * 2", "[]")),
        ("nsample", "multivariate_hypergeometric([1, 2], 4)"),
        ("method", "multivariate_hypergeometric([1, 2], 1, method='x')"),
        *(("mean", f"multivariate_normal({mean}, [[1]], 3)") for mean in ("[np.inf]", "0", "[[0], [0]]", "[[np.nan]]")),
        *(("cov", f"multivariate_normal([0], {cov})") for cov in ("1", "[1]", "[[[1]]]", "[[np.nan]]", "np.eye(2)")),
        ("check_valid", "multivariate_normal([0], [[1]], check_valid='x')"),
        ("out", "dirichlet([1, 2], out=np.empty((4, 3)))"),
    ],
)
def test_invalid_arguments_raise_without_advancing(name, call, rng, assert_raises_without_advancing):
    assert_raises_without_advancing(lambda: eval(f"rng.{call}", {"rng": rng, "np": np}), rf"\b{name}\b", ValueError)


@pytest.mark.parametrize(
    ("call", "total"),
    [
        ("dirichlet([x, 2], 9)", "1"),
        ("multinomial(x, [0.3, 0.7], 9)", "x"),
        ("multinomial(5, [x, 1], 9)", "5"),
        ("multivariate_hypergeometric([x, 5], 3, 9)", "3"),
        ("multivariate_hypergeometric([4, 5], x, 9)", "x"),
        ("multivariate_normal([x, 0], [[1, 0], [0, 1]], 9, 'raise')", None),
        ("multivariate_normal([0, 0], [[x, 0], [0, 1]], 9, 'raise')", None),
        ("multivariate_normal([0, 0], [[1, x], [x, 1]], 9, 'raise')", None),
    ],
)
def test_special_parameter_values_raise_or_give_valid_variates(call, total, rng):
    accepted = []
    for x in FLOATS + INTEGERS:
        try:
            variates = eval(f"rng.{call}")
        except ValueError:
            continue
        accepted.append(x)
        assert np.isfinite(variates).all(), x
        if total:
            assert (variates >= 0).all(), x
            assert variates.sum(axis=1).tolist() == pytest.approx([eval(total)] * 9, rel=0, abs=1e-15), x
    assert accepted
    assert all(math.isfinite(x) and (x >= 0 or not total) for x in accepted)


def test_random_parameters_give_valid_variates_equal_to_scalar_calls(rng):
    numpy_rng = np.random.default_rng(2)

    def draw(method, *arguments):
        reference_rng, variates = copy.copy(rng), getattr(rng, method)(*arguments, size=9)
        assert np.array_equal(variates[0], getattr(reference_rng, method)(*arguments))
        assert np.isfinite(variates).all()
        return variates

    for _ in range(1500):
        category_count, (low, high) = numpy_rng.integers(1, 6), np.sort(numpy_rng.uniform(-323, 308, 2))
        weights = (
            10 ** numpy_rng.uniform(low, high, category_count)
            * np.r_[1, numpy_rng.integers(2, size=category_count - 1)]
        )
        proportions = draw("dirichlet", weights)
        assert (proportions >= 0).all()
        assert not proportions[:, weights == 0].any()
        np.testing.assert_allclose(proportions.sum(axis=1), 1, rtol=1e-14)

        n, pvals = int(2 ** numpy_rng.uniform(0, 62.99)), weights / weights.max()
        counts = draw("multinomial", n, pvals / pvals.sum())
        assert (counts >= 0).all()
        assert (counts.sum(axis=1) == n).all()
        assert not counts[:, weights == 0].any()

        colors = (2 ** numpy_rng.uniform(-1, 60, category_count)).astype(np.int64)
        n = int(int(colors.sum()) * 0.999 * numpy_rng.random() ** 9)
        counts = draw("multivariate_hypergeometric", colors, n)
        assert ((counts >= 0) & (counts <= colors)).all()
        assert (counts.sum(axis=1) == n).all()

        scale = np.sqrt(weights)
        variates = draw(
            "multivariate_normal", np.zeros(category_count), (np.eye(category_count) + 1) / 2 * np.outer(scale, scale)
        )
        assert (abs(variates) <= 20 * scale).all()
