"""Multivariate distributions. A variate takes one position, in a separate stream for each component.

A sampler is `(context, components, table, per_variate) -> None`. It writes the variate to the first `table.width`
components, and may use the following `get_scratch_size(table.height, table.width)` as scratch memory.
"""

import functools
import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from samebits.distributions.base import FLOATS, INT64, OutputDtypes
from samebits.distributions.binomial import sample_binomial
from samebits.distributions.gamma import (
    Pair,
    apply_shape_boost,
    sample_boost_factors,
    sample_gamma,
    sample_marsaglia_tsang,
)
from samebits.distributions.hypergeometric import sample_hypergeometric
from samebits.distributions.multivariate_operations import (
    ComponentBuffer,
    ParameterMatrix,
    any_element,
    derive_component_context,
    for_each_element,
    load_component,
    load_parameter,
    sample_components,
    store_component,
)
from samebits.distributions.normal import sample_standard_normal
from samebits.distributions.operations import SamplerContext, read_block, select_sampler
from samebits.distributions.support import SupportPredicate, Values, is_constant_if, is_within
from samebits.engines.streams import Block
from samebits.jit.casts import i64, u64
from samebits.jit.decorators import jit_inline
from samebits.jit.expressions import get_first, get_second, map_elements
from samebits.math.elementary import exp, log_positive
from samebits.math.primitives import div, fma, from_bits, maximum, minimum, mul, to_bits, to_int
from samebits.math.words import bits_to_uniform

type PerVariate = tuple[int, ...]
"""`MultivariateParameters.per_variate`, as a sampler receives it."""


@dataclass(frozen=True, eq=False)
class MultivariateDistribution:
    sampler: Callable[[SamplerContext, ComponentBuffer, ParameterMatrix, PerVariate], None]
    output: OutputDtypes
    get_named_parameters: Callable[[NDArray[Any], Any], dict[str, Any]]
    """`(table, trials) -> parameters`, by their public names."""
    support: SupportPredicate
    """`(value, **named_parameters) -> is_possible`, as `samebits.distributions.support` describes."""
    get_scratch_size: Callable[[int, int], int] = lambda height, width: 1
    vectorizes_components: bool = False
    """Whether most of its work is in `sample_components`."""
    batch_names: tuple[str, str] = ("n", "the rows of pvals")
    """The names in an error message of the first per-variate field, and of the leading axes of the table."""

    @functools.cached_property
    def component_dtype(self) -> type[np.generic]:
        return np.int64 if self.output is INT64 else np.float64


class MultivariateParameters(NamedTuple):
    """A distribution and its parameters. The leading axes of `table`, and `per_variate`, broadcast to the variates."""

    distribution: MultivariateDistribution
    table: NDArray[Any]
    per_variate: tuple[int | NDArray[Any], ...] = (0,)
    """The number of trials or the row of the mean, then any words of `multivariate_with_explicit_locations`."""

    @property
    def shapes(self) -> dict[str, tuple[int, ...]]:
        """The shapes that must broadcast against the variates, by their names in an error message."""
        field_name, table_name = self.distribution.batch_names
        return {field_name: getattr(self.per_variate[0], "shape", ()), table_name: self.table.shape[:-2]}

    def get_table_addresses(self, start: int) -> int | NDArray[np.int64]:
        """Return the address of each matrix in a contiguous copy of `table` at the address `start`."""
        *batch_shape, height, width = self.table.shape
        return (
            start + np.arange(math.prod(batch_shape)).reshape(batch_shape) * (8 * height * width)
            if batch_shape
            else start
        )


@jit_inline
def _add(a: float, b: float) -> float:
    return a + b


@jit_inline
def _subtract(a: int, b: int) -> int:
    return a - b


@jit_inline
def _is_greater(a: float, b: float) -> bool:
    return a > b


@jit_inline
def _compute_rarer_probability(weight: float, suffix_sum: float) -> float:
    return div(minimum(weight, suffix_sum), weight + suffix_sum) if weight + suffix_sum > 0.0 else 0.0


