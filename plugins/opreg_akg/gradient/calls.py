"""An inlined op that names its backward op keeps it: that is inlined in turn."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from opreg_akg.gradient.step import Rule, Step
from opreg_akg.ir import graph as ir
from opreg_akg.ir.graph import Axis, Node
from opreg_akg.tracing.operands import node_of
from opreg_akg.tracing.tensor import Tensor


class _Call(NamedTuple):
    backward: Any  # the op's method
    inputs: Sequence[Any]
    outputs: Sequence[Any]
    attrs: Mapping[str, Any]
    positions: list[int]  # of the inputs that are traced


def with_named_gradient(
    backward: Any, inputs: Sequence[Any], outputs: Sequence[Any], attrs: Mapping[str, Any]
) -> list[Any]:
    """The outputs as nodes of their own, which remember the call."""
    call = _Call(backward, inputs, outputs, attrs, [at for at, x in enumerate(inputs) if isinstance(x, Tensor)])
    marked = list(outputs)
    for at, y in enumerate(outputs):
        if isinstance(y, Tensor):
            node = Node("view", (y.node,), y.shape, y.node.dtype, tuple(map(Axis, range(y.ndim))))
            node.origin = ir.Origin("call", tuple(inputs[own].node for own in call.positions), (call, at))
            marked[at] = Tensor(node)
    return marked


def _call(step: Step, at: int) -> Node:
    assert step.node.origin
    call, output = step.node.origin.data
    cotangents: list[Tensor | None] = [None] * len(call.outputs)
    cotangents[output] = Tensor(ir.cast(step.cotangent, step.node.dtype))
    (gradient,) = call.backward((call.positions[at],))(call.inputs, call.outputs, cotangents, call.attrs)
    return ir.widen(node_of(gradient))


RULES: dict[str, Rule] = {"call": _call}
