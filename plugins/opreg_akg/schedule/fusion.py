"""Decides which nodes go through memory, and in which order the stages run."""

from collections.abc import Iterator, Sequence
from typing import Any

from opreg_akg.ir import graph as ir
from opreg_akg.ir.graph import LEAVES, Graph, Node
from opreg_akg.ir.loops import Buffer, Fail, If, MatMul, Program, Stage, load
from opreg_akg.ir.scalar import LIBRARY, POLYNOMIAL, literal
from opreg_akg.schedule.grouping import group_pieces, reach
from opreg_akg.schedule.halves import convert_in_strips
from opreg_akg.schedule.lower import Cut, Lowered, Piece, Store, lower
from opreg_akg.schedule.riders import Dismount, misplaced_riders, possible_riders
from opreg_akg.schedule.stages import build_stages
from opreg_akg.schedule.values import walk

_MAX_DEPTH = 60  # of one fused expression
_MAX_PIECES = 32  # that a concatenation may cut a consumer into
_OPAQUE = ("matmul", "loops", "result")


def schedule(graph: Graph) -> Program:
    riders = possible_riders(graph)
    while True:
        try:
            return _Scheduler(graph, riders).program()
        except Dismount as dismount:
            riders = [node for node in riders if node not in dismount.nodes]


def _dense_source(node: Node) -> Node:
    """A reshape has the memory of its source."""
    return node.args[0] if node.op == "reshape" else node


def _blas_operand(node: Node) -> tuple[Node, tuple[int, ...]]:
    """BLAS reads a transposed matrix where it lies."""
    rank = len(node.shape)
    if node.op == "view" and len(node.data) == rank:
        axes = [axis.axis for axis in node.data]
        if set(axes) == set(range(rank)) and node is ir.transpose(
            node.args[0], order := tuple(map(axes.index, range(rank)))
        ):
            return node.args[0], order
    return node, tuple(range(rank))


def _is_library(node: Node) -> bool:
    return node.op == "map" and (node.data in LIBRARY or (node.data in POLYNOMIAL and node.dtype == "float64"))


def _searched(nodes: Sequence[Node]) -> set[Node]:
    """The tensors whose extreme is looked for again, by comparing. They must be the same to the last bit each time."""
    compared = {arg for node in nodes if node.op == "map" and node.data == "equal" for arg in node.args}
    return compared & {node.args[0] for node in nodes if node.op == "reduce" and node.data[0] in ("maximum", "minimum")}


