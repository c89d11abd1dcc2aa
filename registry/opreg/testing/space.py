"""The cases that a definition allows: what there is to choose, and whether a set of choices meets the rule."""

import math
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from opreg.model.definition import OPEN, Impl, OpDef, Port
from opreg.model.dtypes import DTYPES, FAMILIES
from opreg.shapes.dims import ANY_SHAPE, Shape, is_known
from opreg.shapes.logic import Contradiction, sizes
from opreg.shapes.rule import Broken, Rule, evaluator
from opreg.shapes.scope import Scope
from opreg.shapes.syntax import WILDCARD

MAX_MEMBERS = 4  # tensors of a variadic input
_LAST_STEP = 1 << 30  # what is checked after the whole rule

Choices = dict[str, Any]  # by variable
Bounds = dict[str, tuple[float, float]]  # by input or attribute


class Variable(NamedTuple):
    kind: str  # size, shape, count (of a port's tensors), content (of an input that the rule reads), attr or outputs
    owner: Any = None  # its port or attribute


class Unfit(Exception):
    """Some choices do not meet the rule. The later the step, the nearer they came."""

    def __init__(self, step: int, names: Any, reason: object, bounds: tuple[float, float] | None = None) -> None:
        self.step, self.names, self.reason, self.bounds = step, list(names), reason, bounds


class Fit(NamedTuple):
    """What the rule makes of choices that meet it."""

    outputs: int | None  # how many to ask for
    is_hollow: bool  # an output is empty, though no input's sizes were chosen so


def drawable(dtypes: tuple[str, ...]) -> tuple[str, ...]:
    """Those that an array can have, float32 first. Text is drawn where it is named, not as a part of `any`."""
    left_out = "os" if len(dtypes) >= len(FAMILIES["any"]) else "o"
    kept = [dtype for dtype in dtypes if dtype != OPEN and DTYPES[dtype].kind not in left_out]
    return tuple(sorted(kept, key=lambda dtype: dtype != "float32"))


def dtypes_by_row(op: OpDef, impl: Impl) -> list[dict[str, tuple[str, ...]]]:
    """For each row, what it lets the op's type variables be. A record's ports stand for the op's by position."""
    inputs, rows = len(op.signature_of(impl).inputs), []
    for pattern in impl.patterns:
        pairs = [
            *zip(op.inputs, pattern.columns[:inputs], strict=False),
            *zip(op.outputs, pattern.columns[inputs:], strict=False),
        ]
        rows.append({port.type.dtype: dtypes for port, (dtypes, _) in reversed(pairs) if dtypes != (OPEN,)})
    return rows


