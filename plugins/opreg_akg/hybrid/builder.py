"""Collects a hybrid kernel's loops. A scalar is a traced tensor of rank 0, so it follows the same type rules."""

import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple

import numpy as np

import opreg
from opreg_akg.ir.graph import Node, ordered
from opreg_akg.ir.loops import Assign, Buffer, Fail, For, If, Let, Statement, load
from opreg_akg.ir.scalar import Expr, computed, convert, literal, operate, param, variable
from opreg_akg.schedule.affine import strides
from opreg_akg.tracing.operands import Traced, node_of
from opreg_akg.tracing.tensor import Tensor

Bounds = tuple[float, float]
_UNBOUNDED = -math.inf, math.inf


class Array:
    """A tensor inside the kernel: an argument, or the result of `output_tensor` or `allocate`."""

    def __init__(self, shape: tuple[int, ...], dtype: str) -> None:
        self.shape, self.dtype = shape, opreg.numpy_dtype(dtype)
        self.buffer = Buffer("temporary", dtype, math.prod(shape))


class Access(NamedTuple):
    array: Array
    at: Sequence[Any]
    is_write: bool


def scalar(expr: Expr, dtype: str, *, weak: bool = False, bounds: Bounds = _UNBOUNDED) -> Tensor:
    return Tensor(Node("variable", (), (), dtype, (expr, bounds)), weak=weak)


def bounds_of(value: Any) -> Bounds:
    """What an index can be, as far as its arithmetic shows. A proven index needs no check at run time."""
    known: dict[Node, Bounds] = {}
    for node in ordered([node_of(value)]):
        args = [known[arg] for arg in node.args]
        known[node] = _UNBOUNDED
        if node.op == "variable":
            known[node] = node.data[1]
        elif node.op == "scalar":
            known[node] = node.data, node.data
        elif node.op == "map" and node.dtype == "int64" and all(abs(edge) < 2**31 for arg in args for edge in arg):
            if node.data in ("add", "subtract", "multiply") or (node.data == "floor_divide" and args[1][0] > 0):
                corners = [int(getattr(np, node.data)(a, b)) for a in args[0] for b in args[1]]
                known[node] = min(corners), max(corners)
            elif node.data == "remainder" and args[1][0] > 0:
                known[node] = 0, args[1][1] - 1
    return known[node]


class Builder:
    def __init__(self) -> None:
        self.statements: list[Statement] = []
        self.accesses: list[Access] = []

    @contextmanager
    def block(self) -> Iterator[list[Statement]]:
        outer, self.statements = self.statements, []
        try:
            yield self.statements
        finally:
            self.statements = outer

    def let(self, value: Expr) -> Expr:
        self.statements.append(Let(name := variable(value.dtype), value))
        return name

    def _make(self, op: str, dtype: str, args: Sequence[Expr]) -> Expr:
        return self.let(Expr(op, dtype, args))

    def expr(self, value: Any, dtype: str | None = None) -> Expr:
        """Writes out the arithmetic behind a scalar, and gives the result in its computed dtype."""
        done: dict[Node, Expr] = {}
        for node in ordered([node_of(value, dtype)]):
            args = [done[arg] for arg in node.args]
            if node.op == "guard":
                self.statements.append(If(args[0], [Fail(node.data)]))
            if node.op == "map":
                done[node] = operate(self._make, node.data, args, [arg.dtype for arg in node.args], node.dtype)
            elif node.op == "variable":
                done[node] = node.data[0]
            else:
                done[node] = args[0] if args else param(node.data, computed(node.dtype))
        return done[node]

    def hold(self, value: Tensor) -> Tensor:
        """The scalar as it is now, computed once."""
        return scalar(self.expr(value), value.node.dtype, weak=value.weak, bounds=bounds_of(value))

    def read(self, array: Array, index: Sequence[Any], place: str) -> Tensor:
        self.accesses.append(Access(array, index, is_write=False))
        loaded = self.let(self._element(array, index, place))
        return scalar(convert(self._make, loaded, computed(loaded.dtype)), loaded.dtype)

    def write(self, array: Array, index: Sequence[Any], value: Any, place: str) -> None:
        self.accesses.append(Access(array, index, is_write=True))
        stored = convert(self._make, self.expr(value, array.buffer.dtype), array.buffer.dtype)
        self.statements.append(Assign(self._element(array, index, place), stored))

    def clear(self, array: Array) -> None:
        self.accesses.append(Access(array, (), is_write=True))
        self.statements.append(self.fill(array))

    def fill(self, array: Array, source: Buffer | None = None) -> For:
        """The loop that sets it to zeros, or to a copy."""
        at = variable("int64", "i")
        value = load(source, at) if source else literal(0, array.buffer.dtype)
        return For(at, literal(0), param(array.buffer.size), [Assign(load(array.buffer, at), value)], simd=True)

    def _element(self, array: Array, index: Sequence[Any], place: str) -> Expr:
        address = literal(0)
        for axis, (position, size, stride) in enumerate(zip(index, array.shape, strides(array.shape), strict=True)):
            low, high = bounds_of(position)
            if low < 0 or high >= size:
                traced = position if isinstance(position, Traced) else Tensor(node_of(position))
                position = self.hold(traced.astype(np.int64))
                least = 0 if node_of(traced).dtype.startswith("u") else -size  # a huge uint64 is now negative
                failure = Fail(f"{place}: an index is out of range for axis {axis}, of size {size}")
                self.statements.append(If(self.expr((position < least) | (position >= size)), [failure]))
                position = np.where(position < 0, position + size, position)  # from the end, as in plain Python
            address += self.expr(position, "int64") * (1 if stride == 1 else param(stride))
        return load(array.buffer, address)
