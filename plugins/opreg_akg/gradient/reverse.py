"""Walks a graph from its outputs back to its inputs, and builds the graph of the gradients on the way.

The new graph takes the inputs and a cotangent per floating output. It keeps nothing of the forward pass: what it
needs of it is computed again, in the same loops. Cotangents are float32 or float64, and are narrowed last.
"""

from collections.abc import Sequence

import opreg
from opreg_akg.gradient import calls, elementwise, movement, reductions
from opreg_akg.gradient.patches import add_up
from opreg_akg.gradient.step import Patch, Rule, Step, zeros_like
from opreg_akg.ir import graph as ir
from opreg_akg.ir.graph import Graph, Node
from opreg_akg.refusal import Refused
from opreg_akg.tracing.trace import Trace
from opreg_akg.tracing.ufuncs import is_float

_RULES: dict[str, Rule] = calls.RULES | elementwise.RULES | movement.RULES | reductions.RULES
# Their cotangents have zeros for the elements that were not taken.
_CHOOSERS = frozenset({"where", "maximum", "minimum", "clip", "reduce maximum", "reduce minimum", "gather"})


def backward_trace(forward: Trace, wrt: Sequence[int]) -> tuple[Trace, list[opreg.TensorSpec]]:
    """The backward pass, and the specs of its cotangents. Raises GradientError."""
    graph = forward.graph
    outputs = [node for node, spec in zip(graph.outputs, forward.outputs, strict=False) if is_float(spec.dtype)]
    seeds = [Node("input", (), node.shape, node.dtype, at) for at, node in enumerate(outputs, len(graph.inputs))]
    inputs = [node for at in wrt if (node := graph.inputs[at])]
    try:
        found = _cotangents(outputs, seeds, inputs)
        gradients = [ir.cast(found.get(node) or zeros_like(node), node.dtype) for node in inputs]
        nodes = ir.ordered(gradients)
    except Refused as refusal:
        raise opreg.GradientError(str(refusal)) from None
    return Trace(Graph([*graph.inputs, *seeds], gradients, {}, nodes), _specs(gradients), ()), _specs(seeds)


def _specs(nodes: Sequence[Node]) -> list[opreg.TensorSpec]:
    return [opreg.TensorSpec(node.dtype, node.shape) for node in nodes]


def _cotangents(outputs: Sequence[Node], seeds: Sequence[Node], inputs: Sequence[Node]) -> dict[Node, Node]:
    nodes = ir.ordered(outputs, _args)
    active = set(inputs)  # what varies smoothly with them
    for node in nodes:
        can_vary = (is_float(node.dtype) and node.size) or node.op == "loops"
        if can_vary and _name(node) not in elementwise.STEPWISE and not active.isdisjoint(_args(node)):
            active.add(node)
    parts: dict[Node, list[Node | Patch]] = {}
    for node, seed in zip(outputs, seeds, strict=True):
        parts.setdefault(node, []).append(ir.widen(seed))
    masked: set[Node] = set()
    totals: dict[Node, Node] = {}
    for node in reversed(nodes):
        if node in parts and node in active:
            totals[node] = add_up(node, parts[node])
            name, args = _name(node), _args(node)
            if args and name not in _RULES:
                raise opreg.GradientError(
                    f"none can be derived through {_describe(node)}; name a backward op with `grad:`"
                )
            step = Step(node, args, totals[node], node in masked)
            for at, arg in enumerate(args):
                if arg in active and (part := _RULES[name](step, at)):
                    parts.setdefault(arg, []).append(part)
            if step.is_masked or name in _CHOOSERS or (name == "view" and movement.drops_elements(node)):
                masked.update(args)
    return totals


def _args(node: Node) -> Sequence[Node]:
    return (node.origin or node).args


def _name(node: Node) -> str:
    if node.origin:
        return node.origin.function
    if node.op == "reduce":
        return f"reduce {node.data[0]}"
    return str(node.data) if node.op == "map" else node.op


def _describe(node: Node) -> str:
    return "the loops of a hybrid kernel" if node.op == "result" else _name(node)
