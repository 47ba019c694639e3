"""Each replaced operator against its definition, its distribution and its digest."""

import json
import math

import numpy as np
import pytest
import torch
from scipy import stats

import samebits
from samebits import golden
from samebits.torch.override.registry import KERNELS
from tests.statistics import assert_distribution, assert_frequencies, assert_outcomes, assert_proportion
from tests.torch.override.golden_cases import generate_operator_entries
from tests.torch.override.reference import compute_mask, seed_and_create_reference

pytestmark = pytest.mark.usefixtures("override")
aten = torch.ops.aten
FLOAT_DTYPES = [torch.float64, torch.float32, torch.float16, torch.bfloat16]
SIZE = 50_000


def fill(value, dtype=torch.float32):
    return torch.full((SIZE,), value, dtype=dtype)


def create_out(dtype=torch.float32):
    return torch.empty(0, dtype=dtype)


def assert_equal(tensor, array):
    assert torch.equal(tensor, torch.as_tensor(array).to(tensor.dtype))


@pytest.mark.parametrize("case", golden.load_operator_cases(), ids=lambda case: case["operator"])
def test_operator_case_matches_its_digest(case):
    assert golden.compute_operator_digest(case) == case["sha256"]


def test_every_replaced_operator_has_a_digest_and_a_fit():
    cases = [{key: value for key, value in case.items() if key != "sha256"} for case in golden.load_operator_cases()]
    assert cases == json.loads(json.dumps(list(generate_operator_entries())))
    assert {case["operator"] for case in cases} == set(KERNELS) == set(FITS)


WEIGHTS = torch.tensor([1.0, 4, 6, 4, 1])
COIN, NORMAL, SLOPE = stats.bernoulli(0.25), stats.norm(2, 3), stats.uniform(-0.5, 0.375)
FITS = {
    "uniform_": (lambda: fill(0).uniform_(-1, 3), stats.uniform(-1, 4)),
    "normal_": (lambda: fill(0).normal_(2, 3), NORMAL),
    "exponential_": (lambda: fill(0).exponential_(4), stats.expon(scale=0.25)),
    "cauchy_": (lambda: fill(0).cauchy_(2, 3), stats.cauchy(2, 3)),
    "log_normal_": (lambda: fill(0).log_normal_(1, 0.5), stats.lognorm(0.5, scale=math.e)),
    "geometric_": (lambda: fill(0).geometric_(0.2), stats.geom(0.2)),
    "random_": (lambda: fill(0, torch.int32).random_(), stats.randint(0, 2**31)),
    "random_.from": (lambda: fill(0).random_(-3, 50), stats.randint(-3, 50)),
    "random_.to": (lambda: fill(0, torch.int8).random_(50), stats.randint(0, 50)),
    "bernoulli_.float": (lambda: fill(0).bernoulli_(0.25), COIN),
    "bernoulli_.Tensor": (lambda: fill(0).bernoulli_(fill(0.25)), COIN),
    "bernoulli.out": (lambda: torch.bernoulli(fill(0.25), out=create_out()), COIN),
    "native_dropout": (lambda: torch.native_dropout(fill(1), 0.75, True)[0] / 4, COIN),
    "_fused_dropout": (lambda: torch._fused_dropout(fill(1), 0.25)[0] / 4, COIN),
    "normal.Tensor_float": (lambda: torch.normal(fill(2), 3), NORMAL),
    "normal.float_Tensor": (lambda: torch.normal(2, fill(3)), NORMAL),
    "normal.Tensor_Tensor": (lambda: torch.normal(fill(2), torch.tensor([3.0])), NORMAL),
    "normal.Tensor_float_out": (lambda: torch.normal(fill(2), 3, out=create_out()), NORMAL),
    "normal.float_Tensor_out": (lambda: torch.normal(2, fill(3), out=create_out()), NORMAL),
    "normal.Tensor_Tensor_out": (lambda: torch.normal(fill(2), fill(3), out=create_out()), NORMAL),
    "poisson": (lambda: torch.poisson(fill(7.5)), stats.poisson(7.5)),
    "binomial": (lambda: torch.binomial(fill(40), fill(0.25)), stats.binom(40, 0.25)),
    "_standard_gamma": (lambda: torch._standard_gamma(fill(0.75)), stats.gamma(0.75)),
    "_sample_dirichlet": (
        lambda: torch._sample_dirichlet(torch.tensor([0.5, 2, 3]).expand(SIZE, 3))[:, 1],
        stats.beta(2, 3.5),
    ),
    "rrelu_with_noise": (lambda: torch.rrelu(fill(-1), 0.125, 0.5, True), SLOPE),
    "rrelu_with_noise_": (lambda: torch.rrelu_(fill(-1), 0.125, 0.5, True), SLOPE),
    "rrelu_with_noise.out": (lambda: aten.rrelu_with_noise(fill(-1), fill(0), 0.125, 0.5, True, out=fill(0)), SLOPE),
    "multinomial": (lambda: torch.multinomial(WEIGHTS.expand(SIZE, 5), 1)[:, 0], stats.binom(4, 0.5)),
    "multinomial.out": (
        lambda: torch.multinomial(WEIGHTS, SIZE, True, out=create_out(torch.int64)),
        stats.binom(4, 0.5),
    ),
    "randperm.generator_out": (lambda: torch.stack([torch.randperm(9)[3] for _ in range(3000)]), stats.randint(0, 9)),
}


