"""YAML text to plain data that remembers where each part stood.

This builds the data from libyaml's events. PyYAML's own loader would recurse without limit, keep the last
of two equal keys, and follow YAML 1.1, where `1e-6` is text and `no` is false.
"""

import re
from typing import Any

import yaml
from yaml import AliasEvent, MappingEndEvent, MappingStartEvent, ScalarEvent, SequenceEndEvent, SequenceStartEvent

from opreg.errors import DefinitionError, Location, Mistake, brief
from opreg.reading.nodes import MarkedDict, MarkedList, Mistakes, Node, locate, measure

MAX_NESTING = 32
MAX_ALIAS_NODES = 1_000_000  # that the aliases of one file stand for

_CONSTANTS: dict[str, Any] = {
    **dict.fromkeys(["", "~", "null", "Null", "NULL"]),
    **dict.fromkeys(["true", "True", "TRUE"], True),
    **dict.fromkeys(["false", "False", "FALSE"], False),
}
_NUMBER = re.compile(
    r"(?P<int>[-+]?[0-9]{1,30}(_[0-9]{3}){0,9})|(?P<radix>0x[0-9a-fA-F]{1,30}|0o[0-7]{1,30})"
    r"|(?P<float>[-+]?(\.[0-9]+|[0-9]+(\.[0-9]*)?)([eE][-+]?[0-9]+)?)|(?P<special>[-+]?\.(?i:inf|nan))"
)
TEXT_TAG = "tag:yaml.org,2002:str"


def read_documents(data: bytes, file: str, mistakes: Mistakes, *, last_key_wins: bool = False) -> list[Node]:
    """The documents that are not empty. Broken syntax ends the file; what came before it is still returned."""
    documents: list[Node] = []
    parser = yaml.CBaseLoader(data)
    builder = _Builder(parser, file, mistakes, last_key_wins)
    try:
        while (event := builder.next_event()) is not None:
            if isinstance(event, yaml.NodeEvent):
                builder.anchors.clear()
                if (value := builder.value(event, 0)) is not None:
                    documents.append(Node(value, file, event, event, mistakes))
    except yaml.MarkedYAMLError as error:
        mistakes.append(_syntax_mistake(error, data, file))
    except yaml.reader.ReaderError as error:
        before = data[: error.position]
        place = Location(file, before.count(b"\n") + 1, len(before) - before.rfind(b"\n"))
        mistakes.append(Mistake(place, f"this is not UTF-8 text: {error.reason}"))
    except DefinitionError as error:
        mistakes.extend(error.mistakes)
    return documents


def _syntax_mistake(error: yaml.MarkedYAMLError, data: bytes, file: str) -> Mistake:
    mark = error.problem_mark
    assert mark is not None  # libyaml always gives one
    line = b"".join(data.splitlines()[mark.line : mark.line + 1])[:500]  # the searches below are quadratic
    message = f"not valid YAML: {error.problem}" + (f" {error.context}" if error.context else "")
    if b"\t" in line[: mark.column + 1]:
        message += "; indent with spaces, not tabs"
    elif "flow" in message and re.search(rb"\w\[", line):
        message += '; inside {...} or [...], put a type in quotes: {type: "T[N]"}'
    return Mistake(Location(file, mark.line + 1, mark.column + 1), message)


def plain_scalar(text: str) -> Any:
    """What unquoted text means in YAML 1.2."""
    if text in _CONSTANTS:
        return _CONSTANTS[text]
    match = _NUMBER.fullmatch(text) if text[0] in "0123456789+-." else None
    if match is None:
        return text
    if match["int"] or match["radix"]:
        return int(text, 10 if match["int"] else 0)
    return float(text if match["float"] else text.replace(".", ""))


class _Builder:
    def __init__(self, parser: Any, file: str, mistakes: Mistakes, last_key_wins: bool) -> None:
        self.next_event = parser.get_event
        self.file, self.mistakes, self.last_key_wins = file, mistakes, last_key_wins
        self.anchors: dict[str, tuple[Any, int, int]] = {}  # value, nodes, depth
        self.aliased = 0

    def value(self, event: Any, depth: int) -> Any:
        kind = type(event)
        if kind is ScalarEvent:
            value = event.value if event.style or event.tag else plain_scalar(event.value)
        elif kind is AliasEvent:
            return self._alias(event, depth)
        elif depth >= MAX_NESTING:
            raise self._refusal(event, f"nested more than {MAX_NESTING} deep")
        else:
            value = self._mapping(depth + 1) if kind is MappingStartEvent else self._sequence(depth + 1)
        if event.tag not in (None, TEXT_TAG):
            self._note(event, f"YAML tags such as {brief(event.tag)} are not read")
        if event.anchor:
            self.anchors[event.anchor] = (value, *measure(value))
        return value

    def _sequence(self, depth: int) -> MarkedList:
        items = MarkedList()
        items.marks = []
        while type(event := self.next_event()) is not SequenceEndEvent:
            items.append(self.value(event, depth))
            items.marks.append(event)
        return items

    def _mapping(self, depth: int) -> MarkedDict:
        mapping = MarkedDict()
        mapping.marks = {}
        marks = mapping.marks
        merged: list[Any] = []
        while type(key := self.next_event()) is not MappingEndEvent:
            if type(key) in (AliasEvent, MappingStartEvent, SequenceStartEvent):
                raise self._refusal(key, "a key must be a name")
            event = self.next_event()
            name, value = key.value, self.value(event, depth)
            if name == "<<":
                parents = value if isinstance(value, list) else [value]
                if not all(isinstance(parent, dict) for parent in parents):
                    raise self._refusal(event, "<< takes a mapping, or a list of them")
                merged += parents
            elif name in mapping:
                self._note(
                    key, f"{brief(name)} is given twice; the first is on line {marks[name][0].start_mark.line + 1}"
                )
                if self.last_key_wins:
                    mapping[name], marks[name] = value, (key, event)
            else:
                mapping[name], marks[name] = value, (key, event)
        return _merge(mapping, merged) if merged else mapping

    def _alias(self, event: AliasEvent, depth: int) -> Any:
        if event.anchor not in self.anchors:
            raise self._refusal(event, f"*{event.anchor} refers to no anchor before it; quote text that starts with *")
        value, nodes, height = self.anchors[event.anchor]
        self.aliased += nodes
        if self.aliased > MAX_ALIAS_NODES:
            raise self._refusal(event, f"aliases expand to more than {MAX_ALIAS_NODES} values")
        if depth + height > MAX_NESTING:
            raise self._refusal(event, f"nested more than {MAX_NESTING} deep")
        return value

    def _note(self, event: Any, message: str) -> None:
        self.mistakes.append(Mistake(locate(self.file, event), message))

    def _refusal(self, event: Any, message: str) -> DefinitionError:
        return DefinitionError([Mistake(locate(self.file, event), message)])


def _merge(own: MarkedDict, parents: list[MarkedDict]) -> MarkedDict:
    """Own keys win, then earlier parents. Inherited keys stand first, since the order of ports matters."""
    merged = MarkedDict((key, None) for mapping in (*parents, own) for key in mapping)
    merged.marks = {}
    for mapping in (*reversed(parents), own):
        merged.update(mapping)
        merged.marks.update(mapping.marks)
    return merged
