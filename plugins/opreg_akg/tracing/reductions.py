"""NumPy's reductions and products."""

import math
from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_index, normalize_axis_tuple

from opreg_akg.ir import graph as ir
from opreg_akg.ir.scalar import computed
from opreg_akg.refusal import Refused
from opreg_akg.tracing.indexing import counter
from opreg_akg.tracing.operands import name_of, node_of, promote
from opreg_akg.tracing.tensor import FUNCTIONS, Tensor, implements, tensor
from opreg_akg.tracing.ufuncs import ON_BOOLS, apply, is_float, where

Axes = int | Sequence[int] | None

_REDUCERS = {
    np.add: np.sum,
    np.multiply: np.prod,
    np.maximum: np.max,
    np.minimum: np.min,
    np.logical_or: np.any,
    np.logical_and: np.all,
}


def _axes(a: Tensor, axis: Axes) -> tuple[int, ...]:
    return (
        tuple(range(a.ndim)) if axis is None or (not a.ndim and axis in (0, -1)) else normalize_axis_tuple(axis, a.ndim)
    )


def _reduce(operator: str, a: Tensor, axis: Axes, keepdims: bool, dtype: str) -> Tensor:
    axes = _axes(a, axis)
    node = ir.reduce(ON_BOOLS[operator] if dtype == "bool" else operator, node_of(a, dtype), axes)
    return Tensor(
        ir.reshape(node, [1 if at in axes else size for at, size in enumerate(a.shape)]) if keepdims else node
    )


def _total_dtype(a: Tensor, dtype: Any) -> str:
    """Small integers are summed as large ones."""
    return name_of(np.empty(0, a.dtype).sum(dtype=dtype).dtype)


def _total(operator: str, a: Tensor, axis: Axes = None, dtype: Any = None, *, keepdims: bool = False) -> Tensor:
    return _reduce(operator, a, axis, keepdims, _total_dtype(a, dtype))


def _extreme(operator: str, a: Tensor, axis: Axes = None, *, keepdims: bool = False, initial: Any = None) -> Any:
    if any(a.shape[at] == 0 for at in _axes(a, axis)):
        if initial is None:
            raise ValueError(f"zero-size array to reduction operation {operator} which has no identity")
        return np.full_like(_reduce(operator, a, axis, keepdims, a.node.dtype), initial)
    found = _reduce(operator, a, axis, keepdims, a.node.dtype)
    return found if initial is None else Tensor(apply(operator, found.node, node_of(initial, a.node.dtype)))


def _truth(operator: str, a: Tensor, axis: Axes = None, *, keepdims: bool = False) -> Tensor:
    return _reduce(operator, a, axis, keepdims, "bool")


def _position(operator: str, a: Tensor, axis: int | None = None, *, keepdims: bool = False) -> Any:
    """The first place of the extreme, or of a NaN: two passes, which both vectorise."""
    if axis is None:
        return _position(operator, a.flatten(), 0).reshape((1,) * a.ndim * keepdims)
    axis = normalize_axis_index(axis, a.ndim)
    is_it = (a == _extreme(operator, a, axis, keepdims=True)) | np.isnan(a)
    dtype = "int32" if a.shape[axis] < 2**31 else "int64"
    places = where(is_it.node, ir.cast(counter(a.shape, axis), dtype), a.shape[axis])
    return _reduce("minimum", Tensor(places), axis, keepdims, dtype).astype(np.int64)


FUNCTIONS[np.sum], FUNCTIONS[np.prod] = partial(_total, "add"), partial(_total, "multiply")
FUNCTIONS[np.max] = FUNCTIONS[np.amax] = partial(_extreme, "maximum")
FUNCTIONS[np.min] = FUNCTIONS[np.amin] = partial(_extreme, "minimum")
FUNCTIONS[np.any], FUNCTIONS[np.all] = partial(_truth, "maximum"), partial(_truth, "multiply")
FUNCTIONS[np.argmax], FUNCTIONS[np.argmin] = partial(_position, "maximum"), partial(_position, "minimum")
FUNCTIONS[np.count_nonzero] = lambda a, axis=None, *, keepdims=False: _total("add", a != 0, axis, keepdims=keepdims)


def _mean_dtype(a: Tensor, dtype: Any) -> str:
    name = name_of(dtype) if dtype is not None else a.node.dtype if is_float(a.node.dtype) else "float64"
    if not is_float(name):
        raise Refused("dtype", f"a mean in {name} is not compiled")
    return name


def _count(a: Tensor, axis: Axes) -> int:
    return math.prod(a.shape[at] for at in _axes(a, axis))


@implements(np.mean)
def mean(a: Tensor, axis: Axes = None, dtype: Any = None, *, keepdims: bool = False) -> Tensor:
    name = _mean_dtype(a, dtype)
    return tensor(_reduce("add", a, axis, keepdims, computed(name)) / _count(a, axis), name)


@implements(np.var)
def var(a: Tensor, axis: Axes = None, dtype: Any = None, *, ddof: float = 0, keepdims: bool = False) -> Tensor:
    name = _mean_dtype(a, dtype)
    a = tensor(a, computed(name))
    squares = _total("add", np.square(a - mean(a, axis, keepdims=True)), axis, keepdims=keepdims)
    return tensor(squares / max(_count(a, axis) - ddof, 0), name)


FUNCTIONS[np.std] = lambda *args, **keywords: np.sqrt(var(*args, **keywords))


@implements(np.linalg.norm)
def norm(x: Tensor, ord: Any = None, axis: Axes = None, keepdims: bool = False) -> Any:
    x = tensor(x, _mean_dtype(x, None))
    if ord is None or (ord == 2 and len(_axes(x, axis)) == 1):
        return np.sqrt(_total("add", x * x, axis, keepdims=keepdims))
    if ord == 1 and len(_axes(x, axis)) == 1:
        return _total("add", abs(x), axis, keepdims=keepdims)
    raise Refused("unknown-call", f"the norm of order {ord} is not compiled")


@implements(np.tensordot)
def tensordot(a: Any, b: Any, axes: Any = 2) -> Any:
    a, b = tensor(a), tensor(b)
    own, other = (range(a.ndim - axes, a.ndim), range(axes)) if isinstance(axes, int) else axes
    own, other = _axes(a, own), _axes(b, other)
    if [a.shape[at] for at in own] != [b.shape[at] for at in other]:
        raise ValueError(f"the shapes {a.shape} and {b.shape} do not fit")
    rows, columns = [at for at in range(a.ndim) if at not in own], [at for at in range(b.ndim) if at not in other]
    left = a.transpose([*rows, *own]).reshape(_count(a, rows), _count(a, own))
    right = b.transpose([*other, *columns]).reshape(_count(b, other), _count(b, columns))
    return (left @ right).reshape([a.shape[at] for at in rows] + [b.shape[at] for at in columns])


@implements(np.dot)
def dot(a: Any, b: Any) -> Any:
    a, b = tensor(a), tensor(b)
    if a.ndim == b.ndim == 1 and a.shape == b.shape:
        return _reduce("add", a * b, 0, False, promote(a, b))
    return tensordot(a, b, (-1, max(b.ndim - 2, 0))) if a.ndim and b.ndim else a * b


FUNCTIONS[np.outer] = lambda a, b: tensor(a).flatten()[:, None] * tensor(b).flatten()

for _ufunc, _function in _REDUCERS.items():
    FUNCTIONS[_ufunc, "reduce"] = FUNCTIONS[_function]
