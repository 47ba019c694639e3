"""Code that runs in child processes, which must be able to import it."""

import sys
from pathlib import Path

import torch
import torch.distributed as dist
from torch.distributed.device_mesh import init_device_mesh
from torch.distributed.tensor import Replicate, Shard, distribute_tensor
from torch.distributed.tensor.debug import CommDebugMode
from torch.distributed.tensor.placement_types import _StridedShard

import samebits
from samebits.torch import Sampler, bernoulli_, normal_, trunc_normal_, uniform_

FILLS = [
    (normal_, torch.float32, (50, 37)),
    (uniform_, torch.bfloat16, (7, 5)),
    (trunc_normal_, torch.float64, (2, 1)),
    (bernoulli_, torch.float16, (12, 12)),
]


class AugmentedDataset(torch.utils.data.Dataset):
    def __init__(self, n):
        self.n, self.rng = n, samebits.default_rng("augment")

    def __len__(self):
        return self.n

    def __getitem__(self, index):
        return index, self.rng.child(index).normal()


def run_rank(rank, world_size, output_directory):
    dist.init_process_group("gloo", f"file://{output_directory}/store", rank=rank, world_size=world_size)
    mesh, results = init_device_mesh("cpu", (world_size,)), []
    for placement in (Shard(0), Shard(1), Replicate(), _StridedShard(0, split_factor=2)):
        rng = samebits.default_rng(1)
        tensors = [
            distribute_tensor(torch.zeros(shape, dtype=dtype), mesh, [placement], src_data_rank=None)
            for _, dtype, shape in FILLS
        ]
        with CommDebugMode() as communication:
            for (fill, *_), tensor in zip(FILLS, tensors, strict=True):
                fill(tensor, rng=rng)
        assert communication.get_total_counts() == 0
        results.append(([tensor.full_tensor() for tensor in tensors], rng.position))
    torch.save((results, list(Sampler(10, 1))), Path(output_directory) / f"{rank}.pt")
    dist.destroy_process_group()


if __name__ == "__main__":
    run_rank(int(sys.argv[1]), int(sys.argv[2]), sys.argv[3])
