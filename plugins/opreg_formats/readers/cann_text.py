"""CANN's two ways of writing the same thing, `.ini` and its JSON, as sections of `group.field=value` entries."""

import json
import re
from collections.abc import Iterator
from typing import NamedTuple

import opreg
from opreg_formats.readers import json_text
from opreg_formats.readers.json_text import BadJson, Object

_GROUP = r"(?:(?:dynamic_)?(?:input|output)\d+|opInfo|opFile|opInterface|attr_\w+)"
_INI_LINE = re.compile(rf"^[ \t]*{_GROUP}[ \t]*\.[ \t]*\w+[ \t]*=", re.MULTILINE | re.IGNORECASE)
_JSON_KEY = re.compile(rf'"{_GROUP}"\s*:\s*\{{', re.IGNORECASE)
_HEADER = re.compile(r"\[([^\]]*)\]\s*(?:[;#].*)?")


class Entry(NamedTuple):
    group: str
    field: str
    value: str
    line: int


class Section(NamedTuple):
    name: str
    line: int
    entries: list[Entry]


def ini_sections(source: opreg.Source) -> list[Section] | None:
    if not _INI_LINE.search(source.text):
        return None
    sections: list[Section] = []
    entries: list[Entry] | None = None
    for line, text in enumerate(map(str.strip, source.text.split("\n")), 1):
        if not text or text[0] in ";#":
            continue
        key, equals, value = text.partition("=")
        group, dot, field = key.partition(".")
        if text[0] == "[":
            # Even a broken header ends the section before it, which must not get the lines that follow.
            header, entries = _HEADER.fullmatch(text), []
            sections.append(Section((header[1] if header else text.strip("[]")).strip(), line, entries))
            if not header:
                source.flaw(f"{opreg.brief(text)} is read as a header, which should be [OpType]", line)
        elif not (equals and dot and group.strip() and field.strip()):
            source.flaw(f"this line is left out: expected group.field=value, not {opreg.brief(text)}", line)
        elif entries is None:
            source.flaw("this line is left out: it stands before any [OpType]", line)
        else:
            entries.append(Entry(group.strip(), field.strip(), _bare(value), line))
    return sections


def _bare(value: str) -> str:
    """Without quotes around it, or a comment after it."""
    if quoted := re.fullmatch(r"""\s*("[^"]*"|'[^']*')\s*([;#].*)?""", value):
        return quoted[1][1:-1]
    return re.split(r"\s[;#]", value, maxsplit=1)[0].strip()


def json_sections(source: opreg.Source) -> list[Section] | None:
    if not _JSON_KEY.search(source.text):
        return None
    try:
        ops = json_text.parse(source.text)
    except BadJson as error:
        source.flaw(str(error), error.line)
        return []
    if not isinstance(ops, Object) or not any(map(_is_op, ops.values())):
        return None
    for name, groups, line in ops.entries:
        if not isinstance(groups, Object):
            source.flaw(f"{opreg.brief(name)} is left out: an op is a JSON object", line)
    sections = [(name, groups, line) for name, groups, line in ops.entries if isinstance(groups, Object)]
    return [Section(name.strip(), line, list(_entries(groups, source))) for name, groups, line in sections]


def _is_op(value: object) -> bool:
    return isinstance(value, Object) and any(re.fullmatch(_GROUP, key, re.IGNORECASE) for key in value)


def _entries(groups: Object, source: opreg.Source) -> Iterator[Entry]:
    for group, fields, line in groups.entries:
        if not isinstance(fields, Object):
            source.flaw(f"{opreg.brief(group)} is left out: a group is a JSON object", line)
            continue
        for field, value, at in fields.entries:
            items = value if isinstance(value, list) else [value]
            text = ",".join(item if isinstance(item, str) else json.dumps(item) for item in items)
            yield Entry(group.strip(), field.strip(), text.strip(), at)
