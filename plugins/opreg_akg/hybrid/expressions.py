"""Evaluates a hybrid kernel's expressions. What is known while compiling, such as a shape, stays a Python value."""

import ast
import operator
from collections.abc import Callable, Mapping, Sequence
from functools import reduce
from types import ModuleType
from typing import Any, NamedTuple

import numpy as np

import opreg
from opreg_akg.hybrid.builder import Array, Builder, bounds_of, scalar
from opreg_akg.hybrid.intrinsics import MATHS, allocate, output_tensor
from opreg_akg.ir.loops import Assign, If, Let
from opreg_akg.ir.scalar import Expr, computed, literal, variable
from opreg_akg.refusal import Refused
from opreg_akg.tracing.operands import Traced, is_weak, kind_of, name_of, promote
from opreg_akg.tracing.tensor import Tensor

_OPERATORS: dict[type, Callable[..., Any]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
    ast.FloorDiv: operator.floordiv,
    ast.Mod: operator.mod,
    ast.Pow: operator.pow,
    ast.BitAnd: operator.and_,
    ast.BitOr: operator.or_,
    ast.BitXor: operator.xor,
    ast.LShift: operator.lshift,
    ast.RShift: operator.rshift,
    ast.USub: operator.neg,
    ast.UAdd: operator.pos,
    ast.Invert: operator.invert,
    ast.Eq: operator.eq,
    ast.NotEq: operator.ne,
    ast.Lt: operator.lt,
    ast.LtE: operator.le,
    ast.Gt: operator.gt,
    ast.GtE: operator.ge,
    ast.Is: operator.is_,
    ast.IsNot: operator.is_not,
}
_MAX_STATIC_EXPONENT = 1024
_FROM_MATH = MATHS.keys() - {"floor", "ceil", "trunc"}  # those three give an int there, and a float here


class Source(NamedTuple):
    definition: ast.FunctionDef
    file: str
    names: Mapping[str, Any]  # what the names that it does not assign stand for


class Variable(NamedTuple):
    """A scalar that is assigned more than once."""

    expr: Expr
    dtype: str
    weak: bool


def _as_number(value: Any, kind: type) -> Any:
    return Tensor(value.astype(kind).node, weak=True) if isinstance(value, Traced) else kind(value)


