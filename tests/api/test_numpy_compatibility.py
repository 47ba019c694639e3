"""The generator as a replacement for NumPy's, for programs and for the libraries that they pass it to."""

import copy
import inspect
import pickle

import networkx as nx
import numba
import numpy as np
import pandas as pd
import pytest
from scipy import stats
from scipy.stats import qmc, sampling

import samebits
from tests.cases import CASES, MULTIVARIATE_CASES
from tests.statistics import assert_distribution

NUMPY_METHODS = [name for name in vars(np.random.Generator) if not name.startswith("_")]
SHARED = {
    case.method: case
    for case in reversed(CASES + MULTIVARIATE_CASES)
    if case.method in NUMPY_METHODS and not case.keywords
}


@pytest.mark.parametrize("name", NUMPY_METHODS)
def test_every_numpy_method_is_overridden_and_documented(name):
    owner = next(cls for cls in samebits.Generator.__mro__ if name in vars(cls))
    assert owner.__module__.startswith("samebits.")
    assert inspect.getdoc(vars(owner)[name])


@pytest.mark.parametrize("name", [name for name in NUMPY_METHODS if name != "bit_generator"])
def test_signatures_extend_numpy_signatures(name):
    def get_parameters(cls):
        return [(p.name, p.kind, p.default) for p in inspect.signature(getattr(cls, name)).parameters.values()]

    actual, expected = get_parameters(samebits.Generator), get_parameters(np.random.Generator)
    expected = [(*entry[:2], "raise") if entry[0] == "check_valid" else entry for entry in expected]
    assert actual[: len(expected)] == expected
    assert all(cls == inspect.Parameter.KEYWORD_ONLY for _, cls, _ in actual[len(expected) :])


@pytest.mark.parametrize("case", SHARED.values(), ids=str)
@pytest.mark.parametrize("size", [None, (), 0, 3, (2, 3)])
def test_result_types_and_shapes_equal_numpy(case, size, rng):
    actual, expected = (case(generator, size=size) for generator in (rng, np.random.default_rng(0)))
    assert (type(actual), np.shape(actual), np.asarray(actual).dtype) == (
        type(expected),
        np.shape(expected),
        np.asarray(expected).dtype,
    )


@pytest.mark.parametrize(
    "call",
    [
        *["gamma(-1)", "beta(0, 1)", "binomial(-1, 0.5)", "binomial(5, 1.5)", "poisson(-1)", "zipf(1)", "geometric(0)"],
        *["hypergeometric(1, 1, 3)", "triangular(1, 0, 2)", "triangular(1, 1, 1)", "wald(0, 1)", "logseries(1)"],
        *[
            "uniform(-1e308, 1e308)",
            "uniform(1, 0)",
            "uniform(0, np.inf)",
            "normal([1, 2], size=3)",
            "random(dtype=int)",
        ],
        *[
            "random(out=np.empty(2, 'f4'))",
            "integers(0)",
            "choice(-1)",
            "choice(3, p=[1, 1, 1])",
            "permutation([1], 3)",
        ],
        *["shuffle([[1]], 1)", "random(-1)", "shuffle(np.array(3))", "permutation(1.2)", "permutation('abc')"],
    ],
)
def test_invalid_arguments_raise_numpy_exception_types(call, rng):
    with pytest.raises(Exception) as expected:  # noqa: PT011
        eval(f"np.random.default_rng(0).{call}")
    with pytest.raises(expected.type):
        eval(f"rng.{call}")


@pytest.mark.parametrize(
    "call",
    [
        *[
            "gamma(0, 2)",
            "gamma(2, 0)",
            "weibull(0)",
            "normal(3, 0)",
            "lognormal(0, 0)",
            "rayleigh(0)",
            "laplace(1, 0)",
        ],
        *[
            "poisson(0)",
            "binomial(0, 0.5)",
            "binomial(9, 1)",
            "negative_binomial(3, 1)",
            "geometric(1)",
            "logseries(0)",
        ],
        *[
            "hypergeometric(0, 0, 0)",
            "hypergeometric(4, 0, 3)",
            "hypergeometric(4, 5, 9)",
            "zipf(1e300)",
            "uniform(2, 2)",
        ],
    ],
)
def test_degenerate_distributions_return_numpy_value(call, rng):
    assert eval(f"rng.{call}") == eval(f"np.random.default_rng(0).{call}")


def test_scipy_and_pandas_call_our_methods(rng):
    reference_rng = copy.copy(rng)
    assert isinstance(rng, np.random.Generator)
    assert np.random.default_rng(rng) is rng
    assert np.array_equal(stats.gamma(2.5).rvs(9, random_state=rng), reference_rng.standard_gamma(2.5, 9))
    assert np.array_equal(stats.poisson.rvs(4, size=9, random_state=rng), reference_rng.poisson(4, 9))
    frame = pd.DataFrame({"x": range(100)})
    assert np.array_equal(frame.sample(7, random_state=rng).x, reference_rng.choice(100, 7, replace=False))


