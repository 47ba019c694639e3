import importlib
import math
import pkgutil

import numpy as np
import pytest

from samebits import distributions
from samebits.distributions.base import Distribution
from samebits.distributions.multivariate import MultivariateDistribution
from samebits.distributions.registry import ENTRIES, ENTRY_BY_DISTRIBUTION, ENTRY_BY_STORED_ID, UNIVARIATE_METHODS
from tests.cases import public_methods

FORMAT_1_IDS = """
BERNOULLI BETA BINOMIAL BYTE CHISQUARE DIRICHLET EXPONENTIAL F GAMMA GEOMETRIC GUMBEL HYPERGEOMETRIC LAPLACE LOGISTIC
LOGNORMAL LOGSERIES LOG_GAMMA MULTINOMIAL MULTIVARIATE_HYPERGEOMETRIC MULTIVARIATE_NORMAL NEGATIVE_BINOMIAL
NONCENTRAL_CHISQUARE NONCENTRAL_F NORMAL PARETO POISSON POWER RANDOM RAYLEIGH SIGNED SPARSE_DIRICHLET STANDARD_CAUCHY
STANDARD_EXPONENTIAL STANDARD_GAMMA STANDARD_NORMAL STANDARD_T TRIANGULAR TRUNCATED_NORMAL UNIFORM UNSIGNED VONMISES
WALD WEIBULL WEIGHTED ZIPF
"""


def test_every_declared_distribution_is_registered_under_its_name():
    """Only tensor fills use the distributions of the excluded modules. No method, pickle or trace names them."""
    declared = {
        name: value
        for module in pkgutil.iter_modules(distributions.__path__, "samebits.distributions.")
        if module.name.rpartition(".")[2] not in ("half_precision", "torch_operators")
        for name, value in vars(importlib.import_module(module.name)).items()
        if isinstance(value, Distribution | MultivariateDistribution)
    }
    assert {entry.stored_id: entry.distribution for entry in ENTRIES} == declared
    assert len(ENTRIES) == len(ENTRY_BY_STORED_ID) == len(ENTRY_BY_DISTRIBUTION)
    assert set(FORMAT_1_IDS.split()) <= set(declared)
    assert {entry.method for entry in ENTRIES} <= public_methods()


@pytest.mark.parametrize(
    ("method", "arguments"),
    [
        *((method, (0.1, 0.0)) for method in ("normal", "laplace", "logistic", "gumbel", "lognormal", "gamma")),
        *((method, (0.0,)) for method in ("exponential", "rayleigh", "weibull", "standard_gamma")),
        *((method, (0.0,)) for method in ("poisson", "logseries", "bernoulli")),
        ("gamma", (0.0, 2.0)),
        ("uniform", (0.1, 0.1)),
        ("truncated_normal", (0.5, 0.5, 0.0, 1.0)),
        ("geometric", (1.0,)),
        ("negative_binomial", (3.0, 1.0)),
        ("binomial", (9, 0.0)),
        ("binomial", (9, 1.0)),
        ("hypergeometric", (np.uint8([4]), np.uint8([5]), np.uint8([0]))),
        ("hypergeometric", (4, 5, 9)),
    ],
    ids=str,
)
def test_degenerate_parameters_support_only_the_drawn_value(method, arguments, rng):
    entry = UNIVARIATE_METHODS[method]
    parameters = dict(zip(entry.parameter_names, arguments, strict=True))
    drawn = getattr(rng, method)(*arguments, size=1)
    for dtype, step in [(np.float64, 1e-3), (np.float32, 1e-3)] if drawn.dtype.kind == "f" else [(np.int64, 1)]:
        value = drawn.astype(dtype).item()
        assert entry.is_in_support(value, dtype, parameters)
        assert not entry.is_in_support(value + step, dtype, parameters)
        assert not entry.is_in_support(value - step, dtype, parameters)


SINGULAR = {"mean": [1.0, 2.0, 0.1], "factor": [[1e-3, -2e3, 0.0]]}


@pytest.mark.parametrize(
    ("stored_id", "dtype", "parameters", "possible", "impossible"),
    [
        ("POISSON", "i8", {"lam": [0.0, 1.0]}, [0, 5], [5, 0]),
        ("POISSON", "i8", {"lam": 1.0}, 2**63 - 1, 2**63),
        ("STANDARD_NORMAL", "f8", {}, -3.0, math.nan),
        ("RANDOM", "f4", {}, 1 - 2**-24, 1 - 2**-30),
        ("UNIFORM", "f4", {"low": 0.0, "high": 0.7}, np.float32(0.7), np.nextafter(np.float32(0.7), 1)),
        ("SIGNED", "i8", {"low": 0, "high": 2**53 + 1, "excluded": 1}, 2**53, 2**53 + 1),
        ("UNSIGNED", "u8", {"low": 5, "high": np.uint64([0]), "excluded": 1}, [2**64 - 1], [4]),
        ("DIRICHLET", "f8", {"alpha": [1.0, 0.0, 2.0]}, [0.5, 0, 0.5], [0.5, 0.5, 0]),
        ("MULTINOMIAL", "i8", {"n": 3, "pvals": [0.5, 0.0, 0.5]}, [1, 0, 2], [1, 1, 1]),
        ("MULTIVARIATE_HYPERGEOMETRIC", "i8", {"colors": [1, 5], "nsample": 3}, [1, 2], [2, 1]),
        ("MULTIVARIATE_NORMAL", "f4", SINGULAR, [1.001, -1998, 0.1], [1.001, 2, 0.1]),
        ("MULTIVARIATE_NORMAL", "f8", SINGULAR, [1, 2, 0.1], [1, 2, 0.2]),
    ],
)
def test_support_separates_possible_from_impossible_values(stored_id, dtype, parameters, possible, impossible):
    assert ENTRY_BY_STORED_ID[stored_id].is_in_support(possible, dtype, parameters)
    assert not ENTRY_BY_STORED_ID[stored_id].is_in_support(impossible, dtype, parameters)
