"""Draw inside your own `@numba.njit` or `@cuda.jit` code.

    stream = rng.reserve(n)
    samebits.kernel.normal(stream, i, 0.0, 1.0)  # in the kernel: equals rng.normal(0.0, 1.0, n)[i]

Every univariate method is here, as `name(stream, i, parameters..., dtype=None)`. An argument of the wrong type is a
`TypingError`. A kernel cannot raise at run time, so an invalid parameter, or an `i` outside the reservation, returns
NaN for a float, -1 for a signed integer, and 0 or False otherwise. `integers` returns `low`.

`mul`, `div`, `fma` and `sqrt` round in the same way on every target, for your own arithmetic.
"""

# mypy: disable-error-code="empty-body"

import functools
import inspect
import math
from collections.abc import Callable
from typing import Any, cast

import numba
import numpy as np
from numba import types
from numpy.typing import NDArray

from samebits.backends.cpu.kernels.read_ahead import Window, emit_window, get_window_type, sample_with_read_ahead
from samebits.distributions.base import Bounds, Distribution, are_parameters_valid, get_integer_limits
from samebits.distributions.integers import SIGNED, UNSIGNED, sample_integer
from samebits.distributions.operations import StreamLocation
from samebits.distributions.registry import UNIVARIATE_METHODS
from samebits.engines.counter_layout import derive_child_stream
from samebits.engines.reserved import (
    RESERVATION_CLASSES,
    Reservation,
    get_reserved_engine,
    get_reserved_stream,
    reserve_all_positions,
)
from samebits.engines.streams import as_uint64_stream
from samebits.jit.casts import i64, u64
from samebits.jit.compiler import Kernel, create_dispatcher
from samebits.jit.compiler_thread import run_compiler
from samebits.jit.decorators import (
    IntrinsicDefinition,
    JitFunction,
    NumbaType,
    emit_call,
    is_named_tuple_type,
    jit_inline,
    overload,
)
from samebits.jit.linking import register_cpu_intrinsic
from samebits.jit.numba_api import (
    IRBuilder,
    LlvmValue,
    LlvmValues,
    Signature,
    TargetContext,
    TypingContext,
    TypingError,
    as_dtype,
)
from samebits.math import primitives
from samebits.math.primitives import cast_like
from samebits.sampling import feistel, vitter
from samebits.sampling.definitions import derive_substream
from samebits.validation.outputs import validate_dtype

__all__ = ["bijection", "child", "div", "fma", "mul", "sample_into", "sqrt", *UNIVARIATE_METHODS]

type Integer = int | np.integer
type Real = float | np.floating | np.integer
type Float = float | np.floating
type IndexVector = NDArray[np.integer]
type DType = type[np.generic] | np.dtype[np.generic] | None
type _ArgumentTypes = dict[str, NumbaType]
type _SelectVariant = Callable[[_ArgumentTypes], tuple[Distribution, np.dtype[np.generic]]]
"""Returns the distribution and the dtype of the array kernel that has the values of a call."""

_TYPE_CHECKS: dict[object, tuple[str, Callable[[NumbaType], bool]]] = {
    Reservation: (
        "a result of Generator.reserve or kernel.child",
        lambda t: any(is_named_tuple_type(t, cls) for cls in RESERVATION_CLASSES),
    ),
    Integer: ("an integer", lambda t: isinstance(t, types.Integer | types.Boolean)),
    Integer | None: ("an integer or None", lambda t: isinstance(t, types.Integer | types.Boolean | types.NoneType)),
    Real: ("a real number", lambda t: isinstance(t, types.Float | types.Integer | types.Boolean)),
    Float: ("a float", lambda t: isinstance(t, types.Float)),
    IndexVector: (
        "a one-dimensional array of integers",
        lambda t: isinstance(getattr(t, "dtype", None), types.Integer) and getattr(t, "ndim", 1) == 1,
    ),
    DType: ("a NumPy type such as np.float32", lambda t: isinstance(t, types.DTypeSpec | types.NoneType)),
}
"""By the annotation of a parameter: the description and the predicate of the Numba types that it accepts."""


def _check_argument_types(call: inspect.BoundArguments) -> _ArgumentTypes:
    """Return the Numba types of `call` by parameter name, with defaults. Raise TypingError if one is not accepted."""
    argument_types = {}
    for name, parameter in call.signature.parameters.items():
        numba_type = call.arguments.get(name, types.Omitted(parameter.default))
        numba_type = numba.typeof(numba_type.value) if isinstance(numba_type, types.Omitted) else numba_type
        if parameter.annotation in _TYPE_CHECKS:
            description, is_accepted = _TYPE_CHECKS[parameter.annotation]
            if not is_accepted(numba_type.type if isinstance(numba_type, types.Optional) else numba_type):
                raise TypingError(f"expected {description}, got {name} of type {numba_type}")
        argument_types[name] = numba_type
    return argument_types


