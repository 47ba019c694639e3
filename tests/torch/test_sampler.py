import itertools
import json

import pytest
import torch.distributed.checkpoint
from torch.utils.data import DataLoader, DistributedSampler
from torchdata.stateful_dataloader import StatefulDataLoader

from samebits.torch import Sampler
from tests.capabilities import requires_fork
from tests.torch.workers import AugmentedDataset


def interleave(lists):
    return [item for step in itertools.zip_longest(*lists) for item in step if item is not None]


@pytest.mark.parametrize("drop_last", [False, True])
@pytest.mark.parametrize(("n", "world_size"), [(10, 3), (9, 3), (2, 5), (0, 2)])
def test_padding_and_drop_last_match_distributed_sampler(n, world_size, drop_last):
    order = list(Sampler(n, 1))
    assert sorted(order) == list(range(n))
    for rank in range(world_size):
        expected = list(DistributedSampler(range(n), world_size, rank, shuffle=False, drop_last=drop_last))
        options = {"rank": rank, "world_size": world_size, "drop_last": drop_last}
        assert list(Sampler(range(n), 1, shuffle=False, **options)) == expected
        assert list(Sampler(n, 1, **options)) == [order[offset] for offset in expected]
        assert len(Sampler(n, 1, **options)) == len(expected)
    assert interleave(Sampler(n, 1, rank=r, world_size=world_size, pad=False) for r in range(world_size)) == order


def test_epoch_selects_order_of_huge_dataset():
    sampler = Sampler(10**18, "seed")
    first = list(itertools.islice(sampler, 5))
    sampler.set_epoch(1)
    assert list(itertools.islice(sampler, 5)) != first
    sampler.set_epoch(0)
    assert list(itertools.islice(sampler, 5)) == first


@requires_fork
@pytest.mark.filterwarnings("ignore:.*fork")
@pytest.mark.slow
def test_loader_output_is_equal_under_fork_and_spawn():
    def load_batches(**options):
        loader = DataLoader(AugmentedDataset(50), 8, sampler=Sampler(50, 1), **options)
        return [(indices.tolist(), noise.tolist()) for indices, noise in loader]

    expected = load_batches()
    for context in ("fork", "spawn"):
        assert load_batches(num_workers=2, multiprocessing_context=context) == expected


@requires_fork
@pytest.mark.filterwarnings("ignore:.*fork")
def test_state_resumes_on_three_ranks_after_prefetching():
    def load_indices(sampler, steps=None):
        sampler.set_epoch(4)
        loader = DataLoader(range(10_000), 139, sampler=sampler, num_workers=2, multiprocessing_context="fork")
        return [item for batch in itertools.islice(loader, steps) for item in batch.tolist()]

    before = [Sampler(10_000, 7, rank=rank, world_size=2) for rank in range(2)]
    seen = interleave([load_indices(sampler, 12) for sampler in before])
    assert len(seen) == 3336
    state = json.loads(json.dumps(before[0].state_dict(consumed=12 * 139)))
    after = [Sampler(10_000, 7, rank=rank, world_size=3, pad=False) for rank in range(3)]
    for sampler in after:
        sampler.load_state_dict(state)
    assert seen + interleave([load_indices(sampler) for sampler in after]) == load_indices(Sampler(10_000, 7))
    assert after[0].state_dict(consumed=10)["start"] == 3366
    assert len(after[0]) == len(list(after[0])) == 3334  # the next pass is complete


def test_invalid_arguments_raise_error_that_names_them():
    state = Sampler(10, 1).state_dict(3)
    for sampler, name in [(Sampler(11, 1), "n"), (Sampler(10, 2), "seed")]:
        with pytest.raises(ValueError, match=f"another {name}"):
            sampler.load_state_dict(state)
    for options, name in [
        ({"rank": 2, "world_size": 2}, "rank"),
        ({"world_size": 2}, "rank"),
        ({"world_size": 0}, "world_size"),
        ({"num_replicas": 0}, "num_replicas"),
        ({"world_size": 2, "num_replicas": 3}, "num_replicas=3"),
    ]:
        with pytest.raises((ValueError, TypeError), match=name):
            Sampler(10, 1, **options)
    with pytest.raises(TypeError, match="state"):
        Sampler(10, 1).load_state_dict(None)
    with pytest.raises(ValueError, match="seed"):
        Sampler(10, None)


