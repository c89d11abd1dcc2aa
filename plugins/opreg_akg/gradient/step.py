"""What a rule is given, and the sums that several rules need."""

from collections.abc import Callable, Sequence
from typing import NamedTuple, TypeAlias

from opreg_akg.ir import graph as ir
from opreg_akg.ir.graph import Axis, Node
from opreg_akg.ir.scalar import computed
from opreg_akg.tracing.ufuncs import apply


class Step(NamedTuple):
    """A node of the forward graph, with the cotangent that has reached it."""

    node: Node
    args: Sequence[Node]
    cotangent: Node
    is_masked: bool  # some of its elements were not taken, and may be anything


class Patch(NamedTuple):
    """A cotangent that is zero outside a slice."""

    block: Node
    spans: Sequence[range]  # per axis, ascending


Rule: TypeAlias = Callable[[Step, int], Node | Patch | None]  # gives the cotangent of one argument; None for zeros


def zeros_like(node: Node) -> Node:
    return ir.broadcast(ir.scalar(0.0, computed(node.dtype)), node.shape)


def spread(reduced: Node, shape: Sequence[int], axes: Sequence[int]) -> Node:
    """Repeats a reduction's result along the axes that it took away."""
    return ir.view(reduced, shape, [Axis(at) for at in range(len(shape)) if at not in axes])


def total(node: Node, axes: Sequence[int]) -> Node:
    """A sum. Factors that are the same along the axes go outside: then sums that they depend on share its pass."""
    kept = [at for at in range(len(node.shape)) if at not in axes]
    if all(node.shape[at] == 1 for at in axes):
        return ir.reshape(node, [node.shape[at] for at in kept])
    if node.op == "map" and node.data == "negative":
        return apply("negative", total(node.args[0], axes))
    if node.op == "map" and node.data == "multiply":
        for factor, rest in (node.args, node.args[::-1]):
            if factor.op == "view" and all(axis.axis not in axes for axis in factor.data) and node.size:
                moved = [a if a.axis is None else a._replace(axis=kept.index(a.axis)) for a in factor.data]
                outside = ir.view(factor.args[0], [node.shape[at] for at in kept], moved)
                return apply("multiply", total(rest, axes), outside)
    return ir.reduce("add", node, axes)