@pytest.mark.parametrize("name", FITS)
def test_operator_follows_its_distribution(name):
    draw, distribution = FITS[name]
    values = draw()
    assert_distribution((values.long() if hasattr(distribution.dist, "pmf") else values).numpy(), distribution)


@pytest.mark.parametrize("seed", [0, 2**32 + 5, 2**64 - 1])
def test_each_call_reads_the_child_of_the_next_label(seed):
    references = [seed_and_create_reference(seed, index) for index in range(3)]
    assert_equal(torch.randn(300_001), references[0].standard_normal(300_001, dtype=np.float32))
    assert torch.rand(0).shape == (0,)
    assert_equal(torch.rand(5), references[2].random(5, dtype=np.float32))


@pytest.mark.parametrize("dtype", FLOAT_DTYPES, ids=str)
@pytest.mark.parametrize("shape", [(), (0, 3), (20, 10), (2, 3, 4, 5)])
def test_strided_normal_has_generator_values_by_logical_index(dtype, shape):
    rng, storage = seed_and_create_reference(), torch.zeros([2 * n for n in reversed(shape)], dtype=dtype)
    tensor = storage[(slice(None, None, 2),) * len(shape)].permute(tuple(reversed(range(len(shape)))))
    assert tensor.normal_(1.5, 3) is tensor
    assert_equal(tensor, rng.normal(1.5, 3, shape, dtype=np.float64 if dtype is torch.float64 else np.float32))
    assert storage.count_nonzero() == tensor.numel()


