"""Takes float16's conversions out of vector loops, a strip of elements at a time.

The CPU converts eight in one instruction. gcc does not use it in a loop, where the same then takes some fifteen.
"""

from collections.abc import Iterator, Sequence

from opreg_akg.ir.loops import Assign, Buffer, Convert, For, If, Let, Statement, load
from opreg_akg.ir.scalar import Expr, literal, variable
from opreg_akg.schedule.lanes import LANES


def convert_in_strips(statements: Sequence[Statement]) -> list[Statement]:
    """For the scheduler's loops, in which a turn reads all that it needs before it writes float16."""
    converted: list[Statement] = []
    for statement in statements:
        if isinstance(statement, If):
            statement = If(statement.condition, *map(convert_in_strips, (statement.then, statement.otherwise)))
        converted += _loop(statement) if isinstance(statement, For) else [statement]
    return converted


def _loop(loop: For) -> list[Statement]:
    body = [own for own in loop.body if isinstance(own, Let | Assign)]
    if not loop.simd or len(body) < len(loop.body):
        return [loop._replace(body=convert_in_strips(loop.body))]
    if loop.start.is_literal(0) and loop.stop.is_literal(LANES):
        return _strip(body, loop.variable, loop.start, loop.stop) or [loop]
    # A strip of a fixed length stays in registers. One shorter strip takes the rest.
    first, whole = variable("int64", "strip"), variable("int64", "whole")
    if not (strip := _strip(body, loop.variable, first, literal(LANES))):
        return [loop]
    return [
        Let(whole, loop.stop - (loop.stop - loop.start) % LANES),
        For(first, loop.start, whole, strip, step=LANES),
        *_strip(body, loop.variable, whole, loop.stop - whole),
    ]


def _strip(body: list[Let | Assign], counter: Expr, first: Expr, length: Expr) -> list[Statement]:
    """So many turns on float32 copies, with the conversions around them. Empty if there is no dense run of float16."""
    lane = variable("int64", "lane")
    values = {own.variable: own.value for own in body if isinstance(own, Let)}
    before: list[Statement] = []
    after: list[Statement] = []

    def run_of(element: Expr) -> Expr | None:
        """What the element is in the first turn, if the later ones are next to it."""
        if element.op != "load" or element.dtype != "float16":
            return None
        others = list(_terms(element.args[0]))
        if counter in others:
            others.remove(counter)
            if all(_variables(term).isdisjoint([counter, *values]) for term in others):
                return load(element.data, sum(others, first))
        return None

    def on_copies(statement: Let | Assign) -> Let | Assign:
        cast = values.get(statement.value, statement.value) if isinstance(statement, Assign) else statement.value
        if cast.op == "cast":
            copy = Buffer("stack", "float32", LANES)
            if isinstance(statement, Let) and (source := run_of(values.get(cast.args[0], cast))):
                before.append(Convert(load(copy, literal(0)), source, length))
                return Let(statement.variable, load(copy, lane))
            if isinstance(statement, Assign) and (target := run_of(statement.target)):
                after.append(Convert(target, load(copy, literal(0)), length))
                return Assign(load(copy, lane), cast.args[0])
        return statement

    body = _without_unused([Let(counter, first + lane), *map(on_copies, body)])
    return [*before, For(lane, literal(0), length, body, simd=True), *after] if before or after else []


def _without_unused(body: list[Let | Assign]) -> list[Let | Assign]:
    kept, used = [], set[Expr]()
    for statement in reversed(body):
        if isinstance(statement, Assign) or statement.variable in used:
            kept.append(statement)
            used.update(*map(_variables, statement))
    return kept[::-1]


def _terms(index: Expr) -> Iterator[Expr]:
    if index.op == "+":
        for part in index.args:
            yield from _terms(part)
    else:
        yield index


def _variables(expr: Expr) -> set[Expr]:
    return {expr} if expr.op == "variable" else set().union(*map(_variables, expr.args))
