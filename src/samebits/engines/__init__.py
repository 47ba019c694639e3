"""Engines, which map a stream, an index and a tag to random bits, and the state of a generator."""
