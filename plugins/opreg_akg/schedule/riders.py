"""Column sums that ride in the loops over the rows, as a weight's gradient does beside that of the input.

Each chunk of rows adds into a row of its own, which stays in the cache, so the sum costs no pass over memory.
"""

import math
from collections.abc import Sequence

from opreg_akg.ir.graph import Graph, Node
from opreg_akg.ir.loops import Assign, Buffer, For, Stage, Statement, load
from opreg_akg.ir.scalar import Expr, convert, literal, param, variable
from opreg_akg.schedule.grouping import reach
from opreg_akg.schedule.lower import Lowered
from opreg_akg.schedule.nest import Nest, Scope
from opreg_akg.schedule.tasks import task_loop
from opreg_akg.schedule.values import walk
from opreg_akg.schedule.wide import chunk_span, cut_into_chunks, fold_chunks

_COLUMNS = range(8, 1 << 15)  # fewer would not fill a vector, and more would not stay in the cache
_ROWS_PER_CHUNK = 8  # at least


class Dismount(Exception):
    """These sums need stages of their own after all."""

    def __init__(self, nodes: Sequence[Node]) -> None:
        self.nodes = nodes


def possible_riders(graph: Graph) -> list[Node]:
    """The sums over leading axes of a tensor that has the shape of an output which does not need them."""
    sums = [
        node
        for node in graph.nodes
        if node.op == "reduce"
        and node.data == ("add", tuple(range(len(node.data[1]))))
        and node.size in _COLUMNS
        and node.args[0].size > node.size
    ]
    outputs = [(node.shape, reach(node, ())) for node in graph.outputs] if sums and not graph.overwrites else []
    return [node for node in sums if any(shape == node.args[0].shape and node not in needs for shape, needs in outputs)]


def misplaced_riders(step: Lowered) -> list[Buffer]:
    """Those that have nothing to ride with, or whose loops would stride through memory."""
    riders = [write.buffer for write in step.writes if write.adds]
    if riders and any(write.depth == len(step.loops) and not write.adds for write in step.writes):
        loads = [value.data[1] for value in walk([write.value for write in step.writes]) if value.op == "load"]
        if all(abs(address.coefficient(step.loops[-1])) <= 2 for address in loads):
            return []
    return riders


def rows_with_riders(nest: Nest) -> list[Stage]:
    """The chunks depend on the sizes alone, so the result is the same for any number of threads."""
    riders, first, scope = [write for write in nest.writes if write.adds], nest.loops[0], Scope()
    rows = [nest.extent(loop) for loop in nest.loops if not any(write.address.coefficient(loop) for write in riders)]
    chunks, per_chunk = cut_into_chunks(rows[0], nest.work(), math.prod(rows) // _ROWS_PER_CHUNK)
    before = nest.compute([write.value for write in nest.writes], scope)
    tasks, body, (chunk,) = task_loop([chunks])
    combine: list[Statement] = []
    for write in riders:
        result, at = write.buffer, variable("int64", "i")
        partial, size = Buffer("temporary", write.value.dtype, chunks * result.size), param(result.size)
        nest.partials[result] = partial, chunk * size
        body.append(For(at, literal(0), size, [Assign(load(partial, chunk * size + at), literal(0))], simd=True))
        copy = Assign(load(result, at), convert(Expr, load(partial, at), result.dtype))
        combine += [*fold_chunks(["add"], [partial], chunks), For(at, literal(0), size, [copy], simd=True)]
    span = chunk_span(body, chunk, per_chunk, rows[0])
    body += nest.body(scope, {first: span})
    return [Stage([*before, tasks], chunks, nest.work()), Stage(combine)]
