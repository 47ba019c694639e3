"""Classify every operator that PyTorch tags as seeded, and register the kernels for each class."""

import contextlib
import enum
import functools
import warnings
from collections.abc import Iterator

import torch

from samebits.torch.override import dropout, sampling_operators, scalar_operators, tensor_operators, unfused
from samebits.torch.override.dynamo import hide_from_dynamo
from samebits.torch.override.guards import (
    check_not_capturing,
    create_fused_kernel,
    create_rejecting_kernel,
    get_argument_indices,
)
from samebits.torch.override.originals import Kernel, check_with_original, save_original

KERNELS = scalar_operators.KERNELS | tensor_operators.KERNELS | sampling_operators.KERNELS | dropout.KERNELS
"""By ATen name. They run below autograd, on the CPU and on CUDA."""
_COMPOSITE_KERNELS = dropout.COMPOSITE_KERNELS | unfused.COMPOSITE_KERNELS
"""They run above autograd, on any device, and select the operators that a call decomposes into."""
_CUDA_ONLY_NAMES = {"_fused_dropout"}
_UNCHECKED_VALUE_NAMES = {"binomial", "_standard_gamma", "_sample_dirichlet"}
"""PyTorch's kernels of these check only dtypes, and an invalid value could keep a rejection loop from ending."""

_DECOMPOSED_FAMILIES = frozenset(
    """_fused_dropout _sample_dirichlet _scaled_dot_product_attention_math _standard_gamma alpha_dropout alpha_dropout_
    bernoulli binomial cauchy dropout dropout_ exponential feature_alpha_dropout feature_alpha_dropout_ feature_dropout
    feature_dropout_ geometric gru log_normal lstm native_dropout normal normal_functional poisson rand rand_like
    randint randint_like randn randn_like random randperm rnn_relu rnn_tanh rrelu rrelu_ rrelu_with_noise_functional
    scaled_dot_product_attention uniform""".split()  # noqa: SIM905
)
"""Each overload of these in `aten` or `prims` that has no CPU or CUDA kernel calls replaced operators."""
_DETERMINISTIC_FAMILIES = frozenset(
    """_cudnn_attention_backward _cudnn_attention_forward_no_dropout_inplace _fused_sdp_choice
    _nested_tensor_softmax_with_shape _scaled_dot_product_cudnn_attention_backward
    _scaled_dot_product_efficient_attention_backward""".split()  # noqa: SIM905
)
"""These carry the tag, but read no generator."""
_SUPPORTED_KEYS = ("CPU", "CUDA")
_OTHER_DEVICE_KEYS = ("HIP", "HPU", "IPU", "Lazy", "MPS", "MTIA", "PrivateUse1", "VE", "XLA", "XPU")


class Treatment(enum.Enum):
    REPLACED = enum.auto()
    DECOMPOSED = enum.auto()
    DETERMINISTIC = enum.auto()
    FUSED = enum.auto()
    """It raises if it is called with dropout."""
    UNKNOWN = enum.auto()
    """It always raises."""


def _has_kernel(qualified_name: str, dispatch_key: str) -> bool:
    return torch._C._dispatch_has_kernel_for_dispatch_key(qualified_name, dispatch_key)


@functools.cache
def _classify_operator(qualified_name: str) -> Treatment | None:
    """Return None for an operator that is not seeded."""
    packet_name, _, overload = qualified_name.partition(".")
    operation = torch._C._get_operation_overload(packet_name, overload)
    if operation is None or torch.Tag.nondeterministic_seeded not in operation[2]:
        return None
    namespace, _, family = packet_name.partition("::")
    if namespace == "aten" and qualified_name.removeprefix("aten::") in KERNELS:
        return Treatment.REPLACED
    if namespace == "aten" and family in _DETERMINISTIC_FAMILIES:
        return Treatment.DETERMINISTIC
    is_composite = not any(_has_kernel(qualified_name, key) for key in _SUPPORTED_KEYS)
    if namespace in ("aten", "prims") and family in _DECOMPOSED_FAMILIES and is_composite:
        return Treatment.DECOMPOSED
    has_dropout = not {"dropout", "dropout_p"}.isdisjoint(get_argument_indices(qualified_name))
    return Treatment.FUSED if namespace == "aten" and has_dropout else Treatment.UNKNOWN


def classify_operators() -> dict[str, Treatment]:
    """Return the treatment of each seeded operator that is defined now, by qualified name."""
    names = torch._C._dispatch_get_all_op_names()
    return {name: treatment for name in names if (treatment := _classify_operator(name))}


def _create_checked_kernel(name: str, dispatch_key: str) -> Kernel:
    """Return the kernel of `name`. For arguments that it rejects, PyTorch's own error takes precedence."""
    kernel, is_cuda = KERNELS[name], dispatch_key == "CUDA"

    def call_kernel(*arguments: object, **keywords: object) -> object:
        if is_cuda:
            check_not_capturing(f"aten::{name}")
        try:
            return kernel(*arguments, **keywords)
        except (TypeError, ValueError) as error:
            if name not in _CUDA_ONLY_NAMES and (isinstance(error, TypeError) or name not in _UNCHECKED_VALUE_NAMES):
                check_with_original(name, *arguments, **keywords)
            raise

    return call_kernel


def _register_operator(library: torch.library.Library, qualified_name: str, treatment: Treatment) -> None:
    def register(kernel: Kernel, dispatch_key: str, with_keyset: bool = False) -> None:
        options = {"with_keyset": with_keyset, "allow_override": True}
        library.impl(qualified_name, hide_from_dynamo(kernel), dispatch_key, **options)  # type: ignore[no-untyped-call]

    name = qualified_name.removeprefix("aten::")
    if treatment is Treatment.DETERMINISTIC:
        return
    if (treatment is Treatment.REPLACED and name not in _CUDA_ONLY_NAMES) or name in _COMPOSITE_KERNELS:
        save_original(name)
    if name in _COMPOSITE_KERNELS:
        register(_COMPOSITE_KERNELS[name], "CompositeImplicitAutograd")
    other_keys = [
        key for key in _OTHER_DEVICE_KEYS if treatment is Treatment.REPLACED or _has_kernel(qualified_name, key)
    ]
    for key in [*_SUPPORTED_KEYS, *other_keys]:
        if treatment is Treatment.FUSED:
            register(create_fused_kernel(qualified_name, key), key, with_keyset=True)
        elif treatment is Treatment.UNKNOWN:
            register(create_rejecting_kernel(qualified_name, key, "a random operator that samebits implements"), key)
        elif key not in _SUPPORTED_KEYS:
            register(create_rejecting_kernel(qualified_name, key, "a CPU or CUDA tensor"), key)
        elif treatment is Treatment.REPLACED:
            register(_create_checked_kernel(name, key), key)


@contextlib.contextmanager
def replace_kernels() -> Iterator[None]:
    """Register the override's kernels with the dispatcher, for all threads."""
    with contextlib.ExitStack() as stack:
        libraries: dict[str, torch.library.Library] = {}
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "(?s).*Overriding a previously registered kernel")
            for qualified_name, treatment in classify_operators().items():
                namespace = qualified_name.partition("::")[0]
                if namespace not in libraries:
                    libraries[namespace] = stack.enter_context(torch.library._scoped_library(namespace, "IMPL"))
                _register_operator(libraries[namespace], qualified_name, treatment)
        yield