def get_order(epoch, **options):
    sampler = Sampler(100, 1, **options)
    sampler.set_epoch(epoch)
    return list(sampler)


def test_num_replicas_is_world_size():
    assert get_order(0, rank=1, num_replicas=3) == get_order(0, rank=1, world_size=3)
    assert Sampler(100, 1, rank=1, world_size=3).num_replicas == 3


def test_length_is_constant_during_resumed_pass():
    sampler = Sampler(100, 1)
    sampler.load_state_dict(Sampler(100, 1).state_dict(60))
    assert [len(sampler), *(len(sampler) for _ in sampler)] == [40] * 41
    assert len(sampler) == 100


@pytest.mark.parametrize("options", [{}, {"rank": 1, "world_size": 3}, {"rank": 1, "world_size": 3, "drop_last": True}])
@pytest.mark.parametrize(("requested_epoch", "expected_epoch"), [(None, 3), (3, None), (4, 4)])
def test_state_at_end_of_epoch_loses_no_epoch(requested_epoch, expected_epoch, options):
    saved, resumed = Sampler(100, 1, **options), Sampler(100, 1, **options)
    saved.set_epoch(3)
    resumed.load_state_dict(saved.state_dict(consumed=len(list(saved))))
    if requested_epoch is not None:
        resumed.set_epoch(requested_epoch)
    expected = [] if expected_epoch is None else get_order(expected_epoch, **options)
    assert (len(resumed), list(resumed)) == (len(expected), expected)


@pytest.mark.filterwarnings("ignore:torch.distributed is")
def test_distributed_checkpoint_restores_epoch_and_skips_no_prefetched_item(tmp_path):
    saved, resumed = Sampler(100, 1), Sampler(100, 1)
    saved.set_epoch(3)
    next(iter(saved))
    torch.distributed.checkpoint.save({"sampler": saved}, checkpoint_id=tmp_path)
    torch.distributed.checkpoint.load({"sampler": resumed}, checkpoint_id=tmp_path)
    assert list(resumed) == get_order(3)


def create_stateful_loader(worker_count, batch_size=10, state=None, epoch=None, **options):
    context = "fork" if worker_count else None
    sampler = Sampler(100, 1, **options)
    loader = StatefulDataLoader(
        range(100), batch_size, sampler=sampler, num_workers=worker_count, multiprocessing_context=context
    )
    loader.load_state_dict(state or {})
    if epoch is not None:
        sampler.set_epoch(epoch)
    return loader


def read_loader(loader, step_count=None):
    return [item for batch in itertools.islice(loader, step_count) for item in torch.as_tensor(batch).ravel().tolist()]


@pytest.mark.filterwarnings("ignore:.*fork")
@pytest.mark.parametrize(("worker_count", "batch_size"), [(0, 10), pytest.param(2, 10, marks=requires_fork), (0, None)])
def test_stateful_loader_resumed_twice_repeats_and_loses_nothing(worker_count, batch_size):
    options, state, items = {"rank": 1, "world_size": 3}, None, []
    for step_count, epoch in [(1, 3), (2, 3), (None, None)]:
        loader = create_stateful_loader(worker_count, batch_size, state, epoch, **options)
        items += read_loader(loader, step_count)
        state = loader.state_dict()
        assert len(loader.sampler) == 34
    assert items == read_loader(loader) == get_order(3, **options)


@pytest.mark.filterwarnings("ignore:.*fork")
@pytest.mark.parametrize("worker_count", [0, pytest.param(2, marks=requires_fork)])
@pytest.mark.parametrize("step_count", [10, None], ids=["at the last batch", "after the loop"])
def test_stateful_loader_saved_at_end_of_epoch_continues_with_next_epoch(step_count, worker_count):
    loader = create_stateful_loader(worker_count, epoch=3)
    read_loader(loader, step_count)
    assert read_loader(create_stateful_loader(worker_count, state=loader.state_dict(), epoch=4)) == get_order(4)


@pytest.mark.filterwarnings("ignore:torch.distributed is")
def test_distributed_checkpoint_of_stateful_loader_resumes_within_epoch(tmp_path):
    saved, resumed = create_stateful_loader(0, epoch=3), create_stateful_loader(0)
    items = read_loader(saved, 4)
    torch.distributed.checkpoint.save({"loader": saved}, checkpoint_id=tmp_path)
    torch.distributed.checkpoint.load({"loader": resumed}, checkpoint_id=tmp_path)
    assert items + read_loader(resumed) == get_order(3)
