"""A GPU emulator for development: it runs the emitted PTX on the CPU, behind a stand-in for CuPy."""
