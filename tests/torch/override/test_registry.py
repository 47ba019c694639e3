"""Every seeded operator of the installed PyTorch is replaced, decomposes into replaced ones, or raises."""

import pytest
import torch

from samebits.torch import override_random
from samebits.torch.override.registry import KERNELS, Treatment, classify_operators


def get_operator(qualified_name):
    namespace, _, name = qualified_name.partition("::")
    name, _, overload = name.partition(".")
    return getattr(getattr(getattr(torch.ops, namespace), name), overload or "default")


def list_operators(treatment):
    return sorted(name for name, value in classify_operators().items() if value is treatment and "aten::" in name)


def create_argument(argument, family):
    """Return a valid value for `argument` of a schema, for which a random operator draws at least 64 values."""
    name, argument_type = argument.name, str(argument.type)
    is_integer = family.startswith(("randint", "randperm"))
    if argument.is_out:
        return torch.empty(0, dtype=torch.bool if name == "out1" else torch.int64 if is_integer else torch.float32)
    if name == "params":
        gate_count = {"lstm": 4, "gru": 3}.get(family, 1)
        return [torch.ones(8 * gate_count, 8) for _ in range(4)]
    if name == "hx":
        return [torch.ones(2, 8, 8)] * 2 if family == "lstm" else torch.ones(2, 8, 8)
    special_values = {
        "data": torch.ones(64, 8),
        "batch_sizes": torch.full((8,), 8),
        "count": torch.full((8, 8, 8), 9.0),
        "num_layers": 2,
        "size": [8, 8, 8],
        "n": 512,
        "low": 0,
        "from": 0,
        "to": 9,
        "high": torch.tensor(9) if argument_type == "Tensor" else 9,
    }
    if name in special_values:
        return special_values[name]
    if argument_type == "Tensor":
        return torch.full((8, 8, 8), 0.5)
    if name in ("train", "training"):
        return True
    if name in ("p", "dropout", "dropout_p", "mean", "std"):
        return 0.5
    return argument.default_value if argument.has_default_value() else {"bool": False}.get(argument_type)


def test_installed_pytorch_has_no_unknown_seeded_operator():
    names = [name for name in torch._C._dispatch_get_all_op_names() if name.startswith("aten::")]
    seeded = {name for name in names if torch.Tag.nondeterministic_seeded in get_operator(name).tags}
    with_generator = {name for name in names if "Generator" in str(get_operator(name)._schema)}
    known = {
        name for treatment in Treatment if treatment is not Treatment.UNKNOWN for name in list_operators(treatment)
    }
    assert seeded == known
    assert with_generator <= known
    assert list_operators(Treatment.REPLACED) == sorted(f"aten::{name}" for name in KERNELS)


def test_each_decomposed_operator_takes_one_label_and_nothing_else_from_pytorch():
    """PyTorch's own kernels would take at least 64 words from the generator."""
    torch.manual_seed(1)
    torch.empty((), dtype=torch.int64).random_()
    expected_state, names = torch.get_rng_state(), list_operators(Treatment.DECOMPOSED)
    with override_random():
        for name in names:
            operator = get_operator(name)
            values = [(a, create_argument(a, operator._opname)) for a in operator._schema.arguments]
            if operator._opname == "_fused_dropout":
                values[-1] = values[-1][0], torch.empty(0, dtype=torch.uint8)
            torch.manual_seed(1)
            operator(*(v for a, v in values if not a.kwarg_only), **{a.name: v for a, v in values if a.kwarg_only})
            assert torch.equal(torch.get_rng_state(), expected_state), name
    assert len(names) > 80


def create_fused_argument(argument):
    if argument.name in ("dropout", "dropout_p"):
        return 0.5
    values = {"Tensor": torch.ones(1, 1, 4, 8), "List[Tensor]": [torch.ones(1)], "List[int]": [], "bool": True}
    return (values | {"int": 1, "float": 1.0}).get(str(argument.type))


@pytest.mark.parametrize("name", list_operators(Treatment.FUSED))
def test_fused_operator_with_dropout_raises_and_names_itself(name, override):
    operator = get_operator(name)
    values = [(argument, create_fused_argument(argument)) for argument in operator._schema.arguments]
    keywords = {a.name: value for a, value in values if a.kwarg_only and a.name != "pin_memory"}
    with pytest.raises(RuntimeError, match=f"expected no dropout in a fused kernel .* operator={name}:"):
        operator(*(value for argument, value in values if not argument.kwarg_only), **keywords)


@pytest.mark.parametrize("key", ["XPU", "MPS", "PrivateUse1"])
def test_other_device_type_raises_and_names_operator_and_device(key, override):
    keys = torch._C.DispatchKeySet(getattr(torch._C.DispatchKey, key))
    with pytest.raises(RuntimeError, match=f"expected a CPU or CUDA tensor .* operator=aten::normal_, device={key}"):
        torch.ops.aten.normal_.default.redispatch(keys, torch.empty(3))


def test_unknown_seeded_operator_raises_only_under_the_override():
    with torch.library._scoped_library("samebits_test", "DEF") as library:
        library.define("jitter(Tensor x) -> Tensor", tags=[torch.Tag.nondeterministic_seeded])
        library.impl("jitter", lambda x: x + 1, "CPU")
        with override_random(), pytest.raises(RuntimeError, match="operator=samebits_test::jitter"):
            torch.ops.samebits_test.jitter(torch.ones(1))
        assert torch.ops.samebits_test.jitter(torch.ones(1)) == 2


def test_cuda_kernel_raises_during_graph_capture(override, monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_current_stream_capturing", lambda: True)
    with pytest.raises(RuntimeError, match=r"expected no CUDA graph capture .* operator=aten::normal_"):
        torch.ops.aten.normal_.default.redispatch(torch._C.DispatchKeySet(torch._C.DispatchKey.CUDA), torch.empty(3))
