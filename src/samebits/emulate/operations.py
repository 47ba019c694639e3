"""The operations that the emulated shuffles and samples share."""

from samebits.backends.cpu.runtime.signals import check_signals
from samebits.jit.casts import i64
from samebits.jit.decorators import jit_inline
from samebits.jit.memory import Pointer


@jit_inline
def swap_items(items: Pointer[int], i: int, j: int) -> None:
    items[i], items[j] = items[j], items[i]


@jit_inline
def apply_selection_step(selected: Pointer[int], k: int, selected_count: int, index: int, random_index: int) -> int:
    """Apply selection sampling (Knuth's Algorithm S) to `index`, and return the new `selected_count`.

    `random_index` is uniform below the number of remaining indices. `index` is appended to `selected` if that is below
    `k - selected_count`.
    """
    check_signals(index, index + 1)
    selected[selected_count] = index
    return selected_count + (i64(random_index) < k - selected_count)
