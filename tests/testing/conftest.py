import numpy as np
import pytest


@pytest.fixture
def numpy_rng(request):
    """Return a NumPy generator, so that the assertions are tested independently of the samebits samplers."""
    return np.random.default_rng(list(request.node.name.encode()))
