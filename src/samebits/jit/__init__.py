"""Decorators, intrinsics and the kernel cache. Every use of Numba's private names is in this package."""
