"""Turns the graph nodes of one stage into scalar values of its loop variables. This is what fuses them.

A reduction is computed inside its consumer's loops if that repeats no work, which is so when it depends on just
the outermost of them. Otherwise, and wherever an index is not linear, lowering asks for a node to be stored.
"""

import itertools
import math
from collections.abc import Callable, Hashable, Iterator, Sequence
from typing import NamedTuple

from opreg_akg.ir.graph import Node
from opreg_akg.ir.loops import Buffer
from opreg_akg.ir.scalar import LIBRARY, POLYNOMIAL, computed, convert, operate
from opreg_akg.schedule.affine import Affine, Loop, Split, combine, flatten, over, unflatten
from opreg_akg.schedule.values import Value, walk

SERIAL_SIZE = 1 << 15  # up to this, a whole tensor's reduction is done inside its consumer, on one thread
_MAX_INDICES = 4  # a node that is needed at more places than this is stored instead
_COSTLY = LIBRARY | POLYNOMIAL | {"sqrt", "divide", "reciprocal"}

Index = tuple[Affine, ...]
Loops = tuple[Loop, ...]


class Piece(NamedTuple):
    """A box of a node's elements, to be written to a buffer."""

    node: Node
    buffer: Buffer
    starts: tuple[int, ...]
    sizes: tuple[int, ...]
    summed: int = 0  # how many leading axes are added up on the way: see riders.py

    @property
    def extents(self) -> tuple[int, ...]:
        return tuple([size for size in self.sizes if size != 1])


class Write(NamedTuple):
    buffer: Buffer
    address: Affine
    value: Value
    depth: int  # how many of the stage's loops are around it
    adds: bool = False  # the buffer gets the sum of the values that have one address


class Lowered(NamedTuple):
    loops: Loops
    writes: list[Write]
    wide: bool  # the writes are reductions, over all or over columns, which are shared out among threads
    inlined: set[Node]


class Store(Exception):
    """The node has to go through memory. With `wide`, as a reduction in a stage of its own."""

    def __init__(self, node: Node, *, wide: bool = False) -> None:
        self.node, self.wide = node, wide


class Cut(Exception):
    """A piece spans several parts of a concatenation; each stretch of this axis needs its own code."""

    def __init__(self, concat: Node, piece: Piece, axis: int, at: Sequence[int]) -> None:
        self.concat, self.piece, self.axis, self.at = concat, piece, axis, at

    def pieces(self) -> Iterator[Piece]:
        starts, sizes = list(self.piece.starts), list(self.piece.sizes)
        for start, stop in itertools.pairwise([0, *self.at, sizes[self.axis]]):
            starts[self.axis], sizes[self.axis] = self.piece.starts[self.axis] + start, stop - start
            yield self.piece._replace(starts=tuple(starts), sizes=tuple(sizes))


def lower(pieces: Sequence[Piece], buffer_of: Callable[[Node], Buffer | None], *, wide: bool) -> Lowered:
    """The first piece has the most loops; those of the others are its outer ones. Raises Store or Cut."""
    factors: dict[Hashable, list[int]] = {}
    while True:
        try:
            return _Lowering(buffer_of, factors, wide).run(pieces)
        except Split as split:
            loop = split.loop
            factors[loop.key][loop.position : loop.position + 1] = loop.extent // split.inner, split.inner


