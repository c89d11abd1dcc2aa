"""What a traced operation may be given, and the node that each kind becomes."""

from functools import lru_cache
from typing import Any

import numpy as np

import opreg
from opreg_akg.ir import graph as ir
from opreg_akg.ir.graph import Node
from opreg_akg.refusal import Refused

DTYPES = (
    "bool",
    "float16",
    "bfloat16",
    "float32",
    "float64",
    *(f"{u}int{bits}" for u in ("", "u") for bits in (8, 16, 32, 64)),
)

WEAK = (int, float)  # Python's numbers take the dtype of what they meet


class Traced:
    """The base of the stand-ins for arrays."""

    __slots__ = ()
    node: Node
    weak: bool  # it stands for a Python number, such as a loop counter
    dtype: Any
    astype: Any


@lru_cache
def name_of(dtype: Any) -> str:
    name = str(np.dtype(dtype).name)
    if name not in DTYPES:
        raise Refused("dtype", f"there is no generated code for {name}")
    return name


def is_weak(operand: Any) -> bool:
    return operand.weak if isinstance(operand, Traced) else type(operand) in (bool, *WEAK)


def kind_of(operand: Any) -> Any:
    """Its dtype, or for a weak number its Python type: what NumPy's type rules go by."""
    if isinstance(operand, Traced):
        dtype = operand.node.dtype
        return {"float64": float, "int64": int}[dtype] if operand.weak and dtype != "bool" else opreg.numpy_dtype(dtype)
    return type(operand) if type(operand) in WEAK else _constant(operand).dtype


def promote(*operands: Any) -> str:
    kinds = [kind(0) if isinstance(kind, type) else kind for kind in map(kind_of, operands)]
    return name_of(np.result_type(*kinds))


def node_of(operand: Any, dtype: str | None = None) -> Node:
    """The operand as a node; in `dtype`, if that is given."""
    if isinstance(operand, Traced):
        return ir.cast(operand.node, dtype) if dtype else operand.node
    if type(operand) in WEAK and dtype:
        array = np.array(operand, opreg.numpy_dtype(dtype))
    else:
        array = _constant(operand)
        array = array.astype(opreg.numpy_dtype(dtype) if dtype else array.dtype.newbyteorder("="), order="C")  # a copy
    if array.size == 1:
        return ir.broadcast(ir.scalar(array.item(), name_of(array.dtype)), array.shape)
    return Node("array", (), array.shape, name_of(array.dtype), array)


def _constant(value: Any) -> np.ndarray[Any, Any]:
    if isinstance(value, np.ndarray) and type(value) is not np.ndarray and not isinstance(value, np.memmap):
        raise Refused("unknown-call", f"a {type(value).__name__} has rules of its own, which are not compiled")
    return np.asarray(value)
