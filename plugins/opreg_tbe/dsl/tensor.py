"""TVM's tensors and constants, over the traced arrays of the AKG backend."""

import operator
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from types import SimpleNamespace
from typing import Any

import numpy as np

import opreg
from opreg_akg.ir.graph import Node
from opreg_akg.tracing import tensor as traced


class Size(int):
    """TVM's sizes are expressions, and operators read their `.value`."""

    @property
    def value(self) -> int:
        return int(self)


def _folded(function: Callable[[Any, Any], Any]) -> tuple[Any, Any]:
    """An operator on constants, and its reflection."""

    def fold(*operands: Any) -> "Const":
        dtypes = [as_const(own).dtype for own in sorted(operands, key=lambda own: not isinstance(own, Const))]
        dtype = next(filter(is_float, dtypes), dtypes[0])
        return const(function(*(as_const(own).value for own in operands)), dtype)

    return lambda own, other: fold(own, other), lambda own, other: fold(other, own)


@dataclass(frozen=True)
class Const:
    value: Any  # as in TVM, a float is rounded only where it is used
    dtype: str

    __add__, __radd__ = _folded(operator.add)
    __sub__, __rsub__ = _folded(operator.sub)
    __mul__, __rmul__ = _folded(operator.mul)
    __truediv__, __rtruediv__ = _folded(operator.truediv)

    def __neg__(self) -> "Const":
        return const(-self.value, self.dtype)

    def astype(self, dtype: str) -> "Const":
        return const(self.value, dtype)


class Tensor:
    def __init__(self, array: Any, name: str = "compute", attrs: Mapping[str, Any] | None = None) -> None:
        self.array = array if array.shape else array.reshape(1)  # TBE has no rank 0
        self.name = name
        self.op = SimpleNamespace(name=name, tag="", attrs=dict(attrs or {}))  # operators look here for fusion's hints

    @property
    def node(self) -> Node:
        node: Node = self.array.node
        return node

    @property
    def shape(self) -> list[Size]:
        return [Size(size) for size in self.node.shape]

    @property
    def dtype(self) -> str:
        return self.node.dtype

    def __repr__(self) -> str:
        return f"{self.dtype}{self.shape}"


def dtype_of(name: str) -> str:
    return "float32" if name == "float" else opreg.dtype_name(name.lower())


def is_float(dtype: str) -> bool:
    return "float" in dtype


def shape_to_list(shape: Iterable[Any]) -> list[int]:
    return [int(getattr(size, "value", size)) for size in shape]


def placeholder(shape: Any, dtype: str | None = None, name: str = "placeholder", attrs: Any = None) -> Tensor:
    sizes = tuple(shape_to_list(shape if isinstance(shape, Iterable) else [shape])) or (1,)
    if min(sizes) < 0:
        raise NotImplementedError(f"{name} is {list(sizes)}, and host emulation needs static shapes")
    return Tensor(traced.Tensor(Node("input", (), sizes, dtype_of(dtype or "float32"))), name, attrs)


def as_const(value: Any) -> Const:
    if isinstance(value, Const):
        return value
    if isinstance(value, np.generic):
        return Const(value.item(), value.dtype.name)
    if not isinstance(value, int | float):
        raise TypeError(f"expected a number or a tvm.const, not {opreg.brief(value)}")
    return Const(value, "float32" if isinstance(value, float) else "int32")


def const(value: Any, dtype: str | None = None) -> Const:
    given = as_const(value)
    name = dtype_of(dtype or given.dtype)
    return Const(float(given.value) if is_float(name) else opreg.numpy_dtype(name).type(given.value).item(), name)


def array_of(operand: Any, dtype: str) -> Any:
    """A tensor, a constant or a number, as a traced array of this dtype."""
    if isinstance(operand, Tensor):
        return operand.array.astype(opreg.numpy_dtype(dtype), copy=False)
    with np.errstate(over="ignore"):
        return traced.tensor(const(operand, dtype).value, dtype)
