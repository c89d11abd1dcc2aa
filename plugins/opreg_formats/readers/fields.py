"""Takes a record's JSON object apart, and reports its repeated and misspelt keys."""

from typing import Any

import opreg
from opreg_formats.readers import words
from opreg_formats.readers.json_text import Object
from opreg_formats.readers.record import Unreadable


class Fields:
    """An object whose keys are taken one by one, in any letter case. What is left is still the record's."""

    def __init__(self, value: Any, what: str, source: opreg.Source) -> None:
        if not isinstance(value, Object):
            raise Unreadable(f"{what} must be a JSON object, not {opreg.brief(value)}")
        self.line, self.line_of, self._source = value.line, value.line_of, source
        self._left: dict[str, tuple[str, Any]] = {}
        self._missed: list[str] = []
        for key, item, line in value.entries:
            if (earlier := self._left.get(key.strip().lower())) is not None:
                source.flaw(f"the key {opreg.brief(key)} is repeated; {opreg.brief(earlier[1])} is left out", line)
            self._left[key.strip().lower()] = key, item

    def __contains__(self, key: str) -> bool:
        return key.lower() in self._left

    def take(self, *spellings: str) -> Any:
        """The value under any of these keys. Old records have some flags in two spellings; a set one wins."""
        values = [self._left.pop(key.lower())[1] for key in spellings if key in self]
        if not values:
            self._missed += spellings
            return None
        return next(filter(None, values), values[0])

    def take_objects(self, key: str) -> list["Fields"]:
        value = self.take(key)
        if not isinstance(value, list | None):
            raise Unreadable(f"{key} must be a list, not {opreg.brief(value)}")
        return [Fields(item, f"an item of {key}", self._source) for item in value or ()]

    def rest(self) -> dict[str, Any]:
        for key, _ in self._left.values():
            if message := words.slip(key, self._missed):
                self._source.flaw(message, self.line_of(key))
        return dict(self._left.values())
