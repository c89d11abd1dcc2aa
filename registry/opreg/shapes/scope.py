"""Works out what each name in an op's rules stands for, and which uses of them are mistakes."""

import ast
from collections.abc import Collection, Iterator, Mapping

from opreg.errors import suggest
from opreg.shapes.syntax import WILDCARD, Expression, Item, RuleSyntaxError, TensorType

COUNT, INDEX = "count", "index"  # of a variadic output: how many there are, and which one this is


class Scope:
    """The names that an op's inputs bind, beside its attributes and its inputs' own names."""

    def __init__(
        self, inputs: Mapping[str, TensorType], attrs: Collection[str], variadic: Collection[str] = ()
    ) -> None:
        self.inputs, self.attrs, self.variadic = inputs, attrs, variadic
        self.bound: dict[str, bool] = {}  # name -> whether it has a star
        self.solved: dict[Item, str] = {}  # `2*D` binds D, if nothing else knows it
        earlier: set[str] = set()
        for port, type_ in inputs.items():
            for item in type_.items:
                name = item.name
                if name and name != WILDCARD and name not in attrs and not (item.starred and name in earlier):
                    self.bound.setdefault(name, item.starred)
            earlier.add(port)
        for type_ in inputs.values():
            for item in type_.items:
                names = [] if item.starred or item.name else list(item.value.names)
                # A name that another input binds is solved for too, in case that input does not know it.
                unstarred = [name for name in names if self.bound.get(name) is False]
                unbound = [name for name in names if name not in self] or unstarred
                if len(unbound) == 1 and unbound != [WILDCARD] and _is_linear(item.value.tree, unbound[0]):
                    self.solved[item] = unbound[0]
                    self.bound[unbound[0]] = False

    def __contains__(self, name: str) -> bool:
        return name in self.bound or name in self.attrs or name in self.inputs

    def check_type(
        self, type_: TensorType, *, is_input: bool, extra: Collection[str] = ()
    ) -> Iterator[RuleSyntaxError]:
        stars = [item for item in type_.items if item.starred]
        if is_input and len(stars) > 1:
            yield RuleSyntaxError("an input has at most one starred part", stars[1].value.tree.col_offset)
        for item in type_.items:
            at, name = item.value.tree.col_offset, item.name
            if name == WILDCARD:
                if item.starred and not is_input and not type_.is_open:
                    yield RuleSyntaxError("in an output, ... stands alone; name the sizes, as in *B", at)
            elif problem := _never_a_size(item):
                yield RuleSyntaxError(problem, at)
            elif name in self.bound and self.bound[name] != item.starred:
                advice = f"several sizes; write *{name}" if self.bound[name] else "one size; write it without the star"
                yield RuleSyntaxError(f"{name} is {advice}", at)
            else:
                yield from self.check(item.value, extra)

    def check(self, expression: Expression, extra: Collection[str] = ()) -> Iterator[RuleSyntaxError]:
        for name, at in expression.names.items():
            if name not in self and name not in extra:
                hint = suggest(name, [*self.bound, *self.attrs, *self.inputs, *extra])
                yield RuleSyntaxError(f"{name!r} is not bound by an input and is not an attribute{hint}", at)
            elif name in expression.values and (name not in self.inputs or name in self.variadic):
                yield RuleSyntaxError(f"value() reads an input of one tensor, and {name} is none", at)


def _never_a_size(item: Item) -> str | None:
    match item.value.tree:
        case ast.UnaryOp(ast.USub(), ast.Constant()):
            return "a size is never negative; write ? for one that may be anything"
        case ast.BinOp(op=ast.Div()):
            return "/ gives a fraction; divide sizes with //"
        case ast.Constant(value) if type(value) is not int or item.starred:
            return f"{item} is not a {'shape' if item.starred else 'size'}"
    return None


def _is_linear(node: ast.expr, name: str) -> bool:
    """Whether the name occurs once, under nothing but +, - and *."""
    if isinstance(node, ast.Name):
        return node.id == name
    if not (isinstance(node, ast.BinOp) and isinstance(node.op, ast.Add | ast.Sub | ast.Mult)):
        return False
    sides = [
        side
        for side in (node.left, node.right)
        if any(isinstance(leaf, ast.Name) and leaf.id == name for leaf in ast.walk(side))
    ]
    return len(sides) == 1 and _is_linear(sides[0], name)
