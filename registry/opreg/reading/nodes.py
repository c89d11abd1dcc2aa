"""A cursor over a definition's data that notes each mistake with its place, and reads on."""

from collections.abc import Callable, Collection, Mapping
from typing import Any, TypeAlias, TypeVar

from opreg.errors import DefinitionError, Location, Mistake, brief, suggest
from opreg.model.values import as_value

T = TypeVar("T")
Mistakes: TypeAlias = list[Mistake]
Mark: TypeAlias = Any  # a YAML event; or a Location, for data that was given in Python

MAX_MISTAKES = 200  # in one file; a suggestion for each takes time
TEXT_PER_VALUE = 32  # characters


class MarkedDict(dict[str, Any]):
    __slots__ = ("marks",)
    marks: dict[str, tuple[Mark, Mark]]  # of key and value


class MarkedList(list[Any]):
    __slots__ = ("marks",)
    marks: list[Mark]


def locate(file: str, mark: Mark) -> Location:
    if type(mark) is Location:
        return mark
    start = mark.start_mark
    return Location(file, start.line + 1, start.column + 1)


def measure(value: Any) -> tuple[int, int]:
    """How many values this is with its aliases written out, and how deep they nest. Long text counts as many."""
    if not isinstance(value, dict | list):
        return 1 + (len(value) // TEXT_PER_VALUE if type(value) is str else 0), 0
    parts = [measure(part) for part in (value.values() if isinstance(value, dict) else value)]
    keys = sum(map(len, value)) // TEXT_PER_VALUE if isinstance(value, dict) else 0
    return 1 + keys + sum(nodes for nodes, _ in parts), 1 + max((height for _, height in parts), default=0)


class Node:
    """One value. Each method gives it as the kind asked for, or notes a mistake and gives an empty result."""

    __slots__ = ("file", "key_mark", "mark", "mistakes", "value")

    def __init__(self, value: Any, file: str, key_mark: Mark, mark: Mark, mistakes: Mistakes) -> None:
        self.value, self.file, self.key_mark, self.mark, self.mistakes = value, file, key_mark, mark, mistakes

    @classmethod
    def at(cls, location: Location, value: Any, mistakes: Mistakes) -> "Node":
        return cls(value, location.file, location, location, mistakes)

    @property
    def location(self) -> Location:
        return locate(self.file, self.mark)

    @property
    def key_location(self) -> Location:
        return locate(self.file, self.key_mark)

    def mistake(self, message: str, offset: int | None = None) -> None:
        """`offset` points into the value's text."""
        place = self.location
        if offset is not None and type(self.mark) is not Location and self.mark.end_mark.line + 1 == place.line:
            place = place._replace(column=place.column + offset + bool(getattr(self.mark, "style", None)))
        self._note(place, message)

    def key_mistake(self, message: str) -> None:
        self._note(self.key_location, message)

    def _note(self, place: Location, message: str) -> None:
        if len(self.mistakes) >= MAX_MISTAKES and self.mistakes[-MAX_MISTAKES].location.file == self.file:
            raise DefinitionError([Mistake(place, f"reading stops here, after {MAX_MISTAKES} mistakes in this file")])
        self.mistakes.append(Mistake(place, message))

    @property
    def is_mapping(self) -> bool:
        return type(self.value) is MarkedDict or (type(self.value) is not str and isinstance(self.value, Mapping))

    def entries(self, what: str) -> dict[str, "Node"]:
        """A mapping whose keys are the author's own names. An empty value is an empty mapping."""
        value, file, mistakes = self.value, self.file, self.mistakes
        if type(value) is MarkedDict:
            return {key: Node(value[key], file, *value.marks[key], mistakes) for key in value}
        if self.is_mapping:
            return {str(key): Node(item, file, self.mark, self.mark, mistakes) for key, item in value.items()}
        if value is not None:
            self.mistake(f"{what} must be a mapping of `name: value`, not {brief(value)}")
        return {}

    def fields(self, what: str, known: Collection[str], others: dict[str, "Node"] | None = None) -> dict[str, "Node"]:
        """A mapping whose keys are ours, in any letter case. Unknown ones go to `others`, if given."""
        found: dict[str, Node] = {}
        for key, node in self.entries(what).items():
            name = key.lower()
            if name in found:
                node.key_mistake(f"{name!r} is given twice; the first is on line {found[name].key_location.line}")
            elif name in known:
                found[name] = node
            elif others is not None:
                others[key] = node
            else:
                node.key_mistake(f"unknown key {brief(key)} in {what}{suggest(key, known)}")
        return found

    def items(self) -> list["Node"]:
        """A list. A lone value is a list of one, and an empty value a list of none."""
        value = self.value
        if not isinstance(value, list | tuple):
            return [] if value is None else [self]
        marks = value.marks if type(value) is MarkedList else [self.mark] * len(value)
        return [Node(item, self.file, mark, mark, self.mistakes) for item, mark in zip(value, marks, strict=True)]

    def parse(self, parser: Callable[[Any], T]) -> T | None:
        """The value through a function that raises ValueError for a bad one."""
        try:
            return parser(self.value)
        except ValueError as error:
            self.mistake(str(error), getattr(error, "offset", None))
            return None

    def typed(self, what: str, type_: str) -> Any:
        try:
            return as_value(type_, self.value)
        except ValueError as error:
            self.mistake(f"{what}: {error}")
            return None

    def text(self, what: str) -> str | None:
        if type(self.value) is str:
            return self.value
        if self.value is None:
            self.mistake(f"{what} is empty")
            return None
        text: str | None = self.typed(what, "str")
        return text

    def plain(self) -> Any:
        """The value without its marks."""
        return _unmarked(self.value)

    def facts(self) -> dict[str, Any]:
        return {key: node.plain() for key, node in self.entries("facts").items()}

    def doc(self) -> str:
        return "" if self.value is None else (self.text("doc") or "").strip()


def _unmarked(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _unmarked(item) for key, item in value.items()}
    return [_unmarked(item) for item in value] if isinstance(value, list) else value
