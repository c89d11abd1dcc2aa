"""Reductions that have no rows for threads to share: over a whole tensor, or down columns."""

import math
from collections.abc import Callable, Iterable, Sequence

from opreg_akg.ir.loops import Assign, Buffer, For, Let, Stage, Statement, load
from opreg_akg.ir.scalar import Expr, convert, least, literal, param, variable
from opreg_akg.schedule.affine import Affine, Loop, over
from opreg_akg.schedule.lanes import accumulate, identity
from opreg_akg.schedule.lower import column_loop
from opreg_akg.schedule.nest import Nest, Scope
from opreg_akg.schedule.tasks import ceil_div, task_loop
from opreg_akg.schedule.values import Value

_COLUMNS = 2048  # that a column reduction accumulates at a time; they stay in the first-level cache
_CHUNK_WORK = 1 << 17  # the least scalar operations in a partial reduction
_MAX_CHUNKS = 64


def wide_reduction(nest: Nest) -> list[Stage]:
    """Each task reduces one chunk of the outermost reduced loop, and a second stage combines the chunks.

    The chunks depend on the sizes alone, so the result is the same for any number of threads.
    """
    reductions = [write.value if write.value.op == "reduce" else write.value.args[0] for write in nest.writes]
    inside, kept = nest.inside(reductions[0]), nest.loops
    results = math.prod(map(nest.extent, kept))
    length = nest.extent(inside[0])
    chunks, per_chunk = cut_into_chunks(length, nest.work(), length // 16)
    partials = [Buffer("temporary", reduction.dtype, chunks * results) for reduction in reductions]
    extents = [Loop(nest.extent(loop), None, 0) for loop in kept]
    place = Affine(tuple((loop, scale) for loop, (_, scale) in zip(kept, over(extents).terms, strict=True)))
    column = next(
        filter(None, (column_loop(reduction.args[0], kept, reduction.data[1]) for reduction in reductions)), None
    )
    outer = [loop for loop in kept if loop is not column]
    counts = [chunks, *map(nest.extent, outer), *([ceil_div(nest.extent(column), _COLUMNS)] if column else [])]

    tasks, body, counters = task_loop(counts)
    scope = Scope(zip(outer, counters[1:], strict=False))
    start, stop = chunk_span(body, counters[0], per_chunk, length)
    bodies = [reduction.args[0] for reduction in reductions]
    body += nest.compute(bodies, scope)

    def targets(scope: Scope) -> list[Expr]:
        return [load(partial, counters[0] * param(results) + nest.address(place, scope)) for partial in partials]

    if column:
        body += _accumulate_columns(nest, reductions, scope, (start, stop), column, counters[-1], targets)
    else:
        body += nest.reduce(reductions, scope, (start, stop))
        body += [Assign(target, scope[reduction]) for target, reduction in zip(targets(scope), reductions, strict=True)]
    first = Stage([tasks], math.prod(counts), nest.work())
    return [first, _combine(nest, reductions, partials, place, chunks)]


def cut_into_chunks(length: int, work: int, most: int) -> tuple[int, int]:
    """How many chunks a loop is cut into, and how many turns each has."""
    per_chunk = ceil_div(length, max(1, min(_MAX_CHUNKS, work // _CHUNK_WORK, most)))
    return ceil_div(length, per_chunk), per_chunk


def chunk_span(body: list[Statement], chunk: Expr, per_chunk: int, length: int) -> tuple[Expr, Expr]:
    """Declares where a chunk starts and stops."""
    start, stop = variable("int64", "start"), variable("int64", "stop")
    body += [Let(start, chunk * param(per_chunk)), Let(stop, least(start + param(per_chunk), param(length)))]
    return start, stop


def _accumulate_columns(
    nest: Nest,
    reductions: Sequence[Value],
    scope: Scope,
    span: tuple[Expr, Expr],
    column: Loop,
    tile: Expr,
    targets: Callable[[Scope], list[Expr]],
) -> list[Statement]:
    """The reduced loops run outside, and the dense one inside, adding a whole stretch of a row at a time."""
    first, width = variable("int64", "column0"), nest.bound(column)
    statements: list[Statement] = [Let(first, tile * _COLUMNS)]
    if not nest.is_tiny(column):
        statements.append(Let(width := variable("int64", "width"), least(_COLUMNS, nest.bound(column) - first)))
    sums = [Buffer("stack", reduction.dtype, _COLUMNS) for reduction in reductions]
    operators, bodies = [reduction.data[0] for reduction in reductions], [reduction.args[0] for reduction in reductions]

    def across(scope: Scope, body: Callable[[Scope, list[Expr]], Iterable[Statement]]) -> For:
        at = variable("int64", "column")
        inner = list(body(scope | {column: first + at}, [load(buffer, at) for buffer in sums]))
        return For(at, literal(0), width, inner, simd=width.op != "literal")

    def add(scope: Scope, totals: list[Expr]) -> list[Statement]:
        return [*nest.compute(bodies, scope), *map(accumulate, operators, totals, [scope[body] for body in bodies])]

    def level(scope: Scope, loops: Sequence[Loop], span: tuple[Expr, Expr] | None) -> list[Statement]:
        statements = nest.compute(bodies, scope)
        if not loops:
            return [*statements, across(scope, add)]
        return [*statements, nest.loop(loops[0], scope, lambda inner: level(inner, loops[1:], None), span)]

    starts = [identity(operator, buffer.dtype) for operator, buffer in zip(operators, sums, strict=True)]
    statements.append(across(scope, lambda _, totals: map(Assign, totals, starts)))
    statements += level(scope, nest.inside(reductions[0]), span)
    return [*statements, across(scope, lambda scope, totals: map(Assign, targets(scope), totals))]


def fold_chunks(operators: Sequence[str], partials: Sequence[Buffer], chunks: int) -> list[Statement]:
    """Adds each later chunk to the first, half onto half."""
    results = partials[0].size // chunks
    at, count, half, turn = (variable("int64", hint) for hint in ("i", "count", "half", "turn"))
    moved = half * param(results)
    halve = [accumulate(op, load(p, at), load(p, moved + at)) for op, p in zip(operators, partials, strict=True)]
    fold: list[Statement] = [
        Let(half, (count + 1) // 2),
        For(at, literal(0), (count - half) * param(results), halve, simd=True),
        Assign(count, half),
    ]
    return [Let(count, param(chunks)), For(turn, literal(0), param((chunks - 1).bit_length()), fold)]


def _combine(nest: Nest, reductions: Sequence[Value], partials: Sequence[Buffer], place: Affine, chunks: int) -> Stage:
    def write(scope: Scope, loops: Sequence[Loop]) -> list[Statement]:
        if loops:
            return [nest.loop(loops[0], scope, lambda inner: write(inner, loops[1:]), simd=len(loops) == 1)]
        values = [load(partial, nest.address(place, scope)) for partial in partials]
        return [
            Assign(load(own.buffer, nest.address(own.address, scope)), convert(Expr, value, own.buffer.dtype))
            for own, value in zip(nest.writes, values, strict=True)
        ]

    folded = fold_chunks([reduction.data[0] for reduction in reductions], partials, chunks)
    return Stage([*folded, *write(Scope(), nest.loops)])
