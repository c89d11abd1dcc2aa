"""Adds up the cotangents that reach one node. Those of its slices cover only a part of it."""

import math
from collections.abc import Sequence
from functools import reduce

from opreg_akg.gradient.scatter import WORK_PER_ELEMENT
from opreg_akg.gradient.step import Patch, zeros_like
from opreg_akg.ir.graph import Node, Shape
from opreg_akg.ir.loops import FIRST, LAST, Assign, Buffer, For, Let, LoopProgram, Stage, load
from opreg_akg.ir.scalar import literal, param, variable
from opreg_akg.schedule.affine import strides
from opreg_akg.schedule.lanes import accumulate
from opreg_akg.schedule.tasks import task_loop
from opreg_akg.tracing import indexing
from opreg_akg.tracing.tensor import Tensor
from opreg_akg.tracing.ufuncs import apply

# Padded with zeros, a patch fuses with what follows. But each one cuts the loops of all the others again.
_MAX_PADDED = 4


def add_up(node: Node, parts: Sequence[Node | Patch]) -> Node:
    patches, whole = [p for p in parts if isinstance(p, Patch)], [p for p in parts if isinstance(p, Node)]
    if len(patches) > _MAX_PADDED:
        whole.append(_pasted(node.shape, patches))
    else:
        for block, spans in patches:
            key = tuple(slice(span[0], span[-1] + 1, span.step) for span in spans)
            whole.append(indexing.write(zeros_like(node), key, Tensor(block)))
    return reduce(lambda a, b: apply("add", a, b), whole)


def _pasted(shape: Shape, patches: Sequence[Patch]) -> Node:
    """Zeros, to which each patch is added in a stage of its own, as for the windows of a convolution."""
    dtype, at = patches[0].block.dtype, variable("int64", "i")
    result = Buffer("temporary", dtype, math.prod(shape))
    blocks = [Buffer("temporary", dtype, patch.block.size) for patch in patches]
    clear = For(at, FIRST, LAST, [Assign(load(result, at), literal(0))], simd=True)
    stages = [Stage([clear], result.size, result.size)]
    stages += [_paste(result, shape, block, patch.spans) for block, patch in zip(blocks, patches, strict=True)]
    loops = Node("loops", tuple(patch.block for patch in patches), (), "bool", LoopProgram(blocks, [result], stages))
    return Node("result", (loops,), shape, dtype, 0)


def _paste(result: Buffer, shape: Shape, block: Buffer, spans: Sequence[range]) -> Stage:
    pairs = list(zip(spans, strides(shape), strict=True))
    *outer, (width, step) = [(len(span), span.step * stride) for span, stride in pairs if len(span) > 1] or [(1, 1)]
    tasks, body, counters = task_loop([count for count, _ in outer])
    corner = param(sum(span.start * stride for span, stride in pairs))
    start, column, columns = variable("int64", "start"), variable("int64", "column"), param(width)
    body.append(Let(start, sum((i * param(scale) for i, (_, scale) in zip(counters, outer, strict=True)), corner)))
    target = load(result, start + column * (1 if step == 1 else param(step)))
    add = accumulate("add", target, load(block, tasks.variable * columns + column))
    body.append(For(column, literal(0), columns, [add], simd=True))
    return Stage([tasks], block.size // width, WORK_PER_ELEMENT * block.size)
