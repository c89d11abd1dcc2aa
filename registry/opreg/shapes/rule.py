"""Compiles an op's types and `requires` to one plain function from input shapes to output shapes."""

from collections.abc import Callable, Collection, Mapping, Sequence
from functools import lru_cache
from typing import Any, NamedTuple

from opreg.errors import plural
from opreg.shapes import logic
from opreg.shapes.dims import ANY_SHAPE, MAX_RANK, UNKNOWN, Dim, Undecided, show
from opreg.shapes.helpers import HELPERS
from opreg.shapes.logic import Contradiction, Learned
from opreg.shapes.lowering import content, helper, lower, lower_condition, variable
from opreg.shapes.scope import COUNT, INDEX, Scope
from opreg.shapes.syntax import WILDCARD, Expression, Item, PortRule, expressions_of, parse_size

MAX_VARIADIC_OUTPUTS = 4096
MAX_LEARNED = 256  # named sizes; the rule runs again for each


class _Step(NamedTuple):
    """What the generated function is doing, for the message if that fails."""

    subject: str
    names: Collection[str] = ()


class Broken(Contradiction):
    """Says at which of its steps a rule failed, and which names had a part in that."""

    def __init__(self, message: str, step: int, names: Collection[str]) -> None:
        super().__init__(message)
        self.step, self.names = step, names


_NAMESPACE = {**vars(logic), **{helper(name): function for name, function in HELPERS.items()}, "Undecided": Undecided}


@lru_cache(maxsize=4096)
def evaluator(expression: Expression) -> Callable[[Mapping[str, Any], Mapping[str, Any]], Any]:
    """The expression as a function of what its names stand for, and of the values that it reads."""
    code = compile(lower(expression), "<shape rule>", "eval")

    def evaluate(names: Mapping[str, Any], values: Mapping[str, Any]) -> Any:
        known = {variable(name): names[name] for name in expression.names.keys() - expression.values}
        known |= {content(name): values[name] for name in expression.values}
        return eval(code, _NAMESPACE | known | {"budget": logic.Budget()})

    return (lambda names, _: names[expression.text]) if expression.text in expression.names else evaluate


class Rule:
    """`rule(shapes, attrs, count)` gives a shape per output port, or raises Contradiction.

    A shape is a tuple of sizes, or ANY_SHAPE. An absent input is None, and a variadic port has a
    tuple of shapes. `count` is how many tensors the caller wants of a variadic output. `values` has, by name,
    the known content of the inputs that the rule reads. The values of `extras` follow the shapes.
    """

    def __init__(
        self,
        inputs: Sequence[PortRule],
        outputs: Sequence[PortRule],
        attrs: Collection[str],
        requires: Sequence[Expression],
        extras: Sequence[Expression] = (),
    ) -> None:
        writer = _Writer(Scope({port.name: port.type for port in inputs}, attrs))
        self.source = writer.function(inputs, outputs, requires, extras)
        self._scope, self._steps = writer.scope, writer.steps
        namespace = {
            **_NAMESPACE,
            "explain": self._explain,
            "failures": (Contradiction, ArithmeticError, AttributeError, LookupError, TypeError, ValueError),
            "known_content": _known_content,
            "output_count": _output_count,
            "wrong_rank": _wrong_rank,
        }
        exec(compile(self.source, "<shape rule>", "exec"), namespace)
        self._function: Callable[..., tuple[Any, ...]] = namespace["rule"]

    def __call__(
        self, shapes: Sequence[Any], attrs: Mapping[str, Any], count: int | None = None, values: Mapping[str, Any] = {}
    ) -> tuple[Any, ...]:
        latest, given, turns = None, "", 0
        while turns <= MAX_LEARNED:
            try:
                if latest:
                    shapes = _substitute(tuple(shapes), latest)
                return self._function(shapes, attrs, count, values)
            except Learned as learned:
                latest, turns = {learned.name: learned.value}, turns + 1
                given = f", given that {learned.name} must be {show(learned.value)}{given}"
            except Contradiction as error:
                if not given:
                    raise
                raise Contradiction(f"{error}{given}") from None
        raise Contradiction(f"the rule settles more than {MAX_LEARNED} named sizes; give them as numbers")

    def _explain(self, step: int, error: Exception, variables: Mapping[str, Any]) -> Contradiction:
        subject, names = self._steps[step]
        facts = [
            f"{name} = {show(variables[variable(name)])}{self._origin(name, variables)}"
            for name in names
            if variable(name) in variables
        ]
        facts += [f"value({name}) = {show(variables[content(name)])}" for name in names if content(name) in variables]
        cause = f": {error}" if str(error) else ""
        return Broken(subject + cause + (f", where {' and '.join(facts)}" if facts else ""), step, names)

    def _origin(self, name: str, variables: Mapping[str, Any]) -> str:
        if name in self._scope.bound:
            for shape, (port, type_) in zip(variables["shapes"], self._scope.inputs.items(), strict=True):
                if isinstance(shape, tuple) and any(name in item.value.names for item in type_.items):
                    return f" (from {port})"
        return ""


