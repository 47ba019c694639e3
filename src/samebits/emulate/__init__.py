"""The random streams of other libraries, including their biases: libstdc++, libc++ and PyTorch on the CPU."""

from samebits.emulate.engines import MT19937, MT19937_64, Engine, MinstdRand, MinstdRand0, TvmEngine
from samebits.emulate.libcxx import Libcxx
from samebits.emulate.libstdcxx import Libstdcxx
from samebits.emulate.torch_generator import TorchGenerator

__all__ = [
    "MT19937",
    "MT19937_64",
    "Engine",
    "Libcxx",
    "Libstdcxx",
    "MinstdRand",
    "MinstdRand0",
    "TorchGenerator",
    "TvmEngine",
]
