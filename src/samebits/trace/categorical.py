"""The support of `categorical`, against which a replay validates a decision."""

import numpy as np

from samebits.backends.protocol import Array

_TOLERANCE = 1e-9
"""NumPy's exponentials and sums round differently from the kernels', so an index this near a cutoff is accepted."""


def are_indices_retained(indices: Array, logits: Array, options: list[Array]) -> bool:
    """Return whether no mask and no filter removes any of `indices`. The valid host arguments broadcast to them."""
    if not ((indices >= 0) & (indices < logits.shape[-1])).all():
        return False
    temperature, top_k, top_p, min_p = (option.astype(np.float64)[..., None] for option in options)
    logits = np.broadcast_to(logits.astype(np.float64), (*indices.shape, logits.shape[-1]))
    order = np.argsort(-logits, stable=True)
    logits, ranks = np.take_along_axis(logits, order, -1), np.arange(order.shape[-1])
    is_retained = (logits > -np.inf) & (ranks < np.where(temperature == 0, 1, np.where(top_k == 0, np.inf, top_k)))
    with np.errstate(over="ignore"):
        weights = np.exp((logits - logits[..., :1]) / np.where(temperature == 0, 1, temperature)) * is_retained
    sums = weights.cumsum(-1)
    is_retained &= (sums - weights <= (top_p + _TOLERANCE) * sums[..., -1:]) & (weights >= min_p * (1 - _TOLERANCE))
    return bool(is_retained[order == indices[..., None]].all())
