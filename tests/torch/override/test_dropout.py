"""Dropout on each of its routes, and inside attention, RNNs, checkpointing and `vmap`."""

import contextlib
import math

import pytest
import torch
from torch.nn import functional
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils.checkpoint import checkpoint

from samebits.torch import override_random
from tests.torch.override.reference import compute_mask, seed_and_create_reference

ROUTES = {
    "dropout": lambda x: functional.dropout(x, 0.3),
    "in_place": lambda x: functional.dropout(x.clone(), 0.3, inplace=True),
    "native": lambda x: torch.native_dropout(x, 0.3, True)[0],
    "fused": lambda x: torch._fused_dropout(x, 0.7)[0],
}


class OperatorRecorder(TorchDispatchMode):
    def __init__(self):
        super().__init__()
        self.calls = []

    def __torch_dispatch__(self, operator, types, arguments=(), keywords=None):
        self.calls.append((operator, torch.backends.cudnn.enabled))
        return operator(*arguments, **keywords or {})


@pytest.mark.parametrize("dtype", [torch.float64, torch.float32, torch.float16, torch.bfloat16], ids=str)
@pytest.mark.parametrize("route", ROUTES)
def test_each_route_has_one_mask_and_rounds_the_product_once(route, dtype, override, masked_scale):
    x = torch.linspace(-9, 9, 600).reshape(20, 30).to(dtype).T.requires_grad_()
    mask, wide_dtype = (
        compute_mask(seed_and_create_reference(), 0.7, (30, 20)),
        torch.promote_types(dtype, torch.float32),
    )
    output = ROUTES[route](x)
    assert torch.equal(output, (x.to(wide_dtype) * mask * (1 / 0.7)).to(dtype))
    assert output.stride() == x.stride()
    assert torch.equal(torch.autograd.grad(output.sum(), x)[0] != 0, mask)


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16], ids=str)
def test_every_16_bit_pattern_is_scaled_as_by_pytorch(dtype, override):
    x = torch.arange(-(2**15), 2**15).short().view(dtype).repeat(5)
    output, mask = torch.native_dropout(x, 0.3, True)
    expected = (x.float() * (mask * (1 / 0.7))).to(dtype)
    assert torch.equal(output.isnan(), expected.isnan())
    assert torch.equal(output.nan_to_num().view(torch.int16), expected.nan_to_num().view(torch.int16))


def test_identity_dropout_returns_its_input_and_takes_no_label(override):
    x, state = torch.ones(9), torch.get_rng_state()
    assert functional.dropout(x, 0.0) is x
    assert functional.dropout(x, 0.5, training=False) is x
    assert torch.equal(torch.native_dropout(x, 0.5, False)[0], x)
    assert torch.equal(torch.get_rng_state(), state)
    assert not functional.dropout(x, 1.0).any()


def test_dispatch_mode_sees_native_dropout_with_the_same_values(override):
    mask = compute_mask(seed_and_create_reference(), 0.5, 99)
    with OperatorRecorder() as recorder:
        assert torch.equal(functional.dropout(torch.ones(99)), 2.0 * mask)
    assert (torch.ops.aten.native_dropout.default, True) in recorder.calls


def test_eager_dropout_saves_no_tensor_for_the_backward_pass(override):
    saved = []
    with torch.autograd.graph.saved_tensors_hooks(saved.append, lambda _: None):
        assert functional.dropout(torch.ones(9, requires_grad=True)).requires_grad
    assert not saved


def test_nested_tensor_gets_the_mask_of_its_buffer(override):
    mask = compute_mask(seed_and_create_reference(), 0.5, 90)
    nested = torch.nested.nested_tensor([torch.ones(30), torch.ones(60)], layout=torch.jagged)
    assert torch.equal(functional.dropout(nested).values(), 2.0 * mask)