class _Lowering:
    def __init__(
        self, buffer_of: Callable[[Node], Buffer | None], factors: dict[Hashable, list[int]], wide: bool
    ) -> None:
        self._buffer_of, self._factors, self._wide = buffer_of, factors, wide
        self._dimensions: dict[Hashable, Loops] = {}
        self._values: dict[Hashable, Value] = {}
        self._lowered: dict[tuple[Node, Index, Loops], Value] = {}
        self._indices: dict[Node, set[Index]] = {}

    def run(self, pieces: Sequence[Piece]) -> Lowered:
        dimensions = [self._dimension(at, extent) for at, extent in enumerate(pieces[0].extents)]
        self._is_small = math.prod(pieces[0].extents) <= SERIAL_SIZE
        writes = []
        for self._piece in pieces:
            node, buffer, starts, sizes, summed = self._piece
            own = iter(dimensions)
            self._axes = [() if size == 1 else next(own) for size in sizes]
            index = tuple(map(over, self._axes, starts))
            loops = sum(self._axes, ())
            is_its_home = self._buffer_of(node) is buffer and node.op not in ("input", "array")
            value = (self._compute if is_its_home else self._value)(node, index, loops)
            value = value if summed else convert(self._make, value, node.dtype)
            writes.append(Write(buffer, flatten(index[summed:], node.shape[summed:]), value, len(loops), summed > 0))
        return Lowered(sum(dimensions, ()), writes, self._wide, set(self._indices))

    def _dimension(self, key: Hashable, extent: int) -> Loops:
        if key not in self._dimensions:
            factors = self._factors.setdefault(key, [extent])
            self._dimensions[key] = tuple(Loop(factor, key, at) for at, factor in enumerate(factors))
        return self._dimensions[key]

    def _make(self, op: str, dtype: str, args: Sequence[Value] = (), data: Hashable = None) -> Value:
        key = op, dtype, tuple(args), data
        return self._values.get(key) or self._values.setdefault(key, Value(*key))

    def _value(self, node: Node, index: Index, loops: Loops) -> Value:
        key = node, index, loops
        if key not in self._lowered:
            stored = self._stored(node)
            self._lowered[key] = self._load(stored, flatten(index, node.shape)) if stored else self._compute(*key)
        return self._lowered[key]

    def _stored(self, node: Node) -> Buffer | None:
        return self._buffer_of(node) or (self._buffer_of(node.args[0]) if node.op == "reshape" else None)

    def _load(self, buffer: Buffer, address: Affine) -> Value:
        loaded = self._make("load", buffer.dtype, _values_in(address), (buffer, address))
        return convert(self._make, loaded, computed(buffer.dtype))  # type: ignore[no-any-return]

    def _compute(self, node: Node, index: Index, loops: Loops) -> Value:
        if node.op in ("map", "reduce"):
            self._indices.setdefault(node, set()).add(index)
            if len(self._indices[node]) > _MAX_INDICES and self._buffer_of(node) is None:
                raise Store(node)
        return getattr(self, f"_{node.op}")(node, index, loops)  # type: ignore[no-any-return]

    def _scalar(self, node: Node, _index: Index, _loops: Loops) -> Value:
        return self._make("param", computed(node.dtype), (), node)

    def _iota(self, node: Node, index: Index, _loops: Loops) -> Value:
        return convert(self._make, self._make("index", "int64", _values_in(index[0]), index[0]), node.dtype)  # type: ignore[no-any-return]

    def _guard(self, node: Node, index: Index, loops: Loops) -> Value:
        return self._value(node.args[0], index, loops)

    def _map(self, node: Node, index: Index, loops: Loops) -> Value:
        args = [self._value(arg, index, loops) for arg in node.args]
        if node.data == "add" and node.dtype == "int64" and all(arg.op == "index" for arg in args):
            total = combine([(arg.data, 1) for arg in args], 0)  # as for a sliding window: the address stays affine
            return self._make("index", "int64", _values_in(total), total)
        value: Value = operate(self._make, node.data, args, [arg.dtype for arg in node.args], node.dtype)
        if node.data in _COSTLY and not _is_prefix(value.free, loops) and node.size < _iterations(loops):
            raise Store(node)
        return value

    def _view(self, node: Node, index: Index, loops: Loops) -> Value:
        inner = [combine([] if axis is None else [(index[axis], step)], start) for axis, start, step in node.data]
        return self._value(node.args[0], tuple(inner), loops)

    def _reshape(self, node: Node, index: Index, loops: Loops) -> Value:
        (source,) = node.args
        if buffer := self._buffer_of(source):
            return self._load(buffer, flatten(index, node.shape))
        if [size for size in source.shape if size != 1] == [size for size in node.shape if size != 1]:
            kept = iter([own for own, size in zip(index, node.shape, strict=True) if size != 1])
            return self._value(source, tuple([Affine() if size == 1 else next(kept) for size in source.shape]), loops)
        inner = unflatten(flatten(index, node.shape), source.shape)
        if inner is None:
            raise Store(source)
        return self._value(source, inner, loops)

    def _concat(self, node: Node, index: Index, loops: Loops) -> Value:
        along = index[node.data]
        low, high = along.bounds()
        starts = [0]
        for part in node.args:
            if starts[-1] <= low and high < starts[-1] + part.shape[node.data]:
                shifted = along._replace(offset=along.offset - starts[-1])
                return self._value(part, (*index[: node.data], shifted, *index[node.data + 1 :]), loops)
            starts.append(starts[-1] + part.shape[node.data])
        for axis, own in enumerate(self._axes):
            if own and along.terms == over(own).terms:
                raise Cut(node, self._piece, axis, [start - low for start in starts if low < start <= high])
        raise Store(node)

    def _gather(self, node: Node, index: Index, loops: Loops) -> Value:
        source = node.args[0]
        if node.size > source.size > 0 and source.op in ("map", "reduce") and not self._stored(source):
            raise Store(source)  # its elements are read more than once
        inner = []
        for size, position in zip(source.shape, node.args[1:], strict=False):
            value = self._value(position, index, loops)
            bounded = Affine(((self._make("bounded", "int64", [value], size), 1),))
            inner.append(Affine() if size <= 1 else value.data if value.op == "index" else bounded)
        if not source.size:  # a guard has failed the call by now
            return self._make("index", "int64", (), Affine())
        return self._value(source, tuple(inner), loops)

    def _reduce(self, node: Node, index: Index, loops: Loops) -> Value:
        (source,), (operator, axes) = node.args, node.data
        free = frozenset(loop for own in index for loop in _loops_in(own))
        sizes = [source.shape[axis] for axis in axes]
        is_wide = self._wide and node is self._piece.node
        if math.prod(sizes) == 1:
            own_loops: list[Loops] = [() for _ in axes]
        elif not _is_prefix(free, loops):
            raise Store(node)
        elif not free and not is_wide and not (loops and self._is_small and source.size <= SERIAL_SIZE * node.size):
            raise Store(node, wide=node.size == 1 or node is self._piece.node)
        else:
            own_loops = self._reduction_loops(sizes, loops[: len(free)], loops[len(free) :])
        kept, reduced = iter(index), iter(own_loops)
        inner = tuple([over(next(reduced)) if axis in axes else next(kept) for axis in range(len(source.shape))])
        inside = sum(own_loops, ())
        if not inside:
            return self._value(source, inner, loops)
        body = self._value(source, inner, loops[: len(free)] + inside)
        if not is_wide and column_loop(body, loops[: len(free)], inside):
            raise Store(node, wide=True)
        return self._make("reduce", body.dtype, [body], (operator, inside))

    def _reduction_loops(self, sizes: Sequence[int], outer: Loops, unused: Loops) -> list[Loops]:
        """The consumer's own inner loops if they fit, so that what both passes compute is seen to be the same."""
        remaining, taken = list(unused), []
        for size in sizes:
            run: Loops = ()
            while remaining and _iterations(run) < size:
                run += (remaining.pop(0),)
            taken.append(run)
        if not remaining and list(map(_iterations, taken)) == sizes:
            return taken
        place = tuple([(loop.key, loop.position) for loop in outer]), tuple(sizes)
        return [() if size == 1 else self._dimension((place, at), size) for at, size in enumerate(sizes)]


def column_loop(body: Value, outer: Sequence[Loop], inside: Sequence[Loop]) -> Loop | None:
    """If the reduction strides through memory, the outer loop along which its largest operand is dense."""
    addresses = [value.data[1] for value in walk([body]) if value.op == "load" and not value.free.isdisjoint(inside)]
    largest = max(addresses, key=lambda address: len(address.terms), default=Affine())
    dense = [loop for loop in (*inside, *outer[::-1]) if abs(largest.coefficient(loop)) == 1]
    return dense[0] if dense and dense[0] in outer else None


def _is_prefix(free: frozenset[Loop], loops: Loops) -> bool:
    return free.issuperset(loops[: len(free)])


def _iterations(loops: Loops) -> int:
    return math.prod(loop.extent for loop in loops)


def _values_in(index: Affine) -> list[Value]:
    return [term for term, _ in index.terms if isinstance(term, Value)]


def _loops_in(index: Affine) -> Iterator[Loop]:
    for term, _ in index.terms:
        yield from [term] if isinstance(term, Loop) else term.free
