"""Reads dtype/format rows, whether a definition lists them or a backend's hook answers with them."""

from collections.abc import Mapping
from functools import lru_cache

from opreg.errors import brief, plural, suggest
from opreg.model.definition import OPEN, Cell, Port, RowPattern, Signature
from opreg.model.dtypes import DTYPES, FAMILIES, dtype_name, find_dtype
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
            return attr.choices or FAMILIES["any"]
    return (name,)


def is_open(pattern: RowPattern) -> bool:
    return any(OPEN in (dtypes[0], format) for dtypes, format in pattern.columns if dtypes)


def read_rows(node: Node, signature: Signature, types: Types, *, may_be_open: bool = False) -> tuple[RowPattern, ...]:
    plain = plain_row(signature, types)
    rows = tuple([_row(item, signature.ports, plain) for item in node.items()])
    if not may_be_open and any(map(is_open, rows)):
        node.mistake("only an implementation with its own `signature` can leave a dtype or format open with ?")
    return rows


def _row(node: Node, ports: tuple[Port, ...], plain: RowPattern) -> RowPattern:
    """A mapping by port name, or a list with a cell for each port."""
    cells, types = list(plain.cells), dict(plain.types)
    for at, entry in _positions(node, ports):
        if cell := entry.parse(_cell):
            variable, (dtype, format) = cells[at].dtype, cell
            if format != ND:
                cells[at] = Cell(variable, format)
            allowed = types[variable]
            if dtype is not None and (dtype in allowed or dtype == OPEN):
                types[variable] = _alone(dtype)
            elif dtype and allowed:
                entry.mistake(f"{ports[at].name} cannot be {dtype} in this row, only {' or '.join(allowed)}")
    return RowPattern(tuple(cells), types)


def _positions(node: Node, ports: tuple[Port, ...]) -> list[tuple[int, Node]]:
    if isinstance(node.value, list | tuple):
        if len(node.value) == len(ports):
            return list(enumerate(node.items()))
        node.mistake(f"this row has {plural(len(node.value), 'cell')} for {plural(len(ports), 'port')}")
        return []
    entries, names = node.entries("a row"), dict.fromkeys(port.name for port in ports)
    for name in entries.keys() - names:
        entries[name].key_mistake(f"there is no port {brief(name)}{suggest(name, names)}")
    return [(at, entries[port.name]) for at, port in enumerate(ports) if port.name in entries]


@lru_cache
def _alone(dtype: str) -> tuple[str]:
    """Shared, since a library has cells by the hundred thousand."""
    return (dtype,)


def _cell(value: object) -> tuple[str | None, str]:
    """`NHWC`, `float16`, `float16@NHWC` or `[float16, NHWC]`. The dtype is None where any goes."""
    if isinstance(value, str):
        return _cell_text(value)
    if not isinstance(value, list | tuple) or len(value) != 2:
        raise ValueError(f"expected a format, a dtype or dtype@format, not {brief(value)}")
    dtype, format = value
    return _cell_dtype(dtype), OPEN if format == "?" else format_name(format)


def _cell_dtype(value: object) -> str | None:
    if value == "?":
        return OPEN
    return dtype_name(value) if value else None


@lru_cache(maxsize=1024)
def _cell_text(text: str) -> tuple[str | None, str]:
    dtype, marked, format = text.partition("@")
    if marked:
        return _cell((dtype, format))
    return _cell((text, ND) if text == "?" or find_dtype(text) else ("", text))
