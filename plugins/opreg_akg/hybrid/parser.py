"""Turns a hybrid kernel's statements into a node of the graph that brings its own loops."""

import ast
import math
import operator
from collections import Counter
from collections.abc import Hashable, Mapping, Sequence
from typing import Any

import numpy as np

from opreg_akg.hybrid.builder import Access, Array, Builder, bounds_of, scalar
from opreg_akg.hybrid.expressions import Evaluator, Source, Variable
from opreg_akg.hybrid.intrinsics import grid, hint
from opreg_akg.ir.graph import Node
from opreg_akg.ir.loops import FIRST, LAST, Assign, Buffer, Fail, For, If, Let, LoopProgram, Stage, Statement
from opreg_akg.ir.scalar import Expr, computed, literal, variable
from opreg_akg.refusal import Refused
from opreg_akg.tracing.operands import Traced, is_weak, node_of, promote
from opreg_akg.tracing.tensor import Tensor

_WORK_PER_ACCESS = 4


class _Retype(Exception):
    """A variable that began as `0.0` has met a dtype, so the kernel is read again with that known."""


def compile_kernel(source: Source, arguments: Mapping[str, Any]) -> Any:
    """The kernel's results as traced tensors. An argument that it writes is written."""
    types: dict[Hashable, Any] = {}  # a sample value for each variable
    while True:
        parser = _Parser(source, types)
        try:
            return parser.run(arguments)
        except _Retype:
            continue
        except Refused as refusal:
            refusal.place = refusal.place or parser.place
            raise
        except (TypeError, ValueError, LookupError, ArithmeticError, AttributeError) as error:
            raise parser.refuse(f"{type(error).__name__}: {error}") from None


def _names_set_in(tree: ast.AST) -> list[str]:
    return [node.id for node in ast.walk(tree) if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store)]


