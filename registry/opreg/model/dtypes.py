"""Dtype names, their families, and which casts between them keep every value."""

from collections.abc import Iterable
from enum import IntEnum
from functools import cache, lru_cache
from typing import Any, NamedTuple

from opreg.errors import brief, suggest


class DType(NamedTuple):
    kind: str  # NumPy's letters: b, u, i, f, c; s for string; and o for one that only a device can hold
    itemsize: int
    digits: int  # binary digits of precision
    exponent: int = 0  # bits


DTYPES = {
    "bool": DType("b", 1, 1),
    **{f"int{bits}": DType("i", bits // 8, bits - 1) for bits in (8, 16, 32, 64)},
    **{f"uint{bits}": DType("u", bits // 8, bits) for bits in (8, 16, 32, 64)},
    "float16": DType("f", 2, 11, 5),
    "bfloat16": DType("f", 2, 8, 8),
    "float32": DType("f", 4, 24, 8),
    "float64": DType("f", 8, 53, 11),
    "float128": DType("f", 16, 64, 15),  # long double
    "complex64": DType("c", 8, 24, 8),
    "complex128": DType("c", 16, 53, 11),
    "complex256": DType("c", 32, 64, 15),
    "string": DType("s", 16, 0),
    # Rows may name these, but no array has them and no cast reaches them.
    **dict.fromkeys(("qint8", "quint8", "int4", "uint1", "float8_e4m3fn", "float8_e5m2", "hifloat8"), DType("o", 1, 0)),
    **dict.fromkeys(("qint16", "quint16"), DType("o", 2, 0)),
    **dict.fromkeys(("qint32", "complex32"), DType("o", 4, 0)),
    **dict.fromkeys(("resource", "variant"), DType("o", 8, 0)),
}

FAMILIES = {
    family: tuple(name for name, dtype in DTYPES.items() if dtype.kind in kinds)
    for family, kinds in {
        "signed": "i",
        "unsigned": "u",
        "integer": "iu",
        "floating": "f",
        "real": "iuf",
        "complex": "c",
        "number": "iufc",
        "any": "biufcs",
    }.items()
}

_SPELLINGS = {
    **{name: name for name in DTYPES},
    "half": "float16",
    "double": "float64",
    "longdouble": "float128",
    "clongdouble": "complex256",
    "str": "string",
    "fp16": "float16",
    "bf16": "bfloat16",
    "fp32": "float32",
    "fp64": "float64",
}
_KINDS = "buifc"  # each can stand in for those before it


def find_dtype(text: str) -> str | None:
    return _SPELLINGS.get(text.strip().lower())


def dtype_name(value: Any) -> str:
    """The name of a dtype given as text, as a scalar type, or as a dtype of NumPy or a framework."""
    if isinstance(value, str):
        text = value
    elif hasattr(value, "kind"):
        text = "string" if value.kind in "UST" else value.name
    else:
        text = getattr(value, "__name__", None) or str(value).rpartition(".")[2]  # as in torch.float32
    if name := find_dtype(text):
        return name
    if text.lower() in ("float", "int"):
        raise ValueError(f"the dtype {text!r} does not say its width; did you mean '{text.lower()}32'?")
    raise ValueError(f"unknown dtype {brief(text or value)}{suggest(text, DTYPES)}")


class Cast(IntEnum):
    """What it takes to get from one dtype to another. A caller allows NONE, WIDEN or ANY."""

    NONE = 0
    WIDEN = 1
    ANY = 2
    IMPOSSIBLE = 3

    def __str__(self) -> str:
        return self.name.lower()


@cache
def cast_between(source: str, target: str) -> Cast:
    if source == target:
        return Cast.NONE
    a, b = DTYPES[source], DTYPES[target]
    if a.kind in "so" or b.kind in "so" or (a.kind == "c" and b.kind != "c"):
        return Cast.IMPOSSIBLE
    exact = _KINDS.index(a.kind) <= _KINDS.index(b.kind) and a.digits <= b.digits and a.exponent <= b.exponent
    return Cast.WIDEN if exact else Cast.ANY


@cache
def cast_cost(source: str, target: str) -> tuple[Cast, int]:
    """Orders casts: the safest, then the one that stays closest in kind, then in precision."""
    a, b = DTYPES[source], DTYPES[target]
    leaves_kind = a.kind != b.kind and {a.kind, b.kind} != {"i", "u"}
    loses_fraction = a.kind in "fc" and b.kind in "biu"
    return cast_between(source, target), 1000 * loses_fraction + 100 * leaves_kind + abs(a.digits - b.digits)


def nearest_dtype(sources: Iterable[str], options: Iterable[str]) -> str:
    """The option that all the sources reach most cheaply."""
    return _nearest(frozenset(sources), tuple(options))


@lru_cache(maxsize=1024)
def _nearest(sources: frozenset[str], options: tuple[str, ...]) -> str:
    return min(options, key=lambda option: sorted((cast_cost(source, option) for source in sources), reverse=True))
