"""Loads the definitions that -f and OPREG_PATH name, and tells of their flaws."""

import os
import warnings
from collections.abc import Sequence
from contextlib import suppress

import click

from opreg.cli.session import given, tell
from opreg.errors import FlawWarning, OpregError, plural
from opreg.registry import Registry


def definition_paths(context: click.Context | None = None) -> list[str]:
    inherited = [path for path in os.environ.get("OPREG_PATH", "").split(os.pathsep) if path]
    return inherited + [path for paths in given("files", context) for path in paths]


def load_for_use(registry: Registry) -> list[str]:
    """For a command about a few ops. Most flaws of a library are in other ops, so they are only counted."""
    names = _load(registry, definition_paths())
    if flaws := registry.flaws:
        tell([f"the loaded files have {plural(len(flaws), 'flaw')}, which `opreg check` lists"])
    return names


def load_as_library(registry: Registry, paths: Sequence[str]) -> list[str]:
    """For a command about all that the files hold, whose answer lacks whatever was left out."""
    names = _load(registry, paths)
    lines = [f"{place}: flaw: {message}" for place, message in registry.flaws]
    if registry.passed_over:
        lines.append(f"{plural(len(registry.passed_over), 'file')} passed over, with no definitions")
    tell(lines)
    return names


def _load(registry: Registry, paths: Sequence[str]) -> list[str]:
    with warnings.catch_warnings(action="ignore", category=FlawWarning):
        return registry.load(*paths) if paths else []


def complete_op(context: click.Context, _parameter: click.Parameter, incomplete: str) -> list[str]:
    registry = Registry(index=True)
    with suppress(OpregError), warnings.catch_warnings(action="ignore"):  # a prompt is no place for a file's mistakes
        _load(registry, definition_paths(context))
    return sorted({name for op in registry.summaries() for name in (op.name, op.label) if name.startswith(incomplete)})


op_argument = click.argument("name", metavar="OP", shell_complete=complete_op)
