"""Decides which nodes go through memory, and which are written in the same loops."""

import itertools
from collections.abc import Iterator, Sequence

from opreg_akg.ir import graph as ir
from opreg_akg.ir.graph import LEAVES, Graph, Node
from opreg_akg.ir.loops import Buffer, Fail, If, MatMul, Program, Stage, load
from opreg_akg.ir.scalar import LIBRARY, POLYNOMIAL, literal
from opreg_akg.schedule.lower import Cut, Lowered, Piece, Store, Write, lower, walk
from opreg_akg.schedule.stages import build_stages

_MAX_DEPTH = 60  # of one fused expression
_MAX_PIECES = 32  # that a concatenation may cut a consumer into
_MAX_WRITES = 16  # in one loop
_OPAQUE = ("matmul", "loops", "result")


def schedule(graph: Graph) -> Program:
    return _Scheduler(graph).program()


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


class _Scheduler:
    def __init__(self, graph: Graph) -> None:
        self._graph, self._nodes = graph, list(graph.nodes)
        self._position = {node: at for at, node in enumerate(self._nodes)}
        self._homes: dict[Node, Buffer] = {}  # the nodes that are in memory
        self._wide: set[Node] = set()
        self._outputs = [
            (_dense_source(node), Buffer("output", node.dtype, node.size, at)) for at, node in enumerate(graph.outputs)
        ]
        self._deferred: set[Buffer] = set()  # in-place outputs that are written last, from a temporary
        depths: dict[Node, int] = {}
        for node in self._nodes:
            depths[node] = 1 + max((depths[arg] for arg in node.args if arg not in self._homes), default=0)
            if node.op in LEAVES:
                self._homes[node] = Buffer(node.op, node.dtype, node.size, node.data if node.op == "input" else node)
            elif node.op in _OPAQUE or node.op == "guard" or depths[node] > _MAX_DEPTH:
                self._store(node)
                for arg in node.args if node.op in _OPAQUE else ():
                    self._store(_dense_source(_blas_operand(arg)[0] if node.op == "matmul" else arg))

    def program(self) -> Program:
        while True:
            try:
                steps = list(self._lower_all())
                self._store_shared(steps)
                self._check_overwrites(steps)
                break
            except Store as store:
                assert store.node not in (self._wide if store.wide else self._homes), "each turn must make progress"
                self._store(store.node)
                self._wide |= {store.node} if store.wide else set()
        program = Program([], {})
        program.steps.extend(built for step in steps for built in self._build(step, program.aliases))  # type: ignore[attr-defined]
        return program

    def _store(self, node: Node) -> None:
        """In an output's memory if the node is one, unless that memory is an input's too."""
        if node not in self._homes:
            own = (
                buffer
                for output, buffer in self._outputs
                if output is node and buffer.data not in self._graph.overwrites
            )
            self._homes[node] = next(own, None) or Buffer("temporary", node.dtype, node.size)

    def _lower_all(self) -> Iterator[Lowered | Node]:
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
            yield from self._lower_level(
                [Piece(node, buffer, (0,) * len(node.shape), node.shape) for node, buffer in fused]
            )
            yield from (node for node in own if node.op in ("matmul", "loops", "guard"))

    def _lower_level(self, pieces: list[Piece]) -> list[Lowered]:
        while True:
            try:
                return [lower(group, self._homes.get, wide=self._is_wide(group[0])) for group in self._groups(pieces)]
            except Cut as cut:
                piece, axis = cut.piece, cut.axis
                siblings = sum(other.buffer is piece.buffer for other in pieces)
                if cut.concat is not piece.node and siblings + len(cut.at) > _MAX_PIECES:
                    raise Store(cut.concat) from None
                at = pieces.index(piece)
                pieces[at : at + 1] = [
                    piece._replace(
                        starts=(*piece.starts[:axis], piece.starts[axis] + start, *piece.starts[axis + 1 :]),
                        sizes=(*piece.sizes[:axis], stop - start, *piece.sizes[axis + 1 :]),
                    )
                    for start, stop in itertools.pairwise([0, *cut.at, piece.sizes[axis]])
                ]

    def _is_wide(self, piece: Piece) -> bool:
        return piece.node in self._wide and self._homes[piece.node] is piece.buffer

    def _groups(self, pieces: Sequence[Piece]) -> list[list[Piece]]:
        """Pieces share loops if they have data or work in common, and fit the same loops."""
        groups: list[tuple[list[Piece], set[Node]]] = []
        reaches = {piece.node: self._reach(piece.node) for piece in pieces}
        for piece in sorted(pieces, key=lambda piece: -len(piece.extents)):
            reach = reaches[piece.node]
            for members, shared in groups:
                if len(members) < _MAX_WRITES and self._fits(members[0], piece) and not reach.isdisjoint(shared):
                    members.append(piece)
                    shared |= reach
                    break
            else:
                groups.append(([piece], set(reach)))
        return [members for members, _ in groups]

    def _fits(self, first: Piece, piece: Piece) -> bool:
        if self._is_wide(first) or self._is_wide(piece):
            forms = [(self._is_wide(p) and (p.node.args[0].shape, p.node.data[1]), p.extents) for p in (first, piece)]
            return forms[0] == forms[1]
        depth = len(piece.extents)
        return first.extents[:depth] == piece.extents and (depth > 0 or not first.extents)

    def _reach(self, root: Node) -> set[Node]:
        """The tensors that computing the root touches."""
        seen, stack = {root}, list(root.args)
        while stack:
            if (node := stack.pop()) not in seen:
                seen.add(node)
                stack += () if node in self._homes else node.args
        return {node for node in seen if node.op != "scalar"}

    def _store_shared(self, steps: Sequence[Lowered | Node]) -> None:
        """Costly work that two stages would each do is done once. Cheap work costs less than memory does."""
        writers: dict[Node, list[set[Buffer]]] = {}
        for step in steps:
            for node in step.inlined if isinstance(step, Lowered) else ():
                writers.setdefault(node, []).append({write.buffer for write in step.writes})  # type: ignore[union-attr]
        for node in sorted(writers, key=self._position.__getitem__, reverse=True):
            costly = (
                node.op == "reduce" or node.data in LIBRARY or (node.data in POLYNOMIAL and node.dtype == "float64")
            )
            if costly and node not in self._homes and not set.intersection(*writers[node]):
                raise Store(node)

    def _check_overwrites(self, steps: Sequence[Lowered | Node]) -> None:
        """An input may be overwritten directly only where each element is read just before it is written."""
        for node, buffer in self._outputs:
            source = (
                self._graph.inputs[self._graph.overwrites[buffer.data]]
                if buffer.data in self._graph.overwrites
                else None
            )
            if (
                source in self._homes
                and buffer not in self._deferred
                and _reads_overwritten(steps, buffer, self._homes[source])
            ):
                self._deferred.add(buffer)
                copy = Node("view", (node,), node.shape, node.dtype, tuple(map(ir.Axis, range(len(node.shape)))))
                self._outputs[buffer.data] = copy, buffer
                self._nodes.append(copy)  # a node of its own, since the value may be another overwritten input
                raise Store(copy)

    def _build(self, step: Lowered | Node, aliases: dict[Buffer, Buffer]) -> Sequence[Stage | MatMul]:
        if isinstance(step, Lowered):
            return build_stages(step)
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


def _reads_overwritten(steps: Sequence[Lowered | Node], output: Buffer, source: Buffer) -> bool:
    """Whether any load from `source` could see what was written to `output`, which is the same memory."""
    written = False
    for step in steps:
        if isinstance(step, Lowered):
            writes = [write for write in step.writes if write.buffer is output]
            values = walk([write.value for write in step.writes])
            addresses = {value.data[1] for value in values if value.op == "load" and value.data[0] is source}
            if addresses and (written or (writes and not _same_elements(addresses, writes, step))):
                return True
            written |= bool(writes)
    return False


def _same_elements(addresses: set[object], writes: Sequence[Write], step: Lowered) -> bool:
    innermost = all(write.depth == len(step.loops) for write in writes)
    return innermost and addresses <= {write.address for write in writes}
