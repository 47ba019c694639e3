"""Train a stock transformer layer under `override_random`: python examples/pytorch_training.py [DEVICE]

The digest of the initial weights is the same on every device, and with ATEN_CPU_CAPABILITY=default. So are the inputs
and the dropout masks. The losses agree up to the rounding of PyTorch's own arithmetic.
"""

import hashlib
import sys

import torch

import samebits.torch


@samebits.torch.override_random()  # The rest of the program is plain PyTorch.
def train(device):
    """Return the digest of the initial weights, and the losses of five steps of a denoising task."""
    torch.manual_seed(0)
    with torch.device(device):
        model = torch.nn.TransformerEncoderLayer(32, 4, 64, dropout=0.1, batch_first=True)
        weights = torch.nn.utils.parameters_to_vector(model.parameters()).detach().cpu()
        optimizer, losses = torch.optim.SGD(model.parameters(), 0.5), []
        for _ in range(5):
            targets = torch.randn(16, 10, 32)
            loss = torch.nn.functional.mse_loss(model(targets + 0.5 * torch.randn_like(targets)), targets)
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
            losses.append(loss.item())
    return hashlib.sha256(weights.numpy().tobytes()).hexdigest()[:16], losses


if __name__ == "__main__":
    digest, losses = train(sys.argv[1] if len(sys.argv) > 1 else "cpu")
    print(f"initial weights: {digest}\nlosses: {', '.join(f'{loss:.6f}' for loss in losses)}")
