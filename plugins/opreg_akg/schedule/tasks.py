"""Numbers the turns of nested loops as one run of tasks, which threads share."""

import math
from collections.abc import Sequence

from opreg_akg.ir.loops import FIRST, LAST, For, Let, Statement
from opreg_akg.ir.scalar import Expr, param, variable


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
