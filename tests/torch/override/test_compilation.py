"""`torch.compile` and `torch.export` give eager mode's values."""

import os
import shutil

import pytest
import torch
from torch.nn import functional
from torch.utils.checkpoint import checkpoint

from samebits.torch import override_random

pytestmark = pytest.mark.skipif(
    not shutil.which("cl" if os.name == "nt" else "g++"), reason="Inductor needs a C++ compiler"
)


def draw_everything(x):
    p = x.detach()
    torch.rand(3)  # An unused draw still takes its label.
    return (
        functional.dropout(x, 0.3),
        functional.dropout(x, 0.3),
        functional.dropout(x.clone(), 0.3, inplace=True),
        checkpoint(lambda x: functional.dropout(x, 0.5) * x, x, use_reentrant=False),
        functional.dropout1d(x, 0.5),
        functional.rrelu(-x, training=True),
        torch.randn(5),
        torch.randn(5),
        torch.rand_like(p),
        torch.randint(9, (5,)),
        torch.randperm(9),
        torch.bernoulli(p),
        torch.poisson(p),
        torch.normal(p, p),
        torch.multinomial(p, 1),
        torch.multinomial(p, 1),
        *(torch.empty(9).normal_(1, 2) for _ in range(2)),
        *(torch.empty(9).uniform_(1, 2) for _ in range(2)),
        *(torch.empty(9).exponential_(2) for _ in range(2)),
        torch.empty(9).cauchy_(),
        torch.empty(9).log_normal_(),
        torch.empty(9).geometric_(0.3),
    )


def run_with_gradient(function):
    x = torch.linspace(0.1, 0.9, 64).reshape(8, 8).requires_grad_()
    torch.manual_seed(0)
    outputs = function(x)
    gradient = torch.autograd.grad([output.sum() for output in outputs[:6]], x)[0]
    return outputs, gradient, torch.get_rng_state()


def test_inductor_gives_eager_values_gradients_and_state(override):
    expected, expected_gradient, expected_state = run_with_gradient(draw_everything)
    actual, gradient, state = run_with_gradient(torch.compile(draw_everything, fullgraph=True))
    assert [torch.equal(*pair) for pair in zip(actual, expected, strict=True)] == [True] * len(expected)
    torch.testing.assert_close(gradient, expected_gradient)
    assert torch.equal(state, expected_state)


def test_function_compiled_before_the_override_is_compiled_again_only_once():
    compiled, counters = torch.compile(lambda: torch.randn(21)), torch._dynamo.utils.counters["stats"]
    compiled()
    graph_count = counters["unique_graphs"]
    for _ in range(2):
        with override_random():
            torch.manual_seed(0)
            actual = compiled()
            torch.manual_seed(0)
            assert torch.equal(actual, torch.randn(21))
    assert counters["unique_graphs"] == graph_count + 1
    assert not torch._inductor.config.fallback_random


def test_cpp_wrapper_raises_because_it_bypasses_the_dispatcher(override):
    with pytest.raises(RuntimeError, match="got cpp_wrapper"):
        torch.compile(lambda x: x.normal_(), options={"cpp_wrapper": True})(torch.ones(9))


@pytest.mark.filterwarnings("error:Dynamo")
def test_kernel_that_runs_outside_a_graph_is_not_traced(override):
    def draw(x):
        return torch.dropout(x, 0.5, True) * torch.rand(64)

    draw_eagerly, x = torch.compiler.disable(draw, recursive=False), torch.ones(64)
    torch.manual_seed(0)
    actual = torch.compile(lambda x: draw_eagerly(x) + 1, backend="eager")(x)
    torch.manual_seed(0)
    assert torch.equal(actual, draw(x) + 1)


def test_exported_program_draws_eager_values_at_each_call(override):
    module, ones = torch.nn.Dropout(0.3), torch.ones(64)
    exported = torch.export.export(module, (ones,)).module()
    torch.manual_seed(0)
    expected = [module(ones), module(ones)]
    torch.manual_seed(0)
    assert all(torch.equal(exported(ones), values) for values in expected)
