"""check and plugins: whether the definitions and the installation are sound."""

from textwrap import indent
from typing import Any

import click

from opreg.cli.data import mistake_data, original_traceback
from opreg.cli.loading import definition_paths
from opreg.cli.session import Report, reporting
from opreg.cli.terminal import table
from opreg.errors import plural
from opreg.plugins.api import Backend
from opreg.plugins.loader import Plugin
from opreg.registry import Registry


@click.command()
@click.argument("paths", nargs=-1, type=click.Path())
@reporting
def check(registry: Registry, paths: tuple[str, ...]) -> Report:
    """Report every mistake in the definitions under PATHS."""
    everything = [*definition_paths(), *paths]
    if not everything:
        raise click.UsageError("Name a file or folder to check.")
    ops, mistakes, notes, passed_over = registry.check(*everything)
    data: dict[str, Any] = {
        "ops": ops,
        "mistakes": list(map(mistake_data, mistakes)),
        "notes": list(map(mistake_data, notes)),
    }
    lines = [*map(str, mistakes), *(f"{note.location}: note: {note.message}" for note in notes)]
    others = f"; {plural(len(passed_over), 'file')} passed over" if passed_over else ""
    lines.append(f"{plural(len(ops), 'op')} checked, {plural(len(mistakes), 'mistake')}{others}")
    return Report(data | {"passed_over": passed_over}, "\n".join(lines), failed=bool(mistakes))


@click.command()
@reporting
def plugins(registry: Registry) -> Report:
    """List the installed plugins, and the error of any that fails to load."""
    found = list(map(_plugin_data, registry.plugins()))
    rows = [(entry["name"], entry["kind"], entry["status"], entry["source"], entry["detail"]) for entry in found]
    failures = [f"{entry['name']}:\n{indent(entry['traceback'], '  ')}" for entry in found if entry["traceback"]]
    return Report({"plugins": found}, "\n\n".join([table(("plugin", "kind", "status", "module", ""), rows), *failures]))


def _plugin_data(plugin: Plugin) -> dict[str, Any]:
    data: dict[str, Any] = {
        "name": plugin.name,
        "kind": plugin.kind,
        "source": plugin.source,
        "hooks": plugin.hook_names,
    }
    data |= {"status": "ok", "detail": "", "error": None, "traceback": ""}
    backend = plugin.description
    if plugin.error:
        data |= {
            "status": "failed",
            "detail": str(plugin.error),
            "error": str(plugin.error),
            "traceback": original_traceback(plugin.error),
        }
    elif isinstance(backend, Backend):
        about = f"{backend.doc or 'a backend'} on {', '.join(backend.targets)}; rank {backend.rank}"
        data |= {"targets": backend.targets, "rank": backend.rank, "detail": backend.unavailable or about}
        data |= {"status": "unavailable" if backend.unavailable else "ok"}
        data |= {"options": {name: option.doc for name, option in (backend.options or {}).items()}}
    return data