@functools.cache
def _compile_call(function: JitFunction, tuple_type: NumbaType) -> tuple[Kernel, NumbaType]:
    """Return a kernel that calls `function` with a tuple of arguments of `tuple_type`, and its return type."""

    def build() -> tuple[Kernel, NumbaType]:
        dispatcher = create_dispatcher(lambda arguments: function(*arguments))
        dispatcher.compile((tuple_type,))
        dispatcher.disable_compile()
        return dispatcher, dispatcher.nopython_signatures[0].return_type

    return run_compiler(build)


def _is_window(numba_type: NumbaType) -> bool:
    return isinstance(numba_type, types.NoneType) or is_named_tuple_type(numba_type, Window)


def _register_read_ahead(function: JitFunction, select_variant: _SelectVariant) -> None:
    """On the CPU, give each call site of the exported `function` a `Window`, as an additional last argument."""
    declared = inspect.signature(function)

    def define_call(
        typing_context: TypingContext, /, *arguments: NumbaType, **keywords: NumbaType
    ) -> IntrinsicDefinition | None:
        if len(arguments) > len(declared.parameters):
            return None
        argument_types = _check_argument_types(declared.bind(*arguments, **keywords))
        stream_type, function_type = argument_types["stream"], typing_context.resolve_value_type(function)
        engine = get_reserved_engine(stream_type.type if isinstance(stream_type, types.Optional) else stream_type)
        all_types = (*argument_types.values(), get_window_type(engine, *select_variant(argument_types)))

        def codegen(context: TargetContext, builder: IRBuilder, signature: Signature, values: LlvmValues) -> LlvmValue:
            # The key is every argument but the second, `i`.
            key = context.get_arg_packer((stream_type, *all_types[2:-1])).as_arguments(
                builder, (values[0], *values[2:])
            )
            window = emit_window(context, builder, all_types[-1], key)
            return emit_call(context, builder, function_type, all_types, [*values, window])

        return typing_context.resolve_function_type(function_type, all_types, {}).return_type(*all_types[:-1]), codegen

    context_parameter = inspect.Parameter("typing_context", inspect.Parameter.POSITIONAL_ONLY)
    define_call.__signature__ = inspect.Signature([context_parameter, *declared.parameters.values()])  # type: ignore[attr-defined]
    register_cpu_intrinsic(function, define_call)


def _export[F: JitFunction](
    function: F,
    specialize: Callable[[_ArgumentTypes], JitFunction] | None = None,
    select_variant: _SelectVariant | None = None,
) -> F:
    """Make `function` callable from compiled code and from Python, with the type checks of its annotations.

    The implementation is the body of `function`, or the result of `specialize` for the argument types. With
    `select_variant`, it reads ahead on the CPU.
    """
    signature = inspect.signature(function)

    @functools.wraps(function)
    def call_from_python(*arguments: Any, **keywords: Any) -> object:
        call = signature.bind(*arguments, **keywords)
        call.apply_defaults()
        values = tuple(as_uint64_stream(x) if isinstance(x, RESERVATION_CLASSES) else x for x in call.args)
        values += (None,) if select_variant else ()  # A single draw needs no window.
        compiled, return_type = _compile_call(call_from_python, numba.typeof(values))
        return np.float32(compiled(values)) if return_type == types.float32 else compiled(values)

    if select_variant:
        _register_read_ahead(call_from_python, select_variant)

    @overload(call_from_python)
    def select_implementation(*arguments: NumbaType, **keywords: NumbaType) -> JitFunction:
        if select_variant and len(arguments) == len(signature.parameters) + 1 and _is_window(arguments[-1]):
            arguments = arguments[:-1]
        argument_types = _check_argument_types(signature.bind(*arguments, **keywords))
        return specialize(argument_types) if specialize else function

    return cast(F, call_from_python)


def _define_like(declaration: JitFunction, expression: str, suffix: str = "", **constants: object) -> JitFunction:
    """Return a function that evaluates `expression`, with the parameters of `declaration` and the globals `constants`.

    Numba binds keywords and defaults by a function's code object, so the parameter list has to be source code.
    `suffix` is appended to it.
    """
    parameters = inspect.signature(declaration).parameters.values()
    parameter_list = ", ".join(str(parameter.replace(annotation=parameter.empty)) for parameter in parameters)
    namespace = globals() | constants
    exec(f"def {declaration.__name__}({parameter_list}{suffix}): return {expression}", namespace)
    return cast(JitFunction, namespace[declaration.__name__])


