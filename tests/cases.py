"""The table of calls and their reference distributions, for the conformance, goodness-of-fit and golden tests."""

import inspect
from dataclasses import dataclass, field
from typing import Any

import mpmath as mp
import numpy as np
from scipy import stats

import samebits
from tests import reference_distributions


@dataclass
class Case:
    method: str
    arguments: tuple
    reference: Any
    keywords: dict = field(default_factory=dict)

    def __str__(self):
        return f"{self.method}({','.join(str(value)[:24] for value in [*self.arguments, *self.keywords.values()])})"

    def __call__(self, rng, **keywords):
        return getattr(rng, self.method)(*self.arguments, **{**self.keywords, **keywords})

    def float32(self):
        return Case(self.method, self.arguments, self.reference, {**self.keywords, "dtype": "float32"})


def _create_integers_case(low, high, **keywords):
    return Case(
        "integers", (low, high), reference_distributions.integers(low, high + keywords.get("endpoint", 0)), keywords
    )


def _create_cases(method, create_reference, *calls):
    calls = [call if isinstance(call, tuple) else (call,) for call in calls]
    return [Case(method, call, create_reference(*call)) for call in calls]


def _create_hypergeometric_reference(ngood, nbad, n):
    if n < 10**6:
        return (
            stats.hypergeom(ngood + nbad, ngood, n) if ngood + nbad < 10**6 else stats.binom(n, ngood / (ngood + nbad))
        )
    total = ngood + nbad
    return reference_distributions.nearly_normal(
        lambda: mp.mpf(n * ngood) / total, n * ngood * nbad * (total - n) / total**3, 1
    )


def _create_binomial_reference(n, p):
    if n * min(p, 1 - p) > 1e12:
        return reference_distributions.nearly_normal(lambda: n * mp.mpf(p), n * p * (1 - p), 1)
    return stats.binom(n, p) if n < 10**12 else stats.poisson(n * p)


_WITH_FLOAT32_KERNELS = [
    Case("random", (), stats.uniform()),
    Case("uniform", (-0.065, 0.065), stats.uniform(-0.065, 0.13)),
    Case("standard_normal", (), stats.norm()),
    Case("normal", (1.5, 3.0), stats.norm(1.5, 3)),
    Case("standard_exponential", (), stats.expon()),
    Case("exponential", (2.5,), stats.expon(0, 2.5)),
]

