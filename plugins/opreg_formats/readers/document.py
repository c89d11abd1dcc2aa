"""A record as a document in our YAML's keys."""

from collections.abc import Callable, Iterable
from typing import Any, TypeVar

import opreg
from opreg_formats.readers.record import Cell, Facts, Record, Slot, Unreadable

T = TypeVar("T")
MAX_FACT_NESTING = 16


def documents(
    source: opreg.Source, items: Iterable[tuple[int, T]], read: Callable[[opreg.Source, int, T], Record]
) -> list[opreg.Document]:
    """Reads each item, which comes with its line. One that is beyond repair costs only itself."""
    found = []
    for line, item in items:
        try:
            found.append(_document(read(source, line, item)))
        except Unreadable as error:
            source.flaw(f"the record is left out: {error}", line)
    return found


def _document(record: Record) -> opreg.Document:
    types: dict[str, list[str]] = {}
    variables: dict[str, str] = {}  # of the inputs
    ports: dict[str, dict[str, Any]] = {"inputs": {}, "outputs": {}}
    for at, slot in enumerate(record.slots):
        is_input = at < len(record.inputs)
        if slot.inplace and not _can_overwrite(record, at):
            record.note(f"{slot.name} refers to {slot.inplace}, but cannot stand for it, and is read as a new tensor")
            slot.facts["refers_to"], slot.inplace = slot.inplace, None
        variable = variables[slot.inplace] if slot.inplace else f"T{at}"
        if not (slot.inplace or slot.type):
            # op_select_format's reply replaces the rows, and may have other dtypes.
            is_open = record.facts.get("dynamic_format")
            types[variable] = _dtypes(slot, [] if is_open else [row[at][0] for row in record.rows])
        if is_input:
            variables[slot.name] = variable
        port: dict[str, Any] = {
            "optional": slot.optional,
            "variadic": slot.variadic,
            "inplace": slot.inplace,
            "facts": _kept(slot.facts),
        }
        port = {"type": slot.type or f"{variable}[...]"} | {key: value for key, value in port.items() if value}
        ports["inputs" if is_input else "outputs"][slot.name] = port
    attrs = {name: attr | {"facts": _kept(attr["facts"])} for name, attr in record.attrs.items()}
    impl = {
        "backend": record.backend,
        "signature": {"types": types, **ports, "attrs": attrs},
        "formats": [list(map(_cell, row)) for row in record.rows],
        "facts": _kept(record.facts),
    }
    impl |= {key: value for key, value in (("target", record.target), ("pattern", record.pattern)) if value}
    return opreg.Document({"op": record.name, "aliases": record.aliases, "impls": [impl]}, record.line)


def _can_overwrite(record: Record, at: int) -> bool:
    output = record.slots[at]
    place = next((place for place, slot in enumerate(record.inputs) if slot.name == output.inplace), None)
    if place is None or any(other.inplace == output.inplace for other in record.slots[:at]):
        return False
    source = record.inputs[place]
    is_plain = not (source.optional or source.variadic or output.variadic or source.type or output.type)
    same_sets = set(source.dtypes or ()) == set(output.dtypes or ())
    return is_plain and same_sets and all(row[place][0] == row[at][0] for row in record.rows)


def _dtypes(slot: Slot, column: list[str | None]) -> list[str]:
    return list(dict.fromkeys(slot.dtypes or [dtype or "any" for dtype in column])) or ["any"]


def _cell(cell: Cell) -> str:
    dtype, format = cell
    dtype_text = "" if dtype is None else dtype or "?"
    return f"{dtype_text}@{format or '?'}"


def _kept(facts: Facts) -> Facts:
    """Without the groups that stayed empty."""
    level: list[Any] = [facts]
    for _ in range(MAX_FACT_NESTING):
        groups = [value.values() if isinstance(value, dict) else value for value in level]
        if not (level := [item for group in groups for item in group if isinstance(item, dict | list)]):
            return {key: value for key, value in facts.items() if value != {}}
    raise Unreadable(f"it is nested more than {MAX_FACT_NESTING} deep")
