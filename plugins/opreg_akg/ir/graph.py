"""The tensor graph that every front end builds. Shapes are concrete; the emitted C takes them at run time.

input    data: its position            scalar  data: the value           array   data: the ndarray
iota     0, 1, 2... in one dimension   map     data: a scalar operator   reduce  data: (operator, axes)
view     data: an Axis per source axis reshape                           concat  data: the axis
gather   args: source, an index per source axis, then guards
guard    data: the error's text; fails the call if its scalar argument is true
matmul   done by BLAS                  loops   data: a LoopProgram       result  data: which tensor of a `loops`
"""

import math
from collections.abc import Callable, Hashable, Iterable, Sequence
from operator import attrgetter
from typing import Any, NamedTuple

from opreg_akg.ir.scalar import NARROW
from opreg_akg.refusal import Refused

Shape = tuple[int, ...]

MAX_NODES = 20_000
LEAVES = ("input", "array")


class Axis(NamedTuple):
    """Where a view reads one axis of its source: at start + step * (the index along its own `axis`)."""

    axis: int | None
    start: int = 0
    step: int = 1


class Origin(NamedTuple):
    """The function that a node is the result of, where its gradient is not that of the nodes which compute it."""

    function: str
    args: tuple["Node", ...]
    data: Any = None


class Node:
    __slots__ = ("args", "data", "dtype", "op", "origin", "shape", "users")

    def __init__(self, op: str, args: tuple["Node", ...], shape: Shape, dtype: str, data: Any = None) -> None:
        self.op, self.args, self.shape, self.dtype, self.data = op, args, shape, dtype, data
        self.users: dict[Hashable, Node] = {}
        self.origin: Origin | None = None

    @property
    def size(self) -> int:
        return math.prod(self.shape)


class Graph(NamedTuple):
    inputs: Sequence[Node | None]
    outputs: Sequence[Node]
    overwrites: dict[int, int]  # output -> the input whose memory it takes
    nodes: Sequence[Node]  # `ordered(outputs)`


def _node(op: str, args: Sequence[Node], shape: Sequence[int], dtype: str, data: Hashable = None) -> Node:
    """The same operation on the same arguments is the same node."""
    key = op, tuple(args), tuple(shape), dtype, data
    return args[0].users.get(key) or args[0].users.setdefault(key, Node(*key))


def scalar(value: Any, dtype: str) -> Node:
    """Equal values stay separate nodes: the graph must not change its form when an attribute meets a constant."""
    return Node("scalar", (), (), dtype, value)


def iota(size: int, dtype: str = "int64") -> Node:
    return Node("iota", (), (size,), dtype)


def view(source: Node, shape: Sequence[int], axes: Iterable[Axis]) -> Node:
    axes = tuple(axes)
    if tuple(shape) == source.shape and axes == tuple(map(Axis, range(len(shape)))):
        return source
    return _node("view", [source], shape, source.dtype, axes)


def broadcast(source: Node, shape: Shape) -> Node:
    if source.shape == shape:
        return source
    added = len(shape) - len(source.shape)
    return view(source, shape, [Axis(None if size == 1 else added + at) for at, size in enumerate(source.shape)])


def transpose(source: Node, order: Sequence[int]) -> Node:
    return view(source, [source.shape[at] for at in order], [Axis(order.index(at)) for at in range(len(order))])


def narrow(source: Node, axis: int, start: int, size: int) -> Node:
    axes = [Axis(at, start if at == axis else 0) for at in range(len(source.shape))]
    return view(source, _with(source.shape, axis, size), axes)


def reshape(source: Node, shape: Sequence[int]) -> Node:
    if source.op == "reshape":
        source = source.args[0]
    return source if source.shape == tuple(shape) else _node("reshape", [source], shape, source.dtype)


def apply(operator: str, args: Sequence[Node], shape: Shape, dtype: str) -> Node:
    return _node("map", [broadcast(arg, shape) for arg in args], shape, dtype, operator)


def cast(source: Node, dtype: str) -> Node:
    return source if source.dtype == dtype else apply("cast", [source], source.shape, dtype)


def widen(source: Node) -> Node:
    """In the dtype that it is computed in. Unlike a cast, this does not round it first."""
    return apply("widen", [source], source.shape, "float32") if source.dtype in NARROW else source


def reduce(operator: str, source: Node, axes: Sequence[int]) -> Node:
    """`operator` is add, multiply, maximum, minimum, bitwise_or, or on bools logical_or and logical_and."""
    shape = tuple(size for at, size in enumerate(source.shape) if at not in axes)
    if any(source.shape[at] == 0 for at in axes):
        return broadcast(scalar(int(operator in ("multiply", "logical_and")), source.dtype), shape)
    return _node("reduce", [source], shape, source.dtype, (operator, tuple(sorted(axes))))


def concat(parts: Sequence[Node], axis: int) -> Node:
    parts = [part for part in parts if part.shape[axis]] or parts[:1]
    shape = _with(parts[0].shape, axis, sum(part.shape[axis] for part in parts))
    return parts[0] if len(parts) == 1 else _node("concat", parts, shape, parts[0].dtype, axis)


def gather(source: Node, indices: Sequence[Node], shape: Shape, guards: Sequence[Node]) -> Node:
    return _node("gather", [source, *(broadcast(index, shape) for index in indices), *guards], shape, source.dtype)


def guard(failed: Node, message: str) -> Node:
    return _node("guard", [reduce("logical_or", failed, range(len(failed.shape)))], (), "bool", message)


def matmul(a: Node, b: Node, shape: Shape) -> Node:
    return _node("matmul", [a, b], shape, a.dtype)


def _with(shape: Shape, axis: int, size: int) -> Shape:
    return (*shape[:axis], size, *shape[axis + 1 :])


def ordered(roots: Sequence[Node], args_of: Callable[[Node], Sequence[Node]] = attrgetter("args")) -> list[Node]:
    """All that the roots need, each node after its arguments."""
    done: dict[Node, None] = {}
    stack = [(root, False) for root in reversed(roots)]
    while stack:
        node, ready = stack.pop()
        if ready:
            done[node] = None
        elif node not in done:
            stack += [(node, True), *((arg, False) for arg in reversed(args_of(node)))]
    if len(done) > MAX_NODES:
        raise Refused("too-large", f"the graph has {len(done)} nodes, and the limit is {MAX_NODES}")
    return list(done)


def describe(graph: Graph) -> str:
    """The graph as text, a line per node."""
    names = {node: f"%{number}" for number, node in enumerate(graph.nodes)}
    lines = []
    for node, name in names.items():
        op, detail = node.op, "" if node.op in ("array", "loops", "map") or node.data is None else f" {node.data}"
        if op == "view":
            detail = f" [{', '.join(map(_describe_axis, node.data))}]"
        call = f"{node.data if op == 'map' else op}({', '.join(names[arg] for arg in node.args)})".removesuffix("()")
        lines.append(f"{name}: {node.dtype}{list(node.shape)} = {call}{detail}")
    return "\n".join([*lines, f"return {', '.join(names[node] for node in graph.outputs)}", ""])


def _describe_axis(axis: Axis) -> str:
    if axis.axis is None:
        return str(axis.start)
    return f"{axis.start} + " * bool(axis.start) + f"{axis.step}*" * (axis.step != 1) + f"i{axis.axis}"
