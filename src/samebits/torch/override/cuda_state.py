"""Make the seeds and states of `torch.cuda` cover the default CPU generator, which CUDA draws use under the override.

Code that restores only the CUDA state before it recomputes a mask, as compiled checkpointing does, depends on this.
"""

import contextlib
from collections.abc import Callable, Iterator

import torch

from samebits.torch.override.patches import replace_attribute

type Device = int | str | torch.device


def _wrap_seeding(seed_cuda: Callable[[int], None]) -> Callable[[int], None]:
    def manual_seed(seed: int) -> None:
        seed_cuda(seed)
        torch.default_generator.manual_seed(int(seed))

    return manual_seed


@contextlib.contextmanager
def patch_cuda_state() -> Iterator[None]:
    get_cuda_state, set_cuda_state = torch.cuda.random.get_rng_state, torch.cuda.random.set_rng_state

    def get_rng_state(device: Device = "cuda") -> torch.Tensor:
        return torch.cat([get_cuda_state(device), torch.get_rng_state()])

    def set_rng_state(new_state: torch.Tensor, device: Device = "cuda") -> None:
        cuda_size = len(new_state) - len(torch.get_rng_state())
        if cuda_size <= 0:
            raise ValueError(
                "expected a CUDA state that was saved under samebits.torch.override_random, "
                f"got len(new_state)={len(new_state)}"
            )
        set_cuda_state(new_state[:cuda_size].clone(), device)
        torch.set_rng_state(new_state[cuda_size:].clone())

    functions: dict[str, object] = {"get_rng_state": get_rng_state, "set_rng_state": set_rng_state}
    functions |= {name: _wrap_seeding(getattr(torch.cuda.random, name)) for name in ("manual_seed", "manual_seed_all")}
    with contextlib.ExitStack() as stack:
        for module in (torch.cuda, torch.cuda.random):
            for name, function in functions.items():
                stack.enter_context(replace_attribute(module, name, function))
        yield
