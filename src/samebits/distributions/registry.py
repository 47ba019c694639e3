"""The list of all distributions, for the API, `samebits.kernel`, the command line, traces and pickles."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

from samebits.distributions import (
    beta,
    binomial,
    exponential,
    gamma,
    geometric,
    hypergeometric,
    integers,
    multivariate,
    noncentral,
    normal,
    poisson,
    transforms,
    triangular,
    truncated_normal,
    uniform,
    vonmises,
    weighted,
    zipf,
)
from samebits.distributions.base import FLOATS, Distribution, get_integer_limits
from samebits.distributions.multivariate import MultivariateDistribution

type AnyDistribution = Distribution | MultivariateDistribution


class RegistryEntry[D: AnyDistribution](NamedTuple):
    method: str
    """The name of the public method that draws from the distribution."""
    stored_id: str
    """The name in pickles and Dask tokens of lazy arrays. It must never change."""
    distribution: D

    @property
    def parameter_names(self) -> tuple[str, ...]:
        """The parameters of a univariate method that precede `size`."""
        names = self.distribution.parameters if isinstance(self.distribution, Distribution) else ()
        return tuple(name for name in names if name != "excluded")  # `integers` computes it from `endpoint`

    @property
    def default_dtype(self) -> type[np.generic]:
        if self.distribution.output is FLOATS:
            return np.float64
        return np.bool_ if self.method == "bernoulli" else np.int64

    def is_in_support(self, value: ArrayLike, dtype: DTypeLike, parameters: Mapping[str, ArrayLike]) -> bool:
        """Return whether a draw of `dtype` can return `value`.

        `parameters` are valid, and are those of `Distribution.parameters` or `get_named_parameters`.
        """
        with np.errstate(all="ignore"):
            if np.dtype(dtype).kind == "f":
                values = np.asarray(value, dtype)
                is_representable = ~np.isnan(values)
            else:
                values = np.asarray(value).astype(object)
                low, high = get_integer_limits(np.dtype(dtype))
                is_representable = (low <= values) & (values <= high)
            arrays = {name: _widen_array(parameter) for name, parameter in parameters.items()}
            return bool(np.all(is_representable) and np.all(self.distribution.support(values, **arrays)))


def _widen_array(parameter: ArrayLike) -> NDArray[np.float64]:
    """Return floats as float64, and integers as Python ints, whose arithmetic is exact."""
    array = np.asarray(parameter)
    return array.astype(np.float64 if array.dtype.kind == "f" else object)


UNIVARIATE_METHODS: dict[str, RegistryEntry[Distribution]] = {
    entry.method: entry
    for entry in (
        RegistryEntry("random", "RANDOM", uniform.RANDOM),
        RegistryEntry("uniform", "UNIFORM", uniform.UNIFORM),
        RegistryEntry("integers", "SIGNED", integers.SIGNED),
        RegistryEntry("standard_normal", "STANDARD_NORMAL", normal.STANDARD_NORMAL),
        RegistryEntry("normal", "NORMAL", normal.NORMAL),
        RegistryEntry("standard_exponential", "STANDARD_EXPONENTIAL", exponential.STANDARD_EXPONENTIAL),
        RegistryEntry("exponential", "EXPONENTIAL", exponential.EXPONENTIAL),
        RegistryEntry("standard_gamma", "STANDARD_GAMMA", gamma.STANDARD_GAMMA),
        RegistryEntry("gamma", "GAMMA", gamma.GAMMA),
        RegistryEntry("log_gamma", "LOG_GAMMA", gamma.LOG_GAMMA),
        RegistryEntry("chisquare", "CHISQUARE", gamma.CHISQUARE),
        RegistryEntry("beta", "BETA", beta.BETA),
        RegistryEntry("f", "F", beta.F),
        RegistryEntry("noncentral_chisquare", "NONCENTRAL_CHISQUARE", noncentral.NONCENTRAL_CHISQUARE),
        RegistryEntry("noncentral_f", "NONCENTRAL_F", noncentral.NONCENTRAL_F),
        RegistryEntry("standard_t", "STANDARD_T", transforms.STANDARD_T),
        RegistryEntry("standard_cauchy", "STANDARD_CAUCHY", transforms.STANDARD_CAUCHY),
        RegistryEntry("laplace", "LAPLACE", transforms.LAPLACE),
        RegistryEntry("logistic", "LOGISTIC", transforms.LOGISTIC),
        RegistryEntry("gumbel", "GUMBEL", transforms.GUMBEL),
        RegistryEntry("lognormal", "LOGNORMAL", transforms.LOGNORMAL),
        RegistryEntry("rayleigh", "RAYLEIGH", transforms.RAYLEIGH),
        RegistryEntry("pareto", "PARETO", transforms.PARETO),
        RegistryEntry("power", "POWER", transforms.POWER),
        RegistryEntry("weibull", "WEIBULL", transforms.WEIBULL),
        RegistryEntry("wald", "WALD", transforms.WALD),
        RegistryEntry("triangular", "TRIANGULAR", triangular.TRIANGULAR),
        RegistryEntry("vonmises", "VONMISES", vonmises.VONMISES),
        RegistryEntry("truncated_normal", "TRUNCATED_NORMAL", truncated_normal.TRUNCATED_NORMAL),
        RegistryEntry("bernoulli", "BERNOULLI", binomial.BERNOULLI),
        RegistryEntry("binomial", "BINOMIAL", binomial.BINOMIAL),
        RegistryEntry("poisson", "POISSON", poisson.POISSON),
        RegistryEntry("negative_binomial", "NEGATIVE_BINOMIAL", poisson.NEGATIVE_BINOMIAL),
        RegistryEntry("hypergeometric", "HYPERGEOMETRIC", hypergeometric.HYPERGEOMETRIC),
        RegistryEntry("geometric", "GEOMETRIC", geometric.GEOMETRIC),
        RegistryEntry("logseries", "LOGSERIES", geometric.LOGSERIES),
        RegistryEntry("zipf", "ZIPF", zipf.ZIPF),
    )
}
"""The methods whose variate is one number. `samebits.kernel` and the command line provide exactly these."""

ENTRIES: tuple[RegistryEntry[Distribution] | RegistryEntry[MultivariateDistribution], ...] = (
    *UNIVARIATE_METHODS.values(),
    RegistryEntry("integers", "UNSIGNED", integers.UNSIGNED),
    RegistryEntry("bytes", "BYTE", uniform.BYTE),
    RegistryEntry("choice", "WEIGHTED", weighted.WEIGHTED),
    RegistryEntry("dirichlet", "DIRICHLET", multivariate.DIRICHLET),
    RegistryEntry("dirichlet", "SPARSE_DIRICHLET", multivariate.SPARSE_DIRICHLET),
    RegistryEntry("dirichlet", "BATCHED_DIRICHLET", multivariate.BATCHED_DIRICHLET),
    RegistryEntry("multinomial", "MULTINOMIAL", multivariate.MULTINOMIAL),
    RegistryEntry(
        "multivariate_hypergeometric", "MULTIVARIATE_HYPERGEOMETRIC", multivariate.MULTIVARIATE_HYPERGEOMETRIC
    ),
    RegistryEntry("multivariate_normal", "MULTIVARIATE_NORMAL", multivariate.MULTIVARIATE_NORMAL),
    RegistryEntry("multivariate_normal", "BATCHED_MULTIVARIATE_NORMAL", multivariate.BATCHED_MULTIVARIATE_NORMAL),
)
ENTRY_BY_STORED_ID = {entry.stored_id: entry for entry in ENTRIES}
ENTRY_BY_DISTRIBUTION = {entry.distribution: entry for entry in ENTRIES}
"""It has no key for a `Distribution.float32`: look up the distribution that declares the variant."""
