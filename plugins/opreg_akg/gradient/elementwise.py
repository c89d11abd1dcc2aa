"""The gradients of the scalar operators. At a kink they are torch's."""

import math
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from opreg_akg.gradient.step import Rule, Step
from opreg_akg.ir import graph as ir
from opreg_akg.ir.graph import Node
from opreg_akg.tracing.tensor import Tensor
from opreg_akg.tracing.ufuncs import apply

STEPWISE = frozenset({"floor", "ceil", "rint", "trunc", "sign", "floor_divide"})  # their gradient is zero

Formula = Callable[..., Any]  # of the cotangent, the result and the arguments; there is one per argument


def _extreme(loses: np.ufunc) -> tuple[Formula, Formula]:
    def share(g: Any, own: Any, other: Any) -> Any:
        return np.where(loses(own, other), 0, np.where(own == other, g * 0.5, g))

    return lambda g, y, a, b: share(g, a, b), lambda g, y, a, b: share(g, b, a)


def _over(a: Any, b: Any) -> Any:
    """Zero where the divisor is, as at the tip of a cone."""
    return np.where(b == 0, 0, a / b)


_PASSING: dict[str, tuple[Formula | None, ...]] = {  # a zero cotangent stays zero, whatever the values are
    "add": (lambda g, *_: g, lambda g, *_: g),
    "subtract": (lambda g, *_: g, lambda g, *_: -g),
    "negative": (lambda g, *_: -g,),
    "cast": (lambda g, y, x: g.astype(x.dtype),),
    "absolute": (lambda g, y, x: np.where(x > 0, g, np.where(x < 0, -g, 0)),),
    "where": (None, lambda g, y, c, *_: np.where(c, g, 0), lambda g, y, c, *_: np.where(c, 0, g)),
    "maximum": _extreme(np.less),
    "minimum": _extreme(np.greater),
    "clip": (
        lambda g, y, x, low, high: np.where((x >= low) & (x <= high), g, 0),
        lambda g, y, x, low, high: np.where((x < low) & (low < high), g, 0),
        lambda g, y, x, low, high: np.where((x > high) | (high < low), g, 0),
    ),
}
_SCALING: dict[str, tuple[Formula | None, ...]] = {
    "multiply": (lambda g, y, a, b: g * b, lambda g, y, a, b: g * a),
    "power": (
        lambda g, y, a, b: np.where(b == 0, 0, g * (b * a ** (b - 1))),
        lambda g, y, a, b: np.where((a == 0) & (b >= 0), 0, g * (y * np.log(a))),
    ),
    "sqrt": (lambda g, y, x: g / (y + y),),
    "cbrt": (lambda g, y, x: g / (3 * y * y),),
    "hypot": (lambda g, y, a, b: g * _over(a, y), lambda g, y, a, b: g * _over(b, y)),
    "copysign": (lambda g, y, a, b: g * np.sign(a) * np.copysign(1, b), None),
    "fmod": (lambda g, *_: g, lambda g, y, a, b: -g * np.rint((a - y) / b)),
    "remainder": (lambda g, *_: g, lambda g, y, a, b: -g * np.rint((a - y) / b)),
    "exp": (lambda g, y, x: g * y,),
    "exp2": (lambda g, y, x: g * y * math.log(2),),
    "expm1": (lambda g, y, x: g * np.exp(x),),
    "log": (lambda g, y, x: g / x,),
    "log2": (lambda g, y, x: g / (x * math.log(2)),),
    "log10": (lambda g, y, x: g / (x * math.log(10)),),
    "log1p": (lambda g, y, x: g / (x + 1),),
    "sin": (lambda g, y, x: g * np.cos(x),),
    "cos": (lambda g, y, x: -g * np.sin(x),),
    "tan": (lambda g, y, x: g * (1 + y * y),),
    "arcsin": (lambda g, y, x: g / np.sqrt((1 - x) * (1 + x)),),
    "arccos": (lambda g, y, x: -g / np.sqrt((1 - x) * (1 + x)),),
    "arctan": (lambda g, y, x: g / (1 + x * x),),
    "arctan2": (lambda g, y, a, b: g * _over(b, a * a + b * b), lambda g, y, a, b: -g * _over(a, a * a + b * b)),
    "sinh": (lambda g, y, x: g * np.cosh(x),),
    "cosh": (lambda g, y, x: g * np.sinh(x),),
    "tanh": (lambda g, y, x: g * (1 - y * y),),
    "arcsinh": (lambda g, y, x: g / np.sqrt(x * x + 1),),
    "arccosh": (lambda g, y, x: g / np.sqrt((x - 1) * (x + 1)),),
    "arctanh": (lambda g, y, x: g / ((1 - x) * (1 + x)),),
    "erf": (lambda g, y, x: g * np.exp(-x * x) * (2 / math.sqrt(math.pi)),),
    "erfc": (lambda g, y, x: g * np.exp(-x * x) * (-2 / math.sqrt(math.pi)),),
}


