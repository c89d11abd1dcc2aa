"""Reads an op's `types`, `inputs`, `outputs`, `attrs` and `requires`."""

from collections.abc import Mapping
from typing import Any

from attrs import evolve

from opreg.errors import brief, suggest
from opreg.model.definition import Attr, Port, Signature
from opreg.model.dtypes import DTYPES, FAMILIES, dtype_name, find_dtype
from opreg.reading.attributes import check_spellings, read_attr
from opreg.reading.nodes import Node
from opreg.shapes.scope import COUNT, INDEX, Scope
from opreg.shapes.syntax import Expression, TensorType, parse_expression, parse_type

RECORD_KEYS = ("types", "inputs", "outputs", "attrs")
SIGNATURE_KEYS = (*RECORD_KEYS, "requires")
MAX_PORTS = 1024  # and as many attributes

INPUT_KEYS = ("type", "optional", "variadic", "doc", "facts")
OUTPUT_KEYS = (*INPUT_KEYS, "inplace", "count")
_UNREADABLE = parse_type("_[...]")  # stands in for a type with a mistake, so that reading can go on


def read_signature(fields: Mapping[str, Node], *, is_record: bool = False) -> Signature:
    """A record is held to less: its names may clash and its outputs stand in any order, since no call binds to it."""

    def section(key: str) -> dict[str, Node]:
        entries = fields[key].entries(key) if key in fields else {}
        if len(entries) > MAX_PORTS:
            fields[key].key_mistake(f"an op has at most {MAX_PORTS} {key}")
            return {}
        for name, node in entries.items():
            if not name.isidentifier():
                node.key_mistake(f"{brief(name)} is not a name: use letters, digits and _")
        return entries

    types = {name: _type_variable(name, node) for name, node in section("types").items()}
    entries = section("attrs")
    attrs = {name: read_attr(name, node) for name, node in entries.items()}
    if not is_record:
        check_spellings(attrs, entries)
    ports = _PortReader(types, attrs, is_record)
    inputs = ports.read_inputs(section("inputs"))
    outputs = ports.read_outputs(section("outputs"))
    requires = (
        [ports.expression(node, "a condition") for node in fields["requires"].items()] if "requires" in fields else []
    )
    return Signature(types, inputs, outputs, tuple(attrs.values()), tuple(filter(None, requires)))


def read_expression(node: Node, what: str, scope: Scope | None) -> Expression | None:
    text = str(node.value) if type(node.value) in (int, float) else node.text(what)
    expression = None if text is None else node.parse(lambda _: parse_expression(text))
    if expression and scope:
        for error in scope.check(expression):
            node.mistake(str(error), error.offset)
    return expression


def read_dtypes(node: Node) -> tuple[str, ...]:
    """A list of dtypes and families of them."""
    dtypes: dict[str, None] = {}
    for item in node.items():
        if isinstance(item.value, str) and item.value.lower() in FAMILIES:
            dtypes |= dict.fromkeys(FAMILIES[item.value.lower()])
        elif name := item.parse(dtype_name):
            dtypes[name] = None
    if node.value in (None, [], ()):
        node.key_mistake("a type variable needs at least one dtype")
    return tuple(dtypes)


def _type_variable(name: str, node: Node) -> tuple[str, ...]:
    if find_dtype(name):
        node.key_mistake(f"{name} is a dtype, so it cannot name a type variable")
    return read_dtypes(node)


