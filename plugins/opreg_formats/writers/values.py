"""What the writers share: rows multiplied out, and words for ports and defaults."""

import json
from typing import Any

import opreg
from opreg_formats.vocabulary import MAX_ROWS


def listed_rows(impl: opreg.Impl) -> list[tuple[opreg.Cell, ...]]:
    """With a record's repeats. A row that takes any dtype, or stands for too many, has no list to go in."""
    patterns = [pattern for pattern in impl.patterns if len(pattern) <= MAX_ROWS and not takes_any(pattern)]
    rows = [row for pattern in patterns for row in pattern]
    return rows if impl.signature else list(dict.fromkeys(rows))


def takes_any(pattern: opreg.RowPattern) -> bool:
    return any(map(is_any, pattern.types.values()))


def is_any(dtypes: tuple[str, ...]) -> bool:
    return "string" in dtypes and "complex256" in dtypes


def param_type(port: opreg.Port) -> str:
    return "dynamic" if port.variadic else "optional" if port.optional else "required"


def slot_name(port: opreg.Port) -> str:
    """An output that has an input's name is a reference to it."""
    return port.inplace or port.name


def default_text(value: Any) -> str | None:
    """Defaults are text there: "1.0", "true", "1,2,3"."""
    if isinstance(value, tuple) and value and not any(isinstance(item, tuple) for item in value):
        return ",".join(str(default_text(item)) for item in value)
    return value if isinstance(value, str | None) else json.dumps(value, separators=(",", ":"))


def group(facts: Any, name: str) -> dict[str, Any]:
    """The facts that only one format has."""
    found = facts.get(name)
    return found if isinstance(found, dict) else {}
