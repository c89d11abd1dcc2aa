"""Reads an op's `attrs`."""

import re
from collections.abc import Mapping
from typing import Any

from attrs import evolve

from opreg.errors import brief
from opreg.model.definition import NO_FACTS, Attr
from opreg.model.values import value_type
from opreg.reading.nodes import Node

ATTR_KEYS = ("type", "default", "required", "choices", "codes", "aliases", "doc", "facts")


def check_spellings(attrs: Mapping[str, Attr], entries: Mapping[str, Node]) -> None:
    taken = {name: f"the attribute {name}" for name in attrs} | {"out": "the keyword for a call's output arrays"}
    for name, attr in attrs.items():
        if name == "out":
            entries[name].key_mistake(f"'out' is already {taken[name]}")
        for spelling in attr.aliases:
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
    listed = fields["choices"].items() if "choices" in fields else []
    choices = [item.typed(f"a choice of {name}", type_) for item in listed]
    attr = Attr(
        name,
        type_,
        node.key_location,
        required="default" not in fields,
        choices=tuple(choice for choice in choices if choice is not None),
        aliases=(fields["aliases"].typed("aliases", "list[str]") or ()) if "aliases" in fields else (),
        doc=fields["doc"].doc() if "doc" in fields else "",
        facts=fields["facts"].facts() if "facts" in fields else NO_FACTS,
        codes=_codes(name, type_, fields["codes"]) if "codes" in fields else {},
    )
    required = fields["required"].typed("required", "bool") if "required" in fields else attr.required
    if attr.required:
        return attr if required else evolve(attr, required=False)
    try:
        return evolve(attr, default=attr.accept(fields["default"].value), required=bool(required))
    except ValueError as error:
        fields["default"].mistake(f"the default of {name}: {error}")
        return attr


def _codes(name: str, type_: str, node: Node) -> dict[int, Any]:
    if type_ not in ("str", "dtype"):
        node.key_mistake(f"only an attribute of type str or dtype has codes, and {name} is {type_}")
        return {}
    codes = {}
    for code, entry in node.entries("codes").items():
        if re.fullmatch(r"-?[0-9]{1,18}", code):
            codes[int(code)] = entry.typed(f"code {code} of {name}", type_)
        else:
            entry.key_mistake(f"a code is a whole number, not {brief(code)}")
    return codes
