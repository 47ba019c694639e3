"""Find the part of a distributed tensor that this rank holds."""

import sys
from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np
import torch
from numpy.typing import NDArray

if TYPE_CHECKING:
    from torch.distributed.device_mesh import DeviceMesh
    from torch.distributed.tensor.placement_types import Placement

type BlockIndex = tuple[slice, ...] | tuple[NDArray[np.int64], ...]


def compute_block_index(shape: Sequence[int], mesh: "DeviceMesh", placements: Sequence["Placement"]) -> BlockIndex:
    """Return the NumPy index of this rank's part of a distributed tensor, or `()` if that part is empty."""
    dtensor, indices = sys.modules["torch.distributed.tensor"], []
    for axis, length in enumerate(shape):
        # PyTorch shards a vector of indices as it sharded this axis. With no source rank, it does not communicate.
        vector_shape = [-1 if other == axis else 1 for other in range(len(shape))]
        axis_placements = [p if getattr(p, "dim", None) == axis else dtensor.Replicate() for p in placements]
        global_indices = torch.arange(length, device="cpu").reshape(vector_shape)
        sharded = dtensor.distribute_tensor(global_indices, mesh, axis_placements, src_data_rank=None)
        indices.append(sharded.to_local().cpu().ravel().numpy())
        if not indices[-1].size:
            return ()
    if all(vector[-1] - vector[0] == vector.size - 1 for vector in indices):
        return tuple(slice(int(vector[0]), int(vector[-1]) + 1) for vector in indices)
    return np.ix_(*indices)


def get_local_shard(tensor: torch.Tensor) -> tuple[torch.Tensor, BlockIndex]:
    """Return this rank's detached part of `tensor`, and the NumPy index that selects it from the global tensor."""
    dtensor = sys.modules.get("torch.distributed.tensor")
    if not (dtensor and isinstance(tensor, dtensor.DTensor)):
        return tensor.detach(), ()
    if any(placement.is_partial() for placement in tensor.placements):
        raise ValueError(f"expected a sharded or replicated tensor, got tensor.placements={tensor.placements}")
    local = tensor.detach().to_local()
    return local, compute_block_index(tensor.shape, tensor.device_mesh, tensor.placements) if local.numel() else ()
