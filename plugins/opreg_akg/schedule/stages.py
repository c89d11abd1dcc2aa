"""Shares a stage's loops out as tasks for threads, in the way that suits how it reads memory."""

import math

from opreg_akg.ir.loops import FIRST, LAST, TILE, Buffer, For, Let, Stage, TransposeTile, load
from opreg_akg.ir.scalar import least, literal, param, variable
from opreg_akg.schedule.lower import Lowered
from opreg_akg.schedule.nest import Nest, Scope
from opreg_akg.schedule.riders import rows_with_riders
from opreg_akg.schedule.tasks import ceil_div, task_loop
from opreg_akg.schedule.wide import wide_reduction

_RUN = 64  # elements in a task of a flat loop: threads then meet at a cache line
_MAX_TILES = 4


def build_stages(lowered: Lowered) -> list[Stage]:
    nest = Nest(lowered)
    if lowered.wide:
        return wide_reduction(nest)
    if any(write.adds for write in nest.writes):
        return rows_with_riders(nest)
    return [_transposing(nest) or _rows(nest)]


def _rows(nest: Nest) -> Stage:
    """Threads share the outermost loops."""
    loops, scope = nest.loops, Scope()
    if not loops or any(not reduction.free for reduction in nest.reductions):
        return Stage(nest.body(scope, {}))
    first = loops[0]
    if len(loops) == 1 and not nest.reductions:
        span = FIRST * _RUN, least(LAST * _RUN, nest.bound(first))
        return Stage(nest.body(scope, {first: span}), ceil_div(nest.extent(first), _RUN), nest.work())
    per_first = [
        value
        for value in (*nest.reductions, *(write.value for write in nest.writes))
        if loops[1:] and loops[1] not in value.free
    ]
    if len(loops) - nest.is_tiny(loops[-1]) < 3 or per_first:
        return Stage(nest.body(scope, {first: (FIRST, LAST)}), nest.extent(first), nest.work())
    # The first loop alone, often a batch, may have fewer turns than there are threads.
    counts = [nest.extent(loop) for loop in loops[:2]]
    before = nest.compute([write.value for write in nest.writes], scope)
    tasks, body, counters = task_loop(counts)
    body += nest.body(scope | dict(zip(loops, counters, strict=False)), {})
    return Stage([*before, tasks], math.prod(counts), nest.work())


def _transposing(nest: Nest) -> Stage | None:
    """Where the innermost loop would stride through an operand, tiles of it are first turned over in the cache."""
    if len(nest.loops) < 2 or nest.reductions or len({write.depth for write in nest.writes}) > 1:
        return None
    *outer, columns = nest.loops
    strided = [v for v in nest.values if v.op == "load" and not v.args and abs(v.data[1].coefficient(columns)) > 1]
    rows = next((loop for value in strided for loop in outer if value.data[1].coefficient(loop) == 1), None)
    if rows is None:
        return None
    outer.remove(rows)
    counts = [*map(nest.extent, outer), *(ceil_div(nest.extent(loop), TILE) for loop in (rows, columns))]
    scope = Scope()
    before = nest.compute([write.value for write in nest.writes], scope)
    tasks, body, counters = task_loop(counts)
    scope |= dict(zip(outer, counters, strict=False))
    row0, column0, height, width = (variable("int64", hint) for hint in ("row0", "column0", "height", "width"))
    body += [Let(row0, counters[-2] * TILE), Let(height, least(TILE, nest.bound(rows) - row0))]
    body += [Let(column0, counters[-1] * TILE), Let(width, least(TILE, nest.bound(columns) - column0))]
    row, column = variable("int64", "row"), variable("int64", "column")
    tiled = Scope()
    for value in [value for value in strided if value.data[1].coefficient(rows) == 1][:_MAX_TILES]:
        (source, address), tile = value.data, Buffer("stack", value.dtype, TILE * TILE)
        corner = nest.address(address, scope | {rows: row0, columns: column0})
        body.append(TransposeTile(tile, source, corner, param(address.coefficient(columns)), height, width))
        tiled[value] = load(tile, row * TILE + column)
    scope[rows] = row0 + row
    element = nest.body(scope | tiled | {columns: column0 + column}, {})
    body.append(For(row, literal(0), height, [For(column, literal(0), width, element, simd=True)]))
    return Stage([*before, tasks], math.prod(counts), 2 * nest.work())
