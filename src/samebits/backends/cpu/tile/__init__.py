"""The vectorized lowering of the sampler operations, which processes a tile of positions at a time."""
