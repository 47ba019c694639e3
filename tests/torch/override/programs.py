"""Unmodified PyTorch programs, and code that child processes import."""

import hashlib

import torch
from torch import nn


class NoiseDataset(torch.utils.data.Dataset):
    def __init__(self, length):
        self.length = length

    def __len__(self):
        return self.length

    def __getitem__(self, index):
        return torch.initial_seed(), torch.rand(4)


def create_gpt2():
    import transformers

    config = transformers.GPT2Config(
        vocab_size=9000, n_positions=32, n_embd=32, n_layer=2, n_head=2, bos_token_id=0, eos_token_id=0
    )  # The embedding is large enough for several threads.
    return transformers.GPT2LMHeadModel(config)


def create_convnet():
    layers = nn.Conv2d(3, 4, 3), nn.RReLU(), nn.Dropout2d(0.3), nn.Flatten(), nn.Dropout(0.3), nn.Linear(144, 5)
    return nn.Sequential(*layers)


MODELS = {
    "transformer": (
        lambda: nn.Transformer(16, 2, 1, 1, 32, 0.3, batch_first=True),
        lambda model: model(torch.randn(2, 5, 16), torch.randn(2, 4, 16)),
    ),
    "lstm": (lambda: nn.LSTM(6, 8, 3, dropout=0.3), lambda model: model(torch.randn(5, 2, 6))[0]),
    "convnet": (create_convnet, lambda model: model(torch.randn(4, 3, 8, 8))),
    "gpt2": (create_gpt2, lambda model: model(torch.randint(9000, (2, 12))).logits),
}
"""By name: a function that creates the model, and one that runs it on random inputs."""


class MaskRecorder(torch.utils._python_dispatch.TorchDispatchMode):
    def __init__(self):
        super().__init__()
        self.masks = []

    def __torch_dispatch__(self, operator, types, arguments=(), keywords=None):
        result = operator(*arguments, **keywords or {})
        if operator is torch.ops.aten.native_dropout.default:
            self.masks.append(result[1])
        elif operator is torch.ops.aten.bernoulli_.float:
            self.masks.append(result != 0)
        return result


def compute_digest(tensors):
    assert tensors
    return hashlib.sha256(b"".join(tensor.detach().cpu().numpy().tobytes() for tensor in tensors)).hexdigest()


def digest_model(name, device="cpu"):
    """Return the digests of the initial weights of a model, and of the dropout masks of one forward pass."""
    create_model, run_model = MODELS[name]
    torch.manual_seed(0)
    with torch.device(device):
        model = create_model()
        with MaskRecorder() as recorder:
            run_model(model)
    return [compute_digest(list(model.parameters())), compute_digest(recorder.masks)]
