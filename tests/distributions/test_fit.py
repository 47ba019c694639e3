import numpy as np
import pytest

from tests.cases import CASES, Case
from tests.statistics import assert_distribution, assert_frequencies


@pytest.mark.parametrize("case", CASES, ids=str)
def test_values_follow_reference_distribution(case, rng):
    assert_distribution(case(rng, size=4 * 10**6), case.reference)


def generate_perturbed_cases(case):
    for index, value in enumerate(case.arguments):
        perturbed = type(value)(value * 0.99)
        if abs(value - perturbed) <= 0.011 * abs(value) and value:
            arguments = (*case.arguments[:index], perturbed, *case.arguments[index + 1 :])
            yield Case(case.method, arguments, case.reference, case.keywords)


@pytest.mark.parametrize("method", sorted({case.method for case in CASES if case.arguments}))
def test_fit_test_detects_one_percent_parameter_error(method, rng):
    with pytest.raises(AssertionError, match="do not fit the distribution"):  # noqa: PT012
        for perturbed_case in (
            perturbed for case in CASES if case.method == method for perturbed in generate_perturbed_cases(case)
        ):
            assert_distribution(perturbed_case(rng, size=4 * 10**6), perturbed_case.reference)


@pytest.mark.parametrize(
    "call",
    [
        *(f"poisson({lam}" for lam in (1e14, 1e15, 1e16, 1e17, 1e18)),
        "binomial(2**62, 0.5",
        "hypergeometric(2**62, 2**61, 2**62",
        "negative_binomial(1, 1e-17",
        "geometric(5e-18",
        "geometric(1e-10",
        "logseries(1 - 2**-53",
        "zipf(1.01",
    ],
)
def test_large_counts_have_uniform_low_bits(call, rng):
    values = eval(f"rng.{call}, size=10**6)")
    for subset in (values[values > 10**9], values[values > np.quantile(values, 0.99)]):
        assert_frequencies(np.bincount(subset % 2, minlength=2))
        assert_frequencies(np.bincount(subset % 128, minlength=128))