@jit_inline
def _sample_binomial_count(context: SamplerContext, table: ParameterMatrix, j: int, trials: int) -> int:
    """Neither probability is computed by subtraction, so a tiny category stays accurate next to a large one."""
    weight, suffix_sum = load_parameter(table, 0, j), load_parameter(table, 1, j)
    rarer_probability = map_elements(_compute_rarer_probability, weight, suffix_sum)
    return sample_binomial(context, trials, rarer_probability, map_elements(_is_greater, weight, suffix_sum))


@jit_inline
def _sample_hypergeometric_count(context: SamplerContext, table: ParameterMatrix, j: int, trials: int) -> int:
    return sample_hypergeometric(context, load_parameter(table, 0, j, 0), load_parameter(table, 1, j, 0), trials)


@jit_inline
def _sample_conditional_counts(
    sample_count: Callable[[SamplerContext, ParameterMatrix, int, int], int],
    context: SamplerContext,
    counts: ComponentBuffer,
    table: ParameterMatrix,
    trials: int,
) -> None:
    """Draw the count of each category j by `sample_count(context, table, j, remaining_trials)`.

    `table` has the weights in row 0 and their suffix sums in row 1. The last component holds the remaining trials.
    """
    last, j = table.width - 1, 0
    store_component(context, counts, last, trials)
    while j < last and any_element(context, map_elements(_is_greater, load_component(context, counts, last), 0)):
        if j:
            category_context = derive_component_context(context, j)
            remaining = load_component(context, counts, last)
            store_component(context, counts, j, sample_count(category_context, table, j, remaining))
        else:  # `trials` may be a scalar, which lets a tile use the faster lowering for scalar parameters.
            store_component(context, counts, 0, sample_count(derive_component_context(context, 0), table, 0, trials))
        difference = map_elements(_subtract, load_component(context, counts, last), load_component(context, counts, j))
        store_component(context, counts, last, difference)
        j += 1
    for empty_category in range(j, last):
        store_component(context, counts, empty_category, 0)


@jit_inline
def _count_searched_trials(trials: int, category_count: int) -> int:
    return trials if trials <= category_count else 0


@jit_inline
def _add_trial(counts: ComponentBuffer, table: ParameterMatrix, word: int) -> None:
    """Increment the first category whose suffix sum is at most a uniform fraction of the total weight.

    The search is binary and branch-free, and never selects a category of weight zero.
    """
    target = mul(bits_to_uniform(word), load_parameter(table, 0, 0) + load_parameter(table, 1, 0))
    j, length = 0, table.width
    while length > 1:
        j += (length >> 1) & -i64(load_parameter(table, 1, j + (length >> 1) - 1) > target)
        length -= length >> 1
    counts.start[j * counts.stride] += 1


@jit_inline
def _add_trial_pair(counts: ComponentBuffer, table: ParameterMatrix, arguments: tuple[int, int, int]) -> None:
    remaining, first_word, second_word = arguments
    if remaining > 0:
        _add_trial(counts, table, first_word)
    if remaining > 1:
        _add_trial(counts, table, second_word)


@jit_inline
def _pack_trial_pair(trials: int, processed_count: int, block: Block) -> tuple[int, int, int]:
    return trials - processed_count, block[0], block[1]


@jit_inline
def _sample_multinomial(
    context: SamplerContext, counts: ComponentBuffer, table: ParameterMatrix, per_variate: PerVariate
) -> None:
    """Use conditional binomials, or with at most one trial per category, a search for each trial.

    Trials 2 i and 2 i + 1 of the search read one block from the stream of component i.
    """
    searched_trials, processed_count = map_elements(_count_searched_trials, per_variate[0], table.width), 0
    binomial_trials = map_elements(_subtract, per_variate[0], searched_trials)
    _sample_conditional_counts(_sample_binomial_count, context, counts, table, binomial_trials)
    while any_element(context, map_elements(_is_greater, searched_trials, processed_count)):
        block = read_block(derive_component_context(context, processed_count >> 1))
        arguments = map_elements(_pack_trial_pair, searched_trials, processed_count, block)
        for_each_element(context, _add_trial_pair, counts, table, arguments)
        processed_count += 2


