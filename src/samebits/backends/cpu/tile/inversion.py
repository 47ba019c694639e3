"""The vectorized lowering of inversion: a guide table for scalar parameters, and otherwise a linear CDF search."""

from collections.abc import Callable

from samebits.backends.cpu.tile.context import (
    ARENA_GUIDE_BITS,
    TABLE_CACHE_OFFSET,
    TILE_CAPACITY,
    TILE_SIZE,
    Tile,
    allocate_tile_buffer,
    find_first_index,
    find_rejected_indices,
    get_locations,
    is_tile,
)
from samebits.backends.cpu.tile.vector_loop import store_elements
from samebits.distributions.inversion_table import tabulate_cdf
from samebits.distributions.operations import (
    MAX_INVERSION_STEPS,
    SequentialTile,
    materialize,
    read_half_word,
    read_inversion_word,
    sample_by_inversion,
    search_cdf_linear,
)
from samebits.distributions.weighted import fill_guide_table, probe_guide_table, search_cdf, search_thresholds
from samebits.jit.casts import f64, i32, i64, u32, u64
from samebits.jit.decorators import Implementation, JitFunction, NumbaType, jit_inline, overload
from samebits.jit.expressions import TileExpression, is_tile_expression, load_element, map_elements
from samebits.jit.memory import get_pointer_address, offset_pointer
from samebits.jit.scratch import allocate_scratch
from samebits.math.primitives import as_pointer, mul
from samebits.math.words import bits_to_uniform

type PmfRatio[C] = Callable[[C, float], float]

_THRESHOLDS_OFFSET = TABLE_CACHE_OFFSET + 8  # after the parameters that the cached table was built for
_GUIDE_OFFSET = _THRESHOLDS_OFFSET + MAX_INVERSION_STEPS
_STRIDE = 8
"""CDF terms that an element adds in registers, between a load and a store."""


@overload(search_cdf, inline=False)
def _overload_search_cdf(tile: NumbaType, thresholds: NumbaType, guide: NumbaType, shift: NumbaType) -> Implementation:
    def search_in_two_passes(tile: Tile, thresholds: int, guide: int, shift: int) -> TileExpression:
        """Probe `guide` in a vector loop, then search `thresholds` for the elements whose bucket has several items."""
        half_words: TileExpression = materialize(tile, read_half_word(tile))
        items = allocate_tile_buffer(tile, 0)
        is_resolved, unresolved_indices = allocate_scratch(False, TILE_CAPACITY), allocate_scratch(u32(0), TILE_SIZE)
        store_elements((items, is_resolved), tile.size, map_elements(probe_guide_table, half_words, guide, shift))
        for j in range(find_rejected_indices(is_resolved, tile.size, unresolved_indices)):
            i = unresolved_indices[j]
            location = load_element(get_locations(tile), i)
            items[i] = search_thresholds(location, half_words[i], as_pointer(thresholds, 0), items[i])
        return items

    return search_in_two_passes if is_tile(tile) else None


@jit_inline
def prepare_cdf_table[C](
    tile: Tile | SequentialTile, first: float, ratio: PmfRatio[C], constants: C
) -> tuple[int, int, int]:
    """Return the arguments `(thresholds, guide, shift)` of `search_cdf`. The arena caches the last table."""
    arena = tile.arena
    thresholds = as_pointer(offset_pointer(arena, _THRESHOLDS_OFFSET), 0)
    guide = as_pointer(offset_pointer(arena, _GUIDE_OFFSET), i32(0))
    cached_parameters = as_pointer(offset_pointer(arena, TABLE_CACHE_OFFSET), (first, constants))
    if not arena[ARENA_GUIDE_BITS] or load_element(cached_parameters, 0) != (first, constants):
        arena[ARENA_GUIDE_BITS] = 12 if tile.size == TILE_SIZE else 9 if tile.size >= 256 else 5
        store_elements(cached_parameters, 1, (first, constants))
        threshold_count = tabulate_cdf(thresholds, first, ratio, constants)
        fill_guide_table(guide, i64(arena[ARENA_GUIDE_BITS]), thresholds, threshold_count)
    return get_pointer_address(thresholds), get_pointer_address(guide), u64(32) - arena[ARENA_GUIDE_BITS]


def _invert_by_table[C](tile: Tile, first: float, ratio: PmfRatio[C], constants: C) -> TileExpression:
    thresholds, guide, shift = prepare_cdf_table(tile, first, ratio, constants)
    return search_cdf(tile, thresholds, guide, shift)


@jit_inline
def _advance_cdf_stride[C](
    ratio: PmfRatio[C], constants: C, start: int, uniform: float, pmf: float, cdf: float, count: int
) -> tuple[float, float, int, bool]:
    """Return `(pmf, cdf, count, has_advanced)`: a stride further if `count == start` and `uniform` lies beyond it."""
    next_pmf, next_cdf = pmf, cdf
    for k in range(_STRIDE):
        next_pmf = mul(next_pmf, ratio(constants, f64(start + k)))
        next_cdf += next_pmf
    if (count == start) & (next_cdf <= uniform):
        return next_pmf, next_cdf, count + _STRIDE, True
    return pmf, cdf, count, False


@jit_inline
def _search_last_stride[C](ratio: PmfRatio[C], constants: C, uniform: float, pmf: float, cdf: float, start: int) -> int:
    """Return the first count in the stride from `start` whose CDF exceeds `uniform`."""
    count = start
    for k in range(_STRIDE):
        count += cdf <= uniform
        pmf = mul(pmf, ratio(constants, f64(i32(start + k))))
        cdf += pmf
    return count


def _invert_by_linear_search(
    tile: Tile, first: TileExpression, ratio: JitFunction, constants: TileExpression
) -> TileExpression:
    words: TileExpression = materialize(tile, read_inversion_word(tile))
    counts = allocate_tile_buffer(tile, 0)
    uniforms, has_advanced = allocate_scratch(0.0, TILE_SIZE), allocate_scratch(False, TILE_SIZE)
    pmfs, cdfs = allocate_scratch(0.0, TILE_SIZE), allocate_scratch(0.0, TILE_SIZE)
    store_elements((uniforms, pmfs, cdfs, counts), tile.size, (map_elements(bits_to_uniform, words), first, first, 0))
    for start in range(0, MAX_INVERSION_STEPS, _STRIDE):
        advanced = map_elements(_advance_cdf_stride, ratio, constants, start, uniforms, pmfs, cdfs, counts)
        store_elements((pmfs, cdfs, counts, has_advanced), tile.size, advanced)
        if find_first_index(has_advanced, tile.size, True) < 0:
            break
    store_elements(counts, tile.size, map_elements(_search_last_stride, ratio, constants, uniforms, pmfs, cdfs, counts))
    if find_first_index(has_advanced, tile.size, True) < 0:
        return counts
    for i in range(tile.size):
        if load_element(has_advanced, i):  # the rounded CDF never exceeds the uniform
            counts[i] = search_cdf_linear(words[i], load_element(first, i), ratio, load_element(constants, i))
    return counts


@overload(sample_by_inversion, inline=False)
def _overload_sample_by_inversion(
    tile: NumbaType, first: NumbaType, ratio: NumbaType, constants: NumbaType
) -> Implementation:
    if not is_tile(tile):
        return None
    return _invert_by_linear_search if is_tile_expression(first) or is_tile_expression(constants) else _invert_by_table
