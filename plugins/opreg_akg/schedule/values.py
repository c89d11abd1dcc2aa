"""Scalar values that know which loops they depend on."""

from collections.abc import Callable, Sequence
from typing import Any

from opreg_akg.schedule.affine import Affine, Loop


class Value:
    """A scalar that depends on the loops in `free`. Equal ones are one object.

    Besides the scalar operators: `load` (data: buffer, address), `index` (data: an Affine), `param` (data: the
    scalar node), `bounded` (a gather's index) and `reduce` (data: operator, its own loops).
    """

    __slots__ = ("args", "data", "dtype", "free", "op")

    def __init__(self, op: str, dtype: str, args: tuple["Value", ...], data: Any) -> None:
        self.op, self.dtype, self.args, self.data = op, dtype, args, data
        self.free: frozenset[Loop] = frozenset().union(*(arg.free for arg in args))
        if self.affine:
            self.free |= {term for term, _ in self.affine.terms if isinstance(term, Loop)}
        elif op == "reduce":
            self.free -= set(data[1])

    @property
    def affine(self) -> Affine | None:
        return self.data[1] if self.op == "load" else self.data if self.op == "index" else None

    @property
    def extent(self) -> int:
        """Of a `bounded`."""
        return int(self.data)


def walk(roots: Sequence[Value], stop: Callable[[Value], bool] = lambda _: False) -> list[Value]:
    """The values under the roots, each after its arguments. It does not look under those that `stop` accepts."""
    done: dict[Value, None] = {}

    def visit(value: Value) -> None:
        if value not in done:
            for arg in () if stop(value) else value.args:
                visit(arg)
            done[value] = None

    for root in roots:
        visit(root)
    return list(done)