def _known_content(shape: Any, value: Any) -> Any:
    """Without the value, the shape still tells how many items it has."""
    if shape is None or value is not None:
        return value
    if shape == ():
        return UNKNOWN
    is_list = shape is not ANY_SHAPE and len(shape) == 1 and type(shape[0]) is int and shape[0] <= MAX_VARIADIC_OUTPUTS
    return (UNKNOWN,) * shape[0] if is_list else ANY_SHAPE


def _substitute(value: Any, values: Mapping[str, Any]) -> Any:
    if isinstance(value, tuple):
        return tuple(_substitute(part, values) for part in value)
    try:
        return logic.size(parse_size(str(value), values)) if isinstance(value, Dim) else value
    except ZeroDivisionError:
        raise Contradiction(f"{value} divides by zero") from None


def _wrong_rank(shape: tuple[Any, ...], rank: int, at_least: bool) -> Contradiction:
    return Contradiction(
        f"{show(shape)} has {plural(len(shape), 'dimension')}, not {rank}{' or more' if at_least else ''}"
    )


def _output_count(declared: Any, wanted: int | None) -> int:
    count = wanted if declared is None else declared
    if count is None:
        raise Contradiction("their number is not known; ask for it with using(outputs=n)")
    if type(count) is not int or not 0 <= count <= MAX_VARIADIC_OUTPUTS:
        raise Contradiction(f"their number must be from 0 to {MAX_VARIADIC_OUTPUTS}, not {show(count)}")
    return count


def _indent(lines: list[str]) -> list[str]:
    return [f"    {line}" for line in lines]


def _attempt(statement: str, otherwise: str = "pass") -> list[str]:
    return [f"try: {statement}", f"except Undecided: {otherwise}"]


