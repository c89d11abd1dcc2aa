"""Writes Python values as Julia source. Whatever is in a text, it stays text."""

import math
from typing import Any

ELEMENT_TYPES = {
    "bool": "Bool",
    **{f"int{bits}": f"Int{bits}" for bits in (8, 16, 32, 64)},
    **{f"uint{bits}": f"UInt{bits}" for bits in (8, 16, 32, 64)},
    **{f"float{bits}": f"Float{bits}" for bits in (16, 32, 64)},
    "complex64": "ComplexF32",
    "complex128": "ComplexF64",
}


class Code(str):
    """Julia source, which `literal` leaves as it is."""


def construct(name: str, *arguments: Any) -> Code:
    return Code(f"{name}({', '.join(map(literal, arguments))})")


def literal(value: Any) -> str:
    match value:
        case Code():
            return value
        case None:
            return "nothing"
        case bool():
            return "true" if value else "false"
        case int():
            return str(value)
        case float():
            return repr(value) if math.isfinite(value) else str(value).replace("inf", "Inf").replace("nan", "NaN")
        case str():
            return '"' + "".join(f"\\x{byte:02x}" for byte in value.encode(errors="surrogateescape")) + '"'
        case tuple():
            return f"({''.join(literal(item) + ',' for item in value)})"
        case list():
            return f"Any[{', '.join(map(literal, value))}]"
        case dict():
            return f"(; {', '.join(f'Symbol({literal(name)}) => {literal(item)}' for name, item in value.items())})"
    raise TypeError(f"Julia cannot be given a {type(value).__name__}")
