"""Finds an operator's Python file, and sees what it holds without running it."""

import ast
import inspect
import os
from functools import lru_cache
from importlib.machinery import PathFinder
from importlib.util import find_spec
from pathlib import Path
from typing import NamedTuple

import opreg

UNEMULATED = "TIK and cube operators need CANN; host emulation covers the vector DSL only"
CUBE_FUNCTIONS = ("conv", "conv3d", "conv2d_backprop_filter", "conv2d_backprop_input", "gemm", "matmul")
_DSL_MODULES = ("te.lang.cce", "tbe.dsl", "impl.util.platform_adapter.tbe")
_TIK_MODULES = ("te.tik.", "tbe.tik.", "impl.util.platform_adapter.tik.")


class Operator(NamedTuple):
    file: Path | None  # None for a record whose code is not on this machine
    function: str


class Contents(NamedTuple):
    names: frozenset[str]  # that it defines or imports
    imports: frozenset[str]  # dotted, down to the imported name
    device_only: str | None  # the first thing it uses that host emulation cannot have

    def may_have(self, name: str) -> bool:
        return name in self.names or "*" in self.names


def cann_folders() -> list[str]:
    """Where this process would import CANN from. A mere folder or script named `te` or `tbe` does not count."""
    specs = filter(None, map(find_spec, ("te", "tbe")))
    return [str(Path(spec.origin).parents[1]) for spec in specs if spec.origin and spec.submodule_search_locations]


def operator_of(request: opreg.Request) -> Operator:
    if reference := request.options["func"]:
        return _named(reference)
    facts = request.impl.facts
    function = facts.get("op_interface") or facts.get("kernel") or snake_case(request.op.name)
    return Operator(built_in_file(facts.get("op_file") or function), function)


def _named(reference: opreg.FunctionRef) -> Operator:
    target = reference.target
    if callable(target):
        file = inspect.getsourcefile(inspect.unwrap(target))
        if file and os.path.isfile(file) and target.__qualname__.isidentifier():
            return Operator(Path(file).resolve(), target.__name__)
        raise opreg.BuildError(f"{reference.location}: func must be at the top level of a file, for a worker to import")
    source, _, name = (part.strip() for part in target.rpartition(":"))
    if source.lower().endswith(".py"):
        return Operator(opreg.existing_file(source, reference.folder).resolve(), name)
    if module := _file_of_module(source):
        return Operator(module, name)
    raise opreg.BuildError(f"{reference.location}: there is no module {source}")


def _file_of_module(name: str) -> Path | None:
    """Its packages are not imported, since they may import CANN."""
    top, *parts = name.split(".")
    spec = find_spec(top)
    for part in parts:
        spec = spec and PathFinder.find_spec(part, list(spec.submodule_search_locations or ()))
    return Path(spec.origin).resolve() if spec and spec.origin else None


def built_in_roots() -> list[Path]:
    """The folders that hold the package `impl`: TBE_IMPL_PATH, and then that of CANN's own operators."""
    roots = []
    if own := os.environ.get("TBE_IMPL_PATH"):
        roots.append(Path(own))
    if opp := os.environ.get("ASCEND_OPP_PATH"):
        roots += [Path(opp, "op_impl/built-in/ai_core/tbe"), Path(opp, "built-in/op_impl/ai_core/tbe")]
    return [root.absolute() for root in roots]


def built_in_file(module: str, *, dynamic: bool = False) -> Path | None:
    files = [root / "impl" / ("dynamic" if dynamic else "") / f"{module}.py" for root in built_in_roots()]
    return next((file.resolve() for file in files if file.is_file()), None)


def snake_case(name: str) -> str:
    """As CANN names an operator's function: Conv2DBackpropInput is conv2d_backprop_input."""
    letters, in_capitals = [], False
    for at, letter in enumerate(name):
        if letter.isdigit() or letter.islower():
            in_capitals = letter.isdigit()
        elif letter.isupper() and at:
            if not in_capitals or name[at + 1 : at + 2].islower():
                letters.append("_")
            in_capitals = True
        letters.append(letter.lower())
    return "".join(letters)


def contents(file: Path) -> Contents:
    try:
        return _contents(file.read_bytes(), str(file))
    except SyntaxError as error:
        raise opreg.BuildError(f"{file}:{error.lineno}: SyntaxError: {error.msg}") from None


@lru_cache(maxsize=256)
def _contents(source: bytes, name: str) -> Contents:
    names, imports, attributes = set[str](), set[str](), set[str]()
    aliases: dict[str, str] = {}
    for node in ast.walk(ast.parse(source, name)):
        if isinstance(node, ast.FunctionDef):
            names.add(node.name)
        elif isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store):
            names.add(node.id)
        elif isinstance(node, ast.Attribute) and node.attr in CUBE_FUNCTIONS:
            attributes.add(ast.unparse(node))
        elif isinstance(node, ast.Import | ast.ImportFrom):
            package = f"{node.module}." if isinstance(node, ast.ImportFrom) else ""
            aliases |= {alias.asname or alias.name: package + alias.name for alias in node.names}
            imports.update(package + alias.name for alias in node.names)
    used = imports | {f"{aliases.get(owner, owner)}.{own}" for owner, own in (a.rsplit(".", 1) for a in attributes)}
    cube = used & {f"{module}.{function}" for module in _DSL_MODULES for function in CUBE_FUNCTIONS}
    uses_tik = any(f"{name}.".startswith(_TIK_MODULES) for name in imports)
    return Contents(frozenset({*names, *aliases}), frozenset(imports), "TIK" if uses_tik else min(cube, default=None))
