"""Takes float16's conversions out of vector loops, a strip of elements at a time.

The CPU converts eight in one instruction. gcc does not use it in a loop, where the same then takes some fifteen.
"""

from collections.abc import Iterator, Sequence

from opreg_akg.ir.loops import Assign, Buffer, Convert, For, Let, Statement, load
from opreg_akg.ir.scalar import Expr, least, literal, variable

_STRIP = 128


def convert_in_strips(statements: Sequence[Statement]) -> list[Statement]:
    """For the scheduler's loops, in which a turn reads all that it needs before it writes float16."""
    return [new for old in statements for new in (_loop(old) if isinstance(old, For) else [old])]


def _loop(loop: For) -> list[Statement]:
    body = [own for own in loop.body if isinstance(own, Let | Assign)]
    if not loop.simd or len(body) < len(loop.body):
        return [loop._replace(body=convert_in_strips(loop.body))]
    if loop.stop.op == "literal" and loop.stop.data <= _STRIP:
        return _strip(loop, body) or [loop]
    first, last = variable("int64", "strip"), variable("int64", "stop")
    if not (strip := _strip(loop._replace(start=first, stop=last), body)):
        return [loop]
    return [For(first, loop.start, loop.stop, [Let(last, least(first + _STRIP, loop.stop)), *strip], _STRIP)]


def _strip(loop: For, body: list[Let | Assign]) -> list[Statement]:
    """The loop on float32 copies, with the conversions around it. Empty if it has no dense run of float16."""
    values = {own.variable: own.value for own in body if isinstance(own, Let)}
    before: list[Statement] = []
    after: list[Statement] = []

    def run_of(element: Expr) -> Expr | None:
        """What the element is in the first turn, if the later ones are next to it."""
        if element.op != "load" or element.dtype != "float16":
            return None
        others = list(_terms(element.args[0]))
        if loop.variable in others:
            others.remove(loop.variable)
            if all(_variables(term).isdisjoint([loop.variable, *values]) for term in others):
                return load(element.data, sum(others, loop.start))
        return None

    def on_copies(statement: Let | Assign) -> Let | Assign:
        cast = values.get(statement.value, statement.value) if isinstance(statement, Assign) else statement.value
        if cast.op == "cast":
            copy, length = Buffer("stack", "float32", _STRIP), loop.stop - loop.start
            if isinstance(statement, Let) and (source := run_of(values.get(cast.args[0], cast))):
                before.append(Convert(load(copy, literal(0)), source, length))
                return Let(statement.variable, load(copy, loop.variable - loop.start))
            if isinstance(statement, Assign) and (target := run_of(statement.target)):
                after.append(Convert(target, load(copy, literal(0)), length))
                return Assign(load(copy, loop.variable - loop.start), cast.args[0])
        return statement

    body = list(map(on_copies, body))
    return [*before, loop._replace(body=_without_unused(body)), *after] if before or after else []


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
