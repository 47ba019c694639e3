"""The samplers, one family in each file, the operations that they are written in, and the registry."""
