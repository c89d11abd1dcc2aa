"""The loops that undo a gather."""

from opreg_akg.ir.graph import Node
from opreg_akg.ir.loops import FIRST, LAST, Assign, Buffer, For, Let, LoopProgram, Stage, Statement, load
from opreg_akg.ir.scalar import literal, param, variable
from opreg_akg.schedule.lanes import accumulate

WORK_PER_ELEMENT = 4  # of adding one into memory


def scatter_add(values: Node, places: Node, rows: int) -> Node:
    """result[batch, places[batch, i], :] += values[batch, i, :], from zeros. It adds in order, so it is repeatable."""
    batches, count, width = values.shape
    source, targets = (Buffer("temporary", node.dtype, node.size) for node in (values, places))
    result = Buffer("temporary", values.dtype, batches * rows * width)
    batch, at, column, start = (variable("int64", hint) for hint in ("batch", "i", "column", "start"))
    item, block = batch * param(count) + at, param(rows * width)
    columns = param(width) if width > 1 else literal(1)
    add = accumulate("add", load(result, start + column), load(source, item * columns + column))
    row: list[Statement] = [
        Let(start, batch * block + load(targets, item) * columns),
        For(column, literal(0), columns, [add], simd=True),
    ]
    clear = Assign(load(result, batch * block + at), literal(0, values.dtype))
    body = [For(at, literal(0), block, [clear], simd=True), For(at, literal(0), param(count), row)]
    stage = Stage([For(batch, FIRST, LAST, body)], batches, WORK_PER_ELEMENT * (values.size + result.size))
    loops = Node("loops", (values, places), (), "bool", LoopProgram([source, targets], [result], [stage]))
    return Node("result", (loops,), (batches, rows, width), values.dtype, 0)
