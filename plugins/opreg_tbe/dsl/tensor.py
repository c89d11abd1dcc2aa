"""TVM's tensors and constants, over the traced arrays of the AKG backend."""

from collections.abc import Iterable
from typing import Any, NamedTuple

import opreg
from opreg_akg.ir.graph import Node
from opreg_akg.tracing import tensor as traced


class Size(int):
    """TVM's sizes are expressions, and operators read their `.value`."""

    @property
    def value(self) -> int:
        return int(self)


class Const(NamedTuple):
    value: Any
    dtype: str

    def astype(self, dtype: str) -> "Const":
        return const(self.value, dtype)


class Tensor:
    def __init__(self, array: Any, name: str = "compute") -> None:
        self.array = array if array.shape else array.reshape(1)  # TBE has no rank 0
        self.name = name

    @property
    def shape(self) -> list[Size]:
        return [Size(size) for size in self.array.shape]

    @property
    def dtype(self) -> str:
        return str(self.array.node.dtype)

    def __repr__(self) -> str:
        return f"{self.dtype}{self.shape}"


def dtype_of(name: str) -> str:
    return "float32" if name == "float" else opreg.dtype_name(name.lower())


def shape_to_list(shape: Iterable[Any]) -> list[int]:
    return [int(getattr(size, "value", size)) for size in shape]


def placeholder(shape: Any, dtype: str = "float32", name: str = "placeholder", attrs: Any = None) -> Tensor:
    sizes = tuple(shape_to_list([shape] if isinstance(shape, int) else shape)) or (1,)
    if min(sizes) < 0:
        raise NotImplementedError(f"{name} is {list(sizes)}, and host emulation needs static shapes")
    return Tensor(traced.Tensor(Node("input", (), sizes, dtype_of(dtype))), name)


def const(value: Any, dtype: str | None = None) -> Const:
    name = dtype_of(dtype) if dtype else "float32" if isinstance(value, float) else "int32"
    return Const(opreg.numpy_dtype(name).type(getattr(value, "value", value)).item(), name)


def array_of(operand: Any, dtype: str) -> Any:
    """A tensor, a constant or a number, as a traced array of this dtype."""
    if isinstance(operand, Tensor):
        return operand.array.astype(opreg.numpy_dtype(dtype), copy=False)
    return traced.tensor(const(operand, dtype).value, dtype)
