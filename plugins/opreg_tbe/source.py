"""Finds an operator's Python file, and sees what it holds without running it."""

import ast
import inspect
import os
from functools import lru_cache
from importlib.util import find_spec
from pathlib import Path
from typing import NamedTuple

import opreg

UNEMULATED = "TIK and cube operators need CANN; host emulation covers the vector DSL only"
CUBE_FUNCTIONS = ("conv", "conv3d", "conv2d_backprop_filter", "conv2d_backprop_input", "gemm", "matmul")


class Operator(NamedTuple):
    file: Path | None  # None for a record whose code is not on this machine
    function: str


class Contents(NamedTuple):
    names: frozenset[str]  # that it defines or imports
    imports: frozenset[str]  # dotted, down to the imported name
    device_only: str | None  # the first thing it uses that host emulation cannot have


def has_cann() -> bool:
    """A mere folder of that name, which Python would take for a package, does not count."""
    return any((spec := find_spec(name)) and spec.origin for name in ("te", "tbe"))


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
    if not ((spec := find_spec(source)) and spec.origin):
        raise opreg.BuildError(f"{reference.location}: there is no module {source}")
    return Operator(Path(spec.origin), name)


def built_in_file(module: str, *, dynamic: bool = False) -> Path | None:
    """The file of `impl.<module>`, in TBE_IMPL_PATH or else among CANN's own operators."""
    roots = [Path(root) for root in [os.environ.get("TBE_IMPL_PATH")] if root]
    if opp := os.environ.get("ASCEND_OPP_PATH"):
        roots += [Path(opp, "op_impl/built-in/ai_core/tbe"), Path(opp, "built-in/op_impl/ai_core/tbe")]
    files = [root / "impl" / ("dynamic" if dynamic else "") / f"{module}.py" for root in roots]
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
    return _contents(file.read_bytes(), str(file))


@lru_cache(maxsize=256)
def _contents(source: bytes, name: str) -> Contents:
    names, imports, cube = set[str](), set[str](), list[str]()
    for node in ast.walk(ast.parse(source, name)):
        if isinstance(node, ast.FunctionDef):
            names.add(node.name)
        elif isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store):
            names.add(node.id)
        elif isinstance(node, ast.Attribute) and node.attr in CUBE_FUNCTIONS:
            cube += [ast.unparse(node)] if ast.unparse(node.value) in ("te.lang.cce", "tbe.dsl") else []
        elif isinstance(node, ast.Import | ast.ImportFrom):
            package = f"{node.module}." if isinstance(node, ast.ImportFrom) else ""
            names.update(alias.asname or alias.name for alias in node.names)
            imports.update(package + alias.name for alias in node.names)
    uses_tik = any(name.split(".")[:2] in (["te", "tik"], ["tbe", "tik"]) for name in imports)
    return Contents(frozenset(names), frozenset(imports), "TIK" if uses_tik else min(cube, default=None))
