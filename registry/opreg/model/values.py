"""The types that attributes and backend options have, and how values are checked against them."""

import numbers
import re
from collections.abc import Callable
from functools import partial
from typing import Any

from opreg.errors import brief, suggest
from opreg.model.dtypes import dtype_name

_TRUTHS = {"true": True, "yes": True, "on": True, "false": False, "no": False, "off": False}


def _plain(value: Any) -> Any:
    """A NumPy scalar or array as Python's own values."""
    if getattr(value, "requires_grad", False):
        raise ValueError("it requires a gradient, which an attribute cannot have")
    return value.tolist() if hasattr(value, "tolist") else value


def _int(value: Any) -> int:
    if type(value) is not int:
        value = _plain(value)
        if isinstance(value, bool) or not isinstance(value, numbers.Integral):
            raise TypeError
    if not -(2**63) <= int(value) < 2**63:
        raise ValueError(f"{brief(value)} does not fit in 64 bits")
    return int(value)


def _float(value: Any) -> float:
    if type(value) is not float:
        value = _plain(value)
        if isinstance(value, bool) or not isinstance(value, numbers.Real):
            raise TypeError
    return float(value)


def _number(value: Any) -> int | float:
    value = _plain(value)
    return value if isinstance(value, int) else _float(value)


def _any(value: Any) -> Any:
    value = _plain(value)
    if isinstance(value, list | tuple):
        return tuple(map(_any, value))
    return value if isinstance(value, str) else _number(value)


def _bool(value: Any) -> bool:
    value = _TRUTHS.get(value.lower()) if isinstance(value, str) else _plain(value)
    if not isinstance(value, int) or value not in (0, 1):
        raise TypeError
    return bool(value)


def _str(value: Any) -> str:
    if isinstance(value, bytes):  # as protobuf messages hold text
        return value.decode()
    if not isinstance(value, str):
        raise TypeError
    return str(value)


def _list(item: Callable[[Any], Any], value: Any) -> tuple[Any, ...]:
    value = _plain(value)
    return tuple(map(item, value)) if isinstance(value, list | tuple | range) else (item(value),)


_SCALARS: dict[str, Callable[[Any], Any]] = {"int": _int, "float": _float, "bool": _bool, "str": _str}
VALUE_TYPES: dict[str, Callable[[Any], Any]] = {
    **_SCALARS,
    "dtype": dtype_name,
    "number": _number,
    "any": _any,
    **{f"list[{name}]": partial(_list, check) for name, check in _SCALARS.items()},
    "list[number]": partial(_list, _number),
    "list[dtype]": partial(_list, dtype_name),
    "list[list[int]]": partial(_list, partial(_list, _int)),
    "list[list[float]]": partial(_list, partial(_list, _float)),
}


def _letters(text: str) -> str:
    return re.sub(r"[\s_\[\]]", "", text.lower()).replace("string", "str")


_SPELLINGS = {_letters(name): name for name in VALUE_TYPES}


def value_type(text: object) -> str:
    """The type that `list[int]`, `list_int` or `listInt` names."""
    if isinstance(text, str) and (name := text if text in VALUE_TYPES else _SPELLINGS.get(_letters(text))):
        return name
    raise ValueError(f"unknown attribute type {brief(text)}{suggest(text, VALUE_TYPES)}")


def as_value(type_: str, value: Any) -> Any:
    """The value as Python holds that type, lists being tuples. Raises ValueError if it is of another."""
    try:
        return VALUE_TYPES[type_](value)
    except (TypeError, OverflowError):
        raise ValueError(f"expected {type_}, not {brief(value)}") from None