def _resolve_dtype(method: str, dtype_type: NumbaType) -> np.dtype[np.generic]:
    """Return the output dtype of `method`, given the Numba type of its `dtype` argument."""
    entry = UNIVARIATE_METHODS[method]
    if isinstance(dtype_type, types.NoneType):
        return np.dtype(entry.default_dtype)
    try:
        return validate_dtype(as_dtype(dtype_type.dtype), entry.distribution.output)
    except TypeError as error:
        raise TypingError(str(error)) from None


@jit_inline
def _locate(stream: Reservation, i: Integer) -> tuple[StreamLocation, bool]:
    """Return the location of position `i` of `stream`, and whether that position is reserved."""
    location = StreamLocation(get_reserved_stream(stream), u64(stream.first) + u64(i), u64(0))
    return location, bool((i >= 0) & (u64(i) < u64(stream.size)))


@jit_inline
def _draw[T](
    sampler: JitFunction,
    bounds: Bounds,
    predicate: JitFunction,
    invalid_result: T,
    stream: Reservation,
    i: Integer,
    parameters: tuple[float, ...],
    window: Window | None,
) -> T:
    location, is_reserved = _locate(stream, i)
    if is_reserved & are_parameters_valid(bounds, predicate, parameters):
        return cast_like(invalid_result, sample_with_read_ahead(window, sampler, location, parameters))
    return invalid_result


def _export_distribution[F: JitFunction](declaration: F, *, reads_ahead: bool = False) -> F:
    """Implement `declaration` by the registry entry of the same name."""
    entry = UNIVARIATE_METHODS[declaration.__name__]
    declaration.__doc__ = f"Return the variate of `Generator.{entry.method}` at position `i` of `stream`."
    casts = "".join(f"cast_like(prototypes[{index}], {name}), " for index, name in enumerate(entry.parameter_names))

    def select_variant(argument_types: _ArgumentTypes) -> tuple[Distribution, np.dtype[np.generic]]:
        dtype = _resolve_dtype(entry.method, argument_types["dtype"])
        return entry.distribution.get_variant(dtype), dtype

    def specialize(argument_types: _ArgumentTypes) -> JitFunction:
        distribution, dtype = select_variant(argument_types)
        return _define_like(
            declaration,
            f"_draw(sampler, bounds, predicate, invalid_result, stream, i, ({casts}), window)",
            ", window=None",
            sampler=distribution.sampler,
            bounds=distribution.bounds,
            predicate=distribution.constraint.predicate,
            invalid_result=dtype.type({"f": math.nan, "i": -1}.get(dtype.kind, 0)),
            prototypes=tuple(parameter_dtype.type(0) for parameter_dtype in distribution.dtypes),
        )

    return _export(declaration, specialize, select_variant if reads_ahead else None)


def _export_with_read_ahead[F: JitFunction](declaration: F) -> F:
    """As `_export_distribution`, for a sampler that would prevent the vectorization of the caller's loop anyway."""
    return _export_distribution(declaration, reads_ahead=True)


@jit_inline
def _is_in_range(value: int, minimum: int, maximum: int) -> bool:
    """Compare exactly, for `value` of any integer type. Numba would compare int64 with uint64 as float64."""
    return i64(value) >= i64(minimum) if value < 0 else u64(value) <= u64(maximum)


@jit_inline
def _draw_integer(
    minimum: int, maximum: int, stream: Reservation, i: int, low: int, high: int, endpoint: bool, window: Window | None
) -> int:
    """Return an integer in the type of `minimum` and `maximum`, which are the limits of the output dtype."""
    location, is_reserved = _locate(stream, i)
    if not _is_in_range(low, minimum, maximum):
        return minimum if low < 0 else maximum
    first, bound = cast_like(minimum, low), cast_like(minimum, high)
    if _is_in_range(high, minimum, maximum):
        is_valid = first <= bound if endpoint else first < bound
    else:
        is_valid = not endpoint and high > 0 and u64(high) - u64(1) == u64(maximum)
    if is_reserved and is_valid:
        parameters = first, bound, cast_like(minimum, not endpoint)
        return cast_like(minimum, sample_with_read_ahead(window, sample_integer, location, parameters))
    return first


