"""Writes values out as nested loops. Each is computed in the outermost loop where all that it needs is known."""

import itertools
import math
from collections.abc import Callable, Sequence
from functools import partial

from opreg_akg.ir.loops import Assign, Buffer, For, If, Let, Statement, load
from opreg_akg.ir.scalar import LIBRARY, POLYNOMIAL, Expr, literal, param, variable
from opreg_akg.schedule.affine import Affine, Loop
from opreg_akg.schedule.lanes import Accumulator, accumulate, lane_loop
from opreg_akg.schedule.lower import Lowered, Write
from opreg_akg.schedule.values import Value, walk

Scope = dict[Loop | Value, Expr]  # the loops that are open, and the values that are at hand
Inner = Callable[[Scope], list[Statement]]

_TINY = 4  # an innermost axis up to this long, such as x, y, z, is unrolled
_COSTS = {"load": 3, "divide": 3, "sqrt": 3} | dict.fromkeys(POLYNOMIAL, 20) | dict.fromkeys(LIBRARY, 40)  # else 1
_WORTH_KEEPING = LIBRARY | POLYNOMIAL | {"reduce"}


class Nest:
    def __init__(self, lowered: Lowered) -> None:
        self.writes = lowered.writes
        self.values = walk([write.value for write in self.writes])
        self._addresses = [write.address for write in self.writes] + [v.affine for v in self.values if v.affine]
        self._extents: dict[Loop, int] = {}  # of merged loops; 0 for one that went into its inner neighbour
        self._bounds: dict[Loop, Expr] = {}
        self._is_square: dict[Value, bool] = {}  # of a power, within one form of a loop
        self.partials: dict[Buffer, tuple[Buffer, Expr]] = {}  # for a write that adds: where this task's sums start
        nests = [lowered.loops[: write.depth] for write in self.writes]
        self._merge_loops(nests + [value.data[1] for value in self.values if value.op == "reduce"])
        self.loops = self.kept(lowered.loops)
        self._write_loops = [self.kept(nest) for nest in nests]
        self._innermost = {nest[-1] for nest in (self.loops, *map(self.inside, self.reductions)) if nest}

    @property
    def reductions(self) -> list[Value]:
        return [value for value in self.values if value.op == "reduce"]

    def _merge_loops(self, nests: Sequence[Sequence[Loop]]) -> None:
        """Two loops become one if they always stand together, and every address runs straight through both."""
        pairs = dict.fromkeys(pair for nest in nests for pair in itertools.pairwise(nest))
        for outer, inner in pairs:
            together = all(
                (outer, inner) in itertools.pairwise(nest) for nest in nests if outer in nest or inner in nest
            )
            if together and all(a.coefficient(outer) == a.coefficient(inner) * inner.extent for a in self._addresses):
                self._extents[inner], self._extents[outer] = self.extent(outer) * inner.extent, 0

    def kept(self, loops: Sequence[Loop]) -> list[Loop]:
        return [loop for loop in loops if self.extent(loop)]

    def inside(self, reduction: Value) -> list[Loop]:
        return self.kept(reduction.data[1])

    def extent(self, loop: Loop) -> int:
        return self._extents.get(loop, loop.extent)

    def bound(self, loop: Loop) -> Expr:
        if loop not in self._bounds:
            self._bounds[loop] = (literal if self.is_tiny(loop) else param)(self.extent(loop))
        return self._bounds[loop]

    def is_tiny(self, loop: Loop) -> bool:
        """Only the last axis of several counts, so that a batch size never shows in the code."""
        loads = [value.data[1] for value in self.values if value.op == "load"]
        return self.extent(loop) <= _TINY and any(
            address.coefficient(loop) == 1 and len(self.kept([t for t, _ in address.terms if isinstance(t, Loop)])) > 1
            for address in loads
        )

    def work(self) -> int:
        """Roughly how many scalar operations the stage takes."""
        return sum(
            _COSTS.get(value.op, 1) * math.prod(map(self.extent, self.kept(list(value.free)))) for value in self.values
        ) + sum(4 * math.prod(map(self.extent, loops)) for loops in self._write_loops)

    def address(self, affine: Affine, scope: Scope) -> Expr:
        total = param(affine.offset)
        for term, scale in affine.terms:
            if isinstance(term, Value) or self.extent(term):
                # The compiler can vectorise only what it sees to be a short stride.
                is_short = abs(scale) == 1 or (scale == 2 and term in self._innermost)
                is_short |= any(scale == self.extent(loop) and self.is_tiny(loop) for loop in self._innermost)
                total += scope[term] * (literal if is_short else param)(scale)
        return total

    def body(self, scope: Scope, ranges: dict[Loop, tuple[Expr, Expr]]) -> list[Statement]:
        """The loops that are not open yet, with the writes in them."""
        remaining = [loop for loop in self.loops if loop not in scope]
        depth = len(self.loops) - len(remaining)
        writes = [write for write, loops in zip(self.writes, self._write_loops, strict=True) if len(loops) >= depth]
        statements = self.compute([write.value for write in writes], scope)
        if remaining:
            loop = remaining[0]
            simd = all(map(self.is_tiny, remaining[1:])) and not _has_passes([write.value for write in writes], scope)
            simd &= all(write.address.coefficient(loop) for write in writes if write.adds)
            rest = partial(self.loop, loop, scope, lambda inner: self.body(inner, ranges), ranges.get(loop), simd=simd)
            statements.append(self._squaring(rest, scope))
        here = [write for write, loops in zip(self.writes, self._write_loops, strict=True) if len(loops) == depth]
        return statements + [self._write(write, scope) for write in here]

    def _squaring(self, loop: Callable[[], For], scope: Scope) -> For | If:
        """An exponent that is a scalar input is most often 2. Then a second form of the loop is ten times as quick."""
        powers = [value for value in self.values if value.op == "power" and value.dtype.startswith("float")]
        power = next((value for value in powers if not value.args[1].free and value not in scope), None)
        if power is None or power in self._is_square or power.args[1] not in scope or power.args[1].op == "param":
            return loop()
        forms = []
        for is_square in (True, False):
            self._is_square[power] = is_square
            forms.append([loop()])
        del self._is_square[power]
        return If(Expr("equal", "bool", [scope[power.args[1]], literal(2, power.dtype)]), *forms)

    def _write(self, write: Write, scope: Scope) -> Assign:
        address = self.address(write.address, scope)
        if write.adds:
            sums, start = self.partials[write.buffer]
            return accumulate("add", load(sums, start + address), scope[write.value])
        return Assign(load(write.buffer, address), scope[write.value])

    def loop(
        self, loop: Loop, scope: Scope, inner: Inner, span: tuple[Expr, Expr] | None = None, *, simd: bool = False
    ) -> For:
        counter = variable("int64", "i")
        start, stop = span or (literal(0), self.bound(loop))
        return For(counter, start, stop, inner(scope | {loop: counter}), simd=simd and stop.op != "literal")

    def compute(self, roots: Sequence[Value], scope: Scope) -> list[Statement]:
        """Adds to the scope whatever under the roots needs no further loop."""
        statements: list[Statement] = []
        for value in walk(roots, scope.__contains__):
            if isinstance(kept := scope.get(value), Expr) and kept.op == "kept" and kept.data[1] in scope:
                statements.append(Let(name := variable(value.dtype), load(kept.data[0], scope[kept.data[1]])))
                scope[value] = name
        waves: dict[Value, int] = {}  # how many passes over the row must come before
        ready: list[Value] = []
        for value in walk(roots, scope.__contains__):
            is_ready = value not in scope and all(loop in scope or not self.extent(loop) for loop in value.free)
            before = 0 if value in scope else max((waves[arg] for arg in value.args), default=0)
            waves[value] = before + (is_ready and value.op == "reduce")
            ready += [value] * is_ready
        for wave in sorted({waves[value] for value in ready}):
            due = [value for value in ready if waves[value] == wave]
            passes: dict[object, list[Value]] = {}
            for value in due:
                if value.op == "reduce":
                    passes.setdefault(value.data[1], []).append(value)
            for reductions in passes.values():
                statements += self.reduce(reductions, scope, keep=self._needed_again(reductions, roots, scope))
            for value in due:
                if value.op != "reduce":
                    statements.append(Let(name := variable(value.dtype), self._expression(value, scope)))
                    scope[value] = name
        return statements

    def _expression(self, value: Value, scope: Scope) -> Expr:
        match value.op:
            case "load":
                return load(value.data[0], self.address(value.data[1], scope))
            case "index":
                return self.address(value.data, scope)
            case "param":
                return param(value.data, value.dtype)
            case "bounded":
                return scope[value.args[0]]
            case "power" if self._is_square.get(value):
                return Expr("multiply", value.dtype, [scope[value.args[0]]] * 2)
        return Expr(value.op, value.dtype, [scope[arg] for arg in value.args])

    def _needed_again(self, reductions: Sequence[Value], roots: Sequence[Value], scope: Scope) -> list[Value]:
        """The costly values of this pass that a later one needs too, such as a softmax's exponentials."""
        inside = self.inside(reductions[0])
        if len(inside) != 1:
            return []
        own = set(walk([reduction.args[0] for reduction in reductions], scope.__contains__))
        later = walk(roots, lambda value: value in scope or value in own or value in reductions)
        return [
            value
            for value in later
            if value in own
            and value not in scope
            and inside[0] in value.free
            and all(loop in scope or loop in inside for loop in self.kept(list(value.free)))
            and any(part.op in _WORTH_KEEPING and part not in scope for part in walk([value], scope.__contains__))
        ]

    def reduce(
        self,
        reductions: Sequence[Value],
        scope: Scope,
        span: tuple[Expr, Expr] | None = None,
        keep: Sequence[Value] = (),
    ) -> list[Statement]:
        """One pass that computes reductions over the same loops; with `span`, over a part of the outermost."""
        *outer, last = self.inside(reductions[0])
        bodies = [reduction.args[0] for reduction in reductions]
        totals = [Accumulator(reduction.data[0], reduction.dtype) for reduction in reductions]
        rows = {value: Buffer("heap", value.dtype, self.extent(last)) for value in keep}

        def element(scope: Scope, position: Expr) -> tuple[list[Statement], list[Expr]]:
            scope = scope | {last: position}
            statements = self.compute(bodies, scope)
            statements += [Assign(load(row, position), scope[value]) for value, row in rows.items()]
            return statements, [scope[body] for body in bodies]

        def level(scope: Scope, loops: Sequence[Loop], span: tuple[Expr, Expr] | None) -> list[Statement]:
            statements = self.compute(bodies, scope)
            if loops:
                return [*statements, self.loop(loops[0], scope, lambda inner: level(inner, loops[1:], None), span)]
            start, stop = span or (literal(0), self.bound(last))
            nested = _has_passes(bodies, scope)
            return statements + lane_loop(totals, start, stop, lambda at: element(scope, at), simd=not nested)

        statements: list[Statement] = [total.declare() for total in totals]
        statements += level(scope, outer, span)
        for reduction, total in zip(reductions, totals, strict=True):
            statements.append(Let(name := variable(reduction.dtype), total.result()))
            scope[reduction] = name
        scope.update({value: Expr("kept", value.dtype, data=(row, last)) for value, row in rows.items()})
        return statements


def _has_passes(roots: Sequence[Value], scope: Scope) -> bool:
    """Whether a reduction is still to be computed under the roots."""
    return any(value.op == "reduce" and value not in scope for value in walk(roots, scope.__contains__))
