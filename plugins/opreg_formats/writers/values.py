"""What the writers share: the choice of an implementation, rows multiplied out, and words for ports and defaults."""

import json
from itertools import islice
from typing import Any

import opreg
from opreg_formats.vocabulary import MAX_ROWS


def main_impl(op: opreg.OpDef) -> opreg.Impl:
    """For a format that has room for one: the AI Core's before the AICPU's, and either before any other."""
    return min(op.impls, key=lambda impl: (impl.backend != "tbe", impl.backend != "aicpu", not impl.patterns))


def listed_rows(impl: opreg.Impl) -> list[tuple[opreg.Cell, ...]]:
    """With a record's repeats. No list can hold "any dtype", and of a row that stands for too many, some are kept."""
    patterns = [pattern for pattern in impl.patterns if not any(map(is_any, pattern.types.values()))]
    rows = [row for one in patterns for row in islice(one if len(one) <= MAX_ROWS else one.tied(), MAX_ROWS)]
    return rows if impl.signature else list(dict.fromkeys(rows))


def is_any(dtypes: tuple[str, ...]) -> bool:
    return "string" in dtypes and "complex256" in dtypes


def param_type(port: opreg.Port) -> str:
    if port.variadic:
        return "dynamic"
    return "optional" if port.optional else "required"


def attr_param_type(required: bool) -> str:
    return "required" if required else "optional"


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
