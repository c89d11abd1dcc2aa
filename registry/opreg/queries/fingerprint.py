"""A short name for one version of an op, the same in every process and folder. Frameworks key their caches on it."""

import hashlib
import re
from collections.abc import Mapping
from contextlib import suppress
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from types import CellType, CodeType, FunctionType, MethodType, ModuleType
from typing import Any

import attrs

from opreg.model.definition import FunctionRef, Impl
from opreg.shapes.syntax import Expression

_NEIGHBOURS = re.compile(rb'include\s*[("<]+([\w./-]+)|^\s*(?:from|import)\s+\.*([\w.]+)', re.MULTILINE)
_MODULE_AND_NAME = re.compile(r"\w+(\.\w+)*:[\w.]+")
_UNIMPORTANT = ("location", "grad_location", "option_locations", "folder", "doc", "test")


def digest_of(*values: Any) -> str:
    """It covers definitions, and the code that they name or hold. Only the packages above a named module run.

    From a named file it follows includes and imports to the files beside it; from a function, what that refers to.
    """
    digest = _Digest()
    digest.add(values, None)
    return digest.hash.hexdigest()[:12]


class _Digest:
    def __init__(self) -> None:
        self.hash = hashlib.sha256()
        self._seen: dict[Any, Any] = {}

    def add(self, value: Any, folder: Path | None) -> None:
        """With a `folder`, text may name a file."""
        self.hash.update(f"<{type(value).__qualname__}>".encode())
        if isinstance(value, str | Path) and folder and (file := _named_file(str(value), folder)):
            self._add_file(file)
            self.add(str(value).rpartition("/")[2], None)
        elif isinstance(value, str | bytes | int | float | complex | Path | Expression | None):
            self.hash.update(ascii(value).encode())
        elif hasattr(value, "tobytes") and not isinstance(value, type):
            self.add([str(getattr(value, "dtype", "")), getattr(value, "shape", ())], None)
            self.hash.update(value.tobytes())
        elif self._is_new(id(value), value):
            for part in _parts(value):
                self.add(part, value.folder if isinstance(value, Impl | FunctionRef) else folder)
            del self._seen[id(value)]  # only a cycle is cut, so sharing an object makes no difference
        self.hash.update(b";")

    def _add_file(self, file: Path) -> None:
        if self._is_new(file.resolve(), None):
            self.hash.update(content := file.read_bytes())
            for included, imported in _NEIGHBOURS.findall(content):
                name = included.decode() or imported.decode().replace(".", "/") + ".py"
                if (neighbour := file.parent / name).is_file():
                    self._add_file(neighbour)

    def _is_new(self, key: Any, value: Any) -> bool:
        is_new = key not in self._seen
        self._seen[key] = value
        return is_new


def _parts(value: Any) -> list[Any]:
    if isinstance(value, Mapping):
        return list(value.items())
    if isinstance(value, list | tuple):
        return list(value)
    if isinstance(value, set | frozenset):
        return sorted(map(repr, value))
    if isinstance(value, FunctionType):
        cells = [cell.cell_contents for cell in value.__closure__ or () if cell != CellType()]
        used = [value.__globals__[name] for name in _names(value.__code__) if name in value.__globals__]
        # Another module's function goes by its name, or this would walk whole libraries.
        used = [own.__qualname__ if _is_from_elsewhere(own, value) else own for own in used]
        return [value.__code__, value.__defaults__, value.__kwdefaults__, cells, used]
    if isinstance(value, CodeType):
        return [value.co_code, value.co_consts, value.co_names]
    if isinstance(value, partial):
        return [value.func, value.args, value.keywords]
    if isinstance(value, MethodType):
        return [value.__func__]
    if not isinstance(value, type) and attrs.has(type(value)):
        return [getattr(value, own.name) for own in attrs.fields(type(value)) if own.name not in _UNIMPORTANT]
    return [value.__name__] if isinstance(value, ModuleType) or (callable(value) and hasattr(value, "__name__")) else []


def _is_from_elsewhere(value: Any, user: FunctionType) -> bool:
    return isinstance(value, FunctionType) and value.__globals__ is not user.__globals__


def _names(code: CodeType) -> list[str]:
    return [
        *code.co_names,
        *(name for inner in code.co_consts if isinstance(inner, CodeType) for name in _names(inner)),
    ]


def _named_file(text: str, folder: Path) -> Path | None:
    """Of `file`, `file:name` or `package.module:name`."""
    with suppress(OSError, ValueError, ImportError, RuntimeError):
        if (file := folder / Path(text.partition(":")[0].strip()).expanduser()).is_file():
            return file
        if _MODULE_AND_NAME.fullmatch(text) and (found := find_spec(text.partition(":")[0])) and found.has_location:
            return Path(str(found.origin))
    return None
