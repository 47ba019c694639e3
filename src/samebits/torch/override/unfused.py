"""Attention and RNNs with dropout. Their fused kernels draw their own masks, so they take the unfused route."""

import math
import threading

import torch

from samebits.torch.override.guards import get_argument
from samebits.torch.override.originals import Kernel, call_original

_CUDNN_LOCK = threading.RLock()


def _apply_attention(
    query: torch.Tensor,
    key: torch.Tensor,
    value: torch.Tensor,
    mask: torch.Tensor | None = None,
    dropout_p: float = 0.0,
    is_causal: bool = False,
    **options: object,
) -> object:
    if not dropout_p > 0:
        return call_original("scaled_dot_product_attention", query, key, value, mask, dropout_p, is_causal, **options)
    if not query.dtype == key.dtype == value.dtype:
        dtypes = f"query.dtype={query.dtype}, key.dtype={key.dtype}, value.dtype={value.dtype}"
        raise RuntimeError(f"expected one dtype, got {dtypes}")
    if mask is not None and mask.dtype is torch.bool:
        mask = torch.zeros_like(mask, dtype=query.dtype).masked_fill(~mask, -math.inf)
    elif mask is not None and mask.dtype not in (torch.float32, query.dtype):
        raise RuntimeError(f"expected bool, float32 or {query.dtype}, got attn_mask.dtype={mask.dtype}")
    return torch.ops.aten._scaled_dot_product_attention_math(query, key, value, mask, dropout_p, is_causal, **options)[
        0
    ]


def _create_rnn_kernel(name: str) -> Kernel:
    def apply_rnn(*arguments: object) -> object:
        if not (
            get_argument(f"aten::{name}", "dropout", arguments) and get_argument(f"aten::{name}", "train", arguments)
        ):
            return call_original(name, *arguments)
        with _CUDNN_LOCK:  # The flag is global.
            was_enabled = torch._C._get_cudnn_enabled()
            torch._C._set_cudnn_enabled(False)
            try:
                return call_original(name, *arguments)
            finally:
                torch._C._set_cudnn_enabled(was_enabled)

    return apply_rnn


_RNN_NAMES = [
    f"{cell}.{overload}" for cell in ("lstm", "gru", "rnn_tanh", "rnn_relu") for overload in ("input", "data")
]
COMPOSITE_KERNELS: dict[str, Kernel] = {
    "scaled_dot_product_attention": _apply_attention,
    **{name: _create_rnn_kernel(name) for name in _RNN_NAMES},
}
