"""The prototype JSON that msopgen makes an operator project from."""

import re
from typing import Any

import opreg
from opreg_formats.readers import json_text, words
from opreg_formats.readers.document import documents
from opreg_formats.readers.fields import Fields
from opreg_formats.readers.json_text import BadJson
from opreg_formats.readers.record import Column, Record, Unreadable
from opreg_formats.vocabulary import DTYPE_FAMILIES, FUSED_DTYPES, FUSED_FORMATS


def read_msopgen(source: opreg.Source) -> list[opreg.Document] | None:
    text = source.text.lower()
    # The JSON of a fused kernel has the same keys for its inputs and outputs.
    if (
        not re.search(r'"(in|out)put_desc"', text)
        or '"op"' not in text
        or re.search(r'"(op_desc|composite)"\s*:', text)
    ):
        return None
    try:
        items = list(json_text.each(json_text.parse(source.text)))
    except BadJson as error:
        source.flaw(str(error), error.line)
        return []
    return documents(source, items, _record) if any(_is_prototype(item) for _, item in items) else None


def _is_prototype(value: Any) -> bool:
    keys = {key.lower() for key in value} if isinstance(value, dict) else set()
    return "op" in keys and not keys.isdisjoint({"input_desc", "output_desc"})


def _record(source: opreg.Source, line: int, value: Any) -> Record:
    fields = Fields(value, "an operator", source)
    name = fields.take("op")
    if not isinstance(name, str) or not name.strip():
        raise Unreadable("it has no name under `op`")
    record = Record(source, line, name.strip(), "tbe", "ascend")
    sides = [(side, slot) for side in ("input", "output") for slot in fields.take_objects(f"{side}_desc")]
    columns = [_read_slot(record, side, slot) for side, slot in sides]
    count = max((len(items or ()) for column in columns for items in (column.dtypes, column.formats)), default=0)
    for slot, column in zip(record.slots, columns, strict=True):
        if count > 1 and column.dtypes and 1 in (len(column.dtypes), len(column.formats)):
            record.note(f"{slot.name} has a list of 1 for {count} rows, which is repeated", column.line)
    if not all(column.is_blank for column in columns):
        record.add_columns(columns)
    record.refer_by_name()
    for attr in fields.take_objects("attr"):
        _read_attr(record, attr)
    record.facts["msopgen"] = fields.rest()
    return record


def _listed(value: Any) -> list[Any]:
    if value is None:
        return []
    return value if isinstance(value, list) else [value]


def _is_fused(word: Any) -> bool:
    """A dtype and a format in one word, such as I8_NHWC."""
    dtype, underscore, _ = str(word).partition("_")
    return bool(underscore) and dtype.lower() in FUSED_DTYPES


def _read_slot(record: Record, side: str, fields: Fields) -> Column:
    slot = record.add_slot(side, fields.take("name"), fields.take("param_type"), fields.line_of("param_type"))
    types_are_a_set = "type" not in fields and "data_type_list" in fields
    formats_are_a_set = "format" not in fields and "format_list" in fields
    type_key = "data_type_list" if types_are_a_set else "type"
    format_key = "format_list" if formats_are_a_set else "format"
    types, formats = _listed(fields.take(type_key)), _listed(fields.take(format_key))
    type_line, format_line = fields.line_of(type_key), fields.line_of(format_key)
    slot.facts["msopgen"] = fields.rest()
    if types and not formats and all(map(_is_fused, types)):
        halves = [str(word).lower().split("_", 1) for word in types]
        types = [FUSED_DTYPES[dtype] for dtype, _ in halves]
        formats = [FUSED_FORMATS.get(format, format) for _, format in halves]
    if types_are_a_set or any(str(word).lower() in DTYPE_FAMILIES for word in types):
        members = [member for word in types for member in DTYPE_FAMILIES.get(str(word).lower(), [word])]
        dtypes = ["any"] if "any" in members else record.read_all(words.dtype, members, slot.name, type_line)
        slot.dtypes = [dtype for dtype in dtypes if dtype]
        layouts = record.read_all(words.format, formats or ["ND"], slot.name, format_line)
        return Column(type_line, None, layouts, formats_are_a_set=True)
    return Column(
        type_line,
        record.read_all(words.dtype, types or [""], slot.name, type_line),
        record.read_all(words.format, formats or [""], slot.name, format_line),
        formats_are_a_set=formats_are_a_set,
    )


def _read_attr(record: Record, fields: Fields) -> None:
    name, types = fields.take("name"), _listed(fields.take("type", "data_type_list"))
    required = record.param_type(fields.take("param_type"), f"attribute {name}", fields.line) != "optional"
    try:
        is_one = len(set(map(words.attr_type, types))) == 1  # as int32 and int64 are
    except ValueError:
        is_one = False
    type_ = types[0] if is_one or len(types) == 1 else types or None
    attr = record.add_attr(name, type_, required, fields.take("default_value"), fields.line_of("default_value"))
    attr["facts"] = {"msopgen": fields.rest() | ({"type": types} if len(types) > 1 else {})}
