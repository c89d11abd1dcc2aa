"""The innermost loop of a reduction: many accumulators side by side, for SIMD and for accuracy.

A lane adds about BLOCK / LANES values before the lanes are summed as a tree and go into a wider total. So the
error of a sum does not grow with its length, and does not depend on the CPU's vector width.
"""

import math
from collections.abc import Callable, Sequence

import numpy as np

from opreg_akg.ir.loops import Assign, Buffer, For, Let, Statement, load
from opreg_akg.ir.scalar import Expr, least, literal, variable

LANES = 32
BLOCK = 512
_NO_BLOCKS = 1 << 30  # only a sum of floats gains from them

_WIDER = {"float32": "float64", "float64": "float128"}

Element = Callable[[Expr], tuple[list[Statement], list[Expr]]]  # at a position: the statements, and a value per total


def identity(operator: str, dtype: str) -> Expr:
    if operator not in ("maximum", "minimum"):
        return literal(int(operator in ("multiply", "logical_and")), dtype)
    low, high = (-math.inf, math.inf) if dtype.startswith("float") else (np.iinfo(dtype).min, np.iinfo(dtype).max)
    return literal(low if operator == "maximum" else high, dtype)


def accumulate(operator: str, target: Expr, value: Expr) -> Assign:
    return Assign(target, Expr(operator, target.dtype, [target, value]))


class Accumulator:
    def __init__(self, operator: str, dtype: str) -> None:
        self.operator, self.dtype = operator, dtype
        self._total = variable(_WIDER.get(dtype, dtype) if operator == "add" else dtype, "total")

    def declare(self) -> Let:
        return Let(self._total, identity(self.operator, self._total.dtype))

    def take(self, value: Expr) -> Assign:
        return accumulate(self.operator, self._total, value)

    def result(self) -> Expr:
        return Expr("cast", self.dtype, [self._total])


def lane_loop(
    totals: Sequence[Accumulator], start: Expr, stop: Expr, element: Element, *, simd: bool
) -> list[Statement]:
    if not simd or stop.op == "literal":
        statements, values = element(position := variable("int64", "i"))
        return [For(position, start, stop, [*statements, *map(Accumulator.take, totals, values)])]

    # The last, partial turn has memory of its own: a vector that is read just after a part of it was written stalls.
    lanes, rests = ([Buffer("stack", total.dtype, LANES) for total in totals] for _ in range(2))

    def each_lane(count: Expr, body: Callable[[Expr], Sequence[Statement]]) -> For:
        return For(lane := variable("int64", "lane"), literal(0), count, body(lane), simd=True)

    def step(first: Expr, lane: Expr) -> list[Statement]:
        statements, values = element(first + lane)
        return statements + [
            accumulate(t.operator, load(b, lane), v) for t, b, v in zip(totals, lanes, values, strict=True)
        ]

    def last_step(first: Expr, lane: Expr) -> list[Statement]:
        statements, values = element(first + lane)
        return statements + [Assign(load(rest, lane), value) for rest, value in zip(rests, values, strict=True)]

    length = BLOCK if any(total.operator == "add" and total.dtype in _WIDER for total in totals) else _NO_BLOCKS
    block, end, whole, at = (variable("int64", hint) for hint in ("block", "end", "whole", "i"))
    body: list[Statement] = [Let(end, least(block + length, stop)), Let(whole, end - (end - block) % LANES)]
    pairs = list(zip(totals, lanes, strict=True))
    body.append(
        each_lane(literal(LANES), lambda lane: [Assign(load(b, lane), identity(t.operator, t.dtype)) for t, b in pairs])
    )
    body.append(For(at, block, whole, [each_lane(literal(LANES), lambda lane: step(at, lane))], step=LANES))
    body.append(each_lane(end - whole, lambda lane: last_step(whole, lane)))
    for (total, buffer), rest in zip(pairs, rests, strict=True):
        folded = variable(total.dtype)
        fold = Expr("fold", total.dtype, [end - whole], (total.operator, buffer, rest))
        body += [Let(folded, fold), total.take(folded)]
    return [For(block, start, stop, body, step=length)]