def _evaluate(formulas: tuple[Formula | None, ...], step: Step, at: int) -> Node | None:
    if (formula := formulas[at]) is None:
        return None
    values = [Tensor(_value(node)) for node in (step.node, *step.args)]
    return formula(Tensor(step.cotangent), *values).node  # type: ignore[no-any-return]


def _value(node: Node) -> Node:
    """A forward value as a formula reads it."""
    if node.op == "map" and node.data == "divide" and (inverse := _reciprocal(node.args[1])):
        return apply("multiply", ir.widen(node.args[0]), inverse)
    return ir.widen(node)


def _reciprocal(node: Node) -> Node | None:
    """Of a divisor that is broadcast: a few divisions then serve for many."""
    if node.op == "view" and node.args[0].size < node.size:
        return ir.view(apply("reciprocal", ir.widen(node.args[0])), node.shape, node.data)
    return None


def _keeping_zeros(step: Step, part: Node | None, *, always: bool) -> Node | None:
    """What has no effect on the result has no gradient, even where the slope is infinite or the value NaN."""
    if part is None or part is step.cotangent or not (always or step.is_masked):
        return part
    return np.where(Tensor(step.cotangent) == 0, 0, Tensor(part)).node  # type: ignore[attr-defined, no-any-return]


def _scale(name: str, step: Step, at: int) -> Node | None:
    # An overflow in the forward pass, as in 1 / (1 + exp(-x)), also gives a zero that meets an infinity.
    return _keeping_zeros(step, _evaluate(_SCALING[name], step, at), always=name != "multiply")


def _divide(step: Step, at: int) -> Node | None:
    g, (a, b) = Tensor(step.cotangent), step.args
    if inverse := _reciprocal(b):
        scale = Tensor(inverse)
        part = -(g * Tensor(_value(a)) * scale * scale) if at else g * scale
    else:
        part = g / Tensor(_value(b))
        part = -(part * Tensor(_value(step.node))) if at else part
    return _keeping_zeros(step, part.node, always=False)


def _root(step: Step, at: int) -> Node | None:
    """A norm or a standard deviation has a gradient of zero where it is zero."""
    source = step.args[0]
    while source.op == "reshape" or (source.op == "map" and source.data in ("cast", "divide")):
        source = source.args[0]
    if source.op == "reduce" and source.data[0] == "add":
        term = source.args[0]
        if term.op == "map" and term.data == "multiply" and term.args[0] is term.args[1]:
            return _evaluate((lambda g, y, x: _over(g, y + y),), step, at)
    return _scale("sqrt", step, at)


RULES: dict[str, Rule] = {name: partial(_evaluate, formulas) for name, formulas in _PASSING.items()}
RULES |= {name: partial(_scale, name) for name in _SCALING}
RULES |= {"divide": _divide, "sqrt": _root}
