"""The CPU backend: vectorized kernels, and the threads that run them."""
