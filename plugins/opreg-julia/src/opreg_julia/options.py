"""The keys that a `julia` implementation takes. Checking them starts no Julia."""

import re
from pathlib import Path
from typing import NamedTuple

import opreg

_FUNC = re.compile(r"(.+\.jl)\s*:\s*([^\s:]+)\s*:\s*([^\s:]+)", re.IGNORECASE)


class Function(NamedTuple):
    file: Path
    module: str  # Outer.Inner for a nested one
    name: str


def _function(text: str, folder: Path) -> Function:
    match = _FUNC.fullmatch(text.strip())
    if not match:
        raise ValueError(f"expected file.jl:Module:func, not {opreg.brief(text)}")
    file, module, name = match.groups()
    return Function(opreg.existing_file(file, folder).absolute(), module, name)


OPTIONS = {
    "func": opreg.Option("str", "file.jl:Module:func", required=True, resolve=_function),
    "raw_memory": opreg.Option("bool", "leave the elements in row-major order, as MindSpore does", default=False),
}
