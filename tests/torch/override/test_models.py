"""Real models on other vector instructions and thread counts."""

import json
from pathlib import Path

import pytest
import torch

from examples import pytorch_training
from samebits.torch import override_random
from tests.torch.override.programs import MODELS, create_gpt2, digest_model

PROGRAM = """
import json, sys, torch, samebits.torch
samebits.torch.enable()
assert "torch._dynamo" not in sys.modules and "torch.distributed.tensor" not in sys.modules
sys.path.insert(0, {root!r})
from tests.torch.override.programs import MODELS, digest_model
from examples.pytorch_training import train
torch.set_num_threads(3)
digests = {{name: digest_model(name) for name in MODELS}}
from torch._inductor import config
print(json.dumps([torch.backends.cpu.get_cpu_capability(), config.fallback_random, digests, train('cpu')]))
"""


@pytest.mark.slow
def test_weights_and_masks_are_equal_without_vector_instructions_and_with_other_threads(python):
    program = PROGRAM.format(root=str(Path(__file__).parents[3]))
    output = python(program, ATEN_CPU_CAPABILITY="default")
    capability, is_late_import_patched, digests, (example_digest, example_losses) = json.loads(output)
    assert pytorch_training.train("cpu") == (example_digest, pytest.approx(example_losses, rel=1e-5))
    thread_count = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        with override_random():
            assert {name: digest_model(name) for name in MODELS} == digests
    finally:
        torch.set_num_threads(thread_count)
    assert (capability, is_late_import_patched) == ("DEFAULT", True)
    assert all(set(digest_model(name)).isdisjoint(digests[name]) for name in MODELS)


def test_gpt2_generates_the_tokens_of_its_seed(override):
    model, prompt = create_gpt2().eval(), torch.tensor([[1, 2, 3], [4, 5, 6]])

    def generate(seed, **options):
        torch.manual_seed(seed)
        return model.generate(prompt, do_sample=True, max_new_tokens=6, min_new_tokens=6, **options).tolist()

    assert generate(1) == generate(1) != generate(2)
    assert generate(1, num_beams=2, top_k=2) == generate(1, num_beams=2, top_k=2)
