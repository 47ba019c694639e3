"""PyTorch's CPU generator, with NumPy arrays in place of tensors."""

from typing import overload

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

from samebits.distributions.base import FLOATS
from samebits.emulate import torch_kernels, torch_state
from samebits.emulate.engines import validate_seed
from samebits.validation.outputs import allocate_array, validate_dtype
from samebits.validation.scalars import IntegerLike, validate_integer
from samebits.validation.shapes import Size, as_shape

_MIN_LARGE_PERMUTATION_SIZE = (2**32 - 1) // 20


def _allocate_floats(size: tuple[Size, ...], dtype: DTypeLike | None) -> NDArray[np.floating]:
    shape = as_shape(size[0] if len(size) == 1 else size)
    return allocate_array(shape, np.float32 if dtype is None else validate_dtype(dtype, FLOATS))


class TorchGenerator:
    """The stream of `torch.Generator().manual_seed(seed)` in PyTorch 2.16. It uses the low 32 bits of `seed`."""

    def __init__(self, seed: IntegerLike = 67280421310721) -> None:
        self._state = torch_state.create_state(validate_seed(seed, 2**64 - 1, -(2**63)) % 2**64)

    @overload
    def rand(self, *size: Size, dtype: None = None) -> NDArray[np.float32]: ...
    @overload
    def rand[T: np.floating](self, *size: Size, dtype: type[T] | np.dtype[T]) -> NDArray[T]: ...
    @overload
    def rand(self, *size: Size, dtype: DTypeLike) -> NDArray[np.floating]: ...
    def rand(self, *size: Size, dtype: DTypeLike | None = None) -> NDArray[np.floating]:
        """Return `torch.rand(*size)`, in float32 (the default) or float64."""
        out = _allocate_floats(size, dtype)
        torch_kernels.fill_uniforms(out.dtype)(self._state.twister, out.ravel())
        return out

    @overload
    def randn(self, *size: Size, dtype: None = None) -> NDArray[np.float32]: ...
    @overload
    def randn[T: np.floating](self, *size: Size, dtype: type[T] | np.dtype[T]) -> NDArray[T]: ...
    @overload
    def randn(self, *size: Size, dtype: DTypeLike) -> NDArray[np.floating]: ...
    def randn(self, *size: Size, dtype: DTypeLike | None = None) -> NDArray[np.floating]:
        """Return `torch.randn(*size)`, in float32 (the default) or float64. Below 16 values it uses the cache."""
        out, state = _allocate_floats(size, dtype), self._state
        if out.size >= torch_kernels.GROUP_SIZE:
            torch_kernels.fill_grouped_normals(out.dtype)(state.twister, out.ravel())
        else:
            doubles = np.empty(out.size)
            torch_kernels.fill_paired_normals()(state.twister, state.cached_normal, doubles)
            out.ravel()[:] = doubles
        return out

    def randint(self, low: IntegerLike = 0, high: Size = None, size: Size = None) -> NDArray[np.int64]:
        """Return `torch.randint(low, high, size)` or `torch.randint(high, size)`, with `high` excluded."""
        if size is None and np.iterable(high):
            low, high, size = 0, low, high
        elif high is None:
            low, high = 0, low
        if size is None:
            raise TypeError("expected randint(low, high, size) or randint(high, size) with a tuple, got size=None")
        start = validate_integer(low, "low", 2**63 - 1, -(2**63))
        stop = validate_integer(high, "high", 2**63 - 1, -(2**63))
        if start >= stop:
            raise ValueError(f"expected low < high, got low={start}, high={stop}")
        out = allocate_array(as_shape(size), np.int64)
        torch_kernels.fill_integers()(self._state.twister, out.ravel().view(np.uint64), start % 2**64, stop - start)
        return out

    def randperm(self, n: IntegerLike) -> NDArray[np.int64]:
        """Return `torch.randperm(n)`."""
        out = allocate_array((validate_integer(n, "n"),), np.int64)
        is_small = out.size < _MIN_LARGE_PERMUTATION_SIZE
        get_kernel = torch_kernels.fill_small_permutation if is_small else torch_kernels.fill_large_permutation
        get_kernel()(self._state.twister, out)
        return out

    def get_state(self) -> NDArray[np.uint8]:
        """Return the bytes of `torch.Generator.get_state`. Pass them to its `set_state` through `torch.from_numpy`."""
        return torch_state.encode_state(self._state)

    def set_state(self, state: ArrayLike | bytes) -> None:
        """Restore `state`, the result of `get_state` of this class or of `torch.Generator`."""
        self._state = torch_state.decode_state(state)

    def __getstate__(self) -> bytes:
        return self.get_state().tobytes()

    def __setstate__(self, state: bytes) -> None:
        self.set_state(state)