@jit_inline
def _sample_multivariate_hypergeometric(
    context: SamplerContext, counts: ComponentBuffer, table: ParameterMatrix, per_variate: PerVariate
) -> None:
    _sample_conditional_counts(_sample_hypergeometric_count, context, counts, table, per_variate[0])


@jit_inline
def _combine_components(
    context: SamplerContext, components: ComponentBuffer, function: Callable[[float, float], float], i: int, j: int
) -> float:
    """Return `function` of components `i` and `j`."""
    return map_elements(function, load_component(context, components, i), load_component(context, components, j))


@jit_inline
def _normalize(context: SamplerContext, components: ComponentBuffer, width: int) -> None:
    """Divide the first `width` components by their sum, which is accumulated in component `width`."""
    store_component(context, components, width, 0.0)
    for j in range(width):
        store_component(context, components, width, _combine_components(context, components, _add, width, j))
    for j in range(width):
        store_component(context, components, j, _combine_components(context, components, div, j, width))


@jit_inline
def _sample_dirichlet(
    context: SamplerContext, components: ComponentBuffer, table: ParameterMatrix, per_variate: PerVariate
) -> None:
    """Normalize gamma variates. Row 0 of `table` is alpha, and `table[1, 0]` is their common scale."""
    sample_components(context, sample_gamma, components, table)
    _normalize(context, components, table.width)


@jit_inline
def _compute_scaled_log(factors: Pair, alpha: float, max_alpha: float) -> float:
    """Return the logarithm of a gamma variate times `max_alpha`, so that at least one component is finite."""
    return mul(max_alpha, log_positive(factors[0])) - mul(factors[1], div(max_alpha, abs(alpha)))


@jit_inline
def _sample_scaled_log_gamma(context: SamplerContext, alpha: float, max_alpha: float) -> float:
    return map_elements(_compute_scaled_log, sample_boost_factors(context, alpha), alpha, max_alpha)


@jit_inline
def _compute_ratio_to_max(scaled_log: float, max_scaled_log: float, max_alpha: float) -> float:
    return exp(div(scaled_log - max_scaled_log, max_alpha))


@jit_inline
def _exponentiate(
    context: SamplerContext, components: ComponentBuffer, width: int, convert: Callable[..., float], scale: float
) -> None:
    """Replace each component by `convert(component, largest_component, scale)`."""
    store_component(context, components, width, -math.inf)
    for j in range(width):
        store_component(context, components, width, _combine_components(context, components, maximum, j, width))
    for j in range(width):
        scaled_log, max_log = load_component(context, components, j), load_component(context, components, width)
        store_component(context, components, j, map_elements(convert, scaled_log, max_log, scale))


@jit_inline
def _sample_sparse_dirichlet(
    context: SamplerContext, components: ComponentBuffer, table: ParameterMatrix, per_variate: PerVariate
) -> None:
    """Normalize in logarithms, since every gamma variate may underflow. `table[1, 0]` is max(alpha), below 1."""
    sample_components(context, _sample_scaled_log_gamma, components, table)
    _exponentiate(context, components, table.width, _compute_ratio_to_max, load_parameter(table, 1, 0))
    _normalize(context, components, table.width)


@jit_inline
def compute_signed_scale(max_alpha: float) -> float:
    """Return `table[1, 0]` of `DIRICHLET` for a row of alpha, or that of `SPARSE_DIRICHLET` negated."""
    return -max_alpha if max_alpha < 1.0 else from_bits((u64(2245) - (to_bits(max_alpha) >> u64(52))) << u64(52))


