"""CANN's operator information, for the AI Core and for the AICPU."""

import re
from typing import Any

import opreg
from opreg_formats.readers import words
from opreg_formats.readers.cann_text import Entry, Section
from opreg_formats.readers.document import documents
from opreg_formats.readers.record import Column, Record
from opreg_formats.vocabulary import IMPL_FACTS, PATTERNS, PORT_FACTS, Fact

Group = dict[str, Entry]  # by field, in lower case
_SLOT = re.compile(r"(dynamic_)?(input|output)(\d{1,9})", re.IGNORECASE)
_IMPL_FACTS = {fact.cann.lower(): fact for fact in IMPL_FACTS if fact.cann}


def read_cann(source: opreg.Source, sections: list[Section] | None) -> list[opreg.Document] | None:
    if sections is None:
        return None
    lines: dict[str, int] = {}
    for name, line, _ in sections:
        if lines.setdefault(name, line) != line:
            source.flaw(f"{name[:200]}: the section is repeated; it and the one on line {lines[name]} both load", line)
    return documents(source, [(section.line, section) for section in sections], _record)


def _record(source: opreg.Source, line: int, section: Section) -> Record:
    record = Record(source, line, section.name, target="ascend", facts={"cann": {}})
    groups = _groups(record, section.entries)
    slots = [(match, group) for name, group in groups if (match := _SLOT.fullmatch(name))]
    is_aicpu = any(name.lower() == "opinfo" for name, _ in groups) or any("type" in group for _, group in slots)
    record.backend = "aicpu" if is_aicpu else "tbe"
    columns = []
    for side in ("input", "output"):
        own = sorted((slot for slot in slots if slot[0][2].lower() == side), key=lambda slot: int(slot[0][3]))
        numbers = {(bool(match[1]), int(match[3])) for match, _ in own}
        for match, group in own:
            at, number = next(iter(group.values())).line, int(match[3])
            if number and numbers.isdisjoint({(False, number - 1), (True, number - 1)}):
                record.flaw(f"there is no {side}{number - 1} before {match[0]}; the {side}s are taken in order", at)
            columns.append(_read_slot(record, side, bool(match[1]), group, at))
    if not all(column.is_blank for column in columns):
        _report_lone_items(record, columns)
        record.add_columns(columns)
    record.refer_by_name()
    others = {name: group for name, group in groups if not _SLOT.fullmatch(name)}
    _read_attrs(record, others)
    for entry in (entry for group in others.values() for entry in group.values()):
        _read_setting(record, entry)
    return record


def _groups(record: Record, entries: list[Entry]) -> list[tuple[str, Group]]:
    groups: list[tuple[str, Group]] = []
    current: dict[str, Group] = {}
    for entry in entries:
        key = entry.group if entry.group.lower().startswith("attr_") else entry.group.lower()  # a name keeps its case
        field = entry.field.lower()
        earlier = current.get(key, {}).get(field)
        # A second name is a second tensor whose number was not raised; keeping either alone would lose one.
        is_another = earlier and field == "name" and earlier.value != entry.value and _SLOT.fullmatch(key)
        if earlier:
            outcome = "it is read as one more tensor" if is_another else f"{opreg.brief(entry.value)} is kept"
            record.flaw(f"{entry.group}.{entry.field} is repeated from line {earlier.line}; {outcome}", entry.line)
        if is_another or key not in current:
            current[key] = {}
            groups.append((entry.group, current[key]))
        current[key][field] = entry
    return groups


def _take(group: Group, field: str) -> str | None:
    entry = group.pop(field.lower(), None)
    return entry.value if entry else None


def _rest(record: Record, group: Group, expected: list[str]) -> dict[str, str]:
    for entry in group.values():
        if message := words.slip(entry.field, expected):
            record.flaw(message, entry.line)
    return {entry.field: entry.value for entry in group.values()}


def _items(text: str) -> list[str]:
    return [item.strip() for item in text.rstrip(", \t").split(",")]


