"""Convert users' arguments to checked values, or raise an error that names the argument."""