@pytest.mark.parametrize("uses_mask", [False, True])
def test_attention_with_dropout_is_unfused_even_if_only_a_fused_backend_is_enabled(uses_mask, override):
    query, key, value = torch.randn(3, 2, 2, 6, 4).unbind()
    is_visible = torch.ones(6, 6, dtype=torch.bool).tril()
    mask = compute_mask(seed_and_create_reference(), 0.75, (2, 2, 6, 6))
    options = {"attn_mask": is_visible} if uses_mask else {"is_causal": True}
    with sdpa_kernel(SDPBackend.FLASH_ATTENTION):
        output = functional.scaled_dot_product_attention(query, key, value, dropout_p=0.25, scale=0.3, **options)
    weights = (query @ key.mT * 0.3).masked_fill(~is_visible, -math.inf).softmax(-1)
    torch.testing.assert_close(output, (weights * mask / 0.75) @ value)


def test_attention_without_dropout_keeps_its_fused_kernel():
    query = torch.randn(2, 2, 6, 4)
    expected = functional.scaled_dot_product_attention(query, query, query, is_causal=True)
    with override_random(), OperatorRecorder() as recorder:
        assert torch.equal(functional.scaled_dot_product_attention(query, query, query, is_causal=True), expected)
    assert (torch.ops.aten._scaled_dot_product_flash_attention_for_cpu.default, True) in recorder.calls


@pytest.mark.parametrize("cell", [torch.nn.LSTM, torch.nn.GRU, torch.nn.RNN])
def test_rnn_masks_between_layers_in_time_major_order_without_cudnn(cell, override):
    rnn, x = cell(4, 4, 2, dropout=0.5, batch_first=True), torch.randn(3, 5, 4)
    first, second = cell(4, 4, batch_first=True), cell(4, 4, batch_first=True)
    for index, layer in enumerate([first, second]):
        layer.load_state_dict({name[:-1] + "0": p for name, p in rnn.state_dict().items() if name[-1] == str(index)})
    mask = compute_mask(seed_and_create_reference(), 0.5, (5, 3, 4)).transpose(0, 1)
    with OperatorRecorder() as recorder:
        output = rnn(x)[0]
    torch.testing.assert_close(output, second(first(x)[0] * mask * 2)[0])
    assert (torch.ops.aten.native_dropout.default, False) in recorder.calls
    assert torch.backends.cudnn.enabled


@pytest.mark.parametrize("is_backward_inside", [True, False])
@pytest.mark.parametrize("use_reentrant", [True, False])
def test_gradients_with_checkpointing_equal_those_without(use_reentrant, is_backward_inside):
    layer, x = torch.nn.TransformerEncoderLayer(8, 2, 16, 0.3), torch.randn(5, 2, 8, requires_grad=True)

    def compute_gradients(forward):
        layer.zero_grad()
        with override_random():
            torch.manual_seed(0)
            loss = (forward(x) * x).sum()
        with override_random() if is_backward_inside else contextlib.nullcontext():
            loss.backward()
        return torch.cat([parameter.grad.flatten() for parameter in layer.parameters()])

    gradients = compute_gradients(lambda x: checkpoint(layer, x, use_reentrant=use_reentrant))
    assert torch.equal(gradients, compute_gradients(layer))


@pytest.mark.parametrize("use_reentrant", [True, False])
def test_checkpointed_forward_outside_the_override_raises_in_a_backward_inside(use_reentrant):
    x = torch.ones(64, requires_grad=True)
    loss = checkpoint(functional.dropout, x, use_reentrant=use_reentrant).sum()
    with override_random(), pytest.raises(RuntimeError, match="ran outside"):
        loss.backward()
    assert x.grad is None


def test_vmap_gives_different_or_equal_masks_as_requested(override):
    ones = torch.ones(2, 64)
    assert not torch.equal(*torch.vmap(functional.dropout, randomness="different")(ones))
    assert torch.equal(*torch.vmap(functional.dropout, randomness="same")(ones))
    with pytest.raises(RuntimeError, match="randomness"):
        torch.vmap(functional.dropout)(ones)


def test_backward_under_vmap_uses_the_forward_mask(override):
    x = torch.ones(64, requires_grad=True)
    output = functional.dropout(x)
    jacobian = torch.vmap(lambda row: torch.autograd.grad(output, x, row)[0])(torch.eye(64))
    assert torch.equal(jacobian, output.diag())