CASES = [
    *_WITH_FLOAT32_KERNELS,
    *(case.float32() for case in _WITH_FLOAT32_KERNELS),
    _create_integers_case(-3, 1000),
    _create_integers_case(0, 2**28 - 10**7),  # 3% of half words are rejected
    _create_integers_case(0, 2**28),
    _create_integers_case(0, 2**28 + 1),
    _create_integers_case(0, 3 * 10**9),
    _create_integers_case(-(2**62), 2**62 + 2**40),  # half of all words are rejected
    _create_integers_case(-(2**63), 2**63),
    _create_integers_case(0, 2**64 - 1, dtype="uint64", endpoint=True),
    _create_integers_case(0, 100, dtype="uint8"),
    _create_integers_case(0, 2, dtype="bool"),
    *_create_cases("standard_gamma", reference_distributions.gamma, 2.5, 1.0, 0.999, 0.5, 1e-3, 300.0),
    Case("standard_gamma", (1e26,), reference_distributions.nearly_normal(1e26, 1e26)),
    *_create_cases("gamma", reference_distributions.gamma, (2.0, 3.0), (0.3, 0.01), (1e-3, 1e300)),
    *_create_cases("log_gamma", reference_distributions.log_gamma, 4.0, 0.9, 1e-3, 1e-300),
    *_create_cases("chisquare", stats.chi2, 7.0, 2.0, 1.9),
    *_create_cases(
        "beta",
        reference_distributions.beta,
        (2.0, 3.0),
        (1.0, 1.0),
        (0.5, 0.5),
        (0.9, 4.0),
        (0.01, 0.01),
        (1e-49, 1e-48),
    ),
    *_create_cases("beta", reference_distributions.beta, (3e-310, 1e-310), (1e15, 1.0), (1e15, 0.5)),
    Case("beta", (1e20, 3e20), reference_distributions.nearly_normal(0.25, 3 / 16 / 4e20)),
    Case("beta", (0.01, 0.01), reference_distributions.beta(0.01, 0.01)).float32(),
    *_create_cases("f", reference_distributions.f, (5.0, 7.0), (1.9, 2.0), (3.0, 1.0), (0.002, 0.003)),
    Case("f", (4.0, 1e308), stats.gamma(2, scale=0.5)),
    *_create_cases("noncentral_chisquare", stats.ncx2, (3.0, 2.0), (0.5, 1.0), (2.0, 255.0), (2.0, 256.0)),
    Case("noncentral_chisquare", (3.0, 0.0), stats.chi2(3)),
    *_create_cases(
        "noncentral_chisquare",
        lambda df, nonc: reference_distributions.nearly_normal(nonc, 4 * nonc),
        (0.5, 9e18),
        (0.5, 1e19),
    ),
    *_create_cases("noncentral_f", stats.ncf, (3.0, 5.0, 2.0), (0.5, 1.5, 1.0), (4.0, 9.0, 300.0)),
    *_create_cases("standard_t", reference_distributions.student, 0.5, 5.0, 1e-3),
    Case("standard_t", (1e308,), stats.norm()),
    Case("standard_cauchy", (), stats.cauchy()),
    *_create_cases("laplace", stats.laplace, (1.0, 2.0)),
    *_create_cases("logistic", stats.logistic, (-1.0, 0.5)),
    *_create_cases("gumbel", stats.gumbel_r, (0.5, 2.0)),
    *_create_cases("lognormal", reference_distributions.lognormal, (0.0, 1.0), (0.0, 500.0), (700.0, 1e-13)),
    Case("rayleigh", (2.0,), stats.rayleigh(0, 2)),
    *_create_cases(
        "pareto",
        lambda a: reference_distributions.ReferenceDistribution(lambda x: -mp.expm1(-a * mp.log1p(x)), 0),
        3.0,
        1e-3,
        1e300,
    ),
    *_create_cases(
        "power", lambda a: reference_distributions.ReferenceDistribution(lambda x: x**a, 0, 1), 2.5, 1e-3, 1e14
    ),
    *_create_cases(
        "weibull",
        lambda a: reference_distributions.ReferenceDistribution(lambda x: -mp.expm1(-(x**a)), 0),
        1.5,
        1e-3,
        1e14,
    ),
    *_create_cases("wald", reference_distributions.wald, (1.0, 2.0), (1e18, 1.0), (1.0, 1e20), (1e300, 1e-300)),
    *_create_cases(
        "triangular",
        lambda left, mode, right: stats.triang((mode - left) / (right - left), left, right - left),
        *[(-1.0, 0.5, 3.0), (0.0, 0.0, 1e-300), (-1e300, 1e300, 1e300)],
    ),
    Case("triangular", (0.1, 0.2, 0.3), stats.triang(0.5, 0.1, 0.2)).float32(),
    *_create_cases(
        "vonmises", reference_distributions.vonmises, (0.5, 4.0), (3.0, 1.0), (0.0, 0.0), (-1.0, 1e-9), (1e15, 50.0)
    ),
    *_create_cases("vonmises", lambda mu, kappa: stats.norm(mu, kappa**-0.5), (1.0, 1e16), (0.0, 1.7e308)),
    Case("vonmises", (3.0, 2.0), reference_distributions.vonmises(3, 2)).float32(),
    *_create_cases(
        "truncated_normal",
        reference_distributions.truncated_normal,
        *[(-2.0, 2.0, 0.0, 1.0), (-0.5, 0.5, 0.0, 1.0), (-0.49, 1e30, 0.0, 1.0), (-1e30, 1.9, 1.0, 2.0)],
        *[(5.5, 1e6, 0.0, 1.0), (100.0, 101.0, 0.0, 1.0), (-3.1, -3.0, 0.0, 1.0), (0.0, 1.0, -1e12, 1.0)],
    ),
    Case("truncated_normal", (0.0, 1e-300, 5.0, 1e300), stats.uniform(0, 1e-300)),
    Case("truncated_normal", (-2.0, 2.0, 0.0, 0.001), stats.norm(0, 0.001)).float32(),
    *_create_cases("bernoulli", stats.bernoulli, 0.3),
    *_create_cases("poisson", stats.poisson, 4.0, 1e-4, 100.0, 127.9, 128.0, 1000.5),
    *_create_cases("poisson", lambda lam: reference_distributions.nearly_normal(lam, lam, 1), 1e14, 1e16, 1e18, 9.2e18),
    *_create_cases(
        "binomial", _create_binomial_reference, (100, 0.3), (1, 0.5), (7, 0.9), (255, 0.5), (256, 0.5), (10**4, 0.97)
    ),
    *_create_cases(
        "binomial",
        _create_binomial_reference,
        (10**18, 1e-16),
        (2**61, 1e-18),
        (2**61, 1e-15),
        (2**62, 0.5),
        (2**63 - 1, 0.7),
    ),
    *_create_cases("negative_binomial", stats.nbinom, (5.0, 0.3), (0.5, 0.01), (1e4, 0.9)),
    Case(
        "negative_binomial",
        (1.0, 1e-17),
        reference_distributions.ReferenceDistribution(lambda k: -mp.expm1((k + 1) * mp.log1p(-1e-17)), -1),
    ),
    *_create_cases(
        "hypergeometric",
        _create_hypergeometric_reference,
        (15, 25, 8),
        (3, 2, 4),
        (5, 5, 5),
        (900, 100, 800),
        (127, 127, 127),
    ),
    *_create_cases(
        "hypergeometric", _create_hypergeometric_reference, (128, 128, 128), (2500, 1500, 3000), (10**5, 700, 10**4)
    ),
    *_create_cases(
        "hypergeometric",
        _create_hypergeometric_reference,
        (2**55, 2**55, 10),
        (10**15, 10**15, 10**9),
        (2**62, 2**61 + 1, 2**62),
    ),
    *_create_cases("geometric", reference_distributions.geometric, 0.3, 0.999, 1e-9, 5e-18),
    *_create_cases("logseries", reference_distributions.logseries, 0.6, 0.899, 0.9, 1 - 2**-53),
    *_create_cases("zipf", reference_distributions.zipf, 2.0, 9.0, 1.1, 1 + 2**-52),
]

