"""The gradients of what moves elements: each goes back to where it came from, and repeats are summed."""

import math
from collections.abc import Sequence

from opreg_akg.gradient.scatter import scatter_add
from opreg_akg.gradient.step import Patch, Rule, Step, total
from opreg_akg.ir import graph as ir
from opreg_akg.ir.graph import Axis, Node
from opreg_akg.schedule.affine import strides
from opreg_akg.tracing import indexing
from opreg_akg.tracing.ufuncs import apply, where


def drops_elements(view: Node) -> bool:
    return math.prod(map(len, _spans(view))) < view.args[0].size


def _spans(view: Node) -> list[range]:
    """What it reads of each axis of its source."""
    return [
        range(start, start + 1) if axis is None else range(start, start + step * view.shape[axis], step)
        for axis, start, step in view.data
    ]


def transposed(node: Node, order: Sequence[int]) -> Node:
    """Two transpositions that undo each other leave nothing to be copied."""
    undone = tuple(map(Axis, order))
    if node.op == "view" and node.data == undone and len(node.shape) == len(order) and not drops_elements(node):
        return node.args[0]
    return ir.transpose(node, order)


def _view(step: Step, _: int) -> Node | Patch:
    view, (source,) = step.node, step.args
    read = [axis.axis for axis in view.data if axis.axis is not None]
    summed = total(step.cotangent, [at for at in range(len(view.shape)) if at not in read])
    spans = _spans(view)
    block = ir.reshape(transposed(summed, list(map(sorted(read).index, read))), list(map(len, spans)))
    for at, span in enumerate(spans):
        if span.step < 0:
            block, spans[at] = indexing.read(block, (slice(None),) * at + (slice(None, None, -1),)), span[::-1]
    return block if block.shape == source.shape else Patch(block, spans)


def _concat(step: Step, at: int) -> Node:
    axis = step.node.data
    start = sum(part.shape[axis] for part in step.args[:at])
    return ir.narrow(step.cotangent, axis, start, step.args[at].shape[axis])


def _gather(step: Step, _: int) -> Node:
    """Leading and trailing axes that the gather leaves alone stay dense: an embedding's rows are added whole."""
    source, shape = step.args[0], step.node.shape
    rank = len(source.shape)
    indices, guards = step.args[1 : 1 + rank], step.args[1 + rank :]

    def is_whole(axis: int, own: int) -> bool:
        return source.shape[axis] == shape[own] and (shape[own] == 1 or _counts(indices[axis], own))

    lead = trail = 0
    while lead < min(rank, len(shape)) and is_whole(lead, lead):
        lead += 1
    while lead + trail < min(rank, len(shape)) and is_whole(rank - 1 - trail, own := len(shape) - 1 - trail):
        if any(_varies(index, own) for index in indices[lead : rank - 1 - trail]):
            break
        trail += 1
    picked, kept = source.shape[lead : rank - trail], len(shape) - trail
    place = ir.broadcast(ir.scalar(0, "int64"), shape)
    for index, size, stride in zip(indices[lead:], picked, strides(picked), strict=False):
        place = apply("add", place, apply("multiply", index, stride)) if size > 1 else place
    place = indexing.read(place, (..., *[0] * trail))
    for guard in guards:  # so that it fails the call before anything is written
        place = where(guard, 0, place)
    sizes = math.prod(shape[:lead]), math.prod(shape[lead:kept]), math.prod(shape[kept:])
    added = scatter_add(ir.reshape(step.cotangent, sizes), ir.reshape(place, sizes[:2]), math.prod(picked))
    return ir.reshape(added, source.shape)


def _counts(index: Node, axis: int) -> bool:
    """Whether it is each element's own index along the axis."""
    source = index.args[0] if index.op == "view" and index.data == (Axis(axis),) else index
    return source.op == "iota"


def _varies(index: Node, axis: int) -> bool:
    return index.shape[axis] > 1 and (index.op != "view" or any(own.axis == axis for own in index.data))


RULES: dict[str, Rule] = {
    "view": _view,
    "reshape": lambda step, _: ir.reshape(step.cotangent, step.args[0].shape),
    "concat": _concat,
    "gather": _gather,
}