@jit_inline
def _combine_boost_factors(factors: Pair, parameters: Pair) -> float:
    alpha, signed_scale = parameters
    if signed_scale < 0.0:
        return _compute_scaled_log(factors, alpha, -signed_scale)
    return apply_shape_boost(factors, parameters)


@jit_inline
def _sample_boosted_component(context: SamplerContext, parameters: Pair) -> float:
    factors = sample_boost_factors(context, map_elements(get_first, parameters))
    return map_elements(_combine_boost_factors, factors, parameters)


@jit_inline
def _sample_unboosted_component(context: SamplerContext, parameters: Pair) -> float:
    value = sample_marsaglia_tsang(context, map_elements(get_first, parameters))
    return map_elements(mul, value, map_elements(get_second, parameters))


@jit_inline
def _sample_batched_component(context: SamplerContext, alpha: float, signed_scale: float) -> float:
    """As `sample_gamma`, or `_sample_scaled_log_gamma` in a sparse row. A tile draws their boost factors together."""
    is_boosted, parameters = map_elements(_is_greater, 1.0, alpha), (alpha, signed_scale)
    return select_sampler(context, is_boosted, _sample_boosted_component, _sample_unboosted_component, parameters)


@jit_inline
def _compute_ratio_if_sparse(value: float, max_value: float, signed_scale: float) -> float:
    return _compute_ratio_to_max(value, max_value, -signed_scale) if signed_scale < 0.0 else value


@jit_inline
def _sample_batched_dirichlet(
    context: SamplerContext, components: ComponentBuffer, table: ParameterMatrix, per_variate: PerVariate
) -> None:
    """Draw each variate as one of the two samplers above does. `table[1, 0]` is its `compute_signed_scale`."""
    signed_scale = load_parameter(table, 1, 0)
    sample_components(context, _sample_batched_component, components, table)
    if any_element(context, map_elements(_is_greater, 0.0, signed_scale)):
        _exponentiate(context, components, table.width, _compute_ratio_if_sparse, signed_scale)
    _normalize(context, components, table.width)


@jit_inline
def _add_term(
    total: float, context: SamplerContext, components: ComponentBuffer, table: ParameterMatrix, k: int, j: int
) -> float:
    """Return `total` plus normal `k` times `factor[k, j]`."""
    normal = load_component(context, components, table.width + k)
    return map_elements(fma, normal, load_parameter(table, k + 1, j), total)


@jit_inline
def _add_four_terms(
    total: float, context: SamplerContext, components: ComponentBuffer, table: ParameterMatrix, k: int, j: int
) -> float:
    partial = _add_term(_add_term(total, context, components, table, k, j), context, components, table, k + 1, j)
    return _add_term(_add_term(partial, context, components, table, k + 2, j), context, components, table, k + 3, j)


@jit_inline
def _sample_correlated_normals(
    context: SamplerContext, components: ComponentBuffer, table: ParameterMatrix, mean: ParameterMatrix
) -> None:
    """Compute mean + normals @ factor, where the factor is the rows of `table` after row 0.

    Each sum runs in ascending k, up to the last non-zero entry of its column.
    """
    for k in range(table.height - 1):
        normal = sample_standard_normal(derive_component_context(context, k))
        store_component(context, components, table.width + k, normal)
    for j in range(table.width):
        term_count = table.height - 1
        while term_count and not load_parameter(table, term_count, j):
            term_count -= 1
        store_component(context, components, j, load_parameter(mean, 0, j))
        for k in range(0, term_count - 7, 8):  # eight terms for each load and store of the sum
            partial = _add_four_terms(load_component(context, components, j), context, components, table, k, j)
            store_component(context, components, j, _add_four_terms(partial, context, components, table, k + 4, j))
        for k in range(term_count & ~7, term_count):
            total = _add_term(load_component(context, components, j), context, components, table, k, j)
            store_component(context, components, j, total)


