import numpy as np


def affine(x, weight, bias, scale):
    y = x * weight * x.dtype.type(scale) if isinstance(x, np.ndarray) else x * weight * scale
    return y if bias is None else y + bias


def moments(x):
    return x.mean(), x - x.mean(), x > 0


def total(x):
    return (x * x).sum()


def join(*parts):
    return np.concatenate(parts)


def choose(mask, a, b):
    return np.where(mask, a, b)


def masked(x, mask):
    return np.exp(x) * mask


def masked_grad(y, grad_y):
    return y * grad_y


def positives(x):
    return x[x > 0]


def accumulate(sum, x):
    sum += x
    return sum


def root(x):
    if (x < 0).any():
        raise ValueError("a negative number")
    return np.sqrt(x)
