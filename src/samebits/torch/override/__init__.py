"""Replace the kernels of PyTorch's random operators. docs/stream.md defines their values."""