class _Parser(Evaluator):
    def __init__(self, source: Source, types: dict[Hashable, Any]) -> None:
        nodes = list(ast.walk(source.definition))
        self._assignments = Counter(_names_set_in(source.definition))
        self._assignments.update(node.arg for node in nodes if isinstance(node, ast.arg))
        self._assignments.update(
            node.target.id for node in nodes if isinstance(node, ast.AugAssign) and isinstance(node.target, ast.Name)
        )
        super().__init__(source, Builder(), self._assignments)
        self._types = types
        blocks = [node for node in nodes if isinstance(node, ast.For | ast.If)]
        self._set_in_blocks = {name for block in blocks for name in _names_set_in(block)}
        self._keys: dict[Expr, Hashable] = {}  # into `types`: a variable's name, and the line that first sets it
        self._declared: list[tuple[dict[str, Variable], list[Statement]]] = []  # per open loop
        self._counters: set[str] = set()
        self._depth = 0  # of branches that data decides
        self._turns = 1  # how often the statement at hand runs, at most
        self._work = 0
        self._shareable: dict[int, Stage] = {}  # by the id of an outermost loop

    def run(self, arguments: Mapping[str, Any]) -> Any:
        nodes = {name: node_of(value) for name, value in arguments.items() if isinstance(value, Traced | np.ndarray)}
        arrays = {name: Array(node.shape, node.dtype) for name, node in nodes.items()}
        *body, last = self.source.definition.body
        declarations: list[Statement] = []
        self._declared.append(({}, declarations))
        for name, value in {**arguments, **arrays}.items():
            self._assign(ast.Name(name), value)
        self._block(body if isinstance(last, ast.Return) else [*body, last])
        self.line = last.lineno
        returned = self.value(last.value) if isinstance(last, ast.Return) and last.value else ()
        wanted = returned if isinstance(returned, tuple) else (returned,)
        if not all(isinstance(array, Array) for array in wanted):
            raise self.refuse("a hybrid kernel returns tensors")

        # An argument that is written starts as a copy, which then takes its place.
        written = {access.array for access in self.builder.accesses if access.is_write}
        given = {
            name: Buffer("temporary", a.buffer.dtype, a.buffer.size) if a in written else a.buffer
            for name, a in arrays.items()
        }
        copies = [self.builder.fill(array, given[name]) for name, array in arrays.items() if array in written]
        unchanged = {array: Tensor(nodes[name]) for name, array in arrays.items() if array not in written}
        made = [array for array in dict.fromkeys([*wanted, *arrays.values()]) if array not in unchanged]
        stages = self._stages([*declarations, *copies, *self.builder.statements])
        program = LoopProgram(list(given.values()), [array.buffer for array in made], stages)
        loops = Node("loops", tuple(nodes.values()), (), "bool", program)
        results = unchanged | {
            a: Tensor(Node("result", (loops,), a.shape, a.buffer.dtype, at)) for at, a in enumerate(made)
        }
        for name, array in arrays.items():
            if array in written:
                arguments[name][...] = results[array]
        if isinstance(returned, Array):
            return results[returned]
        return tuple(results[array] for array in wanted) or None

    def _stages(self, statements: Sequence[Statement]) -> list[Stage]:
        """A stage per outermost loop, unless scalars are carried from one to the next."""
        loops = [statement for statement in statements if isinstance(statement, For)]
        if len(loops) < len(statements):
            return [Stage(statements)]
        return list(map(self._stage, loops))

    def _stage(self, loop: For) -> Stage:
        if loop.simd:  # it fills a tensor
            size = loop.stop.data
            return Stage([loop._replace(start=FIRST, stop=LAST)], size, size * _WORK_PER_ACCESS + 1)
        return self._shareable.get(id(loop)) or Stage([loop])

    def _block(self, nodes: Sequence[ast.stmt]) -> None:
        for node in nodes:
            self.line = node.lineno
            match node:
                case ast.Pass() | ast.Expr(ast.Constant()):
                    pass
                case ast.Assign([target], value) | ast.AnnAssign(target, value=ast.expr() as value):
                    self._assign(target, self.value(value))
                case ast.AugAssign(target, op, value):
                    self._assign(target, self.binary(op, self.scalar(target), self.scalar(value)))
                case ast.For(target, ast.Call(function, args, []), body, []):
                    self._for(target, self.value(function), self.value(ast.Tuple(args)), body)
                case ast.If(test, then, otherwise):
                    self._if(self.scalar(test), then, otherwise)
                case ast.Assert(test, message):
                    own = message.value if isinstance(message, ast.Constant) else None
                    reason = own or f"the assertion `{ast.unparse(test)}` failed"
                    failure = Fail(f"{self.place}: {reason!s}")
                    if isinstance(holds := self.scalar(test), Traced) or not holds:
                        self.builder.statements.append(If(self.builder.expr(holds, "bool"), [], [failure]))
                case ast.With(items, body) if all(self._is_hint(item.context_expr) for item in items):
                    self._block(body)
                case _:
                    raise self.refuse(f"`{ast.unparse(node).splitlines()[0]}` is not part of the hybrid language")

    def _is_hint(self, node: ast.expr) -> bool:
        return isinstance(node, ast.Call) and self.value(node.func) is hint

    def _assign(self, target: ast.expr, value: Any) -> None:
        match target:
            case ast.Tuple(parts):
                for part, item in zip(parts, value, strict=True):
                    self._assign(part, item)
            case ast.Subscript(owner, index) if isinstance(array := self.value(owner), Array):
                value = self.builder.read(value, (), self.place) if isinstance(value, Array) else value
                self.builder.write(array, self.index(array, index), value, self.place)
            case ast.Name(name) if name in self._counters:
                raise self.refuse(f"{name} counts a loop, and cannot be assigned")
            case ast.Name(name) if self._is_known_wherever_read(name):
                self.values[name] = self.builder.hold(value) if isinstance(value, Tensor) else value
            case ast.Name(name) if isinstance(value, Array | tuple | str) or value is None:
                if name in self.values or self._depth:
                    raise self.refuse(f"{name} is not a scalar, so it is set once, and not under a branch")
                self.values[name] = value
            case ast.Name(name):
                own = self.values[name] = self._variable(name, value)
                self.builder.statements.append(Assign(own.expr, self.builder.expr(value, own.dtype)))
            case _:
                raise self.refuse(f"`{ast.unparse(target)}` cannot be assigned")

    def _is_known_wherever_read(self, name: str) -> bool:
        """If so, the name stands for its latest value, and needs no variable in the kernel."""
        return not self._depth and (self._assignments[name] == 1 or name not in self._set_in_blocks)

    def _variable(self, name: str, value: Any) -> Variable:
        own = next((variables[name] for variables, _ in self._declared if name in variables), None)
        key = self._keys[own.expr] if own else (name, self.line)
        sample = self._types.setdefault(key, value)
        dtype, weak = promote(sample, value), is_weak(sample) and is_weak(value)
        if (dtype, weak) != (promote(sample), is_weak(sample)):
            self._types[key] = scalar(literal(0), dtype, weak=weak)
            raise _Retype
        if own is None:
            variables, declarations = self._declared[-1]
            own = variables[name] = Variable(variable(computed(dtype)), dtype, weak)
            self._keys[own.expr] = key
            declarations.append(Let(own.expr, literal(0, computed(dtype))))
        return own

    def _if(self, condition: Any, then: Sequence[ast.stmt], otherwise: Sequence[ast.stmt]) -> None:
        if not isinstance(condition, Traced):
            self._block(then if condition else otherwise)
            return
        test, before = self.builder.expr(condition, "bool"), self.values
        then_statements, then_values = self._branch(then, before)
        other_statements, other_values = self._branch(otherwise, before)
        self.values = {name: value for name, value in then_values.items() if other_values.get(name) is value}
        self.builder.statements.append(If(test, then_statements, other_statements))

    def _branch(self, body: Sequence[ast.stmt], before: Mapping[str, Any]) -> tuple[list[Statement], dict[str, Any]]:
        """Its statements, and the names that are set after it."""
        self.values = dict(before)
        self._depth += 1
        with self.builder.block() as statements:
            self._block(body)
        self._depth -= 1
        return statements, self.values

    def _for(self, target: ast.expr, function: Any, args: Sequence[Any], body: Sequence[ast.stmt]) -> None:
        if function is grid and len(args) == 1:
            spans: list[Sequence[Any]] = [(0, size, 1) for size in args[0]]
        elif function is range and 1 <= len(args) <= 3:
            spans = [(0, args[0], 1) if len(args) == 1 else (*args, 1)[:3]]
        else:
            raise self.refuse("a loop runs over range, grid, or a hint such as serial or parallel")
        names = {node.id for node in ast.walk(target) if isinstance(node, ast.Name)}
        if not names.isdisjoint(self.values):
            raise self.refuse(f"{ast.unparse(target)} is in use, so it cannot count this loop")
        before, counters, depth = dict(self.values), set(self._counters), self._depth

        def innermost(indices: tuple[Tensor, ...]) -> None:
            value = indices if function is grid else indices[0]
            parts = zip(target.elts, value, strict=True) if isinstance(target, ast.Tuple) else [(target, value)]
            self.values |= {ast.unparse(part): item for part, item in parts}
            self._counters, self._depth = counters | names, 0
            self._block(body)

        self._nest(spans, (), innermost)
        self.values, self._counters, self._depth = before, counters, depth

    def _nest(self, spans: Sequence[Sequence[Any]], indices: tuple[Tensor, ...], innermost: Any) -> None:
        if not spans:
            innermost(indices)
            return
        start, stop, step = spans[0]
        if isinstance(step, Traced) or operator.index(step) == 0 or "float" in promote(start, stop):
            raise self.refuse("a loop needs integer bounds, and a step that does not depend on data and is not 0")
        (first_low, first_high), (last_low, last_high) = bounds_of(start), bounds_of(stop)
        bounds = (first_low, last_high - 1) if step > 0 else (last_low + 1, first_high)
        counter, limits = variable("int64", "i"), [self.builder.expr(limit, "int64") for limit in (start, stop)]
        is_plain = step == 1 and not isinstance(start, Traced) and not isinstance(stop, Traced)
        if is_plain and (start, stop) == (0, 1):  # the compiler then drops the loop
            limits = [literal(0), literal(1)]
        index = scalar(counter, "int64", weak=True, bounds=bounds)
        turns, outer_turns = max(bounds[1] - bounds[0] + 1, 0), self._turns
        seen, self._turns = len(self.builder.accesses), outer_turns * (int(turns) if math.isfinite(turns) else 1)
        declarations: list[Statement] = []
        self._declared.append(({}, declarations))
        with self.builder.block() as statements:
            self._nest(spans[1:], (*indices, index), innermost)
        self._declared.pop()
        accesses = self.builder.accesses[seen:]
        self._work, self._turns = max(self._work, self._turns * len(accesses) * _WORK_PER_ACCESS), outer_turns
        self.builder.statements.append(loop := For(counter, limits[0], limits[1], declarations + statements, int(step)))
        if len(self._declared) == 1 and is_plain and _is_independent(index, accesses):
            shared = loop._replace(start=limits[0] + FIRST, stop=limits[0] + LAST)
            self._shareable[id(loop)] = Stage([shared], max(stop - start, 0), self._work + 1)


def _is_independent(counter: Tensor, accesses: Sequence[Access]) -> bool:
    """Whether each turn has its own slice of every tensor that the loop writes. A hint is not taken on trust."""
    for array in {access.array for access in accesses if access.is_write}:
        own = [
            {axis for axis, part in enumerate(access.at) if part is counter}
            for access in accesses
            if access.array is array
        ]
        if not set.intersection(*own):
            return False
    return True
