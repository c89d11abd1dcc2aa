import numpy as np

KEPT = []


def twice(x):
    return x + x


def scaled(x, scale):
    return x * x.dtype.type(scale)


def total(x):
    return x.sum()


def row_sums(x):
    return x.sum(axis=1)


def transposed(x):
    return x.T


def mutates(x):
    x *= 2
    return x


def keeps(x):
    KEPT.append(x.reshape(-1, order="A") if x.flags.forc else x)
    return x + x


def skips_last(x):
    y = np.empty_like(x, order="C")
    y.flat[:-1] = 2 * x.ravel()[:-1]
    return y


def assumes_dense(x):
    return 2 * x.ravel(order="K").reshape(x.shape)


def wrong_in_half(x):
    return x * x.dtype.type(2.1 if x.dtype == "float16" else 2)


def channel_sums(x):
    return x.sum(axis=1, keepdims=True)