class _Writer:
    """Writes the function: bind names, solve for the rest, check, then compute the outputs."""

    def __init__(self, scope: Scope) -> None:
        self.scope = scope
        self.steps: list[_Step] = []

    def function(
        self,
        inputs: Sequence[PortRule],
        outputs: Sequence[PortRule],
        requires: Sequence[Expression],
        extras: Sequence[Expression],
    ) -> str:
        expressions = expressions_of([*inputs, *outputs], [*requires, *extras])
        used = {name for expression in expressions for name in expression.names}
        body = [f"{variable(name)} = attrs[{name!r}]" for name in self.scope.attrs if name in used]
        body += [f"{variable(port.name)} = shapes[{at}]" for at, port in enumerate(inputs) if port.name in used]
        body += [
            f"{content(port.name)} = known_content(shapes[{at}], values.get({port.name!r}))"
            for at, port in enumerate(inputs)
            if any(port.name in expression.values for expression in expressions)
        ]
        body += [f"{variable(name)} = {'ANY_SHAPE' if star else 'UNKNOWN'}" for name, star in self.scope.bound.items()]
        for action in (self._bind, self._solve, self._check):
            for at, port in enumerate(inputs):
                body += self._each_shape(at, port, action)
        for condition in requires:
            body += [self._step(f"requires {condition}", condition.names)]
            body += ["try:", f"    if not {lower_condition(condition)}: raise Contradiction", "except Undecided: pass"]
        for at, port in enumerate(outputs):
            body += self._output(f"out{at}", port)
        for at, extra in enumerate(extras, len(outputs)):
            body += [
                self._step(f"cannot work out {extra}", extra.names),
                *_attempt(f"out{at} = {lower(extra)}", f"out{at} = None"),
            ]
        if any("budget." in line for line in body):
            body.insert(0, "budget = Budget()")
        body += [f"return ({''.join(f'out{at}, ' for at in range(len(outputs) + len(extras)))})"]
        return "\n".join(
            [
                "def rule(shapes, attrs, wanted, values):",
                "    try:",
                *_indent(_indent(body)),
                "    except failures as error:",
                "        raise explain(step, error, locals()) from None",
            ]
        )

    def _step(self, subject: str, names: Collection[str] = ()) -> str:
        self.steps.append(_Step(subject, names))
        return f"step = {len(self.steps) - 1}"

    def _each_shape(self, at: int, port: PortRule, action: Callable[[Item, str, str], list[str]]) -> list[str]:
        items = port.type.items
        subject = f"{port.name} does not fit {port.type}"
        star = next((place for place, item in enumerate(items) if item.starred), None)
        rank = len(items) - (star is not None)
        lines = []
        if action == self._bind and (rank or star is None):
            test = f"len(shape) {'!=' if star is None else '<'} {rank}"
            lines += [f"if {test}: {self._step(subject)}; raise wrong_rank(shape, {rank}, {star is not None})"]
        for place, item in enumerate(items):
            if place == star:
                part = f"shape[{place}:{place - rank or ''}]" if rank else "shape"
            else:
                part = f"shape[{place if star is None or place < star else place - len(items)}]"
            if item.name != WILDCARD:
                lines += action(item, part, subject)
        if not lines:
            return []
        lines = ["if shape is not None and shape is not ANY_SHAPE:", *_indent(lines)]
        return [f"for shape in shapes[{at}]:", *_indent(lines)] if port.variadic else [f"shape = shapes[{at}]", *lines]

    def _bind(self, item: Item, part: str, subject: str) -> list[str]:
        if item.name is None or item.name not in self.scope.bound:
            return []
        name = variable(item.name)
        unset, agree = ("ANY_SHAPE", "agree_shapes") if item.starred else ("UNKNOWN", "agree")
        return [
            f"if {name} is {unset}: {name} = {part}",
            f"elif {name} != {part}: {self._step(subject, [item.name])}; {name} = {agree}({name}, {part})",
        ]

    def _solve(self, item: Item, part: str, subject: str) -> list[str]:
        if item not in self.scope.solved:
            return []
        name = variable(self.scope.solved[item])
        solve = _attempt(f"{name} = solve(lambda {name}: {lower(item.value)}, {part})")
        return [f"if {name} is UNKNOWN:", *_indent([self._step(subject), *solve])]

    def _check(self, item: Item, part: str, subject: str) -> list[str]:
        if item.name in self.scope.bound:
            return []
        check = "agree_shapes(sizes({}), {})" if item.starred else "agree(size({}), {})"
        return [self._step(subject, item.value.names), *_attempt(check.format(lower(item.value), part))]

    def _output(self, result: str, port: PortRule) -> list[str]:
        if port.type.is_open:
            lines = ["shape = ANY_SHAPE"]
        else:
            lines, parts = [], []
            for place, item in enumerate(port.type.items):
                if item.name == WILDCARD or item.name in self.scope.bound:
                    value = "UNKNOWN" if item.name == WILDCARD else lower(item.value)
                else:
                    value = f"part{place}"
                    check, unknown = ("sizes", "ANY_SHAPE") if item.starred else ("size", "UNKNOWN")
                    lines += [self._step(f"cannot work out {port.name}: {port.type}", item.value.names)]
                    lines += _attempt(f"{value} = {check}({lower(item.value)})", f"{value} = {unknown}")
                parts.append(f"{'*' if item.starred else ''}{value}, ")
            lines += _attempt(f"shape = ({''.join(parts)})", "shape = ANY_SHAPE")
            if any(item.starred for item in port.type.items):
                lines += [f"else: len(shape) > {MAX_RANK} and sizes(shape)"]
                lines.insert(0, self._step(f"cannot work out {port.name}: {port.type}"))
        if not port.variadic:
            return [*lines, f"{result} = shape"]
        count, index = variable(COUNT), variable(INDEX)
        return [
            self._step(f"cannot count the tensors of {port.name}", port.count.names if port.count else ()),
            *_attempt(f"declared = {f'index({lower(port.count)})' if port.count else None}", "declared = None"),
            f"{count} = output_count(declared, wanted)",
            f"{result} = ()",
            f"for {index} in range({count}):",
            *_indent([*lines, f"{result} += (shape,)"]),
        ]
