"""convert, diff, docs and schema. None of them runs a user's code, except `convert --run`."""

import json
import os
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import click

from opreg.cli.data import load_data
from opreg.cli.filters import chosen_ops, filter_options
from opreg.cli.loading import definition_paths, load_as_library
from opreg.cli.session import Report, reporting, tell, writing
from opreg.errors import ArgumentError, plural, suggest
from opreg.op import Op
from opreg.registry import Registry

_SUBJECTS = click.argument("subjects", metavar="[PATH | OP]...", nargs=-1)
_OUT_FILE = click.option(
    "-o", "--out", type=click.Path(dir_okay=False, path_type=Path), help="Write this file, not to the screen."
)
_LOOKS_LIKE_A_PATH = re.compile(r"[/\\]|\.(ya?ml|jsonl?|ini|config|info|py)$", re.IGNORECASE)
_FORMATS_BY_SUFFIX = {".yaml": "yaml", ".yml": "yaml", ".ini": "ini", ".config": "op-info", ".jsonl": "op-info"}


def _ops(
    registry: Registry, subjects: Sequence[str], filters: dict[str, Any], *, may_run: bool = False
) -> tuple[list[Op], list[str]]:
    """A subject is a path to load, or else an op's name or pattern. With no path, the installed packs count."""
    paths = [subject for subject in subjects if os.path.exists(subject) or _LOOKS_LIKE_A_PATH.search(subject)]
    patterns = [subject for subject in subjects if subject not in paths]
    paths = [*definition_paths(), *paths]
    scripts = [path for path in paths if path.lower().endswith(".py")]
    if scripts and not may_run:
        raise ArgumentError(f"{scripts[0]} is Python, so reading it means running it; `opreg convert --run` does that")
    names = load_as_library(registry, [path for path in paths if path not in scripts])
    for script in scripts:
        names += registry.load(*_declared_in(Path(script), registry))
    ops = chosen_ops(registry, patterns, filters)
    if names and not patterns:
        loaded = {registry[name] for name in names}
        ops = [op for op in ops if op in loaded]
    return ops, paths


def _is_a_source(file: Path, registry: Registry, paths: Sequence[str]) -> bool:
    """Whether it was named, or gave definitions from within a folder."""
    origins = {origin for op in registry.summaries() for origin in op.origins}
    return any(os.path.exists(source) and file.samefile(source) for source in {*paths, *origins})


def _write_text(file: Path, text: str) -> None:
    with writing(file):
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(text, "utf-8", "backslashreplace")


def _declared_in(script: Path, registry: Registry) -> list[dict[str, Any]]:
    if not script.is_file():
        raise ArgumentError(f"there is no file {script}")
    backends = [plugin for plugin in registry.plugins() if plugin.kind == "backends"]
    for plugin in backends:
        read = None if plugin.error else plugin.description.read_code
        if read and (documents := read(script)):
            return list(documents)
    broken = "".join(f"; but {plugin.error}" for plugin in backends if plugin.error)
    raise ArgumentError(f"{script} declares no op{broken}")


@click.command()
@_SUBJECTS
@click.option("-t", "--to", "--as", "to", metavar="FORMAT", help="yaml, op-info, ini, cann-json or msopgen.")
@_OUT_FILE
@click.option("--strict", is_flag=True, help="Fail, and write nothing, if the format cannot hold everything.")
@click.option("--run", is_flag=True, help="Run the Python files among the paths, for the ops that they declare.")
@filter_options
@reporting
def convert(
    registry: Registry,
    subjects: Sequence[str],
    to: str | None,
    out: Path | None,
    strict: bool,
    run: bool,
    **filters: Any,
) -> Report:
    """Write definitions in another format, and list what that cannot hold."""
    if not (to := to or (_FORMATS_BY_SUFFIX.get(out.suffix.lower()) if out else None)):
        raise click.UsageError("Say which format with --to.")
    ops, paths = _ops(registry, subjects, filters, may_run=run)
    if out and out.exists() and _is_a_source(out, registry, paths):
        raise ArgumentError(f"{out} is one of the files to convert; write to another")
    text, losses = registry.convert(to, ops, backend=filters["backend"], folder=out and out.parent)
    tell([f"lost: {loss}" for loss in losses])
    data = {"format": to, "ops": len(ops), "losses": [loss._asdict() for loss in losses]}
    if strict and losses:
        return Report(data, "", failed=True)
    if out is None:
        return Report(data | {"text": text}, text.removesuffix("\n"))
    _write_text(out, text)
    return Report(data | {"path": out}, f"wrote {plural(len(ops), 'op')} to {out}")