RATES = np.linspace(0.25, 200, 800, dtype=np.float32)
DEFINITIONS = {
    "empty.uniform_(-1, 3)": "rng.uniform(-1, 3, 800, dtype='f')",
    "empty.exponential_(4)": "rng.exponential(0.25, 800, dtype='f')",
    "empty.log_normal_(1, 0.5)": "rng.lognormal(1, 0.5, 800, dtype='f')",
    "empty.cauchy_(3, 2)": "3 + 2 * rng.standard_cauchy(800)",
    "empty.geometric_(0.2)": "rng.geometric(0.2, 800)",
    "empty.random_()": "rng.integers(2**24 + 1, size=800)",
    "empty.long().random_()": "rng.integers(2**63, size=800)",
    "empty.int().random_()": "rng.integers(2**31, size=800)",
    "empty.bool().random_()": "rng.integers(2, size=800)",
    "empty.long().random_(-2**63, None)": "rng.integers(-2**63, 2**63, 800)",
    "torch.randint(2**28, (800,))": "rng.integers(2**28, size=800)",
    "torch.randint(2**29, (800,))": "rng.integers(2**29, size=800)",
    "torch.randint(-9, 9, (800,), dtype=torch.bfloat16)": "rng.integers(-9, 9, 800)",
    "torch.randperm(800)": "rng.permutation(800)",
    "torch.randperm(256, dtype=torch.uint8)": "rng.permutation(256)",
    "torch.view_as_real(torch.randn(9, dtype=torch.cfloat))": "rng.normal(0, 1 / np.sqrt(2), (9, 2), dtype='f')",
    "torch.view_as_real(torch.rand(9, dtype=torch.cfloat))": "rng.random((9, 2), dtype='f')",
    "torch.view_as_real(empty.cfloat().conj().uniform_().resolve_conj())": "rng.random((800, 2), dtype='f')",
    "torch.normal(rates, rates)": "rng.standard_normal(800, dtype='f') * RATES + RATES",
    "torch.poisson(rates)": "rng.poisson(RATES)",
    "torch.poisson(rates.half())": "rng.poisson(RATES.astype('e').astype('f'))",
    "torch.binomial(rates.ceil(), rates / 256)": "rng.binomial(np.ceil(RATES).astype(int), RATES / 256)",
    "torch._standard_gamma(rates)": "rng.standard_gamma(RATES)",
    "torch.rrelu(rates - 99, 0, 1, True)": "(RATES - 99) * np.where(RATES > 99, 1, rng.random(800, dtype='f'))",
    "torch.multinomial(rates, 9)": "rng.sample(800, 9, weights=RATES, keep_order=False)",
    "torch.multinomial(rates.view(8, -1), 1)": "[rng.sample(100, 1, weights=row) for row in RATES.reshape(8, -1)]",
    "torch.multinomial(rates.view(4, -1).T, 1, True)": "[rng.sample(4, 1, weights=w) for w in RATES.reshape(4, -1).T]",
    "torch.bernoulli(rates / 256)": "compute_mask(rng, RATES / 256, 800)",
    "empty.bernoulli_(0.3)": "compute_mask(rng, 0.3, 800)",
    "empty.bool().bernoulli_(0.3)": "compute_mask(rng, 0.3, 800)",
    "empty.bernoulli_(1.0)": "np.ones(800)",
}


@pytest.mark.parametrize("expression", DEFINITIONS)
def test_operator_equals_its_definition(expression):
    variables = globals() | {
        "rng": seed_and_create_reference(),
        "empty": torch.zeros(800),
        "rates": torch.tensor(RATES),
        "compute_mask": compute_mask,
    }
    assert_equal(eval(expression, variables), np.asarray(eval(DEFINITIONS[expression], variables)))


def test_large_tensor_parameters_give_the_same_values_on_any_number_of_threads():
    probabilities, thread_count, results = torch.linspace(0, 1, 300_000), torch.get_num_threads(), []
    try:
        for count in (1, 3):
            torch.set_num_threads(count)
            torch.manual_seed(0)
            results.append(torch.stack([torch.bernoulli(probabilities), torch.dropout(probabilities, 0.5, True)]))
    finally:
        torch.set_num_threads(thread_count)
    assert torch.equal(*results)
    assert_equal(results[0][0, -99:], compute_mask(seed_and_create_reference(0), probabilities[-99:], 99, 299_901))


def test_dirichlet_equals_normalized_gammas_even_for_tiny_concentrations():
    concentration = torch.tensor([[1e-4, 1e-4, 2e-4], [0.5, 2, 3]], dtype=torch.float64).repeat(100, 1)
    logs = torch.from_numpy(seed_and_create_reference().log_gamma(concentration.numpy()))
    torch.testing.assert_close(torch._sample_dirichlet(concentration), logs.softmax(1), rtol=1e-13, atol=1e-300)