def _select_integers_variant(argument_types: _ArgumentTypes) -> tuple[Distribution, np.dtype[np.generic]]:
    distribution = UNSIGNED if _resolve_dtype("integers", argument_types["dtype"]).kind == "u" else SIGNED
    return distribution, distribution.dtypes[0]


def _specialize_integers(argument_types: _ArgumentTypes) -> JitFunction:
    dtype, widen = _resolve_dtype("integers", argument_types["dtype"]), _select_integers_variant(argument_types)[1].type
    minimum, maximum = map(widen, get_integer_limits(dtype))
    bounds = "0, low" if isinstance(argument_types["high"], types.NoneType) else "low, high"
    expression = f"cast_like(prototype, _draw_integer(minimum, maximum, stream, i, {bounds}, endpoint, window))"
    return _define_like(
        integers, expression, ", window=None", prototype=dtype.type(0), minimum=minimum, maximum=maximum
    )


def integers(
    stream: Reservation,
    i: Integer,
    low: Integer,
    high: Integer | None = None,
    dtype: DType = None,
    endpoint: bool = False,
) -> int:
    """Return the variate of `Generator.integers` at position `i` of `stream`.

    If the range is empty or does not fit `dtype`, return `low`, clamped to the limits of `dtype`.
    """


integers = _export(integers, _specialize_integers, _select_integers_variant)


@_export
def child(stream: Reservation, label: Integer) -> Reservation:
    """Return the reservation of all positions of `rng.child(label)`."""
    return reserve_all_positions(derive_child_stream(get_reserved_stream(stream), label))  # type: ignore[no-any-return, arg-type]


def _specialize_sample_into(argument_types: _ArgumentTypes) -> JitFunction:
    max_size = min(get_integer_limits(as_dtype(argument_types["out"].dtype))[1] + 1, 2**63)
    return _define_like(sample_into, "_fill_sample(stream, i, n, out, max_size)", max_size=u64(max_size))


@jit_inline
def _fill_sample(stream: Reservation, i: int, n: int, out: NDArray[np.int64], max_size: int) -> None:
    location, is_reserved = _locate(stream, i)
    if is_reserved and n >= 0 and u64(len(out)) <= u64(n) <= max_size:
        vitter.sample_into(derive_substream(location.stream, location.position), n, out)
    else:
        for index in range(len(out)):
            out[index] = -1


def sample_into(stream: Reservation, i: Integer, n: Integer, out: IndexVector) -> None:
    """Fill `out` with the `iter_sample(n, len(out))` of position `i` of `stream`.

    If n < len(out), or n - 1 does not fit `out.dtype`, fill it with -1, which is the maximum of an unsigned dtype.
    """


sample_into = _export(sample_into, _specialize_sample_into)


@_export
def bijection(stream: Reservation, i: Integer, n: Integer, index: Integer, inverse: bool = False) -> int:
    """Return `bijection(n)[index]` for position `i` of `stream`, or its inverse. It is -1 unless 0 <= index < n."""
    location, is_reserved = _locate(stream, i)
    if not (is_reserved and n > 0 and u64(index) < u64(n) <= u64(1) << u64(63)):
        return -1
    substream = derive_substream(location.stream, location.position)
    return i64(feistel.permute_index(substream, u64(n), u64(index), inverse))


@_export
def mul(a: Float, b: Float) -> float:
    """Return a * b, rounded once and never fused with a sum. The operands have the same float type."""
    return primitives.mul(a, b)


@_export
def div(a: Float, b: Float) -> float:
    """Return a / b, correctly rounded. The operands have the same float type."""
    return primitives.div(a, b)


@_export
def fma(a: Float, b: Float, c: Float) -> float:
    """Return a * b + c, rounded once. The operands have the same float type."""
    return primitives.fma(a, b, c)


@_export
def sqrt(x: Float) -> float:
    """Return the square root of `x`, correctly rounded."""
    return primitives.sqrt(x)


