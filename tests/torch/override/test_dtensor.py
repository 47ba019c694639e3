import os
import subprocess
import sys

import pytest

from tests.capabilities import GLOO_ENVIRONMENT, requires_fork


@requires_fork
@pytest.mark.slow
def test_gloo_ranks_get_unsharded_values_with_fsdp2_and_tensor_parallelism(tmp_path):
    environment = os.environ | GLOO_ENVIRONMENT
    command = [sys.executable, "-m", "tests.torch.override.ranks", tmp_path]
    process = subprocess.run(command, env=environment, capture_output=True, text=True, timeout=900)
    assert process.returncode == 0, process.stderr
