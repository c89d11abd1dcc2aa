"""Reads an op's `attrs`."""

from collections.abc import Mapping

from attrs import evolve

from opreg.model.definition import NO_FACTS, Attr
from opreg.model.values import value_type
from opreg.reading.nodes import Node

ATTR_KEYS = ("type", "default", "required", "choices", "aliases", "doc", "facts")


def check_spellings(attrs: Mapping[str, Attr], entries: Mapping[str, Node]) -> None:
    taken = {name: f"the attribute {name}" for name in attrs} | {"out": "the keyword for a call's output arrays"}
    for name, attr in attrs.items():
        for spelling in (name,) * (name == "out") + attr.aliases:
            if spelling in taken:
                entries[name].key_mistake(f"{spelling!r} is already {taken[spelling]}")
            taken[spelling] = f"an alias of {name}"


def read_attr(name: str, node: Node) -> Attr:
    fields = node.fields(f"attribute {name}", ATTR_KEYS) if node.is_mapping else {"type": node}
    if "type" not in fields:
        node.key_mistake(f"attribute {name} needs a type, as in {{type: float, default: 1.0}}")
    type_ = fields["type"].parse(value_type) if "type" in fields else None
    if type_ is None:
        return Attr(name, "dtype", node.key_location)  # a stand-in that no use of the name can clash with
    choices = (
        [item.typed(f"a choice of {name}", type_) for item in fields["choices"].items()] if "choices" in fields else []
    )
    attr = Attr(
        name,
        type_,
        node.key_location,
        required="default" not in fields,
        choices=tuple(choice for choice in choices if choice is not None),
        aliases=(fields["aliases"].typed("aliases", "list[str]") or ()) if "aliases" in fields else (),
        doc=fields["doc"].doc() if "doc" in fields else "",
        facts=fields["facts"].facts() if "facts" in fields else NO_FACTS,
    )
    required = fields["required"].typed("required", "bool") if "required" in fields else attr.required
    if attr.required:
        return attr if required else evolve(attr, required=False)
    try:
        return evolve(attr, default=attr.accept(fields["default"].value), required=bool(required))
    except ValueError as error:
        fields["default"].mistake(f"the default of {name}: {error}")
        return attr