def test_networkx_calls_our_methods(rng):
    expected = copy.copy(rng).random(45) < 0.3
    assert (
        nx.to_numpy_array(nx.gnp_random_graph(10, 0.3, seed=rng))[np.triu_indices(10, 1)].tolist() == expected.tolist()
    )


DATA = np.arange(20.0), np.arange(20.0) + 3
SCIPY_CALLS = {
    "bootstrap": lambda rng: stats.bootstrap(DATA[:1], np.mean, n_resamples=99, rng=rng).bootstrap_distribution,
    "permutation_test": lambda rng: (
        stats.permutation_test(DATA, lambda x, y: x.mean() - y.mean(), n_resamples=99, rng=rng).null_distribution
    ),
    "Sobol": lambda rng: qmc.Sobol(3, rng=rng).random(8),
    "LatinHypercube": lambda rng: qmc.LatinHypercube(3, rng=rng).random(8),
    "UNU.RAN": lambda rng: sampling.DiscreteAliasUrn([0.2, 0.3, 0.5], random_state=rng).rvs(50),
}


@pytest.mark.parametrize("name", SCIPY_CALLS)
def test_scipy_draws_are_reproducible_from_the_state(name, rng):
    before = rng.state
    first = SCIPY_CALLS[name](rng)
    between = rng.state
    second = SCIPY_CALLS[name](rng)
    assert not np.array_equal(first, second)
    for state, expected in [(before, first), (between, second)]:
        assert np.array_equal(SCIPY_CALLS[name](samebits.Generator.from_state(state)), expected)


def test_bit_generator_reads_the_generator_stream(rng):
    reference_rng, numpy_rng = copy.copy(rng), np.random.Generator(rng.bit_generator)
    assert np.array_equal(rng.bit_generator.random_raw(9), reference_rng.integers(2**64, size=9, dtype=np.uint64))
    assert np.array_equal(numpy_rng.random(9), reference_rng.random(9))
    assert rng.bit_generator.state["state"] == rng.state == reference_rng.state
    assert pickle.loads(pickle.dumps(numpy_rng)).random() == reference_rng.random()
    rng.bit_generator.state = reference_rng.state
    assert rng.random() == reference_rng.random()
    assert numpy_rng.spawn(1)[0].random() == reference_rng.spawn(1)[0].random()
    assert_distribution(numpy_rng.standard_normal(10**5, np.float32), stats.norm())


def test_generator_passed_to_numba_raises(rng):
    draw = numba.njit(lambda generator: generator.random())
    draw(np.random.default_rng(0))
    with pytest.raises(TypeError, match="NumPy's algorithms"):
        draw(rng)


def test_empty_integers_draw_accepts_an_empty_range(rng):
    assert rng.integers(0, 0, size=0).shape == rng.integers(0, size=0).shape == (0,)
    assert rng.integers(5, 3, size=0).shape == (0,)
    assert rng.integers([5, 1], 3, size=(0, 2), dtype=np.uint8).shape == (0, 2)
    assert rng.position == 0


def test_random_state_on_the_bit_generator_survives_copying(rng):
    random_state = np.random.RandomState(rng.bit_generator)
    random_state.standard_normal()  # RandomState keeps the second normal of the pair.
    copies = [copy.deepcopy(random_state), pickle.loads(pickle.dumps(random_state))]
    expected = random_state.standard_normal(5)
    assert all(np.array_equal(other.standard_normal(5), expected) for other in copies)
    assert samebits.Generator.from_state(rng.bit_generator.state).state == rng.state


def test_scikit_learn_with_a_random_state_is_reproducible():
    from sklearn.ensemble import RandomForestRegressor
    from sklearn.model_selection import cross_val_score

    def compute_scores(seed):
        forest = RandomForestRegressor(2, random_state=np.random.RandomState(samebits.default_rng(seed).bit_generator))
        features = np.arange(60.0).reshape(30, 2)
        return cross_val_score(forest, features, np.sin(features[:, 0]), cv=3).tolist()

    assert compute_scores(1) == compute_scores(1) != compute_scores(2)


@pytest.mark.parametrize("create", [np.random.default_rng, np.random.MT19937, np.random.RandomState])
def test_numpy_generator_as_seed_is_advanced_and_gives_a_full_generator(create):
    source = create(1)
    first, second = samebits.default_rng(source), samebits.default_rng(source)
    assert first.state == samebits.default_rng(create(1)).state != second.state
    assert first.child("a").position == 0
