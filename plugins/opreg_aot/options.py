"""The keys that an `aot` implementation takes."""

import re
import shlex
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import opreg
from opreg_aot.toolchain import LANGUAGES

_LIBRARY_FILE = re.compile(r"\.(so(\.\d+)*|a)$", re.IGNORECASE)


class Symbol(NamedTuple):
    file: Path
    name: str

    @property
    def is_source(self) -> bool:
        return self.file.suffix.lower() in LANGUAGES


def _symbol(value: str, folder: Path) -> Symbol:
    file, _, name = (part.strip() for part in value.rpartition(":"))
    if not file or not (name.isidentifier() and name.isascii()):
        raise ValueError(f"expected file:Name, such as add.cc:Add, not {value!r}")
    if Path(file).suffix.lower() not in LANGUAGES and not _LIBRARY_FILE.search(file):
        raise ValueError(f"{file} is not a {', '.join(LANGUAGES)} or .so file")
    return Symbol(opreg.existing_file(file, folder), name)


def _sources(names: Sequence[str], folder: Path) -> tuple[Path, ...]:
    for name in names:
        if Path(name).suffix.lower() not in LANGUAGES:
            raise ValueError(f"{name} is not a {', '.join(LANGUAGES)} file")
    return tuple(opreg.existing_file(name, folder) for name in names)


def _folders(names: Sequence[str], folder: Path) -> tuple[Path, ...]:
    paths = tuple(folder / Path(name).expanduser() for name in names)
    for path in paths:
        if not path.is_dir():
            raise ValueError(f"there is no folder {path}")
    return paths


def _libraries(names: Sequence[str], folder: Path) -> tuple[str, ...]:
    return tuple(
        str(opreg.existing_file(name, folder)) if _LIBRARY_FILE.search(name) else name.removeprefix("-l")
        for name in names
    )


def _flags(value: Any, _folder: Path) -> tuple[str, ...]:
    flags = shlex.split(value) if isinstance(value, str) else value
    if not isinstance(flags, list | tuple) or not all(isinstance(flag, str) and "\0" not in flag for flag in flags):
        raise ValueError(f"expected a list of flags, or one text of them, not {value!r}")
    return tuple(flags)


OPTIONS = {
    "func": opreg.Option("str", "file:Name, in a C, C++ or CUDA source or a .so", required=True, resolve=_symbol),
    "sources": opreg.Option("list[str]", "more sources for the same library", default=(), resolve=_sources),
    "flags": opreg.Option("any", "for the compiler and the linker, after the defaults", default=(), resolve=_flags),
    "include_dirs": opreg.Option("list[str]", "folders of headers", default=(), resolve=_folders),
    "library_dirs": opreg.Option("list[str]", "folders of libraries, also at run time", default=(), resolve=_folders),
    "libraries": opreg.Option("list[str]", "names as for -l, or .so and .a files", default=(), resolve=_libraries),
    "glue": opreg.Option("str", "our own helper library, built; only a bundle sets it", resolve=opreg.existing_file),
}
