"""An op's attributes as the values of a NodeDef."""

import struct
from typing import Any

import opreg
from opreg_aicpu.generations import Generation, Unsupported
from opreg_aicpu.node_def_pb2 import AttrValue

_FIELDS = {"int": "i", "float": "f", "bool": "b", "str": "s", "dtype": "type"}
_DECIDED_BY_VALUE = ("number", "list[number]", "any")


def attr_values(request: opreg.Request, generation: Generation) -> dict[str, AttrValue]:
    """Those that have a value, under the names that kernels know them by."""
    values: dict[str, AttrValue] = {}
    for attr in request.op.attrs:
        if (value := request.attrs.get(attr.name)) is None:
            continue
        name = generation.attr_names.get(attr.name, attr.name)
        try:
            if name in values:
                raise Unsupported(f"another attribute is also written as {name}")
            values[name] = _encode(_type_of(value) if attr.type in _DECIDED_BY_VALUE else attr.type, value, generation)
        except Unsupported as error:
            raise Unsupported(f"attribute {attr.name}: {error}") from None
    return values


def _type_of(value: Any) -> str:
    if not isinstance(value, tuple):
        return type(value).__name__
    items = set(map(_type_of, value)) or {"int"}
    return f"list[{'float' if items == {'int', 'float'} else ' | '.join(sorted(items))}]"


def _encode(type_: str, value: Any, generation: Generation) -> AttrValue:
    if type_ not in generation.attr_types:
        raise Unsupported(f"the {generation.name} generation has no attributes of type {type_}")
    fields: dict[str, Any]
    if type_ == "list[list[int]]":
        rows = [{"list_i": [_scalar("int", one, generation) for one in row]} for row in value]
        fields = {"list_list_int": {"list_list_i": rows}}
    elif type_.startswith("list["):
        item = type_.removeprefix("list[").removesuffix("]")
        fields = {"array": {_FIELDS[item]: [_scalar(item, one, generation) for one in value]}}
    else:
        fields = {_FIELDS[type_]: _scalar(type_, value, generation)}
    return AttrValue(**fields)


def _scalar(type_: str, value: Any, generation: Generation) -> Any:
    if type_ == "str":
        return utf8(value)
    if type_ == "dtype":
        return generation.dtype_number(value)
    if type_ == "int" and not generation.holds(value):
        raise Unsupported(f"{opreg.brief(value)} does not fit in int{generation.int_bits}")
    if type_ == "float":
        try:
            struct.pack("<f", value)  # protobuf would write an infinity without a word
        except (OverflowError, struct.error):
            raise Unsupported(f"{opreg.brief(value)} does not fit in float32") from None
    return value


def utf8(text: str) -> bytes:
    try:
        return text.encode()
    except UnicodeEncodeError:
        raise Unsupported(f"{opreg.brief(text)} cannot be written as UTF-8") from None
