"""The generator of a sequential engine, which has a state but no positions."""

import copy
import functools
import math
from collections.abc import Mapping
from typing import NoReturn

import numpy as np

from samebits.api.bit_generator import BitGenerator, SavedState, unwrap_state
from samebits.api.executors.protocol import Argument, Result
from samebits.api.executors.sequential import SequentialExecutor
from samebits.api.generator import Generator
from samebits.api.sources import NumpyEngine, wrap_engine
from samebits.validation.scalars import IntegerLike, format_value, validate_integer
from samebits.validation.states import STATE_FORMAT


def _create_unsupported_method(name: str) -> Argument:
    def raise_type_error(*arguments: object, **keywords: object) -> NoReturn:
        raise TypeError(
            f"{name} needs random access, which a sequential engine lacks: use 'philox', 'ars7' or 'chacha20'"
        )

    return raise_type_error


class SequentialGenerator(Generator):
    """The result of `default_rng(engine=...)` for an engine object, which it advances."""

    def __init__(self, engine: object) -> None:
        self.engine: Argument = wrap_engine(engine)
        self._executor = SequentialExecutor(self.engine)

    def __repr__(self) -> str:
        return f"<samebits.Generator on {type(getattr(self.engine, 'wrapped', self.engine)).__name__}>"

    def __reduce__(self) -> Result:
        return SequentialGenerator, (self.engine,)

    def __copy__(self) -> "SequentialGenerator":
        return copy.deepcopy(self)  # A copy advances independently, as it does with a counter engine.

    child, keyed, reserve = map(_create_unsupported_method, ("child", "keyed", "reserve"))
    lazy = property(_create_unsupported_method("lazy"))
    position = property(_create_unsupported_method("position"), _create_unsupported_method("position"))

    def _get_numpy_engine(self, attribute: str) -> np.random.BitGenerator:
        if not isinstance(self.engine, NumpyEngine):
            raise TypeError(f"{attribute} needs a counter engine or a NumPy BitGenerator")
        return self.engine.wrapped

    @functools.cached_property
    def bit_generator(self) -> BitGenerator:
        """A view of the NumPy bit generator, whose `state` includes the spare normal."""
        self._get_numpy_engine("bit_generator")
        return BitGenerator(self)

    def spawn(self, n_children: IntegerLike) -> list["SequentialGenerator"]:
        """Return generators on `n_children` children of the NumPy bit generator."""
        children = self._get_numpy_engine("spawn").spawn(validate_integer(n_children, "n_children"))
        return [SequentialGenerator(child) for child in children]

    @property
    def state(self) -> SavedState:
        """The engine's own `state` and its spare normal. Set it on a generator with the same type of engine."""
        try:
            engine_state = copy.deepcopy(self.engine.state)
        except (AttributeError, NotImplementedError):
            raise TypeError("this engine has no state to read: pickle the generator instead") from None
        spare_normal = getattr(self.engine, "spare_normal", None)
        return {"format": STATE_FORMAT, "engine": "sequential", "inner": engine_state, "spare_normal": spare_normal}

    @state.setter
    def state(self, state: Mapping[str, object]) -> None:
        current, state = self.state, unwrap_state(state)
        if (
            not isinstance(state, Mapping)
            or set(state) != set(current)
            or any(state[key] != current[key] for key in ("format", "engine"))
        ):
            raise ValueError("expected the state of a generator with the same type of sequential engine")
        spare_normal = state["spare_normal"]
        if spare_normal is not None and not (isinstance(spare_normal, int | float) and math.isfinite(spare_normal)):
            raise ValueError(
                f"expected a finite number or None, got state['spare_normal']={format_value(spare_normal)}"
            )
        self.engine.state = copy.deepcopy(state["inner"])
        if hasattr(self.engine, "spare_normal"):
            self.engine.spare_normal = spare_normal