@jit_inline
def _sample_multivariate_normal(
    context: SamplerContext, components: ComponentBuffer, table: ParameterMatrix, per_variate: PerVariate
) -> None:
    """Row 0 of `table` is the mean, and the other rows are the factor."""
    _sample_correlated_normals(context, components, table, table)


@jit_inline
def _compute_row_address(address: int, row: int, width: int) -> int:
    return i64(address) + 8 * row * width


@jit_inline
def _sample_batched_multivariate_normal(
    context: SamplerContext, components: ComponentBuffer, table: ParameterMatrix, per_variate: PerVariate
) -> None:
    """`table` has a row filled with the rank, the factor, and then all means. `per_variate[0]` is a mean's row."""
    factor = ParameterMatrix(table.address, 1 + to_int(load_parameter(table, 0, 0)), table.width)
    mean_address = map_elements(_compute_row_address, table.address, per_variate[0], table.width)
    _sample_correlated_normals(context, components, factor, ParameterMatrix(mean_address, 1, table.width))


def _is_partition(value: Values, total: Values, maximum_counts: Values) -> bool:
    return bool(is_within(value, 0, maximum_counts).all() and np.all(value.sum(-1) == total))


def _is_in_dirichlet_support(value: Values, alpha: Values) -> bool:
    return bool(is_within(value, 0, alpha > 0).all() and (abs(value.sum(-1, np.float64) - 1) < 1e-6).all())


def _is_in_normal_support(value: Values, mean: Values, factor: Values) -> bool:
    """Return whether `value - mean` is in the row space of `factor`, to within rounding."""
    scales = abs(factor).max(0, initial=0.0)
    varies = scales > 0
    basis = np.linalg.qr((factor[:, varies] / scales[varies]).T).Q
    offset = (value - mean)[..., varies] / scales[varies]
    magnitude = (abs(value) + abs(mean) + np.finfo(value.dtype).tiny)[..., varies] / scales[varies]
    tolerance = 1e-6 * (1 + magnitude.sum(-1, keepdims=True))
    is_outside = abs(offset - offset @ basis @ basis.T) > tolerance  # False for the NaN that an overflow leaves
    return bool(is_constant_if(~varies, value, mean).all() and not is_outside.any())


MULTINOMIAL = MultivariateDistribution(
    _sample_multinomial,
    INT64,
    lambda table, n: {"n": n, "pvals": table[..., 0, :]},
    lambda value, n, pvals: _is_partition(value, n, np.where(pvals > 0, math.inf, 0)),
)
MULTIVARIATE_HYPERGEOMETRIC = MultivariateDistribution(
    _sample_multivariate_hypergeometric,
    INT64,
    lambda table, n: {"colors": table[0], "nsample": n},
    lambda value, colors, nsample: _is_partition(value, nsample, colors),
)
DIRICHLET, SPARSE_DIRICHLET = (
    MultivariateDistribution(
        sampler, FLOATS, lambda table, n: {"alpha": table[0]}, _is_in_dirichlet_support, vectorizes_components=True
    )
    for sampler in (_sample_dirichlet, _sample_sparse_dirichlet)
)
MULTIVARIATE_NORMAL = MultivariateDistribution(
    _sample_multivariate_normal,
    FLOATS,
    lambda table, n: {"mean": table[0], "factor": table[1:]},
    _is_in_normal_support,
    lambda height, width: height - 1,
)
BATCHED_DIRICHLET = MultivariateDistribution(
    _sample_batched_dirichlet,
    FLOATS,
    lambda table, n: {"alpha": table[..., 0, :]},
    _is_in_dirichlet_support,
    vectorizes_components=True,
    batch_names=("", "the rows of alpha"),
)
BATCHED_MULTIVARIATE_NORMAL = MultivariateDistribution(
    _sample_batched_multivariate_normal,
    FLOATS,
    lambda table, rows: {"mean": table[rows], "factor": table[1 : len(table) - rows.size]},
    _is_in_normal_support,
    lambda height, width: min(height - 1, width),
    batch_names=("the rows of mean", ""),
)
