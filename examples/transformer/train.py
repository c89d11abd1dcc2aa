"""Trains one transformer block twice: all in torch, and with RMSNorm and SwiGLU written in NumPy.

python examples/transformer/train.py [--compile]
"""

import sys
from pathlib import Path

import torch
from torch import nn
from torch.nn import functional as F

import opreg

TOKENS, WIDTH, HIDDEN, HEADS = 32, 64, 128, 4
BATCH, LENGTH, STEPS = 16, 24, 30

IN_TORCH = (lambda x, gamma: F.rms_norm(x, gamma.shape, gamma, 1e-6), lambda gate, up: F.silu(gate) * up)


def exported_layers():
    reg = opreg.Registry(packs=False)
    reg.load(Path(__file__).with_name("layers.yaml"))
    return reg["RmsNorm"].export("torch"), reg["SwiGlu"].export("torch")


class Transformer(nn.Module):
    def __init__(self, rms_norm, swiglu):
        super().__init__()
        self.rms_norm, self.swiglu = rms_norm, swiglu
        self.gammas = nn.Parameter(torch.ones(3, WIDTH))
        self.embed, self.unembed = nn.Embedding(TOKENS, WIDTH), nn.Linear(WIDTH, TOKENS)
        self.qkv, self.mix = nn.Linear(WIDTH, 3 * WIDTH), nn.Linear(WIDTH, WIDTH)
        self.gate, self.up, self.down = nn.Linear(WIDTH, HIDDEN), nn.Linear(WIDTH, HIDDEN), nn.Linear(HIDDEN, WIDTH)

    def forward(self, tokens):
        x = self.embed(tokens)
        q, k, v = self.qkv(self.rms_norm(x, self.gammas[0])).unflatten(-1, (3, HEADS, -1)).permute(2, 0, 3, 1, 4)
        x = x + self.mix(F.scaled_dot_product_attention(q, k, v, is_causal=True).transpose(1, 2).flatten(2))
        normed = self.rms_norm(x, self.gammas[1])
        x = x + self.down(self.swiglu(self.gate(normed), self.up(normed)))
        return self.unembed(self.rms_norm(x, self.gammas[2]))


def train(layers, compile=False):
    """The loss at each step of learning to continue sequences that count up in ones, twos or threes."""
    torch.manual_seed(0)
    model = Transformer(*layers)
    optimizer = torch.optim.AdamW(model.parameters(), lr=3e-3)
    run = torch.compile(model, fullgraph=True, dynamic=True) if compile else model
    losses = []
    for _ in range(STEPS):
        starts, strides = torch.randint(TOKENS, (BATCH, 1)), torch.randint(1, 4, (BATCH, 1))
        tokens = (starts + strides * torch.arange(LENGTH + 1)) % TOKENS
        loss = F.cross_entropy(run(tokens[:, :-1]).flatten(0, 1), tokens[:, 1:].flatten())
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        losses.append(loss.item())
    return losses


def main(compile=False):
    theirs, ours = train(IN_TORCH), train(exported_layers(), compile)
    print("step  all torch  with opreg")
    for step in (*range(0, STEPS, 5), STEPS - 1):
        print(f"{step:4}  {theirs[step]:9.6f}  {ours[step]:10.6f}")
    torch.testing.assert_close(ours, theirs, rtol=1e-4, atol=0)
    print(f"The losses match: they differ by at most {max(abs(a - b) for a, b in zip(ours, theirs, strict=True)):.1e}.")
    return ours


if __name__ == "__main__":
    main("--compile" in sys.argv)
