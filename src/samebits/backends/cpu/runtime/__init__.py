"""The thread pool, and signal handling inside kernels."""
