"""Random numbers and samples: the same seed gives the same bits on every machine, however the work is split."""

import importlib
from types import ModuleType
from typing import TYPE_CHECKING

from samebits import kernel
from samebits.api.bijection import Bijection
from samebits.api.construction import default_rng
from samebits.api.generator import Generator
from samebits.api.keyed import Keyed
from samebits.api.lazy import LazyArray
from samebits.api.sources import Engine
from samebits.api.weights import Weights

if TYPE_CHECKING:
    from samebits import emulate as emulate
    from samebits import testing as testing
    from samebits import torch as torch
    from samebits import trace as trace

_LAZY_SUBMODULES = ("emulate", "testing", "torch", "trace")
__version__ = "0.2.0"
__all__ = ["Bijection", "Engine", "Generator", "Keyed", "LazyArray", "Weights", "default_rng", "kernel"]

if not TYPE_CHECKING:  # A type checker would accept every misspelt attribute.

    def __getattr__(name: str) -> ModuleType:
        if name in _LAZY_SUBMODULES:
            return importlib.import_module(f"samebits.{name}")
        raise AttributeError(f"module 'samebits' has no attribute {name!r}")