MULTIVARIATE_CASES = [
    Case("dirichlet", ([0.5, 2.0, 0.0, 30.0],), None),
    Case("dirichlet", ([0.01, 0.3, 0.9],), None),
    Case("dirichlet", ([0.5, 2.0, 30.0] * 9,), None),
    Case("multinomial", (1000, [0.6, 0.0, 0.3, 0.1]), None),
    Case("multinomial", (5, [0.6, 0.0, 0.3, 0.1, 0.0]), None),
    Case("multinomial", (6, [0.6, 0.0, 0.3, 0.1, 0.0]), None),
    Case("multivariate_hypergeometric", ([900, 8, 0, 400], 600), None),
    Case("multivariate_normal", ([0.0] * 10, (np.eye(10) * 0.3 + 0.7).tolist()), None),
    Case("multivariate_normal", ([1.0, 2.0, 3.0], [[1, 1, 0], [1, 1, 0], [0, 0, 2]]), None),
]
"""tests/distributions/test_multivariate.py checks their distributions."""

SAMPLING_CASES = {
    "sample": [(10, 4), (10, 8), (1000, 20), (10**9, 10**4), (2**63, 3000), (2**63, 10**4), (4 * 10**5, 10**4)],
    "permutation": [(10,), (5000,)],
    "permuted": [([[1, 2, 3], [4, 5, 6]],)],
    "iter_sample": [(10, 1), (1000, 400), (50_000, 3000), (10**9, 5000), (2**63, 100)],
    "reservoir": [(list(range(100)), 3), ("the quick brown fox", 12)],
    "bijection": [(256,), (257,), (5000,)],
}
"""Calls that take one position for the entire result."""

SEPARATELY_TESTED = {
    "categorical",
    "bytes",
    "bit_generator",
    "reserve",
    "keyed",
    "choice",
    "shuffle",
    "child",
    "spawn",
    "from_state",
}


def public_methods():
    members = inspect.getmembers(samebits.Generator, inspect.isroutine)
    return {name for name, _ in members if not name.startswith("_")}