@_export_distribution
def random(stream: Reservation, i: Integer, dtype: DType = None) -> float: ...
@_export_distribution
def uniform(stream: Reservation, i: Integer, low: Real = 0.0, high: Real = 1.0, dtype: DType = None) -> float: ...
@_export_distribution
def standard_normal(stream: Reservation, i: Integer, dtype: DType = None) -> float: ...
@_export_distribution
def normal(stream: Reservation, i: Integer, loc: Real = 0.0, scale: Real = 1.0, dtype: DType = None) -> float: ...
@_export_distribution
def standard_exponential(stream: Reservation, i: Integer, dtype: DType = None) -> float: ...
@_export_distribution
def exponential(stream: Reservation, i: Integer, scale: Real = 1.0, dtype: DType = None) -> float: ...
@_export_with_read_ahead
def standard_gamma(stream: Reservation, i: Integer, shape: Real, dtype: DType = None) -> float: ...
@_export_with_read_ahead
def gamma(stream: Reservation, i: Integer, shape: Real, scale: Real = 1.0, dtype: DType = None) -> float: ...
@_export_with_read_ahead
def log_gamma(stream: Reservation, i: Integer, shape: Real, dtype: DType = None) -> float: ...
@_export_with_read_ahead
def chisquare(stream: Reservation, i: Integer, df: Real, dtype: DType = None) -> float: ...
@_export_with_read_ahead
def beta(stream: Reservation, i: Integer, a: Real, b: Real, dtype: DType = None) -> float: ...
@_export_with_read_ahead
def f(stream: Reservation, i: Integer, dfnum: Real, dfden: Real, dtype: DType = None) -> float: ...
@_export_with_read_ahead
def noncentral_chisquare(stream: Reservation, i: Integer, df: Real, nonc: Real, dtype: DType = None) -> float: ...
@_export_with_read_ahead
def noncentral_f(
    stream: Reservation, i: Integer, dfnum: Real, dfden: Real, nonc: Real, dtype: DType = None
) -> float: ...
@_export_distribution
def standard_t(stream: Reservation, i: Integer, df: Real, dtype: DType = None) -> float: ...
@_export_distribution
def standard_cauchy(stream: Reservation, i: Integer, dtype: DType = None) -> float: ...
@_export_distribution
def laplace(stream: Reservation, i: Integer, loc: Real = 0.0, scale: Real = 1.0, dtype: DType = None) -> float: ...
@_export_distribution
def logistic(stream: Reservation, i: Integer, loc: Real = 0.0, scale: Real = 1.0, dtype: DType = None) -> float: ...
@_export_distribution
def gumbel(stream: Reservation, i: Integer, loc: Real = 0.0, scale: Real = 1.0, dtype: DType = None) -> float: ...
@_export_distribution
def lognormal(stream: Reservation, i: Integer, mean: Real = 0.0, sigma: Real = 1.0, dtype: DType = None) -> float: ...
@_export_distribution
def rayleigh(stream: Reservation, i: Integer, scale: Real = 1.0, dtype: DType = None) -> float: ...
@_export_distribution
def pareto(stream: Reservation, i: Integer, a: Real, dtype: DType = None) -> float: ...
@_export_distribution
def power(stream: Reservation, i: Integer, a: Real, dtype: DType = None) -> float: ...
@_export_distribution
def weibull(stream: Reservation, i: Integer, a: Real, dtype: DType = None) -> float: ...
@_export_with_read_ahead
def wald(stream: Reservation, i: Integer, mean: Real, scale: Real, dtype: DType = None) -> float: ...
@_export_with_read_ahead
def triangular(stream: Reservation, i: Integer, left: Real, mode: Real, right: Real, dtype: DType = None) -> float: ...
@_export_with_read_ahead
def vonmises(stream: Reservation, i: Integer, mu: Real, kappa: Real, dtype: DType = None) -> float: ...
@_export_with_read_ahead
def truncated_normal(
    stream: Reservation, i: Integer, lower: Real, upper: Real, loc: Real = 0.0, scale: Real = 1.0, dtype: DType = None
) -> float: ...
@_export_distribution
def bernoulli(stream: Reservation, i: Integer, p: Real, dtype: DType = None) -> bool: ...
@_export_with_read_ahead
def binomial(stream: Reservation, i: Integer, n: Integer, p: Real, dtype: DType = None) -> int: ...
@_export_with_read_ahead
def poisson(stream: Reservation, i: Integer, lam: Real = 1.0, dtype: DType = None) -> int: ...
@_export_with_read_ahead
def negative_binomial(stream: Reservation, i: Integer, n: Real, p: Real, dtype: DType = None) -> int: ...
@_export_with_read_ahead
def hypergeometric(
    stream: Reservation, i: Integer, ngood: Integer, nbad: Integer, nsample: Integer, dtype: DType = None
) -> int: ...
@_export_distribution
def geometric(stream: Reservation, i: Integer, p: Real, dtype: DType = None) -> int: ...
@_export_with_read_ahead
def logseries(stream: Reservation, i: Integer, p: Real, dtype: DType = None) -> int: ...
@_export_with_read_ahead
def zipf(stream: Reservation, i: Integer, a: Real, dtype: DType = None) -> int: ...
