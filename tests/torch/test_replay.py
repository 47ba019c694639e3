"""The explicit fills where PyTorch repeats or records a call."""

import copy

import pytest
import torch
from torch._subclasses.fake_tensor import FakeTensorMode
from torch.utils.checkpoint import checkpoint

from samebits.torch import bernoulli_, normal_, trunc_normal_, uniform_


class Masked(torch.nn.Module):
    def __init__(self, rng, fill=bernoulli_):
        super().__init__()
        self.rng, self.fill = rng, fill

    def forward(self, x):
        with torch.no_grad():
            mask = self.fill(torch.empty(x.shape), rng=self.rng)
        return x * mask


def run_with_fake_tensors(module, x):
    with FakeTensorMode() as mode:
        module(mode.from_tensor(x))


CONTEXTS = {
    "checkpoint": lambda module, x: checkpoint(module, x, use_reentrant=False).sum().backward(),
    "reentrant_checkpoint": lambda module, x: checkpoint(module, x, use_reentrant=True).sum().backward(),
    "vmap": lambda module, x: torch.vmap(module, randomness="different")(x),
    "export": lambda module, x: torch.export.export(module, (x,)),
    "fullgraph": lambda module, x: torch.compile(module, backend="eager", fullgraph=True)(x),
    "fake": run_with_fake_tensors,
}


@pytest.mark.parametrize("fill", [bernoulli_, normal_, trunc_normal_, uniform_])
@pytest.mark.parametrize("context", CONTEXTS)
def test_fill_in_replayed_context_raises_and_points_to_the_override(context, fill, rng):
    with pytest.raises(RuntimeError, match="override_random"):
        CONTEXTS[context](Masked(rng, fill), torch.ones(2, 64, requires_grad=True))


def test_fill_under_torch_compile_gives_eager_values_and_gradients_at_each_call(rng):
    reference, compiled = Masked(copy.copy(rng)), torch.compile(Masked(rng), backend="aot_eager")
    for _ in range(3):
        x = torch.ones(64, requires_grad=True)
        output = compiled(x)
        assert torch.equal(output, reference(x))
        assert torch.equal(torch.autograd.grad(output.sum(), x)[0], output)


def test_fill_in_a_gradient_hook_draws_once(rng):
    x, expected = torch.zeros(9, requires_grad=True), normal_(torch.empty(9), rng=copy.copy(rng))
    x.register_hook(lambda gradient: normal_(torch.empty_like(gradient), rng=rng))
    x.sum().backward()
    assert torch.equal(x.grad, expected)
