"""Random graphs against torch's autograd. OPREG_RANDOM_GRAPHS asks for more of them."""

import math
import os
import random
from functools import partial

import numpy as np
import pytest

from gradient_support import check_like_torch
from support import needs_compiler

torch = pytest.importorskip("torch")
pytestmark = needs_compiler


def partner(x, others):
    """The latest other value that broadcasts to x."""
    fits = (y for y in others[::-1] if y is not x and y.ndim <= x.ndim)
    return next((y for y in fits if all(b in (1, a) for a, b in zip(x.shape[::-1], y.shape[::-1], strict=False))), x)


def binary(xp, draw, x, others):
    y = partner(x, others)
    return draw.choice(
        [
            lambda: x + y,
            lambda: x - y,
            lambda: x * y,
            lambda: x / 2 ** xp.floor(abs(y).clip(0, 2)),
            lambda: xp.maximum(x, y),
            lambda: xp.minimum(x, y),
            lambda: xp.where(x > y, x * x, y),
        ]
    )()


def unary(xp, draw, x, _):
    return draw.choice([abs, xp.negative, lambda x: x.clip(-2, 1), lambda x: x * xp.sign(x)])(x)


def reduction(xp, draw, x, _):
    axes = tuple(axis for axis in range(x.ndim) if draw.random() < 0.5)
    function, kind = draw.choice([xp.sum, xp.amax, xp.amin]), draw.randrange(3)
    reduced = function(x, axis=axes, keepdims=kind > 0) if axes else x
    return x - reduced if kind == 2 else reduced


def reshape(xp, draw, x, _):
    factors = [part for size in x.shape for part in ((2, size // 2) if size % 2 == 0 else (size,))]
    if draw.random() < 0.3:
        draw.shuffle(factors)
    cuts = [0, *sorted(draw.choices(range(len(factors) + 1), k=draw.randrange(3))), None]
    return x.reshape([math.prod(factors[cuts[at] : cuts[at + 1]]) for at in range(len(cuts) - 1)])


def cut(xp, draw, x, _):
    spans = [slice(None), slice(None), slice(None, None, 2), slice(None, None, 3), slice(-2, None), 0, -1]
    return x[(*(draw.choice(spans) for _ in x.shape), *[None] * (draw.random() < 0.2))]


def assign(xp, draw, x, others):
    y, key = x * 1, tuple(draw.choice([slice(None), slice(1, None), slice(None, None, 2), -1]) for _ in x.shape)
    y[key] = xp.broadcast_to(partner(x, others), x.shape)[key] * 2
    return y


def gather(xp, draw, x, _):
    axis = draw.randrange(x.ndim)
    if draw.random() < 0.5:
        return x[(slice(None),) * axis + (draw.choices(range(x.shape[axis]), k=3),)]
    along = np.take_along_axis if xp is np else torch.take_along_dim
    return along(x, x.argmax(axis=axis, keepdims=True), axis)


def along_an_axis(xp, draw, x, _):
    axis = draw.randrange(x.ndim)
    return draw.choice(
        [
            lambda: xp.flip(x, (axis,)),
            lambda: xp.moveaxis(x, axis, 0),
            lambda: xp.moveaxis(x, axis, -1),
            lambda: xp.roll(x, 1, axis),
            lambda: xp.concatenate([x, -x], axis) if math.prod(x.shape) < 9999 else x,
            lambda: xp.cumsum(x, axis),
            lambda: xp.prod(x.clip(-1, 1), axis),
            lambda: xp.cumprod(x.clip(-1, 1), axis),
            lambda: x.mT @ x.clip(-1, 1) if x.ndim > 1 and x.shape[-1] < 99 else x,
        ]
    )()


ANY_RANK = [binary, binary, binary, unary, reduction, reduction, reshape]
STEPS = [*ANY_RANK, cut, assign, gather, along_an_axis, along_an_axis, along_an_axis]


@pytest.mark.parametrize("seed", range(int(os.environ.get("OPREG_RANDOM_GRAPHS", 25))))
def test_a_random_graph(seed):
    """Small whole numbers give many ties, kinks and zeros, and both sides see just the same ones."""
    draw = random.Random(seed)
    shape = [draw.choice([1, 2, 3, 4, 6, 12, 33, 70]) for _ in range(draw.randint(1, 3))]
    shapes = [shape, shape[draw.randrange(len(shape)) :], [draw.choice([size, 1]) for size in shape]]
    arrays = [np.random.default_rng([seed, at]).integers(-3, 4, own) * 1.0 for at, own in enumerate(shapes)]

    def function(xp, *inputs):
        draw, values = random.Random(seed), list(inputs[::-1])
        for _ in range(draw.randint(3, 12)):
            x = draw.choice(values[-3:])
            values.append(draw.choice(STEPS if x.ndim else ANY_RANK)(xp, draw, x, values))
        return [*values[-draw.randint(1, 3) :], xp.tanh(values[-1] / 9) * values[0].sum()]

    check_like_torch(partial(function, np), partial(function, torch), *arrays, tolerance=1e-9)
