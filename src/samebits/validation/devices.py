"""Resolve a device to its backend."""

import re
import warnings

from samebits.backends.cpu.backend import Cpu
from samebits.backends.protocol import Backend
from samebits.validation.arrays import is_on_gpu, is_tensor
from samebits.validation.scalars import format_value


def _parse_gpu_index(device: object) -> int | None:
    match = re.fullmatch(r"cpu|cuda(?::([0-9]{1,4}))?", str(device))
    if not match:
        raise ValueError(f"expected 'cpu', 'cuda' or 'cuda:N', got device={format_value(device)}")
    return None if match[0] == "cpu" else int(match[1] or 0)


def get_backend(device: object, threads: int | None) -> Backend:
    """Return the backend of `device`, a name or a `torch.device`. `threads` limits the threads of the CPU backend."""
    index = _parse_gpu_index(device)
    if index is None:
        return Cpu(threads)
    from samebits.backends.cuda.backend import get_gpu

    return get_gpu(index)


def get_backends(device: object, threads: int | None) -> tuple[Cpu, Backend]:
    """Return the CPU backend and that of `device`. For "cpu" they are the same object."""
    cpu = Cpu(threads)
    return cpu, cpu if device == "cpu" or _parse_gpu_index(device) is None else get_backend(device, threads)


def restore_backends(device: object, threads: int | None) -> tuple[Cpu, Backend]:
    """As `get_backends`, for a saved object. If this machine lacks `device`, warn and use the CPU."""
    _parse_gpu_index(device)
    try:
        return get_backends(device, threads)
    except (RuntimeError, ValueError) as error:
        warnings.warn(f"using the CPU instead of {device}, with the same values: {error}", RuntimeWarning, stacklevel=3)
        return get_backends("cpu", threads)


def get_array_backend(array: object) -> Backend:
    """Return the backend of the GPU that holds `array`, or the CPU's for a host array or if CuPy is missing."""
    if is_on_gpu(array):
        index = array.device.index if is_tensor(array) else getattr(getattr(array, "device", None), "id", 0)
        try:
            return get_backend(f"cuda:{index}", None)
        except RuntimeError:
            pass  # The caller copies the array to the host.
    return Cpu(None)