def _read_slot(record: Record, side: str, is_dynamic: bool, group: Group, line: int) -> Column:
    kind_line = group["paramtype"].line if "paramtype" in group else line
    name, kind = _take(group, "name"), _take(group, "paramType")
    slot = record.add_slot(side, name, "dynamic" if is_dynamic else kind, kind_line if name else line)

    def read(entry: Entry | None, word: Any, otherwise: str) -> list[str | None]:
        return record.read_all(word, _items(entry.value), slot.name, entry.line) if entry else [otherwise]

    listed, allowed = group.pop("dtype", None), group.pop("type", None)
    formats = group.pop("format", None) or group.get("unknownshape_format")
    for fact in PORT_FACTS:
        if entry := group.pop(fact.cann.lower(), None):
            slot.facts[fact.name] = _value(record, fact, entry)
    slot.facts["cann"] = _rest(record, group, ["name", "paramType", "dtype", "format", "unknownshape_format"])
    if record.backend == "tbe" or listed:
        if entry := listed or formats:
            line = entry.line
        return Column(line, read(listed, words.dtype, ""), read(formats, words.format, ""))
    if allowed and "DT_FLOAT32" in _items(allowed.value.upper()):
        record.flaw("CANN spells DT_FLOAT32 as DT_FLOAT, and it is read as that", allowed.line)
    slot.dtypes = [dtype or "any" for dtype in read(allowed, words.dtype, "any") if dtype is not None]
    return Column(line, None, read(formats, words.format, "ND"), formats_are_a_set=True)


def _report_lone_items(record: Record, columns: list[Column]) -> None:
    count = max(len(column.dtypes or ()) for column in columns)
    for slot, column in zip(record.slots, columns, strict=True):
        for what, items in (("dtype", column.dtypes), ("format", column.formats)) if column.dtypes else ():
            if count > 1 and items and len(items) == 1 and items != [""]:
                record.flaw(f"ragged columns: {slot.name} lists 1 {what} for {count} rows; all get it", column.line)


def _read_attrs(record: Record, groups: dict[str, Group]) -> None:
    listing = next((group.pop("list", None) for name, group in groups.items() if name.lower() == "attr"), None)
    listed = [name for name in _items(listing.value) if name] if listing else []
    described = {name[5:]: groups.pop(name) for name in list(groups) if name.lower().startswith("attr_")}
    known, spellings = set(listed), {name.lower(): name for name in listed}
    described = {name if name in known else spellings.get(name.lower(), name): one for name, one in described.items()}
    for name in [*listed, *(name for name in described if name not in known)]:
        group = dict(described.get(name, {}))
        entry = group.get("defaultvalue") or group.get("type") or next(iter(group.values()), listing)
        line = entry.line if entry else record.line
        if name not in known:
            record.flaw(f"attribute {name} is missing from attr.list, and is put last", line)
        elif not group:
            record.flaw(f"attr.list has {name}, which is not described; it is read as taking any value", line)
        required = record.param_type(_take(group, "paramType"), f"attribute {name}", line) == "required"
        type_ = _take(group, "type") if name in described else "any"
        attr = record.add_attr(name, type_, required, _take(group, "defaultValue") or None, line)
        attr["facts"] = {"value": value} if (value := _take(group, "value")) else {}
        attr["facts"]["cann"] = _rest(record, group, ["type", "paramType", "defaultValue"])


def _read_setting(record: Record, entry: Entry) -> None:
    key = f"{entry.group}.{entry.field}"
    if fact := _IMPL_FACTS.get(key.lower()):
        if value := _value(record, fact, entry):
            record.facts[fact.name] = value
    elif key.lower() == "op.pattern" and entry.value.lower() in PATTERNS:
        record.pattern = PATTERNS[entry.value.lower()]
    else:
        record.facts["cann"][key] = entry.value
        if entry.field.lower() in ("dtype", "format", "paramtype"):
            record.flaw(f"{opreg.brief(entry.group)} is no inputN, outputN or attr_NAME", entry.line)
        if key.lower() == "op.pattern" and entry.value.lower() == "dynamicformat":
            record.facts["dynamic_format"] = True


def _value(record: Record, fact: Fact, entry: Entry) -> Any:
    if isinstance(fact.default, list):
        return _items(entry.value)
    if not isinstance(fact.default, int):
        return entry.value
    try:
        return words.default(type(fact.default).__name__, entry.value)
    except ValueError as error:
        record.flaw(f"{entry.group}.{entry.field} is read as {fact.default}: {error}", entry.line)
        return fact.default
