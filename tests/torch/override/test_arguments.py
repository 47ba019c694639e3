"""Argument checks and gradients of the replaced operators."""

import contextlib
import math

import pytest
import torch

from samebits.torch import override_random

DTYPES = [
    *(getattr(torch, f"{sign}int{bits}") for sign in ("", "u") for bits in (8, 16, 32, 64)),
    *(
        torch.bool,
        torch.float8_e4m3fn,
        torch.half,
        torch.bfloat16,
        torch.float,
        torch.double,
        torch.cfloat,
        torch.cdouble,
    ),
]
INVALID_CALLS = [
    "x.uniform_(2, 1)",
    "x.half().uniform_(0, 1e6)",
    "x.long().uniform_()",
    "x.normal_(0, -1)",
    "x.long().normal_()",
    "x[:1].expand(4).normal_()",
    "x.exponential_(0)",
    "x.cauchy_(0, 0)",
    "x.log_normal_(0, 0)",
    "x.geometric_(1)",
    "x.cfloat().random_()",
    "x.random_(5, 5)",
    "x.char().random_(200)",
    "x[:1].int().expand(4).random_()",
    "x.bernoulli_(1.5)",
    "x.bernoulli_(x + 1)",
    "x.bernoulli_(x[:3])",
    "x.bernoulli_(x.long())",
    "torch.bernoulli(-x, out=x.clone())",
    "torch.normal(x, -1)",
    "torch.normal(x, -1, out=x.clone())",
    "torch.normal(0, -x)",
    "torch.normal(0, -x, out=x.clone())",
    "torch.normal(x, x * math.nan)",
    "torch.normal(x, x[:3])",
    "torch.normal(x, x.cfloat(), out=x.clone())",
    "torch.poisson(-x)",
    "torch.poisson(x.long())",
    "torch.binomial(x.long(), x)",
    "torch.binomial(x.ceil(), x.double())",
    "torch._standard_gamma(x.long())",
    "torch._sample_dirichlet(x.long())",
    "torch.rrelu(x, 0.5, 0.1, True)",
    "torch.rrelu_(x.long(), training=True)",
    "torch._C._nn.rrelu_with_noise(x, x[:3], training=True)",
    "torch._C._nn.rrelu_with_noise(x, x[:3], training=True, out=x.clone())",
    "torch.multinomial(x, 0)",
    "torch.multinomial(x, 5)",
    "torch.multinomial(x.long(), 1)",
    "torch.multinomial(x[None, None], 1)",
    "torch.multinomial(-x, 1)",
    "torch.multinomial(x / 0, 2, True)",
    "torch.multinomial(x * math.nan, 1)",
    "torch.multinomial(torch.stack([x, 0 * x]), 1)",
    "torch.multinomial(x, 1, out=x.clone())",
    "torch.randperm(-1)",
    "torch.randperm(300, dtype=torch.uint8)",
    "torch.randperm(5000, dtype=torch.half)",
    "torch.dropout(x, 1.5, True)",
    "torch.dropout_(x, -1, False)",
    "torch.native_dropout(x, 1.5, True)",
    "torch.native_dropout(x.long(), 0.5, True)",
]


def evaluate(expression):
    return eval(expression, {"torch": torch, "math": math, "x": torch.full((4,), 0.5)})


@pytest.mark.parametrize("expression", INVALID_CALLS)
def test_invalid_call_raises_the_error_of_pytorch(expression):
    with pytest.raises((RuntimeError, ValueError)) as expected:
        evaluate(expression)
    with override_random(), pytest.raises(expected.type) as actual:
        evaluate(expression)
    assert str(actual.value) == str(expected.value)


@pytest.mark.parametrize(
    ("expression", "message"),
    [
        ("x.normal_(math.nan)", "expected a finite number, got loc=nan"),
        ("x.bfloat16().uniform_(1.001, 1.002)", "got a=1.001, b=1.002"),
        ("torch.binomial(x, x)", "expected integers below 2..63, got count="),
        ("torch.binomial(x * math.nan, x)", "expected integers below 2..63, got count="),
        ("torch.binomial(x.ceil(), x + 1)", "got p=1.5"),
        ("torch._standard_gamma(-x)", "got shape=-0.5"),
        ("torch._sample_dirichlet(x * math.nan)", "got shape=nan"),
        ("torch._fused_dropout(x, 1.5)", "got p=-0.5"),
    ],
)
def test_argument_that_pytorch_does_not_check_raises_value_error(expression, message, override):
    with pytest.raises(ValueError, match=message):
        evaluate(expression)


@pytest.mark.parametrize(
    "expression",
    [
        "x.normal_()",
        "x.uniform_()",
        "x.random_()",
        "x.random_(2)",
        "x.geometric_(0.5)",
        "x.bernoulli_(1.0)",
        "torch.randperm(2, out=x)",
    ],
)
def test_every_dtype_that_pytorch_accepts_is_accepted(expression):
    def list_accepted_dtypes():
        for dtype in DTYPES:
            with contextlib.suppress(RuntimeError):
                yield eval(expression, {"torch": torch, "x": torch.empty(2, dtype=dtype)}).dtype

    expected = list(list_accepted_dtypes())
    with override_random():
        assert expected
        assert set(list_accepted_dtypes()) >= set(expected)


DIFFERENTIABLE_CALLS = [
    "torch.dropout(x, 0.4, True)",
    "torch.dropout(x.T, 0.4, True)",
    "torch.dropout_(x.clone(), 0.4, True)",
    "torch.native_dropout(x, 0.4, True)[0]",
    "torch._fused_dropout(x, 0.6)[0]",
    "torch.feature_dropout(x, 0.4, True)",
    "torch.alpha_dropout(x, 0.4, True)",
    "torch.rrelu(x, training=True)",
    "torch.rrelu(x, training=False)",
    "torch.rrelu_(x.clone(), training=True)",
    "torch.distributions.Normal(x, x.exp()).rsample()",
    "x.clone().normal_() * x",
    "torch.nn.functional.scaled_dot_product_attention(x[None], x[None], x[None], dropout_p=0.4)",
]


@pytest.mark.parametrize("expression", DIFFERENTIABLE_CALLS)
def test_gradient_matches_finite_differences(expression, override, masked_scale):
    def evaluate_with_seed(x):
        torch.manual_seed(3)
        return eval(expression, {"torch": torch, "x": x})

    x = torch.linspace(-1, 1, 12, dtype=torch.float64).reshape(3, 4).requires_grad_()
    is_dropout = expression.startswith("torch.dropout")
    assert torch.autograd.gradcheck(evaluate_with_seed, x, check_batched_grad=is_dropout, check_forward_ad=is_dropout)
    assert not is_dropout or torch.autograd.gradgradcheck(evaluate_with_seed, x)


def test_implicit_gradients_of_gamma_and_dirichlet_average_to_those_of_their_means(override):
    """Finite differences do not apply to these, since a rejection sampler is not continuous in its parameter."""
    alpha = torch.tensor([2.0, 3.0], requires_grad=True)
    gamma_mean = torch.distributions.Gamma(alpha, 1.0).rsample((20_000,)).mean(0).sum()
    dirichlet_mean = torch.distributions.Dirichlet(alpha).rsample((20_000,)).mean(0)[0]
    assert torch.autograd.grad(gamma_mean, alpha)[0].tolist() == pytest.approx([1, 1], rel=0.03)
    assert torch.autograd.grad(dirichlet_mean, alpha)[0].tolist() == pytest.approx([3 / 25, -2 / 25], rel=0.03)
