import itertools
from types import SimpleNamespace

import numpy as np
import pytest
import torch

import samebits
from samebits.api.executors.requests import view_output
from samebits.validation.outputs import check_no_overlap


@pytest.mark.parametrize("itemsize", [1, 2])
@pytest.mark.parametrize("shape", [(3,), (3, 2), (2, 1, 3), (2, 3, 2), (0, 3)])
def test_overlap_check_agrees_with_enumerated_addresses(shape, itemsize):
    for strides in itertools.product([-3, 0, 1, 2, 3, 4, 6, 7], repeat=len(shape)):
        addresses = [np.dot(index, strides) + byte for index in np.ndindex(shape) for byte in range(itemsize)]
        if len(set(addresses)) == len(addresses):
            check_no_overlap(shape, strides, itemsize, "out")
        else:
            with pytest.raises(ValueError, match="overlapping out"):
                check_no_overlap(shape, strides, itemsize, "out")


def test_read_only_gpu_out_raises_without_advancing(host_gpu):
    rng, out = samebits.default_rng(1, device="cuda"), host_gpu.xp.zeros(3)
    out.__cuda_array_interface__ = {"data": (out.data.ptr, True)}
    with pytest.raises(ValueError, match="read-only out"):
        rng.random(out=out)
    assert rng.position == 0


def test_overlapping_gpu_out_raises(host_gpu):
    out = host_gpu.xp.broadcast_to(host_gpu.xp.zeros(1), (3,))
    with pytest.raises(ValueError, match="overlapping out"):
        samebits.default_rng(1, device="cuda").random(out=out)


def test_tensor_as_gpu_out_is_detected_by_autograd():
    weight = torch.ones(3, requires_grad=True)
    loss = (weight * weight).sum()
    view_output(weight, SimpleNamespace(xp=None, asarray=np.from_dlpack))
    with pytest.raises(RuntimeError, match="modified by an inplace"):
        loss.backward()
