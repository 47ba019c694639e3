"""The interfaces between the public methods and their executors."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Protocol

from numpy.typing import DTypeLike

from samebits.api.designs import Design
from samebits.api.weights import Weights
from samebits.backends.cpu.backend import Cpu
from samebits.backends.protocol import Array, Backend
from samebits.distributions.base import Distribution
from samebits.distributions.multivariate import MultivariateParameters
from samebits.engines.state import GeneratorState
from samebits.validation.arrays import is_on_gpu
from samebits.validation.shapes import Size

type Result = Any
"""What a public method returns: a number, an array of any library, or a `LazyArray`. Its overloads say which."""
type Argument = Any
"""A caller's argument, before validation."""
type Finish = Callable[[Array], Result]
"""Converts drawn indices to a method's result. If it raises an exception, the executor restores the position."""


def keep_indices(indices: Array) -> Array:
    """The `Finish` of a method that returns indices. It cannot fail, so the fast paths take no checkpoint for it."""
    return indices


@dataclass(slots=True)
class SampleRequest:
    """A valid request for `count` samples of `k` distinct indices below `n`, which `backend` draws."""

    method: str
    backend: Backend
    n: int
    k: int
    count: int
    keep_order: bool
    weights: Weights | None
    design: Design | None = None
    """If given, it replaces `weights` and draws the indices, and `backend` is the CPU."""


class Executor(Protocol):
    """Draws from distributions. A call that raises an `Exception` leaves the position unchanged."""

    state: GeneratorState
    cpu: Cpu
    backend: Backend
    """The generator's device, which may be `cpu`."""
    batch_shape: tuple[int, ...] = ()
    """The leading axes of every result: `(len(ids),)` for keyed draws."""

    def select_backend(self, array: object = None) -> Backend:
        """Return the backend that holds the caller's `array`, or the generator's own if it is None."""
        return self.backend if self.backend is self.cpu or array is None or is_on_gpu(array) else self.cpu

    def get_position(self, first: int) -> int | Array:
        """Return the position that `state` at `first` represents: a uint64 vector if keyed ids each have their own."""
        return first

    def draw(
        self, distribution: Distribution, parameters: tuple[Argument, ...], size: Size, dtype: DTypeLike, out: Argument
    ) -> Result:
        """Draw numbers. Float `parameters` are the caller's own. Integer ones are validated ints or integer arrays."""

    def draw_multivariate(
        self, parameters: MultivariateParameters, size: Size, dtype: DTypeLike, out: Argument
    ) -> Result:
        """Draw vectors. `parameters` are valid, and their arrays are on the host or on `backend`."""

    def try_draw_multinomial(self, n: Argument, pvals: Argument, size: Size) -> Array | None:
        """The fast path of `multinomial`, for unvalidated arguments. Return None to select the general path."""
        return None


class SamplingExecutor(Executor, Protocol):
    """Also draws the indices of samples and shuffles, on `backend`, and returns `finish(indices)`.

    `indices` has the leading axes `batch_shape`. `method` is the name of the public method, for traces.
    """

    def choose(
        self, backend: Backend, n: int, weights: Weights | None, shape: tuple[int, ...] | None, finish: Finish
    ) -> Result:
        """Draw indices below `n` with replacement. If `shape` is None, `indices` may be one int."""

    def sample(self, request: SampleRequest, finish: Finish) -> Result:
        """Draw the samples of `request`, concatenated along the last axis."""

    def draw_categorical(self, logits: Argument, options: tuple[Argument, ...], size: Size) -> Result:
        """Draw an index from each row of the caller's `logits`. `options` are its arguments for `OPTION_NAMES`."""

    def permute(self, method: str, backend: Backend, n: int, count: int | None, finish: Finish) -> Result:
        """Draw a permutation of `range(n)`, or a matrix of `count` permutations."""

    def derive_substream(
        self, method: str, parameters: dict[str, int], finish: Callable[[GeneratorState], Result]
    ) -> Result:
        """Take one position, and return `finish` of its substream, or a list of those for keyed draws."""

    def try_shuffle_slices(self, array: Array, count: int, n: int) -> bool:
        """Shuffle `count` slices of `n` items of a host `array` in place, or return False to select `permute`."""
        return False

    def try_shuffle_list(self, items: list[object]) -> bool:
        """Shuffle a plain list in place, or return False to select `permute`."""
        return False
