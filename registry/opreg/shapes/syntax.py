"""Reads rule text: Python expression syntax, held to a whitelist. Nothing here runs it."""

import ast
import inspect
import operator
import re
from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property, lru_cache
from typing import Any, Protocol

from attrs import field, frozen

from opreg.errors import brief, suggest
from opreg.shapes import logic
from opreg.shapes.dims import MAX_RANK, UNKNOWN, Dim, Size
from opreg.shapes.helpers import HELPERS

MAX_RULE_LENGTH = 2000  # characters
MAX_RULE_DEPTH = 60
MAX_LOOP_DEPTH = 2

WILDCARD = "_"  # what `?` is read as
VALUE = "value"  # value(x) is an input's content, where x alone is its shape

_ALLOWED = frozenset(
    getattr(ast, name)
    for name in """
        Name Constant Tuple List Starred Subscript Slice Call keyword IfExp ListComp GeneratorExp comprehension
        BinOp Add Sub Mult Div FloorDiv Mod Pow UnaryOp USub UAdd Not BoolOp And Or Load Store
        Compare Eq NotEq Lt LtE Gt GtE In NotIn Is IsNot
    """.split()  # noqa: SIM905
)
_ARITHMETIC: dict[type, Any] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.FloorDiv: operator.floordiv,
    ast.Mod: operator.mod,
    ast.Pow: logic.power,
}


class RuleSyntaxError(ValueError):
    """Text that is not a rule. `offset` counts characters from its start."""

    def __init__(self, message: str, offset: int = 0) -> None:
        super().__init__(message)
        self.offset = offset


@frozen
class Expression:
    """A checked expression. Two are equal when only their spacing differs."""

    text: str = field(eq=lambda text: "".join(text.split()))
    tree: ast.expr = field(eq=False, repr=False)
    names: Mapping[str, int] = field(eq=False, repr=False)  # the free names, each with its first offset
    values: frozenset[str] = field(eq=False, repr=False)  # those of them that stand in value()

    def __str__(self) -> str:
        return self.text


@frozen
class Item:
    """One entry between a type's brackets: a size, or with a star any number of them."""

    value: Expression
    starred: bool

    @property
    def name(self) -> str | None:
        """The name, if that is all that there is."""
        return self.value.tree.id if isinstance(self.value.tree, ast.Name) else None

    def __str__(self) -> str:
        if self.name == WILDCARD:
            return "..." if self.starred else "?"
        if self.starred and isinstance(self.value.tree, ast.IfExp | ast.BoolOp | ast.Compare | ast.UnaryOp):
            return f"*({self.value.text})"  # the star binds more tightly than these
        return f"*{self.value.text}" if self.starred else self.value.text


@frozen
class TensorType:
    """A port's type, such as `T[*B, D]`."""

    dtype: str  # a dtype, a type variable, or an attribute that holds a dtype
    items: tuple[Item, ...]

    @cached_property
    def is_open(self) -> bool:
        """True for `T[...]`, which says nothing of the shape."""
        return len(self.items) == 1 and self.items[0].starred and self.items[0].name == WILDCARD

    def __str__(self) -> str:
        return f"{self.dtype}[{', '.join(map(str, self.items))}]"


class PortRule(Protocol):
    @property
    def name(self) -> str: ...
    @property
    def type(self) -> TensorType: ...
    @property
    def variadic(self) -> bool: ...
    @property
    def count(self) -> Expression | None: ...


def expressions_of(ports: Sequence[PortRule], requires: Sequence[Expression]) -> list[Expression]:
    sizes = [item.value for port in ports for item in port.type.items]
    return [*requires, *sizes, *(port.count for port in ports if port.count)]


@lru_cache(maxsize=4096)
def parse_expression(text: str) -> Expression:
    text = " ".join(text.splitlines()).strip()
    return _checked(_parse(text), text)


@lru_cache(maxsize=4096)
def parse_type(text: str) -> TensorType:
    text = " ".join(text.splitlines()).strip()
    match = re.fullmatch(r"(\w+)\s*(\[.*\])", text)
    if match is None:
        name = text if text.isidentifier() and len(text) < 40 else "T"
        raise RuleSyntaxError(
            f"{brief(text)} is not a type; write {name}[M, N] for a shape, {name}[] for a scalar or {name}[...] for any"
        )
    # The dtype is blanked out, not cut off, so that offsets stay those of the whole text.
    source = "(".ljust(match.start(2)) + re.sub(r"(?<=[\[,\s])\?(?=[\],\s])", WILDCARD, match[2]) + ")"
    tree = _parse(source)
    if not isinstance(tree, ast.List):
        raise RuleSyntaxError("a type has one pair of brackets, with commas between its sizes", match.start(2))
    if len(tree.elts) > MAX_RANK:
        raise RuleSyntaxError(f"a type has at most {MAX_RANK} dimensions", match.start(2))
    return TensorType(match[1], tuple(_item(node, source) for node in tree.elts))


def parse_size(text: str, values: Mapping[str, Size] = {}) -> Size:
    """The size that arithmetic on ints and names stands for. A name in `values` is replaced."""
    return _evaluate(parse_expression(text).tree, values)


def _evaluate(node: ast.expr, values: Mapping[str, Size]) -> Size:
    match node:
        case ast.Constant(value) if type(value) is int:
            return value
        case ast.Name(name):
            return UNKNOWN if name == WILDCARD else values.get(name, Dim(name))
        case ast.UnaryOp(ast.USub(), operand):
            return -_evaluate(operand, values)
        case ast.BinOp(left, sign, right) if type(sign) in _ARITHMETIC:
            result = _ARITHMETIC[type(sign)](_evaluate(left, values), _evaluate(right, values))
            if not isinstance(result, float):
                return result
    raise RuleSyntaxError(f"{brief(ast.unparse(node))} is not a size", node.col_offset)


