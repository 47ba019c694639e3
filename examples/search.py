"""Improve a random schedule by changing one of its decisions at a time, and keeping the others."""

import samebits
from samebits import trace

TILES = [4, 8, 16, 32, 64]


def sample_schedule(rng):
    return [TILES[rng.choice(len(TILES))] for _ in range(3)]


def compute_cost(tiles):
    """Return the memory traffic of a tiled matrix product, with a penalty for spilling out of the cache."""
    i, j, k = tiles
    return 1 / i + 1 / j + 1 / k + max(i * j + j * k + i * k - 3072, 0)


def search_schedule(seed):
    rng = trace.record(samebits.default_rng(seed))
    best_trace, min_cost = rng.trace, compute_cost(sample_schedule(rng))
    while True:
        neighbours = [
            best_trace.with_decision(call, tile) for call in range(len(best_trace)) for tile in range(len(TILES))
        ]
        costs = [compute_cost(sample_schedule(neighbour.replay())) for neighbour in neighbours]
        if min(costs) >= min_cost:
            return sample_schedule(best_trace.replay())
        best_trace, min_cost = neighbours[costs.index(min(costs))], min(costs)


if __name__ == "__main__":
    print(f"From {sample_schedule(samebits.default_rng(1))} to {search_schedule(1)}")
