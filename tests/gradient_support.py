"""Compares a derived gradient with finite differences, or with torch's."""

import numpy as np

from akg_support import akg_op, as_tuple


def floating(array):
    return "float" in array.dtype.name


def normal(*shapes, dtype="float64", seed=0):
    generator = np.random.default_rng(seed)
    return [np.asarray(generator.standard_normal(shape)).astype(dtype) for shape in shapes]


def cotangents_for(outputs):
    drawn = normal(*map(np.shape, outputs), seed=1)
    return [own.astype(y.dtype) if floating(y) else None for own, y in zip(drawn, outputs, strict=True)]


def derived(function, arrays, wrt=None, cotangents=None):
    """The gradients of the floating inputs, and the cotangents that they are for."""
    with np.errstate(all="ignore"):
        outputs = [np.asarray(y) for y in as_tuple(function(*[array.copy() for array in arrays]))]
    wrt = wrt or tuple(at for at, array in enumerate(arrays) if floating(array))
    cotangents = cotangents or cotangents_for(outputs)
    gradients = akg_op(function, len(arrays), len(outputs)).backward(wrt)(arrays, (), cotangents, {})
    assert [(g.dtype, g.shape) for g in gradients] == [(arrays[at].dtype, arrays[at].shape) for at in wrt]
    return dict(zip(wrt, gradients, strict=True)), cotangents


def assert_slopes(function, arrays, gradients, cotangents, step=1e-6, tolerance=1e-5):
    """Along random directions, so a wrong element anywhere shows, at the cost of a few runs."""

    def loss(at, shift):
        outputs = as_tuple(function(*[x + shift if own == at else x.copy() for own, x in enumerate(arrays)]))
        return sum(np.sum(y * g) for y, g in zip(outputs, cotangents, strict=True) if g is not None)

    for at, gradient in gradients.items():
        for direction in normal(gradient.shape, gradient.shape, seed=2):
            slope = (loss(at, step * direction) - loss(at, -step * direction)) / (2 * step)
            scale = 1 + np.linalg.norm(np.ravel(gradient))
            assert abs(np.sum(gradient * direction) - slope) <= tolerance * scale, f"input {at}"


def check_slopes(function, *arrays):
    assert_slopes(function, arrays, *derived(function, arrays))


def check_like_torch(function, twin, *arrays, tolerance=1e-12):
    assert_like_torch(twin, arrays, *derived(function, arrays), tolerance)


def assert_like_torch(twin, arrays, gradients, cotangents, tolerance):
    """torch computes in float64."""
    import torch

    leaves = [torch.tensor(x.astype("float64"), requires_grad=True) if floating(x) else torch.tensor(x) for x in arrays]
    pairs = zip(as_tuple(twin(*leaves)), cotangents, strict=True)
    sum((y * torch.tensor(g.astype("float64"))).sum() for y, g in pairs if g is not None).backward()
    for at, gradient in gradients.items():
        expected = np.zeros(gradient.shape) if leaves[at].grad is None else leaves[at].grad.numpy()
        scale = max(1, np.abs(expected[np.isfinite(expected)]).max(initial=0))
        np.testing.assert_allclose(gradient.astype("float64"), expected, rtol=tolerance, atol=tolerance * scale)
