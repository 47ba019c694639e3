"""What only the hardware can show: CUDA streams, threads, tensors and users' launches."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import samebits
from samebits import kernel
from samebits.jit.cuda import import_numba_cuda

pytestmark = [pytest.mark.gpu, pytest.mark.usefixtures("real_gpu")]


@pytest.mark.parametrize("fastmath", [False, True])
def test_user_kernel_equals_generator_for_several_geometries(fastmath):
    cuda, expected = import_numba_cuda(), samebits.default_rng(1).gamma(0.5, 2, 2**16)

    @cuda.jit(fastmath=fastmath)
    def fill(out, stream):
        for i in range(cuda.grid(1), out.size, cuda.gridsize(1)):
            out[i] = kernel.gamma(stream, i, 0.5, 2.0)

    for geometry in [(128, 1), (200, 33), (4096, 256)]:
        out = cuda.device_array(expected.size)
        fill[geometry](out, samebits.default_rng(1).reserve(out.size))
        assert out.copy_to_host().tobytes() == expected.tobytes()


def test_tensor_fill_is_ordered_with_the_current_pytorch_stream():
    torch = pytest.importorskip("torch")
    rng = samebits.default_rng(1, device="cuda")
    samebits.default_rng(1, device="cuda").random(9, np.float32)  # compiles, so that the launch below is immediate
    with torch.cuda.stream(torch.cuda.Stream()):
        tensor = torch.empty(2**26, device="cuda")
        for _ in range(200):  # still running when the draw is launched
            tensor.fill_(7)
        assert rng.random(dtype=np.float32, out=tensor) is tensor
        values = tensor.cpu().numpy()
    assert np.array_equal(values, samebits.default_rng(1).random(2**26, np.float32))


@pytest.mark.parametrize("dtype", ["float64", "float32", "float16", "bfloat16"])
@pytest.mark.parametrize("method", ["uniform_", "normal_", "trunc_normal_", "bernoulli_"])
def test_tensor_fill_is_one_kernel_and_equals_cpu(method, dtype):
    torch = pytest.importorskip("torch")
    fill = getattr(samebits.torch, method)
    on_cpu, on_gpu = (torch.ones(301, 67, dtype=getattr(torch, dtype), device=device) for device in ("cpu", "cuda"))
    for tensor in (on_cpu, on_gpu):
        fill(tensor, rng=samebits.default_rng(1))
        fill(tensor[3:, 1:].T, rng=samebits.default_rng(2))
    assert torch.equal(on_gpu.cpu(), on_cpu)
    with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CUDA]) as profile:
        fill(on_gpu, rng=samebits.default_rng(1))
        torch.cuda.synchronize()
    assert [event.name for event in profile.events() if event.device_type.name == "CUDA"] == ["samebits_kernel"]


def test_tensors_serve_as_parameters_weights_and_ids():
    torch = pytest.importorskip("torch")

    def draw(device):
        rng, values = samebits.default_rng(1, device=device), torch.arange(1, 99, device=device)
        weights = values.to(torch.bfloat16).requires_grad_()
        results = rng.normal(weights, values), rng.sample(98, 9, weights=weights), rng.keyed(values).random()
        return [result.tolist() for result in results]

    assert draw("cuda") == draw("cpu")


def test_threads_on_their_own_streams_get_the_cpu_values():
    import cupy

    def draw(seed):
        with cupy.cuda.Stream(non_blocking=True):
            return samebits.default_rng(seed, device="cuda").poisson(seed % 3 + 50, 10**6).get()

    with ThreadPoolExecutor(4) as pool:
        for seed, values in enumerate(pool.map(draw, range(16))):
            assert np.array_equal(values, samebits.default_rng(seed).poisson(seed % 3 + 50, 10**6))


@pytest.mark.parametrize(
    "call", ["permutation(2**24)", "sample(2**25, 2**23)", "sample(10**15, 2**22)", "standard_gamma(1.0, 2**26)"]
)
def test_draw_that_fills_the_gpu_equals_cpu(call):
    actual, expected = (eval(f"samebits.default_rng(1, device={device!r}).{call}") for device in ("cuda", "cpu"))
    assert np.array_equal(actual.get(), expected)


def test_draw_of_more_than_2_to_the_32_values_equals_cpu():
    values, rng = samebits.default_rng(1, device="cuda").integers(0, 200, 2**32 + 99, np.uint8), samebits.default_rng(1)
    rng.position = 2**32 - 99
    assert np.array_equal(values[-198:].get(), rng.integers(0, 200, 198, np.uint8))