def test_one_sample_multinomial_equals_weighted_sample_of_logits():
    logits, rng = np.random.default_rng(0).normal(0, 3, (50, 64)).astype(np.float32), seed_and_create_reference()
    expected = [rng.sample(64, 1, weights=samebits.Weights.from_log(row)) for row in logits]
    assert_equal(torch.multinomial(torch.from_numpy(logits).softmax(1), 1), np.array(expected))


@pytest.mark.parametrize("scale", [1.0, 1e-320, 1e300])
def test_one_sample_multinomial_of_long_rows_equals_weighted_sample_at_any_scale(scale):
    weights, rng = np.random.default_rng(0).gamma(0.2, scale, (30, 5001)), seed_and_create_reference()
    weights[::2, :3000] = 0
    expected = [rng.sample(5001, 1, weights=row) for row in weights]
    assert_equal(torch.multinomial(torch.from_numpy(weights), 1), np.array(expected))


def test_multinomial_without_replacement_has_successive_sampling_frequencies():
    weights = [1.0, 2.0, 5.0]
    expected = {(i, j): weights[i] * weights[j] / (8 - weights[i]) for i in range(3) for j in range(3) if i != j}
    assert_outcomes(torch.multinomial(torch.tensor(weights).expand(SIZE, 3), 2).numpy(), expected)


def test_multinomial_puts_zero_weights_last_in_index_order():
    weights = torch.tensor([-0.0, 0.0] * 25 + [1e-40] + [0.0] * 50)
    assert torch.multinomial(weights, 4).tolist() == [50, 0, 1, 2]
    assert torch.multinomial(torch.cat([torch.full((5000,), -0.0), weights]), 1).item() == 5050


@pytest.mark.parametrize("n", [1, 2, 3, 4, 7, 1000])
def test_multinomial_with_replacement_inverts_the_cdf_of_each_row(n):
    weights, uniforms = np.random.default_rng(n).random((2, n)), seed_and_create_reference().random((2, 3000))
    expected = [row.cumsum().searchsorted(u * row.sum(), "right") for row, u in zip(weights, uniforms, strict=True)]
    assert_equal(torch.multinomial(torch.from_numpy(weights), 3000, True), np.array(expected))


def test_multinomial_with_replacement_uses_each_row_and_skips_zero_weights():
    weights = torch.tensor([[0, 1e-30, 0, 3e-30, 0], [5e30, 0, 0, 0, 5e30]])
    first, second = (torch.bincount(row, minlength=5).tolist() for row in torch.multinomial(weights, SIZE, True))
    assert_frequencies(first, [0, 0.25, 0, 0.75, 0])
    assert_frequencies(second, [0.5, 0, 0, 0, 0.5])


@pytest.mark.filterwarnings("ignore:.* is out of bounds")
def test_rounded_values_stay_inside_the_support():
    assert torch.rand(10**5, dtype=torch.bfloat16).max() == 1 - 2**-8
    assert torch.empty(1000, dtype=torch.float16).exponential_(1e9).min() == 2**-24
    assert torch._standard_gamma(fill(1e-6)).min() == torch.finfo().smallest_normal
    assert torch.randint(-1001, 1003, (SIZE,), dtype=torch.bfloat16).float().aminmax() == (-1000, 1000)


def test_distributions_package_samples_through_the_override():
    assert_distribution(torch.distributions.Beta(2.0, 0.75).sample((SIZE,)).numpy(), stats.beta(2, 0.75))
    assert_distribution(torch.distributions.StudentT(5.0).sample((SIZE,)).numpy(), stats.t(5))
    assert_proportion(torch.distributions.Categorical(torch.tensor([0.7, 0.3])).sample((SIZE,)).numpy(), 0.3)


def test_flush_to_zero_mode_changes_no_value():
    expected = seed_and_create_reference().normal(0, 1e-40, 99, dtype=np.float32)
    torch.set_flush_denormal(True)
    try:
        values = torch.empty(99).normal_(0, 1e-40)
    finally:
        torch.set_flush_denormal(False)
    assert values.numpy().tobytes() == expected.tobytes()
