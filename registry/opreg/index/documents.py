"""Parsed documents as JSON, with the place of each value. The one reader builds ops from them, as from a file."""

import json
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from opreg.errors import Location
from opreg.reading.files import Parsed
from opreg.reading.nodes import MarkedDict, MarkedList, Mistakes, Node
from opreg.reading.ops import Definition, read_document

_to_json = json.JSONEncoder(separators=(",", ":"), check_circular=False).encode


def encode(node: Node, folder: Path, number: int) -> bytes | None:
    """None for data that JSON would not give back as it is."""
    try:
        return _to_json([str(folder), number, node.location, _pack(node.value)]).encode()
    except (TypeError, RecursionError):
        return None


def joined(documents: Iterable[Parsed]) -> bytes:
    return b"[" + b",".join(parsed.kept or b"" for parsed in documents) + b"]"


def decode(data: bytes, namespace: str | None, mistakes: Mistakes) -> list[Definition]:
    definitions = []
    for folder, number, place, value in json.loads(data):
        node = Node.at(Location(*place), _unpack(value, place[0]), mistakes)
        if definition := read_document(node, Path(folder), namespace, number):
            definitions.append(definition)
    return definitions


def _pack(value: Any) -> Any:
    kind = type(value)
    if kind is MarkedDict:
        return {"m": [[key, _pack(value[key]), *map(_place, value.marks[key])] for key in value]}
    if kind is MarkedList:
        return {"l": list(zip(map(_pack, value), map(_place, value.marks), strict=True))}
    if kind is dict and all(type(key) is str for key in value):
        return {"d": {key: _pack(item) for key, item in value.items()}}
    if kind is list:
        return [item if type(item) is str else _pack(item) for item in value]
    if kind is tuple:
        return {"t": list(map(_pack, value))}
    if kind not in (str, int, float, bool, type(None)):
        raise TypeError(f"an index cannot hold a {kind.__name__}")
    return value


def _place(mark: Any) -> tuple[int, int]:
    return (
        (mark.line, mark.column) if type(mark) is Location else (mark.start_mark.line + 1, mark.start_mark.column + 1)
    )


def _unpack(value: Any, file: str) -> Any:
    if type(value) is list:
        return [item if type(item) is str else _unpack(item, file) for item in value]
    if type(value) is not dict:
        return value
    ((kind, items),) = value.items()
    if kind == "m":
        mapping = MarkedDict((key, _unpack(item, file)) for key, item, _, _ in items)
        mapping.marks = {key: (Location(file, *own), Location(file, *its)) for key, _, own, its in items}
        return mapping
    if kind == "l":
        sequence = MarkedList(_unpack(item, file) for item, _ in items)
        sequence.marks = [Location(file, *place) for _, place in items]
        return sequence
    if kind == "t":
        return tuple(_unpack(items, file))
    return {key: _unpack(item, file) for key, item in items.items()}
