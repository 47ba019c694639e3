"""Make `torch.compile` call the replaced kernels in eager mode's order, and not generate random numbers itself."""

import contextlib
import sys
from collections.abc import Iterator
from contextvars import ContextVar
from types import ModuleType
from typing import NoReturn

import torch

from samebits.torch.override.patches import patch_when_imported, replace_attribute

_last_code_at_exit: object = None


def _get_last_compiled_code() -> object:
    """Return a token for Dynamo's most recent compilation, or None."""
    frames = sys.modules.get("torch._dynamo.convert_frame")
    return frames.output_codes.seen[-1] if frames and frames.output_codes.seen else None


def _discard_snapshots(config: ModuleType) -> None:
    """Each thread caches a snapshot of the settings, which is part of the key of Inductor's disk cache."""
    vars(config)["_get_dict_cache_var"] = ContextVar("_get_dict_cache", default=None)


@contextlib.contextmanager
def _force_fallback_random() -> Iterator[None]:
    """An assignment to the setting would hold for one thread only, and `options=` could undo it."""
    config = sys.modules["torch._inductor.config"]
    try:
        with replace_attribute(config._config["fallback_random"], "env_value_force", True):
            _discard_snapshots(config)
            yield
    finally:
        _discard_snapshots(config)


def _reject_cpp_wrapper(*arguments: object, **keywords: object) -> NoReturn:
    raise RuntimeError(
        "expected Inductor's Python wrapper under samebits.torch.override_random, got cpp_wrapper or AOTInductor, "
        "whose code calls PyTorch's random kernels directly"
    )


def _patch_cpp_wrapper() -> contextlib.AbstractContextManager[None]:
    """Inductor reads these settings before any cache, and only when it compiles without its Python wrapper."""
    return replace_attribute(sys.modules["torch._inductor.compile_fx"], "get_cpp_wrapper_config", _reject_cpp_wrapper)


def _functionalize_bernoulli(p: torch.Tensor, *, generator: torch.Generator | None = None) -> torch.Tensor:
    result: torch.Tensor = torch.ops.aten.bernoulli.Tensor(p, p, generator=generator)
    return result.contiguous()


@contextlib.contextmanager
def patch_compilation() -> Iterator[None]:
    """Code that was compiled outside the override has Inductor's own generator inlined, so it is discarded."""
    global _last_code_at_exit
    last_code = _get_last_compiled_code()
    if last_code is not None and last_code is not _last_code_at_exit:
        torch._dynamo.reset_code_caches()
    try:
        with (
            patch_when_imported("torch._inductor.config", _force_fallback_random),
            patch_when_imported("torch._inductor.compile_fx", _patch_cpp_wrapper),
            torch.library._scoped_library("aten", "IMPL") as library,
        ):
            # Inductor would decompose this overload into a comparison with `rand`, even with `fallback_random`.
            library.impl("bernoulli", _functionalize_bernoulli, "Functionalize")
            yield
    finally:
        _last_code_at_exit = _get_last_compiled_code()
