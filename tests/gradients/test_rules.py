"""Each rule against finite differences of the function as NumPy runs it."""

import numpy as np
import pytest
from scipy import special

from gradient_support import check_slopes, normal
from support import needs_compiler

pytestmark = needs_compiler

UNARY = """negative absolute sqrt cbrt exp exp2 expm1 log log2 log10 log1p sin cos tan arcsin arccos arctan sinh cosh
tanh arcsinh arctanh square reciprocal floor ceil rint trunc sign deg2rad nan_to_num""".split()  # noqa: SIM905
BINARY = """add subtract multiply divide maximum minimum fmax fmin hypot arctan2 copysign fmod remainder floor_divide
logaddexp heaviside""".split()  # noqa: SIM905


def check_each(functions, *arrays):
    """In one kernel, which compiles sooner than one each; every function has inputs of its own."""
    count = len(arrays)
    check_slopes(lambda *xs: [f(*xs[at * count :][:count]) for at, f in enumerate(functions)], *arrays * len(functions))


def test_functions_of_one_argument():
    others = [special.erf, special.erfc, special.expit, lambda x: np.arccosh(x + 1), lambda x: abs(x - 0.5)]
    powers = [lambda x, n=n: x**n for n in (0, 2, 3, 0.5, -0.5, -1, 1.7, 7)]
    check_each([getattr(np, name) for name in UNARY] + others + powers, np.linspace(0.11, 0.93, 6))


@pytest.mark.parametrize("shapes", [((3, 5), (3, 5)), ((2, 3, 1), (5,))])
def test_functions_of_two_arguments(shapes):
    others = [lambda a, b: abs(a) ** b, lambda a, b: np.where(a > b, a * b, b), lambda a, b: np.clip(a, b, b + 1)]
    check_each([getattr(np, name) for name in BINARY] + others, *normal(*shapes))


@pytest.mark.parametrize("axis", [None, 0, 2, (0, 2), ()], ids=str)
def test_reductions(axis):
    functions = [np.sum, np.mean, np.var, np.max, np.min, np.prod] + [np.std] * (axis != ())
    check_each([lambda x, f=f: f(x, axis, keepdims=axis == 0) for f in functions], *normal((3, 2, 5)))


def assigned(x):
    y = x.copy()
    y[1:, ::2] = x[:1, ::2] ** 2
    y[0] *= 3
    y[y > 1] = 0
    return y


MOVES = {
    "slices": [
        lambda x: x[1:, ::-1],
        lambda x: x[-1, 1::2, None],
        lambda x: x[::-2, 4:0:-3],
        lambda x: x[2, 3],
        lambda x: x[:0],
        lambda x: np.split(x, 2, 1)[0] * np.split(x, 2, 1)[1],
        assigned,
    ],
    "many slices": [
        lambda x: sum((i + j + 1) * x[i : i + 3, j : j + 4 : 2] for i in range(3) for j in range(3)),
        lambda x: x[0, 0] * x[1, 2] * x[::-1, 1] * x[:, 5] * x[4, :5] * x[1:2, 5:0:-1] + x.sum(),
    ],
    "shapes": [
        lambda x: x.reshape(3, 2, 5).transpose(2, 0, 1).ravel(),
        lambda x: np.broadcast_to(x[:, None], (2, 5, 3, 6)),
        lambda x: np.tile(x, (2, 1, 2)),
        lambda x: np.repeat(x, 2, 0),
        lambda x: np.roll(x, 2, 1),
        lambda x: np.stack([x, x * x], 1),
        lambda x: np.concatenate([x, np.ones((2, 6)), x[:1]]),
        np.tril,
    ],
    "pads": [lambda x, m=m: np.pad(x, ((1, 2), (3, 0)), m) for m in ("constant", "edge", "reflect", "wrap")],
    "gathers": [
        lambda x: x[[0, 0, -1]],
        lambda x: x[:, [[1, 1], [5, 0]]],
        lambda x: x[[0, 1, 0], [2, 2, 2]],
        lambda x: x.reshape(5, 2, 3)[[4, 4], :, [0, 0]],
        lambda x: x.reshape(5, 2, 3)[:, [1, 1, 0]],
        lambda x: x[:1][[0, 0, 0]],
        lambda x: x[x.argmax(0)],
        lambda x: np.take_along_axis(x, x.argmin(0, keepdims=True), 0),
        lambda x: np.take_along_axis(x, x.argmax(1, keepdims=True), 1),
        lambda x: np.take_along_axis(x[:1], x.argmax(1, keepdims=True), 1),
    ],
    "scans": [np.cumsum, lambda x: np.cumsum(x, 0), lambda x: np.cumprod(x, 1), lambda x: np.linalg.norm(x, axis=1)],
}


@pytest.mark.parametrize("kind", MOVES)
def test_what_moves_elements(kind):
    check_each(MOVES[kind], *normal((5, 6)))


@pytest.mark.parametrize(
    "shapes",
    [
        ((3, 4), (4, 5)),
        ((4,), (4,)),
        ((4,), (2, 4, 5)),
        ((2, 3, 4), (4,)),
        ((2, 3, 4), (4, 5)),
        ((2, 1, 3, 4), (3, 4, 2)),
    ],
    ids=str,
)
def test_matrix_products(shapes):
    check_slopes(lambda a, b: np.tanh(a @ b), *normal(*shapes))


def test_products_of_transposed_matrices():
    functions = [lambda a, b: a @ b.T, lambda a, b: a.T @ b, lambda a, b: a @ a.T @ b, np.outer, np.tensordot]
    check_each(functions, *normal((3, 4), (3, 4)))
