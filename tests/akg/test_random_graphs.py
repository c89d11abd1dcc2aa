"""Random expression graphs, shapes and dtypes against NumPy. OPREG_RANDOM_GRAPHS asks for more of them."""

import os
import random

import numpy as np
import pytest

from akg_support import check
from support import needs_compiler

pytestmark = needs_compiler


def some_axes(draw, x):
    return tuple(axis for axis in range(x.ndim) if draw.random() < 0.5)


def reshape(draw, x, _):
    factors = [
        prime for size in x.shape for prime in {4: (2, 2), 6: (2, 3), 12: (2, 2, 3), 70: (2, 35)}.get(size, (size,))
    ]
    if draw.random() < 0.3:
        draw.shuffle(factors)
    shape = [1]
    for factor in factors:
        shape[-1:] = [shape[-1] * factor] if draw.random() < 0.5 or len(shape) > 3 else [shape[-1], factor]
    return x.reshape(shape)


def cut(draw, x, _):
    spans = [slice(None), slice(None), slice(None, None, -1), slice(None, None, 2), slice(-2, None), 0, -1]
    return x[(*(draw.choice(spans) for _ in x.shape), *[None] * (draw.random() < 0.2))]


def partner(x, others):
    """The latest earlier value that broadcasts to x."""
    fits = [
        y
        for y in others
        if y is not x
        and y.ndim <= x.ndim
        and all(b in (1, a) for a, b in zip(x.shape[::-1], y.shape[::-1], strict=False))
    ]
    return fits[-1] if fits else x


def assign(draw, x, others):
    y, key = x.copy(), tuple(draw.choice([slice(None), slice(1, None), slice(None, None, 2), -1]) for _ in x.shape)
    if x.ndim:
        y[key] = np.broadcast_to(partner(x, others), x.shape)[key] * 2
    return y


STEPS = [
    reshape,
    reshape,
    cut,
    assign,
    lambda draw, x, _: x.transpose(draw.sample(range(x.ndim), x.ndim)),
    lambda draw, x, others: draw.choice([np.add, np.subtract, np.maximum, np.minimum])(x, partner(x, others)),
    lambda draw, x, others: np.where(x > partner(x, others), x + 1, 2),
    lambda draw, x, others: x * np.sign(partner(x, others)),
    lambda draw, x, _: draw.choice([np.sum, np.max, np.min])(x, some_axes(draw, x), keepdims=draw.random() < 0.5),
    lambda draw, x, _: x - draw.choice([np.sum, np.max])(x, some_axes(draw, x), keepdims=True),
    lambda draw, x, _: np.rint(np.tanh(x.astype("float32")) * 3.3),
    lambda draw, x, _: x.argmax(draw.randrange(x.ndim)) if x.ndim else x,
    lambda draw, x, _: (
        np.concatenate([x, -x[::-1], x][: draw.randint(2, 3)], draw.randrange(x.ndim))
        if x.ndim and x.size < 9999
        else x
    ),
    lambda draw, x, _: x.take(x.ravel()[:3].astype("int64") % x.shape[-1], -1) if x.ndim else x,
    lambda draw, x, _: np.sign(x).mT @ np.sign(x) if x.ndim > 1 and x.shape[-1] < 99 else x,
    lambda draw, x, _: (x % 7).astype(draw.choice(["int32", "int64", "float32", "float64"])),
]


@pytest.mark.parametrize("seed", range(int(os.environ.get("OPREG_RANDOM_GRAPHS", 40))))
def test_a_random_graph(seed):
    """The values are small whole numbers, so every result is exact in whatever order it is summed."""
    draw = random.Random(seed)
    shape = [draw.choice([1, 2, 3, 4, 6, 12, 33, 70]) for _ in range(draw.randint(1, 4))]
    shapes = [shape, [draw.choice([size, 1]) for size in shape]] if np.prod(shape) < 200_000 else [shape[:2]] * 2
    dtypes = draw.choices(["int32", "int64", "float32", "float32", "float64"], k=2)
    arrays = [
        np.random.default_rng(seed).integers(-3, 4, own).astype(dtype)
        for own, dtype in zip(shapes, dtypes, strict=True)
    ]

    def function(*inputs):
        draw, values = random.Random(seed), list(inputs[::-1])
        for _ in range(draw.randint(3, 12)):
            values.append(draw.choice(STEPS)(draw, draw.choice(values[-3:]), values))
        return values[-draw.randint(1, 4) :]

    check(function, *arrays, tolerance=1e-6)
