"""Numbers the turns of nested loops as one run of tasks, which threads share."""

import math
from collections.abc import Callable, Iterable, Sequence

from opreg_akg.ir.loops import FIRST, LAST, TILE, Assign, Buffer, For, Let, Stage, Statement, TransposeTile, load
from opreg_akg.ir.scalar import Expr, convert, least, literal, param, variable
from opreg_akg.schedule.affine import Affine, Loop, combine, over
from opreg_akg.schedule.lanes import accumulate, identity
from opreg_akg.schedule.lower import Lowered, Value, column_loop, walk
from opreg_akg.schedule.nest import Nest, Scope


def ceil_div(a: int, b: int) -> int:
    return -(-a // b)


def task_loop(counts: Sequence[int]) -> tuple[For, list[Statement], list[Expr]]:
    """One loop over this thread's tasks; its body, to be filled; and a counter for each of the nested counts."""
    task = variable("int64", "task")
    counters = [variable("int64", "i") for _ in counts]
    body: list[Statement] = []
    for at, (counter, count) in enumerate(zip(counters, counts, strict=True)):
        position = task if at == len(counts) - 1 else task // param(math.prod(counts[at + 1 :]))
        body.append(Let(counter, position % param(count) if at else position))
    return For(task, FIRST, LAST, body), body, counters


