"""Give a `DTensor` the values of the unsharded tensor. Import this only after `torch.distributed.tensor`."""

import contextlib
import functools
from collections.abc import Callable, Iterator

import torch
from torch._ops import OpOverload
from torch.distributed._functional_collectives import _are_we_tracing
from torch.distributed.tensor import _api
from torch.distributed.tensor._api import DTensor
from torch.distributed.tensor._dtensor_spec import DTensorSpec, TensorMeta
from torch.distributed.tensor._redistribute import redistribute_local_tensor
from torch.distributed.tensor.placement_types import Replicate

from samebits.torch.override.draws import CURRENT_SHARD, Shard
from samebits.torch.override.dynamo import hide_from_dynamo
from samebits.torch.override.patches import replace_attribute, replace_items
from samebits.torch.override.registry import Treatment, classify_operators
from samebits.torch.shards import compute_block_index

_ROW_FAMILIES = ("aten::multinomial", "aten::_sample_dirichlet", "aten::randperm")
"""An output element of these depends on other elements."""


@functools.lru_cache(maxsize=1024)
def _get_shard(spec: DTensorSpec) -> Shard:
    return Shard(tuple(spec.shape), compute_block_index(spec.shape, spec.mesh, spec.placements))


def _replicate_spec(spec: DTensorSpec) -> DTensorSpec:
    return DTensorSpec(spec.mesh, (Replicate(),) * spec.mesh.ndim, spec.tensor_meta)


def _create_contiguous_spec(spec: DTensorSpec, shape: torch.Size, dtype: torch.dtype) -> DTensorSpec:
    """Return the placements of `spec` for a new tensor. Strides inferred from a shard could differ between ranks."""
    strides = tuple(torch._prims_common.make_contiguous_strides_for(shape))
    return DTensorSpec(spec.mesh, spec.placements, TensorMeta(shape, strides, dtype))


@hide_from_dynamo
def _dispatch(operator: OpOverload, arguments: tuple[object, ...], keywords: dict[str, object]) -> object:
    """Run an elementwise `operator` on equally placed shards, and any other call on the gathered tensors.

    A trace cannot record `CURRENT_SHARD`, so traced calls gather too.
    """
    schema = operator._schema
    named = dict(zip((argument.name for argument in schema.arguments), arguments, strict=False)) | keywords
    tensors = {name: value for name, value in named.items() if isinstance(value, DTensor)}
    written_names = [a.name for a in schema.arguments if a.alias_info and a.alias_info.is_write]
    for name in written_names:
        if name not in tensors or any(placement.is_partial() for placement in tensors[name].placements):
            placements = tensors[name].placements if name in tensors else None
            raise ValueError(
                f"expected a sharded or replicated DTensor in {operator}, got {name}.placements={placements}"
            )
    spec = next(iter(tensors.values()))._spec
    is_elementwise = schema.name not in _ROW_FAMILIES and not any(p.is_partial() for p in spec.placements)
    is_local = (
        is_elementwise
        and not _are_we_tracing()
        and all(name in tensors or not value.ndim for name, value in named.items() if isinstance(value, torch.Tensor))
        and all(
            (t.shape, t.device_mesh, t.placements) == (spec.shape, spec.mesh, spec.placements) for t in tensors.values()
        )
    )
    local = {
        name: tensor._local_tensor
        if is_local
        else redistribute_local_tensor(tensor._local_tensor, tensor._spec, _replicate_spec(tensor._spec))
        for name, tensor in tensors.items()
    }
    token = CURRENT_SHARD.set(_get_shard(spec) if is_local else None)
    try:
        values = [local.get(name, value) for name, value in named.items()]
        results = operator(*values[: len(arguments)], **dict(zip(keywords, values[len(arguments) :], strict=True)))
    finally:
        CURRENT_SHARD.reset(token)
    for name in () if is_local else written_names:
        target = tensors[name]
        target._local_tensor.copy_(redistribute_local_tensor(local[name], _replicate_spec(target._spec), target._spec))

    def wrap_result(result: torch.Tensor) -> torch.Tensor:
        for name in written_names:
            if result is local[name]:
                return tensors[name]
        is_placed = is_local or (is_elementwise and result.shape == spec.shape)
        shape = spec.shape if is_placed else result.shape
        result_spec = _create_contiguous_spec(spec if is_placed else _replicate_spec(spec), shape, result.dtype)
        if is_placed and not is_local:
            result = redistribute_local_tensor(result, _replicate_spec(result_spec), result_spec)
        return DTensor(result.contiguous(), result_spec, requires_grad=False)

    return tuple(map(wrap_result, results)) if isinstance(results, tuple) else wrap_result(results)


def _wrap_factory(create_tensor: Callable[..., DTensor]) -> Callable[..., DTensor]:
    """`torch.distributed.tensor.rand` and `randn` would draw each shard from the start of the stream."""

    def create_random_tensor(factory: Callable[..., torch.Tensor], *arguments: object, **keywords: object) -> DTensor:
        if factory not in (torch.rand, torch.randn):
            return create_tensor(factory, *arguments, **keywords)
        tensor = create_tensor(torch.empty, *arguments, **keywords)
        with torch.no_grad():
            (tensor.uniform_ if factory is torch.rand else tensor.normal_)()
        return tensor

    return create_random_tensor


def _list_operators() -> Iterator[OpOverload]:
    """Yield the random ATen operators that reach a `DTensor` without being decomposed first."""
    for qualified_name, treatment in classify_operators().items():
        if (
            qualified_name.startswith("aten::")
            and treatment in (Treatment.REPLACED, Treatment.DECOMPOSED)
            and not torch._C._dispatch_has_kernel_for_dispatch_key(qualified_name, "CompositeImplicitAutograd")
        ):
            name, _, overload = qualified_name.removeprefix("aten::").partition(".")
            yield getattr(getattr(torch.ops.aten, name), overload or "default")


@contextlib.contextmanager
def patch_dtensor() -> Iterator[None]:
    handlers: dict[OpOverload, object] = DTensor._op_dispatcher._custom_op_handlers  # type: ignore[assignment]
    replacements: dict[OpOverload, object] = dict.fromkeys(_list_operators(), _dispatch)
    with (
        replace_items(handlers, replacements),
        replace_attribute(_api, "_dtensor_init_helper", _wrap_factory(_api._dtensor_init_helper)),
    ):
        yield
