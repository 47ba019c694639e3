"""A program of three gloo ranks. It asserts that meshes of 1, 2 and 3 ranks get the values of unsharded tensors."""

import importlib
import sys

import pytest
import torch
import torch.distributed as dist
from torch import nn

import samebits.torch

WORLD_SIZE = 3
LOCAL_CALLS = [
    "x.normal_(1, 2)",
    "x.int().random_(9)",
    "x.cfloat().normal_()",
    "x.bernoulli_(0.3)",
    "x.normal_(generator=torch.Generator().manual_seed(1))",
    "nn.init.kaiming_uniform_(x)",
    "torch.randn_like(x)",
    "torch.bernoulli(x)",
    "torch.normal(x, x)",
    "torch.dropout(x, 0.3, True)",
    "torch.rrelu(-x, training=True)",
    "torch.dropout(x.T, 0.3, True)",
    "torch.dropout_(x, 0.3, True)",
]
GATHERED_CALLS = [
    "nn.init.trunc_normal_(x)",
    "torch.multinomial(x, 2)",
    "torch._sample_dirichlet(x)",
    "x.bernoulli_(x[0])",
]


def create_model():
    return nn.Sequential(nn.Embedding(7, 6), nn.Linear(6, 12), nn.Dropout(0.5), nn.Linear(12, 6))


def initialize(model):
    torch.manual_seed(0)
    for module in model.modules():
        if isinstance(module, nn.Linear | nn.Embedding):
            module.reset_parameters()


def run_with_seed(function, *arguments):
    torch.manual_seed(0)
    return function(*arguments), torch.get_rng_state()


def check_operators(mesh):
    from torch.distributed import tensor as dtensor
    from torch.distributed.tensor.debug import CommDebugMode
    from torch.distributed.tensor.placement_types import _StridedShard

    shardings = [dtensor.Shard(0), dtensor.Shard(1), dtensor.Replicate(), _StridedShard(0, split_factor=2)]
    for placement, shape in [*((sharding, (12, 7)) for sharding in shardings), (dtensor.Shard(0), (2, 5))]:
        whole = torch.linspace(0.1, 0.9, shape[0] * shape[1]).reshape(shape)
        for expression in LOCAL_CALLS + GATHERED_CALLS * (placement == dtensor.Shard(0)):
            function = eval(f"lambda x: {expression}")
            sharded = dtensor.distribute_tensor(whole.clone(), mesh, [placement], src_data_rank=None)
            with CommDebugMode() as communication:
                actual, state = run_with_seed(function, sharded)
            expected, expected_state = run_with_seed(function, whole.clone())
            assert expression in GATHERED_CALLS or not communication.get_total_counts(), expression
            assert torch.equal(actual.full_tensor(), expected), (expression, placement)
            assert torch.equal(state, expected_state), (expression, placement)
    actual, _ = run_with_seed(lambda: dtensor.randn(5, 4, device_mesh=mesh, placements=[dtensor.Shard(0)]))
    assert torch.equal(actual.full_tensor(), run_with_seed(torch.randn, 5, 4)[0])
    partial = dtensor.DTensor.from_local(torch.ones(20), mesh, [dtensor.Partial()])
    dropped, expected = (run_with_seed(nn.Dropout(), x)[0] for x in (partial, partial.full_tensor()))
    assert torch.equal(dropped.full_tensor(), expected)
    with pytest.raises(ValueError, match="expected a sharded or replicated DTensor"):
        partial.normal_()


def check_models(mesh):
    from torch.distributed.fsdp import fully_shard
    from torch.distributed.tensor import parallel
    from torch.distributed.tensor.debug import CommDebugMode

    reference, tokens = create_model(), torch.arange(7)
    initialize(reference)
    expected_output = reference(tokens)
    expected_output.sum().backward()
    plan = {"1": parallel.ColwiseParallel(use_local_output=False), "3": parallel.RowwiseParallel()}
    for shard in (lambda model: fully_shard(model, mesh=mesh), lambda m: parallel.parallelize_module(m, mesh, plan)):
        with torch.device("meta"):
            model = create_model()
        shard(model).to_empty(device="cpu")
        with CommDebugMode() as communication:
            initialize(model)
        assert not communication.get_total_counts()
        output = model(tokens)
        output.sum().backward()
        torch.testing.assert_close(output, expected_output)
        for parameter, expected in zip(model.parameters(), reference.parameters(), strict=True):
            gather = getattr(type(parameter), "full_tensor", lambda tensor: tensor)
            assert torch.equal(gather(parameter), expected)
            torch.testing.assert_close(gather(parameter.grad), expected.grad)


def check_compiled_dropout(mesh):
    from torch.distributed.tensor import Shard, distribute_tensor

    sharded = distribute_tensor(torch.ones(6, 9), mesh, [Shard(0)], src_data_rank=None)
    actual, _ = run_with_seed(torch.compile(lambda x: torch.dropout(x, 0.5, True), backend="aot_eager"), sharded)
    assert torch.equal(actual.full_tensor(), run_with_seed(nn.Dropout(), torch.ones(6, 9))[0])


def run_rank(rank, directory):
    dist.init_process_group("gloo", f"file://{directory}/store", rank=rank, world_size=WORLD_SIZE)
    for size in range(1, WORLD_SIZE + 1):
        mesh = dist.device_mesh.DeviceMesh("cpu", list(range(size)))
        if rank < size:
            check_models(mesh)
    check_operators(mesh)
    check_compiled_dropout(mesh)
    dist.destroy_process_group()


if __name__ == "__main__":
    samebits.torch.enable()
    assert "torch.distributed.tensor" not in sys.modules  # The override must also patch a later import.
    for module_name in ("torch._dynamo", "torch.distributed.fsdp", "torch.distributed.tensor.debug"):
        importlib.import_module(module_name)  # once, for all forked ranks
    torch.set_num_threads(1)
    torch.multiprocessing.start_processes(run_rank, (sys.argv[1],), WORLD_SIZE, daemon=True, start_method="fork")
