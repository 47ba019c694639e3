"""The names of Numba's internals that other layers use, and the types of the arguments of an intrinsic."""

from collections.abc import Sequence

from llvmlite import ir
from numba.core import base, cgutils, typing
from numba.core.errors import TypingError
from numba.core.typing.typeof import typeof_impl
from numba.np.numpy_support import as_dtype

__all__ = [
    "IRBuilder",
    "LlvmType",
    "LlvmValue",
    "LlvmValues",
    "Signature",
    "TargetContext",
    "TypingContext",
    "TypingError",
    "as_dtype",
    "cgutils",
    "typeof_impl",
]

# An intrinsic is `(TypingContext, *NumbaType) -> (Signature, codegen)`, and its `codegen` is
# `(TargetContext, IRBuilder, Signature, LlvmValues) -> LlvmValue`.
type TypingContext = typing.BaseContext
type TargetContext = base.BaseContext
type Signature = typing.Signature
type IRBuilder = ir.IRBuilder
type LlvmType = ir.Type
type LlvmValue = ir.Value
type LlvmValues = Sequence[LlvmValue]
