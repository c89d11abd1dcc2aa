import numpy as np


def rms_norm(x, gamma, eps):
    return x * (1 / np.sqrt(np.mean(x * x, axis=-1, keepdims=True) + eps)) * gamma


def swiglu(gate, up):
    sigmoid = 0.5 * np.tanh(0.5 * gate) + 0.5  # unlike 1 / (1 + exp(-gate)), it overflows nowhere
    return gate * sigmoid * up
