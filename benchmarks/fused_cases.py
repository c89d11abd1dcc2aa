"""The functions of fused.py: once in NumPy, and once as a user of each framework would write them."""

from collections.abc import Callable
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import torch
import torch.nn.functional as F
from scipy.special import erf, expit


class Case(NamedTuple):
    inputs: str  # a letter each: m is a matrix, p a positive one, v a vector of its width, i a column index per row
    numpy: Callable
    torch: Callable
    jax: Callable
    memory_bound: bool = False


def gelu(x):
    return 0.5 * x * (1 + erf(x * 0.5**0.5))


def softmax(x):
    e = np.exp(x - x.max(-1, keepdims=True))
    return e / e.sum(-1, keepdims=True)


def layer_norm(xp, x, gamma, beta):
    centred = x - x.mean(-1, keepdims=True)
    return centred / xp.sqrt((centred * centred).mean(-1, keepdims=True) + 1e-5) * gamma + beta


def rms_norm(xp, x, gamma):
    return x / xp.sqrt((x * x).mean(-1, keepdims=True) + 1e-6) * gamma


def rope(xp, x, cos, sin):
    half = x.shape[1] // 2
    return x * cos + xp.concatenate([-x[:, half:], x[:, :half]], -1) * sin


def adam(xp, p, m, v, g):
    m, v = 0.9 * m + 0.1 * g, 0.999 * v + 0.001 * g * g
    return p - 1e-3 * m / (xp.sqrt(v) + 1e-8), m, v


def cross_entropy(x, labels):
    top = x.max(-1)
    return (np.log(np.exp(x - top[:, None]).sum(-1)) + top - np.take_along_axis(x, labels[:, None], -1)[:, 0]).mean()


def everywhere(inputs, function, memory_bound=False):
    return Case(inputs, *((lambda *xs, xp=xp: function(xp, *xs)) for xp in (np, torch, jnp)), memory_bound)


CASES = {
    "bias + GELU": Case(
        "mv",
        lambda x, b: gelu(x + b),
        lambda x, b: F.gelu(x + b),
        lambda x, b: jax.nn.gelu(x + b, approximate=False),
    ),
    "tanh GELU": Case(
        "m",
        lambda x: 0.5 * x * (1 + np.tanh(0.7978845608028654 * (x + 0.044715 * x * x * x))),
        lambda x: F.gelu(x, approximate="tanh"),
        jax.nn.gelu,
    ),
    "SwiGLU": Case("mm", lambda a, b: a * expit(a) * b, lambda a, b: F.silu(a) * b, lambda a, b: jax.nn.silu(a) * b),
    "add + ReLU": Case(
        "mm", lambda a, b: np.maximum(a + b, 0), lambda a, b: F.relu(a + b), lambda a, b: jax.nn.relu(a + b), True
    ),
    "softmax": Case("m", softmax, lambda x: F.softmax(x, -1), jax.nn.softmax),
    "LayerNorm": everywhere("mvv", layer_norm, True)._replace(torch=lambda x, g, b: F.layer_norm(x, g.shape, g, b)),
    "RMSNorm": everywhere("mv", rms_norm, True),
    "RoPE": everywhere("mmm", rope, True),
    "Adam step": everywhere("mmpm", adam, True),
    "cross-entropy": Case(
        "mi",
        cross_entropy,
        F.cross_entropy,
        lambda x, labels: -jnp.take_along_axis(jax.nn.log_softmax(x), labels[:, None], -1).mean(),
    ),
    "mean squared error": everywhere("mm", lambda xp, a, b: ((a - b) ** 2).mean(), True),
    "column sum": everywhere("m", lambda xp, x: x.sum(0), True),
    "full sum": everywhere("m", lambda xp, x: x.sum(), True),
    "transpose": Case("m", lambda x: x.T.copy(), lambda x: x.T.contiguous(), lambda x: x.T, True),
}
