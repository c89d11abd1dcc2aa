"""Loops over scalars: what the scheduler and the hybrid parser produce, and the emitter prints."""

from collections.abc import Sequence
from typing import Any, NamedTuple, TypeAlias

from opreg_akg.ir.scalar import Expr


class Buffer:
    """Dense memory. `kind` is input, output, array (a constant), temporary, or for a stage's own: stack or heap."""

    __slots__ = ("data", "dtype", "kind", "size")

    def __init__(self, kind: str, dtype: str, size: int, data: Any = None) -> None:
        self.kind, self.dtype, self.size, self.data = kind, dtype, size, data  # data: a position, or the constant


def load(buffer: Buffer, index: Expr) -> Expr:
    return Expr("load", buffer.dtype, [index], buffer)


class Let(NamedTuple):
    """Declares a variable."""

    variable: Expr
    value: Expr


class Assign(NamedTuple):
    """`target` is a variable or a load."""

    target: Expr
    value: Expr


class For(NamedTuple):
    variable: Expr
    start: Expr
    stop: Expr
    body: Sequence["Statement"]
    step: int = 1
    simd: bool = False  # a promise that the iterations are independent


class If(NamedTuple):
    condition: Expr
    then: Sequence["Statement"]
    otherwise: Sequence["Statement"] = ()


class Fail(NamedTuple):
    """Ends the call with an error."""

    message: str


class TransposeTile(NamedTuple):
    """tile[row * TILE + column] = source[offset + row + column * stride]"""

    tile: Buffer
    source: Buffer
    offset: Expr
    stride: Expr
    rows: Expr
    columns: Expr


class Convert(NamedTuple):
    """From float16 to float32, or back. `target` and `source` are loads: the first elements of two dense runs."""

    target: Expr
    source: Expr
    length: Expr


TILE = 64

Statement: TypeAlias = Let | Assign | For | If | Fail | Convert | TransposeTile

FIRST, LAST = Expr("first", "int64"), Expr("last", "int64")  # the range of tasks that one thread has


class Stage(NamedTuple):
    """One C function. Its `tasks` are independent, and it does those from FIRST up to LAST."""

    body: Sequence[Statement]
    tasks: int = 1
    work: int = 0  # roughly, in scalar operations; it decides how many threads pay. With 0, there is just task 0


class MatMul(NamedTuple):
    """Each operand is a buffer, its shape, and the order to put its axes in."""

    operands: Sequence[tuple[Buffer, tuple[int, ...], tuple[int, ...]]]
    result: Buffer
    shape: tuple[int, ...]


class LoopProgram(NamedTuple):
    """A graph node that brings its own loops. It reads a buffer per argument, and writes those in `results`."""

    arguments: Sequence[Buffer]
    results: Sequence[Buffer]
    stages: Sequence[Stage]


class Program(NamedTuple):
    steps: Sequence[Stage | MatMul]
    aliases: dict[Buffer, Buffer]  # what a LoopProgram's buffers really are
