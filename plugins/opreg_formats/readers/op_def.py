"""MindSpore's op-def YAML, which gives a signature but no dtypes, formats or shapes."""

import re
from collections.abc import Iterator
from typing import Any, NamedTuple

import opreg
from opreg_formats.readers import words
from opreg_formats.readers.document import documents
from opreg_formats.readers.record import Record, Unreadable

_KINDS = {"int": "int64", "float": "float64", "bool": "bool", "str": "string", "typeid": "int64"}  # of a result
_TENSORS = {"tensor": "required", "tuple[tensor]": "dynamic", "list[tensor]": "dynamic"}
_SECTIONS = re.compile(r"\b(args|returns)[\"']?\s*:", re.IGNORECASE)
_OP_LINE = re.compile(r"^(?=\w)", re.MULTILINE)


class _Entry(NamedTuple):
    """A YAML value, in a piece of the file that starts after `offset` lines."""

    name: str
    node: Any
    offset: int

    @property
    def line(self) -> int:
        return int(self.node.key_location.line) + self.offset

    def entries(self) -> list["_Entry"]:
        nodes = self.node.entries("") if self.node.is_mapping else {}
        return [_Entry(name, node, self.offset) for name, node in nodes.items()]

    def fields(self) -> dict[str, "_Entry"]:
        return {entry.name.lower(): entry for entry in self.entries()}


def read_op_def(source: opreg.Source) -> list[opreg.Document] | None:
    if not _SECTIONS.search(source.text):
        return None
    ops = list(_ops(source, source, 0))
    is_broken = not ops and bool(source.flaws) and "dtype" in source.text
    if is_broken and len(pieces := _OP_LINE.split(source.text)) > 1:
        # Bad syntax ends a YAML document, so each op is tried by itself.
        source.flaws.clear()
        offset = 0
        for text in pieces:
            ops += _ops(source, opreg.Source(source.file, source.folder, "", named=False, data=text.encode()), offset)
            offset += text.count("\n")
    if not is_broken and not any(map(_is_definition, ops)):
        return None
    return documents(source, [(op.line, op) for op in ops], _record)


def _ops(source: opreg.Source, piece: opreg.Source, offset: int) -> Iterator[_Entry]:
    for document in piece.yaml(last_key_wins=True):  # as MindSpore's generator reads it
        yield from _Entry("", document, offset).entries()
    for place, message in piece.yaml_mistakes:
        source.flaw(message + (", and is left out" if "given twice" in message else ""), place.line + offset)


def _is_definition(op: _Entry) -> bool:
    sections = [section for key, section in op.fields().items() if key in ("args", "returns")]
    return any("dtype" in item.fields() for section in sections for item in section.entries())


def _record(source: opreg.Source, line: int, op: _Entry) -> Record:
    fields = op.fields()
    if "returns" not in fields and "args" not in fields:
        raise Unreadable(f"{opreg.brief(op.name)} has neither args nor returns")
    record = Record(source, line, _class_name(op), "mindspore", aliases=[op.name])
    if source.folder.name == "deprecated":  # these reuse the names of current ops
        record.name, record.aliases = f"Deprecated{record.name}", [f"deprecated_{op.name}", op.name]
    record.aliases = [alias for alias in record.aliases if alias != record.name]
    for key, read in (("args", _read_argument), ("returns", _read_result)):
        section = fields.pop(key, None)
        if section is None or not (section.node.is_mapping or section.node.value is None):
            record.flaw(f"it needs a mapping under `{key}`", section.line if section else line)
        for position, item in enumerate(section.entries() if section else ()):
            given = {key: entry.node.plain() for key, entry in item.fields().items()}
            if not isinstance(given.get("dtype"), str):
                record.flaw(f"{item.name} has no dtype, and is read as a tensor", item.line)
                given["dtype"] = "tensor"
            for message in filter(None, (words.slip(key, {"default", "inplace"} - {key}) for key in given)):
                record.flaw(message, item.line)
            read(record, item, position, given)
    record.facts["op_def"] = {entry.name: entry.node.plain() for entry in fields.values()}
    return record


def _class_name(op: _Entry) -> str:
    """The primitive's name, which is the one that op-info records have."""
    given = op.fields().get("class")
    name = given and given.fields().get("name")
    if name and isinstance(name.node.value, str):
        return name.node.value.strip()
    return "".join(word[:1].upper() + word[1:] for word in op.name.split("_"))


def _kind(given: dict[str, Any]) -> str:
    """The first, where several are listed; then the list is kept as a fact."""
    kind = str(given["dtype"] if "," in given["dtype"] else given.pop("dtype"))
    return kind.partition(",")[0].replace(" ", "").lower()


def _read_argument(record: Record, item: _Entry, position: int, given: dict[str, Any]) -> None:
    kind = _kind(given)
    key = "init" if "init" in given else "default"
    has_default, line = key in given, item.fields().get(key, item).line
    default = given.pop(key, None)
    if key == "init":
        given["prim_init"] = True
    if kind in _TENSORS:
        slot = record.add_slot("input", item.name, _TENSORS[kind], item.line)
        slot.optional = has_default
        if default not in (None, "None"):
            given["default"] = default
        facts = slot.facts
    else:
        if isinstance(default, str) and kind in ("str", "int"):
            default = words.literal(default) if default[:1] in "'\"" or default == "None" else default
        # An enum or an element type travels as an int, but is given as text.
        kind = {"str_to_enum": "str", "dtype_to_type_id": "dtype"}.get(str(given.get("arg_handler")), kind)
        if kind == "str" and isinstance(default, int) and "arg_handler" in given:
            kind = "any"
        facts = record.add_attr(item.name, kind, not has_default, default, line)["facts"]
    facts["op_def"] = given | {"position": position}


def _read_result(record: Record, item: _Entry, _position: int, given: dict[str, Any]) -> None:
    kind, inplace = _kind(given), given.pop("inplace", None)
    slot = record.add_slot("output", item.name, _TENSORS.get(kind), item.line)
    if inplace is not None and all(source.name != inplace for source in record.inputs):
        record.flaw(f"{slot.name} overwrites {opreg.brief(inplace)}, which is no tensor argument", item.line)
    elif inplace is not None:
        slot.inplace = inplace
    if kind not in _TENSORS:
        leaf = kind.rstrip("]").rpartition("[")[2]
        if leaf in _KINDS:
            slot.type = _KINDS[leaf] + ("[]" if leaf == kind else "[?]")  # a number, or a tuple of them
        given["dtype"] = kind
        if leaf not in (*_KINDS, "number", "any"):
            record.flaw(f"{slot.name} has the unknown dtype {opreg.brief(kind)}, and is read as a tensor", item.line)
    slot.facts["op_def"] = given
