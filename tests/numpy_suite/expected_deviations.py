"""How NumPy's generator tests are expected to deviate. `runner.SubstitutionPlugin` defines the categories."""

PINNED_VALUES = {
    "TestSeed": """
        array scalar
    """,
    "TestMultivariateHypergeometric": """
        repeatability1 repeatability2 repeatability3
    """,
    "TestIntegers": """
        repeatability_32bit_boundary repeatability_32bit_boundary_broadcasting
    """,
    "TestRandomDist": """
        beta bytes chisquare choice_multidimensional_default_axis choice_noninteger choice_nonuniform_noreplace
        choice_nonuniform_replace choice_uniform_noreplace choice_uniform_replace dirichlet exponential f gamma
        geometric gumbel integers integers_closed integers_masked laplace logistic lognormal logseries multinomial
        multivariate_normal negative_binomial noncentral_chisquare noncentral_f normal permutation
        permutation_custom_axis permuted permuted_with_strides poisson power random random_float random_float_scalar
        rayleigh shuffle shuffle_custom_axis standard_cauchy standard_exponential standard_gamma standard_gamma_float
        standard_gammma_float_out standard_gammma_scalar_float standard_normal standard_t triangular uniform vonmises
        vonmises_large_kappa wald weibull zipf
    """,
    "TestBroadcast": """
        beta binomial chisquare exponential f gamma geometric gumbel laplace logistic lognormal logseries multinomial
        negative_binomial noncentral_chisquare noncentral_f noncentral_f_small_df normal pareto poisson power rayleigh
        standard_gamma standard_t triangular uniform vonmises wald weibull zipf
    """,
    "TestRegression": """
        call_within_randomstate permutation_subclass shuffle_mixed_dimension
    """,
}
"""By class, the tests that compare with values of NumPy's streams, without the prefix `test_`."""

PINNED_VALUES_IN_PLAIN_ASSERTS = [
    "TestIntegers::test_repeatability",
    "TestRandomDist::test_choice_large_sample",
    "TestRandomDist::test_pareto",
    "TestRegression::test_binomial_btpe_sign_fix",
    "test_ragged_shuffle",
]

MESSAGE_WORDING = [
    "TestRandomDist::test_multivariate_normal_disallow_complex",
    "TestRandomDist::test_permuted_out_with_wrong_shape",
    "TestRandomDist::test_permuted_out_with_wrong_type",
    "test_broadcast_size_error",
    "test_single_arg_integer_exception",
]

_SIGNED_ZERO_METHODS = [
    "exponential",
    "gamma",
    "gumbel",
    "laplace",
    "lognormal",
    "normal",
    "rayleigh",
    "standard_gamma",
    "weibull",
]
DOCUMENTED = {
    "`bit_generator` is a `PCG64` or another NumPy engine, with that engine's `state`": {
        "TestSetState::test_gaussian_reset": "KeyError",
        "TestSetState::test_gaussian_reset_in_media_res": "KeyError",
        "TestSetState::test_negative_binomial": "KeyError",
        "smoke::test_default_is_pcg64": "AssertionError",
        "smoke::test_numpy_state": "TypeError",
    },
    "`bit_generator` has `advance`, `jumped` and `seed_seq.entropy`": {"smoke::test_jump": "AttributeError"},
    "A NaN or infinite parameter": {
        "TestBroadcast::test_noncentral_f": "ValueError",
        "TestRandomDist::test_noncentral_f_nan": "ValueError",
        "TestRandomDist::test_vonmises_nan": "ValueError",
    },
    "A fraction where an integer belongs": {
        "TestRandomDist::test_binomial": "ValueError",
        "TestRandomDist::test_hypergeometric": "ValueError",
    },
    "`multivariate_normal` with an invalid `cov`": {"TestRandomDist::test_multivariate_normal": "Failed"},
    "`geometric(p)` with p < 4.81e-18": {"TestRegression::test_geometric_tiny_prob": "ValueError"},
    "`dirichlet` with every alpha zero": {"TestRandomDist::test_dirichlet_multiple_zeros_in_alpha": "ValueError"},
    "A batch of `alpha` in `dirichlet`": {"TestRandomDist::test_dirichlet_bad_alpha": "accepted"},
    "`out` may have any strides": {"smoke::test_output_fill_error": "accepted", "test_c_contig_req_out": "accepted"},
    "Floats that hold integers as sizes and counts": {
        "TestMultinomial::test_size": "accepted",
        "TestRandomDist::test_choice_exceptions": "accepted",
        "TestRandomDist::test_dirichlet_size": "accepted",
    },
    "`-0.0` as a scale or a shape": {f"TestRandomDist::test_{method}_0": "accepted" for method in _SIGNED_ZERO_METHODS},
    "An `ndarray` subclass as a parameter is read as its data": {
        "TestRandomDist::test_scalar_exception_propagation": "accepted"
    },
    "`hypergeometric` and `multivariate_hypergeometric` with totals up to 2^63 - 1": {
        "TestBroadcast::test_hypergeometric": "accepted",
        "TestMultivariateHypergeometric::test_argument_validation": "accepted",
    },
    "float32 `pvals`": {"TestMultinomial::test_multinomial_pvals_float32": "accepted"},
}
"""By the line of docs/numpy.md that explains them, tests and their categories."""


def get_expected_categories():
    """Return every expected pair of a test's name and a category."""
    return {
        *((f"{cls}::test_{name}", "value") for cls, names in PINNED_VALUES.items() for name in names.split()),
        *((name, "AssertionError") for name in PINNED_VALUES_IN_PLAIN_ASSERTS),
        *((name, "message") for name in MESSAGE_WORDING),
        *(pair for categories in DOCUMENTED.values() for pair in categories.items()),
    }
