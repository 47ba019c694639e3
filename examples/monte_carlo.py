"""Price a lookback option with one simulation body, on all CPU cores and on a GPU if there is one."""

import hashlib
import math

import numba
import numpy as np
from numba.extending import register_jitable

import samebits
from samebits import kernel
from samebits.kernel import mul

PATHS, STEPS = 100_000, 250
DRIFT, VOLATILITY = -0.00008, 0.0125


@register_jitable
def compute_payoff(stream, path):
    """Return the payoff of `path`, from its own substream. `mul` stops a GPU compiler from fusing the product."""
    substream = kernel.child(stream, path)
    price = peak = 100.0
    for step in range(STEPS):
        price = mul(price, kernel.lognormal(substream, step, DRIFT, VOLATILITY))
        peak = max(peak, price)
    return peak - 100.0


@numba.njit(parallel=True)
def simulate_on_cpu(out, stream):
    for path in numba.prange(out.size):
        out[path] = compute_payoff(stream, path)


def create_gpu_kernel(cuda):
    def simulate_on_gpu(out, stream):
        for path in range(cuda.grid(1), out.size, cuda.gridsize(1)):
            out[path] = compute_payoff(stream, path)

    return simulate_on_gpu


def print_result(device, payoffs):
    print(f"{device}: price {math.fsum(payoffs) / PATHS:.6f}, digest {hashlib.sha256(payoffs).hexdigest()[:16]}")


if __name__ == "__main__":
    stream, payoffs = samebits.default_rng(42).reserve(0), np.empty(PATHS)
    simulate_on_cpu(payoffs, stream)
    print_result("CPU", payoffs)
    try:
        samebits.default_rng(device="cuda")
    except RuntimeError as error:
        print(error)
    else:
        from numba import cuda

        out = cuda.device_array(PATHS)
        cuda.jit(create_gpu_kernel(cuda))[512, 128](out, stream)
        print_result("GPU", out.copy_to_host())
        assert np.array_equal(out.copy_to_host(), payoffs)