class _Scheduler:
    def __init__(self, graph: Graph, riders: Sequence[Node]) -> None:
        self._graph, self._nodes = graph, list(graph.nodes)
        self._homes: dict[Node, Buffer] = {}  # the nodes that are in memory
        self._wide: set[Node] = set()
        self._outputs = [
            (_dense_source(node), Buffer("output", node.dtype, node.size, at)) for at, node in enumerate(graph.outputs)
        ]
        self._deferred: set[Buffer] = set()  # in-place outputs that are written last, from a temporary
        depths: dict[Node, int] = {}
        searched = _searched(self._nodes)
        for node in self._nodes:
            depths[node] = 1 + max((depths[arg] for arg in node.args if arg not in self._homes), default=0)
            if node.op in LEAVES:
                self._homes[node] = Buffer(node.op, node.dtype, node.size, node.data if node.op == "input" else node)
            elif node.op in _OPAQUE or node.op == "guard" or node in riders or depths[node] > _MAX_DEPTH:
                self._store(node)
                for arg in node.args if node.op in _OPAQUE else ():
                    self._store(_dense_source(_blas_operand(arg)[0] if node.op == "matmul" else arg))
            elif node in searched and any(_is_library(n) and n not in self._homes for n in reach(node, self._homes)):
                self._store(_dense_source(node))
        self._riders = {self._homes[node]: node for node in riders}

    def program(self) -> Program:
        while True:
            steps = list(self._lower_all())
            wanted = [step for step in steps if isinstance(step, Store)]
            lowered = [step for step in steps if isinstance(step, Lowered)]
            wanted = wanted or list(self._shared_work(lowered)) or list(self._unsafe_overwrites(lowered))
            if not wanted:
                break
            before = len(self._homes) + len(self._wide)
            for store in wanted:
                self._store(store.node)
                self._wide |= {store.node} if store.wide else set()
            assert len(self._homes) + len(self._wide) > before, "each turn must make progress"
        if misplaced := [self._riders[buffer] for step in lowered for buffer in misplaced_riders(step)]:
            raise Dismount(misplaced)
        aliases: dict[Buffer, Buffer] = {}
        return Program([built for step in steps for built in self._build(step, aliases)], aliases)

    def _store(self, node: Node) -> None:
        """In an output's memory if the node is one, unless that memory is an input's too."""
        if node not in self._homes:
            own = (
                buffer
                for output, buffer in self._outputs
                if output is node and buffer.data not in self._graph.overwrites
            )
            self._homes[node] = next(own, None) or Buffer("temporary", node.dtype, node.size)

    def _lower_all(self) -> Iterator[Lowered | Node | Store]:
        """In the order to run. A level holds what needs only the levels before it."""
        levels: dict[Node, int] = {}  # from which level on a node's value can be had
        for node in self._nodes:
            levels[node] = max((levels[arg] for arg in node.args), default=0) + (
                node in self._homes and node.op not in LEAVES
            )
        work: dict[int, list[tuple[Node, Buffer]]] = {}
        for node in self._nodes:
            if node in self._homes and node.op not in LEAVES:
                work.setdefault(levels[node] - 1, []).append((node, self._homes[node]))
        last = max(levels.values(), default=0)
        for node, buffer in self._outputs:
            if self._homes.get(node) is not buffer:
                # An input is overwritten as late as can be, when most of its readers are done.
                level = last + (buffer in self._deferred) if buffer.data in self._graph.overwrites else levels[node]
                work.setdefault(level, []).append((node, buffer))
        for _, wanted in sorted(work.items()):
            own = [node for node, buffer in wanted if self._homes.get(node) is buffer]
            fused = [
                (node, buffer)
                for node, buffer in wanted
                if node.size and not (node.op in _OPAQUE and self._homes[node] is buffer)
            ]
            yield from self._lower_level([self._whole(node, buffer) for node, buffer in fused])
            yield from (node for node in own if node.op in ("matmul", "loops", "guard"))

    def _whole(self, node: Node, buffer: Buffer) -> Piece:
        source, summed = (node.args[0], len(node.data[1])) if buffer in self._riders else (node, 0)
        return Piece(source, buffer, (0,) * len(source.shape), source.shape, summed)

    def _lower_level(self, pieces: list[Piece]) -> list[Lowered | Store]:
        while True:
            try:
                return list(map(self._lower_group, group_pieces(pieces, self._homes, self._is_wide)))
            except Cut as cut:
                if cut.piece.summed:
                    raise Dismount([self._riders[cut.piece.buffer]]) from None
                siblings = sum(other.buffer is cut.piece.buffer for other in pieces)
                if cut.concat is not cut.piece.node and siblings + len(cut.at) > _MAX_PIECES:
                    return [Store(cut.concat)]
                at = pieces.index(cut.piece)
                pieces[at : at + 1] = cut.pieces()

    def _lower_group(self, group: Sequence[Piece]) -> Lowered | Store:
        try:
            return lower(group, self._homes.get, wide=self._is_wide(group[0]))
        except Store as store:
            return store

    def _is_wide(self, piece: Piece) -> bool:
        return piece.node in self._wide and self._homes[piece.node] is piece.buffer

    def _shared_work(self, steps: Sequence[Lowered]) -> Iterator[Store]:
        """Costly work that two stages would each do is done once. Cheap work costs less than memory does."""
        writers: dict[Node, list[set[Buffer]]] = {}
        for step in steps:
            for node in step.inlined:
                writers.setdefault(node, []).append({write.buffer for write in step.writes})
        covered: set[Node] = set()  # by a later node that is stored, which may be all that they need
        for node in reversed(self._nodes):
            if node not in covered and node in writers and node not in self._homes:
                is_costly = _is_library(node) or node.op == "reduce"
                if is_costly and not set.intersection(*writers[node]):
                    covered |= reach(node, self._homes)
                    yield Store(node)

    def _unsafe_overwrites(self, steps: Sequence[Lowered]) -> Iterator[Store]:
        """An input may be overwritten directly only where each element is read just before it is written."""
        for at, position in self._graph.overwrites.items():
            (node, buffer), source = self._outputs[at], self._graph.inputs[position]
            if (
                source in self._homes
                and buffer not in self._deferred
                and _reads_overwritten(steps, buffer, self._homes[source])
            ):
                # A node of its own, since the value may be another input that is overwritten.
                copy = Node("view", (node,), node.shape, node.dtype, tuple(map(ir.Axis, range(len(node.shape)))))
                self._deferred.add(buffer)
                self._outputs[at] = copy, buffer
                self._nodes.append(copy)
                yield Store(copy)

    def _build(self, step: Any, aliases: dict[Buffer, Buffer]) -> Sequence[Stage | MatMul]:
        if isinstance(step, Lowered):
            return [stage._replace(body=convert_in_strips(stage.body)) for stage in build_stages(step)]
        if step.op == "guard":
            return [Stage([If(load(self._homes[step], literal(0)), [Fail(step.data)])])]
        if step.op == "matmul":
            operands = [
                (self._homes[_dense_source(node)], node.shape, order) for node, order in map(_blas_operand, step.args)
            ]
            return [MatMul(operands, self._homes[step], step.shape)]
        aliases |= {
            own: self._homes[_dense_source(arg)] for own, arg in zip(step.data.arguments, step.args, strict=True)
        }
        results = [node for node in self._nodes if node.op == "result" and node.args[0] is step]
        aliases |= {step.data.results[node.data]: self._homes[node] for node in results}
        return step.data.stages  # type: ignore[no-any-return]


def _reads_overwritten(steps: Sequence[Lowered], output: Buffer, source: Buffer) -> bool:
    """Whether any load from `source` could see what was written to `output`, which is the same memory."""
    written = False
    for step in steps:
        writes = [write for write in step.writes if write.buffer is output]
        values = walk([write.value for write in step.writes])
        read = {value.data[1] for value in values if value.op == "load" and value.data[0] is source}
        in_step = read <= {write.address for write in writes} and all(
            write.depth == len(step.loops) for write in writes
        )
        if read and (written or (writes and not in_step)):
            return True
        written |= bool(writes)
    return False
