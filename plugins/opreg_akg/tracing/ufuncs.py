"""NumPy's ufuncs on nodes. NumPy itself says which dtypes each takes and gives."""

import math
import sys
from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import Any

import numpy as np

from opreg_akg.ir import graph as ir
from opreg_akg.ir.graph import Node
from opreg_akg.ir.scalar import LIBRARY, POLYNOMIAL, computed
from opreg_akg.refusal import Refused
from opreg_akg.tracing.operands import kind_of, name_of, node_of

_COMPARISONS = ("equal", "not_equal", "less", "less_equal", "greater", "greater_equal")
_LOGICAL = ("logical_and", "logical_or", "logical_xor", "logical_not")
_TESTS = ("isnan", "isinf", "isfinite")
_ROUNDINGS = ("floor", "ceil", "trunc", "rint")
_DIRECT = LIBRARY | POLYNOMIAL | {*_COMPARISONS, *_LOGICAL, *_TESTS, *_ROUNDINGS}
_DIRECT |= {
    "add",
    "subtract",
    "multiply",
    "divide",
    "negative",
    "absolute",
    "sign",
    "sqrt",
    "copysign",
    "maximum",
    "minimum",
}
_DIRECT |= {"bitwise_and", "bitwise_or", "bitwise_xor", "invert", "left_shift", "right_shift"}
ON_BOOLS = {
    **dict.fromkeys(("add", "maximum", "bitwise_or"), "logical_or"),
    **dict.fromkeys(("multiply", "minimum", "bitwise_and"), "logical_and"),
    "bitwise_xor": "logical_xor",
    "invert": "logical_not",
}
_MAX_WHOLE_POWER = 32  # that is done by multiplying


def apply(operator: str, *args: Node | float) -> Node:
    """An operator on nodes of one dtype. A number takes that dtype."""
    dtype = next(arg.dtype for arg in reversed(args) if isinstance(arg, Node))
    nodes = [arg if isinstance(arg, Node) else node_of(arg, dtype) for arg in args]
    shapes = {node.shape for node in nodes} - {()}
    shape = np.broadcast_shapes(*shapes) if len(shapes) > 1 else next(iter(shapes), ())
    if dtype == "bool":
        operator = ON_BOOLS.get(operator, operator)
    if not is_float(dtype) and operator in _TESTS:
        return ir.broadcast(ir.scalar(operator == "isfinite", "bool"), shape)
    if (not is_float(dtype) and operator in _ROUNDINGS) or (
        operator == "absolute" and dtype[0] in "bu" and not is_float(dtype)
    ):
        return nodes[0]
    return ir.apply(operator, nodes, shape, "bool" if operator in _COMPARISONS or operator in _TESTS else dtype)


def is_float(dtype: str) -> bool:
    return "float" in dtype


def where(condition: Node, a: Node | float, b: Node | float) -> Node:
    dtype = next(arg.dtype for arg in (a, b) if isinstance(arg, Node))
    return apply(
        "where", ir.cast(condition, "bool"), *(arg if isinstance(arg, Node) else node_of(arg, dtype) for arg in (a, b))
    )


def _logaddexp(a: Node, b: Node) -> Node:
    gap = where(apply("equal", a, b), 0.0, apply("absolute", apply("subtract", a, b)))  # inf - inf would be NaN
    return apply("add", apply("maximum", a, b), apply("log1p", apply("exp", apply("negative", gap))))


def _ignoring_nan(operator: str) -> Callable[[Node, Node], Node]:
    return lambda a, b: where(apply("isnan", a), b, where(apply("isnan", b), a, apply(operator, a, b)))


def _reciprocal(x: Node) -> Node:
    if not is_float(x.dtype):
        raise Refused("dtype", "the reciprocal of integers is not compiled")
    return apply("divide", 1.0, x)


_COMPOSED: dict[str, Callable[..., Node]] = {
    "positive": lambda x: x,
    "conjugate": lambda x: x,
    "square": lambda x: apply("multiply", x, x),
    "reciprocal": _reciprocal,
    "fabs": lambda x: apply("absolute", x),
    "fmax": _ignoring_nan("maximum"),
    "fmin": _ignoring_nan("minimum"),
    "float_power": lambda a, b: apply("power", a, b),
    "signbit": lambda x: apply("less", apply("copysign", 1.0, x), 0.0),
    "heaviside": lambda x, at_zero: where(apply("equal", x, 0.0), at_zero, apply("maximum", apply("sign", x), 0.0)),
    "logaddexp": _logaddexp,
    **dict.fromkeys(("deg2rad", "radians"), lambda x: apply("multiply", x, math.pi / 180)),
    **dict.fromkeys(("rad2deg", "degrees"), lambda x: apply("multiply", x, 180 / math.pi)),
    "expit": lambda x: apply("divide", 1.0, apply("add", 1.0, apply("exp", apply("negative", x)))),
}