class Space:
    def __init__(self, op: OpDef) -> None:
        self.op, signature = op, op.signature
        self.is_unruled = _is_unruled(op)
        attrs = [attr.name for attr in op.attrs]
        bounds = [bound for pair in op.test.values.values() for bound in pair]
        self._rule = Rule(op.inputs, op.outputs, attrs, signature.requires + op.test.where, bounds)
        self._rule_for_examples = Rule(op.inputs, op.outputs, attrs, signature.requires, bounds)
        self._bound = Scope({port.name: port.type for port in op.inputs}, attrs).bound
        self.variables = {name: Variable("shape" if star else "size") for name, star in self._bound.items()}
        self.variables |= {attr.name: Variable("attr", attr) for attr in op.attrs}
        self.causes = {name: [name] for name in self.variables}  # for each name in the rule, the variables behind it
        for port in op.inputs:
            own = dict(self._variables_of(port))
            self.variables |= own
            named = [name for item in port.type.items for name in item.value.names if name in self.causes]
            if port.name in signature.value_inputs:  # its shape is that of its content
                for name in named:
                    self.causes[name] += own
            self.causes[port.name] = [*own, *(cause for name in named for cause in self.causes[name])]
        if any(port.optional or (port.variadic and not port.count) for port in op.outputs):
            self.variables["outputs!"] = Variable("outputs")
        self.causes["count"] = [*self.causes.get("count", ()), *self.variables.keys() & {"outputs!"}]

    def _variables_of(self, port: Port) -> Iterator[tuple[str, Variable]]:
        if port.optional or port.variadic:
            yield f"{port.name}#", Variable("count", port)
        if port.name in self.op.signature.value_inputs:
            yield f"{port.name}=", Variable("content", port)
            return
        for member in range(MAX_MEMBERS if port.variadic else 1):
            for at, item in enumerate(port.type.items):
                if item.name == WILDCARD:
                    yield f"{port.name}.{member}.{at}", Variable("shape" if item.starred else "size")

    def shapes(self, choices: Choices) -> list[Any]:
        """Per input port, as the rule takes them."""
        names = dict(choices)
        shapes: list[Any] = []
        for port in self.op.inputs:
            try:
                members = [self._shape(port, at, choices, names) for at in range(choices.get(f"{port.name}#", 1))]
            except (Contradiction, ArithmeticError, LookupError, TypeError, ValueError) as error:
                raise Unfit(-1, [port.name], f"{port.name} cannot be {port.type}: {error}") from None
            shapes.append(tuple(members) if port.variadic else next(iter(members), None))
            names.setdefault(port.name, shapes[-1])
        return shapes

    def _shape(self, port: Port, member: int, choices: Choices, names: Mapping[str, Any]) -> Shape:
        if (content := choices.get(f"{port.name}=")) is not None:
            return (len(content),) if isinstance(content, tuple) else ()
        if self.is_unruled:
            return sizes(choices[f"{self.op.inputs[0].name}.0.0"])
        shape: list[Any] = []
        for at, item in enumerate(port.type.items):
            if item.name == WILDCARD:
                part = choices[f"{port.name}.{member}.{at}"]
            else:
                part = evaluator(item.value)(names, self.contents(choices) if item.value.values else {})
            shape += part if item.starred else [part]
        return sizes(shape)

    def contents(self, choices: Choices) -> dict[str, Any]:
        read = self.op.signature.value_inputs
        return {name: choices[f"{name}="] if choices.get(f"{name}#", 1) else None for name in sorted(read)}

    def check(self, choices: Choices, max_elements: int) -> Fit:
        """Raises Unfit if they do not meet the rule."""
        shapes, contents = self.shapes(choices), self.contents(choices)
        attrs = {attr.name: choices[attr.name] for attr in self.op.attrs}
        try:
            outputs, bounds = self._split(self._rule(shapes, attrs, choices.get("outputs!"), contents))
        except Broken as broken:
            raise Unfit(broken.step, broken.names, broken) from None
        except Contradiction as error:
            raise Unfit(0, (), error) from None
        tensors = _by_name(self.op.inputs, shapes)
        for name, (low, high) in bounds.items():
            value = attrs.get(name, contents.get(name))
            if value is not None and not all(low <= item <= high for item in _leaves(value)):
                raise Unfit(_LAST_STEP, [name if name in attrs else f"{name}="], f"{name} is out of range", (low, high))
            if low > high and any(0 not in shape for shape in tensors.get(name, ())):
                names = [name for bound in self.op.test.values[name] for name in bound.names]
                raise Unfit(_LAST_STEP, names, f"no value of {name} is in [{low}, {high}]")
        made = [shape for own in _by_name(self.op.outputs, outputs).values() for shape in own]
        given = [shape for name, own in tensors.items() if name not in contents for shape in own]
        if max(map(_span, made + given), default=0) > max_elements:
            raise Unfit(_LAST_STEP, self.causes, f"a tensor has more than {max_elements} elements")
        return Fit(self._wanted(choices, len(made)), any(map(_is_empty, made)) and not any(map(_is_empty, given)))

    def bounds(self, shapes: Any, attrs: Mapping[str, Any], count: int | None, contents: Mapping[str, Any]) -> Bounds:
        """The ranges that the definition gives, for any call that its rule allows."""
        return self._split(self._rule_for_examples(shapes, attrs, count, contents))[1]

    def _split(self, results: tuple[Any, ...]) -> tuple[tuple[Any, ...], Bounds]:
        outputs, limits = results[: len(self.op.outputs)], results[len(self.op.outputs) :]
        if not all(isinstance(limit, int | float) and math.isfinite(limit) for limit in limits):
            raise Contradiction("a bound in `test` is not a finite number")
        return outputs, dict(zip(self.op.test.values, zip(limits[::2], limits[1::2], strict=True), strict=True))

    def _wanted(self, choices: Choices, made: int) -> int | None:
        if "outputs!" not in choices:
            return None
        if self.op.outputs[-1].variadic:
            return made
        return max(made + 1 - choices["outputs!"], sum(not port.optional for port in self.op.outputs))


def _is_unruled(op: OpDef) -> bool:
    """Whether nothing ties the inputs to one another, as with `register_custom`. Its kernel will count on something."""
    types = [port.type for port in op.inputs]
    is_free = all(own.is_open for own in types) and len({own.dtype for own in types}) == len(types)
    return bool(op.infer and types and is_free) and not (op.signature.requires or op.test.where)


def _by_name(ports: Sequence[Port], shapes: Sequence[Any]) -> dict[str, Sequence[Any]]:
    """The shapes of each port's tensors: none, one or several."""
    pairs = zip(ports, shapes, strict=True)
    return {port.name: shape if port.variadic else [] if shape is None else [shape] for port, shape in pairs}


def _is_empty(shape: Any) -> bool:
    return shape is not None and shape is not ANY_SHAPE and any(is_known(size) and size == 0 for size in shape)


def _leaves(value: Any) -> list[Any]:
    return [leaf for item in value for leaf in _leaves(item)] if isinstance(value, tuple) else [value]


def _span(shape: Any) -> int:
    """An empty tensor counts by its other sizes, since a kernel may loop over those."""
    return 0 if shape is None or shape is ANY_SHAPE else math.prod(max(size, 1) for size in shape if is_known(size))
