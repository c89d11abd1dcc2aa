"""JSON whose objects know their lines and their repeated keys."""

import bisect
import json
import json.decoder
import json.scanner
import re
from collections.abc import Callable, Iterator
from functools import cached_property
from typing import Any


class Object(dict[str, Any]):
    """As a dict it has the last of a repeated key; `entries` has them all, each with its line."""

    line: int
    entries: list[tuple[str, Any, int]]

    def line_of(self, key: str) -> int:
        return self._lines.get(key.lower(), self.line)

    @cached_property
    def _lines(self) -> dict[str, int]:
        return {key.lower(): line for key, _, line in self.entries}


class BadJson(ValueError):
    def __init__(self, message: str, line: int) -> None:
        super().__init__(f"not valid JSON: {message}")
        self.line = line


def parse_line(text: str, line: int) -> Any:
    """JSON that stands on one line, which lets the quick decoder do it."""

    def make(pairs: list[tuple[str, Any]]) -> Object:
        return _object(line, [(key, value, line) for key, value in pairs])

    return _decode(json.JSONDecoder(object_pairs_hook=make), text, line)


def parse(text: str) -> Any:
    if "\n" not in text.strip():
        return parse_line(text, text.count("\n", 0, len(text) - len(text.lstrip())) + 1)
    starts = [0, *(match.end() for match in re.finditer("\n", text))]

    def parse_object(at: tuple[str, int], strict: bool, scan: Callable[[str, int], Any], *_: Any) -> tuple[Object, int]:
        lines = []

        def scan_value(text: str, index: int) -> Any:
            lines.append(bisect.bisect(starts, index))
            return scan(text, index)

        pairs, end = json.decoder.JSONObject(at, strict, scan_value, None, list)  # type: ignore[attr-defined]
        entries = [(key, value, line) for (key, value), line in zip(pairs, lines, strict=True)]
        return _object(bisect.bisect(starts, at[1] - 1), entries), end

    decoder: Any = json.JSONDecoder()
    decoder.parse_object = parse_object
    decoder.scan_once = json.scanner.py_make_scanner(decoder)  # type: ignore[attr-defined]
    return _decode(decoder, text, 1)


def _decode(decoder: json.JSONDecoder, text: str, line: int) -> Any:
    try:
        return decoder.decode(text)
    except json.JSONDecodeError as error:
        at = line + error.lineno - 1 if "\n" in text.strip() else line
        raise BadJson(f"{error.msg.removesuffix(' at')} at column {error.colno}", at) from None
    except RecursionError:
        raise BadJson("it is nested too deep", line) from None
    except ValueError:
        raise BadJson("a number is too long", line) from None


def _object(line: int, entries: list[tuple[str, Any, int]]) -> Object:
    made = Object((key, value) for key, value, _ in entries)
    made.line, made.entries = line, entries
    return made


def each(value: Any) -> Iterator[tuple[int, Any]]:
    """The items of a list, or a lone object, each with its line."""
    line = 1
    for item in value if isinstance(value, list) else [value]:
        line = item.line if isinstance(item, Object) else line
        yield line, item
