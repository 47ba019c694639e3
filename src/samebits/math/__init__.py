"""Strict floating-point primitives, and the elementary functions that are built from them."""
