"""The compiled entry points of the CPU backend, and the Python code that drives them."""
