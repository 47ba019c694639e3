"""NVIDIA GPUs. Only `runtime` needs the hardware, so the tests run everything else on emulated PTX."""
