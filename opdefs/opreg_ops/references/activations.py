"""Activations."""

import math

import numpy as np

from opreg_akg import erf
from opreg_ops.references.precision import Array, computed


@computed
def Relu(x: Array) -> Array:
    return np.where(x <= 0, 0, x)  # its gradient at 0 is 0, and that of np.maximum a half


@computed
def LeakyRelu(x: Array, alpha: Array) -> Array:
    return np.where(x > 0, x, alpha * x)


PRelu = LeakyRelu


@computed
def ThresholdedRelu(x: Array, alpha: float) -> Array:
    return np.where(x > alpha, x, 0)


@computed
def Elu(x: Array, alpha: float) -> Array:
    return np.where(x > 0, x, alpha * np.expm1(x))


@computed
def Selu(x: Array, alpha: float, gamma: float) -> Array:
    return gamma * Elu(x, alpha=alpha)


@computed
def Celu(x: Array, alpha: float) -> Array:
    return np.where(x > 0, x, alpha * np.expm1(x / alpha))


@computed
def Shrink(x: Array, bias: float, lambd: float) -> Array:
    return np.where(x < -lambd, x + bias, np.where(x > lambd, x - bias, 0))


@computed
def Sigmoid(x: Array) -> Array:
    return 1 / (1 + np.exp(-x))


@computed
def HardSigmoid(x: Array, alpha: float, beta: float) -> Array:
    return np.clip(alpha * x + beta, 0, 1)


@computed
def HardSwish(x: Array) -> Array:
    return x * HardSigmoid(x, alpha=1 / 6, beta=0.5)


@computed
def Softplus(x: Array) -> Array:
    return np.maximum(x, 0) + np.log1p(np.exp(-abs(x)))


@computed
def Softsign(x: Array) -> Array:
    return x / (1 + abs(x))


@computed
def Mish(x: Array) -> Array:
    return x * np.tanh(Softplus(x))


@computed
def Swish(x: Array, alpha: float) -> Array:
    return x * Sigmoid(alpha * x)


@computed
def Gelu(x: Array, approximate: str) -> Array:
    if approximate == "tanh":  # (1 + tanh(u)) / 2 is sigmoid(2u), which keeps its digits below 0
        return x * Sigmoid(math.sqrt(8 / math.pi) * (x + 0.044715 * x * x * x))
    return 0.5 * x * (1 + erf(x * math.sqrt(0.5)))


@computed
def SwiGLU(gate: Array, value: Array, alpha: float) -> Array:
    return Swish(gate, alpha=alpha) * value


@computed
def GeGLU(gate: Array, value: Array, approximate: str) -> Array:
    return Gelu(gate, approximate=approximate) * value


def _below_peak(x: Array, axis: int) -> Array:
    return x - x.max(axis, keepdims=True, initial=-np.inf)


@computed
def Softmax(x: Array, axis: int) -> Array:
    weights = np.exp(_below_peak(x, axis))
    return weights * (1 / weights.sum(axis, keepdims=True))


@computed
def LogSoftmax(x: Array, axis: int) -> Array:
    shifted = _below_peak(x, axis)
    peaks = (shifted == 0).astype(x.dtype)  # their 1s are summed apart, or they would swallow small terms
    rest = (np.exp(shifted) - peaks).sum(axis, keepdims=True) + (peaks.sum(axis, keepdims=True) - 1)
    return shifted - np.log1p(rest)


@computed
def Hardmax(x: Array, axis: int) -> Array:
    if not x.size:
        return x
    places = np.arange(x.shape[axis]).reshape(-1, *[1] * (x.ndim - 1 - axis % x.ndim))
    return places == x.argmax(axis, keepdims=True)


def Dropout(x: Array, _ratio: Array, _training_mode: Array, seed: int | None, count: int = 2) -> Array:
    return x if count == 1 else (x, np.ones_like(x, bool))