@click.command()
@click.argument("old", type=click.Path())
@click.argument("new", type=click.Path())
@click.option("--breaking", "only_breaking", is_flag=True, help="List only the breaking changes.")
@click.option("--backend", help="Compare only this backend's implementations.")
@reporting
def diff(_: Registry, old: str, new: str, only_breaking: bool, backend: str | None) -> Report:
    """Compare two files or folders of definitions. The exit status is 1 if a change would break a caller."""
    from opreg.queries import diff as comparing

    sides, registries = [], [Registry(index=True), Registry(index=True)]
    for registry, path in zip(registries, (old, new), strict=True):
        sides.append([registry[name].definition for name in load_as_library(registry, [path])])
    backends = sorted({impl.backend for ops in sides for op in ops for impl in op.impls})
    if backend and backend.lower() not in backends:  # or a typing mistake would let every change through
        raise ArgumentError(f"neither side has the backend {backend!r}{suggest(backend, backends)}")
    changes = comparing.diff(*(comparing.of_backend(ops, backend) for ops in sides))
    breaking = [change for change in changes if change.breaking]
    names = {kind: [c.op for c in changes if c.subject == "op" and c.kind == kind] for kind in ("added", "removed")}
    names["changed"] = list(dict.fromkeys(change.op for change in changes if change.subject != "op"))
    shown = breaking if only_breaking else changes
    signs = {"added": "+", "removed": "-", "changed": "~"}
    lines = [f"{'BREAKING' if change.breaking else '':8} {signs[change.kind]} {change}" for change in shown]
    counts = ", ".join(f"{len(ops)} {kind}" for kind, ops in names.items())
    lines.append(f"ops: {counts}; {plural(len(breaking), 'breaking change')}" if changes else "no changes")
    data = {**names, "breaking": len(breaking), "changes": [change._asdict() for change in shown]}
    return Report(data | load_data(*registries), "\n".join(lines), failed=bool(breaking))


@click.command()
@_SUBJECTS
@click.option(
    "-o", "--out", required=True, type=click.Path(file_okay=False, path_type=Path), help="The folder to write."
)
@click.option("--title", default="Op catalogue", show_default=True)
@filter_options
@reporting
def docs(registry: Registry, subjects: Sequence[str], out: Path, title: str, **filters: Any) -> Report:
    """Write an HTML catalogue with search, filters and the support matrix. It needs no server and no network."""
    from opreg.writing.catalogue import write_catalogue

    ops, _paths = _ops(registry, subjects, filters)
    targets = {
        one.description.name.lower(): one.description.targets
        for one in registry.plugins()
        if one.kind == "backends" and not one.error
    }
    with writing(out):
        page = write_catalogue([op.definition for op in ops], targets, title, out)
    return Report({"path": page, "ops": len(ops)}, f"wrote {plural(len(ops), 'op')} to {page}")


@click.command()
@_OUT_FILE
@reporting
def schema(_: Registry, out: Path | None) -> Report:
    """Print the JSON Schema of our YAML, for an editor."""
    from opreg.writing.schema import json_schema

    data = json_schema()
    text = json.dumps(data, indent=2)
    if out is None:
        return Report(data, text)
    _write_text(out, text + "\n")
    return Report({"path": out}, f"wrote {out}")