def _parse(source: str) -> ast.expr:
    if len(source) > MAX_RULE_LENGTH:
        raise RuleSyntaxError(f"a rule of {len(source)} characters is above the limit of {MAX_RULE_LENGTH}")
    try:
        return ast.parse(source, mode="eval").body
    except SyntaxError as error:
        raise RuleSyntaxError(f"cannot read the rule: {error.msg}", max((error.offset or 1) - 1, 0)) from None
    except (RecursionError, MemoryError):  # how Python's parser says "too deep"
        raise RuleSyntaxError(f"a rule nests at most {MAX_RULE_DEPTH} deep") from None
    except ValueError as error:
        raise RuleSyntaxError(f"cannot read the rule: {error}") from None


def _item(node: ast.expr, source: str) -> Item:
    if isinstance(node, ast.Constant) and node.value is ...:
        return Item(parse_expression(WILDCARD), starred=True)
    value = node.value if isinstance(node, ast.Starred) else node
    return Item(_checked(value, source), starred=value is not node)


def _checked(tree: ast.expr, source: str) -> Expression:
    names: dict[str, int] = {}
    try:
        for name in _free_names(tree, frozenset(), depth=0, loops=0):
            names.setdefault(name.id, name.col_offset)
    except RecursionError:  # in quoting a part that is refused
        raise RuleSyntaxError(f"a rule nests at most {MAX_RULE_DEPTH} deep") from None
    values = frozenset(filter(None, map(value_name, ast.walk(tree))))
    return Expression(source.encode()[tree.col_offset : tree.end_col_offset].decode(), tree, names, values)


def value_name(node: ast.AST) -> str | None:
    """The x of value(x)."""
    match node:
        case ast.Call(ast.Name(function), [ast.Name(name)], []) if function == VALUE:
            return name
    return None


def _free_names(node: ast.AST, bound: frozenset[str], depth: int, loops: int) -> Iterator[ast.Name]:
    """Walks the tree, refusing whatever is not on the whitelist."""
    at = getattr(node, "col_offset", 0)
    if depth > MAX_RULE_DEPTH:
        raise RuleSyntaxError(f"a rule nests at most {MAX_RULE_DEPTH} deep", at)
    if isinstance(node, ast.Name):
        if node.id not in bound:
            yield node
        return
    children = list(ast.iter_child_nodes(node))
    if isinstance(node, ast.Attribute):
        raise RuleSyntaxError(f"a rule cannot read .{node.attr}; an input's name alone stands for its shape", at)
    if type(node) not in _ALLOWED or (isinstance(node, ast.Constant) and isinstance(node.value, bytes | complex)):
        raise RuleSyntaxError(f"{brief(ast.unparse(node) or type(node).__name__)} is not allowed in a rule", at)
    if _is_chain(node) and any(_is_chain(inner) for child in children for inner in ast.walk(child)):
        raise RuleSyntaxError("a chain of comparisons cannot hold another; join them with `and`", at)
    if isinstance(node, ast.Subscript):
        _check_subscript(node)
    if isinstance(node, ast.Call):
        _check_call(node)
        children.remove(node.func)
    if isinstance(node, ast.ListComp | ast.GeneratorExp):
        loop, *more = node.generators
        if more or loop.is_async or loops == MAX_LOOP_DEPTH:
            raise RuleSyntaxError(f"a comprehension has one `for`, and they nest at most {MAX_LOOP_DEPTH} deep", at)
        yield from _free_names(loop.iter, bound, depth + 1, loops + 1)
        targets = loop.target.elts if isinstance(loop.target, ast.Tuple) else [loop.target]
        if not all(isinstance(target, ast.Name) for target in targets):
            raise RuleSyntaxError("a `for` in a rule takes plain names", at)
        bound |= {ast.unparse(target) for target in targets}
        children, loops = [node.elt, *loop.ifs], loops + 1
    for child in children:
        yield from _free_names(child, bound, depth + 1, loops)


def _is_chain(node: ast.AST) -> bool:
    return isinstance(node, ast.Compare) and len(node.ops) > 1


def _check_subscript(node: ast.Subscript) -> None:
    if isinstance(node.slice, ast.Tuple):
        raise RuleSyntaxError("a list takes one index or one slice", node.slice.col_offset)
    value = node.value
    if isinstance(value, ast.UnaryOp) or (isinstance(value, ast.Constant) and type(value.value) is not str):
        raise RuleSyntaxError(f"{brief(ast.unparse(value))} has no items; is a comma missing?", node.col_offset)


def _check_call(call: ast.Call) -> None:
    if not isinstance(call.func, ast.Name):
        raise RuleSyntaxError("a rule calls only its helpers, by name", call.col_offset)
    name = call.func.id
    if name == VALUE:
        if value_name(call) is None:
            raise RuleSyntaxError("value() takes an input's name, as in value(shape)", call.col_offset)
        return
    if name not in HELPERS:
        raise RuleSyntaxError(f"unknown function {brief(name)}{suggest(name, [*HELPERS, VALUE])}", call.col_offset)
    keywords = {keyword.arg or "**": None for keyword in call.keywords}
    if len(keywords) < len(call.keywords):
        raise RuleSyntaxError(f"{name}() is given a keyword twice", call.col_offset)
    try:
        if any(isinstance(argument, ast.Starred) for argument in call.args):
            _signature(name).bind_partial(**keywords)
        else:
            _signature(name).bind(*call.args, **keywords)
    except TypeError as error:
        raise RuleSyntaxError(f"{name}({', '.join(_signature(name).parameters)}): {error}", call.col_offset) from None


@lru_cache
def _signature(helper: str) -> inspect.Signature:
    return inspect.signature(HELPERS[helper])
