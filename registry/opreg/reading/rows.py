"""Reads dtype/format rows, whether a definition lists them or a backend's hook answers with them."""

from collections.abc import Mapping

from opreg.errors import brief, suggest
from opreg.model.definition import Cell, Port, RowPattern, Signature
from opreg.model.dtypes import DTYPES, dtype_name, find_dtype
from opreg.model.formats import ND, format_name
from opreg.reading.nodes import Node

Types = Mapping[str, tuple[str, ...]]


def plain_row(signature: Signature, types: Types) -> RowPattern:
    """Every port in the host's layout, with all the dtypes that `types` allows."""
    cells = tuple([Cell(port.type.dtype, ND) for port in signature.ports])
    return RowPattern(cells, {name: types.get(name) or _dtypes_of(name, signature) for name, _ in cells})


def _dtypes_of(name: str, signature: Signature) -> tuple[str, ...]:
    for attr in signature.attrs:
        if attr.name == name and name not in DTYPES:
            return attr.choices or tuple(DTYPES)
    return (name,)


def read_rows(node: Node, signature: Signature, types: Types) -> tuple[RowPattern, ...]:
    plain = plain_row(signature, types)
    return tuple(_row(item, signature.ports, plain) for item in node.items())


def _row(node: Node, ports: tuple[Port, ...], plain: RowPattern) -> RowPattern:
    variables = {port.name: port.type.dtype for port in ports}
    formats: dict[str, str] = {}
    types = dict(plain.types)
    for name, entry in node.entries("a row").items():
        if name not in variables:
            entry.key_mistake(f"there is no port {brief(name)}{suggest(name, variables)}")
        elif cell := entry.parse(_cell):
            dtype, formats[name] = cell
            allowed = types[variables[name]]
            if dtype in allowed:
                types[variables[name]] = (dtype,)
            elif dtype and allowed:
                entry.mistake(f"{name} cannot be {dtype} in this row, only {' or '.join(allowed)}")
    return RowPattern(tuple(Cell(port.type.dtype, formats.get(port.name, ND)) for port in ports), types)


def _cell(value: object) -> tuple[str, str]:
    """`NHWC`, `float16`, `float16@NHWC` or `[float16, NHWC]`; an empty dtype is any."""
    if isinstance(value, str):
        dtype, marked, format = value.partition("@")
        value = (dtype, format) if marked else (value, ND) if find_dtype(value) else ("", value)
    if not isinstance(value, list | tuple) or len(value) != 2:
        raise ValueError(f"expected a format, a dtype or dtype@format, not {brief(value)}")
    return value[0] and dtype_name(value[0]), format_name(value[1])
