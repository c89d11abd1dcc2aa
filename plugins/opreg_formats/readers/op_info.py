"""MindSpore's op-info records, in the spelling of 1.x or 2.x: one JSON value, or a record on each line."""

import re
from typing import Any

import opreg
from opreg_formats.readers import json_text, words
from opreg_formats.readers.document import documents
from opreg_formats.readers.fields import Fields
from opreg_formats.readers.json_text import BadJson
from opreg_formats.readers.record import PARAM_TYPES, Cell, Column, Record, Unreadable
from opreg_formats.vocabulary import (
    ATTR_TYPES,
    IMPL_FACTS,
    PATTERNS,
    PORT_FACTS,
    PROCESSORS,
    RECORD_TARGETS,
    SPELLING,
    TARGETS,
)
from opreg_formats.writers.values import attr_param_type, default_text

_PROCESSOR_TARGETS = {processor.lower(): target for target, processor in PROCESSORS.items()}


def read_op_info(source: opreg.Source) -> list[opreg.Document] | None:
    if not re.search('"(op_name|dtype_format)"', source.text, re.IGNORECASE):
        return None
    try:
        items = list(json_text.each(json_text.parse(source.text)))
    except BadJson as error:
        return _read_lines(source, error)
    return documents(source, items, _record) if any(_is_record(item) for _, item in items) else None


def _is_record(value: Any) -> bool:
    keys = {key.lower() for key in value} if isinstance(value, dict) else set()
    return "dtype_format" in keys or ("op_name" in keys and not keys.isdisjoint({"inputs", "outputs", "imply_type"}))


def _read_lines(source: opreg.Source, as_a_whole: BadJson) -> list[opreg.Document]:
    lines = [(line, text) for line, text in enumerate(map(str.strip, source.text.split("\n")), 1) if text]
    if (lines[0][1], lines[-1][1]) == ("[", "]"):  # a list, with a record on each line
        lines = lines[1:-1]
    items = []
    for line, text in lines:
        try:
            items.append((line, json_text.parse_line(text.removesuffix(","), line)))
        except BadJson as error:
            source.flaw(f"this line is left out: {error}", line)
    if any(_is_record(item) for _, item in items):
        return documents(source, items, _record)
    source.flaws.clear()  # it is one value over many lines
    source.flaw(str(as_a_whole), as_a_whole.line)
    return []


def _record(source: opreg.Source, line: int, value: Any) -> Record:
    fields = Fields(value, "a record", source)
    name = fields.take("op_name")
    if not isinstance(name, str) or not name.strip():
        raise Unreadable("it has no op_name")
    record = Record(source, line, name.strip())
    _read_head(record, fields)
    slots = [(side, slot) for side in ("input", "output") for slot in fields.take_objects(f"{side}s")]
    columns = [_read_slot(record, side, slot) for side, slot in slots]
    for attr in fields.take_objects("attr"):
        _read_attr(record, attr)
    rows_line, rows = fields.line_of("dtype_format"), fields.take("dtype_format")
    if rows:
        _read_rows(record, rows, rows_line)
    elif any(columns):
        record.add_columns([column or Column(line, [""], [""]) for column in columns])
    record.refer_by_name()
    record.facts["op_info"] |= fields.rest()
    return record


def _read_head(record: Record, fields: Fields) -> None:
    """A record of CustomRegOp has a target, and perhaps no imply type."""
    spelling = record.facts[SPELLING] = {}
    extra = record.facts["op_info"] = {}
    imply_type, target = fields.take("imply_type"), fields.take("target")
    record.backend = str(imply_type or "custom").strip().lower()
    if target is not None:
        spelling["target"] = target
    for fact in IMPL_FACTS:
        value = fields.take(*fact.op_info)
        if value or (value != fact.default and value is not None and fact.default is not None):
            record.facts[fact.name] = value
        elif value is not None and target is not None:
            spelling[fact.op_info[0]] = value
    pattern = fields.take("op_pattern")
    record.pattern = PATTERNS.get(str(pattern).lower())
    if str(pattern).lower() == "dynamicformat":  # the way of MindSpore 1.0
        spelling |= {"op_pattern": pattern, "dynamicFormat": record.facts.get("dynamic_format", False)}
        record.facts["dynamic_format"] = True
    elif pattern and not record.pattern:
        extra["op_pattern"] = pattern
        record.note(f"the pattern {opreg.brief(pattern)} means none{opreg.suggest(pattern, PATTERNS.values())}")
    record.target = (
        (str(target).lower() if str(target).lower() in TARGETS else None)
        or _PROCESSOR_TARGETS.get(str(record.facts.get("processor")).lower())
        or RECORD_TARGETS.get(record.backend)
    )


