"""Their spellings of dtypes, attribute types and defaults. Each function raises ValueError for one that is unknown."""

import ast
import difflib
import re
from collections.abc import Iterable
from functools import lru_cache
from typing import Any

import opreg

MAX_LITERAL = 10_000  # characters

_DTYPES = {"float": "float32", "int": "int32", "bool_": "bool", "": ""}
_LEAVES = {"type": "dtype", "typeid": "dtype", "string": "str", "double": "float"}


def dtype(word: Any) -> str:
    """Empty stays empty: the operator decides."""
    if not isinstance(word, str):
        raise ValueError(f"{opreg.brief(word)} is not a dtype")
    return _dtype(word)


@lru_cache(maxsize=256)
def _dtype(word: str) -> str:
    bare = word.strip().lower().removeprefix("dt_").removeprefix("mstype.")
    try:
        return _DTYPES[bare] if bare in _DTYPES else opreg.dtype_name(bare)
    except ValueError as error:
        raise ValueError(str(error).replace(opreg.brief(bare), opreg.brief(word), 1)) from None


def format(word: Any) -> str:
    return "" if word == "" else opreg.format_name(word)


def attr_type(word: Any) -> str:
    """Of `listInt`, `list_int`, `tuple[int]`, `Int64`, `Type` and the like."""
    letters = re.sub(r"[\s_\[\]]", "", str(word)[:100].lower()).replace("tuple", "list")
    depth = letters.count("list")
    leaf = re.sub(r"^u?(int|float)\d+$", r"\1", letters.removeprefix("list" * depth))
    leaf = _LEAVES.get(leaf, leaf)
    try:
        return "any" if leaf == "any" else opreg.value_type("list[" * depth + leaf + "]" * depth)
    except ValueError:
        return opreg.value_type(word)  # for its message


def default(type_: str, value: Any) -> Any:
    """A default as an attribute of this type has it. It may be text: "1.0", "true", "1,2,3", "[1, 2]" or "None"."""
    if isinstance(value, str) and type_ != "str":
        value = _from_text(type_, value.strip())
    if value is not None and "dtype" in type_:
        value = list(map(dtype, value)) if isinstance(value, list | tuple) else dtype(value)
    if isinstance(value, str) and type_ == "bool":
        raise ValueError(f"expected bool, not {opreg.brief(value)}")
    return None if value is None else opreg.as_value(type_, value)


def _from_text(type_: str, text: str) -> Any:
    if text in ("", "None"):
        return None
    if not type_.startswith("list") or type_.startswith("list[list"):
        return text if type_ == "dtype" else literal(text)
    items = text[1:-1] if text[0] + text[-1] in ("[]", "()", "{}") else text
    parts = [part.strip() for part in items.split(",") if part.strip()]
    return [part.strip("'\"") for part in parts] if type_ in ("list[str]", "list[dtype]") else list(map(literal, parts))


def literal(text: str) -> Any:
    """The value of Python's source text for a constant. Other text stays as it is."""
    if text.lower() in ("true", "false"):
        return text.lower() == "true"
    if text.lower().lstrip("+-") in ("inf", "infinity", "nan"):
        return float(text)
    try:
        return ast.literal_eval(text) if len(text) <= MAX_LITERAL else text
    except (ValueError, TypeError, SyntaxError, RecursionError, MemoryError):
        return text


def slip(key: str, expected: Iterable[str]) -> str | None:
    """What to report if an unknown key is nearly an expected one. Any other is kept in silence, as a fact."""
    spellings = {name.lower(): name for name in expected}
    close = difflib.get_close_matches(key[:100].lower(), spellings, n=1, cutoff=0.8)
    return f"the key {opreg.brief(key)} means nothing; did you mean {spellings[close[0]]!r}?" if close else None
