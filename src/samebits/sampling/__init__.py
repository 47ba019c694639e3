"""The definitions of samples, shuffles and bijections, independent of how a backend computes them."""
