"""Casts between NumPy scalar types, typed as `int` and `float` for use in compiled code."""

from collections.abc import Callable
from typing import SupportsIndex, cast

import numpy as np

# Numba promotes a mix of uint64 and int64 to float64, so a constant that is combined with a word needs a cast too.
u64 = cast(Callable[[SupportsIndex], int], np.uint64)
u32 = cast(Callable[[int], int], np.uint32)
u16 = cast(Callable[[int], int], np.uint16)
u8 = cast(Callable[[int], int], np.uint8)
i64 = cast(Callable[[float], int], np.int64)
i32 = cast(Callable[[int], int], np.int32)
i16 = cast(Callable[[int], int], np.int16)
f64 = cast(Callable[[float], float], np.float64)
f32 = cast(Callable[[float], float], np.float32)
