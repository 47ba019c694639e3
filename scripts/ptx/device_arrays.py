"""A stand-in for CuPy on host memory. Like CuPy, it never mixes with NumPy arrays or converts to one implicitly."""

import functools
from dataclasses import dataclass
from types import SimpleNamespace

import numpy as np

_ATTRIBUTES = "T dtype itemsize nbytes ndim shape size strides"
_METHODS = """all any argmax argmin argsort astype copy cumsum diagonal fill flatten max min nonzero ravel reshape
searchsorted squeeze sum swapaxes take transpose view"""
_FUNCTIONS = """abs append arange argmin argsort ascontiguousarray broadcast_to concatenate count_nonzero diff empty
empty_like flatnonzero floor full isfinite isnan maximum may_share_memory minimum moveaxis ones sort stack take
take_along_axis tile subtract triu unique where zeros"""


@dataclass
class Counters:
    launch_count: int = 0
    wait_count: int = 0
    bytes_to_host: int = 0


COUNTERS = Counters()


def _unwrap(value, allows_host_arrays=False):
    if isinstance(value, DeviceArray):
        return value.memory
    if isinstance(value, np.ndarray) and value.ndim and not allows_host_arrays:
        raise TypeError("Unsupported type <class 'numpy.ndarray'>")
    if type(value) in (list, tuple):
        return type(value)(_unwrap(item, allows_host_arrays) for item in value)
    return value


def _wrap(value):
    if type(value) is tuple:
        return tuple(map(_wrap, value))
    return DeviceArray(np.asarray(value)) if isinstance(value, np.ndarray | np.generic) else value


def _call(function, /, *arguments, **keywords):
    if not {"where", "initial"}.isdisjoint(keywords):
        raise TypeError(f"CuPy's {function.__name__} takes neither where nor initial")
    with np.errstate(all="ignore"):
        return _wrap(function(*_unwrap(arguments), **{name: _unwrap(value) for name, value in keywords.items()}))


class DeviceArray(np.lib.mixins.NDArrayOperatorsMixin):
    __cuda_array_interface__ = None

    def __init__(self, memory):
        if memory.dtype.kind not in "biufc" or not memory.dtype.isnative or memory.dtype == np.longdouble:
            raise ValueError(f"Unsupported dtype {memory.dtype}")
        self.memory = memory

    def __getattr__(self, name):
        if name in _METHODS.split():
            return functools.partial(_call, getattr(self.memory, name))
        if name in _ATTRIBUTES.split():
            return _wrap(getattr(self.memory, name))
        raise AttributeError(f"a CuPy array has no attribute {name!r}")

    @property
    def data(self):
        return SimpleNamespace(ptr=self.memory.ctypes.data)

    @property
    def flags(self):
        return SimpleNamespace(c_contiguous=self.memory.flags.c_contiguous, f_contiguous=self.memory.flags.f_contiguous)

    def __array_ufunc__(self, ufunc, method, *inputs, **keywords):
        return _call(ufunc, *inputs, **keywords) if method == "__call__" else NotImplemented

    def __array_function__(self, function, types, arguments, keywords):
        return _call(function, *arguments, **keywords)

    def __array__(self, dtype=None, copy=None):
        raise TypeError("Implicit conversion to a NumPy array is not allowed")

    def __getitem__(self, key):
        indices = _unwrap(key if isinstance(key, tuple) else (key,), allows_host_arrays=True)
        return _wrap(self.memory[indices if any(index is ... for index in indices) else (*indices, ...)])

    def __setitem__(self, key, value):
        self.memory[_unwrap(key, allows_host_arrays=True)] = _unwrap(value)

    def __len__(self):
        return len(self.memory)

    def __iter__(self):
        return (self[index] for index in range(len(self)))

    def __copy__(self):
        return self.copy()

    def __reduce__(self):
        return DeviceArray, (self.memory,)

    def get(self):
        COUNTERS.wait_count += 1
        COUNTERS.bytes_to_host += self.memory.nbytes
        return self.memory.copy()

    def item(self):
        return self.get().item()

    def tolist(self):
        return self.get().tolist()

    def __bool__(self):
        return bool(self.get())

    def __int__(self):
        return int(self.get())

    def __float__(self):
        return float(self.get())


def _asarray(value, dtype=None, order=None):
    if isinstance(value, DeviceArray):
        return DeviceArray(np.asarray(value.memory, dtype, order))
    return DeviceArray(np.array(value, dtype, order=order or "K"))


XP = SimpleNamespace(
    ndarray=DeviceArray,
    asarray=_asarray,
    array=lambda value, dtype=None, order="K": _asarray(value, dtype).copy(order),
    **{name: functools.partial(_call, getattr(np, name)) for name in _FUNCTIONS.split()},
)
