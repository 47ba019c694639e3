"""The declaration of a univariate distribution: its sampler, parameters, output dtypes and support."""

import functools
import math
import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numba import types

from samebits.distributions.support import SupportPredicate, is_real
from samebits.jit.decorators import IntrinsicDefinition, JitFunction, NumbaType, intrinsic, jit_inline
from samebits.jit.numba_api import (
    IRBuilder,
    LlvmValue,
    LlvmValues,
    Signature,
    TargetContext,
    TypingContext,
    cgutils,
)

type Bounds = tuple[tuple[float, float], ...]

FLOAT64_MAX = sys.float_info.max
FLOAT64_MIN_SUBNORMAL = math.ulp(0.0)


class ParameterRange(NamedTuple):
    """A closed interval, its description in an error message, and the dtype in which the sampler takes it."""

    low: float
    high: float
    description: str
    dtype: type[np.generic] = np.float64


NUMBER = ParameterRange(-math.inf, math.inf, "a number")
FINITE = ParameterRange(-FLOAT64_MAX, FLOAT64_MAX, "a finite number")
NON_NEGATIVE = ParameterRange(0.0, FLOAT64_MAX, "a finite number >= 0")
POSITIVE = ParameterRange(FLOAT64_MIN_SUBNORMAL, FLOAT64_MAX, "a finite number > 0")
PROBABILITY = ParameterRange(0.0, 1.0, "a probability in [0, 1]")
COUNT = ParameterRange(0, math.inf, "an integer >= 0", np.int64)
WORD = ParameterRange(0, math.inf, "a uint64", np.uint64)


class OutputDtypes(NamedTuple):
    """The character codes of the dtypes that a distribution can fill, and their description in an error message."""

    codes: str
    description: str


FLOATS = OutputDtypes("df", "float64 or float32")
INT64 = OutputDtypes(np.dtype(np.int64).char + "q", "int64")
ANY_INTEGER = OutputDtypes("?" + np.typecodes["AllInteger"], "an integer type or bool")


@functools.cache
def get_integer_limits(dtype: np.dtype[np.generic]) -> tuple[int, int]:
    """Return the minimum and maximum of an integer or bool `dtype`."""
    return (0, 1) if dtype.kind == "b" else (np.iinfo(dtype.str).min, np.iinfo(dtype.str).max)


@jit_inline
def _accept_all(*parameters: float) -> bool:
    return True


class JointConstraint(NamedTuple):
    """A `jit_inline` predicate of all parameters, and the error to raise if it is false.

    `message` is a format string whose fields are parameter names.
    """

    predicate: Callable[..., bool] = _accept_all
    message: str = ""
    error: type[ValueError] = ValueError


@dataclass(frozen=True, eq=False)
class Distribution:
    sampler: JitFunction
    """`(context, *parameters) -> value`, written in `samebits.distributions.operations`."""
    parameters: dict[str, ParameterRange]
    constraint: JointConstraint = JointConstraint()  # noqa: RUF009
    output: OutputDtypes = FLOATS
    branch_free: bool = False
    """Whether a GPU thread should compute adjacent positions together, since they share a block."""
    float32: "Distribution | None" = None
    """The variant for float32 output. If it is None, the float64 value is rounded."""
    support: SupportPredicate = is_real
    """`(value, **parameters) -> is_possible`, as `samebits.distributions.support` describes."""
    uses_inversion: bool = False
    """Whether the sampler can call `sample_by_inversion` with constants that depend only on the parameters."""

    @property
    def identity(self) -> str:
        """A string that distinguishes this distribution in its kernels' cache keys."""
        functions = [
            f"{function.__module__}.{function.__qualname__}" for function in (self.sampler, self.constraint.predicate)
        ]
        return repr((functions, self.bounds))

    @functools.cached_property
    def dtypes(self) -> tuple[np.dtype[np.generic], ...]:
        return tuple(np.dtype(parameter_range.dtype) for parameter_range in self.parameters.values())

    @property
    def bounds(self) -> Bounds:
        return tuple(
            (float(parameter_range.low), float(parameter_range.high)) for parameter_range in self.parameters.values()
        )

    def get_variant(self, dtype: np.dtype[np.generic]) -> "Distribution":
        """Return the distribution whose sampler fills an output of `dtype`."""
        return self.float32 if self.float32 and dtype.char == "f" else self

    def create_parameter_error(self, parameters: Sequence[float]) -> ValueError:
        """Return the error for the scalar `parameters`, which `are_parameters_valid` has rejected."""
        for (name, parameter_range), value in zip(self.parameters.items(), parameters, strict=True):
            if not parameter_range.low <= value <= parameter_range.high:
                return ValueError(f"expected {parameter_range.description}, got {name}={value!r}")
        return self.constraint.error(
            self.constraint.message.format(**dict(zip(self.parameters, parameters, strict=True)))
        )


def with_float32_kernel(
    sampler: JitFunction,
    sampler_32: JitFunction,
    parameters: dict[str, ParameterRange],
    support: SupportPredicate = is_real,
) -> Distribution:
    """Return a branch-free distribution that uses `sampler` for float64 and `sampler_32` for float32."""
    float32 = Distribution(sampler_32, parameters, branch_free=True)
    return Distribution(sampler, parameters, branch_free=True, float32=float32, support=support)


@intrinsic
def _are_within_bounds(typing_context: TypingContext, bounds: NumbaType, parameters: NumbaType) -> IntrinsicDefinition:
    def codegen(context: TargetContext, builder: IRBuilder, signature: Signature, values: LlvmValues) -> LlvmValue:
        is_inside = cgutils.true_bit
        for index, numba_type in enumerate(parameters):
            value = context.cast(builder, builder.extract_value(values[1], index), numba_type, types.float64)
            for side, comparison in enumerate((">=", "<=")):
                bound = builder.extract_value(values[0], [index, side])
                is_inside = builder.and_(is_inside, builder.fcmp_ordered(comparison, value, bound))
        return is_inside

    return types.boolean(bounds, parameters), codegen


@jit_inline
def are_parameters_valid(bounds: Bounds, predicate: Callable[..., bool], parameters: tuple[float, ...]) -> bool:
    """Return whether `parameters` are within their `bounds`, which excludes NaN, and satisfy `predicate`."""
    return bool(_are_within_bounds(bounds, parameters) & predicate(*parameters))
