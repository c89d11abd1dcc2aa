"""The gradients of reductions, scans and matrix products."""

from typing import Any

import numpy as np

from opreg_akg.gradient.movement import transposed
from opreg_akg.gradient.step import Rule, Step, spread, total
from opreg_akg.ir import graph as ir
from opreg_akg.ir.graph import Node
from opreg_akg.tracing.tensor import Tensor
from opreg_akg.tracing.ufuncs import matmul


def _spread(step: Step, reduced: Any) -> Any:
    node = reduced.node if isinstance(reduced, Tensor) else reduced
    return Tensor(spread(node, step.args[0].shape, step.node.data[1]))


def _extreme(step: Step, _: int) -> Any:
    """Ties share the cotangent evenly."""
    x, g = Tensor(step.args[0]), Tensor(step.cotangent)
    is_it = (x == _spread(step, step.node)) | np.isnan(x)
    ties = is_it.astype(g.dtype).sum(step.node.data[1])
    return np.where(is_it, _spread(step, g / ties), 0).node  # type: ignore[attr-defined]


def _product(step: Step, _: int) -> Any:
    """The product of the others, which for a zero cannot be had by dividing."""
    x, g, axes = Tensor(ir.widen(step.args[0])), Tensor(step.cotangent), step.node.data[1]
    nonzero: Any = np.where(x == 0, 1, x)
    rest, zeros = np.where(g == 0, 0, g * nonzero.prod(axes)), (x == 0).astype(g.dtype).sum(axes)
    lone, plain = (_spread(step, np.where(zeros == count, rest, 0)) for count in (1, 0))
    return np.where(x == 0, lone, plain / nonzero).node


def _from_the_end(rows: Any) -> Any:
    return np.cumsum(rows[:, ::-1], 1)[:, ::-1]


def _running_product(step: Step, _: int) -> Any:
    """Before a row's first zero, divide. That zero gets what it would if it were 1, and what follows it nothing."""
    x, g = Tensor(ir.widen(step.args[0])), Tensor(step.cotangent)
    zeros = np.cumsum(x == 0, 1)
    is_first = (x == 0) & (zeros == 1)
    past_zero = _from_the_end(g * np.cumprod(np.where(is_first, 1, x), 1))
    plain = _from_the_end(g * Tensor(ir.widen(step.node))) / x
    return np.where(zeros == 0, plain, np.where(is_first, past_zero, 0)).node  # type: ignore[attr-defined]


def _swapped(matrix: Node) -> Node:
    rank = len(matrix.shape)
    return transposed(matrix, [*range(rank - 2), rank - 1, rank - 2])


def _matmul(step: Step, at: int) -> Node:
    a, b = step.args
    a = ir.reshape(a, (1, *a.shape)) if len(a.shape) == 1 else a
    b = ir.reshape(b, (*b.shape, 1)) if len(b.shape) == 1 else b
    batch = np.broadcast_shapes(a.shape[:-2], b.shape[:-2])
    g, own = ir.reshape(step.cotangent, (*batch, a.shape[-2], b.shape[-1])), (a, b)[at]
    left, right = (_swapped(a), g) if at else (g, _swapped(b))
    if own.op == "view" and _swapped(own) is own.args[0]:  # as in x @ w.T, whose gradient BLAS then writes in place
        product = _swapped(matmul(_swapped(right), _swapped(left)))
    else:
        product = matmul(left, right)
    sizes = (1,) * (len(product.shape) - len(own.shape)) + own.shape
    repeated = [axis for axis, size in enumerate(batch) if sizes[axis] != size]
    return ir.reshape(total(product, repeated), step.args[at].shape)


RULES: dict[str, Rule] = {
    "reduce add": lambda step, _: _spread(step, step.cotangent).node,
    "reduce maximum": _extreme,
    "reduce minimum": _extreme,
    "reduce multiply": _product,
    "cumsum": lambda step, _: _from_the_end(Tensor(step.cotangent)).node,
    "cumprod": _running_product,
    "matmul": _matmul,
}
