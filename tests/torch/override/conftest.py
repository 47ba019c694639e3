import zlib

import pytest
import torch

from samebits.torch import override_random


@pytest.fixture
def override(request):
    """Run the test under the override, with a seed from its id."""
    with override_random(), torch.random.fork_rng(devices=[]):
        torch.manual_seed(zlib.crc32(request.node.nodeid.encode()))
        yield


@pytest.fixture
def masked_scale():
    """Give the CPU the backward operator of `_fused_dropout`, which PyTorch has only on CUDA."""
    with torch.library._scoped_library("aten", "IMPL") as library:
        library.impl("_masked_scale", lambda gradient, mask, scale: gradient * mask * scale, "CPU")
        yield
