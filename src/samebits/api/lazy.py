"""`rng.lazy`: draws that reserve their positions at once, and compute only the values that are read."""

import hashlib
import json
import math
from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any, Literal, NoReturn

import numpy as np
from numpy.typing import DTypeLike

from samebits.api.executors.lazy import LazyDraw, LazyExecutor
from samebits.api.executors.protocol import Executor, Result
from samebits.api.methods import DistributionMethods
from samebits.api.methods.base import Methods
from samebits.backends.cpu.backend import Cpu
from samebits.backends.protocol import Array, Backend
from samebits.distributions.multivariate import MultivariateDistribution
from samebits.distributions.registry import ENTRY_BY_DISTRIBUTION, ENTRY_BY_STORED_ID
from samebits.validation.arrays import compute_digest, to_numpy
from samebits.validation.devices import restore_backends
from samebits.validation.states import deserialize_state, serialize_state

_SAMPLING_METHODS = ("sample", "iter_sample", "reservoir", "bijection", "choice", "permuted", "permutation", "shuffle")


class LazyArray:
    """The values of an eager draw, without their memory. Index it like a NumPy array, or convert it to one."""

    def __init__(self, draw: LazyDraw, cpu: Cpu, backend: Backend) -> None:
        """Use `rng.lazy` to create one."""
        self.shape, self.dtype = draw.shape, draw.dtype
        self._draw, self._cpu, self._backend = draw, cpu, backend

    @property
    def _stored_id(self) -> str:
        return ENTRY_BY_DISTRIBUTION[self._draw.distribution].stored_id

    def _copy_parameters_to_host(self) -> tuple[Any, ...]:
        return tuple(p if isinstance(p, int | float) else to_numpy(p) for p in self._draw.parameters)

    def __reduce__(self) -> tuple[Callable[..., "LazyArray"], tuple[object, ...]]:
        parameters, start = self._copy_parameters_to_host(), serialize_state(self._draw.start)
        if isinstance(self._draw.distribution, MultivariateDistribution):
            parameters = parameters[0], parameters[1:]
        settings = self._cpu.threads, self._backend.name
        return _restore, (self._stored_id, parameters, self.shape, self.dtype.name, start, *settings)

    def __repr__(self) -> str:
        return f"<samebits.LazyArray: {self._stored_id.lower()}, shape {self.shape}, {self.dtype}>"

    @property
    def ndim(self) -> int:
        return len(self.shape)

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    def __len__(self) -> int:
        if not self.shape:
            raise TypeError("expected an array with at least one axis for len(), got shape=()")
        return self.shape[0]

    def __getitem__(self, key: object) -> Result:
        values = self._draw.read_block(key, self._backend)
        return values if values.ndim else values[()]

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> Array:
        if copy is False:
            raise ValueError("expected copy=None or True, because a lazy array has no memory to share, got copy=False")
        return np.asarray(self._draw.read_block(..., self._cpu), dtype)

    def __dask_tokenize__(self) -> str:
        """Return a hash that depends only on the values, and does not reveal the key."""
        distribution = self._draw.distribution
        is_multivariate = isinstance(distribution, MultivariateDistribution)
        dtypes = (distribution.component_dtype, np.int64) if is_multivariate else distribution.dtypes  # type: ignore[union-attr]
        arrays = [np.asarray(p).astype(dtype) for p, dtype in zip(self._copy_parameters_to_host(), dtypes, strict=True)]
        digests = [(array.shape, compute_digest(array)) for array in arrays]
        parts = [self._stored_id, self.shape, self.dtype.name, serialize_state(self._draw.start), digests]
        return hashlib.sha256(json.dumps(parts).encode()).hexdigest()

    def to_dask(self, chunks: object = "auto") -> Result:
        """Return a Dask array of NumPy chunks, with the same values for any `chunks`. Each task uses one thread."""
        try:
            import dask.array
        except ImportError as error:
            raise ImportError("to_dask requires Dask: install samebits with its extra [dask]") from error
        cpu = Cpu(1)
        source = LazyArray(self._draw._replace(parameters=self._copy_parameters_to_host()), cpu, cpu)
        chunks = dask.array.core.normalize_chunks(chunks, self.shape, dtype=self.dtype)
        name = f"samebits-{dask.base.tokenize(self.__dask_tokenize__(), chunks)}"
        return dask.array.from_array(source, chunks, name=name, meta=np.empty((0,) * self.ndim, self.dtype))


def _restore(
    stored_id: str,
    parameters: tuple[Any, ...],
    shape: tuple[int, ...],
    dtype: str,
    start: Mapping[str, object],
    threads: int | None,
    device: str,
) -> LazyArray:
    distribution = ENTRY_BY_STORED_ID[stored_id].distribution
    if isinstance(distribution, MultivariateDistribution):
        parameters = parameters[0], *parameters[1]
    draw = LazyDraw(distribution, parameters, shape, np.dtype(dtype), deserialize_state(start))
    return LazyArray(draw, *restore_backends(device, threads))


class Lazy(DistributionMethods[Literal["lazy"], LazyArray]):
    """The distributions of a generator, as `LazyArray`s. The generator advances as it would for an eager draw."""

    def __init__(self, generator: Methods[str, object]) -> None:
        self._generator = generator
        self._executor: Executor = LazyExecutor(generator._executor, LazyArray)

    def __reduce__(self) -> tuple[type["Lazy"], tuple[object]]:
        return Lazy, (self._generator,)

    def __setstate__(self, state: Mapping[str, Methods[str, object]]) -> None:
        """Read the form that format 1 also allows: the attributes by name."""
        Lazy.__init__(self, state["_generator"])

    def bytes(self, length: object) -> NoReturn:
        raise TypeError("bytes cannot be lazy: use lazy.integers(256, dtype=np.uint8), or set the position and draw")

    if not TYPE_CHECKING:  # A type checker would accept every misspelt attribute.

        def __getattr__(self, name: str) -> NoReturn:
            if name == "categorical":
                raise AttributeError("categorical cannot be lazy: set rng.position to draw for any block of rows")
            if name in _SAMPLING_METHODS:
                advice = "bijection(n) for a lazy shuffle or sample, iter_sample for a sorted one, or lazy.integers"
                raise AttributeError(f"{name} cannot be lazy: use {advice}")
            raise AttributeError(f"lazy draws have no method {name!r}")
