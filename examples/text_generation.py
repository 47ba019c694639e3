"""Generate text from DistilGPT2 with a seed for each request: python examples/text_generation.py

It needs `torch` and `transformers`, which downloads the model (350 MB). The same requests are served in batches of
different sizes, orders and steps. Sampling gives equal tokens for equal logits in every batch. A model's own arithmetic
may round differently in another batch, so the program also reports how far that moved the logits and the text.
"""

from dataclasses import dataclass, field

import torch
from transformers import AutoModelForCausalLM, AutoTokenizer

import samebits

MODEL_NAME, TOKEN_COUNT = "distilbert/distilgpt2", 16
RNG = samebits.default_rng("the server's seed")


@dataclass
class Request:
    seed: int
    prompt: str
    temperature: float
    top_p: float
    tokens: list[int] = field(default_factory=list)
    logits: list[torch.Tensor] = field(default_factory=list)


def create_requests():
    return [
        Request(1, "The weather today is", 0.8, 0.9),
        Request(2, "The weather today is", 0.8, 0.9),
        Request(3, "In a small village by the sea,", 1.0, 0.95),
        Request(4, "Random numbers are", 0.0, 1.0),
    ]


def sample_tokens(requests, steps, logits):
    """Return a token for each row of `logits`. It depends only on that row, its request and its step."""
    keyed = RNG.keyed([request.seed for request in requests])
    keyed.position = steps
    temperatures, top_ps = zip(*[(request.temperature, request.top_p) for request in requests], strict=True)
    return keyed.categorical(logits, temperature=temperatures, top_p=top_ps).tolist()


@torch.inference_mode()
def serve_requests(model, tokenizer, requests, max_batch_size):
    """Admit one request at each step while the batch has capacity, so that its requests are at different steps."""
    queue, batch = list(requests), []
    while queue or batch:
        if queue and len(batch) < max_batch_size:
            batch.append(queue.pop(0))
        token_ids = [tokenizer.encode(request.prompt) + request.tokens for request in batch]
        inputs = tokenizer.pad({"input_ids": token_ids}, return_tensors="pt")
        position_ids = (inputs["attention_mask"].cumsum(-1) - 1).clamp(min=0)
        logits = model(**inputs, position_ids=position_ids, logits_to_keep=1).logits[:, -1, :]
        tokens = sample_tokens(batch, [len(request.tokens) for request in batch], logits)
        for request, token, row in zip(batch, tokens, logits, strict=True):
            request.tokens.append(token)
            request.logits.append(row)
        batch = [request for request in batch if len(request.tokens) < TOKEN_COUNT]


def main():
    model = AutoModelForCausalLM.from_pretrained(MODEL_NAME)
    tokenizer = AutoTokenizer.from_pretrained(MODEL_NAME, padding_side="left", pad_token="<|endoftext|>")
    alone, batched = create_requests(), create_requests()
    serve_requests(model, tokenizer, alone, 1)
    serve_requests(model, tokenizer, batched[::-1], 3)
    for request in alone:
        print(f"seed {request.seed}: {request.prompt + tokenizer.decode(request.tokens)!r}")

    rows = [(request, step) for request in alone for step in range(TOKEN_COUNT)]
    rows = [rows[i] for i in RNG.permutation(len(rows))]
    tokens = sample_tokens(*zip(*rows, strict=True), torch.stack([request.logits[step] for request, step in rows]))
    assert tokens == [request.tokens[step] for request, step in rows]
    print(f"The same logits in one shuffled batch give the same {len(tokens)} tokens.")

    pairs = [(a, b) for a, b in zip(alone, batched, strict=True) if a.tokens == b.tokens]
    difference = max(((torch.stack(a.logits) - torch.stack(b.logits)).abs().max() for a, b in pairs), default=0)
    print(f"With the model in batches of 3, {len(pairs)} of {len(alone)} texts are the same.")
    print(f"Their logits differ by up to {difference:.1e}.")


if __name__ == "__main__":
    main()
