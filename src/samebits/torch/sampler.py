"""A shuffled order of a dataset, which ranks share and which can resume from a checkpoint."""

from collections.abc import Iterator, Mapping, Sized
from typing import Any

import torch.distributed
import torch.utils.data

from samebits.api.construction import default_rng
from samebits.api.generator import Generator
from samebits.validation.scalars import IntegerLike, format_value, validate_integer

type SamplerState = dict[str, Any]
_CHUNK_SIZE = 4096


class Sampler(torch.utils.data.Sampler[int]):
    """A replacement for `DistributedSampler` with O(1) memory. Rank r yields `order[r::world_size]` of each epoch.

    `n` is a dataset or its length, and `seed` is as in `default_rng`. `rank` and `world_size`, also called
    `num_replicas`, default to those of the process group, or to a single process. If `world_size` does not divide `n`,
    the order is padded with its first items, or `drop_last` drops the remainder. With `pad=False`, each item occurs
    once, and some ranks yield one fewer.
    """

    # Format 1 pickles hold `_rng`, `_start` and `_resuming`, and lack these two.
    _is_pass_active = False
    _requested_epoch: int | None = None
    """The argument of `set_epoch`, if that was called since the last pass started."""

    def __init__(
        self,
        n: IntegerLike | Sized,
        seed: Any,
        *,
        rank: int | None = None,
        world_size: int | None = None,
        num_replicas: int | None = None,
        shuffle: bool = True,
        drop_last: bool = False,
        pad: bool = True,
    ) -> None:
        if seed is None:
            raise ValueError("expected a seed that all ranks share, got seed=None")
        if world_size is None:
            world_size = None if num_replicas is None else validate_integer(num_replicas, "num_replicas", minimum=1)
        elif num_replicas not in (None, world_size):
            raise ValueError(f"expected one number of ranks, got {world_size=} and {num_replicas=}")
        if torch.distributed.is_available() and torch.distributed.is_initialized():
            rank = torch.distributed.get_rank() if rank is None else rank
            world_size = torch.distributed.get_world_size() if world_size is None else world_size
        self.world_size = validate_integer(1 if world_size is None else world_size, "world_size", minimum=1)
        self.rank = validate_integer(0 if rank is None and self.world_size == 1 else rank, "rank", self.world_size - 1)
        self.n = len(n) if isinstance(n, Sized) else validate_integer(n, "n")
        self.shuffle, self.drop_last, self.pad, self.epoch = bool(shuffle), drop_last, pad, 0
        self._rng = Generator.from_state(default_rng(seed).child("samebits sampler").state)
        self._start = 0
        """The offset in the epoch's order at which the latest pass started, or at which the next one resumes."""
        self._resuming = False
        """Whether a state was loaded, and its pass has not started."""

    @property
    def num_replicas(self) -> int:
        """`world_size`, under `DistributedSampler`'s name."""
        return self.world_size

    def set_epoch(self, epoch: IntegerLike) -> None:
        """Select the order of `epoch`. If a loaded state is from that epoch, the next pass still resumes it."""
        self._requested_epoch = validate_integer(epoch, "epoch")
        if not (self._resuming and self._requested_epoch == self.epoch):
            self.epoch, self._start, self._resuming = self._requested_epoch, 0, False

    def _get_offsets(self, start: int) -> range:
        """Return this rank's offsets in the order, for a pass from `start`. Offsets from `n` upward are padding."""
        remaining = self.n - start
        padding = -(remaining % self.world_size) if self.drop_last else -remaining % self.world_size if self.pad else 0
        return range(start + self.rank, self.n + padding, self.world_size)

    def _get_next_start(self) -> int:
        """Return the offset of the next pass. A finished epoch is resumed only if `set_epoch` asked for it."""
        is_finished = self.n - self._start < (self.world_size if self.drop_last else 1)
        return self._start if self._resuming and (not is_finished or self._requested_epoch == self.epoch) else 0

    def __len__(self) -> int:
        """Return the length of the active pass, or else of the next one."""
        is_active = self._is_pass_active and not self._resuming
        return len(self._get_offsets(self._start if is_active else self._get_next_start()))

    def __iter__(self) -> Iterator[int]:
        return _PassIterator(self)

    def _generate_indices(self, epoch: int, start: int) -> Iterator[int]:
        offsets, order = self._get_offsets(start), self._rng.child(epoch).bijection(self.n)
        self._is_pass_active = True
        try:
            for first in range(0, len(offsets), _CHUNK_SIZE):
                chunk = [offset % self.n for offset in offsets[first : first + _CHUNK_SIZE]]
                yield from order[chunk].tolist() if self.shuffle else chunk
        finally:
            self._is_pass_active = False

    def _get_identity(self) -> SamplerState:
        return {"format": 1, "n": self.n, "shuffle": self.shuffle, "seed": self._rng.child("identity").bytes(8).hex()}

    def _create_state(self, epoch: int, start: int, consumed: int) -> SamplerState:
        return self._get_identity() | {"epoch": epoch, "start": min(start + consumed * self.world_size, self.n)}

    def state_dict(self, consumed: IntegerLike = 0) -> SamplerState:
        """Return the state after each rank has used `consumed` items of the latest pass, such as steps * batch_size.

        The default is the start of that pass: loaders prefetch, so the items yielded may not have been used.
        """
        return self._create_state(self.epoch, self._start, validate_integer(consumed, "consumed"))

    def load_state_dict(self, state: Mapping[str, object]) -> None:
        """Make the next pass resume from `state`, which may have been saved with another number of ranks."""
        if not isinstance(state, Mapping):
            raise TypeError(f"expected a dict from state_dict, got type(state)={type(state).__name__}")
        for name, expected in self._get_identity().items():
            if state.get(name) != expected:
                values = "" if name == "seed" else f": {format_value(state.get(name))} instead of {expected}"
                raise ValueError(f"expected the state of an equal sampler, got one with another {name}{values}")
        epoch = validate_integer(state.get("epoch"), "state['epoch']")
        self._start = validate_integer(state.get("start"), "state['start']", self.n)
        self.epoch, self._resuming = epoch, True


class _PassIterator(Iterator[int]):
    """One pass of a `Sampler`. torchdata saves its state as it prefetches each batch, and reports the one in use."""

    def __init__(self, sampler: Sampler) -> None:
        self._sampler, self._yielded_count = sampler, 0
        self._indices: Iterator[int] | None = None
        """None until the pass starts, since a DataLoader creates iterators that it never advances."""

    def _start_pass(self) -> Iterator[int]:
        sampler = self._sampler
        self._epoch, self._start, self._yielded_count = sampler.epoch, sampler._get_next_start(), 0
        sampler._start, sampler._resuming, sampler._requested_epoch = self._start, False, None
        self._indices = sampler._generate_indices(self._epoch, self._start)
        return self._indices

    def __next__(self) -> int:
        index = next(self._indices or self._start_pass())
        self._yielded_count += 1
        return index

    def state_dict(self) -> SamplerState:
        if self._indices is None:
            return self._sampler._create_state(self._sampler.epoch, self._sampler._get_next_start(), 0)
        return self._sampler._create_state(self._epoch, self._start, self._yielded_count)

    def load_state_dict(self, state: Mapping[str, object]) -> None:
        # torchdata loads only when iteration begins, which is after the training loop has called `set_epoch`.
        sampler = self._sampler
        sampler.load_state_dict(state)
        sampler.set_epoch(max(sampler.epoch, sampler._requested_epoch or 0))
        self._start_pass()
        sampler._start = 0  # The loader counts its steps from the start of the epoch, so `len` must too.