@lru_cache(maxsize=1024, typed=True)  # typed, since the dtype float64 equals the weak `float`
def _resolve(ufunc: np.ufunc, dtype: Any, *kinds: Any) -> tuple[str, tuple[str, ...]]:
    """The ufunc's name, and the dtypes of its operands."""
    name = ufunc.__name__
    is_ours = any(getattr(sys.modules.get(module), name, None) is ufunc for module in ("numpy", "scipy.special"))
    if not is_ours or not (name in _DIRECT or name in _COMPOSED or name == "matmul"):
        raise Refused("unknown-call", f"{name} is not among the functions that are compiled")
    if name in _LOGICAL:
        return name, ("bool",) * ufunc.nin
    wanted = {} if dtype is None else {"signature": (None,) * ufunc.nin + (np.dtype(dtype),)}
    if all(isinstance(kind, type) for kind in kinds):
        kinds = tuple(map(np.dtype, kinds))
    dtypes = tuple(map(name_of, ufunc.resolve_dtypes((*kinds, None), **wanted)[:-1]))  # type: ignore[arg-type]
    if len(set(dtypes)) > 1:
        raise Refused("dtype", f"{name} of {' and '.join(dtypes)} is not compiled")
    return name, dtypes


def call_ufunc(ufunc: np.ufunc, operands: Sequence[Any], dtype: Any = None) -> Node:
    name, dtypes = _resolve(ufunc, dtype, *map(kind_of, operands))
    if name in _COMPARISONS and not is_float(dtypes[0]) and any(kind_of(operand) is int for operand in operands):
        dtypes = ("int64",) * 2 if dtypes[0] != "uint64" else dtypes  # the number may lie outside the dtype
    nodes = list(map(node_of, operands, dtypes))
    if name == "matmul":
        return matmul(*nodes)
    if name == "power":
        return ir.broadcast(_power(*nodes), np.broadcast_shapes(*(node.shape for node in nodes)))
    return _COMPOSED[name](*nodes) if name in _COMPOSED else apply(name, *nodes)


def _power(base: Node, exponent: Node) -> Node:
    constant = exponent
    while constant.op in ("view", "reshape"):
        constant = constant.args[0]
    value = constant.data if constant.op == "scalar" else math.nan
    if value in (1, 2, 3, 4) or (not is_float(base.dtype) and value in range(1, _MAX_WHOLE_POWER + 1)):
        return _whole_power(base, int(value))
    if is_float(base.dtype) and value in (0.5, -1):
        return apply("sqrt", base) if value > 0 else apply("divide", 1.0, base)
    if is_float(base.dtype) and value == -0.5:  # unlike a root, a power is positive at -0 and -inf
        return where(apply("isinf", base), 0.0, apply("divide", 1.0, apply("absolute", apply("sqrt", base))))
    if base.dtype == "float32" and value and value in range(-_MAX_WHOLE_POWER, _MAX_WHOLE_POWER + 1):
        wide = _whole_power(ir.cast(base, "float64"), abs(int(value)))  # so that the roundings do not add up
        return ir.cast(wide if value > 0 else apply("divide", 1.0, wide), "float32")
    if not is_float(base.dtype):
        failed = ir.guard(apply("less", exponent, 0), "integers to negative integer powers are not allowed")
        exponent = where(failed, 0, exponent)
    return apply("power", base, exponent)


def _whole_power(base: Node, exponent: int) -> Node:
    if exponent == 1:
        return base
    half = _whole_power(base, exponent // 2)
    square = apply("multiply", half, half)
    return apply("multiply", square, base) if exponent % 2 else square


def matmul(a: Node, b: Node) -> Node:
    if not a.shape or not b.shape or a.shape[-1] != b.shape[-min(2, len(b.shape))]:
        raise ValueError(f"matmul: the shapes {a.shape} and {b.shape} do not fit")
    shape = (*np.broadcast_shapes(a.shape[:-2], b.shape[:-2]), *a.shape[-2:-1], *b.shape[1:][-1:])
    if not a.size or not b.size:
        return ir.broadcast(ir.scalar(0, a.dtype), shape)
    left, right = (ir.cast(node, computed(node.dtype)) for node in (a, b))
    if len(a.shape) > 2 and len(b.shape) == 2:  # one large product is faster than a batch of them
        left = ir.reshape(left, (a.size // a.shape[-1], a.shape[-1]))
        return ir.cast(ir.reshape(ir.matmul(left, right, (left.shape[0], b.shape[1])), shape), a.dtype)
    return ir.cast(ir.matmul(left, right, shape), a.dtype)
