"""The code that only a GPU can run: CuPy's devices, streams, memory and kernel launches."""

import contextlib
import sys
from collections.abc import Callable, Iterator
from typing import Any, Protocol

import numpy as np

from samebits.backends.protocol import Array

BLOCK_SIZE = 256
type Launch = Callable[[int, bytes], None]
"""`(block_count, parameters)` queues a kernel on the current stream. Each parameter takes 8 bytes."""


class ArrayModule(Protocol):
    """The functions of CuPy, which has no type stubs."""

    def __getattr__(self, name: str) -> Callable[..., Array]: ...


class Runtime:
    """One GPU. Work is queued on CuPy's current stream."""

    def __init__(self, index: int) -> None:
        try:
            import cupy

            device_count = cupy.cuda.runtime.getDeviceCount()
        except (ImportError, RuntimeError) as error:
            raise RuntimeError(
                f"device='cuda' is not available ({error}): install samebits with its extra [cuda], on a machine with "
                "an NVIDIA GPU and its driver"
            ) from error
        if index >= device_count:
            raise ValueError(f"expected one of this machine's {device_count} GPUs, got device='cuda:{index}'")
        device = cupy.cuda.Device(index)
        self.xp, self.index = cupy, index
        self.capability: tuple[int, int] = divmod(int(device.compute_capability), 10)
        self.multiprocessor_count: int = device.attributes["MultiProcessorCount"]
        self.get_current_index: Callable[[], int] = cupy.cuda.runtime.getDevice

    def activate(self, arrays: tuple[object, ...]) -> contextlib.AbstractContextManager[object] | None:
        """Return a context that makes this GPU current, or None if it already is.

        If a CUDA tensor is among `arrays`, the context also orders the work with PyTorch's current stream.
        """
        if torch := sys.modules.get("torch"):
            for array in arrays:
                if isinstance(array, torch.Tensor) and array.is_cuda:
                    return self._order_with(torch.cuda.current_stream(self.index))
        return None if self.get_current_index() == self.index else self.xp.cuda.Device(self.index)

    @contextlib.contextmanager
    def _order_with(self, torch_stream: Any) -> Iterator[None]:
        with self.xp.cuda.Device(self.index):
            stream = self.xp.cuda.get_current_stream()
            if torch_stream.cuda_stream == stream.ptr:
                yield
                return
            foreign_stream = self.xp.cuda.Stream.from_external(torch_stream)
            stream.wait_event(foreign_stream.record())
            try:
                yield
            finally:
                foreign_stream.wait_event(stream.record())

    def get_stream_handle(self) -> int:
        handle: int = self.xp.cuda.get_current_stream().ptr
        return handle

    def view(self, array: Any) -> Array:
        """Return a CuPy array that shares the memory of a GPU array. `asarray` would copy one from another GPU."""
        device = getattr(array, "device", None)
        if getattr(device, "id", getattr(device, "index", self.index)) != self.index:
            raise ValueError(f"expected an array on cuda:{self.index}, the generator's device, got one on {device}")
        view: Array = self.xp.asarray(array)
        return view

    def load_kernel(self, name: str, get_ptx: Callable[[], str], get_cubin: Callable[[], bytes]) -> Launch:
        """Load the kernel with the entry point `name`. An emulator reads its PTX, and the hardware its cubin."""
        module = self.xp.cuda.Module()
        module.load(get_cubin())
        function = module.get_function(name)

        def launch(block_count: int, parameters: bytes) -> None:
            function((block_count,), (BLOCK_SIZE,), tuple(np.frombuffer(parameters, np.uint64)))

        return launch
