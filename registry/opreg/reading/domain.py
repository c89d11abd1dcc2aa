"""Reads an op's `test`."""

from opreg.errors import brief, suggest
from opreg.model.definition import Domain, Example, Signature
from opreg.reading.nodes import Node
from opreg.reading.signature import read_expression
from opreg.shapes.scope import Scope
from opreg.shapes.syntax import Expression

TEST_KEYS = ("values", "where", "examples", "tolerance")
EXAMPLE_KEYS = ("inputs", "attrs")


def read_domain(node: Node, signature: Signature) -> Domain:
    fields = node.fields("test", TEST_KEYS)
    variadic = [port.name for port in signature.inputs if port.variadic]
    scope = Scope({port.name: port.type for port in signature.inputs}, [a.name for a in signature.attrs], variadic)
    entries = fields["values"].entries("values") if "values" in fields else {}
    values = {name: bounds for name, entry in entries.items() if (bounds := _range(name, entry, scope))}
    where = (
        [read_expression(item, "a condition", scope) for item in fields["where"].items()] if "where" in fields else []
    )
    examples = tuple(map(_example, fields["examples"].items())) if "examples" in fields else ()
    tolerance = fields["tolerance"].typed("tolerance", "float") if "tolerance" in fields else None
    if tolerance is not None and not tolerance >= 0:
        fields["tolerance"].mistake("tolerance is a factor of 0 or more")
    return Domain(values, tuple(filter(None, where)), examples, 1.0 if tolerance is None else tolerance)


def _range(name: str, node: Node, scope: Scope) -> tuple[Expression, Expression] | None:
    known = [*scope.inputs, *scope.attrs]
    if name not in known:
        node.key_mistake(f"{brief(name)} is not an input or an attribute{suggest(name, known)}")
    elif len(items := node.items()) != 2:
        node.mistake(f"the values of {name} are a range, as in [0, 1]")
    else:
        low, high = (read_expression(item, "a bound", scope) for item in items)
        return (low, high) if low and high else None
    return None


def _example(node: Node) -> Example:
    fields = node.fields("an example", EXAMPLE_KEYS)
    inputs = tuple(item.plain() for item in fields["inputs"].items()) if "inputs" in fields else ()
    attrs = fields["attrs"].entries("attrs") if "attrs" in fields else {}
    return Example(inputs, {name: value.plain() for name, value in attrs.items()}, node.location)
