"""The filters of `categorical` in plain NumPy, and logits that reach each branch of its kernels."""

import numpy as np

OPTION_SETS = [
    {},
    {"temperature": 0.3},
    {"temperature": 0},
    {"top_k": 1},
    {"top_k": 3},
    {"top_k": 700},
    {"top_p": 0.0},
    {"top_p": 0.0731},
    {"top_p": 0.8317},
    {"min_p": 0.2},
    {"min_p": 1},
    {"temperature": 2.5, "top_k": 7, "top_p": 0.6137, "min_p": 0.45},
]


def filter_logits(row, temperature=1.0, top_k=0, top_p=1.0, min_p=0.0):
    """Return the log weights of the vector `row`, which are -inf for the elements that a filter removes."""
    row = np.asarray(row, np.float64)
    order = np.argsort(-row, stable=True)[: 1 if temperature == 0 else top_k or None]
    logs = (row[order] - row.max()) / (temperature or 1)
    probabilities = np.exp(logs) / np.exp(logs).sum()
    is_kept = probabilities >= min_p * probabilities[0]
    if top_p < 1:
        is_kept[1:] &= probabilities.cumsum()[:-1] < top_p
    filtered = np.full(row.size, -np.inf)
    filtered[order[is_kept]] = logs[is_kept]
    return filtered


def create_logits(row_count, n):
    """Return rows that are flat, peaked, tied, masked, ascending, all negative, and zeros of both signs, in turn."""
    numpy_rng = np.random.default_rng(n)
    logits = numpy_rng.normal(size=(row_count, n))
    logits[1::7] *= 20
    logits[2::7] = logits[2::7].round()
    logits[3::7, : n - 1][numpy_rng.random(logits[3::7, : n - 1].shape) < 0.9] = -np.inf
    logits[4::7] = np.sort(logits[4::7])
    logits[5::7] -= 30
    logits[6::7] *= 0
    return logits


def create_row_options(row_count):
    """Return options with a value for each row, which cycle through `OPTION_SETS`."""
    defaults = {"temperature": 1.0, "top_k": 0, "top_p": 1.0, "min_p": 0.0}
    return {
        name: np.resize([options.get(name, default) for options in OPTION_SETS], row_count)
        for name, default in defaults.items()
    }
