"""Executors carry out the requests of the public methods. Each type of generator has its own executor."""
