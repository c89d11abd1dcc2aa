"""Turns `file.py:name` or `package.module:name` into the function. Only `load_function` runs anything."""

import ast
import importlib
import itertools
import sys
import threading
from collections.abc import Callable
from functools import lru_cache, reduce
from pathlib import Path
from types import ModuleType
from typing import Any, NamedTuple

from opreg.errors import PluginError, brief, suggest
from opreg.model.definition import FunctionRef
from opreg.plugins.neighbours import importing_from


class _Loaded(NamedTuple):
    module: ModuleType
    sources: dict[Path, bytes]  # its file, and the files beside it that it imported

    def is_current(self) -> bool:
        return all(path.is_file() and path.read_bytes() == old for path, old in self.sources.items())


_loaded: dict[Path, _Loaded] = {}
_serial = itertools.count()
_lock = threading.RLock()


def existing_file(text: str, folder: Path) -> Path:
    """The file that a definition names. Raises ValueError, with the nearest name, if there is none."""
    path = folder / Path(text.strip()).expanduser()
    if not path.is_file():
        beside = [file.name for file in path.parent.glob("*") if file.suffix == path.suffix]
        raise ValueError(f"there is no file {path}{suggest(path.name, beside)}")
    return path


def split_function(reference: FunctionRef) -> tuple[Path | str, str]:
    """The file or module, and the name in it. Raises ValueError if the text names none."""
    text = reference.target
    source, _, name = (part.strip() for part in text.rpartition(":")) if isinstance(text, str) else ("", "", "")
    if source.lower().endswith(".py") and _is_dotted_name(name):
        return existing_file(source, reference.folder), name
    if _is_dotted_name(source) and _is_dotted_name(name):
        return source, name
    raise ValueError(f"expected file.py:name or package.module:name, not {brief(text)}")


def _is_dotted_name(text: str) -> bool:
    return all(part.isidentifier() for part in text.split("."))


def check_function(reference: FunctionRef) -> None:
    """Raises ValueError for what can be seen to be wrong without running anything."""
    if callable(reference.target):
        return
    file, name = split_function(reference)
    if isinstance(file, str):
        return  # even looking for a module imports its package
    try:
        names = _names_in(file.read_bytes())
    except (SyntaxError, OSError) as error:
        raise ValueError(f"{file} cannot be read as Python: {error}") from None
    if name.partition(".")[0] not in names and names.isdisjoint({"*", "__getattr__"}):
        raise ValueError(f"{file.name} does not define {name!r}{suggest(name, names)}")


@lru_cache(maxsize=64)
def _names_in(source: bytes) -> set[str]:
    """Remembered, since a library may keep the functions of thousands of ops in one file."""
    nodes = list(ast.walk(ast.parse(source)))
    names = {node.name for node in nodes if isinstance(node, ast.FunctionDef | ast.ClassDef)}
    names |= {node.asname or node.name.partition(".")[0] for node in nodes if isinstance(node, ast.alias)}
    return names | {node.id for node in nodes if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store)}


def load_function(reference: FunctionRef) -> Callable[..., Any]:
    """Imports the function. A file runs once, and again after it or a file that it imports is edited."""
    function = reference.target
    if not callable(function):
        source, name = split_function(reference)
        module = importlib.import_module(source) if isinstance(source, str) else _load_file(source.resolve())
        try:
            function = reduce(getattr, name.split("."), module)
        except AttributeError:
            public = [name for name, value in vars(module).items() if callable(value)]
            raise PluginError(f"{source} does not define {name!r}{suggest(name, public)}") from None
    if not callable(function):
        raise PluginError(f"{reference.target} is {brief(function)}, not a function")
    return function  # type: ignore[no-any-return]


def _load_file(file: Path) -> ModuleType:
    with _lock:
        loaded = _loaded.get(file)
        if loaded is None or not loaded.is_current():
            loaded = _loaded[file] = _run_file(file)
        return loaded.module


def _run_file(file: Path) -> _Loaded:
    """Runs it from source, since a .pyc can outlive an edit made within the same second."""
    sources = {file: file.read_bytes()}
    module = ModuleType(f"opreg_user_{next(_serial)}_{file.stem}")
    module.__file__ = str(file)
    sys.modules[module.__name__] = module
    with importing_from(file.parent) as imported:
        exec(compile(sources[file], str(file), "exec", dont_inherit=True), vars(module))
    return _Loaded(module, sources | {path: path.read_bytes() for path in imported})