def _read_slot(record: Record, side: str, fields: Fields) -> Column | None:
    position = len(record.inputs if side == "input" else record.outputs)
    index, name, kind = fields.take("index"), fields.take("name"), fields.take("paramType", "param_type")
    is_optional = kind is None and side == "input" and record.backend in ("aicpu", "akg")
    slot = record.add_slot(side, name, "optional" if is_optional else kind, fields.line)
    spelling = slot.facts[SPELLING] = {}
    if index != position:
        record.note(f"{side} {slot.name} has the index {opreg.brief(index)}, but counts as {position}", fields.line)
        spelling["index"] = index
    if name != slot.name:
        spelling["name"] = name
    if kind not in PARAM_TYPES:
        spelling["paramType"] = kind
    slot.facts |= {fact.name: value for fact in PORT_FACTS if (value := fields.take(*fact.op_info)) is not None}
    dtypes, formats = fields.take("dtype"), fields.take("format")
    slot.facts["op_info"] = fields.rest()
    if not dtypes:
        return None
    dtypes, formats = (items if isinstance(items, list) else [items or ""] for items in (dtypes, formats))
    if len(dtypes) > 1 and len(formats) == 1 and formats != [""]:
        record.flaw(f"{slot.name} lists 1 format for {len(dtypes)} dtypes; it is taken for all", fields.line)
    return Column(
        fields.line,
        record.read_all(words.dtype, dtypes, slot.name, fields.line),
        record.read_all(words.format, formats, slot.name, fields.line),
    )


def _read_attr(record: Record, fields: Fields) -> None:
    name, type_, kind = fields.take("name"), fields.take("type"), fields.take("paramType", "param_type")
    default, value = fields.take("defaultValue", "default_value"), fields.take("value")
    required = record.param_type(kind, f"attribute {name}", fields.line) == "required"
    attr = record.add_attr(name, type_, required, None if default == "" else default, fields.line)
    given = {"name": name, "type": type_, "paramType": kind, "defaultValue": default, "value": value}
    usual = {  # what the writer makes of it
        "name": next(reversed(record.attrs)),
        "type": ATTR_TYPES[attr["type"]],
        "paramType": None if record.backend in ("aicpu", "cpu") and not required else attr_param_type(required),
        "defaultValue": default_text(attr["default"]),
        "value": value or ("all" if record.backend == "tbe" else None),
    }
    spelling = {key: given[key] for key in given if given[key] != usual[key]}
    attr["facts"] = ({"value": value} if value else {}) | {"op_info": fields.rest(), SPELLING: spelling}


def _read_rows(record: Record, rows: Any, line: int) -> None:
    if not isinstance(rows, list):
        raise Unreadable(f"dtype_format must be a list of rows, not {opreg.brief(rows)}")
    width = len(record.slots)
    left_out: dict[str, list[int]] = {}
    for number, row in enumerate(rows, 1):
        try:
            if not isinstance(row, list) or len(row) != width:
                cells = f"{len(row)} cells" if isinstance(row, list) else opreg.brief(row)
                raise ValueError(f"ragged, with {cells} for {width} inputs and outputs")
            record.rows.append(list(map(_cell, row)))
        except ValueError as error:
            left_out.setdefault(str(error), []).append(number)
            continue
        # A cell may go on to say that its input is a tuple or a list.
        if kinds := [[len(record.rows) - 1, at, cell[2]] for at, cell in enumerate(row) if len(cell) == 3]:
            record.facts.setdefault("cell_kinds", []).extend(kinds)
    for why, numbers in left_out.items():
        record.flaw(f"{_rows_are(numbers)} left out: {why}", line)


def _rows_are(numbers: list[int]) -> str:
    if len(numbers) == 1:
        return f"row {numbers[0]} is"
    more = f" and {len(numbers) - 10} more" if len(numbers) > 10 else ""
    return f"rows {', '.join(map(str, numbers[:10]))}{more} are"


def _cell(cell: Any) -> Cell:
    if not isinstance(cell, list) or len(cell) not in (2, 3):
        raise ValueError(f"a cell is [dtype, format], not {opreg.brief(cell)}")
    return words.dtype(cell[0]), words.format(cell[1])