class _PortReader:
    def __init__(self, types: Mapping[str, tuple[str, ...]], attrs: Mapping[str, Attr], is_record: bool) -> None:
        self.types, self.attrs, self.is_record = types, attrs, is_record
        self.inputs: dict[str, Port] = {}
        self.scope = Scope({}, attrs)
        self.knows_all_names = True  # if not, an unbound name is most likely no mistake of its own

    def read_inputs(self, entries: Mapping[str, Node]) -> tuple[Port, ...]:
        read = [self._port(name, node, INPUT_KEYS) for name, node in entries.items()]
        self.inputs = {port.name: port for port, _ in read}
        variadic = [port.name for port, _ in read if port.variadic]
        self.scope = Scope({port.name: port.type for port, _ in read}, self.attrs, variadic)
        self.knows_all_names = all(port.type is not _UNREADABLE for port, _ in read)
        for port, fields in read:
            self._check_names(port, fields, is_input=True)
        return tuple(self.inputs.values())

    def read_outputs(self, entries: Mapping[str, Node]) -> tuple[Port, ...]:
        outputs: list[Port] = []
        for name, node in entries.items():
            port, fields = self._port(name, node, OUTPUT_KEYS)
            self._check_names(port, fields, is_input=False)
            if "count" in fields:
                if not port.variadic:
                    fields["count"].key_mistake("only a variadic output has a count")
                port = evolve(port, count=self.expression(fields["count"], "count"))
            if "inplace" in fields:
                port = evolve(port, inplace=self._overwritten(port, fields["inplace"], outputs))
            if not self.is_record:
                self._check_place(port, node, outputs)
            outputs.append(port)
        return tuple(outputs)

    def _check_place(self, port: Port, node: Node, earlier: list[Port]) -> None:
        name = port.name
        if name in self.inputs and not port.inplace:
            node.key_mistake(f"{name} is already an input; to overwrite it, write {{type: ..., inplace: {name}}}")
        if earlier and earlier[-1].variadic:
            node.key_mistake(f"{name} follows the variadic output {earlier[-1].name}, which must be the last")
        elif earlier and earlier[-1].optional and not (port.optional or port.variadic):
            node.key_mistake(f"{name} follows the optional output {earlier[-1].name}, so it must be optional too")

    def expression(self, node: Node, what: str) -> Expression | None:
        return read_expression(node, what, self.scope if self.knows_all_names else None)

    def _port(self, name: str, node: Node, keys: tuple[str, ...]) -> tuple[Port, dict[str, Node]]:
        if name in self.attrs and not self.is_record:
            node.key_mistake(f"{name} is already an attribute")
        if not node.is_mapping:
            return Port(name, self._type(name, node), node.key_location), {"type": node}
        fields = node.fields(f"port {name}", keys)
        if "type" not in fields:
            node.key_mistake(f"port {name} needs a type")
        flags: dict[str, Any] = {
            key: fields[key].typed(key, "bool") for key in ("optional", "variadic") if key in fields
        }
        if "facts" in fields:
            flags["facts"] = fields["facts"].facts()
        type_ = self._type(name, fields["type"]) if "type" in fields else _UNREADABLE
        return Port(name, type_, node.key_location, doc=fields["doc"].doc() if "doc" in fields else "", **flags), fields

    def _type(self, port: str, node: Node) -> TensorType:
        type_ = None if node.text(f"the type of {port}") is None else node.parse(parse_type)
        if type_ is None:
            return _UNREADABLE
        name = type_.dtype
        if name in self.types or name in DTYPES:
            return type_
        if name in self.attrs and self.attrs[name].type == "dtype":
            return type_
        if dtype := find_dtype(name):
            return evolve(type_, dtype=dtype)
        hint = suggest(name, [*self.types, *DTYPES]) or "; declare it under `types`"
        node.mistake(f"{name!r} is not a dtype or a type variable{hint}")
        return type_

    def _check_names(self, port: Port, fields: Mapping[str, Node], *, is_input: bool) -> None:
        if self.knows_all_names and port.type is not _UNREADABLE:
            extra = (COUNT, INDEX) if port.variadic and not is_input else ()
            for error in self.scope.check_type(port.type, is_input=is_input, extra=extra):
                fields["type"].mistake(str(error), error.offset)
            for name in extra:
                if name in self.scope:
                    fields["type"].mistake(f"a variadic output has its own {name!r}; rename the other")

    def _overwritten(self, port: Port, node: Node, earlier: list[Port]) -> str | None:
        name = node.text("inplace")
        if name is None:
            return None
        source = self.inputs.get(name)
        if source is None:
            node.mistake(f"there is no input {brief(name)} to overwrite{suggest(name, self.inputs)}")
        elif source.optional or source.variadic or port.variadic:
            node.mistake("an in-place output overwrites one required input")
        elif any(other.inplace == name for other in earlier):
            node.mistake(f"another output already overwrites {name}")
        elif source.type.dtype != port.type.dtype and _UNREADABLE not in (source.type, port.type):
            node.mistake(f"{port.name} overwrites {name}, so its dtype must be {source.type.dtype} too")
        return name
