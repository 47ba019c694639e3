"""The override on a GPU, and its kernels on the emulator."""

import importlib.util

import numpy as np
import pytest
import torch

import samebits
from samebits import golden
from samebits.torch.override import draws, sampling_operators, tensor_operators
from samebits.validation.devices import get_backend
from scripts.ptx.device_arrays import DeviceArray
from tests.torch.override.programs import MODELS, digest_model

pytestmark = pytest.mark.usefixtures("override")


def requires_gpu(test):
    return pytest.mark.gpu(pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")(test))


def run_with_seed(expression, device="cpu"):
    x = torch.linspace(0.1, 3, 120).reshape(3, 40).to(device)
    torch.manual_seed(0)
    return eval(expression, {"torch": torch, "x": x, "half": x.bfloat16()}).cpu()


@pytest.mark.parametrize(
    ("expression", "launch_count"),
    [
        ("half.normal_(0, 0.02)", 1),
        ("torch.dropout(half.requires_grad_(), 0.3, True)", 1),
        ("torch.dropout((x / (x > 1)).half().T, 0.3, True)", 1),
        ("torch.native_dropout(half, 0.3, True)[1]", 2),
        ("torch.multinomial(x, 1)", 1),
        ("torch.multinomial(x.repeat(1, 200), 1)", 1),
        ("torch.multinomial(x, 9, True)", 1),
    ],
)
def test_emulated_gpu_backend_gives_cpu_values_in_few_launches(expression, launch_count, host_gpu, monkeypatch):
    """The emulator's device memory is host memory, so its kernels can write a CPU tensor."""
    expected, view_on_host = run_with_seed(expression), draws.view_tensor
    monkeypatch.setattr(draws, "_MAX_HOST_FILL_SIZE", 0)
    for module in (draws, sampling_operators, tensor_operators):
        monkeypatch.setattr(module, "get_tensor_backend", lambda tensor: get_backend("cuda", None))
        monkeypatch.setattr(module, "view_tensor", lambda *arguments: DeviceArray(view_on_host(*arguments)))
    torch.testing.assert_close(run_with_seed(expression), expected, rtol=0, atol=0, equal_nan=True)
    assert host_gpu.counters.launch_count == launch_count


@requires_gpu
@pytest.mark.parametrize("case", golden.load_operator_cases(), ids=lambda case: case["operator"])
def test_operator_case_matches_its_digest_on_gpu(case):
    assert golden.compute_operator_digest(case, "cuda") == case["sha256"]


@requires_gpu
@pytest.mark.parametrize("name", MODELS)
def test_model_has_equal_weights_and_masks_on_both_devices(name):
    if name == "gpt2" and not importlib.util.find_spec("transformers"):
        pytest.skip("needs transformers")
    assert digest_model(name, "cuda") == digest_model(name)


@requires_gpu
@pytest.mark.parametrize("name", ["transformer", "lstm"])
def test_five_training_losses_agree_on_both_devices(name):
    def train(device):
        (create_model, run_model), losses = MODELS[name], []
        torch.manual_seed(0)
        with torch.device(device):
            model = create_model()
            optimizer = torch.optim.SGD(model.parameters(), 0.1)
            for _ in range(5):
                optimizer.zero_grad()
                output = run_model(model)
                loss = (output - torch.rand_like(output)).square().mean()
                loss.backward()
                optimizer.step()
                losses.append(loss.item())
        return losses

    np.testing.assert_allclose(train("cuda"), train("cpu"), rtol=1e-5)


@requires_gpu
def test_cpu_and_cuda_generators_with_one_seed_give_equal_values():
    cpu, cuda = (torch.Generator(device).manual_seed(9) for device in ("cpu", "cuda"))
    for _ in range(3):
        assert torch.equal(torch.randn(99, generator=cuda, device="cuda").cpu(), torch.randn(99, generator=cpu))


@requires_gpu
def test_cuda_graph_capture_raises_for_operator_and_explicit_fill():
    x, rng = torch.ones(9, device="cuda"), samebits.default_rng(0)
    for draw in (x.normal_, lambda: torch.dropout(x, 0.5, True), lambda: samebits.torch.normal_(x, rng=rng)):
        with pytest.raises(RuntimeError, match="CUDA graph capture"), torch.cuda.graph(torch.cuda.CUDAGraph()):
            draw()