class Evaluator:
    def __init__(self, source: Source, builder: Builder, own_names: Mapping[str, int]) -> None:
        self.source, self.builder = source, builder
        self.values: dict[str, Any] = {}  # the names that are sure to be set here
        self._own_names = own_names
        self.line = source.definition.lineno

    @property
    def place(self) -> str:
        return f"{self.source.file}:{self.line}"

    def refuse(self, reason: str, code: str = "syntax") -> Refused:
        return Refused(code, reason, self.place)

    def value(self, node: ast.expr) -> Any:
        match node:
            case ast.Constant(value):
                return value
            case ast.Name(name):
                return self._name(name)
            case ast.Tuple(items) | ast.List(items):
                return tuple(part for item in items for part in self._spread(item))
            case ast.Attribute(owner, name):
                return self._attribute(self.value(owner), name)
            case ast.Subscript(owner, index):
                return self._item(self.value(owner), index)
            case ast.UnaryOp(ast.Not(), operand):
                return self.choose(self.scalar(operand), lambda: False, lambda: True)
            case ast.UnaryOp(op, operand):
                return _OPERATORS[type(op)](self.scalar(operand))
            case ast.BinOp(left, op, right):
                return self.binary(op, self.scalar(left), self.scalar(right))
            case ast.Compare(left, ops, rights):
                return self._compare(self.scalar(left), ops, rights)
            case ast.BoolOp(op, [first, *others]):
                value, rest = self.scalar(first), ast.BoolOp(op, others) if others[1:] else others[0]
                sides = (lambda: self.scalar(rest), lambda: value)
                return self.choose(value, *(sides if isinstance(op, ast.And) else sides[::-1]))
            case ast.IfExp(test, then, otherwise):
                return self.choose(self.scalar(test), lambda: self.scalar(then), lambda: self.scalar(otherwise))
            case ast.Call(function, args, keywords):
                named = {keyword.arg or "": self.value(keyword.value) for keyword in keywords}
                return self._call(self.value(function), ast.unparse(function), self.value(ast.Tuple(args)), named)
        raise self.refuse(f"`{ast.unparse(node)}` is not part of the hybrid language")

    def scalar(self, node: ast.expr) -> Any:
        value = self.value(node)
        if isinstance(value, Array) and not value.shape:
            return self.builder.read(value, (), self.place)
        if isinstance(value, Array | np.ndarray) and value.shape and not isinstance(value, Traced):
            raise self.refuse(f"`{ast.unparse(node)}` is a whole tensor; a hybrid kernel works on its elements")
        return value

    def binary(self, op: ast.AST, left: Any, right: Any) -> Any:
        if type(op) not in _OPERATORS:
            raise self.refuse(f"the operator {type(op).__name__} is not part of the hybrid language")
        if isinstance(op, ast.Pow | ast.LShift | ast.Mult) and not isinstance(left, Traced) and type(right) is int:
            grows = isinstance(left, tuple | str) or not isinstance(op, ast.Mult)
            if grows and max(right, left.bit_length() if type(left) is int else 0) > _MAX_STATIC_EXPONENT:
                raise self.refuse("this constant is too large", "too-large")
        if is_weak(left) and is_weak(right) and (isinstance(left, Traced) or isinstance(right, Traced)):
            # Between Python's own numbers, True + True is 2, and 2 ** -1 is 0.5.
            if isinstance(op, ast.Add | ast.Sub | ast.Mult) and promote(left, right) == "bool":
                left = _as_number(left, int)
            elif isinstance(op, ast.Pow) and bounds_of(right)[0] < 0:
                left = _as_number(left, float)
        return _OPERATORS[type(op)](left, right)

    def choose(self, condition: Any, then: Callable[[], Any], otherwise: Callable[[], Any]) -> Any:
        """Only the side that is taken runs: the other may hold an index that is out of range."""
        if not isinstance(condition, Traced):
            return then() if condition else otherwise()
        test = self.builder.expr(condition, "bool")
        sides = []
        for side in (then, otherwise):
            with self.builder.block() as statements:
                sides.append((side(), statements))
        dtype = promote(*(value for value, _ in sides))
        result = variable(computed(dtype))
        for value, statements in sides:
            with self.builder.block() as last:
                last.append(Assign(result, self.builder.expr(value, dtype)))
            statements += last
        self.builder.statements += [Let(result, literal(0, result.dtype)), If(test, sides[0][1], sides[1][1])]
        return scalar(result, dtype, weak=all(is_weak(value) for value, _ in sides))

    def index(self, array: Array, node: ast.expr) -> tuple[Any, ...]:
        index = self.value(node)
        index = index if isinstance(index, tuple) else (index,)
        if len(index) != len(array.shape) or not all(np.dtype(kind_of(part)).kind in "iu" for part in index):
            raise self.refuse(f"this tensor needs {len(array.shape)} integer indices, not `{ast.unparse(node)}`")
        return index

    def _spread(self, node: ast.expr) -> Sequence[Any]:
        return self.value(node.value) if isinstance(node, ast.Starred) else [self.value(node)]

    def _name(self, name: str) -> Any:
        if isinstance(value := self.values.get(name), Variable):
            return scalar(self.builder.let(value.expr), value.dtype, weak=value.weak)
        if name in self.values:
            return value
        if name in self._own_names:
            raise self.refuse(
                f"{name} may not be set here; a scalar lives until the end of the loop that first sets it"
            )
        if name not in self.source.names:
            raise self.refuse(f"{name} is not defined{opreg.suggest(name, [*self.values, *MATHS])}", "unknown-call")
        return self.source.names[name]

    def _attribute(self, owner: Any, name: str) -> Any:
        if isinstance(owner, ModuleType) or (name in ("shape", "dtype") and isinstance(owner, Array | Traced)):
            return getattr(owner, name)
        raise self.refuse(f"of a tensor only .shape and .dtype can be read, not .{name}")

    def _item(self, owner: Any, node: ast.expr) -> Any:
        if isinstance(owner, Array):
            return self.builder.read(owner, self.index(owner, node), self.place)
        if isinstance(node, ast.Slice):
            return owner[slice(*(part and self.value(part) for part in (node.lower, node.upper, node.step)))]
        return owner[self.value(node)]

    def _compare(self, left: Any, ops: Sequence[ast.cmpop], rights: Sequence[ast.expr]) -> Any:
        right = self.scalar(rights[0])
        holds = self.binary(ops[0], left, right)
        if len(ops) == 1:
            return holds
        return self.choose(holds, lambda: self._compare(right, ops[1:], rights[1:]), lambda: False)

    def _allocate(self, shape: Any, dtype: Any = "float32", scope: object = None) -> Array:
        spec = opreg.TensorSpec(dtype, shape if isinstance(shape, tuple) else (shape,))
        opreg.check_fits_in_memory(self.place, [spec])
        array = Array(tuple(map(operator.index, spec.shape or ())), name_of(opreg.numpy_dtype(spec.dtype)))
        self.builder.clear(array)
        return array

    def _call(self, function: Any, name: str, args: Sequence[Any], named: Mapping[str, Any]) -> Any:
        if function is output_tensor or function is allocate:
            return self._allocate(*args, **named)
        if named:
            raise self.refuse(f"{name} takes no keywords in a hybrid kernel, such as {next(iter(named))}=")
        if function is len and len(args) == 1:
            return args[0].shape[0] if isinstance(args[0], Array) else len(args[0])
        if any(isinstance(arg, Array) for arg in args):
            raise self.refuse(f"{name} is given a whole tensor; a hybrid kernel works on its elements", "unknown-call")
        if function is min or function is max:
            beats = operator.lt if function is min else operator.gt
            items = args[0] if len(args) == 1 else args
            return reduce(lambda a, b: self.choose(beats(b, a), lambda: b, lambda: a), items)
        is_traced = any(isinstance(arg, Traced) for arg in args)
        if isinstance(function, np.ufunc) or function is abs or any(function is known for known in MATHS.values()):
            return function(*args)
        if function is int or function is float:
            return _as_number(args[0], function) if is_traced else function(*args)
        if isinstance(function, type) and issubclass(function, np.generic):
            return Tensor(args[0].astype(function).node) if is_traced else function(*args)
        is_from_math = getattr(function, "__module__", None) == "math"
        if is_from_math and not is_traced:
            return function(*args)
        if is_from_math and function.__name__ in _FROM_MATH:
            result = MATHS[function.__name__](*(arg.astype(float) if isinstance(arg, Traced) else arg for arg in args))
            return Tensor(result.node, weak=result.node.dtype != "bool")
        raise self.refuse(f"{name} is not among the functions that a hybrid kernel can call", "unknown-call")
